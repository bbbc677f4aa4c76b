"""A model's observations as the arrays that its likelihood reads.

Cells in strips of LANES, which the multinomial kernel adds up with vector instructions.

In a dense design a strip runs along one axis. Many strips then need the same run of values from a
table, and each such run is looked up once. In a sparse design a strip is any LANES cells.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.density.kernels.compile import LANES
from stability.density.kernels.dirichlet import Tallies, kind_of, tally
from stability.density.kernels.effects import Sums
from stability.density.kernels.log_posterior import Data, Work
from stability.density.kernels.multinomial import CellCounts, aligned_full
from stability.density.kernels.ordinal import OrdinalCounts, Patterns
from stability.density.parameter_layout import Addend, build_sums, outermost_terms
from stability.spec import ordinal_thresholds
from stability.spec.bound_model import PROBABILITY_FLOOR, BoundModel
from stability.spec.terms import Term
from stability.study.names import MODEL

EMPTY = -1

_MOST_ROWS_PER_CELL = 1.7  # with more padding than this, looking up each cell's terms is quicker


class Strips(NamedTuple):
    """In order of group."""

    cell: np.ndarray  # (strip, lane), or EMPTY
    group: np.ndarray  # (strip,)
    addends: list[Addend]
    runs: np.ndarray  # (strip, addend): where the strip's run starts among all addends' columns


def strips_of(model: BoundModel, cells: np.ndarray) -> Strips:
    """`cells` are in order of group."""
    design, positions, group = model.design, model.design.positions[:, cells], model.group[cells]
    of_models = design.factor_of(MODEL)
    strip_along = {
        axis: _numbered([group, *np.delete(positions, axis, 0), positions[axis] // LANES])
        for axis in range(len(positions))
        if not of_models or axis != of_models.axis
    }
    fewest = min(strip_along, key=lambda a: (strip_along[a].max(), -design.shape[a]), default=None)
    if fewest is None or LANES * strip_along[fewest].max() > _MOST_ROWS_PER_CELL * len(cells):
        return _scattered(model, cells)
    return _along(model, cells, fewest, strip_along[fewest])


def _scattered(model: BoundModel, cells: np.ndarray) -> Strips:
    group = model.group[cells]
    rank = np.arange(len(cells)) - np.searchsorted(group, group)
    cell = _placed(cells, _numbered([group, rank // LANES]), rank % LANES)
    everything = Addend(outermost_terms(model), model.design.positions[:, cell.ravel()])
    runs = LANES * np.arange(len(cell))[:, None]
    return Strips(cell, model.group[cell[:, 0]], [everything], runs)


def _along(model: BoundModel, cells: np.ndarray, axis: int, strip: np.ndarray) -> Strips:
    positions = model.design.positions
    cell = _placed(cells, strip, positions[axis, cells] % LANES)
    example = cell.max(axis=1)
    corners = positions[:, example]
    corners[axis] -= corners[axis] % LANES

    def run_of_strip(terms: Sequence[Term]) -> np.ndarray:
        axes = {factor.axis for term in terms for factor in term.factors}
        return _numbered([np.zeros(len(cell), int), *corners[sorted(axes)]])

    def look_ups(terms: Sequence[Term]) -> int:
        """Adding a run to a strip costs about as much as looking up two values."""
        return len(terms) * LANES * (run_of_strip(terms).max() + 1) + 2 * len(cell)

    # Terms share their runs where that saves look-ups.
    merged: list[list[Term]] = []
    for term in outermost_terms(model):
        savings = [look_ups(own) + look_ups([term]) - look_ups([*own, term]) for own in merged]
        if max(savings, default=0) > 0:
            merged[int(np.argmax(savings))].append(term)
        else:
            merged.append([term])

    addends, runs, column = [], [], 0
    for terms in merged:
        run = run_of_strip(terms)
        places = corners[:, np.unique(run, return_index=True)[1], None].repeat(LANES, axis=2)
        places[axis] = (places[axis] + np.arange(LANES)).clip(max=model.design.shape[axis] - 1)
        addends.append(Addend(terms, places.reshape(len(places), -1)))
        runs.append(column + LANES * run)
        column += places[0].size
    return Strips(cell, model.group[example], addends, np.column_stack(runs))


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


_STRIPS_PER_CHUNK = 48


class CellBatch(NamedTuple):
    """Some of a model's cells, ready for its likelihood."""

    sums: Sums
    data: Data
    cell_of_row: np.ndarray  # for each term of the log likelihood

    def work(self) -> Work:
        eta, *_, end = self.sums.starts
        return Work(self.sums, self.data, aligned_full(end, 0.0, eta), aligned_full(end, 0.0, eta))


