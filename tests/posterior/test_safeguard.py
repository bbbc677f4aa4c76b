import numpy as np
import pytest
from designs import crossed, shares_of, study_of
from hypothesis import given
from hypothesis import strategies as some

import stability as st
from stability.posterior.safeguard import corrected


def test_an_interval_reaches_the_truth_where_the_dirichlet_does_not_fit():
    cells, rng = crossed(idea=30, profile=30), np.random.default_rng(0)
    p = np.where(rng.random((900, 1)) < 0.6, np.eye(6)[rng.integers(6, size=900)], 1 / 6)
    truth = (1 - (p**2).sum(axis=1)).mean() / (1 - (p.mean(axis=0) ** 2).sum())
    fit = st.fit(study_of(cells, rng.multinomial(5, p)), scale="category", progress=False)
    draws = fit.idata["category"]["posterior"]
    raw = draws["uncorrected_variance"]
    credible = (raw.sel(component="noise") / raw.sum("component")).quantile([0.025, 0.975])
    noise = shares_of(fit.decomposition()).loc["noise"]
    assert not credible[0] < truth < credible[1]
    assert noise["lower"] < truth < noise["upper"]
    assert noise["moments"] == pytest.approx(truth, abs=0.02)
    from_draws = draws["share"].sel(term="noise").quantile([0.025, 0.975])
    np.testing.assert_allclose(from_draws, noise[["lower", "upper"]].astype(float))


@given(bias=some.floats(0, 30), seed=some.integers(0, 100))
def test_the_correction_lies_between_model_and_moments_and_ends_at_the_moments(bias, seed):
    modelled, noise = np.random.default_rng(seed).normal(size=(2, 4000))
    by_moments = bias + 2 * (noise - noise.mean())
    draws = corrected(modelled, by_moments - (modelled - modelled.mean()))
    assert -0.05 <= draws.mean() - modelled.mean() <= bias + 0.05
    assert 0.95 < draws.std() < 2.15
    if bias > 20:
        assert draws.mean() - modelled.mean() == pytest.approx(bias, rel=0.03)
        assert draws.std() == pytest.approx(2, rel=0.08)


def test_draws_that_the_answers_cannot_contradict_are_left_alone():
    modelled = np.random.default_rng(0).normal(size=(50, 3))
    np.testing.assert_allclose(corrected(modelled, np.zeros((50, 3))), modelled)
