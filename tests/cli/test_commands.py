"""`describe`, the listings and the demo; and what only a process of its own can show."""

import signal
import subprocess

import pandas as pd
import pytest
from command import COMMAND
from report.pages import Page, snapshot
from typer.testing import CliRunner

import stability as st
from stability.api.demo import demo_study
from stability.cli.main import app


def imported_by(*arguments):
    command = [COMMAND[0], "-X", "importtime", *COMMAND[1:], *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}


def test_help_and_describe_import_only_what_they_need(answers, tmp_path):
    assert not {"pandas", "numpy", "matplotlib"} & imported_by("analyze", "--help")
    modules = imported_by("describe", answers, "--out", tmp_path / "out")
    assert "jinja2" in modules
    assert not {"pymc", "nutpie", "arviz", "arviz_stats", "numba", "matplotlib"} & modules
    assert set(snapshot(tmp_path / "out")) == {"report.html", "metrics.csv", "moment_shares.csv"}


def test_names_that_the_terminal_cannot_show_do_not_stop_a_run(tmp_path):
    (tmp_path / "a.csv").write_text("model,answer\n通义,1\n通义,2\n", "utf-8")
    narrow = CliRunner(charset="ascii")
    result = narrow.invoke(app, ["describe", str(tmp_path / "a.csv"), "--out", str(tmp_path)])
    assert result.exit_code == 0
    assert "通义" in Page(tmp_path / "report.html").texts


def test_ctrl_c_stops_a_fit_and_leaves_nothing(tmp_path):
    st.simulate({"model": 6, "idea": 60, "profile": 20}).study.save(tmp_path / "a.parquet")
    command = [*COMMAND, "analyze", "a.parquet", "--out", "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            assert any(line.startswith("Fitting") for line in process.stdout)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(2)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == 130
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()
    assert set(snapshot(tmp_path)) == {"a.parquet"}


def test_where_repeats_and_a_level_may_hold_a_comma(stability, answers, tmp_path):
    conditions = ["--where", "model=a", "--where", "model=c, large", "--where", "idea=q1,q3"]
    assert stability("describe", answers, "--out", tmp_path / "out", *conditions).exit_code == 0
    expected = st.describe(st.read(answers).select(model=["a", "c, large"], idea=["q1", "q3"]))
    written = pd.read_csv(tmp_path / "out" / "metrics.csv")
    pd.testing.assert_frame_equal(written, expected, check_dtype=False)


def test_options_reach_the_reader(stability, tmp_path):
    rows = "model,lang,q1,q2\na,français,Answer: A,I cannot answer that.\na,Deutsch,B,(A)\n"
    (tmp_path / "a.csv").write_text(rows, "latin-1")
    result = stability(
        *("describe", tmp_path / "a.csv", "--out", tmp_path / "out", "--wide", "q*", "--parse"),
        *("--options", "yes,no", "--markers", "A,B", "--encoding", "latin-1", "--per-idea"),
        *("--facets", "model,idea,lang", "--refusal-as-option", "--deterministic", "--seed", 1),
    )
    assert "Options: 'yes', 'no', 'refusal' (nominal, per idea, declared)" in result.stdout
    assert "All 4 replies in the input hold" in Page(tmp_path / "out" / "report.html").text
    assert "the way of asking (lang)" in result.stdout
    assert "declared deterministic" in result.stdout
    assert "--seed had no effect" in result.stdout


def test_a_constant_answer_can_be_described(stability, tmp_path):
    (tmp_path / "a.csv").write_text("idea,answer\n" + "q1,2\nq2,2\n" * 3)
    result = stability("describe", tmp_path / "a.csv", "--out", tmp_path, "--options", "1,2")
    assert "Consistency is 1.00" in result.stdout


def test_listings(stability):
    listed = stability("datasets").stdout
    assert all(text in listed for text in st.datasets().drop(columns="size").to_numpy().ravel())
    assert all(name in stability("specs").stdout for name in st.spec_names())
    assert stability("specs", "ordinal").stdout == f"{st.load_spec('ordinal')}\n"


def test_the_demo_analyses_the_real_example(stability, tmp_path):
    assert stability("demo", "--out", tmp_path).exit_code == 0
    page = Page(tmp_path / "report.html")
    assert "model-written" in page.text
    assert len(page.visible.split()) <= 1500
    shares = pd.read_csv(tmp_path / "decomposition.csv").set_index(["scale", "term"])["mean"]
    # The chance that two repeats differ, as a share of that for any two answers, needs no model.
    chances = st.example().blocks[0].frequencies
    within, overall = 1 - (chances**2).sum(axis=1).mean(), 1 - (chances.mean(axis=0) ** 2).sum()
    assert shares["category", "noise"] == pytest.approx(within / overall, abs=0.01)


def test_the_demo_recovers_its_truth_and_says_that_it_is_simulated(
    stability, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    result = stability("demo", "--simulated")
    assert result.exit_code == 0
    page = Page(tmp_path / "demo-report" / "report.html")
    for text in (result.stdout, page.text):
        assert text.startswith("These answers are simulated")
        assert "True share (simulated)" in text
    shares = pd.read_csv(tmp_path / "demo-report" / "decomposition.csv").merge(demo_study().truth)
    assert len(shares) == 2 * 17
    assert (shares["mean"] - shares["share"]).abs().max() < 0.03
