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
from stability.density.kernels.dirichlet import Tallies, evaluate, rising
from stability.density.kernels.lanes import LANES, Lanes, from_bytes, into_first_lane, lanes, strip
from stability.density.kernels.simd import aligned_full, exp, log
from stability.density.kernels.sums import Predictors

STRIPS_PER_CHUNK = 24
_LEAST_CHANCE = 1e-300


class CellCounts(NamedTuple):
    """Cells with few answers are worked out strip by strip. The others have an entry for each
    option that they chose, as do cells given as probabilities."""

    runs: np.ndarray  # (strip, set of columns): the column where each run starts
    few: np.ndarray  # the counts (strip, option, lane), as bytes; zero for the other cells
    # Rows of (llm, first strip, end, its most `few`), and then four bounds of the entries' kinds
    chunks: np.ndarray
    source: np.ndarray  # of each entry: its (strip, option, lane) within its chunk, flattened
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
def _fill_means(columns: np.ndarray, runs: np.ndarray, mu: np.ndarray) -> None:
    """Write each strip's softmax(η), as the product of its runs of exponentiated columns."""
    options, stride = columns.shape
    for s in range(len(runs)):
        own, total = strip(mu, s * options * LANES, LANES), lanes(0.0)
        for k in range(options):
            product = lanes(1.0)
            for part in range(runs.shape[1]):
                product *= strip(columns, runs[s, part], stride)[k]
            own[k] = product
            total += product
        scale = 1 / total
        for k in range(options):
            own[k] *= scale


@kernel
def _scatter(
    mu: np.ndarray, on_log_mu: np.ndarray, runs: np.ndarray, on_columns: np.ndarray
) -> Lanes:
    """Add the slopes on each strip's η to the runs that it sums. Returns those on ln κ."""
    (options, stride), on_log_kappa = on_columns.shape, lanes(0.0)
    for s in range(len(runs)):
        own, on_own = (
            strip(mu, s * options * LANES, LANES),
            strip(on_log_mu, s * options * LANES, LANES),
        )
        total = lanes(0.0)
        for k in range(options):
            total += on_own[k]
        on_log_kappa += total
        for k in range(options):
            on_eta = on_own[k] - own[k] * total
            for part in range(runs.shape[1]):
                strip(on_columns, runs[s, part], stride)[k] += on_eta
    return on_log_kappa


@kernel
def _powers(mu: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """n ln μ, which takes the place of T without a cell effect, and its slope on ln μ."""
    for e in range(len(mu)):
        mu[e] = counts[e] * log(mu[e])
    return mu, counts


@kernel
def multinomial(at: Predictors, slopes: Predictors, cells: CellCounts) -> np.ndarray:
    """counts ~ DirichletMultinomial(κ_llm · softmax(η)), or else Multinomial(softmax(η))

    Returns a term of the log likelihood for each row of the strips, then one for each entry, and
    then one for each cell's total.
    """
    totals, cell_effect = cells.totals, len(cells.total_of_cell) > 0
    options, rows = len(at.eta), LANES * len(cells.runs)
    terms = np.empty(rows + len(cells.amount) + len(cells.total_of_cell))
    log_kappa, d_log_kappas = at.of_llms.ravel(), slopes.of_llms.ravel()
    room = STRIPS_PER_CHUNK * options * LANES
    space = aligned_full(3 * room, 0.0)
    mu, on_log_mu, products = space[:room], space[room : 2 * room], space[2 * room :]
    softmax(at.eta)
    for llm, first_strip, end_strip, most, first, first_long, first_given, end in cells.chunks:
        kappa, runs = (
            math.exp(log_kappa[llm]) if cell_effect else 1.0,
            cells.runs[first_strip:end_strip],
        )
        _fill_means(at.eta, runs, mu)
        for i in range(len(runs) * options):
            alpha = kappa * strip(mu, 0, LANES)[i]
            n = from_bytes(cells.few, (first_strip * options + i) * LANES)
            product, derivative = rising(alpha, n, most, 1.0 if cell_effect else 0.0)
            strip(on_log_mu, 0, LANES)[i] = alpha * derivative / product
            strip(products, 0, LANES)[i] = product
        for s in range(len(runs)):
            product = lanes(1.0)
            for k in range(options):
                product *= strip(products, 0, LANES)[s * options + k]
            strip(terms, 0, LANES)[first_strip + s] = product

        if end > first:
            source, amount = cells.source[first:end], cells.amount[first:end]
            alphas = np.empty(len(source))
            for e in range(len(source)):
                alphas[e] = kappa * mu[source[e]]
            kinds = Tallies(
                source, amount, first_long - first, first_given - first, totals.log_floor
            )
            value, slope = evaluate(alphas, kinds) if cell_effect else _powers(alphas, amount)
            for e in range(len(source)):
                terms[rows + first + e] = value[e]
                on_log_mu[source[e]] += slope[e]

        strip(products, 0, LANES)[0] = into_first_lane(_scatter(mu, on_log_mu, runs, slopes.eta))
        if cell_effect:
            d_log_kappas[llm] += products[0]

    for i in range(rows):  # A product that has underflowed would give a wrong logarithm.
        terms[i] = log(terms[i]) if terms[i] > _LEAST_CHANCE else -np.inf
    value, slope = evaluate(np.exp(log_kappa[totals.source]), totals)
    for t in range(len(value)):
        d_log_kappas[totals.source[t]] -= cells.cells_with_total[t] * slope[t]
    own_terms = terms[rows + len(cells.amount) :]
    for i in range(len(own_terms)):
        own_terms[i] = -value[cells.total_of_cell[i]]
    return terms
