"""Fits of numbers, of long scales, and of surveys with mixed scales."""

import numpy as np
import pandas as pd
import pytest
from designs import crossed, random_numbers, shares_of

import stability as st
from stability.spec.bind import bind


@pytest.fixture(scope="module")
def offers():
    return st.fit(random_numbers(crossed(model=3, idea=8, profile=5)), progress=False)


def test_shares_of_skewed_numbers_agree_with_the_moments(offers):
    shares = offers.decomposition()
    assert offers.converged
    assert set(shares["scale"]) == {"score"}
    np.testing.assert_allclose(shares["mean"], shares["moments"], atol=0.02)


def test_each_model_has_its_own_noise(offers):
    table = offers.per_model().query("term == 'noise'")
    answers = offers.study.answers.astype({"answer": float})
    own = answers.groupby(["model", "idea", "profile"])["answer"].var().groupby("model").mean()
    assert own.max() > 4 * own.min()
    np.testing.assert_allclose(table["mean"] * table["variance"], own, rtol=0.15)


def test_the_unit_and_the_origin_of_numbers_change_no_share(offers):
    answers = offers.study.answers[["model", "idea", "profile", "answer"]].astype({"answer": float})
    cents = st.Study.from_frame(answers.eval("answer = 100 * answer + 1e7"), numeric=True)
    found = st.fit(cents, progress=False).decomposition()
    np.testing.assert_allclose(found["mean"], offers.decomposition()["mean"], atol=0.01)


def test_a_fit_of_numbers_has_every_table_and_survives_saving(offers, tmp_path):
    offers.save(tmp_path / "fit.nc")
    again = st.load_fit(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.decomposition(), offers.decomposition())
    assert len(again.compare().scores) == 3
    assert again.triage().empty
    assert set(again.checks()["statistic"]) >= {"mean answer", "variance across profile"}
    assert again.generalised()["mean"].sum() == pytest.approx(1)
    assert again.idata["score"]["posterior_predictive"].sizes["reply"] == 120


def test_a_model_that_always_gives_one_number_does_not_break_the_fit():
    study = random_numbers(crossed(model=3, idea=8, profile=5))
    answers = study.answers[["model", "idea", "profile", "answer"]].astype({"answer": float})
    answers.loc[answers["model"] == "m0", "answer"] = 50
    fit = st.fit(st.Study.from_frame(answers, numeric=True), progress=False)
    assert fit.converged
    np.testing.assert_allclose(*fit.decomposition()[["mean", "moments"]].T.to_numpy(), atol=0.02)


def test_a_long_scale_is_fitted_as_numbers_unless_categories_are_asked_for():
    cells = crossed(model=2, idea=3, repeat=2)
    study = st.Study.from_frame(cells.assign(answer=np.arange(12) * 7), options="0..100")
    families = {
        scale: {label: own.family for label, own in bind(st.Spec(), study, scale).models.items()}
        for scale in (None, "both")
    }
    assert families[None] == {"score": "normal"}
    assert families["both"] == {"category": "multinomial", "score": "normal"}


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_survey_with_mixed_scales_gets_one_decomposition():
    rng, rows = np.random.default_rng(0), crossed(model=3, idea=6, profile=4, repeat=20)
    points = rows["idea"].map(lambda idea: 4 if idea < "i4" else 2)
    leaning = rows["model"].map({"m0": 0.2, "m1": 0.5, "m2": 0.7})
    answer = pd.Series(1 + rng.binomial(points - 1, leaning)).astype(str)
    unsure = (points == 4) & (rng.random(len(rows)) < 0.1)
    items = pd.DataFrame(
        {
            "idea": rows["idea"].unique(),
            "options": ["1|2|3|4|Unsure"] * 4 + ["1|2"] * 2,
            "off_scale": ["Unsure"] * 4 + [None] * 2,
            "ordered": True,
        }
    )
    study = st.Study.from_frame(rows.assign(answer=answer.mask(unsure, "Unsure")), items=items)
    table = st.fit(study, budget=100, progress=False).decomposition()
    assert list(table["scale"].unique()[:2]) == ["score[all questions]", "category[all questions]"]
    for scale in table["scale"].unique()[:2]:
        shares = shares_of(table, scale)
        np.testing.assert_allclose(shares["mean"], shares["moments"], atol=0.03)
    assert "idea" not in shares.index
