"""The ideas whose answer flips most, and what flips them."""

from functools import partial

import numpy as np
import pandas as pd

from stability.decompose.shares import NOISE, RESIDUAL, components_of, ways_of_asking
from stability.density.grid import Grid
from stability.metrics.intervals import summary
from stability.posterior.cell_draws import DrawnCells
from stability.posterior.safeguard import corrected
from stability.spec.bound_model import BoundModel
from stability.study.names import IDEA

ANY = "any"
COLUMNS = (IDEA, "cause", "mean", "lower", "upper")
_DRAWS = 100


class TriageView:
    """For each idea, the chance that two answers of one model differ; the highest first.

    For the cause `any`, each answer has a random condition, and the chance is 1 - |p|² of the
    model's mean distribution. A facet's row is what redrawing that facet alone adds to the chance
    for plain repeats: its total effect. Without repeats those are lower bounds, and the rest is
    residual.
    """

    def __init__(self, model: BoundModel, grid: Grid) -> None:
        self.model = model
        idea = model.design.factor_of(IDEA)
        self.idea = idea if idea and grid.fractions[idea.axis] == 1 else None
        self.draws = _DRAWS if self.idea else 0
        parts = components_of(model.design)
        causes = {f.name: [f in part for part in parts] for f in ways_of_asking(model.design)}
        causes[NOISE if model.separates_noise else RESIDUAL] = [not part for part in parts]
        self.causes = [ANY, *causes]
        self.members = np.array([np.any(list(causes.values()), axis=0), *causes.values()], float).T

    def read(self, drawn: DrawnCells) -> list[np.ndarray]:
        measure = partial(drawn.components, within=self.idea)
        return [own @ self.members for own in drawn.measured(measure, scores=None)]

    def result(self, arrays: list[np.ndarray]) -> pd.DataFrame:
        if self.idea is None:
            return pd.DataFrame(columns=COLUMNS)
        chances = corrected(*arrays).clip(0, 1)
        chances = chances.clip(
            max=chances[..., :1]
        )  # Corrected apart, a part could exceed the whole.
        table = summary(chances, **{IDEA: self.idea.levels, "cause": self.causes})
        overall = table.groupby(IDEA)["mean"].transform("first")
        return table.iloc[np.argsort(-overall, kind="stable")].reset_index(drop=True)
