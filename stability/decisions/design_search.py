"""The best whole numbers of levels, when more levels cost more and leave less error.

A design is a column of counts, one for each facet. The search refines a geometric grid around its
best point. One count is solved for by bisection instead, and each facet is tried in that role.
"""

from collections.abc import Callable

import numpy as np

type Criterion = Callable[[np.ndarray], np.ndarray]

GRID_POINTS = 4000
_ROUNDS = 5


def cheapest(
    cost: Criterion, error: Criterion, limit: float, ranges: np.ndarray
) -> np.ndarray | None:
    """The design of least cost whose error is within `limit`. `ranges` is (count, 2)."""
    return _search(cost, lambda designs: error(designs) <= limit, ranges, safe_end=1)


def most_precise(
    cost: Criterion, error: Criterion, budget: float, ranges: np.ndarray
) -> np.ndarray | None:
    """The design of least error within the budget, without levels that would not reduce it."""
    best = _search(error, lambda designs: cost(designs) <= budget, ranges, safe_end=0)
    if best is None:
        return None
    no_larger = np.column_stack([ranges[:, 0], best])
    return cheapest(cost, error, error(best[:, None])[0] * (1 + 1e-9), no_larger)


def _search(
    objective: Criterion, allowed: Criterion, ranges: np.ndarray, safe_end: int
) -> np.ndarray | None:
    """If any design is allowed, so is the one with every count at the `safe_end` of its range."""
    safest = ranges[:, safe_end]
    if not allowed(safest[:, None])[0]:
        return None
    free = np.flatnonzero(np.ptp(ranges, axis=1)).tolist()
    points = max(3, int(GRID_POINTS ** (1 / max(1, len(free) - 1))))
    found = [_refine(objective, allowed, ranges, safe_end, solved, points) for solved in free]
    designs = np.column_stack([*found, safest])
    return designs[:, objective(designs).argmin()]


def _refine(
    objective: Criterion,
    allowed: Criterion,
    ranges: np.ndarray,
    safe_end: int,
    solved: int,
    points: int,
) -> np.ndarray:
    best, (low, high) = ranges[:, safe_end], ranges.T
    for _ in range(_ROUNDS):
        axes = [_geometric_steps(*span, points) for span in zip(low, high, strict=True)]
        axes[solved] = ranges[solved, [safe_end]]
        grid = np.reshape(np.meshgrid(*axes), (len(ranges), -1))
        designs = np.column_stack([best, grid[:, allowed(grid)]])
        designs = _at_the_limit(designs, allowed, solved, ranges[solved, 1 - safe_end])
        best = designs[:, objective(designs).argmin()]
        reach = np.maximum((high / low) ** (1.5 / points), 1 + 1 / best)
        low = np.maximum(np.floor(best / reach), ranges[:, 0])
        high = np.minimum(np.ceil(best * reach), ranges[:, 1])
    return best


def _geometric_steps(low: float, high: float, points: int) -> np.ndarray:
    if high - low < points:
        return np.arange(int(low), int(high) + 1)
    return np.unique(np.geomspace(low, high, points).round().astype(int))


def _at_the_limit(designs: np.ndarray, allowed: Criterion, solved: int, far_end: int) -> np.ndarray:
    """Move one count of each allowed design towards `far_end`, for as long as it stays allowed."""
    gap = far_end - designs[solved]
    for power in reversed(range(int(np.abs(gap).max()).bit_length())):
        moved, gap = designs.copy(), far_end - designs[solved]
        moved[solved] += gap.clip(-(2**power), 2**power)
        designs = np.where(allowed(moved), moved, designs)
    return designs
