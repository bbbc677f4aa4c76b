"""What moves each model's answers and those to each idea, and which way each level moves them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from stability.decompose.anova import Anova
from stability.decompose.shares import as_shares, by_term
from stability.density.grid import Grid
from stability.metrics.intervals import summary
from stability.posterior.cell_draws import DRAWS, DrawnCells
from stability.posterior.safeguard import corrected
from stability.spec.bound_model import BoundModel
from stability.study.design.factors import Factor
from stability.study.names import IDEA, MODEL
from stability.study.right_answers.graded import ACCURACY


@dataclass(frozen=True)
class LevelTables:
    per_model: pd.DataFrame
    per_idea: pd.DataFrame
    per_level: pd.DataFrame


class LevelView:
    """A facet of which each draw sees only some levels has no view of its own."""

    draws = DRAWS

    def __init__(self, model: BoundModel, grid: Grid) -> None:
        self.model = model
        complete = [f for f in model.design.factors if grid.fractions[f.axis] == 1]
        self.within = {f: by_term(model, f) for f in complete if {MODEL, IDEA} & set(f.facets)}
        self.shifted = complete if model.cells.options.shared else []

    def read(self, drawn: DrawnCells) -> list[np.ndarray]:
        arrays, scores = [], self.model.scores
        for factor in self.shifted:
            arrays += drawn.measured(
                partial(Anova.shifts, axis=factor.axis, depth=factor.depth), scores
            )
        for factor, grouping in self.within.items():
            lattices = drawn.measured(partial(drawn.components, within=factor), scores)
            arrays += [(own @ grouping.members).astype(np.float32) for own in lattices]
        return arrays

    def result(self, arrays: list[np.ndarray]) -> LevelTables:
        model, read = self.model, map(corrected, arrays[::2], arrays[1::2])
        options = ["score"] if model.key.scale == "score" else model.cells.options.labels
        shifts = [
            summary(next(read), facet=[factor.name], level=factor.levels, option=options)
            for factor in self.shifted
        ]
        nothing = pd.DataFrame(columns=["facet", "level", "option", "mean", "lower", "upper"])
        within = {factor: next(read).clip(min=0).astype(float) for factor in self.within}
        per_model, per_idea = (self._shares_within(facet, within) for facet in (MODEL, IDEA))
        return LevelTables(per_model, per_idea, pd.concat(shifts) if shifts else nothing)

    def _shares_within(self, facet: str, within: dict[Factor, np.ndarray]) -> pd.DataFrame:
        """Shares of the variance that is left within each level, and that variance."""
        factor = self.model.design.factor_of(facet)
        if factor is None or factor not in within:
            return pd.DataFrame(columns=[facet, "term", "mean", "lower", "upper", "variance"])
        totals, terms = within[factor].sum(axis=-1), self.within[factor].names
        shares = as_shares(within[factor], totals)
        table = summary(shares, **{facet: factor.levels, "term": terms})
        if self.model.key.scale == ACCURACY:  # The vector (wrong, right) varies twice as much.
            totals /= 2
        return table.assign(variance=totals.mean(axis=0).repeat(len(terms)))
