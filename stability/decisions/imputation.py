"""Every cell's mean points, from its own answers wherever it has any.

A model of single answers shrinks away what a subscale's items share, and that is the very variation
that a score's interval must count. So the fit only fills in empty cells, and the noise of cells
that have one answer.
"""

import numpy as np
import pandas as pd

from stability.decisions.score_table import ScoreTable
from stability.density.grid import Grid
from stability.density.prediction import Prediction
from stability.sampling.draws import Posterior
from stability.study.study import Study

IMPUTATIONS = 20


def completed(
    posterior: Posterior, grid: Grid, points: np.ndarray, unanswered: np.ndarray, seed: int
) -> ScoreTable:
    """Flat arrays (kind, place), given `points` (place, option) and the share of non-answers."""
    cells, rng = posterior.model.cells.take(grid.cells), np.random.default_rng(seed)
    answers, frequencies = np.zeros(len(points)), np.zeros(points.shape)
    answers[grid.at], frequencies[grid.at] = np.maximum(cells.sizes, 1), cells.frequencies
    empty, exact = answers == 0, np.full(len(points), cells.exact.all())
    exact[grid.at] = cells.exact
    repeats = np.where(empty, np.median(answers[grid.at]), answers).astype(int)
    observed, spread = _moments(frequencies, points)
    noise = spread * repeats / np.maximum(repeats - 1, 1)
    means = observed[None]

    lacking = np.flatnonzero(empty | ((answers == 1) & ~exact))
    if len(lacking):
        places, at, own = grid.part(lacking)
        noises, completions = [], []
        for draw in posterior.draws(IMPUTATIONS):
            p = Prediction(posterior.density, draw, places, rng).given_answers(at, own).T
            noises.append(_moments(p, points[lacking])[1])
            p, asked = p[empty[lacking]], repeats[empty]
            p = p if cells.exact.all() else rng.multinomial(asked, p) / asked[:, None]
            completions.append(_moments(p, points[empty])[0])
        noise[lacking] = np.mean(noises, axis=0)
        if empty.any():
            means = np.tile(observed, (len(completions), 1))
            means[:, empty] = completions

    noise[exact] = 0
    ends = np.array([points.min(axis=1), points.max(axis=1)])
    return ScoreTable(
        facets={},
        means=means,
        extremes=means.mean(axis=0) * (1 - unanswered) + ends * unanswered,
        variances=np.array([noise, noise / repeats]),
        sums=answers * np.array([np.ones(len(points)), observed, observed**2 + spread]),
    )


def unanswered_share(study: Study, levels: pd.DataFrame) -> np.ndarray:
    """For each row of `levels`, the share of its replies that hold no answer."""
    lost = study.replies * (study.answers["status"] != "valid").to_numpy()
    if not lost.any():
        return np.zeros(len(levels))
    facets = [study.answers[name] for name in levels]
    totals = pd.DataFrame({0: lost, 1: study.replies}, study.answers.index).groupby(facets).sum()
    share = (totals[0] / totals[1]).rename(0).reset_index()
    return levels.merge(share, "left", list(levels))[0].fillna(0).to_numpy()


def _moments(p: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = (p * points).sum(axis=-1)
    return mean, (p * (points - mean[..., None]) ** 2).sum(axis=-1)
