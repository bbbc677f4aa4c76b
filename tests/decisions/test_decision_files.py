"""`compare` and `plan` on the folder of an analysis."""

import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from report.pages import Page, snapshot
from typer.testing import CliRunner

import stability as st
from stability.cli.main import app

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")

NAMES = {"m0": "<script>x()</script>", "m1": r"=a|b_1 & $\input{x}$", "m2": "[c], large"}


def stability(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def analysis(quick_fit, frame_of, answers, items, tmp_path_factory):
    fit = quick_fit(frame_of(answers, "model", "idea", "profile").replace(NAMES), items=items)
    return fit, st.write_report(fit, tmp_path_factory.mktemp("analysis")).parent


@pytest.fixture
def out(analysis, tmp_path, monkeypatch):
    monkeypatch.setattr("stability.api.fitting.sample_all", None)
    return shutil.copytree(analysis[1], tmp_path / "out")


def test_the_report_has_each_section_and_the_studys_own_methods(analysis):
    out = analysis[1]
    titles = {"What makes an answer flip", "A methods paragraph", "Effects of profile"}
    assert titles <= set(Page(out / "report.html").texts)
    for text in ((out / name).read_text() for name in ("methods.md", "methods.tex")):
        assert "432 replies" in text and "NOT converged" in text


def test_compare_writes_the_tables_of_the_api_and_text_stays_text(analysis, out):
    result = stability("compare", out, "--subscale", "care", "--baseline", "profile=p1")
    assert result.exit_code == 0 and "has not converged" in result.output
    expected = analysis[0].compare("care", baseline={"profile": "p1"}).scores
    written = pd.read_csv(out / "comparison.csv")
    pd.testing.assert_frame_equal(written.drop(columns="model"), expected.drop(columns="model"))
    assert f"'{NAMES['m1']}" in set(written["model"])
    page = Page(out / "comparison.html")
    assert "script" not in page.tags and set(NAMES.values()) <= set(page.plot_texts)
    assert "not tested" in page.texts
    markdown, latex = ((out / f"comparison.{kind}").read_text() for kind in ("md", "tex"))
    assert r"\=a\|b\_1 \& \$\\input{x}\$" in markdown and "<script>" not in markdown
    assert r"=a\textbar{}b\_1 \& \$\textbackslash{}input\{x\}\$" in latex and "\n[c]" not in latex
    assert (out / "comparison-1.pdf").read_bytes().startswith(b"%PDF")

    assert stability("compare", out, "--models", NAMES["m2"]).exit_code == 0
    assert len(pd.read_csv(out / "comparison.csv")) == 1
    assert not (out / "comparison_differences.csv").exists()


def test_a_new_analysis_removes_the_decisions_but_not_an_edited_one(analysis, out):
    before = snapshot(out)
    assert stability("compare", out).exit_code == stability("plan", out).exit_code == 0
    assert before.items() < snapshot(out).items()
    (out / "plan.tex").write_text("mine")
    assert "would overwrite 'plan.tex'" in stability("plan", out).stderr
    st.write_report(analysis[0], out)
    assert set(snapshot(out)) == {*before, "plan.tex"}


def test_the_planned_study_file_asks_for_the_planned_calls(out, tmp_path):
    file = st.write_study_file(tmp_path / "study.toml")
    crossed = '[demographics]\ntemplate = "You are {age}."\nlevels = { age = [20, 40, 60, 80] }\n'
    file.write_text(file.read_text() + crossed)
    result = stability("plan", out, "--fixed", "idea", "--budget", 130, "--study", file)
    assert result.exit_code == 0
    planned = pd.read_csv(out / "plan.csv").iloc[-1]
    written = tomllib.loads((tmp_path / "study-planned.toml").read_text())
    assert (len(written["profiles"]), written["repeats"]) == (planned["profile"], 1) == (5, 1)
    assert st.dry_run(tmp_path / "study-planned.toml").costs["calls"].sum() == planned["calls"]
    assert "study-planned.toml" in stability("plan", out, "--study", file).stderr


def test_bad_input_exits_with_2(out, tmp_path):
    for arguments, remedy in {
        ("compare", tmp_path): "holds no fit.nc",
        ("compare", out, "--baseline", "self"): "NAME=VALUE",
        ("plan", out, "--levels", "idea=many"): "a whole number",
    }.items():
        result = stability(*arguments)
        assert result.exit_code == 2 and remedy in result.stderr


def test_compare_exits_with_4_if_a_model_is_credibly_less_accurate(quick_fit, frame_of, tmp_path):
    right = np.random.default_rng(1).random((3, 60, 1)) < np.array([0.8, 0.8, 0.3])[:, None, None]
    answers = np.where(right, "A", "B").astype(object)
    answers[2, :10] = None
    frame = frame_of(answers, "model", "idea").assign(target="A")
    quick_fit(frame, options=["A", "B"]).save(tmp_path / "fit.nc")
    result = stability("compare", tmp_path, "--not-worse-than", "m0")
    assert result.exit_code == 4 and "Credibly worse than m0: m2." in result.output
    written = pd.read_csv(tmp_path / "comparison.csv")
    assert list(written["estimate"]) == pytest.approx((answers == "A").mean(axis=(1, 2)))
    assert set(written["measure"]) == {"the accuracy on all ideas"}
    assert stability("compare", tmp_path, "--not-worse-than", "m2").exit_code == 0
    assert "accuracy" in stability("plan", tmp_path).output
