"""One small table, saved in every format and in the ways that people really save it."""

import gzip
import hashlib
import io
import json

import pandas as pd
import pytest

from stability.api.inputs import open_input
from stability.errors import InputError
from stability.readers.read import read

CLEAN = "model,idea,profile,answer\nZoë,q1,None,4\nZoë,q1,None,2\nZoë,q2,NA,1\nb,q2,NA,\n"
EXPECTED = {"Zoë q1 None 4": 1, "Zoë q1 None 2": 1, "Zoë q2 NA 1": 1, "b q2 NA unparsed": 1}
HEADER, _, BODY = CLEAN.partition("\n")
FRAME = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, na_values={"answer": [""]})

VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal comma": CLEAN.replace(",", ";").replace(";4", ";4,0"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title rows": "Results, final\nModel,all\n\n" + CLEAN,
    "quoted title": '"Two\nlines",,,\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "point zero": CLEAN.replace(",4", ",4.0"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308", 1),
    "missing as in R": CLEAN.replace("NA,\n", "NA,NA\n"),
    "usual names": "LLM,Question ID,Persona,Response\n" + BODY,
    "joined files": CLEAN.replace("b,", f"{HEADER}\nb,"),
    "index column": FRAME.to_csv(),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variants_give_the_same_study(name, write, tally):
    assert tally(read(write("a.csv", VARIANTS[name]), options=range(1, 6))) == EXPECTED


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_not_guessed(encoding, write, tally):
    path = write("a.csv", CLEAN, encoding)
    with pytest.raises(InputError, match=r"not UTF-8.*encoding"):
        read(path)
    assert tally(read(path, encoding=encoding)) == EXPECTED


@pytest.mark.parametrize("last", ["NA", "300", "-120", "120", "4.0", ""])
def test_any_answer_may_follow_many_small_numbers(last, write, tally):
    path = write("a.csv", "idea,answer\n" + "q,-99\nq,4\n" * 200 + f"r,{last}\n")
    expected = {"NA": "unparsed", "": "unparsed", "4.0": "4"}.get(last, last)
    assert tally(read(path, ordered=False)) == {"q -99": 200, "q 4": 200, f"r {expected}": 1}


def test_line_breaks_in_replies_survive_the_split_into_blocks(write, monkeypatch):
    monkeypatch.setattr("stability.readers.formats.delimited._BLOCK_BYTES", 64)
    frame = pd.DataFrame({"idea": "q", "raw_text": "a\nq,b,1\n\nc", "answer": [0, 1] * 50})
    study = read(write("a.csv", frame.to_csv(index=False)))
    assert study.answers["raw_text"].tolist() == frame["raw_text"].tolist()


def test_a_foreign_byte_far_down_is_found(write):
    with pytest.raises(InputError, match="not UTF-8"):
        read(write("a.csv", HEADER + "\n" + "a,q,p,1\n" * 30_000 + BODY, "cp1252"))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.parquet", FRAME.to_parquet),
        ("a.parquet", FRAME.astype("category").set_index("model").to_parquet),
        ("a.xlsx", lambda path: FRAME.to_excel(path, startrow=2, startcol=1, index=False)),
        ("a.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)),
        ("a.json", lambda path: FRAME.to_json(path, orient="records")),
        ("a.json", lambda path: FRAME.to_json(path, orient="split")),
        ("a.json", lambda path: FRAME.to_json(path, orient="index")),
        ("a.json", FRAME.to_json),
        ("a.CSV.gz", lambda path: path.write_bytes(gzip.compress(CLEAN.encode()))),
    ],
)
def test_formats(name, save, tmp_path, tally):
    save(tmp_path / name)
    assert tally(read(tmp_path / name)) == EXPECTED


def test_a_frame_with_usual_names(tally):
    assert tally(read(FRAME.rename(columns={"profile": "Persona"}))) == EXPECTED


