"""The page and its files, from Python."""

import json
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from report.pages import Page, altered

import stability as st
from stability.api.analyze import write_report
from stability.report.output.folder import write_files
from stability.report.tables import Description


def test_a_converged_fit_gets_a_self_contained_page_with_its_numbers(plain_fit, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):  # a user's own settings change nothing
        page = Page(write_report(plain_fit, tmp_path))
        assert matplotlib.rcParams["text.usetex"]
    assert page.texts[0].startswith("These answers are simulated")
    assert "not converged" not in page.text.lower()
    assert not page.links
    assert not {"script", "link", "img"} & set(page.tags)
    assert plain_fit.study.sha256 in page.texts
    assert str(tmp_path) not in page.source
    expected = plain_fit.decomposition()
    assert set(expected["term"]) <= set(page.plot_texts)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "decomposition.csv"), expected)
    pd.testing.assert_frame_equal(st.load_fit(tmp_path / "fit.nc").decomposition(), expected)


def test_diagnostics_are_strict_json(plain_fit, plain_estimates, tmp_path):
    stuck = replace(plain_fit.diagnostics["score"], min_ess=np.nan, max_rhat=np.inf)
    estimates = altered(plain_estimates, diagnostics={"score": stuck})
    write_files(tmp_path, Description(plain_fit.study), estimates)
    verdict = json.loads((tmp_path / "diagnostics.json").read_text())["score"]
    assert (verdict["min_ess"], verdict["max_rhat"]) == (None, None)


def test_a_study_without_models_ideas_or_noise_has_a_report(tmp_path):
    answers = st.simulate({"profile": 6, "language": 4}, options=3, repeats=1).study.answers
    study = st.Study.from_frame(answers, facets=["profile", "language"], deterministic=True)
    fit = st.fit(study, scale="category", budget=10, progress=False)
    with pytest.warns(st.ConvergenceWarning):
        page = Page(write_report(fit, tmp_path))
    assert "Changing the way of asking (language) accounts for" in page.visible
    assert "The intervals have no width" in page.text
    assert "Consistency is 1 by declaration" in page.text
    assert "The least stable questions" not in page.texts
    assert not {"per_model.csv", "per_idea.csv"} & {file.name for file in tmp_path.iterdir()}


def test_the_page_stays_small_with_thirty_thousand_levels(tmp_path):
    rng, row = np.random.default_rng(1), np.arange(90_000)
    frame = pd.DataFrame({"model": row // 3 % 2, "idea": row % 3, "profile": row // 3})
    frame["answer"] = rng.choice([1, 2, 3, np.nan], len(frame))
    items = pd.DataFrame({"idea": range(3), "subscale": "care"})
    page = write_report(st.Study.from_frame(frame, items=items), tmp_path)
    assert page.stat().st_size < 100_000
    assert len(pd.read_csv(tmp_path / "scores.csv")) > 29_000
    assert "Not estimable: consistency" in Page(page).text
    assert "nan" not in Page(page).text.split()
