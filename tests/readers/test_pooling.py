"""Folders, patterns, and the ways in which different conditions pass for repeats."""

import pandas as pd
import pytest

from stability.errors import InputError
from stability.readers.read import read


@pytest.fixture
def runs(write, tmp_path):
    for model in ("a", "b_1"):
        write(f"runs/{model}/plain.csv", "item,answer\nq,1\n")
        write(f"runs/{model}/typos.csv", "Item;Answer\nq;2\n")
    write("runs/notes.md", "About these runs")
    write("runs/a/.~lock.plain.csv", "x")
    return tmp_path / "runs"


def test_facets_from_the_path(runs, tally):
    study = read(runs / "{llm}/{language}.csv")
    assert study.facets == ("model", "idea", "language")
    assert tally(study) == {
        f"{m} q {rest}": 1 for m in ("a", "b_1") for rest in ("plain 1", "typos 2")
    }
    assert study.provenance.source == "runs/{llm}/{language}.csv"


@pytest.mark.parametrize("pattern", ["", "**/*.csv", "{model}/*.csv"])
def test_files_that_share_a_cell_are_caught(runs, pattern):
    with pytest.raises(InputError, match=r"\.csv and .*\.csv both hold answers for"):
        read(runs / pattern)


def test_files_may_be_declared_repeats(runs):
    assert read(runs / "{model}/{run}.csv").blocks[0].counts.tolist() == [[1, 1], [1, 1]]


def test_a_folder_of_mixed_formats(write, tmp_path, tally):
    write("a.csv", "model,idea,count_1,count_2\na,1,2,0\n")
    write("b.jsonl", '{"model": "b", "idea": 1.0, "answer": 2}')
    write("c.pdf", "")
    study = read(tmp_path)
    assert tally(study) == {"a 1 1": 2, "b 1 2": 1}
    assert "not read: 'c.pdf'" in study.provenance.notes[0]


@pytest.mark.parametrize(
    ("files", "pattern", "message"),
    [
        ({"a_b_c.csv": "idea,answer\nq,1"}, "{model}_{profile}.csv", "in two ways"),
        ({"a.csv": "model,answer\nb,1"}, "{model}.csv", "path says that model is 'a'"),
        (
            {"a.csv": "model,idea,answer\na,q,1", "b.csv": "idea,answer\nq,2"},
            "",
            "'model' in 'b.csv'",
        ),
        ({"a.csv": "idea,answer\nq,1", "b.csv": "idea,answer\nr,2\nr,7"}, "", "row 2 of b.csv"),
    ],
)
def test_faults_across_files(files, pattern, message, write, tmp_path):
    for name, text in files.items():
        write(name, text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / pattern, options=[1, 2])


FRAME = pd.DataFrame(
    {"idea": [*"qqqqrrrr"], "language": ["en", "de"] * 4, "answer": [1, 2, 1, 1, 2, 1, 2, 1]}
)


def notes(frame, **keywords):
    return " ".join(read(frame, **keywords).provenance.notes)


def test_an_unnamed_facet_is_found_in_a_long_table():
    long = pd.concat([FRAME.assign(idea=FRAME["idea"] + str(n)) for n in range(30)])
    with pytest.raises(InputError, match="'tongue' varies"):
        long = pd.concat([long] * 1000).sort_values("language")
        read(long.rename(columns={"language": "tongue"}), options=[1, 2])


def test_listing_the_facets_sets_other_columns_aside():
    frame = FRAME.assign(repeat=[0, 0, 1, 1] * 2)
    assert "'language' varies" in notes(frame, facets=["idea"])


def test_descriptions_and_outcomes_are_no_facets():
    frame = FRAME.drop(columns="language").assign(
        topic=FRAME["idea"], answer_high=FRAME["answer"] > 1, tokens=[5, 6] * 4
    )
    assert notes(frame) == "These columns were not used: 'topic', 'answer_high', 'tokens'."


def test_copies_of_one_response_are_flagged():
    frame = FRAME.drop(columns="language")
    assert "copies of one reply" in notes(frame.assign(response_id=[*"aabcdefg"]))
    assert "copies" not in notes(frame.assign(response_id=[*"abcdabcd"]))


def test_versions_in_paths_stay_apart(write, tmp_path, tally):
    for model, answer in (("1", 0), ("1.0", 1)):
        write(f"{model}.csv", f"idea,answer\nq,{answer}\n")
    assert tally(read(tmp_path / "{model}.csv")) == {"1 q 0": 1, "1.0 q 1": 1}
    assert tally(read(tmp_path / "{model}.csv", where={"model": "1.0"})) == {"1.0 q 1": 1}


def test_rows_are_chosen_before_their_options_are_needed(tally):
    frame = pd.DataFrame({"idea": "q", "elicitation": ["closed", "open"], "reply": ["2", "Well"]})
    items = pd.DataFrame({"elicitation": ["closed"], "options": "1|2|3"})
    with pytest.raises(InputError, match="no options for 'open'"):
        read(frame, items=items)
    study = read(frame, items=items, where={"elicitation": "closed"})
    assert tally(study) == {"q closed 2": 1}
    assert "whose elicitation is 'closed'" in " ".join(study.provenance.notes)


def test_rows_may_be_chosen_by_a_column_that_is_no_facet(tally):
    assert tally(read(FRAME, where={"language": "en"})) == {"q 1": 2, "r 2": 2}


def test_choosing_a_model_keeps_the_scale_that_all_models_show():
    frame = pd.DataFrame({"model": [*"aabb"], "answer": [1, 3, 4, 5]})
    assert len(read(frame, where={"model": "b"}).option_sets[0]) == 5


def test_usual_names_in_the_list_of_facets():
    frame = pd.DataFrame({"llm": "m", "item": "q", "template": "t", "answer": [1, 2]})
    roles = read(frame, facets=["llm", "item", "template"]).roles
    assert roles == {"model": "model", "idea": "idea", "template": "perturbation"}
