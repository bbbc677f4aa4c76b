"""The records that a report is made of. Their text is plain; whoever shows it escapes it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps

import pandas as pd

from stability.report.figures.chart import Chart, Heatmap
from stability.report.wording import LONGEST_NAME, told_apart

MOST_FIGURE_ROWS = 40
MOST_TABLE_ROWS = 120
MOST_OPEN_ROWS = 20


@dataclass(frozen=True)
class Alert:
    """A paragraph that no reader may miss."""

    text: str


@dataclass(frozen=True)
class Caution:
    """A sentence on how far to trust a finding. A long one ends in a list of `points`."""

    text: str
    points: Sequence[str] = ()


@dataclass(frozen=True)
class Lead:
    """The sentence to read first."""

    text: str


@dataclass(frozen=True)
class Bullets:
    texts: Sequence[str]


@dataclass(frozen=True)
class Verbatim:
    text: str


@dataclass(frozen=True, eq=False)
class Table:
    """Only the first rows are shown, so put first those that matter."""

    caption: str
    rows: pd.DataFrame
    file: str = ""  # where all the rows are
    folded: bool = False  # a detail: closed until the reader opens it, and else left out of print
    longest: int = LONGEST_NAME  # characters in a cell

    @cached_property
    def shown(self) -> list[tuple[str, ...]]:
        first = self.rows.head(MOST_TABLE_ROWS)
        return list(
            zip(*(told_apart(cells, self.longest) for _, cells in first.items()), strict=True)
        )

    @property
    def open(self) -> bool:
        """A long table starts closed too, but is printed."""
        return not self.folded and len(self.rows) <= MOST_OPEN_ROWS

    @property
    def note(self) -> str:
        if len(self.shown) == len(self.rows):
            return ""
        rest = f"; all are in {self.file}" if self.file else ""
        return f"The first {len(self.shown)} of {len(self.rows):,} rows{rest}."


@dataclass(frozen=True, eq=False)
class Figure:
    caption: str
    chart: Chart | Heatmap
    numbers: pd.DataFrame | None = None  # what the terminal prints in its place, if anything


@dataclass(frozen=True, eq=False)
class Section:
    """Paragraphs, tables, figures and subsections, in reading order. An empty one is not shown."""

    title: str
    parts: Sequence["Element"]


type Element = str | Alert | Caution | Lead | Bullets | Verbatim | Table | Figure | Section


def section[**P](title: str) -> Callable[[Callable[P, Iterable[Element]]], Callable[P, Section]]:
    """Turn a function that yields parts into one that returns a section."""

    def decorate(parts_of: Callable[P, Iterable[Element]]) -> Callable[P, Section]:
        @wraps(parts_of)
        def build(*arguments: P.args, **keywords: P.kwargs) -> Section:
            return Section(title, list(_filled(parts_of(*arguments, **keywords))))

        return build

    return decorate


def _filled(parts: Iterable[Element]) -> Iterator[Element]:
    for part in parts:
        match part:
            case "" | Lead("") | Section(parts=[]) | Bullets(texts=[]):
                continue
            case Table(rows=rows) if rows.empty:
                continue
        yield part
