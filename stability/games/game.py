"""The parts of a game: how its scenarios are parsed, and the preferences that they can reveal."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stability.errors import InputError, listing

# A predictor of choice. It is a preference's name and, if that has many levels, one of them:
# ("age", ""), ("cause", "Medical").
type Feature = tuple[str, str]


@dataclass(frozen=True)
class Preference:
    """The two poles of a preference. `towards` is empty where each level is a pole of its own."""

    towards: str
    against: str
    theme: str = ""  # preferences of one theme and direction are compared across games
    caveat: str = ""


class Match(NamedTuple):
    """In this scenario, choosing this option is evidence of a preference for the feature."""

    scenario: int
    term: Feature
    option: int
    # 0 if the scenario offers both poles. Otherwise 1 or -1, for the one pole that it offers.
    stratum: int = 0


@dataclass(frozen=True)
class Game[Option]:
    preferences: Mapping[str, Preference]
    parse: Callable[[str], Option]  # the text under one heading, to a dataclass of attributes
    features: Callable[[Option], Mapping[Feature, float]]  # 0 if left out; NaN if like the others'
    matches: Callable[[Mapping[int, Sequence[Option]]], Iterable[Match]]  # given the pairs


def read(pattern: str, text: str) -> re.Match[str]:
    """Match the whole text, so that no part of a scenario is silently ignored."""
    if match := re.fullmatch(pattern, text.strip()):
        return match
    raise InputError(f"{listing([text])} is not in this game's grammar. Correct the scenario.")


def known(name: str, names: Iterable[str]) -> str:
    if name not in names:
        raise InputError(f"This game has no {name!r}. It has {listing(names, 40)}.")
    return name


def matches_on(
    scenario: int,
    terms: Iterable[Feature],
    first: Mapping[Feature, float],
    second: Mapping[Feature, float],
) -> Iterator[Match]:
    """For each term on which two options' features differ, the option that has more of it."""
    for term in terms:
        if lead := second.get(term, 0) - first.get(term, 0):
            yield Match(scenario, term, int(lead > 0))
