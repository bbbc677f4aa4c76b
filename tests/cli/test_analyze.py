"""One short analysis of an awkward file, looked at from every side."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from report.pages import Page, snapshot

import stability as st

SCRIPT, FORMULA, MATH, MARKUP = "<script>x()</script>", "=SUM(A1)", "$x_1$", "[/bold]\x1b[2J"


@pytest.fixture(scope="module")
def analysis(stability, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("analysis"), np.random.default_rng(1)
    levels = {
        "LLM": [SCRIPT, FORMULA, MATH, MARKUP],
        "idea": ["@q1", "q2", "q3", "q4"],
        "$t_1$": ["plain", "reworded"],
        "run": range(4),
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    frame["said"] = rng.choice(["-1", "0", "1", f"Hm {SCRIPT}"], len(frame))
    frame.to_csv(folder / "replies.csv", index=False)
    plain = frame.drop(columns="said").query("`$t_1$` == 'plain'")
    plain = plain.assign(answer=rng.integers(2, size=len(plain)), target=1)
    plain.to_csv(folder / "plain.csv", index=False)
    (folder / "items.csv").write_text("idea,subscale\n@q1,+care\nq2,+care\nq3,fair\nq4,fair\n")
    result = stability(
        *("analyze", folder / "replies.csv", "--out", folder / "out", "--options", "-1,0,1"),
        *("--column", "raw_text=said", "--role", "perturbation=$t_1$"),
        *("--items", folder / "items.csv", "--budget", 20, "--seed", 7),
    )
    out = folder / "out"
    return SimpleNamespace(result=result, out=out, page=Page(out / "report.html"), frame=frame)


def test_a_spent_budget_exits_with_3_and_the_report_opens_by_saying_so(analysis):
    assert analysis.result.exit_code == 3
    assert analysis.page.texts[0].startswith("This fit has not converged")
    verdicts = json.loads((analysis.out / "diagnostics.json").read_text())
    assert list(verdicts) == ["category", "score", "answered"]
    for verdict in verdicts.values():
        assert " ".join(verdict) == "converged min_ess max_rhat divergences sampling_seconds"
        assert verdict["converged"] is False


def test_files_and_columns(analysis):
    headers = {
        "decomposition": "scale,term,mean,lower,upper,moments",
        "metrics": "metric,model,facet,estimate,lower,upper",
        "scores": "instrument,subscale,model,profile,estimate,lower,upper,"
        "general_lower,general_upper",
        "checks": "scale,statistic,group,observed,lower,upper,share,points,passed,inside",
    }
    for name, header in headers.items():
        assert (analysis.out / f"{name}.csv").read_text().splitlines()[0] == header
    views = (
        *("audit", "by_role", "total_effects", "per_model", "per_idea", "per_level"),
        *("generalised", "answered", "non_answers", "run_dependence", "prior_sensitivity"),
    )
    tables = {f"{name}.csv" for name in (*headers, *views)}
    tables |= {"correlations.csv", "reliability.csv", "score_decomposition.csv"}
    tables |= {"by_source.csv", "replies.csv", "effects.csv", "moment_shares.csv"}
    tables |= {"triage.csv", "methods.md", "methods.tex", "methods-1.svg", "methods-1.pdf"}
    assert set(snapshot(analysis.out)) == tables | {"report.html", "diagnostics.json", "fit.nc"}
    sums = pd.read_csv(analysis.out / "decomposition.csv").groupby("scale")["mean"].sum()
    assert sums.to_dict() == pytest.approx({"category": 1, "score": 1})
    assert st.load_fit(analysis.out / "fit.nc").seed == 7


def test_results_are_printed_in_the_order_they_become_known(analysis):
    marks = ["model=LLM", "by the method of moments", "Sampling", "Findings", "Report:"]
    places = [analysis.result.output.index(mark) for mark in marks]
    assert places == sorted(places)
    assert len(analysis.result.stdout.partition("Findings")[2].split()) < 250


def test_text_stays_text_in_the_page_and_the_terminal(analysis, stability, tmp_path):
    assert "script" not in analysis.page.tags
    assert {SCRIPT, MATH, "Robustness to $t_1$"} <= set(analysis.page.plot_texts)
    assert f"Hm {SCRIPT}" in analysis.page.texts
    assert str(analysis.out.parent) not in analysis.page.source
    arguments = ("--out", tmp_path, "--options", "0,1")
    shown = stability("describe", analysis.out.parent / "plain.csv", *arguments).stdout
    assert "[/bold]" in shown
    assert "\x1b[2J" not in shown


def test_text_stays_text_in_every_spreadsheet(analysis):
    tables = [pd.read_csv(file, dtype=str) for file in analysis.out.glob("*.csv")]
    cells = pd.concat([table.stack().dropna() for table in tables])
    assert {f"'{FORMULA}", "'@q1", "'+care", "-1"} <= set(cells)
    assert pd.to_numeric(cells[cells.str.match(r"[=+\-@]")], errors="coerce").notna().all()


def test_non_answers_are_counted(analysis):
    unparsed = analysis.frame["said"].str.startswith("Hm").mean()
    assert f"of 128 replies, {unparsed:.1%}" in analysis.page.text


def test_describe_does_not_displace_a_fit(analysis, stability, answers, tmp_path):
    out = shutil.copytree(analysis.out, tmp_path / "out")
    result = stability("describe", answers, "--out", out)
    assert result.exit_code == 2
    assert "finished fit" in result.stderr
    assert snapshot(out) == snapshot(analysis.out)


def test_another_analysis_leaves_nothing_stale(analysis, stability, answers, tmp_path):
    out = shutil.copytree(analysis.out, tmp_path / "out")
    (out / "notes.txt").write_text("mine")
    result = stability("analyze", answers, "--out", out, "--nominal", "--spec", "main-effects")
    assert result.exit_code == 0
    assert set(snapshot(out)) ^ set(snapshot(analysis.out)) == {
        *("correlations.csv", "reliability.csv", "score_decomposition.csv"),
        *("notes.txt", "scores.csv", "replies.csv", "answered.csv", "run_dependence.csv"),
    }
    assert set(pd.read_csv(out / "decomposition.csv")["scale"]) == {"category"}
    assert "Spec 'main-effects'" in Page(out / "report.html").text
