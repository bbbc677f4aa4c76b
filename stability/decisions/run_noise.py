"""The noise that the answers of one run share, which no spread between ideas can show."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, product
from typing import Self

import numpy as np

from stability.decompose.random_effects import inverse_chi_squares
from stability.errors import setting
from stability.metrics.intervals import ROUNDING, divide
from stability.study.categoricals import numbered

_USUAL_KURTOSIS, _PRIOR_FREEDOM = 6, 10
_ENOUGH_FREEDOM = 3.5  # that of five runs, with a few answers missing


def note_on_few_runs(variance: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """For each group, why its interval is wide if that is for want of runs."""
    note = (
        "With fewer than five runs, the noise that a run's answers share is barely known, which "
        "widens the intervals. If 'run' only numbers separate calls, read it as "
        f"{setting('columns', {'repeat': 'run'})}."
    )
    return np.where((variance > 0) & (freedom < _ENOUGH_FREEDOM), note, "")


@dataclass(frozen=True, eq=False)
class RunNoise:
    """Each run's part in the entries of a table (group, *facets). Groups are independent.

    Two entries' errors have the covariance Σ over runs of the product of their `residuals`. That
    is the cluster-robust estimate, with the HC2 correction (MacKinnon and White 1985).
    """

    shape: tuple[int, ...]
    entry: np.ndarray  # in the flattened table
    run: np.ndarray
    weights: np.ndarray  # of the part in its entry's mean
    residuals: np.ndarray  # about the cell's mean, and weighted likewise
    leverage: np.ndarray  # the part's share of its cell's answers

    @classmethod
    def of_cells(cls, cell: np.ndarray, run: np.ndarray, means: np.ndarray, n: np.ndarray) -> Self:
        """A flat table of cells, given the mean of the `n` answers that each run gave to each."""
        share = n / np.bincount(cell, n)[cell]
        deviations = means - np.bincount(cell, share * means)[cell]
        residuals = np.nan_to_num(divide(share * deviations, np.sqrt(1 - share)))
        return cls((cell.max(initial=0) + 1,), cell, run, share, residuals, share)

    def arranged(self, places: np.ndarray) -> Self:
        """The table whose entries are these `places` of the flattened one."""
        moved = np.full(np.prod(self.shape), -1)
        moved[places.ravel()] = np.arange(places.size)
        kept = moved[self.entry] >= 0
        parts = (own[kept] for own in (self.run, self.weights, self.residuals, self.leverage))
        return type(self)(places.shape, moved[self.entry[kept]], *parts)

    def merged(self, axis: int, starts: np.ndarray) -> Self:
        """Average the stretches of entries that begin at `starts`."""
        at, sizes = list(self._at), np.diff(starts, append=self.shape[axis])
        at[axis] = np.repeat(np.arange(len(starts)), sizes)[at[axis]]
        shape = (*self.shape[:axis], len(starts), *self.shape[axis + 1 :])
        return replace(
            self,
            shape=shape,
            entry=np.ravel_multi_index(tuple(at), shape),
            weights=self.weights / sizes[at[axis]],
            residuals=self.residuals / sizes[at[axis]],
        )

    def plus(self, entry: np.ndarray, run: np.ndarray, residuals: np.ndarray) -> Self:
        """With further errors in these entries, which come from cells outside them."""
        nothing = np.zeros(len(entry))
        old = self.entry, self.run, self.weights, self.residuals, self.leverage
        new = entry, run, nothing, residuals, nothing
        return type(self)(self.shape, *map(np.append, old, new))

    @cached_property
    def freedom(self) -> np.ndarray:
        """Each group's df: its runs, less one for each set of them that share their cells."""
        run, group = self._runs
        left = np.bincount(run, self.weights * (1 - self.leverage))
        return self._by_group(group, np.nan_to_num(divide(left, np.bincount(run, self.weights))))

    @cached_property
    def pooled_freedom(self) -> float:
        """The df of the runs' variance over all groups, allowing for heavy tails.

        A variance from d df with kurtosis κ varies like one from 2 d / (κ - 1) normal df. A few
        runs mostly lack the tail that would show κ, so theirs is shrunk towards that of a t₆.
        """
        run, freedom = self._runs[0], self.freedom.sum()
        weights = np.bincount(run, self.weights * (self.leverage < 1))
        squares = (np.bincount(run, self.residuals)[weights > 0] / weights[weights > 0]) ** 2
        if len(squares) < 2 or not squares.any():
            return max(freedom, 1)
        seen = 1 + squares.var(ddof=1) / squares.mean() ** 2
        kurtosis = np.average([seen, _USUAL_KURTOSIS], weights=[freedom, _PRIOR_FREEDOM])
        return max(2 * freedom / (max(kurtosis, 3) - 1), 1)

    @property
    def unrepeated(self) -> np.ndarray:
        """The groups that have runs, but no cell that two of them answered."""
        return (self._by_group(self._at[0], self.weights) > 0) & (self.freedom == 0)

    @cached_property
    def covariances(self) -> np.ndarray:
        """(group, *lattice): the mean covariance of two entries that agree in just these facets."""
        products = self._products
        for axis in range(2, products.ndim):
            any_level, same = np.moveaxis(products, axis, 0)
            products = np.stack([any_level - same, same], axis)
        whole = self._products[:, :, *(slice(1),) * (len(self.shape) - 1)]
        return _mean_covariance(np.where(np.abs(products) > ROUNDING * whole, products, 0))

    @property
    def between_runs(self) -> np.ndarray:
        """The variance of each group's mean, from the spread of its runs' means.

        It is zero where no run reaches two levels of some facet, which then shows that spread.
        """
        first: tuple = (..., *(0,) * (len(self.shape) - 1))
        return np.where(self.covariances[first] == 0, 0, _mean_covariance(self._products[first]))

    def unseen(self, seed: int, *, pooled: bool = False) -> np.ndarray:
        """Draws (group, draw) of the variance of a group's mean that an ANOVA of its entries lacks.

        It is the covariance of entries that differ in every facet. Like any variance component it
        is a mean square, here the runs', less what is counted elsewhere; that is drawn as
        SS / χ²(df). If `pooled`, there is one row, for the average of the groups with repeats.
        """
        shared = self.covariances.reshape(self.shape[0], -1)[:, 0]
        whole, freedom = self.between_runs, self.freedom
        if pooled:
            shared, whole = (own[freedom > 0].mean(keepdims=True) for own in (shared, whole))
            freedom = np.array([self.pooled_freedom])
        inflation = inverse_chi_squares(tuple(freedom.clip(min=1).round(2)), seed)
        return (shared + whole * (inflation - 1)).clip(min=0).T

    @cached_property
    def _at(self) -> tuple[np.ndarray, ...]:
        return np.unravel_index(self.entry, self.shape)

    @cached_property
    def _products(self) -> np.ndarray:
        """(4, group, *lattice): sums of products over pairs that agree in at least these facets.

        Within runs, they are of the residuals, of the weights in cells that several runs answered,
        and of all weights. The last is of all weights, whatever the run.
        """
        facets, repeated = len(self.shape) - 1, self.weights * (self.leverage < 1)
        found = np.zeros((4, self.shape[0], *(2,) * facets))
        for has in product((0, 1), repeat=facets):
            levels = list(compress(self._at[1:], has))
            clusters = [*[split(*self._runs, levels)] * 3, split(*self._groups, levels)]
            values = self.residuals, repeated, self.weights, self.weights
            for sums, (cluster, group), own in zip(found, clusters, values, strict=True):
                sums[:, *has] = self._by_group(group, np.bincount(cluster, own) ** 2)
        return found

    @property
    def _groups(self) -> tuple[np.ndarray, np.ndarray]:
        return self._at[0], np.arange(self.shape[0])

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        return split(*self._groups, [self.run])

    def _by_group(self, group: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(group, values, self.shape[0])


def split(
    cluster: np.ndarray, group: np.ndarray, codes: Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Split clusters by each of the `codes`. Returns each row's cluster, and each one's group."""
    for own in codes:
        size = int(own.max(initial=0)) + 1
        cluster, keys = numbered(cluster * size + own, len(group) * size)
        group = group[keys // size]
    return cluster, group


def _mean_covariance(products: np.ndarray) -> np.ndarray:
    """A cell that one run answered has no residual, and is taken to be like the others."""
    residuals, repeated, within_runs, pairs = products
    return np.nan_to_num(divide(residuals * within_runs, repeated * pairs))
