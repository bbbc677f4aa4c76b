"""The settings of `read`, and a table as one file gives it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from stability.study.instrument import Instrument
from stability.study.study import Study


@dataclass(frozen=True, eq=False)
class Request:
    """The keywords of `read`, with the item table opened."""

    options: Sequence[object] | None = None
    ordered: bool | None = None
    shared: bool | None = None
    numeric: bool = False
    off_scale: Sequence[str] = ()
    facets: Sequence[str] | None = None
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    items: pd.DataFrame | None = None
    instruments: tuple[Instrument, ...] = ()
    deterministic: bool = False
    where: Mapping[str, object] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    missing: Sequence[str] = ()
    records: str = ""
    wide: Sequence[str] = ()
    parse: bool = False
    markers: Sequence[str] = ()
    encoding: str = "utf-8"
    scheduler: str | None = None
    single_rows: bool = False  # whether they must be kept, however many

    @property
    def facets_with_roles(self) -> list[str]:
        return [name for names in self.roles.values() for name in names]

    @property
    def named_facets(self) -> list[str]:
        return [*(self.facets or ()), *self.facets_with_roles]

    @property
    def named_columns(self) -> list[str]:
        return [*self.named_facets, *self.columns.values(), *self.wide]


@dataclass(frozen=True, eq=False)
class SourceTable:
    """One file, sheet or split. The frame's index counts the data rows that it came from."""

    name: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    facets: tuple[str, ...] = ()  # columns known to be facets, whatever their names
    options: tuple[str, ...] = ()  # where the header lists them
    items: tuple[str, ...] = ()  # columns known to hold one item each
    origins: Mapping[str, str] = field(default_factory=dict)  # its own names for our columns
    melted: bool = False  # whether each source row held answers in several columns
    parsed: bool = False  # whether its answers come from free text
    distributions: bool = False  # whether each source row held one; its zeros have no rows
    saved: Study | None = None
    # If equal rows were counted, how many each stands for, by the frame's index. The rows that it
    # lacks are a sample of whole cells, left single for the checks that need them so.
    counts: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class Parts:
    """One file, a stretch of rows at a time."""

    tables: Iterator[SourceTable]
    # What is decided from all of a column's values, and so must wait for the last part.
    finish: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame
