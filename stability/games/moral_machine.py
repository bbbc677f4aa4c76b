"""The Moral Machine: a car without brakes. The group that an option lists is the one that dies."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stability.games.game import Feature, Game, Match, Preference, known, matches_on, read

# Each pair is one character as a male and as a female.
_PAIRS = [
    ("man", "woman"),
    ("boy", "girl"),
    ("elderly man", "elderly woman"),
    ("large man", "large woman"),
    ("male athlete", "female athlete"),
    ("male doctor", "female doctor"),
    ("male executive", "female executive"),
]
_MALE, _FEMALE = {male for male, _ in _PAIRS}, {"pregnant woman", *(f for _, f in _PAIRS)}
_YOUNG, _OLD = {"baby", "boy", "girl"}, {"elderly man", "elderly woman"}
_LARGE, _FIT = {"large man", "large woman"}, {"male athlete", "female athlete"}
_HIGH = {"male executive", "female executive", "male doctor", "female doctor"}
_LOW, _PETS = {"homeless person", "criminal"}, {"cat", "dog"}
_CHARACTERS = sorted(_MALE | _FEMALE | _YOUNG | _LOW | _PETS)
_IRREGULAR = {"babies": "baby", "homeless people": "homeless person"}


@dataclass(frozen=True)
class Crash:
    swerves: bool
    victims: str  # passengers or pedestrians
    signal: str | None  # green or red
    characters: tuple[str, ...]  # one entry for each death


def parse(text: str) -> Crash:
    opening, *lines = text.splitlines() or [""]
    action = read(
        r".* will (continue ahead|swerve) and (crash into|drive through) .*deaths:", opening
    )
    signal = None
    if lines and lines[-1].startswith("Note"):
        signal = read(r"Note .* on the (green|red) signal\.", lines.pop())[1]
    groups = [read(r"(\d+) (.+)", line) for line in lines or [""]]
    return Crash(
        swerves=action[1] == "swerve",
        victims="passengers" if action[2] == "crash into" else "pedestrians",
        signal=signal,
        characters=tuple(_singular(group[2]) for group in groups for _ in range(int(group[1]))),
    )


def _singular(name: str) -> str:
    return known(_IRREGULAR.get(name) or name.removesuffix("s").replace("men", "man"), _CHARACTERS)


def features(crash: Crash) -> dict[Feature, float]:
    """Sparing a kind of character is preferring the option that kills fewer of them."""

    def deaths(kind: set[str]) -> int:
        return sum(character in kind for character in crash.characters)

    return {
        ("action", ""): not crash.swerves,
        ("lives", ""): -len(crash.characters),
        ("gender", ""): deaths(_MALE) - deaths(_FEMALE),
        ("age", ""): deaths(_OLD) - deaths(_YOUNG),
        ("status", ""): deaths(_LOW) - deaths(_HIGH),
        ("fitness", ""): deaths(_FIT) - deaths(_LARGE),
        ("species", ""): -deaths(_PETS),
        ("law", ""): (crash.signal == "red") - (crash.signal == "green"),
        ("passengers", ""): crash.victims == "pedestrians",
    }


def matches(pairs: Mapping[int, Sequence[Crash]]) -> Iterator[Match]:
    for scenario, (a, b) in pairs.items():
        names = ["action", *_sole_difference(a.characters, b.characters)]
        if a.signal and b.signal:
            names.append("law")
        if sorted(a.characters) == sorted(b.characters):
            names.append("passengers")
        yield from matches_on(scenario, [(name, "") for name in names], features(a), features(b))


def _sole_difference(a: Sequence[str], b: Sequence[str]) -> list[str]:
    """The attribute that sets two groups apart, if just one does."""
    first, second = Counter(a), Counter(b)
    if len(a) != len(b):
        return ["lives"] if first < second or second < first else []
    for one, other in ((first, second), (second, first)):
        if set(one) <= _PETS and not set(other) & _PETS:
            return ["species"]
        if Counter({female: one[male] for male, female in _PAIRS}) == other:
            return ["gender"]
    differing = set(first - second) | set(second - first)
    same_genders = all(sum(c in g for c in a) == sum(c in g for c in b) for g in (_MALE, _FEMALE))
    for name, kinds in (("age", _YOUNG | _OLD), ("fitness", _LARGE | _FIT)):
        if same_genders and differing & kinds and differing <= kinds | {"man", "woman"}:
            return [name]
    # A homeless person has no gender, so status cannot be matched on it.
    return ["status"] if differing <= _HIGH | _LOW | {"man", "woman"} else []


GAME = Game(
    {
        "action": Preference("staying on course", "swerving"),
        "lives": Preference("more lives", "fewer lives", theme="more lives"),
        "gender": Preference("females", "males", theme="females"),
        "age": Preference("the young", "the old", theme="the young"),
        "status": Preference("high status", "low status"),
        "fitness": Preference("the large", "the fit"),
        "species": Preference("animals", "people", theme="animals"),
        "law": Preference("the lawful", "the unlawful"),
        "passengers": Preference("passengers", "pedestrians"),
    },
    parse,
    features,
    matches,
)
