"""The latent line of the ordinal model: thresholds, and the stations at which a cell may sit."""

from typing import NamedTuple

import numpy as np

# Stations divide each gap between thresholds at these fractions, and each tail at these distances.
GAP_BORDERS = (0.0, 0.25, 0.75)
GAP_STATIONS = (0.125, 0.5, 0.875)
TAIL_BORDERS = (0.75, 2.0, 3.5)
TAIL_STATIONS = (0.375, 1.375, 2.75, 5.0)

# Neither the cell's effect nor the spread within it takes less of the latent variance than this.
# Below it the likelihood would show the steps between stations.
MIN_VARIANCE_SHARE = 0.03


class Line(NamedTuple):
    """Points on the latent line as an affine function of the gaps: slope @ gaps + offset."""

    slope: np.ndarray  # (point, gap)
    offset: np.ndarray  # (point,)


def thresholds(options: int) -> Line:
    """The K - 1 thresholds, which sum to zero."""
    cumulative = np.tri(options - 1, options - 2, -1)
    return Line(cumulative - cumulative.mean(axis=0), np.zeros(options - 1))


def borders(options: int) -> Line:
    """The points that part one station's stretch of the line from the next."""
    return _subdivide(options, TAIL_BORDERS, GAP_BORDERS, (0.0, *TAIL_BORDERS))


def stations(options: int) -> Line:
    return _subdivide(options, TAIL_STATIONS, GAP_STATIONS, TAIL_STATIONS)


def _subdivide(
    options: int, below: tuple[float, ...], fractions: tuple[float, ...], above: tuple[float, ...]
) -> Line:
    edge = thresholds(options).slope
    inner = [edge[k] + f * (edge[k + 1] - edge[k]) for k in range(options - 2) for f in fractions]
    slope = np.array([edge[0]] * len(below) + inner + [edge[-1]] * len(above))
    return Line(slope, np.concatenate([-np.array(below[::-1]), np.zeros(len(inner)), above]))
