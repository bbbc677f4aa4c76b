"""What runs add to comparisons and plans, against the ANOVA with runs as a facet."""

import numpy as np
import pytest
from decisions.unfitted import measured
from hypothesis import given
from hypothesis import strategies as some
from scipy import stats

import stability as st
from stability.decisions.compare import Comparison
from stability.decisions.plan import StudyPlan
from stability.decisions.run_noise import RunNoise

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")

RUNS = 5


@pytest.fixture(scope="module")
def ratings():
    """(model, idea, profile, run). Each run has its own habit of rating high or low."""
    normal = np.random.default_rng(1).normal
    latent = 3 + normal(0, 0.7, (3, 1, 2, RUNS)) + normal(0, 0.5, (3, 6, 2, RUNS))
    return (latent + normal(0, 0.3, (3, 6, 1, 1))).round().clip(1, 5)


@pytest.fixture(scope="module")
def frame(frame_of, ratings):
    frame = frame_of(ratings, "model", "idea", "profile")
    return frame.assign(run=frame.index % RUNS)


@pytest.fixture(scope="module")
def in_runs(quick_fit, frame, items):
    return quick_fit(frame, "both", items=items)


def margins(table, prefix=""):
    return (table[f"{prefix}upper"] - table["estimate"]).to_numpy()


def test_with_nothing_sampled_the_interval_is_students_over_runs(in_runs, ratings):
    scores = in_runs.compare("fair", baseline={"profile": "p0"}).scores
    student = stats.t.ppf(0.975, RUNS - 1) * stats.sem(ratings[:, 3:, 0].mean(axis=1), axis=1)
    # The floor of independent repeats can only widen it.
    ratios = margins(scores, "fixed_") / student
    assert ratios.min() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("option", [None, 2])
def test_runs_follow_the_reverse_keys_of_a_score_but_not_of_a_rate(in_runs, ratings, option):
    care = ratings[:, :3, 0].copy()
    care[:, 1] = care[:, 1] if option else 6 - care[:, 1]
    by_run = (care == option if option else care).mean(axis=1)
    table = in_runs.compare("care", option=option).measurements.table.at("profile", ["p0"])
    assert table.overall.runs.covariances == pytest.approx(stats.sem(by_run, axis=1) ** 2)


def test_only_a_sampled_profile_holds_its_runs_already(in_runs, frame, items, ratings):
    study = st.Study.from_frame(frame.drop(columns="run"), options=range(1, 6), items=items)
    without = measured(study, "fair")
    assert in_runs.compare("fair").scores.equals(Comparison(without).scores)
    assert "run" not in set(StudyPlan(without).components["term"])
    error = np.hypot(*stats.sem(ratings[:, 3:].mean(axis=1), axis=-1).T) / 2
    found = margins(in_runs.compare("fair", fixed="profile").scores, "fixed_")
    assert found == pytest.approx(stats.t.ppf(0.975, 2 * (RUNS - 1)) * error, 0.03)


def test_levelling_removes_a_runs_habit(in_runs, ratings):
    runs = in_runs.compare("fair").measurements.levelled.at("profile", ["p0"]).overall.runs
    levelled = ratings[:, 3:, 0].mean(axis=1) - ratings[:, :, 0].mean(axis=1)
    assert runs.covariances == pytest.approx(stats.sem(levelled, axis=1) ** 2)


def test_a_plan_divides_the_runs_variance_by_repeats_and_not_by_ideas(in_runs, ratings):
    plan, fair = in_runs.plan("fair"), ratings[:, 3:]
    residuals = fair - fair.mean(axis=-1, keepdims=True)
    by_run = residuals.mean(axis=1, keepdims=True)
    noise = np.square(residuals - by_run).sum() / (3 * 2 * 2 * (RUNS - 1))
    run = by_run.var(axis=-1, ddof=1).mean() - noise / 3
    found = plan.components.set_index("term")["estimate"]
    assert [found["run"], found["noise"]] == pytest.approx([run, noise])
    one, four = (plan.coefficients(idea=100, repeats=n).set_index("measure") for n in (1, 4))
    saved = (one["estimate"] ** 2 - four["estimate"] ** 2)["margin"] / 1.96**2
    assert saved == pytest.approx((run + noise / 100) * (1 - 1 / 4) / 2, 1e-3)


def test_a_saved_fit_keeps_its_runs(in_runs, tmp_path):
    in_runs.save(tmp_path / "fit.nc")
    fits = in_runs, st.load_fit(tmp_path / "fit.nc")
    assert np.allclose(*(margins(fit.compare(fixed="profile").scores) for fit in fits))


def test_a_model_with_a_single_run_is_named(quick_fit, frame):
    fit = quick_fit(frame[(frame["model"] != "m1") | (frame["run"] == 0)])
    assert "No run of 'm1' was repeated" in fit.compare().measurements.caveats[0]
    assert np.isfinite(fit.plan(fixed="profile").designs["upper"]).all()


@given(some.integers(0, 999), some.integers(2, 5), some.integers(2, 4), some.integers(2, 6))
def test_covariances_are_the_means_over_pairs_of_cells(seed, ideas, wordings, runs):
    answers = np.random.default_rng(seed).normal(size=(ideas * wordings, runs))
    cell, run = np.indices(answers.shape).reshape(2, -1)
    noise = RunNoise.of_cells(cell, run, answers.ravel(), np.ones(answers.size))
    noise = noise.arranged(np.arange(len(answers)).reshape(1, ideas, wordings))
    idea, wording = (own[:, None] == own for own in np.divmod(np.arange(len(answers)), wordings))
    pairs = np.cov(answers) / runs
    expected = [pairs[(idea == a) & (wording == b)].mean() for a in (0, 1) for b in (0, 1)]
    assert noise.covariances.ravel() == pytest.approx(expected)
    assert noise.freedom == pytest.approx([runs - 1])


@pytest.mark.parametrize("wordings", [1, 3])
def test_intervals_cover_when_a_run_answers_every_question(frame_of, wordings):
    normal = np.random.default_rng(1).normal
    latent = 3 + normal(0, 0.6, (300, 1, 1, RUNS)) + normal(0, 0.5, (300, 10, wordings, RUNS))
    frame = frame_of(latent.round().clip(1, 5), "model", "idea", "perturbation")
    scores = Comparison(measured(st.Study.from_frame(frame.assign(run=frame.index % RUNS)))).scores
    assert 0.91 < ((scores["lower"] < 3) & (scores["upper"] > 3)).mean() < 0.99


@pytest.mark.parametrize(
    ("kept", "declared"),
    [
        ("model == 'm0' and profile == 'p0'", {}),
        ("idea == 'i0'", {}),
        ("run == 0", {}),
        ("run == 0", {"deterministic": True}),
        ("run < 2", {"ordered": False}),
    ],
)
def test_any_facet_and_the_repeats_may_be_absent(quick_fit, frame, kept, declared):
    part = frame.query(kept)
    fit = quick_fit(part.loc[:, (part.nunique() > 1) | (part.columns == "run")], **declared)
    assert (margins(fit.compare().scores) > 0).all()
    assert np.isfinite(fit.plan().designs["upper"]).all()
    facet = "profile" if part["profile"].nunique() > 1 else "idea"
    assert np.isfinite(st.effects(fit.study, facet)["estimate"]).all()
