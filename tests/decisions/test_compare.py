"""Comparisons against Student's t, hand calculation and a simulated truth."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some
from scipy import stats

import stability as st
from stability.decisions.estimate import Estimator
from stability.decisions.score_table import ScoreTable
from stability.report.sections import comparison as ranking
from stability.report.sections import plan

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")


@pytest.fixture(scope="module")
def care(answers):
    keyed = answers[:, :3].copy()
    keyed[:, 1] = 6 - keyed[:, 1]
    return keyed


def estimator_of(means):
    facets = {str(axis): tuple(range(size)) for axis, size in enumerate(means.shape[1:])}
    nothing = np.zeros((3, *means.shape))
    return Estimator(ScoreTable(facets, means[None], nothing[:2], nothing[:2], nothing), 0, seed=1)


def chance_positive(differences, least, new_levels=np.inf):
    """Student's t, except that a level's variance is at `least` what the repeats leave."""
    n, squares = len(differences), np.square(differences - differences.mean()).sum()
    variances = np.maximum(squares / stats.chi2.rvs(n - 1, size=10**5, random_state=1), least)
    return stats.norm.cdf(differences.mean() / np.sqrt(variances * (1 / n + 1 / new_levels))).mean()


@given(some.integers(0, 999), some.integers(2, 30))
def test_with_one_sampled_facet_the_interval_is_students(seed, levels):
    means = np.random.default_rng(seed).normal(size=(2, levels))
    found, paired = estimator_of(means).estimate(0, 1), stats.ttest_rel(*means)
    assert found.margin == pytest.approx(np.ptp(paired.confidence_interval()) / 2, 0.002)
    assert found.chance_positive == pytest.approx(
        stats.t.cdf(paired.statistic, levels - 1), abs=1e-3
    )


def test_scores_differences_and_signs_of_a_subscale(fit, care):
    comparison, by_profile = fit.compare("care"), care.mean(axis=(1, 3))
    scores = comparison.scores
    assert scores["estimate"].to_numpy() == pytest.approx(by_profile.mean(axis=1))
    assert (scores["lower"] < scores["fixed_lower"]).all()
    naive = 1.96 * stats.sem(care.reshape(3, -1), axis=1)
    assert (scores["naive_upper"] - scores["estimate"]).to_numpy() == pytest.approx(naive, 1e-4)

    pair = comparison.differences.query("kind == 'raw'").iloc[0]
    a, b = (int(name[1]) for name in pair[["model", "other"]])
    gaps, least = by_profile[a] - by_profile[b], 2 * care[[a, b]].var(axis=-1, ddof=1).mean() / 9
    assert pair["fixed_probability"] == pytest.approx(chance_positive(gaps, least), abs=0.002)
    signs = comparison.signs.groupby("facet").first()
    expected = chance_positive(gaps, least, new_levels=1)
    assert signs["probability"]["profile"] == pytest.approx(expected, abs=0.002)
    assert signs["note"].to_dict() == {
        "profile": "",
        "perturbation": "not tested",
        "elicitation": "not tested",
    }


def test_keys_and_options_do_not_depend_on_the_fitted_scale(fit, answers):
    for scale in ("category", "score"):
        alone = replace(fit, posteriors={scale: fit.posterior(scale)})
        rates = alone.compare("care", option=4).scores["estimate"]
        assert rates.to_numpy() == pytest.approx((answers[:, :3] == 4).mean(axis=(1, 2, 3)))
        assert np.allclose(*(f.compare("care").scores["lower"] for f in (fit, alone)))


@pytest.fixture(scope="module")
def one_higher(quick_fit, frame_of, answers, items):
    low = answers[0].clip(max=4)
    return quick_fit(frame_of(np.array([low, low + 1]), "model", "idea", "profile"), items=items)


def test_levelling_removes_a_habit_of_rating_high(one_higher):
    for subscale, raw in {"care": 1 / 3, "fair": 1}.items():
        differences = one_higher.compare(subscale).differences.set_index("kind")["estimate"]
        assert differences.to_dict() == pytest.approx({"raw": raw, "levelled": 0})
    assert set(one_higher.compare().differences["kind"]) == {"raw"}


def test_a_baseline_is_compared_alone_and_the_other_levels_test_its_sign(fit, care):
    comparison = fit.compare("care", baseline={"profile": "p2"}, models=["m0", "m2"])
    cells = care[[0, 2], :, 2]
    assert comparison.scores["estimate"].to_numpy() == pytest.approx(cells.mean(axis=(1, 2)))
    assert comparison.sampled == {"idea": 3}
    higher, lower = (int(name[1]) for name in comparison.differences.iloc[0, :2])
    others = np.delete((care[higher] - care[lower]).mean(axis=(0, 2)), 2)
    least = 2 * np.delete(care[[0, 2]], 2, axis=2).var(axis=-1, ddof=1).mean() / 9
    expected = chance_positive(others, least, new_levels=1)
    assert comparison.signs["probability"][0] == pytest.approx(expected, abs=0.002)


def test_ranks_agree_with_the_differences(fit):
    ranks = fit.compare("care").ranks.pivot(index="model", columns="rank", values="probability")
    assert np.allclose(ranks.sum(axis=0), 1) and np.allclose(ranks.sum(axis=1), 1)
    two = fit.compare("care", models=["m1", "m2"])
    pair = two.differences.iloc[0]
    first = two.ranks.set_index(["model", "rank"])["probability"][pair["model"], 1]
    assert 0.5 < pair["probability"] < 0.99
    assert first == pytest.approx(pair["probability"], abs=0.01)


def test_worst_cases_put_non_answers_at_either_end(quick_fit, frame_of, answers):
    gappy = answers.copy()
    gappy[0, :, :, 0] = gappy[0, :4, :3] = np.nan
    comparison = quick_fit(frame_of(gappy, "model", "idea", "profile")).compare()
    scores = comparison.scores
    assert "25% of the cells of 'm0' are imputed" in comparison.measurements.caveats[0]
    for column, end in {"worst_low": 1, "worst_high": 5}.items():
        expected = np.nan_to_num(gappy, nan=end).mean(axis=(1, 2, 3))
        assert scores[column].to_numpy() == pytest.approx(expected)
    assert list(scores["imputed"]) == pytest.approx([0.25, 0, 0])
    assert scores["lower"][0] < answers[0].mean() < scores["upper"][0]


def test_a_facet_that_follows_the_model_or_the_idea_is_not_tested(quick_fit, frame_of, answers):
    frame = frame_of(answers, "model", "idea", "perturbation")
    frame["elicitation"] = frame["model"].replace({"m0": "cold", "m1": "hot", "m2": "hot"})
    frame["perturbation"] += frame["idea"]
    comparison = quick_fit(frame).compare()
    assert list(comparison.scores["model"]) == ["m0", "m1", "m2"]
    assert comparison.scores["estimate"].to_numpy() == pytest.approx(answers.mean(axis=(1, 2, 3)))
    assert comparison.untested == {
        "perturbation": "it was never crossed with idea",
        "elicitation": "it was never crossed with model",
        "profile": "the study does not have it",
    }


def test_an_option_that_was_never_chosen_keeps_an_interval(one_higher):
    upper = one_higher.compare(option=5).scores["upper"][0]
    assert upper == pytest.approx(stats.binomtest(0, 144).proportion_ci().high, 1e-3)


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"subscale": "purity"}, "Choose from 'care', 'fair'"),
        ({"option": 9}, "Choose from '1'"),
        ({"models": ["m0", "gpt"]}, "'gpt' has no such answers"),
        ({"baseline": {"profile": "self"}}, "it has 'p0'"),
        ({"baseline": {"model": "m0"}}, "Choose from 'idea', 'profile'"),
        ({"fixed": ["language"]}, "Choose from 'idea', 'profile'"),
    ],
)
def test_bad_input(fit, arguments, remedy):
    with pytest.raises(st.InputError, match=remedy):
        fit.compare(**arguments)


def test_intervals_cover_the_true_mean_of_a_crossed_design():
    normal = np.random.default_rng(1).normal
    shapes = [(12, 1), (1, 6), (12, 6)]
    estimator = estimator_of(sum(normal(size=(600, *shape)) for shape in shapes))
    estimates = map(estimator.estimate, range(600))
    assert 0.935 < np.mean([abs(e.value) < e.margin for e in estimates]) < 0.985


@given(some.integers(0, 999), some.floats(0.1, 10), some.floats(-50, 50))
def test_a_difference_ignores_what_models_share_and_the_order_of_levels(seed, scale, shift):
    rng = np.random.default_rng(seed)
    means, shared = rng.normal(size=(2, 4, 3)), rng.normal(size=(4, 3))
    before = estimator_of(means).estimate(0, 1)
    after = estimator_of(rng.permutation(scale * means + shared + shift, axis=1)).estimate(1, 0)
    assert (after.value, after.margin) == pytest.approx(
        (-scale * before.value, scale * before.margin), 1e-4
    )


def test_triage_finds_the_idea_that_flips_and_its_cause(quick_fit, frame_of):
    answers = np.ones((2, 4, 4, 2, 12))
    answers[1] = 2  # models differ, which is no flip
    answers[:, 2, :2] = 3
    answers[:, 1, :, :, :2] = 3
    frame = frame_of(answers, "model", "idea", "perturbation", "profile")
    table = quick_fit(frame, options=[1, 2, 3]).triage().set_index(["idea", "cause"])["mean"]
    assert list(table.index.unique("idea")[:2]) == ["i2", "i1"]
    assert table["i2", "any"] == pytest.approx(0.5, abs=0.03)
    assert table["i1", "any"] == pytest.approx(10 / 36, abs=0.05)
    assert [table[idea].drop("any").idxmax() for idea in ("i2", "i1")] == ["perturbation", "noise"]


@pytest.mark.parametrize(
    ("facets", "repeats", "declared"),
    [
        (["idea", "profile"], 2, {}),
        (["model"], 3, {}),
        (["model", "idea"], 1, {"deterministic": True}),
        (["model", "profile"], 2, {"ordered": False}),
    ],
)
def test_any_facet_may_be_absent(quick_fit, frame_of, facets, repeats, declared):
    answers = np.random.default_rng(1).integers(1, 6, (*[4] * len(facets), repeats))
    fit = quick_fit(frame_of(answers, *facets), **declared)
    comparison, points = fit.compare(), answers == 1 if "ordered" in declared else answers
    assert comparison.scores["estimate"].mean() == pytest.approx(points.mean())
    assert (comparison.scores["lower"] < comparison.scores["upper"]).all()
    assert ranking.in_full(comparison).parts and plan.in_full(fit.plan()).parts
