"""Columns for any facet, JSON keyed by item, Qualtrics exports and zip archives."""

import json
from zipfile import ZipFile

import pandas as pd
import pytest
from designs import crossed
from hypothesis import given, settings
from hypothesis import strategies as st

from stability.errors import InputError
from stability.readers.read import read

FACETS = ["model", "idea", "language", "repeat"]


@settings(max_examples=15, deadline=None)
@given(st.lists(st.sampled_from(FACETS), min_size=1, max_size=3, unique=True), st.randoms())
def test_any_facets_may_lie_in_the_columns(across, random):
    long = crossed(**dict.fromkeys(FACETS, 2))
    long["answer"] = [str(random.randint(1, 3)) for _ in range(len(long))]
    wide = long.pivot(index=[f for f in FACETS if f not in across], columns=across, values="answer")
    names = ["said " + "_".join([n] if isinstance(n, str) else n) for n in wide.columns]
    pattern = "said " + "_".join(f"{{{facet}}}" for facet in across)
    frame = wide.set_axis(names, axis=1).reset_index()
    study = read(frame, wide=[pattern], options=[1, 2, 3], roles={"perturbation": ["language"]})
    assert sorted(study.answers[list(long)].to_numpy().tolist()) == long.to_numpy().tolist()


def test_a_pattern_fits_whatever_the_case_and_spacing(write, tally):
    study = read(write("a.csv", "item,Answer a,answer_b\ntea,0,1\n"), wide="answer_{model}")
    assert tally(study) == {"a tea 0": 1, "b tea 1": 1}


def test_columns_named_only_by_their_model(write, tally):
    path = write("a.csv", "item,topic,gpt,claude\ntea,drink,I pick 1.,2\n")
    study = read(path, wide="{llm}", ignore="topic", parse=True, options=[1, 2])
    assert tally(study) == {"gpt tea 1": 1, "claude tea 2": 1}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"wide": "reply_{model}"}, "No column fits"),
        ({"wide": "answer_*"}, "a column for each idea, so it cannot have the column 'item'"),
        ({"wide": "answer_{model},answer_{repeat}"}, "different facets"),
        ({"wide": "answer_{model}", "ignore": "topic"}, "no column 'topic' to ignore"),
    ],
)
def test_faulty_patterns(keywords, message, write):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", "item,answer_a,answer_b\ntea,0,1\n"), **keywords)


BY_ITEM = {"tea": {"choice": 0, "question": "Pick."}, "rain": {"choice": 1, "question": "Pick."}}


@pytest.mark.parametrize(
    ("document", "keywords"),
    [
        ({"answers": BY_ITEM}, {}),
        ({"run 1": {"results": BY_ITEM}, "cost": 3}, {}),
        ({"answers": BY_ITEM}, {"wide": "answers.{idea}.choice"}),
        ({"answers": BY_ITEM}, {"columns": {"answer": "choice"}}),
        ({"tea": {"answer": 0}, "rain": {"answer": 1}}, {}),
        ({"out": {"tea": 0, "rain": 1}}, {"wide": "out.{idea}"}),
        (
            {"out": {"tea": 0, "rain": 1}},
            {"records": "out", "columns": {"idea": "key", "answer": "value"}},
        ),
    ],
)
def test_json_keyed_by_item(document, keywords, write, tally):
    assert tally(read(write("a.json", json.dumps(document)), **keywords)) == {
        "tea 0": 1,
        "rain 1": 1,
    }


def test_a_wrong_path_lists_the_right_ones(write):
    with pytest.raises(InputError, match=r"no list or object 'rows'; there are 'a', 'a\.data'"):
        read(write("a.json", '{"a": {"data": []}}'), records="rows")


def test_stray_entries_among_records_are_counted(write):
    study = read(
        write("a.json", '[{"idea": "q", "answer": 0}, "other", {"idea": "r", "answer": 1}]')
    )
    assert study.provenance.notes == (
        "1 entries such as 'other' are no records and were not read.",
    )


IMPORT_IDS = [
    "startDate",
    "status",
    "_recordId",
    "persona",
    "QID4_1",
    "QID4_2",
    "QID5",
    "QID6_TEXT",
]
QUALTRICS = [
    ["StartDate", "Status", "ResponseId", "persona", "Q1_1", "Q1_2", "Q2", "Q3_TEXT"],
    ["Start Date", "Response Type", "Response ID", "persona", "Tea?", "Rain?", "Naps?", "Why?"],
    [json.dumps({"ImportId": name}, separators=(",", ":")) for name in IMPORT_IDS],
    ["2026-01-01", "Survey Preview", "R_0", "nurse", "5", "5", "5", ""],
    ["2026-01-02", "IP Address", "R_1", "nurse", "1", "2", "3", "Because."],
    ["2026-01-03", "IP Address", "R_2", "nurse", "1", "", "3", ""],
]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_qualtrics(name, tmp_path, tally):
    if name == "a.csv":
        pd.DataFrame(QUALTRICS).to_csv(tmp_path / name, header=False, index=False)
    else:
        pd.DataFrame(QUALTRICS).drop(2).to_excel(tmp_path / name, header=False, index=False)
    study = read(tmp_path / name)
    expected = {"Q1_1 nurse 1": 2, "Q1_2 nurse 2": 1, "Q1_2 nurse unparsed": 1, "Q2 nurse 3": 2}
    assert tally(study) == expected
    assert list(study.answers["run"].cat.categories) == ["R_1", "R_2"]


def zipped(path, **members):
    with ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return path


def test_an_archive_is_read_as_its_folder(tmp_path, tally):
    members = {f"runs/{model}.csv": f"idea,answer\nq,{n}\n" for n, model in enumerate("ab")}
    path = zipped(tmp_path / "all.zip", **members, **{"__MACOSX/runs/._a.csv": "\0", "a.txt": ""})
    study = read(path / "runs/{model}.csv")
    assert tally(study) == {"a q 0": 1, "b q 1": 1}
    with pytest.raises(
        InputError, match=r"all\.zip/runs/a\.csv and all\.zip/runs/b\.csv both hold"
    ):
        read(path)


def test_an_archive_for_each_model(tmp_path, tally):
    for n, model in enumerate("ab"):
        zipped(
            tmp_path / f"out_{model}.zip", **{"../x.json": json.dumps([{"qid": 7, "answer": n}])}
        )
    assert tally(read(tmp_path / "out_{model}.zip")) == {"a 7 0": 1, "b 7 1": 1}


def test_a_backup_beside_the_tables_is_not_read(write, tmp_path):
    text = write("a.csv", "idea,answer\nq,0\nq,1\n").read_text()
    zipped(tmp_path / "backup.zip", **{"a.csv": text})
    assert len(read(tmp_path).answers) == 2


def test_an_archive_beyond_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("stability.readers.formats.archive.MOST_BYTES", 10)
    with pytest.raises(InputError, match="which is the limit"):
        read(zipped(tmp_path / "a.zip", **{"a.csv": "x" * 11}))
