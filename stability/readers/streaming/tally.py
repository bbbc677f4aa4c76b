"""Equal rows, counted in memory that grows with the different rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from stability.study.categoricals import as_text, codes_of, combinations, recode

_ROWS_BEFORE_MERGING = 1_000_000


@dataclass(frozen=True, eq=False)
class Counted:
    """Different rows, with how often each occurs and where it first did."""

    rows: pd.DataFrame  # categorical
    counts: np.ndarray
    first: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, chosen: np.ndarray) -> "Counted":
        return Counted(self.rows.iloc[chosen], self.counts[chosen], self.first[chosen])


def as_levels(column: pd.Series) -> pd.Series:
    """The column as categories of text, which any two parts of a file can share."""
    if column.dtype != "category":
        codes, values = pd.factorize(column)
        levels = pd.Categorical.from_codes(codes, values, validate=False)
        column = pd.Series(levels, column.index, copy=False)
    if column.cat.categories.dtype.kind in "iu" or column.cat.categories.dtype == "str":
        return column.cat.rename_categories(column.cat.categories.astype("str"))
    return recode(column, as_text)


def count_rows(
    rows: pd.DataFrame, first: np.ndarray, counts: np.ndarray | None = None
) -> tuple[Counted, np.ndarray]:
    """The different rows, and which of them each row is. `first` is where each row stood."""
    which, different = combinations(rows, list(rows))
    earliest = np.full(len(different), np.iinfo(np.int64).max)
    np.minimum.at(earliest, which, first)
    totals = np.bincount(which, counts, len(different)).astype(np.int64)
    return Counted(different, totals, earliest), which


class Tally:
    """Adds up parts with the same columns. They wait until they are as many as the rows held, so
    that the time spent on merging grows no faster than the input."""

    def __init__(self) -> None:
        self._parts: list[Counted] = []

    def add(self, part: Counted, offset: int = 0) -> None:
        self._parts.append(replace(part, first=part.first + offset))
        held, *waiting = map(len, self._parts)
        if sum(waiting) > max(held, _ROWS_BEFORE_MERGING):
            self._parts = [self.total()]

    def total(self) -> Counted:
        parts = self._parts
        if len(parts) == 1:
            return parts[0]
        rows = {name: union_categoricals([p.rows[name] for p in parts]) for name in parts[0].rows}
        first = np.concatenate([part.first for part in parts])
        counts = np.concatenate([part.counts for part in parts])
        return count_rows(pd.DataFrame(rows, copy=False), first, counts)[0]


def hashes(rows: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """A number for each row's levels in these columns, the same in every file and process."""
    total = np.zeros(len(rows), np.uint64)
    for position, name in enumerate(columns):
        levels = np.append(rows[name].cat.categories.to_numpy(object), "")
        own = pd.util.hash_array(levels, hash_key=f"{position:016}", categorize=False)
        total += own[codes_of(rows[name])]
    return total
