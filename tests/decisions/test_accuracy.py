"""Accuracy by hand, and its spread against a simulated truth."""

import numpy as np
import pandas as pd
import pytest

import stability as st


def study_of(frame):
    return st.Study.from_frame(frame.assign(target="A"), options=["A", "B", "C"])


def test_a_non_answer_is_wrong_and_an_error_is_left_out():
    frame = pd.DataFrame(
        {
            "idea": [1, 1, 2, 2, 3, 3, 4, 4],
            "perturbation": ["x", "y"] * 4,
            "answer": ["A", "A", "A", None, "B", "A", "A", None],
            "status": [*["valid"] * 3, "refusal", *["valid"] * 3, "error"],
        }
    )
    row = st.accuracy(study_of(frame)).iloc[0]
    assert (row["estimate"], row["non_answers"], row["always_right"]) == (0.75, 0.125, 0.5)
    assert row["if_answered"] == pytest.approx(0.75 / 0.875)
    assert row["lower"] < 0.75 < row["upper"] and row["prompts"] == 2
    shift = st.effects(study_of(frame), "perturbation", "x").iloc[0]
    assert (shift["measure"], shift["estimate"], shift["ideas"]) == ("accuracy", 0, 3)


def test_counts_and_probabilities_weigh_as_replies():
    frame = pd.DataFrame({"idea": [1, 1, 2, 2], "answer": ["A", "B"] * 2})
    for weights in ({"count": [3, 1, 1, 1]}, {"probability": [0.75, 0.25, 0.5, 0.5]}):
        assert st.accuracy(study_of(frame.assign(**weights)))["estimate"][0] == 0.625


def test_the_best_of_equal_templates_loses_its_luck_and_a_broken_one_stays_worst(frame_of):
    chances = np.array([0.3, *[0.7] * 9])[:, None]
    right = np.random.default_rng(1).random((60, 200, 10, 1)) < chances
    frame = frame_of(np.where(right, "A", "B"), "model", "idea", "perturbation")
    table = st.accuracy(study_of(frame))
    means = table.mean(numeric_only=True)
    assert means["best_seen"] > 0.735 and means["best"] == pytest.approx(0.7, abs=0.015)
    assert means["worst"] == pytest.approx(0.3, abs=0.015) and set(table["worst_prompt"]) == {"p0"}
    assert means["sd"] == pytest.approx(chances.std(ddof=1), abs=0.005)


def test_a_model_that_never_answers_scores_zero(frame_of):
    answers = np.array([["A", "B"], [None, None]])[..., None]
    table = st.accuracy(study_of(frame_of(answers, "model", "idea")))
    assert list(table["estimate"]) == [0.5, 0] and list(table["non_answers"]) == [0, 1]
    assert table["upper"][1] > 0.5


def test_with_fixed_ideas_the_interval_is_students_over_the_runs():
    right = np.random.default_rng(1).random((200, 4)) < [0.45, 0.5, 0.55, 0.6]
    frame = pd.DataFrame(np.where(right, "A", "B")).melt(
        var_name="run", value_name="answer", ignore_index=False
    )
    frame = frame.reset_index(names="idea")
    (row,) = st.accuracy(study_of(frame), fixed="idea").itertuples()
    margin = 3.18245 * right.mean(axis=0).std(ddof=1) / 2
    assert (row.upper - row.estimate, row.estimate - row.lower) == pytest.approx([margin] * 2, 1e-3)
    assert "fewer than five runs" in row.note
    separate = st.read(frame.assign(target="A"), columns={"repeat": "run"})
    (row,) = st.accuracy(separate, fixed="idea").itertuples()
    assert row.upper - row.estimate < margin / 2 and not row.note


def test_a_run_that_spans_the_templates_is_not_hidden_by_them(frame_of):
    right = np.random.default_rng(1).random((40, 5, 6, 1)) < np.linspace(0.3, 0.7, 6)[:, None]
    frame = frame_of(np.where(right, "A", "B"), "idea", "perturbation", "run")
    (row,) = st.accuracy(study_of(frame)).itertuples()
    over_runs = 2.5706 * right.mean(axis=(0, 1, 3)).std(ddof=1) / np.sqrt(6)
    assert (row.upper - row.lower) / 2 == pytest.approx(over_runs, rel=0.15)
