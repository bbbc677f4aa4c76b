"""The method of moments, applied alike to the answers and to a replicate of them."""

from collections.abc import Iterator

import numpy as np

from stability.decompose.anova import Anova
from stability.decompose.shares import anova_of, embedded
from stability.density.families.family import Observed
from stability.density.grid import Grid
from stability.density.prediction import Prediction


class MomentInputs:
    """The observed and the replicated answers of one posterior draw, as distributions.

    What the answers cannot supply is filled in from the draw, the same in both. With repeats that
    is the distribution of each cell that has none. Without, it is an answer for each empty cell.
    """

    def __init__(self, grid: Grid, distributions: np.ndarray, prediction: Prediction) -> None:
        self._grid, self._model = grid, grid.places.model
        cells, self._p = self._model.cells, distributions.reshape(len(distributions), -1)
        sizes, at, own = cells.sizes[grid.cells], grid.at, grid.cells
        family = prediction.density.family
        if self._model.separates_noise:
            at, own = at[sizes > 1], own[sizes > 1]
            self._at, self._sizes = at, sizes[sizes > 1]
            self._drawn, observed, replicated = (
                self._p.take(at, axis=1),
                self._p.copy(),
                self._p.copy(),
            )
            _put(replicated, at, family.repeats_again(self._drawn, own, prediction.rng))
        else:
            replicated = family.study_again(prediction, self._p, Observed(at, own))
            observed = replicated.copy()
        _put(observed, at, family.answers.take(own, axis=1))
        self._frequencies = observed, replicated

    def anovas(self, scores: np.ndarray | None) -> Iterator[Anova]:
        """The moment estimates from the answers, and then from the replicate."""
        shape, nests = self._grid.places.shape, self._grid.nests
        for frequencies in self._frequencies:
            on_grid = frequencies.reshape(-1, *shape)
            if self._model.separates_noise:
                means, noise = embedded(self._model, on_grid, scores)
                error = self._sampling_variances(noise.ravel(), scores).reshape(shape)
                yield Anova(means, noise, nests, error)
            else:
                yield anova_of(self._model, on_grid, scores, nests)

    def _sampling_variances(self, noise: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
        """Of each cell's mean. A cell that was filled in has none, but the model is taken to
        understate its noise by as much as it does in the repeated cells of that LLM."""
        grid, llm, llms = self._grid, self._grid.places.llm, len(self._model.llm_names)
        own = noise[self._at] / (self._sizes - 1)
        understated = noise[self._at] + own - embedded(self._model, self._drawn, scores)[1]
        counts = np.bincount(llm[self._at], minlength=llms).clip(min=1)
        error = (np.bincount(llm[self._at], understated, llms) / counts)[llm]
        error[grid.at[self._model.cells.exact[grid.cells]]] = 0
        error[self._at] = own
        return error


def _put(table: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Row by row, which takes NumPy half as long."""
    for row, own in zip(table, values, strict=True):
        row[columns] = own
