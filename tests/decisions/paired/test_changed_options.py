"""Perturbations that add or remove an option, worked by hand."""

import pandas as pd
import pytest

import stability as st
from stability.decisions.paired import overview

FOUR = {"never": 2, "rarely": 4, "often": 2, "always": 2}
FIVE = {"never": 2, "rarely": 1, "sometimes": 4, "often": 1, "always": 2}


def study_of(**counts):
    rows = [
        (idea, level, answer, n)
        for idea in "ab"
        for level, own in counts.items()
        for answer, n in own.items()
    ]
    items = pd.DataFrame({"perturbation": list(counts), "options": map(list, counts.values())})
    frame = pd.DataFrame(rows, columns=["idea", "perturbation", "answer", "count"])
    return st.Study.from_frame(frame, items=items, ordered=True)


def test_a_midpoint_is_compared_on_the_shared_options_and_its_answers_are_traced():
    study = study_of(plain=FOUR, middle=FIVE)
    effect = st.effects(study, "perturbation", "plain").iloc[0]
    assert effect["estimate"] == pytest.approx((2 + 2 + 3 + 8) / 6 - 2.4)
    assert "options that both levels have" in effect["note"]
    shifts = st.option_shifts(study, "perturbation", "plain").set_index("option")
    assert list(shifts["estimate"]) == pytest.approx([0, -0.3, 0.4, -0.1, 0])
    assert list(shifts["share"].dropna()) == pytest.approx([0, 0.75, 0.25, 0])
    back = st.option_shifts(study, "perturbation", "middle").set_index("option")
    assert back["change"]["sometimes"] == "removed" and back["share"]["rarely"] == pytest.approx(
        0.75
    )


def test_a_rate_is_among_the_shared_options():
    study = study_of(plain=FOUR, middle=FIVE)
    assert st.effects(study, "perturbation", "plain", option="never")["estimate"][
        0
    ] == pytest.approx(1 / 3 - 0.2)
    with pytest.raises(st.InputError, match="No two cells"):
        st.effects(study, "perturbation", "plain", option="sometimes")
    with pytest.raises(st.InputError, match="Name a reference level"):
        st.effects(study, "perturbation")


def test_numbers_are_matched_only_if_the_scales_end_alike():
    def numbered(*labels):
        return dict(zip(labels, FOUR.values(), strict=True))

    five = dict(zip("12345", FIVE.values(), strict=True))
    study = study_of(five=five, gap=numbered(*"1245"), short=numbered(*"1234"))
    table = st.effects(study, "perturbation", "five").set_index("level")
    assert table["estimate"]["gap"] == pytest.approx(2.8 - 3)
    assert pd.isna(table["estimate"]["short"]) and "end alike" in table["note"]["short"]


def test_the_report_finds_a_reference_where_options_change():
    study = study_of(a=FOUR, b=FOUR, c=FIVE)
    assert set(overview.usual_effects(study)["against"]) == {"a"}
    assert set(overview.usual_option_shifts(study)["level"]) == {"c"}
    assert set(overview.usual_effects(study_of(a=FOUR, original=FIVE))["against"]) == {"original"}
