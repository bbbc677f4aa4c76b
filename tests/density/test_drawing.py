"""Our own random variates, against SciPy's distributions."""

import numpy as np
import pytest
from scipy import stats

from stability.density.kernels.drawing import (
    add_means,
    draw_dirichlet,
    draw_normal,
    draw_uniform,
    resample,
)

DRAWS = 200_001  # which leaves a part of a block over
UNLIKELY = 1e-5


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_follows(draws, law):
    """The Kolmogorov-Smirnov test sees little of the tails, so those are counted."""
    assert stats.kstest(draws, law.cdf).pvalue > UNLIKELY
    for beyond in draws < law.ppf(0.001), draws > law.isf(0.001):
        assert stats.binomtest(int(beyond.sum()), len(draws), 0.001).pvalue > UNLIKELY
    for lag in 1, 2, 512:
        assert abs(stats.spearmanr(draws[lag:], draws[:-lag])[0]) < 5 / np.sqrt(len(draws))


def test_uniform_and_normal_draws_follow_their_laws(rng):
    assert_follows(draw_uniform(DRAWS, rng), stats.uniform)
    assert_follows(draw_normal((DRAWS,), rng), stats.norm)


@pytest.mark.parametrize("alpha", [(0.3, 0.6), (0.99, 1.0, 1.01), (0.4, 2.0, 70.0), (1e7, 3e7)])
def test_each_part_of_a_dirichlet_draw_is_a_beta(alpha, rng):
    draws = draw_dirichlet(np.tile(np.array(alpha)[:, None], DRAWS), rng)
    for own, part in zip(alpha, draws, strict=True):
        assert_follows(part, stats.beta(own, sum(alpha) - own))


@pytest.mark.parametrize("alpha", [(2.0, 0.5, 7.0), (0.01, 0.02, 0.001), (1e-7, 3e-7, 1e-30)])
def test_dirichlet_draws_have_the_right_moments(alpha, rng):
    alpha = np.array(alpha)
    draws = draw_dirichlet(np.tile(alpha[:, None], DRAWS), rng)
    np.testing.assert_allclose(draws.sum(axis=0), 1)
    np.testing.assert_allclose(draws.mean(axis=1), stats.dirichlet.mean(alpha), atol=0.005)
    np.testing.assert_allclose(draws.var(axis=1), stats.dirichlet.var(alpha), atol=0.003)


def test_each_cell_keeps_its_own_alpha_when_a_proposal_is_redone(rng):
    alpha = np.exp(rng.uniform(-1, 4, (2, DRAWS)))
    assert_follows(stats.beta.cdf(draw_dirichlet(alpha, rng)[0], *alpha), stats.uniform)


def test_an_undefined_alpha_spoils_its_own_cell_alone(rng):
    draws = draw_dirichlet(np.array([[np.nan, np.inf, 0.0], [1.0, 1.0, 1.0]]), rng)
    assert np.isnan(draws[0, :2]).all()
    np.testing.assert_allclose(draws[:, 2], [0, 1])


def test_a_bootstrap_sample_is_drawn_from_its_own_run(rng):
    values = np.array([-1.0, 1.0, -20.0, -10.0, 30.0])
    starts, sizes = np.tile([0, 2], DRAWS), np.tile([2, 3], DRAWS)
    mean, variance = resample(values, starts, sizes, rng)
    for run, own in enumerate(np.split(values, [2])):
        assert abs(mean[run::2].mean()) < 5 * own.std() / np.sqrt(len(own) * DRAWS)
        assert mean[run::2].var() == pytest.approx(own.var() / len(own), rel=0.015)
        assert variance[run::2].mean() == pytest.approx(own.var(), rel=0.015)


def test_a_mean_moves_towards_its_answers_as_worked_by_hand():
    mean, between, within = np.zeros((1, 3)), np.full((1, 3), 3.0), np.full((1, 3), 2.0)
    answers = np.array([8.0, 5.0]), np.array([1.0, 9.0]), np.array([2, 0]), np.array([False, True])
    add_means((mean, between, within), np.array([2, 0]), answers, np.arange(2), 4)
    # The noise is (4 · 2 + 2 · 1) / 5 = 2, so the mean of two answers has the variance 1.
    np.testing.assert_allclose(mean[0], [5, 0, 6])
    np.testing.assert_allclose(between[0], [0, 3, 0.75])
