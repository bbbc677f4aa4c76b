"""What a figure shows, in the data's own units.

The page lays these records out as HTML, and `to_matplotlib` draws them on axes. Neither decides
anything about their content.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from stability.report.figures.palette import INK, text_on

type Marker = Literal["dot", "square", "diamond", "triangle"]

_MOST_STEPS = 5


@dataclass(frozen=True)
class Bar:
    left: float
    right: float
    stripes: Sequence[str]  # from the top; an interaction has one for each facet
    text: str = ""  # written on it

    @property
    def text_colour(self) -> str:
        return text_on(self.stripes[0])


@dataclass(frozen=True)
class Interval:
    """A marker on a line. Either is left out where its numbers are NaN."""

    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    colour: str = INK
    marker: Marker = "dot"
    lane: int = 0  # from the top of its row

    @property
    def has_marker(self) -> bool:
        return math.isfinite(self.estimate)

    @property
    def has_line(self) -> bool:
        return math.isfinite(self.lower + self.upper)


@dataclass(frozen=True)
class Row:
    label: str
    text: str = ""  # its value, written out
    bars: Sequence[Bar] = ()
    intervals: Sequence[Interval] = ()

    @property
    def blank(self) -> bool:
        """Then its text takes the place of the marks."""
        return not self.bars and not any(m.has_marker or m.has_line for m in self.intervals)


@dataclass(frozen=True)
class Axis:
    """A limit that is not given is the next round number beyond the data."""

    label: str
    low: float | None = None
    high: float | None = None
    as_percent: bool = False
    reference: float | None = None  # where a vertical line is


@dataclass(frozen=True, eq=False)
class Chart:
    """Labelled rows over one horizontal axis."""

    rows: Sequence[Row]
    axis: Axis
    legend: Mapping[str, Bar | Interval] = field(default_factory=dict)

    @cached_property
    def lanes(self) -> int:
        return 1 + max((mark.lane for row in self.rows for mark in row.intervals), default=0)

    @cached_property
    def limits(self) -> tuple[float, float]:
        (low, high), step = self._extent, self._step
        return (
            step * math.floor(low / step + 1e-9) if self.axis.low is None else low,
            step * math.ceil(high / step - 1e-9) if self.axis.high is None else high,
        )

    @property
    def ticks(self) -> dict[float, str]:
        (low, high), step = self.limits, self._step
        numbers = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        places = [step * number for number in numbers]
        return {x: f"{100 * x:g}%" if self.axis.as_percent else f"{x:g}" for x in places}

    def place(self, x: float) -> float:
        """From 0 at the left end to 1 at the right. What lies beyond is put at the end."""
        low, high = self.limits
        return min(max((x - low) / (high - low), 0), 1)

    @cached_property
    def _extent(self) -> tuple[float, float]:
        values = [self.axis.low, self.axis.high, self.axis.reference]
        for row in self.rows:
            values += [x for bar in row.bars for x in (bar.left, bar.right)]
            values += [x for own in row.intervals for x in (own.estimate, own.lower, own.upper)]
        known = [x for x in values if x is not None and math.isfinite(x)] or [0.0]
        low = min(known) if self.axis.low is None else self.axis.low
        high = max(known) if self.axis.high is None else self.axis.high
        return low, high if high - low > 1e-9 else low + 1

    @cached_property
    def _step(self) -> float:
        """Matplotlib's locators do this, but take longer to import than the page takes to write."""
        least = (self._extent[1] - self._extent[0]) / _MOST_STEPS
        power = 10.0 ** math.floor(math.log10(least))
        return next(power * n for n in (1, 2, 5, 10) if power * n >= least * (1 - 1e-9))


@dataclass(frozen=True)
class Cell:
    text: str
    colour: str


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Every colour is light enough for dark text."""

    rows: Sequence[str]
    columns: Sequence[str]
    cells: Sequence[Sequence[Cell]]
