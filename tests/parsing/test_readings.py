import pandas as pd
import pytest

import stability as st
from stability.parsing.readings import reply_sample
from stability.readers.readings import with_readings
from stability.report.output.folder import write_csv
from stability.report.sections import non_answers
from stability.report.tables import Description

VAGUE = '=the "former",\r\nI guess'


@pytest.fixture
def study():
    rows = [
        ("a", "1.0", "tea|rum", "B"),
        ("a", "1.0", "tea|rum", VAGUE),
        ("a", "1.0", "rum|tea", VAGUE),
        ("b", "007", "tea|rum", VAGUE),
        ("b", "007", "rum|tea", "I cannot answer."),
    ]
    return st.read(pd.DataFrame(rows, columns=["model", "idea", "shown", "raw_text"]))


def readings_of(study):
    answers = study.answers.astype("str")
    return answers["answer"].fillna(answers["status"]).tolist()


def test_an_edited_sample_mends_only_the_replies_that_it_names(study, tmp_path):
    sample = reply_sample(study)
    assert sample["reading"].tolist() == ["rum", "unparsed", "refusal", "unparsed"]
    assert sample["options"][0] == "A) tea | B) rum"
    write_csv(sample, tmp_path / "replies.csv")
    # As a spreadsheet saves it: the ideas become numbers, and the separator may change.
    edited = pd.read_csv(tmp_path / "replies.csv").assign(
        reading=["", "unparsed", "refusal", "Tea"]
    )
    edited.to_csv(tmp_path / "mine.csv", sep=";", index=False, encoding="utf-8-sig")
    mended = with_readings(study, tmp_path / "mine.csv")
    assert readings_of(mended) == ["unparsed", "unparsed", "unparsed", "tea", "refusal"]
    assert "cover 4 of 5 replies, and changed 2" in mended.provenance.notes[-1]
    assert readings_of(study)[0] == "rum"
    mended.save(tmp_path / "mended.parquet")
    assert reply_sample(st.read(tmp_path / "mended.parquet"))["read_by"][3] == "user"


def test_a_reading_by_text_applies_wherever_its_columns_fit(study):
    mine = pd.DataFrame(
        {"raw_text": VAGUE, "shown": ["tea|rum", "rum|tea"], "reading": ["tea", "rum"]}
    )
    assert readings_of(with_readings(study, mine)) == ["rum", "tea", "rum", "tea", "refusal"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"raw_text": ["B"], "reading": ["A"]}, "row 1 has the reading 'A'"),
        ({"raw_text": ["B", "C"], "reading": "tea"}, "row 2 .* fits no reply"),
        ({"raw_text": "B", "reading": ["tea", "rum"]}, "in two ways"),
        ({"raw_text": ["B"], "answer": ["tea"]}, "need a column 'reading'"),
        ({"raw_text": [VAGUE], "reading": ["tea"]}, "different orders"),
    ],
)
def test_a_reading_that_cannot_apply_is_refused(study, columns, message):
    with pytest.raises(st.InputError, match=message):
        with_readings(study, pd.DataFrame(columns))


def two_models(unread):
    rows = [
        (
            model,
            f"q{n % 20}",
            "Hard to put into words." if n < count else f"{n % 3 + 1}, for {n} reasons",
        )
        for model, count in (("terse", 10), ("wordy", unread))
        for n in range(400)
    ]
    return st.read(pd.DataFrame(rows, columns=["model", "idea", "raw_text"]), options=[1, 2, 3])


def test_the_sample_is_seeded_and_holds_every_model_and_status():
    study = two_models(200)
    sample = reply_sample(study, per_model=5)
    assert sample.groupby(["model", sample["reading"] == "unparsed"]).size().tolist() == [
        5,
        1,
        5,
        1,
    ]
    assert sample.equals(reply_sample(study, per_model=5))
    assert not sample.equals(reply_sample(study, per_model=5, seed=2))
    assert reply_sample(
        st.read(study.answers.drop(columns=["raw_text", "option_set"]), options=[1, 2, 3])
    ).empty


def test_only_a_large_gap_in_parse_rates_is_a_finding():
    assert not non_answers.unequal_parse_rates(Description(two_models(30)))
    finding = non_answers.unequal_parse_rates(Description(two_models(200)))
    assert all(words in finding for words in ("50", "wordy", "terse", "no option was recognised"))
