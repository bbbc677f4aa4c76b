"""One colour for each facet, the same in every figure."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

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
    colours: Mapping[str, str]  # by facet

    @classmethod
    def of(cls, roles: Mapping[str, str]) -> Self:
        """The five usual facets keep their colours from one report to the next.

        Where one is absent, its colour goes to the first facet with that role.
        """
        heirs = {role: name for name, role in reversed(list(roles.items())) if role not in roles}
        usual = {heirs.get(role, role): colour for role, colour in USUAL.items()}
        usual = {name: colour for name, colour in usual.items() if name in roles}
        unclaimed = (*COLOURS[len(USUAL) : -1], *USUAL.values(), COLOURS[-1])
        spare = (colour for colour in unclaimed if colour not in usual.values())
        return cls({name: usual.get(name) or next(spare, NEUTRAL) for name in roles})

    @classmethod
    def of_roles(cls, roles: Mapping[str, str]) -> Self:
        """For terms that are named after roles. Each has the colour of its first facet."""
        colours, by_role = cls.of(roles).colours, dict[str, str]()
        for name, role in roles.items():
            by_role.setdefault(role, colours.get(role, colours[name]))
        return cls(by_role)

    def stripes(self, term: str) -> list[str]:
        """The colours of the facets in a term such as `model:template+order`."""
        named = (n for n in self.colours if re.search(rf"(^|[:+]){re.escape(n)}($|[:+])", term))
        return [self.colours[name] for name in named] or [_GREYS.get(term, NEUTRAL)]

    def colour(self, facet: str) -> str:
        return self.stripes(facet)[0]


def shade(value: float) -> str:
    """From orange at -1, through white, to purple at 1. NaN is grey."""
    if math.isnan(value):
        return "#F2F2F2"
    strength, full = min(abs(value), 1), _NEGATIVE if value < 0 else _POSITIVE
    return "#" + "".join(f"{round(255 + strength * (channel - 255)):02X}" for channel in full)
