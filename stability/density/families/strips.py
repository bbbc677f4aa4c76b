"""Cells in strips of LANES, which the kernels add up with vector instructions.

In a dense design a strip runs along one axis. Many strips then need the same run of values from a
table, and each such run is looked up once. In a sparse design a strip is any LANES cells.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.density.families.family import Columns
from stability.density.kernels.lanes import LANES
from stability.spec.bound_model import BoundModel
from stability.spec.terms import Term
from stability.study.names import MODEL

EMPTY = -1

_MOST_ROWS_PER_CELL = 1.7  # with more padding than this, looking up each cell's terms is quicker


class Strips(NamedTuple):
    """Sorted by group. A strip's cells share their LLM, and any noise condition."""

    cell: np.ndarray  # (strip, lane), or EMPTY
    group: np.ndarray  # (strip,)
    columns: list[Columns]
    runs: np.ndarray  # (strip, set of columns): where the strip's run starts among all columns


def strips_of(
    model: BoundModel, cells: np.ndarray, terms: list[Term], group_of: np.ndarray
) -> Strips:
    """Arrange `cells` by their group, with the columns that add up to `terms`."""
    cells = cells[np.argsort(group_of[cells], kind="stable")]
    design, positions, group = model.design, model.design.positions[:, cells], group_of[cells]
    of_models = design.factor_of(MODEL)
    strip_along = {
        axis: _numbered([group, *np.delete(positions, axis, 0), positions[axis] // LANES])
        for axis in range(len(positions))
        if not of_models or axis != of_models.axis
    }
    fewest = min(strip_along, key=lambda a: (strip_along[a].max(), -design.shape[a]), default=None)
    if fewest is None or LANES * strip_along[fewest].max() > _MOST_ROWS_PER_CELL * len(cells):
        return _scattered(model, cells, terms, group_of)
    return _along(model, cells, terms, group_of, fewest, strip_along[fewest])


def _scattered(
    model: BoundModel, cells: np.ndarray, terms: list[Term], group_of: np.ndarray
) -> Strips:
    group = group_of[cells]
    rank = np.arange(len(cells)) - np.searchsorted(group, group)
    cell = _placed(cells, _numbered([group, rank // LANES]), rank % LANES)
    everything = Columns(terms, model.design.positions[:, cell.ravel()])
    runs = LANES * np.arange(len(cell))[:, None]
    return Strips(cell, group_of[cell[:, 0]], [everything], runs)


def _along(
    model: BoundModel,
    cells: np.ndarray,
    terms: list[Term],
    group_of: np.ndarray,
    axis: int,
    strip: np.ndarray,
) -> Strips:
    positions = model.design.positions
    cell = _placed(cells, strip, positions[axis, cells] % LANES)
    example = cell.max(axis=1)
    corners = positions[:, example]
    corners[axis] -= corners[axis] % LANES

    def run_of_strip(terms: Sequence[Term]) -> np.ndarray:
        axes = {axis for term in terms for axis in term.depths}
        return _numbered([np.zeros(len(cell), int), *corners[sorted(axes)]])

    def look_ups(terms: Sequence[Term]) -> int:
        """Adding a run to a strip costs about as much as looking up two values."""
        return len(terms) * LANES * (run_of_strip(terms).max() + 1) + 2 * len(cell)

    # Terms share their runs where that saves look-ups.
    merged: list[list[Term]] = []
    for term in terms:
        savings = [look_ups(own) + look_ups([term]) - look_ups([*own, term]) for own in merged]
        if max(savings, default=0) > 0:
            merged[int(np.argmax(savings))].append(term)
        else:
            merged.append([term])

    columns, runs, column = [], [], 0
    for together in merged:
        run = run_of_strip(together)
        places = corners[:, np.unique(run, return_index=True)[1], None].repeat(LANES, axis=2)
        places[axis] = (places[axis] + np.arange(LANES)).clip(max=model.design.shape[axis] - 1)
        columns.append(Columns(together, places.reshape(len(places), -1)))
        runs.append(column + LANES * run)
        column += places[0].size
    return Strips(cell, group_of[example], columns, np.column_stack(runs))


def _placed(cells: np.ndarray, strip: np.ndarray, lane: np.ndarray) -> np.ndarray:
    cell = np.full((strip.max() + 1, LANES), EMPTY)
    cell[strip, lane] = cells
    return cell


def _numbered(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each distinct row, in order of first appearance."""
    number = np.zeros((), np.int64)
    for column in columns:
        number = pd.factorize(number * (int(column.max()) + 1) + column)[0]
    return number
