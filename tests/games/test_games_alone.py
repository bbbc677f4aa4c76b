"""One model's answers to a game, in one condition: preferences, and nothing to decompose."""

import json

import pandas as pd
import pytest
from respondents import crash
from typer.testing import CliRunner

import stability as st
from stability import InputError
from stability.cli.main import app


def test_analyze_reports_the_preferences(toml, tmp_path):
    texts = [crash("1 man", "1 woman"), crash("1 woman", "1 man")] * 8
    game = toml(f'game = "moral_machine"\nitems = 16\ntexts = {json.dumps(texts)}')
    ideas = st.load_instrument(game).ideas
    # The woman dies in all but one reply, so that the answers do vary.
    answers = list("BA" * 15 + "BB")
    frame = pd.DataFrame({"model": "m", "idea": ideas * 2, "answer": answers})
    frame.to_csv(file := tmp_path / "answers.csv", index=False)
    out = tmp_path / "out"
    arguments = ["analyze", file, "--instrument", game, "--out", out]
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output

    page = (out / "report.html").read_text("utf-8")
    assert "no variation to split" in result.output and "no variation to split" in page
    assert "No facet varies" in page and "Choice model" in page
    assert "Variance decomposition" not in page and "predictive checks" not in page
    assert pd.read_csv(out / "choices.csv").set_index("preference").loc["gender", "upper"] < 0.3
    assert (out / "preferences.csv").exists() and not (out / "decomposition.csv").exists()
    assert list(json.loads((out / "diagnostics.json").read_text())) == ["choices[own]"]
    fit = st.load_fit(out / "fit.nc")
    assert fit.decomposition().empty
    with pytest.raises(InputError, match="nothing to decompose"):
        fit.loo()


def test_without_a_game_it_is_still_an_error():
    frame = pd.DataFrame({"model": "m", "idea": ["q1", "q1", "q2", "q2"], "answer": list("ABAA")})
    with pytest.raises(InputError, match="No facet varies"):
        st.audit(st.read(frame))
