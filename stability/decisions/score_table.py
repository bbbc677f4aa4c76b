"""A measure's value for each model and each combination of the sampled facets' levels."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stability.decisions.run_noise import RunNoise

_FIRST_FACET = 2


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Arrays are (variant, model, *facets). An entry is a cell, or the mean of several."""

    facets: Mapping[str, tuple[str, ...]]  # the levels of each sampled facet
    means: np.ndarray  # one for each imputation of the empty cells
    extremes: np.ndarray  # with every non-answer at the lowest option, and at the highest
    variances: np.ndarray  # from asking again: of one pass, and of the mean of the repeats
    sums: np.ndarray  # over the answers: of 1, x and x²
    cells: float = 1  # in an entry
    runs: RunNoise | None = None  # if any run answered several cells

    @property
    def counts(self) -> list[int]:
        return [len(levels) for levels in self.facets.values()]

    def merged(self, axis: int, starts: np.ndarray) -> Self:
        """Average the stretches of entries that begin at `starts`. Axis 0 is the models'."""
        length = self.means.shape[axis + 1]
        sizes = np.diff(starts, append=length).reshape(-1, *(1,) * (self.means.ndim - axis - 2))
        means, extremes, variances, sums = (
            np.add.reduceat(array, starts, axis + 1) for array in self._arrays
        )
        return replace(
            self,
            means=means / sizes,
            extremes=extremes / sizes,
            variances=variances / sizes**2,
            sums=sums,
            cells=self.cells * length / len(starts),
            runs=self.runs and self.runs.merged(axis, starts),
        )

    def holding(self, fixed: Collection[str]) -> Self:
        """Average over these facets' levels, so that they count as fixed and not as sampled."""
        held = self
        for name in filter(fixed.__contains__, self.facets):
            held = held.merged(1 + list(held.facets).index(name), np.zeros(1, int))._take(name, 0)
        return held

    def at(self, facet: str, levels: Collection[str]) -> Self:
        """Keep only these levels. A facet that is left with one level is dropped."""
        kept = [i for i, level in enumerate(self.facets[facet]) if level in levels]
        return self._take(facet, kept[0] if len(kept) == 1 else kept)

    @property
    def overall(self) -> Self:
        return self.holding(self.facets)

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.means, self.extremes, self.variances, self.sums

    def _take(self, facet: str, index: int | list[int]) -> Self:
        axis, facets = _FIRST_FACET + list(self.facets).index(facet), dict(self.facets)
        if isinstance(index, int):
            del facets[facet]
        else:
            facets[facet] = tuple(facets[facet][i] for i in index)
        means, extremes, variances, sums = (array.take(index, axis) for array in self._arrays)
        places = np.arange(self.means[0].size).reshape(self.means.shape[1:])
        runs = self.runs and self.runs.arranged(places.take(index, axis - 1))
        return type(self)(facets, means, extremes, variances, sums, self.cells, runs)