def test_provenance_has_no_absolute_path(write):
    provenance = open_input(str(write("a.csv", VARIANTS["usual names"]))).provenance
    assert (provenance.name, provenance.source) == ("a", "a.csv")
    assert provenance.sha256 == hashlib.sha256(VARIANTS["usual names"].encode()).hexdigest()
    assert "model=LLM, idea=Question ID, profile=Persona, answer=Response" in provenance.notes[0]


def test_text_stays_as_it_was(write):
    texts = ["<script>", "=SUM(A1)", "$x_1$", "007", "1.10", "1.1", 'a "b",\nc']
    frame = pd.DataFrame({"idea": texts, "answer": "yes"})
    study = read(write("a.csv", frame.to_csv(index=False)), options=["yes", "no"])
    assert study.answers["idea"].tolist() == texts


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", ",,\n \n", "empty"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv", CLEAN.replace("answer", "result"), "no column 'answer'.*'result'"),
        ("a.csv", CLEAN + "b,q1,x,9\n", "'9' is not among the options .* data row 5 of a.csv"),
        ("a.csv", CLEAN + "b,q1,x,I say 4\n", "parse=True"),
        ("a.csv", CLEAN + "b,q1,a, b,4\n", "has 5 values, but the header has 4"),
        ("a.csv", CLEAN + "b,q1", "has 2 values"),
        ("a.csv", CLEAN + "B,q1,NA,1\n", "'B', 'b', which differ only"),
        ("a.csv", CLEAN.replace("profile", "Model"), "nearly one name"),
        ("a.csv", CLEAN.replace("profile", "model"), "Two columns are named 'model'"),
        ("a.csv", 'idea,answer,note\nq1,1,"open\nq1,2,x\nq2,2,y\n', "quote is not closed"),
        ("a.csv", "idea,answer,n\nq1,1,30\nq1,2,5\n", "columns={'count': 'n'}"),
        ("a.csv", "idea,count_1,count_2\nq1,1,3\nTotal,1,3\n", "sum of the others"),
        ("a.csv", "model,q1,q2\na,4,5\nb,5,5\nTotal,9,10\n", "sum of the others"),
        ("a.csv", CLEAN + "b.,q1,NA,1\n", "'b', 'b.', which differ only"),
        ("a.json", "[1, 2]", "no record"),
        ("a.jsonl", '{"idea": "q", "answer": 1}\n{"idea": "q", "ans', "Line 2 is not valid JSON"),
        ("a.parquet", CLEAN, "cannot be read"),
        ("a.xlsx", CLEAN, "no readable workbook"),
        ("a.zip", CLEAN, "cannot be unpacked"),
        ("fit.nc", "HDF", "This is a saved fit.*load_fit"),
        ("a.sav", "FL2", "Files of type .sav are not read"),
    ],
)
def test_faults_are_named(name, text, message, write):
    with pytest.raises(InputError, match=message):
        read(write(name, text), options=range(1, 6))


def test_a_missing_input_lists_the_data_sets():
    with pytest.raises(InputError, match=r"No file .* costa-mfq"):
        open_input("costa")


def test_none_may_be_an_option(write, tally):
    path = write("a.csv", "idea,answer\nq,None\nq,Some\nq,NA\n")
    assert tally(read(path)) == {"q None": 1, "q Some": 1, "q unparsed": 1}


def test_sheets(tmp_path, tally):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["made up"]}).to_excel(book, sheet_name="notes", index=False)
        for model, rows in FRAME.groupby("model"):
            rows.drop(columns="model").to_excel(book, sheet_name=model, index=False)
    with pytest.raises(InputError, match="both hold answers"):
        read(tmp_path / "a.xlsx")
    study = read(tmp_path / "a.xlsx", columns={"model": "sheet"})
    assert tally(study) == EXPECTED
    assert "not read: 'notes'" in study.provenance.notes[0]


