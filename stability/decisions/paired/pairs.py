"""Cells that differ in one facet alone, and the differences between them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from stability.decisions.paired.cell_table import CellTable
from stability.decisions.paired.means import Noise
from stability.decisions.paired.points import Points
from stability.errors import InputError, listing, setting
from stability.metrics.intervals import divide
from stability.study.categoricals import codes_of, combinations, components
from stability.study.names import IDEA, MODEL
from stability.study.options import Options, as_number, spelling
from stability.study.study import Study

_MOST_SWEEPS = 1000


@dataclass(frozen=True, eq=False)
class Differences:
    """A row for each cell that could be compared. `rows` are those cells."""

    rows: np.ndarray
    values: np.ndarray
    noise: Noise | None = None
    ends: np.ndarray | None = None  # (2, row): the least and the most points of its options


@dataclass(frozen=True, eq=False)
class Strata:
    """Cells that agree in all but `facet` form a stratum, which has each level at most once."""

    study: Study
    cells: CellTable
    facet: str
    by: Sequence[str]
    stratum: np.ndarray
    averaged: list[str]  # the facets that change along with `facet`

    @classmethod
    def of(
        cls, study: Study, cells: CellTable, facet: str, by: Sequence[str], fixed: Collection[str]
    ) -> "Strata":
        averaged = list(_tied_to(facet, cells.levels, study, by, fixed))
        others = [name for name in cells.levels if name not in (facet, *averaged)]
        if averaged:
            cells = merged(cells, [*others, facet])
        return cls(study, cells, facet, by, combinations(cells.levels, others)[0], averaged)

    def paired_with(self, against: str) -> tuple[np.ndarray, np.ndarray]:
        """The cells that have a partner at the level `against`, and those partners."""
        levels = self.cells.levels[self.facet].cat.categories
        if against not in levels:
            raise InputError(
                f"{self.facet!r} has no answers at {against!r}. Choose from {listing(levels)}."
            )
        is_reference = codes_of(self.cells.levels[self.facet]) == levels.get_loc(against)
        partner = np.full(self.stratum.max() + 1, -1)
        partner[self.stratum[is_reference]] = np.flatnonzero(is_reference)
        own = np.flatnonzero(~is_reference & (partner[self.stratum] >= 0))
        return own, partner[self.stratum[own]]

    @cached_property
    def options_change(self) -> bool:
        example = np.empty(self.stratum.max() + 1, int)
        example[self.stratum] = self.cells.option_set
        return bool((example[self.stratum] != self.cells.option_set).any())

    def shifts(self, points: Points, against: str | None) -> Differences:
        """Each cell's mean points, less its partner's or less the mean over all the levels."""
        self._check_options(against, rate=points.wanted is not None)
        if against is None:
            return self._shifts_from_the_mean(points)
        rows, partners = self.paired_with(against)
        own, other = self.cells.take(rows), self.cells.take(partners)
        mine, worth = points.of(own), points.of(other)
        for pairs, here, there in self._restrict_to_shared_options(own, other):
            # The reference's points hold for both sides, if it has any.
            chosen = worth[pairs][:, there]
            chosen = np.where(np.isnan(chosen), mine[pairs][:, here], chosen)
            chosen[(chosen == chosen[:, :1]).all(axis=1)] = np.nan  # the rate of no shared option
            worth[pairs] = chosen[:, :1] if here else np.nan
            worth[pairs, : len(here)] = chosen
            mine[pairs] = worth[pairs]
        (a, noise_a), (b, noise_b) = points.moments(own, mine), points.moments(other, worth)
        noise = Noise.of_difference(
            np.array([noise_a, noise_b]), np.array([own.sizes, other.sizes])
        )
        return _finite(rows, a - b, noise, points.ends(other, worth))

    def distances(self, against: str | None) -> Differences:
        """½ Σ (p - q)² over the options, less what sampling adds to it on average."""
        self._check_options(against, rate=False)
        if against is not None:
            rows, partners = self.paired_with(against)
            own, other = self.cells.take(rows), self.cells.take(partners)
            self._restrict_to_shared_options(own, other)
            squares = _squared_lengths(own.frequencies - other.frequencies)
            return _finite(rows, (squares - _distance_noise(own) - _distance_noise(other)) / 2)
        noise = _distance_noise(self.cells)
        rows, stratum, sizes = self._comparable(np.isfinite(noise))
        p, noise = self.cells.frequencies[rows], noise[rows]
        centres = np.column_stack([np.bincount(stratum, column) for column in p.T])
        squares = _squared_lengths(p - centres[stratum] / sizes[:, None])
        added = (1 - 2 / sizes) * noise + np.bincount(stratum, noise)[stratum] / sizes**2
        return _finite(rows, (squares - added) / 2)

    def _shifts_from_the_mean(self, points: Points) -> Differences:
        """Level effects by least squares, so that an empty cell does not move the mean."""
        cells = self.cells
        worth = points.of(cells)
        means, noise = points.moments(cells, worth)
        rows, stratum, sizes = self._comparable(np.isfinite(means))
        if not len(rows):
            return Differences(rows, means[rows])
        level = combinations(cells.levels, [*self.by, self.facet])[0][rows]
        effects, residuals, levels = _additive_fit(means[rows], stratum, level, sizes)
        # A cell is part of its stratum's mean, which hides more of it in a smaller stratum.
        stretch = (1 - 1 / levels) / (1 - 1 / sizes)
        noise = noise[rows]
        variance = (1 - 2 / sizes) * noise + np.bincount(stratum, noise)[stratum] / sizes**2
        answers = cells.sizes[rows]
        found = Noise(variance * stretch**2, np.maximum(answers - 1, 1), answers)
        return _finite(
            rows, effects + stretch * residuals, found, points.ends(cells, worth)[:, rows]
        )

    def _comparable(self, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The usable cells that are not alone in their stratum; that stratum, and its size."""
        sizes = np.bincount(self.stratum, usable)[self.stratum]
        rows = np.flatnonzero(usable & (sizes > 1))
        return rows, self.stratum[rows], sizes[rows]

    def _check_options(self, against: str | None, *, rate: bool) -> None:
        if self.options_change and self.facet == IDEA and not rate:
            raise InputError(
                "Ideas with different options can be compared only in an option's rate. "
                f"Give {setting('option')}, or select ideas with the same options."
            )
        if self.options_change and self.facet != IDEA and against is None:
            raise InputError(
                f"The levels of {self.facet!r} have different options, so they have no common "
                f"mean. Name a reference level with {setting('against')}."
            )

    def _restrict_to_shared_options(
        self, own: CellTable, other: CellTable
    ) -> list[tuple[np.ndarray, list[int], list[int]]]:
        """Where a pair's options differ, keep in both tables only the answers to shared ones.

        Returns those pairs, and the positions that the shared options had on either side.
        """
        restricted = []
        for pairs, *sets in changes(self.study, own, other) if self.facet != IDEA else ():
            here, there = shared_positions(*sets)
            for cells, kept in ((own, here), (other, there)):
                shared = cells.frequencies[pairs][:, kept]
                mass = shared.sum(axis=1) * (len(kept) > 1)
                cells.frequencies[pairs] = np.where(mass > 0, 0, np.nan)[:, None]
                cells.frequencies[pairs, : len(kept)] = divide(shared, mass[:, None])
                cells.sizes[pairs] = np.round(cells.sizes[pairs] * np.where(mass > 0, mass, 1))
            restricted.append((pairs, here, there))
        return restricted


