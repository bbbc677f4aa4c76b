"""Whatever uses scores gives the same for numbers as for options, and never scores "unsure"."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import stability as st
from stability.decisions.compare import Comparison
from stability.decisions.measure import choose_measure
from stability.decisions.measurements import measurements_of
from stability.decisions.plan import StudyPlan
from stability.spec.bound_model import BoundModel, ScaleKey
from stability.study.design.audit import audit_design


def measured(study, cells=None):
    """A complete study with repeats needs no draws."""
    cells = cells or study.blocks[0].scored(study.keys)
    design = audit_design(cells.levels, study.roles)
    model = BoundModel(st.load_spec("main-effects"), cells, design, ScaleKey("score"))
    measure = choose_measure(study, {"score": SimpleNamespace(model=model)}, None, None)
    return measurements_of(study, measure, None, seed=1)


ITEMS = pd.DataFrame({"idea": range(6), "subscale": "s", "reverse": [True, False] * 3})
TRAITS = pd.DataFrame({"profile": range(5), "age": [20, 30, 35, 50, 70]})
TABLES = {
    "scores": st.scores,
    "effects": lambda study: st.effects(study, "profile", 0).filter(regex="estimate|smallest"),
    "from the mean": lambda study: st.effects(study, "profile")[["estimate"]],
    "compare": lambda study: Comparison(measured(study)).scores.filter(regex="estimate|er$"),
    "plan": lambda study: StudyPlan(measured(study)).components,
    "runs": st.run_dependence,
    "shares": lambda study: st.attribute_shares(study, TRAITS),
    "contrasts": lambda study: st.contrasts(study, TRAITS),
}


@pytest.fixture(scope="module")
def answers():
    levels = [["a", "b"], range(6), range(5), range(3)]
    frame = pd.MultiIndex.from_product(levels, names=["model", "idea", "profile", "run"])
    frame = frame.to_frame(index=False)
    return frame.assign(answer=np.random.default_rng(1).binomial(6, 0.2 + frame["profile"] / 8) + 1)


@pytest.mark.parametrize("table", TABLES)
def test_the_kind_of_answer_does_not_change_a_score(answers, table):
    expected = TABLES[table](st.Study.from_frame(answers, options="1..7", items=ITEMS))
    unsure = answers.sample(40, random_state=1).assign(answer="unsure")
    for numeric in (False, True):
        study = st.Study.from_frame(
            pd.concat([answers, unsure]),
            options="1..7",
            numeric=numeric,
            off_scale=["unsure"],
            items=ITEMS,
        )
        pd.testing.assert_frame_equal(TABLES[table](study), expected)


def test_mixed_scales_are_compared_on_a_common_range(answers):
    items = ITEMS.assign(options=["1..7", "10|20|30|40|50|60|70"] * 3)
    mixed = answers.assign(answer=answers["answer"] * 10 ** (answers["idea"] % 2))
    study = st.Study.from_frame(mixed, items=items)
    found = Comparison(measured(study, study.pooled["score"].cells), ["idea", "profile"])
    plain = st.Study.from_frame(answers, options="1..7", items=ITEMS)
    expected = Comparison(measured(plain), ["idea", "profile"])
    limits = ["estimate", "lower", "upper"]
    pd.testing.assert_frame_equal(1 + 6 * found.scores[limits], expected.scores[limits])


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_trait_that_spans_two_scales_is_one_trait_and_its_empty_cells_are_filled(answers):
    items = ITEMS.assign(options=["1..7", "10|20|30|40|50|60|70"] * 3)
    whole = st.Study.from_frame(answers, options="1..7", items=ITEMS)
    mixed = answers.assign(answer=answers["answer"] * 10 ** (answers["idea"] % 2))
    study = st.Study.from_frame(mixed.query("idea > 0 or profile > 0"), items=items)
    fit = st.fit(study, "main-effects", scale="score", budget=10, progress=False)
    assert set(st.score_decomposition(fit)["scale"]) == {"score[all questions]"}
    found, expected = fit.compare("s").scores, Comparison(measured(whole)).scores
    assert found["imputed"].tolist() == pytest.approx([1 / 30] * 2)
    # The filled cell is a thirtieth of the score. Its mirrored answers are known, and its
    # prediction from main effects lies within 1.5 points of the middle, whatever they were.
    own = 8 - answers.query("idea == 0 and profile == 0").groupby("model")["answer"].mean()
    filled = own.to_numpy() + 30 * (1 + 6 * found["estimate"] - expected["estimate"])
    np.testing.assert_allclose(filled, 4, atol=1.5)


def test_a_refusal_has_no_worst_case_on_a_scale_without_ends(answers):
    declined = answers.assign(answer=answers["answer"].mask(answers.index == 0))
    scores = Comparison(measured(st.Study.from_frame(declined, numeric=True))).scores
    assert scores["worst_high"].tolist() == [np.inf, scores["estimate"][1]]
    assert np.isfinite(scores[["lower", "upper"]]).all(axis=None)


def test_an_effect_on_amounts_has_students_interval():
    amounts = np.array([[10.5, 12], [200, 204.5], [31, 34], [7, 10]])
    frame = pd.DataFrame(amounts).melt(var_name="profile", value_name="answer", ignore_index=False)
    study = st.Study.from_frame(frame.reset_index(names="idea"), numeric=True)
    (row,) = st.effects(study, "profile", 0).itertuples()
    margin = 3.18245 * np.std([1.5, 4.5, 3, 3], ddof=1) / 2
    assert (row.estimate, row.lower, row.upper) == pytest.approx((3, 3 - margin, 3 + margin), 1e-4)
    assert row.smallest == pytest.approx(0.2 * np.sqrt(amounts.var(axis=1).mean()))
    with pytest.raises(st.InputError, match="any numbers"):
        st.effects(study, "profile", measure="distance")


def test_an_answer_off_the_scale_has_a_rate():
    frame = pd.DataFrame({"profile": list("aabb"), "answer": [1.5, 2, "unsure", 3]})
    study = st.Study.from_frame(frame, numeric=True, off_scale=["unsure"])
    assert st.effects(study, "profile", "a", option="unsure")["estimate"].item() == 0.5
    assert st.effects(study, "profile", "a")["estimate"].item() == 1.25


def test_people_who_are_unsure_differ_in_category_only():
    rows = pd.DataFrame({"idea": "q", "answer": [1, 2, 3, "unsure"]})
    study = st.Study.from_frame(
        rows.assign(probability=[0.2, 0.3, 0.5, 0]), options="1..3", off_scale=["unsure"]
    )
    table = st.alignment(study, rows.assign(probability=[0.1, 0.15, 0.25, 0.5]))
    found = dict(zip(table["measure"], table["estimate"], strict=True))
    assert found["wasserstein"] == pytest.approx(0)
    assert (found["total_variation"], found["spread_ratio"]) == pytest.approx((0.5, 1))
