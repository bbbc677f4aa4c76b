"""The right answer of each idea."""

import pandas as pd
import pytest

from stability.errors import InputError
from stability.readers.read import read
from stability.study.study import Study

FRAME = pd.DataFrame({"idea": [*"qqrrs"], "answer": [*"ABBBA"]})


def targets(study):
    return study.answers["target"].astype(object).fillna("").tolist()


def test_from_a_column_or_the_item_table_and_after_saving(tmp_path):
    items = pd.DataFrame({"idea": ["q", "r"], "target": ["a", "C"]})
    for study in (
        Study.from_frame(FRAME.assign(target=["a", None, "C", "C", ""])),
        Study.from_frame(FRAME, items=items),
        read(FRAME.assign(gold=["A", "A", "C", "C", "NA"]), columns={"target": "gold"}),
    ):
        study.save(file := tmp_path / "study.parquet")
        for kept in (study, read(file), read(file, shared=True)):
            assert kept.has_target
            assert targets(kept) == [*"AACC", ""]
            assert kept.option_sets[0].labels == ("A", "B", "C")


def test_the_group_that_a_question_is_about_is_no_right_answer():
    frame = FRAME.assign(target=["men", "men", "women", "women", "men"])
    assert not read(frame).has_target
    as_facet = read(frame, facets=["idea", "target"])
    assert "target" in as_facet.facets and not as_facet.has_target


@pytest.mark.parametrize("reader", [read, Study.from_frame])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("ABBBA", "differs between rows of the idea 'q'"),
        ("AABBE", "The target 'E' is not among the options 'A', 'B' in data row 5"),
        ("00110", "No right answer is among the options"),
    ],
)
def test_faulty_targets(reader, values, message):
    with pytest.raises(InputError, match=message):
        reader(FRAME.assign(gold=[*values]), options=["A", "B"], columns={"target": "gold"})


def test_a_key_may_be_revised_for_a_few_ideas_only():
    frame = pd.DataFrame({"model": [*"ab"] * 200, "idea": sorted([*range(200)] * 2)})
    frame["answer"] = frame["target"] = [*"AABB"] * 100
    frame.loc[0, "target"] = "B"
    study = read(frame)
    assert targets(study)[:2] == ["B", "A"]
    assert "to '0' differs between models" in study.provenance.notes[-1]
    frame.loc[[4, 8], "target"] = "B"
    with pytest.raises(InputError, match="differs between rows"):
        read(frame)
