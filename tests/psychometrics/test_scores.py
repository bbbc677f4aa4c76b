import numpy as np
import pandas as pd
import pytest
from metrics.studies import covered, gridded, spelled, subscale
from scipy import stats
from shared_data import shared_file

from stability import Study, read
from stability.psychometrics.scores import scores

LIKERT = [1, 2, 3, 4, 5]


def score_of(frame, reverse=(), **settings):
    items = subscale(frame["idea"].unique(), reverse)
    return scores(Study.from_frame(frame, options=LIKERT, items=items, **settings))


def limits(table):
    return table[["lower", "upper"]].to_numpy().ravel()


def t_interval(values):
    return stats.ttest_1samp(values, 0).confidence_interval()


def test_conditions_and_items_weigh_equally_and_nothing_is_filled_in():
    frame = spelled({"ax": "11111111", "ay": "33", "bx": "12-", "cx": "--"})
    row = score_of(frame, reverse=["b"]).iloc[0].to_dict()
    assert row["estimate"] == pytest.approx((2 + 4.5) / 2)
    expected = {"subscale": "care", "model": "all", "profile": "all", "items": 2}
    assert expected.items() <= row.items()


def test_no_keys_or_no_order_gives_the_columns_alone():
    frame = spelled({"ax": "12"})
    for table in scores(Study.from_frame(frame)), score_of(frame, ordered=False):
        assert table.empty
        assert list(table) == list(score_of(frame))


def test_profile_facets_are_joined():
    frame = spelled({"aof": "1", "aym": "5"}, ["idea", "age", "gender"])
    table = score_of(frame, roles={"profile": ["age", "gender"]})
    assert table.set_index("profile")["estimate"].to_dict() == {"o|f": 1, "y|m": 5}
    assert set(table["basis"]) == {"none"}
    assert np.isnan(limits(table)).all()


def test_different_ranges_are_never_averaged():
    items = subscale("ab").assign(options=["1|2|3", "1|2|3|4|5|6|7"])
    table = scores(Study.from_frame(spelled({"ax": "3", "bx": "7"}), items=items))
    found = table.set_index("subscale")["estimate"].to_dict()
    assert found == {"care (1 to 3)": 3, "care (1 to 7)": 7}


def test_only_exact_cells_have_no_width():
    agreeing = spelled({"ax": "33333", "bx": "33333"})
    unseen = 1 - 0.025 ** (1 / 10)
    for frame, basis in (agreeing, "repeats"), (agreeing.assign(run=agreeing["repeat"]), "runs"):
        assert score_of(frame)["basis"].item() == basis
        assert limits(score_of(frame)) == pytest.approx([3 - unseen, 3 + unseen])
    exact = score_of(agreeing, deterministic=True)
    assert (exact["basis"].item(), *limits(exact)) == ("exact", 3, 3)
    stated = score_of(spelled({"ax": "15"}, probability=[0.25, 0.75]))
    assert (stated["basis"].item(), *limits(stated)) == ("exact", 4, 4)


def test_repeats_give_the_stratified_t_interval():
    table = score_of(spelled({"ax": "12345", "bx": "22344"}))
    margin = stats.t.ppf(0.975, 8) * np.sqrt((2.5 + 1) / 5) / 2
    assert limits(table) == pytest.approx([3 - margin, 3 + margin])


def test_runs_give_the_t_interval_of_the_runs_scores():
    answers = np.random.default_rng(0).integers(1, 6, (3, 2, 8))
    table = score_of(gridded(answers, ["idea", "perturbation", "run"]))
    assert limits(table) == pytest.approx(t_interval(answers.mean(axis=(0, 1))))


def test_runs_that_each_had_their_own_condition_are_compared_across_conditions():
    answers = np.random.default_rng(0).integers(1, 6, (3, 8))
    frame = gridded(answers, ["idea", "run"])
    table = score_of(frame.assign(perturbation=frame["run"]))
    assert limits(table) == pytest.approx(t_interval(answers.mean(axis=0)))


