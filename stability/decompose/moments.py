"""Variance components by the method of moments, from the cells alone."""

from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from stability.decompose.anova import Anova, residual_variances
from stability.decompose.moments_filling import Filling, TooSparse
from stability.decompose.shares import components_of
from stability.spec.bound_model import BoundModel


class Answers(NamedTuple):
    """Each cell's distinct answers as vectors, which are `value` at one `coordinate`, else 0."""

    cell: np.ndarray
    coordinate: np.ndarray
    value: np.ndarray
    weight: np.ndarray  # the relative frequency within the cell


class Moments:
    """One block's estimate on one scale. It raises `TooSparse` if there is none.

    With repeats, each cell's sampling variance is taken out of the sums of squares, which makes
    them unbiased. Without, the interaction of all facets stands for that variance.
    """

    def __init__(self, model: BoundModel) -> None:
        self.model, self.filling = model, Filling(model)
        cells = model.cells
        if model.key.scale == "score":
            self._origin = cells.means.mean()  # Squares of large numbers would lose their digits.
            self.means, self._spread = (cells.means - self._origin)[None], cells.variances
        else:
            self.means = np.ascontiguousarray(cells.frequencies.T)
            self._spread = 1 - (self.means**2).sum(axis=0)
        self.table = self.filling.table(np.vstack([self.means, *self._further_columns()]))
        bias, errors = self.filling.trials(self.table, self._lattices, len(self.means))
        order = self.filling.design_order
        self.components = (self._lattices(self.table[:, None])[0] - bias).ravel()[order]
        self.filling_errors = errors.reshape(len(errors), -1)[:, order]

    @cached_property
    def answers(self) -> Answers:
        cells = self.model.cells
        if self.model.key.scale == "score":
            cell, value, weight, _ = cells.values
            return Answers(cell, np.zeros_like(cell), value - self._origin, weight)
        cell, option = np.nonzero(cells.frequencies)
        return Answers(cell, option, np.ones(len(cell)), cells.frequencies[cell, option])

    @cached_property
    def single(self) -> np.ndarray:
        """The cells with one sampled answer, whose noise cannot be seen."""
        return (self.model.cells.sizes == 1) & ~self.model.cells.exact

    @cached_property
    def noise(self) -> np.ndarray:
        """The unbiased variance within each cell. A single answer's is predicted from the rest."""
        sizes = np.where(self.model.cells.exact, np.inf, self.model.cells.sizes.clip(min=2))
        noise = self._spread / (1 - 1 / sizes)
        return self.filling.predicted(noise, ~self.single) if self.single.any() else noise

    def _further_columns(self) -> tuple[np.ndarray, np.ndarray]:
        """The variance among a cell's answers; then its mean's sampling variance if there are
        repeats, and else the answers' mean square, which only the intervals use."""
        cells = self.model.cells
        if self.model.separates_noise:
            return self._spread, np.where(cells.exact, 0, self.noise / cells.sizes.clip(min=1))
        return self._spread, self._spread + (self.means**2).sum(axis=0)

    def _lattices(self, tables: np.ndarray) -> np.ndarray:
        means, spread, nests = tables[:-2], tables[-2], self.filling.nests
        error = tables[-1] if self.model.separates_noise else residual_variances(means, nests)
        return Anova(means, spread, nests, error).components()


# Filling a large grid takes seconds, and `analyze` needs the result before and after its fit.
_REMEMBERED: WeakKeyDictionary[BoundModel, np.ndarray] = WeakKeyDictionary()


def remembered(moments: Moments) -> Moments:
    """Keep the components for `moment_components`, for as long as their model exists."""
    _REMEMBERED[moments.model] = moments.components
    return moments


def moment_components(model: BoundModel) -> np.ndarray:
    """The flattened lattice of variance components; NaN where the cells are too sparse for it."""
    try:
        return _REMEMBERED[model] if model in _REMEMBERED else remembered(Moments(model)).components
    except TooSparse:
        return np.full(len(components_of(model.design)), np.nan)
