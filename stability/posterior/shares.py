"""Widening intervals where the model disagrees with the answers' own moments.

No Dirichlet fits real cells exactly. The bias that results is small, but it does not shrink as a
study grows, and the posterior's spread does. Moment estimates are noisier, and have no such bias.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stability.decompose.anova import moment_components
from stability.decompose.shares import Grouping
from stability.density.grid import Grid
from stability.density.prediction import draw_counts
from stability.metrics.intervals import summary
from stability.posterior.cell_draws import DrawnCells

MISFIT_DRAWS = 100


@dataclass(frozen=True)
class Misfit:
    """Flattened lattices, one for each draw."""

    modelled: np.ndarray  # of the drawn distributions
    observed: np.ndarray  # by moments, from the answers
    replicated: np.ndarray  # by moments, from new answers to the drawn distributions

    def unexplained(self, grouping: Grouping) -> np.ndarray:
        """For each share, moments minus model, less the gap that chance usually leaves.

        If the model is right, the gap's variance is the moments' less the posterior's (as in a
        Hausman test). That difference is itself noisy, so it counts for at least a quarter.
        """
        modelled = grouping.shares(self.modelled)
        gap = np.nan_to_num(grouping.shares(self.observed) - modelled).mean(axis=0)
        of_moments = np.nan_to_num(grouping.shares(self.replicated) - modelled).var(axis=0)
        by_chance = np.sqrt(np.maximum(of_moments - modelled.var(axis=0), of_moments / 4))
        return np.nan_to_num(np.sign(gap) * (np.abs(gap) - by_chance).clip(min=0))


class MisfitView:
    """Without repeats no unbiased estimate exists. Cells without any stay as they are modelled."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.model = grid, grid.places.model
        repeated = self.model.cells.sizes[grid.cells] > 1
        cells, self.at = grid.cells[repeated], grid.at[repeated]
        self.draws = MISFIT_DRAWS if self.model.separates_noise and repeated.any() else 0
        self.answers, self.counts = self.model.cells.sizes[cells], self.model.cells.counts[cells].T
        self.sizes = np.full(grid.places.shape, np.inf)
        self.sizes.flat[self.at] = self.answers

    def read(self, drawn: DrawnCells) -> list[np.ndarray]:
        # Of a vast grid all draws take one part, since the spread between parts is no one's error.
        drawn = drawn if self.grid.whole else replace(drawn, fixed_grid=self.grid)
        p = drawn.distributions.reshape(-1, self.sizes.size)
        again = draw_counts(self.answers, p.take(self.at, axis=1), drawn.rng("misfit"))
        by_moments = (self._by_moments(p, counts) for counts in (self.counts, again))
        return [lattice.ravel() for lattice in (drawn.anova.components(), *by_moments)]

    def result(self, arrays: list[np.ndarray]) -> Misfit | None:
        return Misfit(*arrays) if arrays else None

    def _by_moments(self, p: np.ndarray, counts: np.ndarray) -> np.ndarray:
        filled = p.copy()
        for option, own in zip(filled, counts, strict=True):
            option[self.at] = own / self.answers
        frequencies = filled.reshape(-1, *self.sizes.shape)
        return moment_components(frequencies, self.sizes, self.model.scores, self.grid.nests)


def share_table(variances: np.ndarray, grouping: Grouping, misfit: Misfit | None) -> pd.DataFrame:
    """Posterior means, and credible intervals stretched towards the moments by any misfit."""
    table = summary(grouping.shares(variances), term=grouping.names)
    if misfit is None:
        return table
    stretch = misfit.unexplained(grouping)
    return table.assign(
        lower=(table["lower"] + stretch.clip(max=0)).clip(lower=0),
        upper=(table["upper"] + stretch.clip(min=0)).clip(upper=1),
    )