@pytest.mark.parametrize(
    "document",
    [
        [{"meta": {"llm": "m"}, "item": f"q{n}", "answers": [n, 2]} for n in (1, 2)],
        {"model": "m", "answers": {"q1": [1, 2], "q2": [2, 2]}},
        [{"model": "m", "answers": {"q1": first, "q2": 2}} for first in (1, 2)],
        {"model": "m", "results": [
            {"idea": idea, "messages": [{"role": "user"}, {"role": "assistant"}], "choices": [1, 2],
             "samples": [{"answer": first}, {"answer": 2}]}
            for idea, first in (("q1", 1), ("q2", 2))
        ]},
    ],
)  # fmt: skip
def test_nested_records(document, write, tally):
    study = read(write("a.json", json.dumps(document)))
    assert tally(study) == {"m q1 1": 1, "m q1 2": 1, "m q2 2": 2}


def test_records_under_names(write, tally):
    records = [{"item": "q", "said": "1 \ud83d", "output": "2"}, {"item": "q", "said": "2. 😀"}]
    path = write("a.json", json.dumps({"a": records, "b": records[:1]}))
    study = read(path, options=[1, 2], columns={"model": "key", "raw_text": "said"})
    assert tally(study) == {"a q unparsed": 1, "a q 2": 1, "b q unparsed": 1}
    assert study.answers["raw_text"].tolist()[:2] == ["1 \ufffd", "2. 😀"]


def test_an_item_table_as_people_save_it(write):
    text = (
        "Key\nItem;Scale;Reversed;Options;Text\nq1;care;NA;1,2,3,4;Hi\n\nq2;Care;TRUE;1,2,3,4;Ho\n"
    )
    study = read(write("a.csv", CLEAN).parent, items=write("items.csv", text))
    assert study.keys[["subscale", "reverse"]].to_numpy().tolist() == [
        ["care", False],
        ["care", True],
    ]
    assert study.blocks[0].options.labels == ("1", "2", "3", "4")
    assert study.item_columns.to_dict("list") == {"Text": ["Hi", "Ho"]}


def test_a_saved_study_keeps_its_settings_unless_told_otherwise(tmp_path, tally):
    items = pd.DataFrame({"idea": ["q1", "q2"], "options": ["1|2|3|4", "0|1"], "subscale": "s"})
    frame = FRAME.rename(columns={"profile": "job"})
    study = read(frame, items=items, roles={"profile": ["job"]})
    study.save(tmp_path / "s.parquet")
    assert read(tmp_path / "s.parquet").provenance == study.provenance
    nominal = read(tmp_path / "s.parquet", ordered=False)
    assert [(o.labels, o.ordered) for o in nominal.option_sets] == [
        (o.labels, False) for o in study.option_sets
    ]
    assert (nominal.roles, tally(nominal)) == (study.roles, EXPECTED)
    pd.testing.assert_frame_equal(nominal.keys, study.keys)


def test_saved_studies_are_joined(tmp_path, tally):
    study = read(FRAME, options=range(7))
    for idea in ("q1", "q2"):
        study.select(idea=idea).save(tmp_path / f"{idea}.parquet")
    joined = read(tmp_path)
    assert (joined.option_sets, tally(joined)) == (study.option_sets, EXPECTED)


def test_a_row_beyond_the_limit_is_named(write, monkeypatch):
    monkeypatch.setattr("stability.readers.formats.delimited._BLOCK_BYTES", 1 << 20)
    with pytest.raises(InputError, match="A row is longer than 1 MB"):
        read(write("a.csv", f"idea,answer,raw_text\nq,1,{'x' * (3 << 20)}\nq,2,y\n"))


@pytest.mark.parametrize(
    ("header", "keywords"), [("shown", {}), ("order", {"columns": {"shown": "order"}})]
)
def test_a_list_is_no_decimal(header, keywords, write):
    text = f"idea\t{header}\tanswer\nq\t1,2\t1\nr\t2,1\t2,0\n"
    answers = read(write("a.tsv", text), **keywords).answers
    assert answers[["shown", "answer"]].to_numpy().tolist() == [["1,2", "1"], ["2,1", "2"]]
