"""Coordinates in which a row of effects is nearly standard normal, whatever its SDs are.

A row has effects b = d·ε, with ε ~ Normal(0, I). The answers bear on the total t = known + b, and
warm-up approximates their log likelihood by h't - t'Ht/2. With D = diag(d), LL' = I + DHD and
M = L⁻¹, the row is then written as

    ε = M'(z + y),        y = M·D·(h - H·known),

and z is standard normal as far as the approximation holds. This only changes coordinates: the
posterior is the same for any H and h. A direction that the answers fix is centred, and one that
they leave open, such as an option that nobody chose, is not. So neither form's funnel arises.

Several rows, one for each LLM, may deviate from a shared row S. Each has d = g·σ, and g·S is its
known part. The answers reach S only through them, so its H and h are what is left of theirs once
their own effects are integrated out. With Q = I - M'M, e = M'M·D·h and W = diag(1/σ), those are

    H = W·(ΣQ)·W,        h = W·Σe.
"""

from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.lanes import (
    LANES,
    Lanes,
    Strip,
    from_first_lane,
    into_first_lane,
    lanes,
    sqrt,
    strip,
)

# What is held for each effect. A is z + y, and the last two are slopes. ALONE is a copy's e, and
# any other row's h.
Z, Y, A, EPSILON, EFFECT, KNOWN, ALONE, DIAGONAL, ON_EFFECT, ON_Z = range(PLANES := 10)
SPARE_COLUMNS = 3

# A tile is LANES rows of one width. A bundle's tiles come in sets: a shared one, then its copies.
BUNDLE = np.dtype(
    [
        *((name, "i8") for name in ("width", "entries", "sets", "copies")),
        *((name, "i8") for name in ("first_tile", "first_effect", "first_entry")),
        ("one_row", "i8"),  # If 1, the shared tile has one row, and the copies' lanes are its LLMs.
    ]
)


class Tiling(NamedTuple):
    """Matrices are symmetric or triangular, and are held as (tile, entry of lower half, lane)."""

    scales_of_tile: np.ndarray  # where its d starts in `Rows.scales`; a shared tile's σ follows
    pull: np.ndarray  # h, as (tile, column, lane)
    precision: np.ndarray  # H


class Rows(NamedTuple):
    """Space for one evaluation at a time."""

    planes: np.ndarray  # (plane, effect), laid out like h
    root: np.ndarray  # M
    determined: np.ndarray  # Q or, for a shared tile, its H
    scales: np.ndarray  # the distinct tiles of d and σ
    on_log_scales: np.ndarray
    spare: np.ndarray  # SPARE_COLUMNS and a matrix, for the widest tile
    inverse: int  # If 1, the Z plane is given ε, and z takes its place.


class _Tile(NamedTuple):
    z: Strip
    y: Strip
    a: Strip
    epsilon: Strip
    effect: Strip
    known: Strip
    alone: Strip
    diagonal: Strip
    on_effect: Strip
    on_z: Strip
    sd: Strip
    on_log_sd: Strip
    pull: Strip
    precision: Strip
    root: Strip
    determined: Strip


@kernel
def _tile(bundle: np.void, number: int, tiling: Tiling, rows: Rows) -> _Tile:
    at = bundle["first_effect"] + number * bundle["width"] * LANES
    entry = bundle["first_entry"] + number * bundle["entries"] * LANES
    scales, plane = tiling.scales_of_tile[bundle["first_tile"] + number], rows.planes.shape[1]
    return _Tile(
        strip(rows.planes, at + plane * Z, LANES),
        strip(rows.planes, at + plane * Y, LANES),
        strip(rows.planes, at + plane * A, LANES),
        strip(rows.planes, at + plane * EPSILON, LANES),
        strip(rows.planes, at + plane * EFFECT, LANES),
        strip(rows.planes, at + plane * KNOWN, LANES),
        strip(rows.planes, at + plane * ALONE, LANES),
        strip(rows.planes, at + plane * DIAGONAL, LANES),
        strip(rows.planes, at + plane * ON_EFFECT, LANES),
        strip(rows.planes, at + plane * ON_Z, LANES),
        strip(rows.scales, scales, LANES),
        strip(rows.on_log_scales, scales, LANES),
        strip(tiling.pull, at, LANES),
        strip(tiling.precision, entry, LANES),
        strip(rows.root, entry, LANES),
        strip(rows.determined, entry, LANES),
    )


@kernel
def _row_times(matrix: Strip, i: int, vector: Strip, end: int) -> Lanes:
    """Over the first entries of row i, which must lie in the lower half."""
    total, first = lanes(0.0), i * (i + 1) // 2
    for j in range(end):
        total += matrix[first + j] * vector[j]
    return total


@kernel
def _column_times(matrix: Strip, j: int, vector: Strip, end: int) -> Lanes:
    """Over column j from the diagonal down."""
    total, entry = lanes(0.0), j * (j + 3) // 2
    for i in range(j, end):
        total += matrix[entry] * vector[i]
        entry += i + 1
    return total


