import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy import special, stats

from stability.density.kernels import simd
from stability.density.kernels.cumulative_link import intervals
from stability.density.kernels.dirichlet import evaluate, tally


@given(some.floats(-700, 700))
def test_exp_and_log(x):
    assert simd.exp(x) == pytest.approx(np.exp(x), rel=1e-13, abs=0)
    assert simd.log(np.exp(x)) == pytest.approx(np.log(np.exp(x)), rel=1e-14, abs=1e-16)


@given(some.floats(-200, 10), some.integers(1, 100_000))
def test_log_rising_factorial(log_alpha, n):
    alpha = np.exp([log_alpha])
    value, slope = evaluate(alpha, tally(np.zeros(1), np.array([n], float), 1e-4)[0])
    assert value == pytest.approx(np.log(alpha + np.arange(n)).sum(), rel=1e-10, abs=1e-12)
    assert slope == pytest.approx((alpha / (alpha + np.arange(n))).sum(), rel=1e-9)


@pytest.mark.parametrize("alpha", [0.01, 0.4, 3.0])
def test_a_probability_at_the_floor_gets_the_mass_below_it(alpha):
    floor, rest = 1e-4, 2.0
    tallies, order = tally(np.arange(3), np.log([floor, 1 - floor, 1]), floor)
    value = evaluate(np.array([alpha, rest, alpha + rest])[tallies.source], tallies)[0][order]
    exact = stats.beta.logcdf(floor, alpha, rest)
    assert value[0] + value[1] - value[2] == pytest.approx(exact, abs=1e-3)


@given(some.floats(-900, 900), some.floats(0.01, 200))
def test_interval_probabilities_sum_to_one_anywhere_on_the_line(location, gap):
    cuts = gap * np.arange(-4.0, 5.0)
    probability = intervals(np.array([location]), cuts)[0][:, 0]
    expected = np.diff(special.expit(cuts - location), prepend=0, append=1)
    np.testing.assert_allclose(probability, expected, atol=1e-11)
