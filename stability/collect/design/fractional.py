"""A balanced random fraction of a crossed design."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from random import Random

import numpy as np


def balanced_fraction(
    sizes: Sequence[int], ideas: int, share: float, chance: Random
) -> Iterator[np.ndarray]:
    """For each idea, its conditions: rows of level numbers, for facets of these sizes.

    Every idea gets as many, and no condition is used twice before all are used once. Among those
    left, the next is the one whose levels have been used least, by this idea and by all; and then
    whose pairs of levels this idea has used least.
    """
    conditions = np.indices(sizes).reshape(len(sizes), -1)
    total = conditions.shape[1]
    each = conditions_per_idea(total, share)
    used, levels_used = np.zeros(total), np.zeros(total)
    for _ in range(ideas):
        if each == total:
            yield conditions.T
            continue
        seen = np.array([chance.random() for _ in range(total)])  # below 1, so it breaks ties
        for _ in range(each):
            least_used = used == used[np.isfinite(seen)].min()
            pick = np.where(least_used, seen + total * levels_used, np.inf).argmin()
            same = conditions == conditions[:, [pick]]
            seen += total * same.sum(axis=0) + sum(a & b for a, b in combinations(same, 2))
            levels_used += same.sum(axis=0)
            seen[pick] = np.inf
            used[pick] += 1
        yield conditions.T[np.isinf(seen)]


def conditions_per_idea(total: int, share: float) -> int:
    return max(1, round(total * share))
