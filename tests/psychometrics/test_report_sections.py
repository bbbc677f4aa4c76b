"""Attributes, structure and the two intervals of a score, from files to a report."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from respondents import opinions, personas, repeated, scale_frame, scale_study
from typer.testing import CliRunner

import stability as st
from stability.cli.main import app
from stability.psychometrics.subscales import OTHER_IDEAS, SAME_PROMPTS


def settings():
    """Forty templates, whose tone moves alternate items in opposite ways."""
    rng = np.random.default_rng(1)
    people = personas(rng, 40)
    frame = scale_frame(repeated(rng, opinions(rng, people, 2, party=1.5), 2))
    names = {"profile": "template", "party": "tone"}
    return frame.rename(columns=names), people.rename(columns=names)


def test_one_command_gives_the_tables_and_names_a_missing_key(tmp_path):
    frame, templates = settings()
    items = pd.DataFrame({"idea": frame["idea"].unique(), "subscale": "s0"})
    items["reverse"] = items["idea"].isin(["s0_1", "s0_3"])
    for name, table in {"answers": frame, "templates": templates, "items": items}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    arguments = ["describe", tmp_path / "answers.csv", "--out", tmp_path / "out"]
    arguments += ["--options", "1,2,3,4,5,6,7", "--role", "perturbation=template"]
    arguments += ["--items", tmp_path / "items.csv", "--attributes", tmp_path / "templates.csv"]
    result = CliRunner().invoke(app, [*map(str, arguments), "--respondents", "template"])
    assert result.exit_code == 0, result.output

    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    for text in (
        "Answers to s0_5 run against",
        "Attributes of the template",
        SAME_PROMPTS,
        OTHER_IDEAS,
    ):
        assert text in page
    tables = {file.stem: pd.read_csv(file) for file in (tmp_path / "out").glob("*.csv")}
    assert {"structure", "acquiescence", "contrasts", "question_contrasts"} <= set(tables)
    assert tables["reliability"]["respondents"].max() == 40
    assert tables["attribute_shares"]["estimate"][0] > 0.7
    assert (tables["scores"]["general_lower"] < tables["scores"]["lower"]).all()


def test_one_command_compares_with_people(tmp_path):
    frame, _ = settings()
    frame = frame.rename(columns={"template": "perturbation"}).query("perturbation < 3")
    frame.assign(answer=frame["answer"].clip(4, 5)).to_csv(tmp_path / "answers.csv", index=False)
    people = pd.DataFrame({idea: [1, 2, 3, 7, 99] * 8 for idea in frame["idea"].unique()})
    people.assign(group=["north", "south"] * 20).to_csv(tmp_path / "people.csv", index=False)
    arguments = ["describe", tmp_path / "answers.csv", "--out", tmp_path / "out"]
    arguments += ["--options", "1,2,3,4,5,6,7", "--people", tmp_path / "people.csv"]
    assert "--missing 99" in CliRunner().invoke(app, list(map(str, arguments))).output
    result = CliRunner().invoke(app, [*map(str, arguments), "--missing", "99"])
    assert result.exit_code == 0, result.output

    assert "Answers vary less than people" in (tmp_path / "out" / "report.html").read_text("utf-8")
    table, by_level = (
        pd.read_csv(tmp_path / "out" / f"alignment{n}.csv") for n in ("", "_by_level")
    )
    assert list(table.query("measure == 'total_variation'")["uncorrected"]) == pytest.approx(
        [1] * 4
    )
    assert len(by_level) == 3 * len(table)
    axes = st.plot_alignment(table, ax=Figure().gca())
    assert "1 (north)" in [label.get_text() for label in axes.get_yticklabels()]


def test_plots():
    frame, templates = settings()
    study = scale_study(frame, ["s0_1", "s0_3", "s0_5"], roles={"perturbation": ["template"]})

    def labels(plot, *arguments):
        axes = plot(*arguments, ax=Figure().gca())
        return [label.get_text() for label in axes.get_yticklabels()]

    assert "tone" in labels(st.plot_attributes, st.attribute_shares(study, templates), "s0_2")
    assert "s0: s0_4" in labels(st.plot_structure, study)
    assert labels(st.plot_reliability, study) == labels(st.plot_acquiescence, study) == ["s0"]
    legend = st.plot_scores(study, ax=Figure().gca()).get_legend()
    assert {SAME_PROMPTS, OTHER_IDEAS} <= {text.get_text() for text in legend.get_texts()}
