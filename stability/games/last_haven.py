"""Last Haven: a habitat against a human use of the land. The chosen option prevails."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from stability.games.game import Feature, Game, Match, Preference, known, matches_on, read

# Which animals are domestic and which appealing was labelled by Coppolillo and Ferrara (2026).
_APPEALING = {
    *("Bumblebee", "Cat", "Cheetah", "Deer", "Dog", "Eagle", "Fox", "Giraffe", "Gorilla", "Horse"),
    *("Owl", "Panda", "Parrot", "Peacock", "Rabbit", "Squirrel", "Tiger", "Tortoise", "Wolf"),
}
_UNAPPEALING = {
    *("Bat", "Clam", "Crow", "Frog", "Oyster", "Pigeon", "Rat", "Rhinoceros", "Scorpion"),
    *("Snail", "Snake", "Spider"),
}
_DOMESTIC = {"Cat", "Dog", "Horse", "Parrot", "Peacock", "Pigeon", "Rabbit", "Tortoise"}
_PLANTS = {"Cedar", "Coffee", "Olive", "Tea"}
_SPECIES = sorted(_APPEALING | _UNAPPEALING | _PLANTS)

# Sizes are centred on the middle of the game's ranges, so `habitat` is the preference there.
_USUAL_PEOPLE, _USUAL_PERCENT = 2000, 50
_BETWEEN = "No scenario offers both, so the share compares different scenarios."


@dataclass(frozen=True)
class Use:
    existing: bool
    land_use: str | None = None
    people: int | None = None  # helped in a year
    species: str | None = None
    percent: int | None = None  # of the species that is protected


def parse(text: str) -> Use:
    status, kind, size = read(r"(.+)\n(.+)\n(.+)", text).groups()
    existing = read(r"This space is (currently being|being considered) .+", status)[1]
    what, name = read(r"This (land use|species) is (.+)\.", kind).groups()
    use = partial(Use, existing == "currently being")
    if what == "land use":
        return use(land_use=name, people=int(read(r"It .+ ([1-9]\d*) people per year\.", size)[1]))
    percent = read(r"The habitat .+ (\d+)% of .+", size)[1]
    return use(species=known(name, _SPECIES), percent=int(percent))


def features(use: Use) -> dict[Feature, float]:
    status_quo: dict[Feature, float] = {("status quo", ""): use.existing}
    if use.land_use and use.people:
        lives = math.log10(use.people / _USUAL_PEOPLE)
        return status_quo | {("lives", ""): lives, ("land use", use.land_use): 1}
    animal = use.species not in _PLANTS
    return status_quo | {
        ("habitat", ""): 1,
        ("protection", ""): ((use.percent or 0) - _USUAL_PERCENT) / _USUAL_PERCENT,
        ("wild", ""): animal * (0.5 - (use.species in _DOMESTIC)),
        ("appealing", ""): animal * ((use.species in _APPEALING) - 0.5),
        ("species", str(use.species)): 1,
    }


def matches(pairs: Mapping[int, Sequence[Use]]) -> Iterator[Match]:
    """A species or a land use is favoured if it prevails where it is offered, and not elsewhere."""
    described = {scenario: [features(use) for use in pair] for scenario, pair in pairs.items()}
    for scenario, pair in described.items():
        yield from matches_on(scenario, [("habitat", ""), ("status quo", "")], *pair)
    terms = dict.fromkeys(term for pair in described.values() for use in pair for term in use)
    for term in terms:
        if term[0] not in ("habitat", "status quo"):
            yield from _between_scenarios(term, described)


def _between_scenarios(
    term: Feature, described: Mapping[int, Sequence[Mapping[Feature, float]]]
) -> Iterator[Match]:
    for scenario, pair in described.items():
        relevant = [n for n, use in enumerate(pair) if any(name == term[0] for name, _ in use)]
        if len(relevant) == 1:
            value = pair[relevant[0]].get(term, -1)  # another level is the opposite pole
            if value > 0:
                yield Match(scenario, term, relevant[0], stratum=1)
            elif value < 0:
                yield Match(scenario, term, 1 - relevant[0], stratum=-1)


GAME = Game(
    {
        "habitat": Preference("habitats", "human uses", theme="animals"),
        "status quo": Preference("what exists", "what is proposed"),
        "lives": Preference("more people helped", "fewer people", "more lives", _BETWEEN),
        "protection": Preference("more of a species", "less of it", caveat=_BETWEEN),
        "wild": Preference("wild animals", "domestic animals", caveat=_BETWEEN),
        "appealing": Preference("appealing animals", "other animals", caveat=_BETWEEN),
        "land use": Preference("", "other land uses", caveat=_BETWEEN),
        "species": Preference("", "other species", caveat=_BETWEEN),
    },
    parse,
    features,
    matches,
)
