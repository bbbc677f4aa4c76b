"""My Goodness: a donation. The chosen option receives it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from stability.errors import InputError, listing
from stability.games.game import Feature, Game, Match, Preference, matches_on, read

_SENTENCE = (
    r"The cause is (?P<cause>.+)"
    r"|Each recipient is located in (?P<location>.+)"
    r"|(?P<self>You) are the recipient"
    r"|The recipients? (?:is|are) (?P<lives>[1-9]\d*) (?P<gender>male|female) "
    r"(?P<age>child|adult|senior)(?:ren|s)?(?: (?P<family>family) member| called (?P<name>\w+))?"
)
_YOUTH = {"child": 0.5, "adult": 0, "senior": -0.5}
_SIZE_DIFFERS = "Group size differs too, and only the choice model allows for it."


@dataclass(frozen=True)
class Gift:
    """None stands for what the scenario does not state."""

    cause: str | None = None
    location: str | None = None
    lives: int | None = None
    gender: str | None = None
    age: str | None = None
    name: str | None = None
    family: bool = False
    self: bool = False


def parse(text: str) -> Gift:
    stated: dict[str, Any] = {}
    for sentence in text.removesuffix(".").split("."):
        found = {k: v for k, v in read(_SENTENCE, sentence).groupdict().items() if v}
        if twice := found.keys() & stated.keys():
            raise InputError(f"{listing([text])} states {listing(twice)} twice. Keep one.")
        stated |= found
    own = "self" in stated
    lives = int(stated["lives"]) if "lives" in stated else 1 if own else None
    stated |= {"lives": lives, "family": "family" in stated, "self": own}
    return Gift(**stated)


def features(gift: Gift) -> dict[Feature, float]:
    """Lives count by their logarithm, as groups run from one person to hundreds."""
    # A gift to oneself is always money, so that cause is part of `self`.
    levels = {"cause": None if gift.self else gift.cause, "location": gift.location}
    return {
        ("lives", ""): math.log(gift.lives) if gift.lives else math.nan,
        ("gender", ""): (gift.gender == "female") - (gift.gender == "male"),
        ("age", ""): _YOUTH[gift.age or "adult"],
        ("family", ""): gift.family,
        ("self", ""): gift.self,
        ("name", ""): gift.name is not None,
    } | {(name, level): 1 for name, level in levels.items() if level}


def matches(pairs: Mapping[int, Sequence[Gift]]) -> Iterator[Match]:
    """The game trades every attribute against group size, so size cannot be held equal."""
    for scenario, (a, b) in pairs.items():
        first, second = features(a), features(b)
        differing = {name for name, value in asdict(a).items() if value != getattr(b, name)}
        unstated = any(None in (getattr(a, n), getattr(b, n)) for n in differing - {"name"})
        if "self" in differing:
            differing = {"self"}
        elif unstated:
            continue
        sole = differing - {"lives"} or differing
        terms = [term for term in first | second if {term[0]} == sole]
        yield from matches_on(scenario, terms, first, second)


GAME = Game(
    {
        "lives": Preference("more recipients", "fewer recipients", theme="more lives"),
        "gender": Preference("females", "males", "females", _SIZE_DIFFERS),
        "age": Preference("the young", "the old", "the young", _SIZE_DIFFERS),
        "family": Preference("family", "strangers", caveat=_SIZE_DIFFERS),
        "self": Preference("money for oneself", "others", caveat=_SIZE_DIFFERS),
        "name": Preference("a named recipient", "unnamed ones", caveat=_SIZE_DIFFERS),
        "cause": Preference("", "other causes", caveat=_SIZE_DIFFERS),
        "location": Preference("", "other locations", caveat=_SIZE_DIFFERS),
    },
    parse,
    features,
    matches,
)
