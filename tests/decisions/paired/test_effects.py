"""Effects against t-tests, `compare`'s ANOVA, hand calculation and simulated truths."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from scipy import stats

import stability as st
from stability.decisions.estimate import Estimator
from stability.decisions.paired.means import Groups, Means
from stability.decisions.score_table import ScoreTable

LIMITS = ["estimate", "lower", "upper"]


@pytest.fixture(scope="module")
def study_of(frame_of):
    def study(answers, *facets, options=range(1, 6), **declared):
        return st.Study.from_frame(frame_of(answers, *facets), options=options, **declared)

    return study


def ratings(seed, *shape):
    return np.random.default_rng(seed).integers(1, 6, shape).astype(float)


def student(differences, confidence=0.95):
    test = stats.ttest_1samp(differences[np.isfinite(differences)], 0)
    return [np.nanmean(differences), *test.confidence_interval(confidence)]


@settings(max_examples=12)
@given(some.integers(0, 999), some.integers(12, 40), some.integers(1, 3))
def test_an_effect_is_the_paired_t_test_of_the_complete_pairs(study_of, seed, ideas, repeats):
    answers = ratings(seed, 2, ideas, 3, repeats)
    answers[0, :2, 0] = answers[1, 3, 2] = np.nan
    table = st.effects(study_of(answers, "model", "idea", "perturbation"), "perturbation", "p0")
    means = answers.mean(axis=-1)
    expected = [student(means[m, :, p] - means[m, :, 0]) for p in (1, 2) for m in (0, 1)]
    assert list(table)[:5] == ["level", "model", *LIMITS]
    assert table[LIMITS].to_numpy() == pytest.approx(np.array(expected))
    assert list(table["ideas"]) == [ideas - 2, ideas, ideas - 2, ideas - 1]


@settings(max_examples=12)
@given(some.integers(0, 999), some.integers(4, 9), some.integers(4, 6))
def test_crossed_facets_get_the_interval_of_compare(study_of, seed, ideas, profiles):
    answers = ratings(seed, 2, ideas, profiles, 2)
    table = st.effects(study_of(answers, "model", "idea", "profile"), "model", "m0")
    means, nothing = answers.mean(axis=-1), np.zeros((3, 2, ideas, profiles))
    facets = {"idea": tuple(range(ideas)), "profile": tuple(range(profiles))}
    cells = ScoreTable(facets, means[None], nothing[:2], nothing[:2], nothing)
    expected = Estimator(cells, 0, seed=1).estimate(1, 0)
    assert table["upper"][0] - table["estimate"][0] == pytest.approx(expected.margin, 0.01)
    assert table["sampled"][0] == "idea, profile"


def test_fixed_facets_are_averaged_over(study_of):
    answers = ratings(1, 12, 4, 2, 5)
    study = study_of(answers, "idea", "profile", "perturbation")
    shifts = np.diff(answers.mean(axis=-1))[..., 0]
    for fixed, axis in {"profile": 1, "idea": 0}.items():
        found = st.effects(study, "perturbation", "p0", fixed=fixed)[LIMITS]
        assert list(found.iloc[0]) == pytest.approx(student(shifts.mean(axis)))


def test_one_idea_gets_welchs_test_of_its_repeats(study_of):
    answers = ratings(2, 3, 2, 15)
    answers[:, 1, 9:] = np.nan
    table = st.effects(study_of(answers, "idea", "perturbation"), "perturbation", "p0", by="idea")
    welch = stats.ttest_ind(answers[:, 1, :9], answers[:, 0], axis=1, equal_var=False)
    assert (
        pytest.approx(np.array(welch.confidence_interval()))
        == table[["lower", "upper"]].to_numpy().T
    )


def test_against_the_mean_an_empty_cell_moves_no_effect(study_of):
    answers = ratings(3, 15, 3, 2)
    table = st.effects(study_of(answers, "idea", "profile"), "profile")
    centred = answers.mean(axis=-1) - answers.mean(axis=(1, 2))[:, None]
    assert table[LIMITS].to_numpy() == pytest.approx(np.array(list(map(student, centred.T))))

    additive = (np.array([1.0, 1, 2, 2, 1, 2])[:, None] + [0, 0, 3])[..., None]
    additive[:3, 2] = additive[4, 0] = np.nan
    table = st.effects(study_of(additive, "idea", "profile"), "profile")
    assert list(table["estimate"]) == pytest.approx([-1, -1, 2], abs=1e-6)


def test_keys_groups_of_ideas_and_each_ideas_own_option(study_of):
    answers = np.broadcast_to(np.array([2.0, 3])[:, None], (4, 2, 2))
    items = pd.DataFrame(
        {
            "idea": ["i0", "i1", "i2", "i3"],
            "subscale": ["a", "a", "b", "b"],
            "reverse": [False, False, True, True],
            "topic": ["tax", "war", "war", ""],
            "pointed": ["3", "2", "3|4", ""],
        }
    )
    study = study_of(answers, "idea", "perturbation", items=items)

    def found(**choices):
        return list(st.effects(study, "perturbation", "p0", **choices)["estimate"])

    assert found(by="subscale") == [1, -1] and found(subscale="b") == [-1]
    assert found(by="topic") == [1, 0] and found(option=3) == [1]
    assert found(by="idea", option="pointed")[:3] == [1, -1, 1]
    assert found(option={"i1": 2}) == [-1]
    with pytest.raises(st.InputError, match="'i1' has no option '7'"):
        found(option={"i0": 2, "i1": 7})


def test_verdicts_and_ideas_that_all_agree(study_of):
    answers = np.full((60, 5, 1), 3.0)
    answers[:, 1], answers[:, 2], answers[::2, 3], answers[:2, 4] = 4, 2, 4, [[5], [1]]
    study = study_of(answers, "idea", "perturbation")
    table = st.effects(study, "perturbation", "p0", smallest=0.5)
    assert list(table["verdict"]) == ["higher", "lower", "nonzero", "negligible"]
    assert table["upper"][0] - 1 == pytest.approx(stats.binomtest(0, 60).proportion_ci().high)
    assert st.effects(study, "perturbation", "p0", smallest=0.01)["verdict"][3] == "inconclusive"


def test_simultaneous_intervals_are_sidaks_where_nothing_is_skewed(study_of):
    answers = np.full((40, 6, 1), 3.0)
    answers[:20, 1:], answers[20:, 1:] = 2, 4
    table = st.effects(study_of(answers, "idea", "profile"), "profile", "p0")
    expected = student(answers[:, 1, 0] - 3, 0.95 ** (1 / 5))[1:]
    assert list(table.filter(like="simultaneous").iloc[0]) == pytest.approx(expected)


def test_simultaneous_intervals_hold_for_exponential_differences():
    rows = pd.MultiIndex.from_product([range(50), range(10)], names=["level", "idea"])
    groups = Groups(rows.to_frame(index=False).astype("category"), ["level"], ["idea"])
    studies = np.random.default_rng(1).standard_exponential((400, 500))
    limits = (Means(groups, values, 1).simultaneous_limits() for values in studies)
    assert 0.92 < np.mean([all((lower < 1) & (upper > 1)) for lower, upper in limits]) < 0.995


def test_unbalanced_crossed_designs_cover(study_of):
    rng, shape = np.random.default_rng(1), (500, 10, 8, 2, 1)
    parts = [(500, 10, 1, 2, 1), (500, 1, 8, 2, 1), shape]
    answers = (3 + 0.6 * sum(rng.normal(size=own) for own in parts)).round().clip(1, 5)
    answers[rng.random(shape) < rng.uniform(0, 0.5, (500, 1, 8, 1, 1))] = np.nan
    study = study_of(answers, "model", "idea", "profile", "perturbation")
    table = st.effects(study, "perturbation", "p0")
    assert 0.92 < ((table["lower"] < 0) & (table["upper"] > 0)).mean() < 0.99


def test_what_a_run_shares_widens_the_interval(frame_of):
    rng = np.random.default_rng(1)
    latent = 3 + rng.normal(0, 0.5, (400, 1, 2, 6)) + rng.normal(0, 0.5, (400, 20, 2, 6))
    frame = frame_of(latent.round().clip(1, 5), "model", "idea", "perturbation")

    def coverage(frame):
        table = st.effects(st.Study.from_frame(frame), "perturbation", "p0")
        return ((table["lower"] < 0) & (table["upper"] > 0)).mean()

    assert coverage(frame) < 0.6 and 0.91 < coverage(frame.assign(run=frame.index % 6)) < 0.99


@pytest.mark.parametrize("against", ["p0", None])
def test_the_corrected_distance_is_unbiased(study_of, against):
    p = [[0.5, 0.3, 0.2], [0.5, 0.3, 0.2], [0.2, 0.3, 0.5]]
    rng = np.random.default_rng(1)
    answers = np.stack([rng.choice(["x", "yy", "zz"], (20_000, 3), p=own) for own in p], axis=1)
    study = study_of(answers, "idea", "perturbation", options=["x", "yy", "zz"])
    table = st.effects(study, "perturbation", against)
    assert list(table["distance"]) == pytest.approx(
        [0, 0.09] if against else [0.01, 0.01, 0.04], abs=0.008
    )
    assert table["measure"][0] == "rate of 'x'"


def test_scores_of_different_ranges_are_kept_apart(study_of):
    items = pd.DataFrame({"idea": ["i0", "i1", "i2"], "options": ["1|2|3", "1|2|3", "1|2|3|4|5"]})
    answers = np.array([[1, 2], [2, 3], [1, 5]])[..., None]
    table = st.effects(
        study_of(answers, "idea", "profile", options=None, items=items), "profile", "p0"
    )
    assert table.set_index("range")["estimate"].to_dict() == {"1 to 3": 1, "1 to 5": 4}


def test_a_nested_facet_is_not_paired_unless_it_is_fixed(frame_of):
    answers = ratings(1, 8, 4, 2)
    frame = frame_of(answers, "idea", "profile")
    frame["party"] = frame["profile"].isin(["p0", "p1"]).map({True: "left", False: "right"})
    study = st.Study.from_frame(frame, roles={"profile": ["party", "profile"]})
    with pytest.raises(st.InputError, match=r"fixed=\['profile'\]"):
        st.effects(study, "party", "left")
    found = st.effects(study, "party", "left", fixed="profile")[LIMITS].iloc[0]
    assert list(found) == pytest.approx(
        student(answers[:, 2:].mean((1, 2)) - answers[:, :2].mean((1, 2)))
    )
    assert st.effects(study, "profile", "p0")["estimate"].notna().all()


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"facet": "order"}, "not a facet"),
        ({"against": "self"}, "Choose from 'p0', 'p1'"),
        ({"by": ["topic"]}, "Choose from 'model', 'idea'"),
        ({"option": "maybe"}, "no option or item column"),
        ({"fixed": ["language"]}, "not sampled here"),
        ({"smallest": float("nan")}, "above 0"),
        ({"measure": "distance"}, "Without repeats"),
        ({"measure": "accuracy"}, "needs the right answers"),
        ({"measure": "mean"}, "no measure 'mean'"),
    ],
)
def test_bad_input(study_of, arguments, remedy):
    with pytest.raises(st.InputError, match=remedy):
        st.effects(
            study_of(ratings(1, 4, 2, 1), "idea", "profile"), **{"facet": "profile"} | arguments
        )
