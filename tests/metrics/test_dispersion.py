"""Consistency, robustness and agreement of numbers."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import stability as st
from stability.metrics.caveats import caveats


def study_of(by_wording, **keywords):
    rows = [("q", f"w{n}", answer) for n, own in enumerate(by_wording) for answer in own]
    frame = pd.DataFrame(rows, columns=["idea", "perturbation", "answer"])
    return st.Study.from_frame(frame, **keywords)


def estimates(study, **keywords):
    table = st.describe(study, **keywords)
    return dict(zip(table["metric"], table["estimate"], strict=True))


@given(some.lists(some.lists(some.integers(0, 20), min_size=2, max_size=4), min_size=2, max_size=2))
@settings(max_examples=8, deadline=None)
def test_the_metrics_are_those_of_all_pairs(answers):
    within = np.mean([np.mean([abs(a - b) for a, b in permutations(own, 2)]) for own in answers])
    between = np.mean([abs(a - b) for a, b in product(*answers)])
    expected = np.clip([1 - within / 10, 1 - (between - within) / 20, 1 - between / 20], 0, 1)
    for numeric in (False, True):
        found = estimates(study_of(answers, options="0..20", numeric=numeric))
        assert list(found.values())[:3] == pytest.approx(expected)


@pytest.mark.parametrize("levels", [2, 3, 4])
def test_levels_at_opposite_ends_have_no_robustness(levels):
    answers = [[100 * (n % 2)] * 2 for n in range(levels)]
    found = estimates(study_of(answers, options="0..100"))
    assert (found["consistency"], found["robustness"]) == pytest.approx((1, 0))
    apart = np.mean([a != b for a, b in combinations(answers, 2)])
    assert found["agreement"] == pytest.approx(1 - apart)


def test_without_ends_the_unit_does_not_matter():
    answers = np.array([[1, 2, 4], [3, 9, 9]])
    dollars, cents = (study_of(own, numeric=True) for own in (answers, 100 * answers))
    # Two repeats differ by 3 on average, and the mean answer is 28 / 6.
    assert estimates(dollars)["consistency"] == pytest.approx(1 - 3 / (28 / 6))
    assert estimates(dollars) == pytest.approx(estimates(cents))
    assert any("lacks an end" in sentence for sentence in caveats(dollars))


def test_a_long_scale_has_categories_on_request():
    study = study_of([[50, 51], [50, "unsure", 51]], options="0..100", off_scale=["unsure"])
    assert estimates(study)["agreement"] == pytest.approx(0.995)
    assert estimates(study, scale="category")["agreement"] == pytest.approx(1 / 3)
    assert any("20.0% of the answers are off" in sentence for sentence in caveats(study))
    with pytest.raises(st.InputError, match="no categories"):
        st.describe(study_of([[1.5, 2]], numeric=True), scale="category")


def test_single_answers_have_agreement_only():
    found = estimates(study_of([[10], [30]], options="0..100", numeric=True))
    assert found["agreement"] == pytest.approx(0.8) and np.isnan(found["robustness"])
