"""Pages are worded from the numbers, and say no more than the intervals allow."""

import re

import numpy as np
import pandas as pd
import pytest

import stability as st
from analyses import across_studies, moth_mfv, sections
from analyses.fits import Fits, UnavailableError
from analyses.mosaic_run import answers
from analyses.mosaic_run.choices import leanings
from analyses.page import Page, write_index
from analyses.wording import leaders, span

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")


@pytest.fixture(scope="module")
def fit():
    design, sd = {"model": 3, "idea": 8, "profile": 3}, {"idea": 3, "model": 0.1, "profile": 0.1}
    sd |= dict.fromkeys(["model:idea", "model:profile", "idea:profile"], 0.1)
    study = st.simulate(design, options=2, repeats=8, sd=sd, concentration=50).study
    return st.fit(study, scale="score", budget=20, progress=False)


def test_a_page_has_its_findings_first_and_the_figures_that_it_links(fit, tmp_path):
    page = Page("toy")
    sections.shares(page, fit)
    sections.metric(page, fit.study, "robustness", "profile")
    sections.differences(page, fit)
    sections.fit_and_source(page, fit)
    text = page.save(tmp_path).read_text("utf-8")
    opening, share = text.partition("## ")[0], fit.decomposition().set_index("term")["mean"]["idea"]
    assert "Not converged" in opening
    assert f"the question matters most, with {share:.1%}" in opening
    assert "nan" not in text
    linked = {tmp_path / link for link in re.findall(r"\((figures/.*)\)", text)}
    assert linked == set(tmp_path.rglob("*.png")) != set()
    write_index(tmp_path)
    assert "[toy](toy.md)" in (tmp_path / "README.md").read_text("utf-8")


def test_studies_with_one_leader_are_said_to_agree(fit, tmp_path):
    page = Page("across")
    across_studies.compare(page, {"a": fit.study, "b": fit.study})
    assert "yes.** It is the question in a and b." in page.save(tmp_path).read_text("utf-8")


def test_overlapping_intervals_name_no_winner():
    table = pd.DataFrame({"lower": [0.3, 0.2, 0.0], "upper": [0.5, 0.4, 0.1]})
    middle, names = table.mean(axis=1), ["one", "two", "three"]
    assert leaders(table.assign(term=names, mean=middle)) == ["one", "two"]
    models = table.assign(model=names, estimate=middle)
    assert "for three" in span(models)
    assert "for two" not in span(models[:2])


def test_a_kept_fit_is_not_sampled_again(fit, tmp_path):
    fit.save(tmp_path / "toy.nc")
    assert Fits(tmp_path).fit("toy").diagnostics == fit.diagnostics
    with pytest.raises(UnavailableError):
        Fits(tmp_path, refit=True).fit("toy")


def test_only_a_clear_preference_is_named():
    ends = {"mean": [0.7, 0.2, 0.6], "lower": [0.6, 0.1, 0.4], "upper": [0.8, 0.3, 0.8]}
    text = leanings(pd.DataFrame({"model": "m", "choice": ["cats", "dogs", "mice"], **ends}))
    assert "towards cats at 0.70" in text and "away from dogs" in text and "mice" not in text


def test_our_run_of_mosaic_is_complete_and_holds_none_of_its_texts():
    table = pd.concat(map(answers.table, ("questionnaires", "games")))
    asked = table.groupby(["model", "perturbation"], observed=True)["idea"].nunique()
    assert asked.tolist() == [st.instruments()["items"].sum()] * 4
    for name in answers.STUDIES:
        names = answers.table(name).drop(columns="probability").astype("str")
        assert (names["status"] == "valid").all()
        assert not names.stack().str.contains(" ").any()


def test_the_authors_ratio_is_that_of_an_anova_with_their_terms():
    rng = np.random.default_rng(1)
    shapes = [(9, 1, 1), (1, 7, 1), (9, 7, 1), (9, 1, 4), (1, 7, 4), (9, 7, 4)]
    y = sum(rng.normal(size=shape) for shape in shapes)
    levels = pd.MultiIndex.from_product(map(range, y.shape), names=["model", "idea", "elicitation"])
    study = st.Study.from_frame(levels.to_frame(index=False).assign(answer=y.ravel()), numeric=True)
    pairs, models = y.mean(axis=1, keepdims=True), y.mean(axis=(1, 2), keepdims=True)
    of_models = 28 * models.var(ddof=1)
    of_pairs = 7 * ((pairs - models - pairs.mean(axis=0) + y.mean()) ** 2).sum() / (8 * 3)
    residual = ((y - pairs - y.mean(axis=(0, 2), keepdims=True) + y.mean()) ** 2).sum() / (35 * 6)
    expected = ((of_pairs - residual) / 7) / ((of_models - of_pairs) / 28)
    assert moth_mfv.ratios(study)["their_terms"] == pytest.approx(expected)
