"""No figure depends on the order of the rows or on the names of the levels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from metrics.studies import patchy_frame, subscale

from stability import Study
from stability.metrics.non_answers import non_answers
from stability.metrics.run_dependence import run_dependence
from stability.metrics.stability import describe
from stability.psychometrics.scores import scores

seeds = st.integers(0, 1000)
few = settings(max_examples=8)


def study_of(frame, reverse=0):
    frame = frame.assign(run=frame["repeat"])
    return Study.from_frame(frame, options=[1, 2, 3, 4], items=subscale(range(4), [reverse]))


@pytest.mark.parametrize("summarise", [describe, scores, run_dependence, non_answers])
@few
@given(seed=seeds)
def test_row_order_changes_nothing(summarise, seed):
    frame = patchy_frame(seed)
    shuffled = frame.sample(frac=1, random_state=seed)
    pd.testing.assert_frame_equal(
        summarise(study_of(frame)), summarise(study_of(shuffled)), check_exact=True
    )


@pytest.mark.parametrize("summarise", [describe, scores, run_dependence])
@few
@given(seed=seeds, names=st.permutations(range(4)))
def test_relabelling_levels_changes_nothing(summarise, seed, names):
    frame = patchy_frame(seed)
    renamed = frame.assign(
        **{facet: np.take(names, frame[facet]) for facet in ("idea", "perturbation", "repeat")}
    )
    pd.testing.assert_frame_equal(
        summarise(study_of(frame)), summarise(study_of(renamed, reverse=names[0]))
    )


@few
@given(seed=seeds, names=st.permutations([1, 2, 3, 4]))
def test_relabelling_options_changes_no_metric(seed, names):
    frame = patchy_frame(seed)
    renamed = frame.assign(answer=frame["answer"].map(dict(enumerate(names, start=1))))
    pd.testing.assert_frame_equal(describe(study_of(frame)), describe(study_of(renamed)))


@pytest.mark.parametrize("summarise", [describe, scores, run_dependence, non_answers])
def test_counts_stand_for_their_rows(summarise):
    frame = patchy_frame(0).assign(repeat=lambda rows: rows["repeat"] // 2)
    tallied = frame.value_counts(dropna=False).reset_index()
    assert tallied["count"].max() > 1
    pd.testing.assert_frame_equal(summarise(study_of(frame)), summarise(study_of(tallied)))
