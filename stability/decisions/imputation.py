"""A score table without gaps: empty cells are multiply imputed from the fit."""

import numpy as np
import pandas as pd

from stability.decisions.measure import Measure
from stability.decisions.score_table import ScoreTable
from stability.density.grid import Grid
from stability.metrics.intervals import divide
from stability.posterior.imputation import Imputation, moments
from stability.study.categoricals import combinations
from stability.study.study import Study

IMPUTATIONS = 20


def completed(
    measure: Measure, grid: Grid, points: np.ndarray | None, unanswered: np.ndarray, seed: int
) -> ScoreTable:
    """A table of the flattened grid, given `points` (cell, option) and shares of non-answers.

    Numbers have no `points`, since each counts for itself.
    """
    posterior, size = measure.posterior, len(unanswered)
    cells, rng = posterior.model.cells.take(grid.cells), np.random.default_rng(seed)
    answers, exact = np.zeros(size), np.full(size, cells.exact.all())
    answers[grid.at], exact[grid.at] = np.maximum(cells.sizes, 1), cells.exact
    empty = answers == 0
    repeats = np.where(empty, np.median(answers[grid.at]), answers).astype(int)
    observed, spread = np.zeros((2, size))
    if points is None:
        observed[grid.at], spread[grid.at] = cells.means, cells.variances
    else:
        observed[grid.at], spread[grid.at] = moments(cells.frequencies, points[grid.at])
    noise = spread * repeats / np.maximum(repeats - 1, 1)
    means = observed[None]

    lacking = np.flatnonzero(empty | ((answers == 1) & ~exact))
    if len(lacking):
        imputation, noises, completions = Imputation(grid, lacking), [], []
        for draw in posterior.draws(IMPUTATIONS):
            if points is None:
                mean, variance = imputation.scores(posterior.density, draw, rng)
                error = np.sqrt(variance / repeats[lacking]) * (not cells.exact.all())
                filled = rng.normal(mean, error)[empty[lacking]]
            else:
                p = imputation.draw(posterior.density, draw, rng)
                variance = moments(p, points[lacking])[1]
                p, asked = p[empty[lacking]], repeats[empty]
                p = p if cells.exact.all() else rng.multinomial(asked, p) / asked[:, None]
                filled = moments(p, points[empty])[0]
            noises.append(variance)
            completions.append(filled)
        noise[lacking] = np.mean(noises, axis=0)
        if empty.any():
            means = np.tile(observed, (len(completions), 1))
            means[:, empty] = completions

    noise[exact] = 0
    ends = np.where(unanswered > 0, np.array(measure.limits)[:, None], 0)
    return ScoreTable(
        facets={},
        means=means,
        extremes=means.mean(axis=0) * (1 - unanswered) + ends * unanswered,
        variances=np.array([noise, noise / repeats]),
        sums=answers * np.array([np.ones(size), observed, observed**2 + spread]),
    )


def unanswered_share(study: Study, levels: pd.DataFrame) -> np.ndarray:
    """For each row of `levels`, the share of its replies that hold no answer."""
    lost = study.replies * (study.answers["status"] != "valid").to_numpy()
    if not lost.any():
        return np.zeros(len(levels))
    cell, shares = combinations(study.answers, list(levels))
    shares[0] = divide(np.bincount(cell, lost), np.bincount(cell, study.replies))
    return levels.merge(shares[shares[0] > 0], "left", list(levels))[0].fillna(0).to_numpy()
