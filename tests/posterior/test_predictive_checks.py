"""Each check passes on data from the model, and fails on data built to violate it."""

import arviz as az
import numpy as np
import pytest
from designs import crossed, study_of
from scipy.stats import multinomial

import stability as st

CELLS = crossed(model=2, idea=20, profile=6)
IDEA, PROFILE = (CELLS[name].str[1:].astype(int).to_numpy() for name in ("idea", "profile"))
FIRST = (CELLS["model"] == "m0").to_numpy()


def verdicts(counts, spec=None, scale="category"):
    found = st.fit(study_of(CELLS, counts), spec, scale=scale, progress=False)
    return found.checks().set_index(["statistic", "group"])["inside"]


@pytest.mark.parametrize("spec", ["sensitivities", "two-way", "ordinal"])
def test_checks_pass_on_the_models_own_data(spec):
    spec = st.load_spec(spec)
    study = st.simulate({"model": 3, "idea": 10, "profile": 4}, spec=spec, seed=3).study
    checks = st.fit(study, spec, scale="score", progress=False).checks()
    assert {"unanimous cells", "consistency", "robustness to profile"} < set(checks["statistic"])
    assert checks["inside"].mean() >= 0.95


def test_frequencies_fail_when_the_spec_ignores_the_models():
    p = np.where(FIRST[:, None], [0.7, 0.2, 0.1], [0.1, 0.2, 0.7])
    counts = np.random.default_rng(0).multinomial(5, p)
    passed = verdicts(counts, st.Spec(order=1, drop=("model",)))
    assert not passed["frequency of 0"].all()
    assert not passed["frequency of 2"].all()


def test_unanimity_fails_on_a_mix_of_fixed_and_random_cells():
    rng = np.random.default_rng(0)
    p = np.where(rng.random((240, 1)) < 0.5, np.eye(4)[rng.integers(4, size=240)], 0.25)
    passed = verdicts(rng.multinomial(30, p))
    assert not passed["unanimous cells"].any()


def test_consistency_fails_when_cells_have_effects_that_the_spec_lacks():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(6, rng.dirichlet([0.2] * 3, 240))
    assert not verdicts(counts, st.Spec(cell_effect=False))["consistency"].any()


@pytest.mark.parametrize(("repeats", "statistic"), [(8, "robustness to"), (1, "agreement across")])
def test_robustness_fails_when_the_spec_misses_what_holds_answers_steady(repeats, statistic):
    p = 0.02 + 0.94 * np.eye(3)[(IDEA + FIRST * (IDEA // 3)) % 3]
    counts = np.random.default_rng(0).multinomial(repeats, p)
    assert not verdicts(counts, st.load_spec("main-effects"))[f"{statistic} profile"].any()


def test_score_variance_fails_when_the_model_ignores_order():
    rng = np.random.default_rng(0)
    lower = rng.integers(5, size=240)
    counts = rng.multinomial(8, (np.eye(6)[lower] + np.eye(6)[lower + 1]) / 2)
    statistic = "within-cell score variance"
    assert not verdicts(counts, st.Spec(family="multinomial"), "score")[statistic].any()


def test_a_check_fails_only_where_the_misfit_moves_a_share_and_says_how_far():
    rng = np.random.default_rng(0)
    p = np.where(FIRST[:, None], rng.dirichlet([0.2] * 3, 240), 1 / 3)
    study = study_of(CELLS, rng.multinomial(3, p))
    fit = st.fit(study, st.Spec(cell_effect=False, order=1), scale="category", progress=False)
    checks = fit.checks()
    assert (checks["passed"] == (checks["inside"] | (checks["points"] < 1))).all()
    missed = checks.set_index(["statistic", "group"]).loc[("consistency", "m0")]
    assert (missed["share"], missed["inside"]) == ("residual", False)


def test_arviz_checks_a_fit_as_it_is():
    counts = np.random.default_rng(0).multinomial(4, [0.5, 0.3, 0.2], 240)
    idata = st.fit(study_of(CELLS, counts), scale="category", progress=False).idata["category"]
    assert list(np.bincount(idata["observed_data"]["answer"])) == list(counts.sum(axis=0))
    assert az.plot_ppc_rootogram(idata, backend="none")
    # Answers that follow no facet are predicted about as well as by their true distribution.
    best = multinomial.logpmf(counts, 4, [0.5, 0.3, 0.2]).sum()
    assert az.loo(idata).elpd == pytest.approx(best, abs=25)
