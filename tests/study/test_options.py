import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stability.errors import InputError
from stability.study.categoricals import label, recode
from stability.study.options import declare_options, infer_options, split_options
from stability.study.study import Study

LIKERT = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]


def study_of(answers, **keywords):
    return Study.from_frame(pd.DataFrame({"idea": "q", "answer": answers}), **keywords)


def test_an_option_that_nobody_chose_keeps_its_place():
    for options in ([1, 2, 3, 4, 5], None):
        block = study_of([1, 2, 4, 4, 5], options=options).blocks[0]
        assert block.counts.tolist() == [[1, 1, 0, 2, 1]]
        assert block.options.declared == (options is not None)


def test_text_options_keep_the_instruments_order():
    block = study_of(["agree ", "AGREE.", "Disagree"], options=LIKERT, ordered=True).blocks[0]
    assert block.options.labels == tuple(LIKERT)
    assert block.counts.tolist() == [[0, 1, 2, 0]]
    assert block.options.scores.tolist() == [1, 2, 3, 4]


def test_numbers_match_however_they_are_written():
    block = study_of([4.0, "4", " 4.0", "４", "−1", "+4"], options=[-1, 4]).blocks[0]
    assert block.counts.tolist() == [[1, 5]]


@pytest.mark.parametrize(
    ("values", "ordered", "shared"),
    [([10, 9], True, True), (["yes", "no"], False, True), (["A", "B"], False, False)],
)
def test_defaults(values, ordered, shared):
    options = declare_options(values)
    assert (options.ordered, options.shared) == (ordered, shared)


def test_numbers_are_sorted_by_value_unless_nominal():
    assert declare_options([10, 9, -1]).labels == ("-1", "9", "10")
    assert declare_options([10, 9], ordered=False).labels == ("10", "9")


def test_a_bipolar_scale_gains_no_zero():
    assert infer_options(["-2", "-1", "1", "2"]).labels == ("-2", "-1", "1", "2")


@pytest.mark.parametrize("text", ["a|b c", "a; b c", "a,b c", "['a', 'b c']", '["a", "b c"]'])
def test_options_in_one_cell(text):
    assert split_options(text) == ["a", "b c"]


@pytest.mark.parametrize(
    ("answers", "keywords", "message"),
    [
        ([3, 3], {}, "no variance to decompose"),
        (["low", "high"], {"ordered": True}, "lowest to highest"),
        ([1, 2, "refused"], {}, "mix numbers with 'refused'"),
        ([1, 2], {"options": [1, "1.0", 2]}, "each once"),
        ([1], {"options": [1]}, "at least two"),
        (range(500), {}, "the limit is 101"),
    ],
)
def test_unusable_options(answers, keywords, message):
    with pytest.raises(InputError, match=message):
        study_of(answers, **keywords)


values = st.one_of(st.none(), st.integers(-200, 200), st.sampled_from(["", " a", "a", "3", "3.0"]))


@given(st.lists(values, max_size=400), st.booleans())
def test_recoding_is_labelling_each_value(column, categorical):
    series = pd.Series(column, dtype=object)
    if categorical:
        series = series.astype("category").cat.add_categories("never used")
    recoded = recode(series)
    expected = ["" if value is None else label(value) for value in column]
    assert recoded.astype(object).fillna("").tolist() == expected
    assert set(recoded.cat.categories) == set(expected) - {""}


@pytest.mark.parametrize("size", [125, 126, 127, 128, 129, 255, 256, 32_767, 32_768])
def test_recoding_at_the_edges_of_integer_types(size):
    column = pd.Series([*range(size, 0, -1), None], dtype="category")
    assert recode(column).tolist()[:-1] == [str(n) for n in range(size, 0, -1)]
    assert pd.isna(recode(column).iloc[-1])


@pytest.mark.parametrize(
    ("low", "high"), [(False, True), ("No", "yes"), ("incorrect", "Correct"), ("wrong", "right")]
)
def test_the_affirmative_is_the_high_end(low, high):
    for keywords in ({}, {"ordered": True}):
        assert study_of([high, low], **keywords).option_sets[0].labels == (str(low), str(high))
    assert declare_options([high, low]).high_end == str(high)
    assert declare_options([high, low], ordered=True).high_end == str(low)
    assert declare_options([high, "other"]).high_end is None


def test_codes_for_no_answer():
    frame = pd.DataFrame({"idea": "q", "answer": [1, 2, "99.0", -1], "status": "valid"})
    study = Study.from_frame(frame, missing=[99, -1])
    assert study.answers["status"].tolist() == ["valid", "valid", "unparsed", "unparsed"]
    assert study.option_sets[0].labels == ("1", "2")


def numbers_of_letters(sizes, repeats):
    rng = np.random.default_rng(0)
    rows = [
        (n, "ABCDE"[k]) for n, size in enumerate(sizes) for k in rng.integers(size, size=repeats)
    ]
    study = Study.from_frame(pd.DataFrame(rows, columns=["idea", "answer"]))
    return [len(study.option_sets[which]) for which in study.answers["option_set"][::repeats]]


@pytest.mark.parametrize(
    "sizes", [[2] * 175 + [3], [2] * 30 + [4] * 30, [2] * 30 + [3] * 30 + [5] * 9]
)
def test_each_idea_has_its_own_number_of_undeclared_letters(sizes):
    assert numbers_of_letters(sizes, repeats=40) == sizes


@pytest.mark.parametrize("repeats", [1, 2, 5])
def test_a_letter_that_went_unchosen_by_chance_stays_an_option(repeats):
    assert set(numbers_of_letters([4] * 200, repeats)) == {4}
