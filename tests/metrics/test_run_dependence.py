import numpy as np
import pytest
from metrics.studies import covered, gridded, spelled, subscale

from stability import Study
from stability.metrics.run_dependence import run_dependence

AXES = ["model", "idea", "run"]


def dependence_of(cells, **settings):
    frame = spelled(cells, ["idea"]).rename(columns={"repeat": "run"})
    return run_dependence(Study.from_frame(frame, options=[1, 2, 3], **settings)).iloc[0]


@pytest.mark.parametrize("ordered", [True, False])
def test_items_that_copy_each_other_count_as_one(ordered):
    row = dependence_of(dict.fromkeys("abcde", "123123"), ordered=ordered)
    assert (row["design_effect"], row["runs"], row["dependent"]) == (pytest.approx(5), 6, True)


def test_reverse_keys_are_flipped_first():
    cells = {"a": "1313", "b": "3131"}
    assert dependence_of(cells)["design_effect"] == 0
    assert dependence_of(cells, items=subscale("ab", ["b"]))["design_effect"] == pytest.approx(2)


def test_it_is_the_variance_of_totals_over_the_total_of_variances():
    answers = np.random.default_rng(0).integers(1, 6, (1, 7, 9))
    found = run_dependence(Study.from_frame(gridded(answers, AXES)))["design_effect"].item()
    assert found == pytest.approx(answers[0].sum(axis=0).var() / answers[0].var(axis=1).sum())


@pytest.mark.parametrize("cells", [{"a": "111", "b": "222"}, {"a": "1", "b": "2"}])
def test_nothing_is_claimed_without_variation_between_runs(cells):
    row = dependence_of(cells)
    assert np.isnan(row["design_effect"])
    assert not row["dependent"]


def test_no_run_column_gives_no_rows():
    assert run_dependence(Study.from_frame(spelled({"ax": "12"}))).empty


def test_profiles_do_not_share_their_runs():
    frame = spelled({"ax": "13", "ay": "13"}, ["idea", "profile"])
    row = run_dependence(Study.from_frame(frame.assign(run=frame["repeat"]))).iloc[0]
    assert (row["design_effect"], row["runs"]) == (pytest.approx(1), 4)


@pytest.mark.parametrize(
    ("p", "runs", "ordered"),
    [
        ([0.1, 0.2, 0.4, 0.2, 0.1], 3, True),
        ([0.1, 0.2, 0.4, 0.2, 0.1], 10, True),
        ([0.5, 0.3, 0.2], 10, False),
        ([0.992, 0.008], 40, True),  # a chance coincidence of two rare answers is not dependence
    ],
)
def test_false_alarms(p, runs, ordered):
    rng = np.random.default_rng(7)
    frame = gridded(rng.choice(len(p), (1000, 12, runs), p=p), AXES)
    frame = frame.sample(frac=0.9, random_state=0)
    table = run_dependence(Study.from_frame(frame, options=range(len(p)), ordered=ordered))
    print(f"= {p=} {runs=}: {table['dependent'].mean():.1%}")
    assert table["dependent"].mean() <= 0.035  # 2.5% and two Monte Carlo errors
    assert table["design_effect"].mean() == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize("ordered", [True, False])
def test_it_recovers_a_known_design_effect(ordered):
    """Answers copy their run's favourite with chance 0.5, so any two have correlation 0.25."""
    rng = np.random.default_rng(8)
    shape = 1000, 12, 20
    favourite = rng.integers(3, size=(1000, 1, 20))
    answers = np.where(rng.random(shape) < 0.5, favourite, rng.integers(3, size=shape))
    table = run_dependence(Study.from_frame(gridded(answers, AXES), ordered=ordered))
    truth = 1 + 11 * 0.25
    power, coverage = table["dependent"].mean(), covered(table, truth)
    print(f"= {ordered=}: fires {power:.1%}, covers {coverage:.1%}")
    assert table["design_effect"].mean() == pytest.approx(truth, rel=0.05)
    assert power > 0.9
    assert coverage > 0.93