def pack(model: BoundModel, cells: np.ndarray) -> CellBatch:
    """`cells` are in order of group."""
    if not model.ordinal:
        strips = strips_of(model, cells)
        return CellBatch(build_sums(model, strips.addends), *_cell_counts(model, strips))
    data, cells = (patterns_of if model.cell_effect else _ratings)(model, _mixed(model, cells))
    everything = Addend(outermost_terms(model), model.design.positions[:, cells])
    return CellBatch(build_sums(model, [everything]), data, cells)


def _mixed(model: BoundModel, cells: np.ndarray) -> np.ndarray:
    """Mixed nearby, within groups: neighbours that add to one table row wait for each other."""
    nearby = np.arange(len(cells)) + 2048 * np.random.default_rng(0).random(len(cells))
    return cells[np.lexsort((nearby, model.group[cells]))]


def _bounds(model: BoundModel, group: np.ndarray) -> np.ndarray:
    return np.searchsorted(group, np.arange(len(model.group_names) + 1))


def _totals(observed: np.ndarray, group: np.ndarray) -> tuple[Tallies, np.ndarray]:
    """A cell's total is its number of answers or, for probabilities, ln 1."""
    return tally(group, observed.sum(axis=1).clip(min=0), PROBABILITY_FLOOR)


def _cell_counts(model: BoundModel, strips: Strips) -> tuple[CellCounts, np.ndarray]:
    number = np.arange(len(strips.group))
    rank = number - np.searchsorted(strips.group, strips.group)
    firsts = np.flatnonzero(rank % _STRIPS_PER_CHUNK == 0)
    ends = np.append(firsts[1:], len(number))

    cell = strips.cell.ravel()
    filled = np.flatnonzero(cell != EMPTY)
    observed = model.observations[cell[filled]]
    option, entry = np.nonzero(observed.T)
    amount, row = observed[entry, option], filled[entry]
    chunk = np.searchsorted(firsts, row // LANES, "right") - 1
    row -= LANES * firsts[chunk]
    source = option * LANES * (ends - firsts)[chunk] + row
    section = 3 * chunk + kind_of(amount)
    order = np.argsort(section, kind="stable")
    bounds = np.searchsorted(section[order], 3 * np.arange(len(firsts))[:, None] + np.arange(4))

    with_total = cell[filled] if model.cell_effect else cell[:0]
    totals, total_of_cell = _totals(model.observations[with_total], model.group[with_total])
    counts = CellCounts(
        strips.runs.astype(np.uint32),
        np.column_stack([strips.group[firsts], firsts, ends, bounds]),
        source[order].astype(np.uint32),
        row[order].astype(np.uint32),
        amount[order],
        totals,
        total_of_cell,
        np.bincount(total_of_cell),
    )
    return counts, np.append(cell[filled[entry[order]]], with_total)


def _ratings(model: BoundModel, cells: np.ndarray) -> tuple[OrdinalCounts, np.ndarray]:
    """The ratings, and the cell of each: by group, and then by the option chosen."""
    observed, group = model.observations[cells], model.group[cells]
    row, choice = np.nonzero(observed)
    order = np.lexsort((choice, group[row]))
    row, choice = row[order], choice[order].astype(np.uint32)
    thresholds = ordinal_thresholds.thresholds(observed.shape[1])
    return OrdinalCounts(
        _bounds(model, group[row]), choice, observed[row, choice], thresholds
    ), cells[row]


def patterns_of(model: BoundModel, cells: np.ndarray) -> tuple[Patterns, np.ndarray]:
    """The patterns, and the cell of each row: by group, with the commonest patterns first."""
    observed, group = model.observations[cells], model.group[cells]
    options = observed.shape[1]
    distinct, pattern = np.unique(np.column_stack([group, observed]), axis=0, return_inverse=True)
    owner, amounts = distinct[:, 0].astype(int), distinct[:, 1:]
    entry_pattern, option = np.nonzero(amounts)
    source = owner[entry_pattern] * options + option
    pairs, pair = tally(source, amounts[entry_pattern, option], PROBABILITY_FLOOR)
    stations = ordinal_thresholds.stations(options)
    each = len(stations.offset)
    entries = Tallies(
        (pairs.source[:, None] * each + np.arange(each)).ravel().astype(np.uint32),
        np.repeat(pairs.amount, each),
        pairs.first_long * each,
        pairs.first_given * each,
        pairs.log_floor,
    )
    order = np.lexsort((pattern, -np.bincount(pattern)[pattern], group))
    patterns = Patterns(
        _bounds(model, group[order]),
        pattern[order].astype(np.uint32),
        entries,
        entry_pattern.astype(np.uint32),
        pair,
        *_totals(amounts, owner),
        ordinal_thresholds.thresholds(options),
        ordinal_thresholds.borders(options),
        stations,
        ordinal_thresholds.MIN_VARIANCE_SHARE,
    )
    return patterns, cells[order]
