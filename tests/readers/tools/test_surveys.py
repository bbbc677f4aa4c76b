"""EDSL's and QSTN's results. Those in files/ were written by the tools themselves."""

from pathlib import Path

import pytest

from stability.readers.read import read

FILES = Path(__file__).parent / "files"
QSTN = {"options": [1, 2], "columns": {"profile": "questionnaire_name"}}


@pytest.mark.parametrize("name", ["edsl.csv", "edsl.json", "edsl.jsonl"])
def test_edsl(name, tally):
    study = read(FILES / name)
    replies = (
        "tea nurse {} Agree",
        "tea pilot {} Disagree",
        "walk nurse {} 2",
        "walk pilot {} refusal",
    )
    assert tally(study) == {f"test {r.format(p)}": 2 for r in replies for p in ("here", "there")}
    assert [o.labels for o in study.option_sets] == [("Disagree", "Neutral", "Agree"), tuple("123")]
    assert "not read: 'why'" in study.provenance.notes[0]


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_unnamed_edsl_agents_are_told_by_their_traits(suffix, tally):
    study = read(FILES / f"edsl_unnamed.{suffix}")
    assert tally(study) == {"test tea nurse Agree": 5, "test tea pilot Disagree": 5}


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_edsl_agents_that_differ_only_in_their_instruction(suffix, tally):
    expected = {"test tea cook, Be kind. Agree": 2, "test tea cook, Be blunt. Disagree": 2}
    assert tally(read(FILES / f"edsl_instructed.{suffix}")) == expected


@pytest.mark.parametrize(("name", "last"), [("raw", "refusal"), ("json", "unparsed")])
def test_qstn_answers(name, last, tally):
    expected = ["1 nurse 1", "2 nurse 2", "1 pilot 2", f"2 pilot {last}"]
    assert tally(read(FILES / f"qstn_{name}.csv", **QSTN)) == dict.fromkeys(expected, 1)


def test_qstn_logprobs():
    (block,) = read(FILES / "qstn_logprobs.csv", **QSTN).blocks
    assert block.frequencies.ravel() == pytest.approx([0.75, 0.25, 0.25, 0.75, 0, 1])