def test_one_run_without_repeats_falls_back_on_items():
    answers = np.array([2, 3, 3, 4, 5, 1, 3])
    table = score_of(gridded(answers, ["idea"]).assign(run=0))
    assert table["basis"].item() == "items"
    assert limits(table) == pytest.approx(t_interval(answers))


def general_limits(table):
    return table[["general_lower", "general_upper"]].to_numpy().ravel()


def test_the_interval_for_new_ideas_is_students_over_the_items():
    table = score_of(
        spelled({f"{idea}x": f"{n}" * 40 for idea, n in zip("abcde", "23344", strict=True)})
    )
    assert general_limits(table) == pytest.approx(t_interval([2, 3, 3, 4, 4]))
    assert np.ptp(limits(table)) < 0.05
    agreeing = score_of(spelled({f"{idea}x": "3" * 40 for idea in "abcde"}))
    assert general_limits(agreeing) == pytest.approx(3 + np.array([-1, 1]) * (1 - 0.025 ** (1 / 5)))


def test_templates_that_move_every_item_widen_it_but_not_a_centred_score(toml):
    shifts, items = np.array([0, 0, 1, 0, 1, 1]), np.array([2, 3, 3, 3])
    frame = gridded(items[:, None] + shifts, ["idea", "perturbation"])
    margins = [np.ptp(t_interval(values)) / 2 for values in (items, shifts)]
    found = general_limits(score_of(frame, deterministic=True))
    assert np.ptp(found) / 2 == pytest.approx(np.hypot(*margins))

    text = "items = ['0', '1', '2', '3']\noptions = [1, 2, 3, 4, 5]\ncentred = true\n"
    own = toml(text + "subscales = {pair = ['0', '1']}")
    both = (frame, frame[frame["perturbation"] == 0])
    varied, single = (scores(read(f, instruments=own, deterministic=True)) for f in both)
    assert general_limits(varied) == pytest.approx(general_limits(single))


def test_against_pandas_on_published_answers():
    frame = pd.read_parquet(
        shared_file("tidy/muenker-mfq2.parquet"), filters=[("model", "==", "llama3.1:8b")]
    ).astype("str")
    items = frame[["idea", "scale"]].drop_duplicates()
    table = scores(Study.from_frame(frame, options=LIKERT, items=items))
    means = frame.astype({"answer": float})
    for by in ["idea", "perturbation"], ["idea"], []:
        means = means.groupby(["scale", "profile", *by], as_index=False)["answer"].mean()
    found = table.set_index(["subscale", "profile"])["estimate"].to_dict()
    assert found == pytest.approx(means.set_index(["scale", "profile"])["answer"].to_dict())


@pytest.mark.parametrize(
    ("design", "run_sd", "least", "most"),
    [
        ("crossed runs", 0.7, 0.93, 0.975),
        ("nested runs", 0.7, 0.93, 0.975),
        ("runs ignored", 0.7, 0, 0.7),
        ("runs ignored", 0.0, 0.93, 0.975),
    ],
)
def test_coverage_with_a_shared_run_effect(design, run_sd, least, most):
    """Each of 1,000 models is one study: 8 items, 2 conditions, 6 runs, 10% non-answers."""
    rng = np.random.default_rng(6)
    centre = np.linspace(2, 4.5, 8)[:, None, None] + np.array([0, 0.5])[:, None]
    mood = rng.normal(0, run_sd, (1000, 1, 2 if design == "nested runs" else 1, 6))
    answers = np.rint(centre + mood + rng.normal(0, 0.7, (1000, 8, 2, 6))).clip(1, 5)
    answers[rng.random(answers.shape) < 0.1] = np.nan
    truth = 1 + sum(stats.norm.sf(k + 0.5, centre, np.hypot(run_sd, 0.7)) for k in range(1, 5))
    frame = gridded(answers, ["model", "idea", "perturbation", "repeat"])
    if design != "runs ignored":
        frame["run"] = frame["repeat"] + 6 * frame["perturbation"] * (design == "nested runs")
    coverage = covered(score_of(frame), truth.mean())
    print(f"= {design}, {run_sd=}: {coverage:.1%}")
    assert least <= coverage <= most
