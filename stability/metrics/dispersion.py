"""Consistency, robustness and agreement of numbers, for which it matters how far apart they are.

Gini's mean difference G = E|X - X'| takes the place of entropy. Like entropy it is concave, so
mixing levels that differ raises it (Rao 1982). On a scale of range R it is at most R / 2.
"""

import numpy as np

from stability.metrics.entropy import Contrasts
from stability.study.categoricals import combinations
from stability.study.design.cells import Cells
from stability.study.design.values import Values
from stability.study.names import IDEA, MODEL


def mean_differences(values: Values) -> np.ndarray:
    """Each cell's plug-in G = 2 ∫ F (1 - F) dx, where F is its cumulative distribution."""
    below = np.cumsum(values.weight) - values.cell  # Each earlier cell's weights add up to 1.
    gaps = np.diff(values.value, append=0) * (np.diff(values.cell, append=-1) == 0)
    return 2 * values.total(gaps * (below * (1 - below)).clip(min=0))


def ranges(cells: Cells) -> np.ndarray:
    """For each cell, the range of its scale.

    A scale without ends is taken to run from zero to twice the mean size of the model's answers to
    that idea, so that differences are relative to the amounts. If all are zero, any range will do.
    """
    if ends := cells.options.ends:
        return np.full(len(cells), ends[1] - ends[0])
    values = cells.values
    group = combinations(cells.levels, [name for name in (MODEL, IDEA) if name in cells.levels])[0]
    size = np.bincount(group, values.total(values.weight * np.abs(values.value)))
    return np.where(size > 0, 2 * size / np.bincount(group), 1)[group]


def consistency(cells: Cells, spans: np.ndarray, *, corrected: bool) -> np.ndarray:
    """1 - 2 G / R for each cell."""
    return 1 - 2 * _within(cells, corrected) / spans


def robustness(
    cells: Cells, spans: np.ndarray, contrasts: Contrasts, *, corrected: bool
) -> np.ndarray:
    """1 - (G of the levels' mixture - their mean G) / its greatest value, for each set.

    The gap is greatest with half of the levels at each end of the scale. For two levels the result
    is 1 - ∫ (F - F')² dx / R.
    """
    z = contrasts.sizes
    gap = (_between(cells, contrasts) - contrasts.mean(_within(cells, corrected))) * (z - 1) / z
    return 1 - gap / (2 * (z // 2) * (z - z // 2) / z**2 * spans[contrasts.first_cell])


def agreement(cells: Cells, spans: np.ndarray, contrasts: Contrasts) -> np.ndarray:
    """1 - E|X - Y| / R for each set, where X and Y are answers at two different levels."""
    return 1 - _between(cells, contrasts) / spans[contrasts.first_cell]


def _within(cells: Cells, corrected: bool) -> np.ndarray:
    """The corrected G leaves out each answer's pair with itself, and is unbiased."""
    n = cells.sizes
    return mean_differences(cells.values) * (1 + (corrected & (n > 1)) / np.maximum(n - 1, 1))


def _between(cells: Cells, contrasts: Contrasts) -> np.ndarray:
    """E|X - Y| over pairs of different levels. It is unbiased as it stands."""
    z, members = contrasts.sizes, cells.values.take(contrasts.members)
    mixtures = mean_differences(Values.tally(contrasts.set_of_member[members.cell], *members[1:]))
    return (z**2 * mixtures - contrasts.total(mean_differences(cells.values))) / (z * (z - 1))
