from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

from stability import InputError
from stability.metrics.entropy import (
    Contrasts,
    agreement_of,
    contrasts_of,
    divergence,
    plug_in_consistency,
    plug_in_robustness,
)


def one_set(levels):
    return Contrasts(np.arange(levels), np.array([levels]))


def test_consistency_by_hand():
    p = np.array([[1, 0, 0, 0], [0.5, 0.5, 0, 0], [0.5, 0.25, 0.25, 0], [0.25] * 4])
    assert plug_in_consistency(p) == pytest.approx([1, 0.5, 0.25, 0])


@pytest.mark.parametrize(
    ("p", "robust", "agree"),
    [
        ([[0.5, 0.5], [0.5, 0.5]], 1, 0.5),
        ([[1, 0, 0], [0, 1, 0]], 0, 0),  # Z < K
        ([[1, 0], [1, 0], [0, 1], [0, 1]], 0, 1 / 3),  # K < Z
        ([[0.5, 0.5, 0], [0, 0.5, 0.5]], 0.5, 0.25),
    ],
)
def test_robustness_and_agreement_by_hand(p, robust, agree):
    assert plug_in_robustness(np.array(p), one_set(len(p))) == pytest.approx([robust])
    assert agreement_of(np.array(p), one_set(len(p))) == pytest.approx([agree])


@pytest.mark.parametrize(
    "p",
    [np.array([[0.30001, 0.69999], [0.3, 0.7]], np.float32), np.array([[0, 1], [5e-324, 1]])],
)
def test_near_equal_distributions_have_a_tiny_divergence(p):
    assert 0 <= divergence(p, one_set(2))[0] < 1e-8


def test_against_scipy_and_a_loop_over_pairs():
    p = np.random.default_rng(0).dirichlet([0.5] * 5, 4)
    assert plug_in_consistency(p) == pytest.approx(1 - entropy(p, axis=1, base=5))
    assert divergence(p, one_set(2))[0] == pytest.approx(jensenshannon(p[0], p[1], base=2) ** 2)
    pairs = [a @ b for a, b in combinations(p, 2)]
    assert agreement_of(p, one_set(4))[0] == pytest.approx(np.mean(pairs))


def test_contrasts_hold_all_else_fixed_and_need_two_levels():
    levels = pd.DataFrame({"idea": list("abcaca"), "form": list("xxxyyz")}, dtype="category")
    contrasts = contrasts_of(levels, "form")
    assert contrasts.members.tolist() == [0, 3, 5, 2, 4]
    assert contrasts.sizes.tolist() == [3, 2]
    assert contrasts.first_cell.tolist() == [0, 2]
    assert contrasts_of(levels, ["idea", "form"]).sizes.tolist() == [6]
    with pytest.raises(InputError, match="'order' is not a facet"):
        contrasts_of(levels, "order")
