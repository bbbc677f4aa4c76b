"""A small, seeded slice of scripts/calibration.py."""

import importlib
from pathlib import Path

import pandas as pd


def test_every_view_covers_a_truth_that_is_not_our_model(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    calibration = importlib.import_module("calibration")
    trials = pd.concat(calibration.trial("additive", 5, seed) for seed in range(100, 104))
    for view, rows in trials.groupby("view"):
        # The fewest are 32 intervals. At 95%, 7 misses of those are a one-in-a-thousand event.
        assert (rows["miss"] < calibration.FORGIVEN).mean() > 25 / 32, view
        # Nor are they wider than the errors call for. For a normal posterior, this averages 0.2.
        assert (rows["error"].abs() / rows["width"]).mean() > 0.12, view
    assert trials["view"].nunique() == 5
