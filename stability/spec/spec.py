"""What a model is before it meets any data, in Python or as a TOML file."""

from dataclasses import asdict, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import tomli_w
from pydantic import ConfigDict, Field, FiniteFloat, TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from stability._display import card
from stability._files import naming_file, replacing
from stability._toml import faults_of, read_toml
from stability.errors import InputError, listing

type FamilyName = Literal["multinomial", "ordinal", "binary", "normal"]
type Scale = Literal["category", "score"]

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, config=_STRICT)
class PerModelPrior:
    """A value per model: Normal(mean, sd), plus deviations whose SD is HalfNormal(spread)."""

    mean: FiniteFloat
    sd: float = Field(gt=0)
    spread: float = Field(gt=0)

    def __str__(self) -> str:
        return (
            f"Normal({self.mean:g}, {self.sd:g}) + zero-sum deviation per model, "
            f"with SD ~ HalfNormal({self.spread:g})"
        )


@dataclass(frozen=True, config=_STRICT)
class Priors:
    """Every prior of every family. Effects are in logits or, for numbers, in the answers' SDs."""

    effect_sd: float = Field(default=1.5, gt=0)  # each term's SD ~ HalfNormal(effect_sd)
    intercept_sd: float = Field(default=2.0, gt=0)
    # the SDs of the LLMs' log sharpness and log sensitivities ~ HalfNormal(sensitivity_sd)
    sensitivity_sd: float = Field(default=0.7, gt=0)
    # log κ: how closely a cell's own distribution follows the model's prediction for it
    concentration: PerModelPrior = field(default_factory=lambda: PerModelPrior(3.0, 3.0, 1.5))
    # ordinal only: the log distance between neighbouring thresholds
    gap: PerModelPrior = field(default_factory=lambda: PerModelPrior(0.5, 1.0, 0.75))
    # ordinal only: the logit of the share of unexplained latent variance that lies within cells
    within: PerModelPrior = field(default_factory=lambda: PerModelPrior(2.0, 2.5, 1.5))
    # normal only: the log SD of one answer's noise; its spread also serves between conditions
    noise: PerModelPrior = field(default_factory=lambda: PerModelPrior(-1.0, 1.5, 1.0))
    # normal only: the log SD of the cells' own effects
    cell: PerModelPrior = field(default_factory=lambda: PerModelPrior(-2.0, 1.5, 1.0))


@dataclass(frozen=True, config=_STRICT, kw_only=True)
class Spec:
    """A hierarchical model of answers, for any design.

    Attributes
    ----------
    family
        By default multinomial. Numbers and the scores of long scales are normal, and other scores
        without `contrasts` are ordinal.
    order
        1 for main effects alone; 2 adds every two-way interaction.
    add, drop
        Terms to put in or leave out, such as ``"model:idea:profile"``.
    cell_effect
        Give each cell an effect of its own where the study has repeats. Without one, repeats
        count as independent evidence about the terms.
    sensitivities
        Let each LLM scale every term by a factor of its own, and have its own deviations from the
        term's table. It needs an `order` of 2 or more.
    contrasts
        Write the effects on ordered options in orthogonal polynomials, with one SD for the linear
        contrast, one for the quadratic and one for the rest.
    literal_design
        Keep side experiments in the shares, and join conditions even if nearly all of their
        combinations occur.
    """

    name: str = "custom"
    description: str = ""
    family: FamilyName | None = None
    order: Literal[1, 2, 3] = 2
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    cell_effect: bool = True
    sensitivities: bool = True
    contrasts: bool = True
    literal_design: bool = False
    priors: Priors = field(default_factory=Priors)

    def save(self, path: str | Path) -> None:
        """Write every field to a TOML file, which `load_spec` reads."""
        fields = {name: value for name, value in asdict(self).items() if value is not None}
        with replacing(path) as draft:
            Path(draft).write_text(tomli_w.dumps(fields), "utf-8")

    def __str__(self) -> str:
        return "\n".join([self._title, *(f"  {name:<20}{text}" for name, text in self._parts)])

    def _repr_html_(self) -> str:
        return card(self._title, pd.DataFrame(self._parts, columns=["part", "choice"]))

    @property
    def _title(self) -> str:
        return f"Spec {self.name!r}" + (f": {self.description}" if self.description else "")

    @property
    def _parts(self) -> list[tuple[str, str]]:
        terms = ("main effects", "two-way interactions", "three-way interactions")[: self.order]
        by_scale = "multinomial" + ("" if self.contrasts else " for categories, ordinal for scores")
        family = self.family or by_scale
        rows = {
            "family": family,
            "terms": ", ".join((*terms, *self.add, *(f"without {name}" for name in self.drop))),
            "cell effect": "Dirichlet, where there are repeats" if self.cell_effect else "none",
            "term SD": f"HalfNormal({self.priors.effect_sd:g})",
            "intercept": f"Normal(0, {self.priors.intercept_sd:g})",
        }
        ordinal = self.family == "ordinal" or (self.family is None and not self.contrasts)
        if self.contrasts and self.family in (None, "multinomial"):
            rows["ordered options"] = "an SD each for the linear, quadratic and other contrasts"
        if self.sensitivities and self.order > 1:
            spread = f"HalfNormal({self.priors.sensitivity_sd:g})"
            rows["sensitivities"] = f"log-normal for each model and term, with SDs ~ {spread}"
        if self.family == "normal":
            rows["log noise SD"] = str(self.priors.noise)
            if self.cell_effect:
                rows["cell effect"] = f"normal, with log SD ~ {self.priors.cell}"
        elif self.cell_effect:
            rows["log concentration"] = str(self.priors.concentration)
        if ordinal:
            rows["log threshold gap"] = str(self.priors.gap)
        if ordinal and self.cell_effect:
            rows["logit within share"] = str(self.priors.within)
        if self.literal_design:
            rows["design"] = "literal: side experiments are kept, and any gap joins conditions"
        return list(rows.items())


DEFAULT_SPEC = "sensitivities"


def spec_names() -> list[str]:
    """The names of the specs that ship with the package."""
    shipped = (file.name for file in files("stability.models").iterdir())
    return sorted(name.removesuffix(".toml") for name in shipped if name.endswith(".toml"))


def load_spec(name: str | Path = DEFAULT_SPEC) -> Spec:
    """A spec that ships with the package, or your own.

    Parameters
    ----------
    name
        One of `spec_names`, or the path of a TOML file with the fields of `Spec`.
    """
    file = files("stability.models") / f"{name}.toml" if name in spec_names() else Path(name)
    if not file.is_file():
        raise InputError(f"No spec or file {str(name)!r}. The specs are {listing(spec_names())}.")
    with naming_file(file.name):
        fields = read_toml(file)
    return spec_from_dict({"name": Path(file.name).stem} | fields)


def as_spec(spec: Spec | str | Path | None) -> Spec:
    """A spec, from itself, its name or its file; by default the default."""
    return spec if isinstance(spec, Spec) else load_spec(spec or DEFAULT_SPEC)


def spec_from_dict(fields: dict[str, Any]) -> Spec:
    try:
        return TypeAdapter(Spec).validate_python(fields)
    except ValidationError as error:
        raise InputError(f"Correct the spec. {faults_of(error)}.") from error
