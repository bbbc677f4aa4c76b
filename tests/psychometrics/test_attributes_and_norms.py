"""Contrasts by attribute, and human norms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as s
from respondents import choice_chances, choices, scale_study, two_scales
from scipy import stats

import stability as st
from stability import InputError
from stability.games.design import GameDesign


@pytest.fixture
def study():
    """Two profiles, whose scores on s0 are 3 and 5 and on s1 are 4."""
    answers = np.array([[[[2, 4], [4, 4]], [[5, 5], [3, 5]]]])
    return scale_study(answers, deterministic=True)


@given(s.integers(0, 10**6))
@settings(max_examples=10)
def test_contrasts_are_welchs_and_least_squares(seed):
    rng = np.random.default_rng(seed)
    answers, age = two_scales(rng, 0, shape=(1, 16)), rng.integers(18, 80, 16)
    people = pd.DataFrame({"Persona": range(16), "gender": ["f", "M", "F", "m"] * 4, "age": age})
    table = st.contrasts(
        scale_study(answers, deterministic=True), people.sample(frac=1, random_state=seed)
    )
    gender, slope = table[table["measure"] == "s0"].itertuples()
    score = answers[0, :, 0].mean(axis=1)
    sign = 1 if gender.contrast.lower() == "m minus f" else -1
    first, second = (score[1::2], score[::2])[::sign]
    assert gender.estimate == gender.lower == pytest.approx(first.mean() - second.mean())
    interval = stats.ttest_ind(first, second).confidence_interval()  # Welch's, at equal sizes
    assert (gender.general_lower, gender.general_upper) == pytest.approx(interval)
    assert slope.estimate == pytest.approx(stats.linregress(age, score).slope)


def test_one_profile_a_side_does_not_generalise(study):
    row = st.contrasts(study, pd.DataFrame({"profile": [0, 1], "country": ["Peru", "UAE"]})).iloc[0]
    assert (row["contrast"], row["estimate"], row["upper"]) == ("UAE minus Peru", 2, 2)
    assert np.isnan(row["general_lower"])


def test_models_are_compared_on_the_profiles_they_share():
    answers = np.array([[2, 7], [3, np.nan]])[..., None, None].repeat(2, axis=3)
    table = st.contrasts(scale_study(answers), pd.DataFrame({"model": [0, 1], "size": ["a", "b"]}))
    assert list(table["estimate"]) == [1]


def test_a_contrast_in_a_game_is_not_one_in_the_liking_for_a_letter(upstream):
    rng, design = np.random.default_rng(1), GameDesign(st.load_instrument("moral_machine"))
    tastes = {"plain": ({}, -9), "letter": ({}, 9), "pets": ({("species", ""): 9}, 0)}
    frames = [choices(rng, design, choice_chances(design, *t), m) for m, t in tastes.items()]
    study = st.read(pd.concat(frames), instruments="moral_machine")
    kinds = {"likes B": ["no", "yes", ""], "likes pets": ["no", "", "yes"]}
    table = st.contrasts(study, pd.DataFrame({"model": list(tastes)} | kinds))
    species = table[table["measure"] == "species: animals"].set_index("attribute")
    assert list(species["estimate"]) == pytest.approx([0, 0.5], abs=0.02)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"name": [0, 1], "age": [1, 2]}, "needs one column 'model' or 'profile'"),
        ({"profile": [0], "age": [1]}, "no row for the profile '1'"),
        ({"profile": [0, 1, 1], "age": [1, 2, 3]}, "one row"),
        ({"profile": range(4), "age": [1, 2, 3, "old"]}, "mixes numbers with 'old'"),
        ({"profile": [0, 1], "age": [1, 1]}, "No attribute differs"),
    ],
)
def test_faulty_attributes(study, columns, message):
    with pytest.raises(InputError, match=message):
        st.contrasts(study, pd.DataFrame(columns))


def test_norms_by_hand(study, tmp_path):
    (tmp_path / "norms.csv").write_text(
        "Subscale;Profile;Mean;SD;N;Lowest;Highest\nS0;;1,5;0,5;25;0;3\ns1;1;3;;;;\nzeal;;3;;;;\n"
    )
    table = st.compare_with_norms(study, tmp_path / "norms.csv").sort_values(
        ["subscale", "profile"]
    )
    assert list(table["difference"][:3]) == [-1, 1, 1]
    first = table.iloc[0]
    assert (first["norm"], first["in_human_sds"]) == (4, -1)
    assert first["upper"] == pytest.approx(-1 + stats.t.ppf(0.975, 24) / 5)
    assert "no score" in table["note"].iloc[-1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"mean": [24]}, "off the scale"),
        ({"mean": [3], "country": ["Peru"]}, "These have .*'country'"),
        ({"mean": [3, 4]}, "twice"),
        ({"mean": [3], "n": ["1.250"]}, "whole n"),
        ({"mean": [3], "lowest": [0]}, "both lowest and highest"),
        ({"mean": [3], "instrument": ["other"]}, "No norm matches"),
    ],
)
def test_faulty_norms(study, columns, message):
    with pytest.raises(InputError, match=message):
        st.compare_with_norms(study, pd.DataFrame(columns).assign(subscale="s0"))


def test_raw_norms_are_not_compared_with_centred_scores():
    frame = pd.DataFrame({"idea": st.load_instrument("svs").ideas, "answer": np.arange(57) % 7})
    study = st.read(frame, instruments="svs")
    norms = pd.DataFrame({"subscale": ["power", "benevolence"], "mean": [2.3, 4.7]})
    with pytest.raises(InputError, match="look uncentred"):
        st.compare_with_norms(study, norms)
    assert len(st.compare_with_norms(study, norms, centre=False)) == 2


def test_muenkers_personas_meet_their_own_countries(upstream):
    table = st.compare_with_norms(st.load("muenker-mfq2"), "muenker-mfq2")
    assert table["profile"].nunique() == 19 and table["score"].notna().all()
    (row,) = table.query(
        "model == 'llama3.1:8b' and profile == 'Argentina' and subscale == 'care'"
    ).itertuples()
    assert (row.score, row.norm) == pytest.approx((4.84, 3.84), abs=0.005)
