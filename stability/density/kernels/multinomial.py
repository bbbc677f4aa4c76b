"""The multinomial likelihood, with or without the Dirichlet cell effect.

Rows come in strips of LANES cells that lie side by side on the grid, so that a strip's η is the sum
of a few runs of neighbouring columns. There are fewer columns than cells, so it is they that are
exponentiated. A chunk of one LLM's strips stays in the first-level cache.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.dirichlet import Tallies, evaluate
from stability.density.kernels.lanes import LANES, lanes, strip
from stability.density.kernels.simd import aligned_full, exp, log
from stability.density.kernels.sums import Predictors


class CellCounts(NamedTuple):
    """An entry is an option that a cell chose. Empty rows, which fill up the strips, have none."""

    runs: np.ndarray  # (strip, set of columns): the column where each run starts
    chunks: np.ndarray  # rows of (llm, first strip, end), then four bounds of the entries' kinds
    source: np.ndarray  # of each entry: its (option, row) within its chunk, flattened ...
    row: np.ndarray  # ... and its row within its chunk
    amount: np.ndarray
    totals: Tallies  # α is an LLM's κ; without a cell effect there are none
    total_of_cell: np.ndarray
    cells_with_total: np.ndarray

    @staticmethod
    def likelihood() -> Callable:
        return multinomial


@kernel
def softmax(eta: np.ndarray) -> None:
    """Turn each column into probabilities, in place."""
    options, rows = eta.shape
    top, total = np.full(rows, -np.inf), np.zeros(rows)
    for k in range(options):
        for i in range(rows):
            top[i] = eta[k, i] if eta[k, i] > top[i] else top[i]
    for k in range(options):
        for i in range(rows):
            eta[k, i] = exp(eta[k, i] - top[i])
            total[i] += eta[k, i]
    for i in range(rows):
        total[i] = 1 / total[i]
    for k in range(options):
        for i in range(rows):
            eta[k, i] *= total[i]


@kernel
def _multiply_runs(columns: np.ndarray, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights (option, row) in proportion to e^η, and what scales each row's to sum to one."""
    (options, stride), rows = columns.shape, LANES * len(runs)
    weights, scale = aligned_full(options * rows, 0.0).reshape(options, rows), np.empty(rows)
    for s in range(len(runs)):
        own, total = strip(weights, LANES * s, rows), lanes(0.0)
        for k in range(options):
            product = lanes(1.0)
            for part in range(runs.shape[1]):
                product *= strip(columns, runs[s, part], stride)[k]
            own[k] = product
            total += product
        strip(scale, 0, LANES)[s] = 1 / total
    return weights, scale


@kernel
def _scatter_runs(d_columns: np.ndarray, runs: np.ndarray, d_eta: np.ndarray) -> None:
    """Add the slopes on each strip's η (option, row) to the runs of columns that it sums."""
    (options, stride), rows = d_columns.shape, LANES * len(runs)
    for part in range(runs.shape[1]):
        for s in range(len(runs)):
            run, own = strip(d_columns, runs[s, part], stride), strip(d_eta, LANES * s, rows)
            for k in range(options):
                run[k] += own[k]


@kernel
def _powers(mu: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """n ln μ, which takes the place of T without a cell effect, and its slope on ln μ."""
    for e in range(len(mu)):
        mu[e] = counts[e] * log(mu[e])
    return mu, counts


@kernel
def multinomial(at: Predictors, slopes: Predictors, cells: CellCounts) -> np.ndarray:
    """counts ~ DirichletMultinomial(κ_llm · softmax(η)), or else Multinomial(softmax(η))

    Returns a term of the log likelihood for each entry, and then one for each cell's total.
    """
    totals, cell_effect = cells.totals, len(cells.total_of_cell) > 0
    terms = np.empty(len(cells.amount) + len(cells.total_of_cell))
    log_kappa, d_log_kappas = at.of_llms.ravel(), slopes.of_llms.ravel()
    softmax(at.eta)
    for llm, first_strip, end_strip, first, first_long, first_given, end in cells.chunks:
        runs, own = cells.runs[first_strip:end_strip], slice(first, end)
        source, row, amount = cells.source[own], cells.row[own], cells.amount[own]
        weights, scale = _multiply_runs(at.eta, runs)

        kappa = math.exp(log_kappa[llm]) if cell_effect else 1.0
        flat, alpha = weights.ravel(), np.empty(len(source))
        for e in range(len(source)):
            alpha[e] = kappa * flat[source[e]] * scale[row[e]]
        entries = Tallies(source, amount, first_long - first, first_given - first, totals.log_floor)
        value, slope = evaluate(alpha, entries) if cell_effect else _powers(alpha, amount)

        own_terms, row_slope, d_log_kappa = terms[own], np.zeros(len(scale)), 0.0
        for e in range(len(source)):
            own_terms[e] = value[e]
            d_log_kappa += slope[e]
        if cell_effect:
            d_log_kappas[llm] += d_log_kappa
        for e in range(len(source)):
            row_slope[row[e]] += slope[e]
        d_eta = weights
        for k in range(len(weights)):
            for i in range(len(scale)):
                d_eta[k, i] *= -scale[i] * row_slope[i]
        for e in range(len(source)):
            flat[source[e]] += slope[e]
        _scatter_runs(slopes.eta, runs, d_eta)

    value, slope = evaluate(np.exp(log_kappa[totals.source]), totals)
    for t in range(len(value)):
        d_log_kappas[totals.source[t]] -= cells.cells_with_total[t] * slope[t]
    own_terms = terms[len(cells.amount) :]
    for i in range(len(own_terms)):
        own_terms[i] = -value[cells.total_of_cell[i]]
    return terms
