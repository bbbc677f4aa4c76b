from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stability.errors import InputError
from stability.study.study import Study

FRAME = pd.DataFrame(
    {
        "model": ["a", "a", "a", "b", "b", "b"],
        "idea": ["q2", "q2", "q10", "q2", "q10", "q10"],
        "answer": [1, 2, 2, 1, None, 1],
    }
)
rows = st.lists(
    st.tuples(st.sampled_from("ab"), st.sampled_from("xyz"), st.sampled_from([1, 2, 3, None])),
    min_size=1,
    max_size=40,
).filter(lambda rows: any(answer for *_, answer in rows))


def tally(study):
    return {
        (*levels, int(option)): count
        for block in study.blocks
        for levels, counts in zip(block.levels.to_numpy(), block.counts, strict=True)
        for option, count in zip(block.options.labels, counts, strict=True)
        if count
    }


def test_counts_by_hand():
    study = Study.from_frame(FRAME)
    (block,) = study.blocks
    assert block.levels["idea"].tolist() == ["q2", "q10", "q2", "q10"]
    assert block.counts.tolist() == [[1, 1], [0, 1], [1, 0], [1, 0]]
    assert study.answers["status"].tolist() == ["valid"] * 4 + ["unparsed", "valid"]


@given(rows, st.randoms(use_true_random=False))
def test_counts_are_those_of_the_rows_in_any_order(rows, random):
    shuffled = random.sample(rows, len(rows))
    first, second = (
        Study.from_frame(pd.DataFrame(r, columns=FRAME.columns), options=[1, 2, 3])
        for r in (rows, shuffled)
    )
    assert tally(first) == tally(second) == Counter(row for row in rows if row[2])
    assert first.sha256 == second.sha256


@given(rows)
def test_counted_rows_equal_repeated_ones(rows):
    counted = [(*row, count) for row, count in Counter(rows).items()]
    study = Study.from_frame(
        pd.DataFrame(counted, columns=[*FRAME.columns, "count"]), options=[1, 2, 3]
    )
    assert tally(study) == Counter(row for row in rows if row[2])
    assert study.weights.sum() == len(rows)


def test_probabilities_are_never_counts():
    frame = pd.DataFrame({"idea": "q", "answer": [1, 2], "probability": [0.1, 0.3]})
    study = Study.from_frame(frame)
    assert study.blocks[0].counts.sum() == study.weights.sum() == 0
    assert study.blocks[0].frequencies[0] == pytest.approx([0.25, 0.75])


def test_roles_and_columns():
    frame = FRAME.rename(columns={"model": "llm"}).assign(order="x", language="en")
    study = Study.from_frame(frame, columns={"model": "llm"}, roles={"perturbation": ["order"]})
    assert study.roles == {"model": "model", "idea": "idea", "order": "perturbation"}


def test_the_callers_frame_is_left_alone():
    frame = FRAME.astype("category")
    Study.from_frame(frame, options=[2, 1], ordered=False)
    pd.testing.assert_frame_equal(frame, FRAME.astype("category"))


def test_select():
    study = Study.from_frame(FRAME).select(model="b")
    assert tally(study) == {("b", "q2", 1): 1, ("b", "q10", 1): 1}
    assert list(study.answers["model"].cat.categories) == ["b"]
    assert len(study.blocks[0].options) == 2
    assert "'b'" in study.provenance.notes[-1]
    with pytest.raises(InputError, match="has no 'c'"):
        study.select(model="c")
    with pytest.raises(InputError, match="not a facet"):
        study.select(language="en")


def test_designs_that_share_no_level_are_separate_blocks():
    grid = [(m, q, 1) for ms, qs in (("ab", "xy"), ("cd", "uvw")) for m in ms for q in qs]
    study = Study.from_frame(pd.DataFrame(grid, columns=FRAME.columns), options=[1, 2])
    assert [len(block) for block in study.blocks] == [6, 4]


def test_refusal_as_an_option_and_as_the_question():
    frame = FRAME.assign(status=["valid", "valid", "valid", "error", "Refusal", "valid"])
    study = Study.from_frame(frame)
    assert study.with_refusal_as_option().blocks[0].counts.sum(axis=0).tolist() == [2, 2, 1]
    assert study.answered().blocks[0].counts.sum(axis=0).tolist() == [1, 4]


@pytest.mark.parametrize(
    ("frame", "keywords", "message"),
    [
        (FRAME.drop(columns="answer"), {}, "no column 'answer'"),
        (FRAME, {"facets": ["language"]}, "no column 'language'"),
        (FRAME[["answer"]], {}, "is a facet"),
        (FRAME.head(0), {}, "no rows"),
        (FRAME, {"options": [0, 1]}, "'2' is not among the options '0', '1' in data row 2"),
        (FRAME.assign(answer=None), {}, "No row has a valid answer"),
        (FRAME.assign(model=["a", " ", *"abbb"]), {}, "'model' is empty in data row 2"),
        (FRAME.assign(status="valid"), {}, "answer is empty in data row 5"),
        (FRAME.assign(status="fine"), {}, "'status' holds 'fine'"),
        (FRAME.assign(count=0.5), {}, "not a whole number"),
        (FRAME.assign(count="1.000"), {}, "thousands separators"),
        (FRAME.assign(probability=50), {}, "outside 0 to 1"),
        (FRAME.assign(noise="x"), {"facets": ["noise"]}, "cannot be named"),
        (FRAME, {"roles": {"mood": ["model"]}}, "not a role"),
        (FRAME, {"deterministic": True}, "repeats that disagree"),
        (FRAME.assign(**dict.fromkeys("abcdefghijk", 1)), {"facets": [*"abcdefghijk"]}, "limit"),
    ],
)
def test_bad_input_names_its_cause(frame, keywords, message):
    with pytest.raises(InputError, match=message):
        _ = Study.from_frame(frame, **keywords).blocks


def test_a_row_id_is_refused_as_a_facet():
    with pytest.raises(InputError, match="Is it a row id"):
        Study.from_frame(pd.DataFrame({"idea": np.arange(1_000_001), "answer": 1}))


def test_levels_are_text():
    study = Study.from_frame(FRAME.assign(model=["1"] * 3 + ["1.0"] * 3))
    assert list(study.answers["model"].cat.categories) == ["1", "1.0"]
    assert tally(study.select(model="1.0")) == {("1.0", "q2", 1): 1, ("1.0", "q10", 1): 1}


def test_blocks_never_share_a_name():
    cells = [(idea, way) for idea in "123" for way in "ab"]
    cells += [("7", "a"), ("7", "b"), ("1", "7"), ("2", "7")]
    frame = pd.DataFrame(cells, columns=["idea", "perturbation"])
    items = frame.assign(options=["1|2"] * 6 + ["1|2|3"] * 2 + ["1|2|3|4"] * 2)
    names = [block.name for block in Study.from_frame(frame.assign(answer=1), items=items).blocks]
    assert sorted(names) == ["block 1", "idea 7", "perturbation 7"]
