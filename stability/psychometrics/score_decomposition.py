"""What moves a subscale's score, which is the mean of its items in one condition.

The model of single answers takes cells' own effects to be independent, so it shrinks away what a
subscale's items share beyond its terms. A score's effects are therefore estimated from the answers
themselves, and that model only fills in what they lack.
"""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from stability.decompose.shares import NOISE, RESIDUAL
from stability.density.grid import Grid
from stability.errors import InputError
from stability.metrics.intervals import summary
from stability.posterior.cell_draws import DRAWS, DrawnCells, read_posterior
from stability.posterior.imputation import Imputation
from stability.psychometrics.score_components import Score, within_variances
from stability.psychometrics.subscales import SUBSCALE, item_weights, memberships
from stability.sampling.draws import Posterior
from stability.spec.bound_model import BoundModel
from stability.study.categoricals import drop_unused
from stability.study.design.audit import audit_design
from stability.study.design.factors import Design
from stability.study.names import IDEA
from stability.study.study import Study

COLUMNS = (*SUBSCALE, "term", "mean", "lower", "upper", "variance", "note")


def subscale_shares(posterior: Posterior, study: Study, seed: int) -> pd.DataFrame:
    """Shares of the variance of each subscale that has ideas in this posterior's block."""
    model = posterior.model
    if (idea := model.design.factor_of(IDEA)) is None:
        return pd.DataFrame(columns=COLUMNS)
    try:
        grid = Grid(model, whole=True)
    except InputError:
        members = memberships(study)
        named = members.loc[members[IDEA].isin(model.cells.levels[IDEA].cat.categories), SUBSCALE]
        noted = named.drop_duplicates().assign(term="", note="Too few of its cells have an answer.")
        return noted.reindex(columns=COLUMNS)
    planned = list(_plan(study, model, grid, idea.axis))
    view = _ScoreView(grid, idea.axis, [score for _, score in planned if score])
    draws = dict(zip(view.scores, read_posterior(posterior, [view], grid, seed)[view], strict=True))
    rows = [_shares(own, draws, model).assign(**names) for names, own in planned]
    return pd.concat(rows or [pd.DataFrame()], ignore_index=True).reindex(columns=COLUMNS)


class _ScoreView:
    """Each score's components. Tables of cells are (item, condition), flattened."""

    def __init__(self, grid: Grid, axis: int, scores: list[Score]) -> None:
        self.model = model = grid.places.model
        self.scores, self.draws = scores, DRAWS if scores else 0
        cells = model.cells.take(grid.cells)
        places = _by_item(np.arange(math.prod(grid.places.shape)).reshape(grid.places.shape), axis)
        self.shape, at = places.shape, np.argsort(places, axis=None)[grid.at]
        self.means, self.noise = np.zeros((2, places.size))
        self.means[at], self.noise[at] = cells.means, cells.variances
        self.noise[at[~cells.exact]] = 0
        self.empty = np.setdiff1d(np.arange(places.size), at)
        self.repeats = np.full(places.size, np.inf)
        self.repeats[at] = np.where(cells.exact, np.inf, cells.sizes)

        repeated = cells.sizes > 1
        variance, uncertainty = within_variances(cells.take(np.flatnonzero(repeated)))
        varying = variance > 0
        self.varying = at[repeated][varying]
        self.spread = (uncertainty[varying] / variance[varying]).clip(min=1e-12)
        self.gamma_shape = variance[varying] / self.spread

        single = at[(self.repeats[at] == 1) & model.separates_noise]
        self.lacking = np.concatenate([self.empty, single])
        self.imputation = Imputation(grid, places.ravel()[self.lacking])

    def read(self, drawn: DrawnCells) -> list[np.ndarray]:
        rng, means, noise = drawn.rng("scores"), self.means.copy(), self.noise.copy()
        if len(self.lacking):
            modelled, noise[self.lacking] = self.imputation.scores(drawn.density, drawn.draw, rng)
            means[self.empty] = modelled[: len(self.empty)]
        if not self.model.separates_noise:  # Then an empty cell needs an answer, not its mean.
            means[self.empty] += rng.normal(0, np.sqrt(noise[self.empty]))
            return [score.without_repeats(means.reshape(self.shape), rng) for score in self.scores]
        noise[self.varying] = rng.gamma(self.gamma_shape, self.spread)
        by_item, *variances = (t.reshape(self.shape) for t in (means, noise, noise / self.repeats))
        return [score.with_repeats(by_item, variances, rng) for score in self.scores]


def _shares(score: Score | None, draws: dict[Score, np.ndarray], model: BoundModel) -> pd.DataFrame:
    if score is None:
        return pd.DataFrame({"term": [""]})
    variances = draws[score]
    grouping = score.grouping(NOISE if model.separates_noise else RESIDUAL)
    table = summary(grouping.shares(variances), term=grouping.names)
    return table.assign(variance=grouping.total(variances).mean())


def _by_item(values: np.ndarray, axis: int) -> np.ndarray:
    """(item, condition), from the shape of the grid."""
    return np.moveaxis(values, axis, 0).reshape(values.shape[axis], -1)


def _plan(
    study: Study, model: BoundModel, grid: Grid, axis: int
) -> Iterator[tuple[dict[str, str], Score | None]]:
    """Each subscale's names and note, and its score unless that cannot be decomposed."""
    design, levels = model.design, grid.places.levels()
    places = _by_item(np.arange(len(levels)).reshape(design.shape), axis)
    along = [facet for factor in design.axes[axis] for facet in factor.facets]
    ideas = levels[IDEA].iloc[places[:, 0]].astype("str")
    wordings = ideas.groupby(ideas).transform("size").to_numpy()
    averaged = ", ".join(facet for facet in along if study.roles[facet] != IDEA)
    note = f"The score averages over {averaged}." if averaged and wordings.max() > 1 else ""

    for (instrument, subscale), members in memberships(study).groupby(SUBSCALE, sort=False):
        own, centred_on = (
            ideas.isin(members[IDEA][members[n]]).to_numpy() for n in ("own", "centred")
        )
        if not own.any():
            continue
        weights = item_weights(own / wordings, centred_on / wordings)
        asked = _asked(design, axis, own)
        conditions = levels.drop(columns=along).iloc[places[0, asked]]
        # A score needs a full grid, so conditions with any gap are joined.
        layout = audit_design(drop_unused(conditions, list(conditions)), study.roles, literal=True)
        names = {"instrument": instrument, "subscale": subscale}
        if obstacle := _obstacle(layout, weights, own.sum() > 1 or model.separates_noise):
            yield names | {"note": obstacle}, None
            continue
        arranged = np.empty(layout.shape, int)
        arranged[tuple(layout.positions)] = asked
        items = np.flatnonzero(weights)
        score = Score(items, weights[items], np.flatnonzero(own), layout, arranged)
        yield names | {"note": note}, score


def _asked(design: Design, axis: int, items: np.ndarray) -> np.ndarray:
    """The conditions whose every level these items met. Others belong to another instrument."""
    cells = design.positions[:, items[design.positions[axis]]]
    met = [np.isin(np.arange(size), at) for size, at in zip(design.shape, cells, strict=True)]
    met[axis] = np.ones(1, bool)
    return np.flatnonzero(reduce(np.logical_and.outer, met))


def _obstacle(layout: Design, weights: np.ndarray, replicated: bool) -> str:
    if not layout.factors:
        return "No facet but the items varies."
    if layout.imputed:
        return "Its conditions form no full grid."
    if not weights.any():
        return "There are no other items to centre on."
    return "" if replicated else "One item without repeats cannot be told from noise."
