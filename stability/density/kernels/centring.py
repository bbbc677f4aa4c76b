"""Coordinates in which a row of effects is nearly standard normal, whatever its SDs are.

A row has an effect b = s·ε for each contrast of the options, with ε ~ Normal(0, I). The answers
bear on the total t = known + b, and warm-up approximates their log likelihood by h't - t'Ht/2. With
D = diag(s), LL' = I + DHD and M = L⁻¹, the row is then written as

    ε = M'(z + y),        y = M·D·(h - H·known),

and z is standard normal as far as the approximation holds. This only changes coordinates: the
posterior is the same for any H and h. A direction that the answers fix is centred, and one that
they leave open, such as an option that nobody chose, is not. So neither form's funnel arises.
"""

from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.lanes import LANES, Lanes, Strip, lanes, sqrt, strip

# What is held for each effect. The last four are slopes of the log posterior.
SD, KNOWN, Z, SHIFT, EPSILON, DIAGONAL, ON_EFFECT, ON_Z, ON_LOG_SD, ON_KNOWN = range(PLANES := 10)


class Approximation(NamedTuple):
    pull: np.ndarray  # h of each effect
    precision: np.ndarray  # H, as (strip of rows, entry of the lower half, lane) for each stage


class Rows(NamedTuple):
    """Space for the effects, as (contrast, row) for each stage."""

    planes: np.ndarray  # (plane, effect)
    root: np.ndarray  # M, laid out like H
    k: (
        np.ndarray
    )  # of each scaled term, as in `kernels.effects`; and last a 1, for all other tables


@kernel
def _row_times(lower: Strip, i: int, vector: Strip) -> Lanes:
    total = lanes(0.0)
    for j in range(i + 1):
        total += lower[i, j] * vector[j]
    return total


@kernel
def _column_times(lower: Strip, j: int, vector: Strip, end: int) -> Lanes:
    total = lanes(0.0)
    for i in range(j, end):
        total += lower[i, j] * vector[i]
    return total


@kernel
def _invert_root(precision: Strip, sd: Strip, root: Strip, spare: Strip, width: int) -> None:
    """Write M. Each row of L follows from the rows of M above it, and gives the next one."""
    for i in range(width):
        rest = 1 + sd[i] * sd[i] * precision[i, i]
        for j in range(i):
            spare[j] = sd[i] * sd[j] * precision[i, j]
        for j in range(i - 1, -1, -1):
            spare[j] = _row_times(root, j, spare)
            rest -= spare[j] * spare[j]
        root[i, i] = 1 / sqrt(rest)
        for j in range(i):
            root[i, j] = 0 - root[i, i] * _column_times(root, j, spare, i)


@kernel
def to_effects(stage: np.void, approximation: Approximation, rows: Rows) -> None:
    """From a stage's SD, KNOWN and Z to its EPSILON, and the DIAGONAL of M."""
    width, count, plane = stage["width"], stage["rows"], rows.planes.shape[1]
    for row in range(0, count, LANES):
        at, matrix = stage["first_effect"] + row, stage["matrices"] + row * stage["entries"]
        precision, root = (
            strip(approximation.precision, matrix, LANES),
            strip(rows.root, matrix, LANES),
        )
        pull, sd = strip(approximation.pull, at, count), strip(rows.planes, SD * plane + at, count)
        known = strip(rows.planes, KNOWN * plane + at, count)
        z, y = (
            strip(rows.planes, Z * plane + at, count),
            strip(rows.planes, SHIFT * plane + at, count),
        )
        epsilon = strip(rows.planes, EPSILON * plane + at, count)
        diagonal = strip(rows.planes, DIAGONAL * plane + at, count)

        _invert_root(precision, sd, root, epsilon, width)
        for i in range(width):
            residual = pull[i]
            for j in range(width):
                residual -= precision[i, j] * known[j]
            epsilon[i] = sd[i] * residual
            y[i] = _row_times(root, i, epsilon)
            z[i] += y[i]
            diagonal[i] = root[i, i]
        for j in range(width):
            epsilon[j] = _column_times(root, j, z, width)


@kernel
def to_slopes(stage: np.void, approximation: Approximation, rows: Rows) -> None:
    """From the likelihood's slope ON_EFFECT to the posterior's ON_Z, ON_LOG_SD and ON_KNOWN.

    With a = z + y, u the slope on z, and m column c of M, the slope on ln s_c is
    ε_c² - 1 + |m|² + Σ_ij w_ij (a_i u_j + u_i y_j) m_i m_j,
    where w is 2 below the diagonal and 1 on it.
    """
    width, count, plane = stage["width"], stage["rows"], rows.planes.shape[1]
    for row in range(0, count, LANES):
        at, matrix = stage["first_effect"] + row, stage["matrices"] + row * stage["entries"]
        precision, root = (
            strip(approximation.precision, matrix, LANES),
            strip(rows.root, matrix, LANES),
        )
        sd = strip(rows.planes, SD * plane + at, count)
        a, y = (
            strip(rows.planes, Z * plane + at, count),
            strip(rows.planes, SHIFT * plane + at, count),
        )
        epsilon = strip(rows.planes, EPSILON * plane + at, count)
        on_effect = strip(rows.planes, ON_EFFECT * plane + at, count)
        u = strip(rows.planes, ON_Z * plane + at, count)
        on_log_sd = strip(rows.planes, ON_LOG_SD * plane + at, count)
        on_known = strip(rows.planes, ON_KNOWN * plane + at, count)

        spare = on_log_sd
        for i in range(width):
            spare[i] = sd[i] * on_effect[i] - epsilon[i]
            u[i] = _row_times(root, i, spare)
        for j in range(width):
            spare[j] = sd[j] * _column_times(root, j, u, width)
        for i in range(width):
            total = lanes(0.0)
            for j in range(width):
                total -= precision[i, j] * spare[j]
            on_known[i] = total
        for c in range(width):
            total, earlier_u, earlier_y = epsilon[c] * epsilon[c] - 1, lanes(0.0), lanes(0.0)
            for i in range(c, width):
                m = root[i, c]
                own_u, own_y = m * u[i], m * y[i]
                total += m * (m + a[i] * (2 * earlier_u + own_u) + u[i] * (2 * earlier_y + own_y))
                earlier_u, earlier_y = earlier_u + own_u, earlier_y + own_y
            on_log_sd[c] = total