def changes(
    study: Study, own: CellTable, other: CellTable
) -> Iterator[tuple[np.ndarray, Options, Options]]:
    """For each change of options, the pairs that have it, and the options of their two sides."""
    changed = np.flatnonzero(own.option_set != other.option_set)
    sides = pd.DataFrame({"own": own.option_set[changed], "other": other.option_set[changed]})
    for pairs in sides.groupby(["own", "other"]).indices.values():
        first = changed[pairs[0]]
        yield changed[pairs], *(study.option_sets[c.option_set[first]] for c in (own, other))


def shared_positions(own: Options, other: Options) -> tuple[list[int], list[int]]:
    """Where each option that both sets have is in either.

    The 3 of 1 to 4 is not the 3 of 1 to 5, and likewise for bare letters. So where those end
    differently, none is shared.
    """
    mine, theirs = ([spelling(text) for text in options.labels] for options in (own, other))
    shared = [text for text in theirs if text in mine]
    marks = [[text for text in side if _is_a_mark(text)] for side in (mine, theirs)]
    if all(map(_is_a_mark, shared)) and _span(marks[0]) != _span(marks[1]):
        shared = []
    return [mine.index(text) for text in shared], [theirs.index(text) for text in shared]


def _is_a_mark(text: str) -> bool:
    return as_number(text) is not None or (len(text) == 1 and text.isascii() and text.isalpha())


