"""The likelihoods. To add one, write a `Family` with its kernel, and list it here."""

from stability.density.families.family import Family
from stability.density.families.multinomial import Multinomial
from stability.density.families.normal import Normal
from stability.density.families.ordinal import Ordinal
from stability.spec.bound_model import BoundModel

_FAMILIES: dict[str, type[Family]] = {
    "multinomial": Multinomial,
    "ordinal": Ordinal,
    "normal": Normal,
}


def family_of(model: BoundModel) -> Family:
    return _FAMILIES[model.family](model)
