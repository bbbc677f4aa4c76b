"""The bias correction. Run with -rP to see the measured biases."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import entropy

from stability.metrics.entropy import (
    Contrasts,
    corrected_consistency,
    corrected_entropy,
    corrected_mixture_entropy,
    corrected_robustness,
    plug_in_consistency,
    plug_in_robustness,
)

REPEATS, DRAWS = 5, 20_000
RESPONDERS = {
    "coin 0.5": [0.5, 0.5],
    "coin 0.75": [0.75, 0.25],
    "coin 0.9": [0.9, 0.1],
    "six equal": [1 / 6] * 6,
    "six skewed": [0.6, 0.2, 0.1, 0.05, 0.03, 0.02],
}


def shares(answers):
    return np.bincount(answers, minlength=4) / len(answers)


def mean_subset_entropy(answers, size):
    return np.mean([entropy(shares(kept), base=2) for kept in combinations(answers, size)])


def test_entropy_by_hand():
    p = np.array([[0.5, 0.5], [2 / 3, 1 / 3], [1, 0], [0.5, 0.5]])
    two_to_one = (9 * (np.log2(3) - 2 / 3) - 8 * 2 / 3) / 2
    assert corrected_entropy(p, np.array([2, 3, 5, 0])) == pytest.approx([2, two_to_one, 0, 1])


@pytest.mark.parametrize("answers", [(0, 1, 2), (0, 0, 0, 0, 1), (0, 0, 1, 1, 1, 2, 3)])
def test_entropy_equals_leaving_answers_out_one_by_one(answers):
    n = len(answers)
    sizes = np.array([n, n - 1, n - 2])
    entropies = [mean_subset_entropy(answers, size) for size in sizes]
    at_infinity = np.polyfit(1 / sizes, entropies, 2)[-1]
    assert corrected_entropy(shares(answers)[None], np.array([n])) == pytest.approx([at_infinity])


def test_mixture_equals_leaving_answers_out_one_by_one():
    sampled, exact = [(0, 0, 1), (1, 2, 2, 3, 3), (1, 1)], [0.1, 0.2, 0.3, 0.4]
    p = np.array([*map(shares, sampled), exact])
    expected = plug_in = entropy(p.mean(axis=0), base=2)
    for level, answers in enumerate(sampled):
        others = p.sum(axis=0) - p[level]
        kept = combinations(answers, len(answers) - 1)
        less_one = np.mean([entropy(others + shares(rest), base=2) for rest in kept])
        expected += (len(answers) - 1) * (plug_in - less_one)
    contrasts = Contrasts(np.arange(4), np.array([4]))
    found = corrected_mixture_entropy(p, np.array([3, 5, 2, 0]), contrasts)
    assert found == pytest.approx([expected])


@pytest.mark.parametrize("size", [10**4, 10**6, 10**9])
def test_huge_counts_need_no_correction(size):
    found = corrected_entropy(np.array([[0.3, 0.7]]), np.array([size]))
    assert found == pytest.approx([entropy([0.3, 0.7], base=2)], abs=1e-4)


@pytest.mark.parametrize("name", RESPONDERS)
def test_consistency_bias_with_five_repeats(name):
    p = RESPONDERS[name]
    seen = np.random.default_rng(1).multinomial(REPEATS, p, DRAWS) / REPEATS
    truth = 1 - entropy(p, base=len(p))
    bias = corrected_consistency(seen, np.full(DRAWS, REPEATS)).mean() - truth
    print(f"= {name}: {bias:+.3f} (plug-in {plug_in_consistency(seen).mean() - truth:+.3f})")
    assert abs(bias) < 0.08


@pytest.mark.parametrize("levels", [2, 3, 6])
@pytest.mark.parametrize("differ", [False, True])
@pytest.mark.parametrize("name", RESPONDERS)
def test_robustness_bias_with_five_repeats(name, differ, levels):
    p = np.tile(RESPONDERS[name], (levels, 1))
    options = p.shape[1]
    if differ:  # each level moves half of its answers to a favourite option
        p = (p + np.eye(options)[np.arange(levels) % options]) / 2
    gap = entropy(p.mean(axis=0)) - entropy(p, axis=1).mean()
    truth = 1 - gap / np.log(min(options, levels))
    counts = np.random.default_rng(2).multinomial(REPEATS, p, (DRAWS, levels))
    seen = counts.reshape(-1, options) / REPEATS
    contrasts = Contrasts(np.arange(len(seen)), np.full(DRAWS, levels))
    bias = corrected_robustness(seen, np.full(len(seen), REPEATS), contrasts).mean() - truth
    plug_in = plug_in_robustness(seen, contrasts).mean() - truth
    print(f"= {name}, {differ=}, {levels=}: {bias:+.3f} (plug-in {plug_in:+.3f})")
    assert abs(bias) < 0.08
