import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as s
from respondents import (
    LIKERT,
    likert_chances,
    opinions,
    personas,
    repeated,
    scale_frame,
    scale_study,
    true_attribute_shares,
)

import stability as st
from stability.psychometrics.attributes.shares import LEFT_OUT, NO_EFFECT, TOO_FEW, WITH_NOISE

FIGURES = ["estimate", "lower", "upper", "alone"]


def shares_of(table, measure="all questions"):
    rows = table[table["measure"] == measure]
    return rows[rows["model"] == rows["model"].iloc[0]].set_index("attribute")


def asked(seed, n, repeats=3, models=1, **effects):
    rng = np.random.default_rng(seed)
    people = personas(rng, n)
    return scale_frame(repeated(rng, opinions(rng, people, models, **effects), repeats)), people


def mean_square(y, *columns):
    x = np.column_stack([np.ones(len(y)), *columns])
    fit, _, rank, _ = np.linalg.lstsq(x, y)
    return ((y - x @ fit) ** 2).sum() / (len(y) - rank)


def test_half_of_the_personas_variance_in_opposite_directions_is_recovered_without_keys():
    frame, people = asked(1, 400)
    rng = np.random.default_rng(2)
    population = personas(rng, 20_000)
    means = likert_chances(opinions(rng, population, 1)[0, :, 0]) @ LIKERT
    assert true_attribute_shares(population, means)["all attributes"] == pytest.approx(
        0.5, abs=0.01
    )

    study = st.read(frame, options=LIKERT)
    found = shares_of(st.attribute_shares(study, people))
    assert found["alone"]["party"] == pytest.approx(0.5, abs=0.06)
    assert found["lower"]["all attributes"] < 0.5 < found["upper"]["all attributes"]
    # Age only goes with party, and so explains nothing once that is allowed for.
    assert found["alone"]["age"] > 0.08 and found["upper"]["age"] < 0.02
    signs = np.sign(st.contrasts(study, people).query("attribute == 'party'")["adjusted"])
    assert list(signs) == [1, -1] * 3


def test_a_subscale_counts_its_keys():
    frame, people = asked(1, 100)
    for reverse, low, high in ([], 0, 0.1), (["s0_1", "s0_3", "s0_5"], 0.8, 1):
        table = st.attribute_shares(scale_study(frame, reverse), people)
        assert low <= shares_of(table, "s0")["estimate"]["all attributes"] < high


@given(s.integers(0, 10**6))
@settings(max_examples=8)
def test_shares_are_those_of_separate_regressions_whatever_the_gaps_order_and_units(seed):
    frame, people = asked(seed, 30, party=1, age=0.6)
    frame = frame.merge(
        frame[["idea", "profile"]].drop_duplicates().sample(frac=0.85, random_state=seed)
    )
    total = added = 0
    for _, rows in frame.groupby("idea"):
        cells = rows.groupby("profile")["answer"].agg(["mean", "sem"]).join(people)
        y, party, age = cells["mean"], cells["party"], cells["age"]
        total += mean_square(y) - (cells["sem"] ** 2).mean()
        added += mean_square(y, party) - mean_square(y, party, age)
    people = people.drop(columns="sign").assign(age=people["age"] * 1e9)[::-1]
    table = st.attribute_shares(st.read(frame[::-1], options=LIKERT), people)
    assert shares_of(table)["estimate"]["age"] == pytest.approx(max(added / total, 0), abs=1e-8)


@pytest.mark.parametrize("facet", ["model", "idea", "perturbation", "template"])
def test_any_facet_can_have_attributes(facet):
    frame, people = asked(1, 20)
    expected = shares_of(st.attribute_shares(st.read(frame, options=LIKERT), people))[FIGURES]
    names = {"profile": facet, "idea": "elicitation" if facet == "idea" else "idea"}
    roles = {"perturbation": ["template"]} if facet == "template" else {}
    study = st.read(frame.drop(columns="model").rename(columns=names), options=LIKERT, roles=roles)
    people = people.rename(columns=names)
    pd.testing.assert_frame_equal(shares_of(st.attribute_shares(study, people))[FIGURES], expected)
    assert set(st.contrasts(study, people)["units"]) == {20}


def test_paraphrases_are_compared_within_their_question():
    frame, people = asked(1, 8, party=0)
    frame["perturbation"] = frame["idea"] + "/" + frame.pop("profile").astype("str")
    wordings = frame[["perturbation", "idea"]].drop_duplicates()
    # Length follows the question, and so the answer, but makes no difference within one.
    length = 50 * wordings.pop("idea").str[-1].astype(int) + np.tile(people["age"] / 50, 6)
    table = st.attribute_shares(scale_study(frame), wordings.assign(length=length))
    assert shares_of(table)["estimate"]["length"] < 0.15 and "s0" not in set(table["measure"])


def test_two_unordered_options_count_as_their_rate():
    frame, people = asked(1, 40)
    frame["answer"] = np.where(frame["answer"] > 4, "yes", "no")
    nominal, ordered = (st.read(frame, options=["no", "yes"], ordered=o) for o in (False, True))
    pd.testing.assert_frame_equal(*(st.attribute_shares(own, people) for own in (nominal, ordered)))
    assert st.contrasts(nominal, people).empty


def test_what_cannot_be_estimated_says_why():
    frame, people = asked(1, 20, repeats=1)
    study = scale_study(frame)
    notes = shares_of(st.attribute_shares(study, people.assign(name=list("abcdefghijklmnopqrst"))))
    assert (notes["note"]["party"], len(notes)) == (WITH_NOISE, 4)
    few = st.attribute_shares(study.select(profile=range(4)), people)
    assert set(few["note"]) == {LEFT_OUT, TOO_FEW}
    noise = scale_study(np.random.default_rng(1).integers(1, 8, (1, 20, 1, 6, 5)))
    assert set(shares_of(st.attribute_shares(noise, people))["note"]) == {NO_EFFECT}


def test_tables_of_one_facet_are_adjusted_for_each_other():
    frame, people = asked(1, 30)
    study, apart = scale_study(frame), [people[["profile", n]] for n in ("party", "age", "sign")]
    for function in st.attribute_shares, st.contrasts:
        pd.testing.assert_frame_equal(function(study, apart), function(study, people))
    with pytest.raises(st.InputError, match="attributes are of 'elicitation'"):
        st.attribute_shares(study, people.rename(columns={"profile": "elicitation"}))


def test_the_adjusted_contrast_is_that_of_multiple_regression_with_hc2():
    frame, people = asked(1, 200, age=0.4)
    y = frame.groupby("profile")["answer"].mean().to_numpy()
    x = np.column_stack([np.ones(200), people[["party", "age"]]])
    weights = np.linalg.pinv(x)
    residuals, leverage = y - x @ weights @ y, np.diag(x @ weights)
    error = np.sqrt(weights[2] ** 2 @ (residuals**2 / (1 - leverage)))
    row = st.contrasts(scale_study(frame), people.drop(columns="sign")).iloc[1]
    assert row["adjusted"] == pytest.approx(weights[2] @ y)
    assert row["adjusted_upper"] - row["adjusted"] == pytest.approx(1.98 * error, rel=0.01)
