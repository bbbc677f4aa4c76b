"""The method of moments, applied alike to the answers and to a replicate of them."""

from collections.abc import Iterator

import numpy as np

from stability.decompose.anova import Anova
from stability.decompose.shares import anova_of, embedded
from stability.density.families.family import Family, Observed
from stability.density.grid import Grid
from stability.density.prediction import Prediction


class AnswersOnGrid:
    """The answers that the moments use, laid out on a flattened grid once for all draws.

    In a study that separates noise, those are the cells with repeats. Otherwise they are all cells.
    """

    def __init__(self, family: Family, grid: Grid) -> None:
        model, self.grid, places = family.model, grid, len(grid.places.llm)
        sizes = model.cells.sizes[grid.cells]
        used = (sizes > 1) | (not model.separates_noise)
        self.observed = at, cells = Observed(grid.at[used], grid.cells[used])
        self._known = np.zeros(places, bool)
        self._known[at] = True
        self._table = np.zeros((len(family.answers), places))
        self._table[:, at] = family.answers[:, cells]

        self._per_freedom = np.zeros(places)
        self._per_freedom[at] = 1 / (sizes[used] - 1).clip(min=1)
        uncertain = ~self._known
        uncertain[grid.at[model.cells.exact[grid.cells]]] = False
        self._uncertain = np.flatnonzero(uncertain)
        llm = grid.places.llm
        self._cells_of_llm = np.bincount(llm[at], minlength=len(model.llm_names)).clip(min=1)
        # An LLM's places come in runs, and summing those is far quicker than counting by place.
        self._runs = np.flatnonzero(np.diff(llm, prepend=-1))

    def filled_from(self, distributions: np.ndarray) -> np.ndarray:
        """The answers' distributions (coordinate, place), and the given ones everywhere else."""
        return np.where(self._known, self._table, distributions)

    def sampling_variances(self, noise: np.ndarray, modelled: np.ndarray) -> np.ndarray:
        """Of each cell's mean, given the variance within cells and that of the drawn ones.

        A cell that was filled in has none, but the model is taken to understate its noise by as
        much as it does in the repeated cells of that LLM.
        """
        llm, error = self.grid.places.llm, noise.ravel() * self._per_freedom
        if len(self._uncertain):
            understated = (noise - modelled).ravel()  # This is zero where cells were filled in.
            understated += error
            by_run = np.add.reduceat(understated, self._runs)
            by_llm = np.bincount(llm[self._runs], by_run, len(self._cells_of_llm))
            error[self._uncertain] = (by_llm / self._cells_of_llm)[llm[self._uncertain]]
        return error.reshape(noise.shape)


class MomentInputs:
    """The observed and the replicated answers of one posterior draw, as distributions.

    What the answers cannot supply is filled in from the draw, the same in both. With repeats that
    is the distribution of each cell that has none. Without, it is an answer for each empty cell.
    """

    def __init__(self, answers: AnswersOnGrid, drawn: np.ndarray, prediction: Prediction) -> None:
        self._answers, self._model = answers, prediction.model
        family, p = prediction.density.family, drawn.reshape(len(drawn), -1)
        if self._model.separates_noise:
            (at, cells), replicated = answers.observed, p.copy()
            _put(replicated, at, family.repeats_again(p.take(at, axis=1), cells, prediction.rng))
        else:
            replicated = family.study_again(prediction, p, answers.observed)
        both = answers.filled_from(replicated), replicated
        self._frequencies = [own.reshape(drawn.shape) for own in both]

    def anovas(self, scores: np.ndarray | None, modelled: Anova) -> Iterator[Anova]:
        """The moment estimates from the answers, and then from the replicate.

        `modelled` is the decomposition of the drawn distributions.
        """
        nests = self._answers.grid.nests
        for frequencies in self._frequencies:
            if self._model.separates_noise:
                means, noise = embedded(self._model, frequencies, scores)
                error = self._answers.sampling_variances(noise, modelled.noise)
                yield Anova(means, noise, nests, error)
            else:
                yield anova_of(self._model, frequencies, scores, nests)


def _put(table: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Row by row, which takes NumPy half as long."""
    for row, own in zip(table, values, strict=True):
        row[columns] = own
