"""The climb from a random position to the posterior's bulk."""

import numpy as np
import pytest

from stability.sampling import starts


def test_a_step_that_overflows_is_shortened(monkeypatch):
    """The optimiser's first step has length 1, which here ends where the density is not finite."""
    peak = np.array([0.3, -0.2])

    def walled(position):
        if np.abs(position).max() > 0.5:
            return -np.inf, np.full(2, np.nan)
        return -50 * np.sum((position - peak) ** 2), -100 * (position - peak)

    monkeypatch.setattr(starts, "Evaluator", lambda density: walled)
    centre, gain = starts._climbed(None, np.zeros(2), np.zeros(2), np.ones(2))
    assert centre == pytest.approx(peak, abs=1e-3)
    assert gain == pytest.approx(6.5, abs=1e-3)
