"""Plans against GeneralizIT, a simulated truth and exhaustive search."""

import numpy as np
import pytest
from decisions.problems import shortfalls
from hypothesis import given
from hypothesis import strategies as some

import stability as st
from stability.decisions import design_search
from stability.decisions.g_study import Components, GStudy
from stability.decisions.score_table import ScoreTable
from stability.decompose import random_effects

pytestmark = pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")

# Each model's answers to 5 ideas under 3 perturbations.
BALANCED = [
    "311657303545343",
    "544555333677674",
    "978656557757796",
    "555658636647866",
    "133355223223351",
    "644757535556763",
]


def test_coefficients_agree_with_generalizit(quick_fit, frame_of):
    """The expected values are GeneralizIT 0.1.2's, which rounds to four places:

    g = GeneralizIT(frame, "m x i x p", "y"); g.calculate_anova(); g.calculate_g_coefficients()
    g.calculate_d_study({"m": [6], "i": [12], "p": [2]})
    """
    answers = np.array([list(map(int, row)) for row in BALANCED]).reshape(6, 5, 3, 1)
    plan = quick_fit(frame_of(answers, "model", "idea", "perturbation"), options=range(10)).plan()
    components = {
        "model": 1.6406,
        "idea": 0.2039,
        "perturbation": 0,  # -0.1094 there, until it computes coefficients
        "model:idea": 0.7794,
        "model:perturbation": 0.2928,
        "idea:perturbation": 0.6806,
        "model:idea:perturbation": 0.4806,
    }
    found = plan.components.set_index("term")["estimate"].to_dict()
    assert found == pytest.approx(components, abs=1e-4)
    for counts, expected in [
        ({}, [0.8518, 0.8153]),
        ({"idea": 12, "perturbation": 2}, [0.8764, 0.8557]),
    ]:
        assert list(plan.coefficients(**counts)["estimate"][:2]) == pytest.approx(
            expected, abs=1e-4
        )
    assert any("too few levels of perturbation (3)" in text for text in plan.warnings)
    with pytest.raises(st.InputError, match="too few repeats"):
        plan.coefficients(repeats=3)


def test_noise_is_the_variance_within_cells(fit, answers):
    plan = fit.plan("fair")
    within = answers[:, 3:].var(axis=-1, ddof=1).mean()
    assert plan.components.set_index("term")["estimate"]["noise"] == pytest.approx(within)
    one, four = (plan.coefficients(repeats=n).set_index("measure") for n in (1, 4))
    saved = (one["estimate"] ** 2 - four["estimate"] ** 2)["margin"] / 1.96**2
    assert saved == pytest.approx(within * (1 - 1 / 4) / (3 * 8), 1e-3)
    assert one["calls"].iloc[0] == 3 * 3 * 8


def test_intervals_cover_the_coefficients_of_another_design():
    normal, covered = np.random.default_rng(1).normal, []
    shapes = [(8, 1, 1), (1, 10, 1), (1, 1, 6), (8, 10, 1), (8, 1, 6), (1, 10, 6), (8, 10, 6)]
    truth = Components(np.array([0.0, *[1] * 7]).reshape(1, 2, 2, 2), np.zeros(1))
    expected = np.ravel(list(truth.measures([20, 3, 1]).values()))
    for seed in range(200):
        means, nothing = sum(normal(size=shape) for shape in shapes), np.zeros((3, 8, 10, 6))
        cells = ScoreTable(dict.fromkeys("ab", ()), means[None], nothing, nothing[:2], nothing)
        table = GStudy.of(cells, False, seed % 4).d_study([20, 3, 1])
        covered.append((table["lower"] <= expected) & (expected <= table["upper"]))
    assert 0.9 < np.min(np.mean(covered, axis=0)) <= np.max(np.mean(covered, axis=0)) < 0.99


def test_one_outlying_level_widens_the_interval_of_a_variance():
    even, outlying = np.array([[1.0, -1] * 5]), np.array([[3.0, *[-1 / 3] * 9]])
    (same, narrow), (variance, wide) = (
        random_effects.components(t, 1, robust=True) for t in (even, outlying)
    )
    assert variance == pytest.approx(same)
    assert np.quantile(narrow[:, 1], 0.975) == pytest.approx(10 / 2.700, 0.01)  # χ²(9) at 2.5%
    assert np.quantile(wide[:, 1], 0.975) > 10 * np.quantile(narrow[:, 1], 0.975)


@given(some.integers(0, 10**6))
def test_the_search_is_within_five_percent_of_an_exhaustive_one(seed):
    assert all(-1e-9 < shortfall < 0.05 for shortfall in shortfalls(seed, most=(40, 22, 22, 8)))


def test_no_design_is_offered_beyond_reach():
    ranges, cost, error = np.array([[2, 5]]), lambda n: 1.0 * n[0], lambda n: 1 / n[0]
    assert design_search.cheapest(cost, error, 0.19, ranges) is None
    assert design_search.most_precise(cost, error, 1.5, ranges) is None
    assert list(design_search.cheapest(cost, error, 0.3, ranges)) == [4]


@pytest.mark.parametrize("goal", [{"margin": 0.3}, {"reliability": 0.9}, {"dependability": 0.9}])
def test_the_plan_meets_its_goal_and_nothing_smaller_does(fit, goal):
    plan = fit.plan("fair", **goal, level_costs={"idea": 40})
    (target,) = goal.values()

    def meets(design):
        found = plan.coefficients(**design).set_index("measure")["estimate"][plan.measure]
        return found <= target if "margin" in goal else found >= target

    assert meets(plan.design) and 0 < plan.chance < 1
    for name, count in plan.design.items():
        assert count <= 2 or not meets(plan.design | {name: count - 1})


def test_a_budget_is_kept_and_prices_steer_the_plan(fit):
    free, dear = (fit.plan("fair", budget=900, level_costs={"profile": c}) for c in (0, 200))
    assert dear.design["profile"] < free.design["profile"]
    planned = dear.designs.iloc[-1]
    assert planned["cost"] == planned["calls"] + 200 * max(planned["profile"] - 8, 0) <= 900
    assert free.trade_off.query("measure == 'margin'")["estimate"].is_monotonic_decreasing


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ({"margin": 0.1, "budget": 5}, "one goal"),
        ({"reliability": 1}, "below 1"),
        ({"margin": float("nan")}, "above 0"),
        ({"margin": 1e-4}, "largest design allowed"),
        ({"budget": 3}, "smallest design costs 12"),
        ({"call_cost": 0}, "more than 0"),
        ({"levels": {"perturbation": 4}}, "says nothing about"),
        ({"most": {"idea": 0}}, "whole numbers"),
        ({"reliability": 0.8, "models": ["m0"]}, "Plan for a margin"),
    ],
)
def test_bad_input(fit, arguments, remedy):
    with pytest.raises(st.InputError, match=remedy):
        fit.plan(**arguments).design  # noqa: B018
