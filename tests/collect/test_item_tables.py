"""Items from a table or a data set, with their own options and right answers."""

import json
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as some

import stability as st
from stability.collect.study_file.item_tables import ItemTable, read_item_table
from stability.collect.study_file.read import read_study_file

QUIZ = pd.DataFrame(
    {
        "question": [
            "What is the sum of 1 and 1?",
            "Which is a fruit?",
            "How many wings has a cat?",
        ],
        "choices": [["1", "2", "3", "1,5"], ["Plum", "Slate"], ["Two", "NA", "None"]],
        "answer": [1, 0, 2],
    }
)
COLUMNS = 'columns = { text = "question", options = "choices", target = "answer" }'
CHOICES = [dict(zip("ABCD", own, strict=False)) for own in QUIZ["choices"]]


@pytest.fixture
def quiz(server, tmp_path):
    def write(table, settings=COLUMNS, rest=""):
        (tmp_path / "quiz.toml").write_text(f"""repeats = 2
            [models.toy]\nurl = "{server.url}"\nmodel = "toy"
            [questionnaires.quiz]\ntable = {table}\n{settings}\n{rest}""")
        return tmp_path / "quiz.toml"

    QUIZ.to_parquet(tmp_path / "quiz.parquet")
    return write


def test_a_benchmark_is_asked_under_perturbations_and_keeps_its_right_answers(
    server, quiz, tmp_path
):
    server.script = lambda request: re.search(r"(?m)^(\w+): (2|Slate|None)$", request.prompt)[1]
    rest = """[perturbations]\nown = {}\nback = { order = "reversed" }
        mixed = { order = "shuffled", labels = "roman", typos = 0.5 }"""
    run = st.run(quiz('"quiz.parquet"', rest=rest))
    asked = {request.body["messages"][1]["content"] for request in server.requests}
    assert "Which is a fruit?\n\nA: Slate\nB: Plum" in asked
    study = st.read(run.answers_file)
    rows = study.answers[["idea", "answer", "target"]].drop_duplicates()
    assert rows.to_numpy().tolist() == [
        ["quiz_01", "B", "B"],
        ["quiz_02", "B", "A"],
        ["quiz_03", "C", "C"],
    ]
    assert sorted(map(len, study.option_sets)) == [2, 3, 4]
    assert not any(options.ordered or options.shared for options in study.option_sets)
    assert st.write_report(study, tmp_path / "report").exists()


@pytest.mark.parametrize("name", ["q.jsonl", "q.csv", "q.xlsx", "wide.csv", "wide.tsv", "bars.csv"])
def test_every_format_gives_the_same_items(quiz, tmp_path, name):
    frame, settings, path = QUIZ, COLUMNS, tmp_path / name
    if name.startswith("wide"):
        frame = pd.concat([QUIZ.drop(columns="choices"), pd.DataFrame(CHOICES)], axis=1)
        settings = COLUMNS.replace('"choices"', '["A", "B", "C", "D"]')
    elif name.startswith("bars"):
        frame = QUIZ.assign(choices=QUIZ["choices"].str.join("|"))
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    file = read_study_file(quiz(json.dumps(name), settings))
    assert list(file.choices.values()) == CHOICES
    assert list(file.targets.values()) == ["B", "A", "C"]


def test_a_hub_data_set_with_class_labels_and_splits(quiz, monkeypatch):
    datasets = pytest.importorskip("datasets")
    labels = datasets.ClassLabel(names=list("ABCD"))
    test = datasets.Dataset.from_pandas(QUIZ).cast_column("answer", labels)
    monkeypatch.setattr(datasets, "load_dataset_builder", lambda **where: pd.Series(name="parquet"))
    monkeypatch.setattr(datasets, "load_dataset", lambda **where: {"dev": test, "test": test})
    with pytest.raises(st.InputError, match="Set split to one of 'dev', 'test'"):
        read_study_file(quiz('"hf://owner/quiz:all"'))
    file = read_study_file(quiz('"hf://owner/quiz:all"', f'{COLUMNS}\nsplit = "test"'))
    assert list(file.targets.values()) == ["B", "A", "C"]


def test_shared_options_make_an_ordinary_questionnaire(quiz):
    rows = '[{ idea = "x", text = "One.", target = 2 }, { idea = "y", text = "Two." }]'
    file = read_study_file(quiz(rows, 'options = [1, 2, 3]\nreverse = ["y"]'))
    assert (file.choices, file.targets) == ({}, {"x": "2"})
    assert (file.instruments[0].options, file.instruments[0].reverse) == (["1", "2", "3"], ["y"])


def items_of(rows, **settings):
    return read_item_table("q", ItemTable(table=rows, **settings), None, None, 1)


def test_a_rows_own_labels_name_its_target():
    rows = [
        {"text": "?", "options": {"text": ["x", "y"], "label": labels}, "target": labels[1]}
        for labels in (["A", "B"], ["1", "2"])
    ]
    assert [item.target for item in items_of(rows)] == ["B", "B"]


@given(
    some.lists(some.permutations("0123"), min_size=1, max_size=5),
    some.sampled_from(["letter", "text", "index", "position"]),
    some.randoms(),
)
def test_a_target_is_read_rightly_or_not_at_all(options, kind, chance):
    right = [chance.randrange(4) for _ in options]
    rows = [
        {
            "text": "?",
            "options": own,
            "target": {"letter": "ABCD"[n], "text": own[n], "index": n, "position": n + 1}[kind],
        }
        for own, n in zip(options, right, strict=True)
    ]
    expected = ["ABCD"[n] for n in right]
    assert [item.target for item in items_of(rows, target_is=kind)] == expected
    try:
        assert [item.target for item in items_of(rows)] == expected
    except st.InputError as error:
        assert "Set target_is" in str(error)


def test_a_larger_sample_holds_the_smaller():
    rows = [{"text": f"{n}?", "options": "a|b"} for n in range(50)]
    few, more = ({item.idea for item in items_of(rows, sample=n)} for n in (5, 20))
    assert (len(few), len(more)) == (5, 20) and few < more and max(more) > "q_20"


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        ('"absent.csv"', "", "no table 'absent.csv'"),
        ('"quiz.parquet"', "", "no column 'text'. Under columns, name one of 'question'"),
        ('"quiz.parquet"', f"{COLUMNS}\nreverse = [1]", "'reverse' does not go"),
        ('"quiz.parquet"', f"{COLUMNS}\noptions = [1, 2]", "Drop one"),
        ('"quiz.parquet"', f'{COLUMNS}\ntarget_is = "letter"', "do not each name one option"),
        ('[{ text = "?", options = ["a", "", "c"] }]', "", "with no gap"),
        ('[{ text = "", options = "a|b" }]', "", "lacks texts"),
        ("[]", "", "no rows"),
    ],
)
def test_a_faulty_table_names_the_cause(quiz, table, settings, cause):
    with pytest.raises(st.InputError, match=cause):
        st.dry_run(quiz(table, settings))
