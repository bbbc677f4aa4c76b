"""Each cell's mean and variance: from its own answers, or from the fit where those are too few.

A model of single answers shrinks away what a subscale's items share, which is the variation that a
score's interval must count. So the fit only supplies empty cells, and the noise of single answers.
"""

import numpy as np

from stability.density.density import Density, Draw
from stability.density.grid import Grid
from stability.density.prediction import Prediction


def moments(p: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of `points` under the distributions `p`. Options are the last axis."""
    mean = (p * points).sum(axis=-1)
    return mean, (p * (points - mean[..., None]) ** 2).sum(axis=-1)


class Imputation:
    """Posterior draws of the answer distributions of some cells of the flattened grid."""

    def __init__(self, grid: Grid, lacking: np.ndarray) -> None:
        self._places, self._at, self._cells = grid.part(lacking)

    def draw(self, density: Density, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        """(cell, option), given one draw of the parameters and any answers that the cell has."""
        return Prediction(density, draw, self._places, rng).given_answers(self._at, self._cells).T

    def scores(self, density: Density, draw: Draw, rng: np.random.Generator) -> np.ndarray:
        """The mean and the variance of one answer's score in each cell, given the same."""
        drawn, model = self.draw(density, draw, rng), density.model
        return drawn.T if model.of_numbers else np.array(moments(drawn, model.cells.options.scores))
