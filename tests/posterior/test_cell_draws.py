"""The pass over a posterior's draws, and what it is built from."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import crossed, model_of, random_study

import stability as st
from stability.density.density import Density
from stability.density.families.categorical import draw_counts
from stability.density.grid import Grid
from stability.density.prediction import Prediction
from stability.metrics.intervals import summary
from stability.posterior import cell_draws

STORED = Path(__file__).parents[1] / "api" / "files" / "version-1.nc"
TABLES = ("decomposition", "per_model", "per_idea", "per_level", "checks", "triage")


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_tables_depend_neither_on_sharing_a_pass_nor_on_threads(monkeypatch):
    alone, together = st.load_fit(STORED), st.load_fit(STORED)
    expected = [getattr(alone, name)() for name in TABLES]
    monkeypatch.setattr(cell_draws, "CORES", 3)
    monkeypatch.setattr(cell_draws, "_CELLS_PER_THREAD", 1)
    together.precompute()
    for name, table in zip(TABLES, expected, strict=True):
        pd.testing.assert_frame_equal(getattr(together, name)(), table, check_exact=True)


@pytest.mark.parametrize("sizes", [(1, 1), (0, 3, 12), (2, 300)])
def test_counts_have_the_multinomials_moments(sizes):
    p, cells = np.array([0.1, 0.0, 0.6, 0.3]), 20_000
    asked = np.repeat(sizes, cells)
    counts = draw_counts(asked, np.tile(p[:, None], len(asked)), np.random.default_rng(0))
    np.testing.assert_array_equal(counts.sum(axis=0), asked)
    for n, own in zip(sizes, np.split(counts, len(sizes), axis=1), strict=True):
        covariance = n * (np.diag(p) - np.outer(p, p))
        assert (abs(own.mean(axis=1) - n * p) <= 5 * np.sqrt(covariance.diagonal() / cells)).all()
        np.testing.assert_allclose(np.cov(own), covariance, atol=0.012 * n)


@pytest.mark.parametrize("scale", ["category", "score"])
def test_a_part_of_the_grid_is_predicted_as_it_is_in_the_whole(scale):
    model = model_of(random_study(crossed(model=3, idea=5, profile=4).iloc[3:]), scale)
    grid, density, rng = Grid(model), Density.of(model), np.random.default_rng(0)
    chosen, draw = np.array([41, 1, 17, 59]), density.prior_draw(rng)
    places, at, cells = grid.part(chosen)
    whole, part = (Prediction(density, draw, own, rng).mean() for own in (grid.places, places))
    np.testing.assert_allclose(part, whole[:, chosen])
    assert sorted(chosen[at]) == [17, 41, 59]
    np.testing.assert_array_equal(grid.at[cells], chosen[at])


def test_a_summary_skips_the_draws_in_which_a_share_is_undefined():
    draws = np.array([[1, 1, np.nan], [2, np.nan, np.nan], [3, 5, np.nan]])
    table = summary(draws, term=list("abc"))
    np.testing.assert_allclose(table["mean"], [2, 3, np.nan])
    np.testing.assert_allclose(table["lower"], [1.05, 1.1, np.nan])