@kernel
def _symmetric_times(matrix: Strip, i: int, vector: Strip, width: int) -> Lanes:
    return _row_times(matrix, i, vector, i) + _column_times(matrix, i, vector, width)


@kernel
def _invert_root(precision: Strip, tile: _Tile, spare: Strip, width: int) -> None:
    """Write M. Each row of L follows from the rows of M above it, and gives the next one.

    1 - M_ii² is left in `y`, since a subtraction would lose it for a small d.
    """
    sd, root = tile.sd, tile.root
    for i in range(width):
        excess = sd[i] * sd[i] * precision[i, i]
        for j in range(i):
            spare[j] = sd[i] * sd[j] * precision[i, j]
        for j in range(i - 1, -1, -1):
            spare[j] = _row_times(root, j, spare, j + 1)
            excess -= spare[j] * spare[j]
        root[i, i] = tile.diagonal[i] = diagonal = 1 / sqrt(1 + excess)
        tile.y[i] = excess * diagonal * diagonal
        for j in range(i):
            root[i, j] = 0 - diagonal * _column_times(root, j, spare, i)


@kernel
def _integrate_out(own: _Tile, shared: _Tile, spare: Strip, width: int) -> None:
    """Write a copy's Q and e, and add them to the shared tile's sums."""
    for c in range(width):
        spare[c] = own.sd[c] * own.pull[c]
        own.a[c] = _row_times(own.root, c, spare, c + 1)
    for c in range(width):
        own.alone[c] = _column_times(own.root, c, own.a, width)
        shared.alone[c] += own.alone[c]
        for i in range(c + 1, width):
            spare[i] = 0 - own.root[i, c]
        spare[c] = 0  # Its part of the diagonal is in `y`.
        for j in range(c, width):
            own.determined[j, c] = _column_times(own.root, j, spare, width)
        own.determined[c, c] += own.y[c]
    for entry in range(width * (width + 1) // 2):
        shared.determined[entry] += own.determined[entry]


@kernel
def _scale_sums(shared: _Tile, one_row: int, w: Strip, width: int) -> None:
    """From the sums of Q and e to the shared tile's H and h."""
    for i in range(width):
        w[i] = 1 / shared.sd[width + i]
        pull = w[i] * shared.alone[i]
        shared.alone[i] = into_first_lane(pull) if one_row else pull
        for j in range(i + 1):
            precision = w[i] * w[j] * shared.determined[i, j]
            shared.determined[i, j] = into_first_lane(precision) if one_row else precision


@kernel
def to_effects(bundle: np.void, tiling: Tiling, rows: Rows) -> None:
    """From a bundle's Z to its EPSILON and EFFECT, and the DIAGONAL of M."""
    width, copies, one_row = bundle["width"], bundle["copies"], bundle["one_row"]
    spare, passed = strip(rows.spare, 0, LANES), strip(rows.spare, width * LANES, LANES)
    for first in range(0, bundle["sets"] * (1 + copies), 1 + copies):
        shared = _tile(bundle, first, tiling, rows)
        for entry in range(bundle["entries"] if copies else 0):
            shared.determined[entry] = 0
        for c in range(width):
            shared.alone[c] = lanes(0.0) if copies else shared.pull[c]
        for copy in range(copies, -1, -1):  # What the answers say goes up to the shared tile ...
            tile, derived = _tile(bundle, first + copy, tiling, rows), copies > 0 and copy == 0
            if derived:
                _scale_sums(shared, one_row, spare, width)
            _invert_root(tile.determined if derived else tile.precision, tile, spare, width)
            if copy:
                _integrate_out(tile, shared, spare, width)

        for copy in range(1 + copies):  # ... and its S/σ is `passed` down to the copies.
            tile = _tile(bundle, first + copy, tiling, rows)
            for c in range(width if copy else 0):
                tile.known[c] = tile.sd[c] * passed[c]
            for c in range(width):
                pull = tile.alone[c]
                if copy:
                    pull = tile.pull[c] - _symmetric_times(tile.precision, c, tile.known, width)
                spare[c] = tile.sd[c] * pull
                tile.y[c] = _row_times(tile.root, c, spare, c + 1)
                tile.a[c] = tile.z[c] + tile.y[c]
            for c in range(width - 1 if rows.inverse else -1, -1, -1):  # ε = M'a, solved for a
                tile.a[c] = 0
                rest = tile.z[c] - _column_times(tile.root, c, tile.a, width)
                tile.a[c] = rest / tile.diagonal[c]
                tile.z[c] = tile.a[c] - tile.y[c]
            for c in range(width):
                tile.epsilon[c] = _column_times(tile.root, c, tile.a, width)
                tile.effect[c] = tile.sd[c] * tile.epsilon[c]
            for c in range(width if copies and not copy else 0):
                ratio = tile.effect[c] / tile.sd[width + c]
                passed[c] = from_first_lane(ratio) if one_row else ratio


@kernel
def _slope_on_precision(tile: _Tile, back: Strip, c: int, column: Strip, width: int) -> None:
    """Column c of T·M from the diagonal down, where the slope on I + DHD is -M'TM/2.

    With u the slope on z, T is symmetric and has a_i u_j + u_i y_j + δ_ij in its lower half.
    `back` is M'u.
    """
    with_u, with_y, with_a = lanes(0.0), lanes(0.0), lanes(0.0)
    for i in range(c, width):
        m, a, u, y = tile.root[i, c], tile.a[i], tile.on_z[i], tile.y[i]
        with_u, with_y, with_a = with_u + m * u, with_y + m * y, with_a + m * a
        column[i] = m + a * with_u + u * (with_y + tile.epsilon[c] - with_a)
        column[i] += y * (back[c] - with_u)


@kernel
def _add_slope_on_log_sd(tile: _Tile, width: int) -> None:
    """For column m of M, that is ε² - 1 + m'Tm, with T as in `_slope_on_precision`."""
    for c in range(width):
        total, with_u, with_y = tile.epsilon[c] * tile.epsilon[c] - 1, lanes(0.0), lanes(0.0)
        for i in range(c, width):
            m, a, u = tile.root[i, c], tile.a[i], tile.on_z[i]
            own_u, own_y = m * u, m * tile.y[i]
            total += m * (m + a * (2 * with_u + own_u) + u * (2 * with_y + own_y))
            with_u, with_y = with_u + own_u, with_y + own_y
        tile.on_log_sd[c] += total


@kernel
def _slopes_on_sums(
    shared: _Tile, one_row: int, back: Strip, spare: Strip, on_q: Strip, width: int
) -> None:
    """Write the slopes on ΣQ, turn M'u into those on Σe, and add what both mean for ln σ."""
    for c in range(width):
        _slope_on_precision(shared, back, c, spare, width)
        for j in range(c, width):
            on_q[j, c] = _column_times(shared.root, j, spare, width) * shared.sd[j] * shared.sd[c]
    for c in range(width):
        spare[c] = 1 / shared.sd[width + c]
        on_log_w = shared.sd[c] * back[c] * shared.alone[c]
        for j in range(width):
            on_log_w -= on_q[c, j] * shared.determined[c, j]
        shared.on_log_sd[width + c] -= on_log_w
    for c in range(width):
        on_e = shared.sd[c] * back[c] * spare[c]
        back[c] = from_first_lane(on_e) if one_row else on_e
        for j in range(c + 1):
            slope = -0.5 * spare[c] * spare[j] * on_q[c, j]
            on_q[c, j] = from_first_lane(slope) if one_row else slope


@kernel
def _add_slopes_through_sums(own: _Tile, on_q: Strip, on_e: Strip, q: Strip, width: int) -> None:
    """On a copy's ln d. With R and v the slopes on Q and e: diag(2QR - 2QRQ) + e·(v - 2Qv)."""
    for c in range(width):
        total = own.alone[c] * on_e[c]
        for j in range(width):
            q[j] = own.determined[c, j]
            rest = on_q[c, j] - own.alone[c] * on_e[j] - on_q[j, j] * q[j]
            total += 2 * q[j] * (rest - 2 * _row_times(on_q, j, q, j))
        own.on_log_sd[c] += total


@kernel
def to_slopes(bundle: np.void, tiling: Tiling, rows: Rows) -> None:
    """From the likelihood's slope ON_EFFECT to the posterior's ON_Z, and its `on_log_scales`."""
    width, copies, one_row = bundle["width"], bundle["copies"], bundle["one_row"]
    spare, passed = strip(rows.spare, 0, LANES), strip(rows.spare, width * LANES, LANES)
    back = strip(rows.spare, 2 * width * LANES, LANES)
    on_q = strip(rows.spare, SPARE_COLUMNS * width * LANES, LANES)
    for first in range(0, bundle["sets"] * (1 + copies), 1 + copies):
        shared = _tile(bundle, first, tiling, rows)
        for c in range(width):
            passed[c] = 0
        for copy in range(copies, -1, -1):
            tile = _tile(bundle, first + copy, tiling, rows)
            for c in range(width):
                on_effect = tile.on_effect[c]
                if copies and not copy:
                    from_copies = passed[c] / tile.sd[width + c]
                    from_copies = into_first_lane(from_copies) if one_row else from_copies
                    tile.on_log_sd[width + c] -= tile.effect[c] * from_copies
                    on_effect += from_copies
                spare[c] = tile.sd[c] * on_effect - tile.epsilon[c]
                tile.on_z[c] = _row_times(tile.root, c, spare, c + 1)
            _add_slope_on_log_sd(tile, width)
            for c in range(width if copies else 0):
                back[c] = _column_times(tile.root, c, tile.on_z, width)
                spare[c] = tile.sd[c] * back[c]
            for c in range(width if copy else 0):
                on_known = 0 - _symmetric_times(tile.precision, c, spare, width)
                tile.on_log_sd[c] += tile.known[c] * on_known
                passed[c] += tile.sd[c] * on_known
        if copies:
            _slopes_on_sums(shared, one_row, back, spare, on_q, width)
        for copy in range(1, 1 + copies):
            own = _tile(bundle, first + copy, tiling, rows)
            _add_slopes_through_sums(own, on_q, back, spare, width)
