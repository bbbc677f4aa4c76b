"""A small, seeded slice of scripts/calibration.py."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

trial = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "calibration.py"))["trial"]


@pytest.mark.parametrize("scale", ["category", "score"])
def test_intervals_cover_shares_drawn_from_the_prior(scale):
    sources = ("prior-medium", "prior-no-repeats")
    trials = pd.concat(trial(f"{source}:{scale}", seed) for source in sources for seed in range(5))
    # 75 intervals at 95% miss 3.75 times on average; 11 or more is a one-in-a-thousand event.
    assert len(trials) == 75
    assert (~trials["covered"]).sum() < 11
    assert trials["width"].mean() < 0.15
    # Nor are they wider than the errors call for. For a normal posterior, this ratio averages 0.2.
    assert (trials["error"].abs() / trials["width"]).mean() > 0.15
