import pandas as pd
import pytest

from stability.errors import InputError
from stability.readers.read import read
from stability.study.study import Study

ANSWERS = pd.DataFrame({"idea": ["q1", "q1", "q2", "q3"], "answer": [1, 1, 1, 3]})


def with_items(frame=ANSWERS, options=(1, 2, 3), **columns):
    items = pd.DataFrame({"idea": ["q1", "q2", "q3"]} | columns)
    return Study.from_frame(frame, options=options, items=items)


def test_keys_mirror_scores_but_not_answers():
    study = with_items(**{"Subscale": "care", "Reverse-keyed": ["", "R", "no"]})
    assert study.keys["reverse"].tolist() == [False, True, False]
    assert study.blocks[0].counts[1].tolist() == [1, 0, 0]
    assert study.blocks[0].scored(study.keys).counts[1].tolist() == [0, 0, 1]


def test_spellings_of_a_subscale_are_one():
    assert with_items(subscale=["care", "Care ", "care."]).keys["subscale"].nunique() == 1


def test_several_instruments_become_a_facet():
    study = with_items(instrument=["A", "A", "B"])
    assert study.roles == {"instrument": "idea", "idea": "idea"}
    assert study.answers["instrument"].tolist() == ["A", "A", "A", "B"]


def test_ideas_with_other_options_are_another_block():
    items = pd.DataFrame({"idea": ["q3"], "options": ["1|2|3|4|5"]})
    blocks = Study.from_frame(ANSWERS, options=[1, 2], items=items).blocks
    assert [block.counts.tolist() for block in blocks] == [[[2, 0], [1, 0]], [[0, 0, 1, 0, 0]]]


def test_own_options_are_counted_by_position():
    frame = pd.DataFrame({"idea": ["a", "b"], "answer": ["stay, calmly", "lie | cheat"]})
    offered = [["go", "stay, calmly"], ["lie | cheat", "tell"]]
    items = pd.DataFrame({"idea": ["a", "b"], "options": offered})
    (block,) = Study.from_frame(frame, items=items).blocks
    assert not block.options.shared
    assert block.counts.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"reverse": [1, -1, 1]}, "holds '-1'"),
        ({"idea": ["q1", "q2", "q2"], "subscale": list("abc")}, "conflicting rows for 'q2'"),
        ({"idea": ["q1", "q2", "q4"], "subscale": "a"}, "no row for 'q3'"),
        ({"idea": ["q1", "q2", None], "subscale": "a"}, "has no 'idea'"),
        ({}, "needs one of the columns"),
        (
            {"subscale": "a", "direction": [1, -1, 1]},
            "'direction' may say which items are reversed",
        ),
        ({"keyed": [1, 0, 1]}, "'keyed' may say which"),
    ],
)
def test_faulty_item_tables(columns, message):
    with pytest.raises(InputError, match=message):
        with_items(**columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"keyed": [1, -1, 1]},
        {"Key": ["+", "−", "+"]},
        {"keying": ["positive", "Negative", "positive"]},
        {"is_reverse": [False, True, False]},
        {"Reverse scoring?": ["", "x", "NA"]},
        {"reverse": [0, 1, 0], "direction": [-1, 1, 1]},
    ],
)
def test_keys_under_other_names(columns):
    assert with_items(subscale="s", **columns).keys["reverse"].tolist() == [False, True, False]


def test_further_columns_are_kept_for_each_idea(tmp_path):
    study = with_items(idea=["q2", "q1", "q9"], topic=["rain", None, "tea"], favoured=[1.0, 3, 2])
    expected = {"topic": ["", "rain", ""], "favoured": ["3", "1", ""]}
    assert study.keys is None
    study.save(file := tmp_path / "study.parquet")
    for kept in (study, read(file), read(file, ordered=False)):
        assert list(kept.item_columns.index) == ["q1", "q2", "q3"]
        assert kept.item_columns.to_dict("list") == expected


def test_a_further_column_with_two_values_for_an_idea_is_left_out():
    items = pd.DataFrame({"idea": ["q1", "q1"], "text": ["Tea?", "Tee?"], "topic": "tea"})
    assert list(Study.from_frame(ANSWERS, items=items).item_columns) == ["topic"]


def test_further_columns_leave_the_keys_of_an_instrument_or_a_saved_study(write, tmp_path):
    toml = write("own.toml", 'items = ["q1", "q2", "q3"]\noptions = [1, 2, 3]\nreverse = ["q2"]')
    topics = pd.DataFrame({"item": ["q3", "q1"], "topic": ["tea", "rain"]})
    read(ANSWERS, instruments=toml).save(file := tmp_path / "study.parquet")
    for study in (read(ANSWERS, instruments=toml, items=topics), read(file, items=topics)):
        assert study.keys["reverse"].tolist() == [False, True, False]
        assert study.item_columns["topic"].tolist() == ["rain", "", "tea"]
        assert [instrument.name for instrument in study.instruments] == ["own"]
    with pytest.raises(InputError, match="both give keys"):
        read(ANSWERS, instruments=toml, items=topics.assign(keyed=[1, -1]))
