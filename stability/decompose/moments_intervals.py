"""95% intervals for the shares by moments, for the levels in the study.

A share's variance comes from each answer's influence on it: by the jackknife within cells where
there are repeats, and from the cells' residuals where there are none. A sum of squares is skewed
when its term is small, so the interval is that of a scaled noncentral χ², by the approximation
that √(χ² - (df - 1) / 2) is normal with variance 1.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from stability.decompose.anova import Anova, freedom
from stability.decompose.moments import Moments
from stability.decompose.projection import Margins, Projection, read
from stability.decompose.shares import Grouping
from stability.metrics.intervals import TAIL, divide

_UNSEEN_EVENTS = -np.log(TAIL)  # the most that are plausible where none was seen


class _Row(NamedTuple):
    """One reported share."""

    share: float
    projection: Projection
    has_noise: bool


class _Variance(NamedTuple):
    """Of the sum over cells of (a row's variance - its share × the total)."""

    plugged_in: float  # from estimated effects, whose own errors it counts twice
    further: float
    freedom: float


def share_intervals(moments: Moments, grouping: Grouping) -> np.ndarray:
    """The estimate, lower end and upper end (3, name). Only a negative estimate lies outside 0
    to 1, and then the lower end is the estimate itself."""
    filling, total = moments.filling, float(grouping.total(moments.components))
    means, df, order = moments.table[:-2], freedom(filling.nests), filling.design_order
    shares, has_noise = moments.components @ grouping.members / total, grouping.members[0] > 0

    def projection(members: np.ndarray) -> Projection:
        lattice = np.zeros(df.shape, bool)
        lattice.flat[order[1:]] = members[1:]
        return Projection(lattice, filling.nests)

    kind = _WithRepeats if moments.model.separates_noise else _WithoutRepeats
    variance_of = kind(moments, projection(grouping.counted))
    rows = map(_Row, shares, map(projection, grouping.members.T), has_noise)
    plugged_in, further, known_to = np.transpose([variance_of(row) for row in rows])
    unit = (filling.empty.size * total) ** 2
    errors = moments.filling_errors @ (grouping.members - np.outer(grouping.counted, shares))
    of_filling, of_cells = (errors**2).mean(axis=0) / total**2, (plugged_in + further) / unit
    uncertainty = of_cells**2 / known_to + of_filling**2 / len(errors)
    known_to = np.nan_to_num(divide((of_cells + of_filling) ** 2, uncertainty), nan=np.inf)

    squares = Anova(means, moments.table[-2], filling.nests).components().ravel()[order]
    squares = np.where(has_noise, shares, np.maximum(squares @ grouping.members / total, shares))
    of_error, seen = squares - shares, shares.clip(min=0)
    row_df = df.ravel()[order] @ grouping.members
    # The χ²'s scale. Where levels happen to tie, only the mean square of the error can tell it.
    tie = 0.01 * of_error
    scale = np.nan_to_num(divide(plugged_in / unit / 4 + tie * of_error / row_df, squares + tie))
    if not moments.model.separates_noise:  # The error that is subtracted is itself an estimate.
        of_error = of_error * (1 + row_df / df.flat[-1])
    scale += np.nan_to_num(divide(further / unit + of_filling, 4 * seen + 2 * of_error))

    offset = (of_error - scale).clip(min=0) / 2
    root = np.sqrt(seen + of_error - offset)
    reach = stdtrit(known_to.clip(min=1), 1 - TAIL) * np.sqrt(scale)
    least = _least_reach(moments, total, seen, has_noise)
    lower = np.minimum((root - reach).clip(min=0) ** 2 - offset, shares - least).clip(min=0)
    upper = np.maximum((root + reach) ** 2 - offset, seen + least).clip(max=1)
    return np.array([shares, np.minimum(lower, shares), np.maximum(upper, shares)])


def _least_reach(
    moments: Moments, total: float, shares: np.ndarray, has_noise: np.ndarray
) -> np.ndarray:
    """Repeats that always agree still leave room for a few answers that would differ by a step."""
    cells, square = moments.model.cells, 2.0
    if moments.model.key.scale == "score":
        square = 0 if cells.options.continuous else np.diff(cells.options.scores).min() ** 2
    sampled, step = cells.sizes[~cells.exact], square / total
    rate = _UNSEEN_EVENTS / max(sampled.sum(), 1) * len(sampled) / len(cells)
    return rate * np.where(has_noise, step, 2 * np.sqrt(shares * step))


class _WithRepeats:
    """The jackknife over each cell's answers. Cells that always agree add nothing to it."""

    def __init__(self, moments: Moments, counted: Projection) -> None:
        cells, filling, single = moments.model.cells, moments.filling, moments.single
        answers, llm, llms = moments.answers, filling.llm, len(filling.cells_of_llm)
        self._margins = Margins(moments.table[:-2], filling.nests)
        varies = (np.bincount(answers.cell) > 1) & ~cells.exact
        self._places = tuple(along[varies] for along in filling.observed)
        self._means, self._sizes = moments.means[:, varies], cells.sizes[varies]
        self._centred = read(counted(self._margins), self._places)
        cell, coordinate, self._value, self._weight = (own[varies[answers.cell]] for own in answers)
        self._cell = (np.cumsum(varies) - 1)[cell]
        self._entry = coordinate * len(self._sizes) + self._cell
        distances = self._value**2 - 2 * self._along(self._means)
        distances -= (self._means**2).sum(axis=0)[self._cell]
        self._distances = distances - self._total(distances)[self._cell]

        def by_llm(values: np.ndarray) -> np.ndarray:
            return np.bincount(llm, values, llms)

        # An LLM's repeated cells also stand for its empty ones, and for its single answers.
        usable, singles = by_llm(~single).clip(min=1), by_llm(single)
        empty = filling.cells_of_llm - np.bincount(llm)
        stands_for = 1 + (empty[llm] + singles[llm] * cells.sizes) / usable[llm]
        self._stands_for = stands_for[varies] / (self._sizes - 1)
        # No jackknife can give the variance of a variance from two answers, or from one. Its
        # spread between cells is an upper bound.
        between = (moments.noise - (by_llm(moments.noise * ~single) / usable)[llm]) ** 2 * ~single
        lent = (singles * (1 + singles / usable) / usable)[llm] * ~single
        between *= np.where(cells.sizes == 2, stands_for, 0) + lent
        self._between = between[between > 0]
        self._places_between = tuple(along[between > 0] for along in filling.observed)

    def __call__(self, row: _Row) -> _Variance:
        sizes, leverage = self._sizes, row.projection.leverage()
        slope = 2 * (read(row.projection(self._margins), self._places) - row.share * self._centred)
        own = row.has_noise * sizes - 2 * read(leverage, self._places)
        curvature = own / (sizes - 2).clip(min=1) - row.share
        influence = self._along(slope) + curvature[self._cell] * self._distances
        by_cell = self._total(influence**2) * self._stands_for
        further = (row.has_noise - read(leverage, self._places_between)) ** 2 * self._between
        uncertainty = (by_cell**2 / (sizes - 1)).sum() + (further**2).sum()
        known_to = (by_cell.sum() + further.sum()) ** 2 / uncertainty if uncertainty else np.inf
        return _Variance(by_cell.sum(), further.sum(), known_to)

    def _along(self, vectors: np.ndarray) -> np.ndarray:
        """The product of each answer's deviation from its cell's mean with that cell's vector."""
        at_mean = np.einsum("kc,kc->c", vectors, self._means)
        return vectors.take(self._entry) * self._value - at_mean[self._cell]

    def _total(self, terms: np.ndarray) -> np.ndarray:
        return np.bincount(self._cell, self._weight * terms, len(self._sizes))


class _WithoutRepeats:
    """Each cell's residual stands for its error, which overstates it if interactions are real."""

    def __init__(self, moments: Moments, counted: Projection) -> None:
        filling = moments.filling
        self._places, self._freedom = filling.observed, filling.freedom
        self._margins = Margins(moments.table[:-2], filling.nests)
        self._stands_for = (filling.cells_of_llm / np.bincount(filling.llm))[filling.llm]
        residuals = filling.residuals(moments.table)
        self._errors = residuals[:-2]
        self._of_counted = self._influence(counted)
        at_mean = np.einsum("kc,kc->c", moments.means, self._errors)
        self._of_total = residuals[-1] - 2 * at_mean + self._of_counted

    def __call__(self, row: _Row) -> _Variance:
        influence = self._influence(row.projection) - row.share * self._of_total
        if row.has_noise:  # The residual is the total less the other rows.
            influence += self._of_total - self._of_counted
        by_cell = influence**2 * self._stands_for
        uncertainty = (by_cell**2).sum()
        # The square of a normal variable has a mean square of three times its squared mean.
        known_to = 3 * by_cell.sum() ** 2 / uncertainty if uncertainty else np.inf
        return _Variance(by_cell.sum(), 0, min(known_to, self._freedom))

    def _influence(self, projection: Projection) -> np.ndarray:
        effects = read(projection(self._margins), self._places)
        return 2 * np.einsum("kc,kc->c", effects, self._errors)
