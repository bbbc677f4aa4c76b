"""The latent scale of the ordinal model: its thresholds, and the quadrature nodes for a cell."""

import numpy as np

from stability.density.kernels.ordinal import Points

# Nodes and the borders between them lie at these fractions of each gap between thresholds, and at
# these distances beyond the outer thresholds.
GAP_BORDERS = (0.0, 0.25, 0.75)
GAP_NODES = (0.125, 0.5, 0.875)
TAIL_BORDERS = (0.75, 2.0, 3.5)
TAIL_NODES = (0.375, 1.375, 2.75, 5.0)

# Neither the cell's effect nor the spread within it takes less of the latent variance than this.
# Below it the likelihood would show the steps between nodes.
MIN_VARIANCE_SHARE = 0.03


def thresholds(options: int) -> Points:
    """The K - 1 thresholds, which sum to zero."""
    cumulative = np.tri(options - 1, options - 2, -1)
    return Points(cumulative - cumulative.mean(axis=0), np.zeros(options - 1))


def borders(options: int) -> Points:
    """The ends of the intervals whose values are rounded to each node."""
    return _subdivide(options, TAIL_BORDERS, GAP_BORDERS, (0.0, *TAIL_BORDERS))


def nodes(options: int) -> Points:
    return _subdivide(options, TAIL_NODES, GAP_NODES, TAIL_NODES)


def _subdivide(
    options: int, below: tuple[float, ...], fractions: tuple[float, ...], above: tuple[float, ...]
) -> Points:
    edge = thresholds(options).slope
    inner = [edge[k] + f * (edge[k + 1] - edge[k]) for k in range(options - 2) for f in fractions]
    slope = np.array([edge[0]] * len(below) + inner + [edge[-1]] * len(above))
    return Points(slope, np.concatenate([-np.array(below[::-1]), np.zeros(len(inner)), above]))
