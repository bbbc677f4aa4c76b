import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as s
from respondents import REVERSED, likert, scale_frame, scale_study, two_scales, yea_sayers
from scipy import stats

import stability as st
from stability.psychometrics.covariance.structure import (
    AGAINST,
    CONSTANT,
    HOLDS,
    MISPLACED,
    OTHER_WAY,
    SAME_WAY,
    WEAK,
)


def verdicts(study):
    return st.structure(study).set_index("idea")["verdict"]


@given(s.integers(0, 10**6))
@settings(max_examples=10)
def test_correlations_and_limits_are_those_of_leaving_out_each_respondent(seed):
    answers = two_scales(np.random.default_rng(seed), 0.3, shape=(1, 20))
    row = st.structure(scale_study(scale_frame(answers).sample(frac=1, random_state=seed))).iloc[0]
    item, rest, rival = answers[0, :, 0, 0], answers[0, :, 0, 1:].sum(axis=1), answers[0, :, 1]
    z = np.arctanh(stats.pearsonr(item, rest).statistic)
    without = [np.corrcoef(np.delete([item, rest], i, axis=1))[0, 1] for i in range(20)]
    error = max(np.linalg.norm(np.arctanh(without) - z), 1 / np.sqrt(17))
    expected = np.tanh(z + stats.t.ppf([0.5, 0.025, 0.975], 18) * error)
    assert list(row[["estimate", "lower", "upper"]]) == pytest.approx(expected)
    assert row["rival_correlation"] == pytest.approx(np.corrcoef(item, rival.sum(axis=1))[0, 1])


def test_each_kind_of_fault_is_named():
    rng = np.random.default_rng(1)
    answers = two_scales(rng, 0.2, shape=(1, 400), items=8, noise=0.8)
    assert set(verdicts(scale_study(answers))) == {HOLDS}
    answers[:, :, 0, 0] = answers[:, :, 1, 0]
    answers[:, :, 0, 1] = 4
    answers[:, :, 0, 2] = likert(rng.normal(size=400))
    answers[:, :, 1, 7] = 8 - answers[:, :, 1, 7]
    found = verdicts(scale_study(answers))
    faults = {"s0_0": MISPLACED, "s0_1": CONSTANT, "s0_2": WEAK, "s1_7": AGAINST}
    assert found[found != HOLDS].to_dict() == faults


@pytest.mark.parametrize("unkeyed", [[1, 3], [1, 3, 5]])
def test_items_that_lack_their_reverse_key_are_named_even_where_they_cancel(unkeyed):
    answers = two_scales(np.random.default_rng(1), 0, shape=(1, 60), items=6, noise=0.6)[:, :, :1]
    answers[..., unkeyed] = 8 - answers[..., unkeyed]
    names = [f"s0_{i}" for i in unkeyed]
    found, row = verdicts(scale_study(answers)), st.reliability(scale_study(answers)).iloc[0]
    assert list(found.index[found == AGAINST]) == names
    assert row["alpha"] < 0.2 and ", ".join(map(repr, names)) in row["note"]
    assert st.reliability(scale_study(answers, reverse=names))["note"].item() == ""


def test_a_model_that_just_agrees_is_told_from_one_with_a_trait():
    rng = np.random.default_rng(1)
    answers = [yea_sayers(rng, (1, 100)), yea_sayers(rng, (1, 100), 1, 0.8, trait=0.1)]
    sound, agreeing = st.acquiescence(scale_study(np.vstack(answers), REVERSED)).itertuples()
    assert (sound.verdict, agreeing.verdict) == (OTHER_WAY, SAME_WAY)
    assert sound.lower < 0 < sound.upper and 0.4 < agreeing.lower < 1 < agreeing.upper


def test_acquiescence_needs_one_respondent_only():
    answers = np.array([7, 6, 5, 6, 6, 4, 5, 6]).reshape(1, 1, 1, 8)
    study = scale_study(answers, REVERSED)
    (row,) = st.acquiescence(study).itertuples()
    assert row.estimate == pytest.approx((6 + 5) / 2 - 4)
    gap = stats.ttest_ind([7, 6, 5, 6, 6], [4, 3, 2]).confidence_interval()
    assert (2 * row.lower, 2 * row.upper) == pytest.approx(gap)
    assert st.structure(study).empty and st.acquiescence(scale_study(answers)).empty