def _span(marks: list[str]) -> list[str]:
    ordered = sorted(marks, key=lambda text: (as_number(text) or 0, text))
    return ordered[:1] + ordered[-1:]


def _tied_to(
    facet: str, levels: pd.DataFrame, study: Study, by: Sequence[str], fixed: Collection[str]
) -> Iterator[str]:
    """The facets that cannot be held constant while `facet` changes."""
    roles, size = study.roles, levels[facet].nunique()
    for name in (name for name in study.facets if name != facet and name not in by):
        own, joint = levels[name].nunique(), len(combinations(levels, [facet, name])[1])
        if own == 1 or joint not in (own, size):
            continue
        if joint == size:  # each level of `facet` has one level of it
            if roles[name] != IDEA or roles[facet] == IDEA:
                yield name
        elif roles[name] == MODEL or {name, roles[name]} & set(fixed):
            yield name
        else:
            raise InputError(
                f"Each {name} has one {facet}, so no two levels of {facet} can be paired. To "
                f"compare means over these very levels, give {setting('fixed', [name])}."
            )


def merged(cells: CellTable, keys: list[str]) -> CellTable:
    """One cell for each combination of `keys`. A mean of several has no known sampling noise."""
    which = combinations(cells.levels, keys)[0]
    first, parts = np.unique(which, return_index=True, return_counts=True)[1:]
    merged = cells.take(first)
    if (merged.option_set[which] != cells.option_set).any():
        raise InputError("Cells with different options cannot be averaged. Select those of one.")
    totals = np.column_stack([np.bincount(which, column) for column in cells.frequencies.T])
    sampled = np.bincount(which, np.isfinite(cells.sizes)) > 0
    sizes = np.where((parts > 1) & sampled, 1.0, merged.sizes)
    means = np.bincount(which, cells.means) / parts
    return replace(merged, frequencies=totals / parts[:, None], sizes=sizes, means=means)


def _additive_fit(
    values: np.ndarray, stratum: np.ndarray, level: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fit stratum + level. For each row: its level's effect, its residual, and how many levels."""
    counts = np.bincount(level).clip(min=1)
    effects, tolerance = np.zeros(len(counts)), 1e-8 * np.abs(values).max()
    for _ in range(_MOST_SWEEPS):
        rest = values - effects[level]
        residuals = rest - np.bincount(stratum, rest)[stratum] / sizes
        change = np.bincount(level, residuals) / counts
        if np.abs(change).max() <= tolerance:
            break
        effects += change
    else:
        raise InputError(f"Too few cells link the levels. Name one with {setting('against')}.")
    # Effects sum to zero within each set of levels that the strata link.
    linked = np.full(len(counts), -1)
    example = np.empty(stratum.max() + 1, int)
    example[stratum] = level
    links = np.divmod(pd.unique(level * len(counts) + example[stratum]), len(counts))
    linked[links[0]] = components(*links)
    present = linked >= 0
    levels = np.bincount(linked[present])
    centres = np.bincount(linked[present], effects[present]) / levels
    return effects[level] - centres[linked[level]], residuals, levels[linked[level]]


def _distance_noise(cells: CellTable) -> np.ndarray:
    return cells.sampling_variance(1 - _squared_lengths(cells.frequencies))


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ck,ck->c", rows, rows)


def _finite(
    rows: np.ndarray, values: np.ndarray, noise: Noise | None = None, ends: np.ndarray | None = None
) -> Differences:
    kept = np.isfinite(values)
    noise = noise and Noise(*(array[kept] for array in vars(noise).values()))
    return Differences(rows[kept], values[kept], noise, None if ends is None else ends[:, kept])
