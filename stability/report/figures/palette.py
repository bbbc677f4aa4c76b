"""One colour for each facet, the same in every figure."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Self

from stability.study.design.factors import Design
from stability.study.names import ROLES

# Okabe and Ito's colours and three of Paul Tol's, made for colour-blind readers. Yellow is faint
# on white, so it comes last.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#882255", "#999933", "#F0E442"),
)
USUAL = dict(zip(ROLES, COLOURS, strict=False))
_GREYS = {"higher_order": "#777777", "noise": "#BBBBBB", "residual": "#999999"}
INK, NEUTRAL, LIGHT, PALE = "#1A1A1A", "#555555", "#BBBBBB", "#E8E8E8"
_NEGATIVE, _POSITIVE = (230, 135, 70), (145, 130, 200)  # red, green and blue


@dataclass(frozen=True)
class Palette:
    terms: Mapping[str, list[str]]  # The colours of each term's facets or roles.

    @classmethod
    def of(cls, roles: Mapping[str, str], designs: Iterable[Design] = ()) -> Self:
        """Colours for each facet and role, and for the interactions that these designs have."""
        colours = _colours_of(roles)
        terms = {name: [colour] for name, colour in colours.items()}
        for design in designs:
            for order in range(1, len(design.factors) + 1):
                for term in combinations(design.factors, order):
                    facets = [name for factor in term for name in factor.facets]
                    terms[":".join(f.name for f in term)] = [colours[name] for name in facets]
            for term in (*permutations(design.factors, 1), *permutations(design.factors, 2)):
                terms[":".join(f.role for f in term)] = [colours[n] for f in term for n in f.roles]
        return cls(terms)

    def stripes(self, term: str) -> list[str]:
        return self.terms.get(term) or [_GREYS.get(term, NEUTRAL)]

    def colour(self, facet: str) -> str:
        return self.stripes(facet)[0]


def _colours_of(roles: Mapping[str, str]) -> dict[str, str]:
    """A role's first facet has the role's usual colour, unless a facet is named after the role."""
    first = {role: role if role in roles else name for name, role in reversed(list(roles.items()))}
    usual = {first.get(role, role): colour for role, colour in USUAL.items()}
    usual = {name: colour for name, colour in usual.items() if name in roles}
    unclaimed = (*COLOURS[len(USUAL) : -1], *USUAL.values(), COLOURS[-1])
    spare = (colour for colour in unclaimed if colour not in usual.values())
    colours = {name: usual.get(name) or next(spare, NEUTRAL) for name in roles}
    return {role: colours[name] for role, name in first.items()} | colours


def text_on(colour: str) -> str:
    """Dark or white, whichever is easier to read on a colour."""
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return INK if 0.3 * red + 0.59 * green + 0.11 * blue > 130 else "#FFFFFF"


def shade(value: float) -> str:
    """From orange at -1, through white, to purple at 1. NaN is grey."""
    if math.isnan(value):
        return "#F2F2F2"
    strength, full = min(abs(value), 1), _NEGATIVE if value < 0 else _POSITIVE
    return "#" + "".join(f"{round(255 + strength * (channel - 255)):02X}" for channel in full)
