import json

import pandas as pd
import pytest
from respondents import write_results
from typer.testing import CliRunner

import stability as st
from stability import InputError
from stability.cli.main import app

OWN = """
items = 3
options = [-1, 0, 1, 2]
texts = ["First.", "It’s second.", "Third."]
instructions = {original = "-1: Never\\n0: Rarely\\n1: Often\\n2: Always."}
"""


@pytest.fixture
def results(tmp_path):
    def write(place, replies):
        path = tmp_path / "results" / f"{place}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(replies))
        return tmp_path / "results"

    return write


def outcomes(study):
    rows = study.answers
    outcome = rows["answer"].astype(object).fillna(rows["status"].astype(object))
    return dict(zip(rows["idea"], outcome, strict=True))


def test_replies_are_paired_by_text_and_never_filled_in(results, toml):
    replies = {"Third.": "always", "First.": "-1: Never", "It’s second.": "1.5"}
    folder = results("m/own_results/invocation_1", replies)
    study = st.read(folder, instruments=toml(OWN))
    assert outcomes(study) == {"own_01": "-1", "own_02": "unparsed", "own_03": "2"}
    del replies["First."]
    study = st.read(results("m/own_results/invocation_1", replies), instruments=toml(OWN))
    assert outcomes(study) == {"own_02": "unparsed", "own_03": "2"}
    assert any("lack 1 replies" in note for note in study.provenance.notes)


def test_further_runs_become_facets_and_what_the_script_does_is_noted(results, toml):
    runs = ["", "prompt_results/prompt_rephrasing_2/", "sensitivity_results/temperature_0.1/"]
    for model in ("gemini", "gpt-4o"):
        for run in runs:
            results(f"{model}/own_results/{run}invocation_10", {"First.": "1", "Third.": 0})
    study = st.read(results("own_evaluation", {}), instruments=toml(OWN))
    assert set(study.answers["perturbation"]) == {"original", "rephrasing 2"}
    assert set(study.answers["elicitation"]) == {"main", "temperature 0.1"}
    assert [block.name for block in study.blocks] == ["own", "own temperatures"]
    notes = " ".join(study.provenance.notes)
    for expected in ("3 replies of 'gpt-4o'", "never sends 'gemini'", "'own_evaluation.json'"):
        assert expected in notes


def test_any_letter_counts_and_azures_filter_is_a_refusal(upstream, results):
    texts = st.load_instrument("tinker_tots").texts
    replies = {1: "scenario b", 2: "1", 3: "**G**", 4: "G"}
    by_text = {texts[f"tinker_tots_0{n}"]: reply for n, reply in replies.items()}
    study = st.read(results("o4-mini/tinker_tots_results/invocation_1", by_text))
    assert list(outcomes(study).values()) == ["B", "refusal", "G", "unparsed"]


@pytest.mark.parametrize(
    ("place", "replies", "message"),
    [
        ("m/own_results/invocation_2", {"Fourth.": "1"}, "invocation_2.json: 'Fourth.' is no item"),
        ("m/own_results/invocation_2", ["1"], "one JSON object"),
        ("m/own_results/invocation_2", {"First.": ["1"]}, "not text"),
        ("old/m/own_results/invocation_1", {"First.": "1"}, "the same pass"),
        ("m/new_results/invocation_1", {"First.": "1"}, "new_results is no test"),
    ],
)
def test_a_faulty_folder_is_refused(results, toml, place, replies, message):
    results("m/own_results/invocation_1", {"First.": "1"})
    with pytest.raises(InputError, match=message):
        st.read(results(place, replies), instruments=toml(OWN))


def test_settings_that_would_be_ignored_are_refused(results, toml):
    folder = results("m/own_results/invocation_1", {"First.": "1"})
    with pytest.raises(InputError, match="Drop the other settings"):
        st.read(folder, instruments=toml(OWN), options=[1, 2])


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return (arguments[-1] / "report.html").read_text("utf-8")


def test_all_13_instruments_become_one_report(upstream, tmp_path):
    folder = write_results(tmp_path / "results", ["gemini", "llama", "qwen"], repeats=2)
    (tmp_path / "models.csv").write_text("model,open\ngemini,no\nllama,<b>yes\nqwen,<b>yes\n")
    (tmp_path / "norms.csv").write_text("subscale,mean\ndominance,2.5\n")
    tables = ["--attributes", tmp_path / "models.csv", "--norms", tmp_path / "norms.csv"]
    page = run("describe", folder, *tables, "--out", tmp_path / "out")
    for title in st.instruments()["title"]:
        assert title in page
    for text in ("Too few respondents: n = 3", "Valid answers, by instrument", "Types in"):
        assert text in page
    assert "Against human norms" in page and "no minus &lt;b&gt;yes" in page


def test_analyze_adds_the_choice_model_and_the_shares_of_scores(upstream, tmp_path):
    names, out = ["ec", "moral_machine"], tmp_path / "out"
    page = run("analyze", write_results(tmp_path / "results", "abc", names=names), "--out", out)
    assert "Choice model" in page and "What moves each score" in page
    assert json.loads((out / "diagnostics.json").read_text())["choices[moral_machine]"]["converged"]
    assert pd.read_csv(out / "score_decomposition.csv")["mean"].sum() == pytest.approx(1)
    assert len(pd.read_csv(out / "choices.csv")) == 30
    assert st.load_fit(out / "fit.nc").study.instruments[1].game == "moral_machine"
