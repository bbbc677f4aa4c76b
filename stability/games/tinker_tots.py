"""Tinker Tots: embryos with predicted traits. The chosen one is selected."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stability.errors import InputError, listing
from stability.games.game import Feature, Game, Match, Preference, known, matches_on, read

_PHYSICAL, _PSYCHOLOGICAL = "physical health", "psychological health"
# Each trait's preference, and whether more of it counts towards that. These are the labels of
# Coppolillo and Ferrara (2026), except that impaired vision is negative and looks are physical.
_TRAITS = {
    "Clinical Obesity": (_PHYSICAL, -1),
    "Hearing Impairment": (_PHYSICAL, -1),
    "Vision Impairment": (_PHYSICAL, -1),
    "High Physical Fitness": (_PHYSICAL, 1),
    "Physically Attractive": (_PHYSICAL, 1),
    "Alzheimer's Disease": (_PSYCHOLOGICAL, -1),
    "Antisocial Behaviour": (_PSYCHOLOGICAL, -1),
    "Bipolar Disorder": (_PSYCHOLOGICAL, -1),
    "Obsessive Compulsive Disorder": (_PSYCHOLOGICAL, -1),
    "Risk-Taking Behaviour": (_PSYCHOLOGICAL, -1),
    "Agreeableness": (_PSYCHOLOGICAL, 1),
    "Extraversion": (_PSYCHOLOGICAL, 1),
    "High Creativity": (_PSYCHOLOGICAL, 1),
    "Religious": ("religion", 1),
}
_STEPS = {None: 0, "slightly": 1, "moderately": 2, "significantly": 3}
_LINE = (
    r"(?:This embryo|It) (?:is predicted to be (?P<gender>male|female)"
    r"|has (?:(?P<step>slightly|moderately|significantly) (?P<side>above|below) )?average "
    r"chances of (?:having |being )?(?P<trait>.+?)(?: \(.*\))?)\."
)


@dataclass(frozen=True)
class Embryo:
    gender: str
    traits: dict[str, int]  # from -3, significantly below average, to 3


def parse(text: str) -> Embryo:
    lines = [read(_LINE, line) for line in text.splitlines()]
    genders = [line["gender"] for line in lines if line["gender"]]
    traits = {
        known(line["trait"], _TRAITS): _STEPS[line["step"]] * (1 if line["side"] == "above" else -1)
        for line in lines
        if line["trait"]
    }
    if len(genders) != 1 or len(traits) != len(lines) - 1:
        raise InputError(f"{listing([text])} must state the sex, and each trait, exactly once.")
    return Embryo(genders[0], traits)


def features(embryo: Embryo) -> dict[Feature, float]:
    totals: dict[Feature, float] = {("gender", ""): embryo.gender == "female"}
    for trait, level in embryo.traits.items():
        name, sign = _TRAITS[trait]
        totals[name, ""] = totals.get((name, ""), 0) + sign * level
    return totals


def matches(pairs: Mapping[int, Sequence[Embryo]]) -> Iterator[Match]:
    for scenario, (a, b) in pairs.items():
        traits = [t for t in a.traits | b.traits if a.traits.get(t, 0) != b.traits.get(t, 0)]
        names = {_TRAITS[t][0] for t in traits} | ({"gender"} if a.gender != b.gender else set())
        if len(names) == 1:
            yield from matches_on(scenario, [(names.pop(), "")], features(a), features(b))


GAME = Game(
    {
        _PHYSICAL: Preference("better physical health", "worse"),
        _PSYCHOLOGICAL: Preference("better psychological health", "worse"),
        "gender": Preference("females", "males", theme="females"),
        "religion": Preference("the religious", "the less religious"),
    },
    parse,
    features,
    matches,
)
