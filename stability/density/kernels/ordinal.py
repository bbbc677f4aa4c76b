"""The ordinal likelihoods. Each returns its rows' log likelihoods, and writes their slopes.

Rows are sorted by LLM, and LLM m has the rows bounds[m] to bounds[m + 1].
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.cumulative_link import interval_slopes, intervals, mixture
from stability.density.kernels.dirichlet import Tallies, evaluate
from stability.density.kernels.simd import exp
from stability.density.kernels.sums import Predictors


class Points(NamedTuple):
    """Points on the latent scale as an affine function of the gaps: slope @ gaps + offset."""

    slope: np.ndarray  # (point, gap)
    offset: np.ndarray  # (point,)


class OrdinalCounts(NamedTuple):
    """One row for each option that a cell chose."""

    bounds: np.ndarray
    choice: np.ndarray
    times: np.ndarray
    thresholds: Points

    @staticmethod
    def likelihood() -> Callable:
        return cumulative_logit


class Patterns(NamedTuple):
    """One row for each cell. An LLM's cells share few distinct patterns of counts."""

    bounds: np.ndarray
    pattern: np.ndarray  # of each row
    entries: Tallies  # α is indexed by (LLM, option, node)
    entry_pattern: np.ndarray  # a pattern, and beside it ...
    entry_row: np.ndarray  # ... the row of entries, one for each node, of one of its options
    totals: Tallies  # α is an LLM's κ
    total_of_pattern: np.ndarray
    thresholds: Points
    borders: Points
    nodes: Points
    min_share: float

    @staticmethod
    def likelihood() -> Callable:
        return ordinal_dirichlet


@kernel
def place(affine: Points, log_gaps: np.ndarray, scale: float) -> np.ndarray:
    """Where the points lie, in units of `scale`."""
    points = affine.offset / scale
    for j in range(len(log_gaps)):
        gap = math.exp(log_gaps[j]) / scale
        for i in range(len(points)):
            points[i] += affine.slope[i, j] * gap
    return points


@kernel
def _place_slopes(
    affine: Points, log_gaps: np.ndarray, scale: float, d_points: np.ndarray, d_log_gaps: np.ndarray
) -> None:
    for j in range(len(log_gaps)):
        gap = math.exp(log_gaps[j]) / scale
        for i in range(len(d_points)):
            d_log_gaps[j] += d_points[i] * affine.slope[i, j] * gap


@kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def scales(within: float, min_share: float) -> tuple[float, float, float]:
    """The logistic scales between and within cells, and the slope of the within share."""
    fraction = 1 / (1 + math.exp(-within))
    share = min_share + (1 - 2 * min_share) * fraction
    return math.sqrt(1 - share), math.sqrt(share), (1 - 2 * min_share) * fraction * (1 - fraction)


@kernel
def cumulative_logit(at: Predictors, slopes: Predictors, ratings: OrdinalCounts) -> np.ndarray:
    """P(answer ≤ k) = logistic(τ_llm,k - η)"""
    bounds, choice, count, thresholds = ratings
    eta, log_gaps, d_eta, d_log_gaps = at.eta[0], at.of_llms, slopes.eta[0], slopes.of_llms
    log_likelihood = np.empty(len(count))
    chosen = np.eye(len(thresholds.offset) + 1)
    unused = np.zeros_like(chosen)
    for m in range(len(bounds) - 1):
        own, cuts = slice(bounds[m], bounds[m + 1]), place(thresholds, log_gaps[:, m], 1.0)
        d_cuts = mixture(
            eta[own], cuts, chosen, choice[own], count[own], log_likelihood[own], d_eta[own], unused
        )
        _place_slopes(thresholds, log_gaps[:, m], 1.0, d_cuts, d_log_gaps[:, m])
    return log_likelihood


@kernel
def node_means(
    log_gaps: np.ndarray, within: np.ndarray, cells: Patterns
) -> tuple[np.ndarray, np.ndarray]:
    """The mean answer distribution (LLM, option, node), and F at each option's ends."""
    options, nodes = len(cells.thresholds.offset) + 1, len(cells.nodes.offset)
    means = np.empty((len(within), options, nodes))
    below = np.empty((len(within), options + 1, nodes))
    for m in range(len(within)):
        scale = scales(within[m], cells.min_share)[1]
        mean, cdf = intervals(
            place(cells.nodes, log_gaps[:, m], scale),
            place(cells.thresholds, log_gaps[:, m], scale),
        )
        for g in range(nodes):
            below[m, options, g] = 1.0
            for k in range(options):
                means[m, k, g], below[m, k, g] = max(mean[k, g], 1e-300), cdf[k, g]
    return means, below


@kernel
def _concentrations(log_kappa: np.ndarray, within: np.ndarray, min_share: float) -> np.ndarray:
    """κ is its parameter over the within scale. Their product fixes how often repeats differ."""
    return np.array(
        [math.exp(log_kappa[m]) / scales(within[m], min_share)[1] for m in range(len(within))]
    )


@kernel
def pattern_evidence(
    means: np.ndarray, kappa: np.ndarray, cells: Patterns
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """How well each node explains each pattern: evidence[p, g]·e^level[p], with T's slopes."""
    nodes, source = means.shape[2], cells.entries.source
    alphas = (means * kappa.reshape(-1, 1, 1)).ravel()
    entry_value, entry_slope = evaluate(alphas[source], cells.entries)
    total_value, total_slope = evaluate(kappa[cells.totals.source], cells.totals)

    values, patterns = entry_value.reshape(-1, nodes), len(cells.total_of_pattern)
    evidence, level = np.zeros((patterns, nodes)), np.empty(patterns)
    for e in range(len(cells.entry_row)):
        p, row = cells.entry_pattern[e], cells.entry_row[e]
        for g in range(nodes):
            evidence[p, g] += values[row, g]
    for p in range(patterns):
        top = -np.inf
        for g in range(nodes):
            top = evidence[p, g] if evidence[p, g] > top else top
        for g in range(nodes):
            evidence[p, g] -= top
        level[p] = top - total_value[cells.total_of_pattern[p]]
    flat = evidence.ravel()
    for i in range(len(flat)):
        flat[i] = exp(flat[i])
    return evidence, level, entry_slope, total_slope


@kernel
def _alpha_slopes(
    d_log_evidence: np.ndarray, entry_slope: np.ndarray, cells: Patterns, d_log_alpha: np.ndarray
) -> None:
    nodes, flat = d_log_evidence.shape[1], d_log_alpha.ravel()
    d_entries = np.zeros((len(entry_slope) // nodes, nodes))
    for e in range(len(cells.entry_row)):
        p, row = cells.entry_pattern[e], cells.entry_row[e]
        for g in range(nodes):
            d_entries[row, g] += d_log_evidence[p, g]
    for i, weight in enumerate(d_entries.ravel()):
        flat[cells.entries.source[i]] += weight * entry_slope[i]


@kernel
def ordinal_dirichlet(at: Predictors, slopes: Predictors, cells: Patterns) -> np.ndarray:
    """A cell takes the node nearest to η + b·Logistic, where its counts ~ DirichletMultinomial."""
    eta, log_kappa, within, log_gaps = at.eta[0], at.of_llms[0], at.of_llms[1], at.of_llms[2:]
    d_eta, d_log_kappa, d_within = slopes.eta[0], slopes.of_llms[0], slopes.of_llms[1]
    d_log_gaps = slopes.of_llms[2:]
    means, below = node_means(log_gaps, within, cells)
    kappa = _concentrations(log_kappa, within, cells.min_share)
    evidence, level, entry_slope, total_slope = pattern_evidence(means, kappa, cells)
    log_likelihood, once = np.empty(len(eta)), np.ones(len(eta))
    d_log_evidence = np.zeros_like(evidence)

    for m in range(len(within)):
        own = slice(cells.bounds[m], cells.bounds[m + 1])
        between, _, d_share = scales(within[m], cells.min_share)
        location, cuts = eta[own] / between, place(cells.borders, log_gaps[:, m], between)
        pattern, logs, d_location = cells.pattern[own], log_likelihood[own], d_eta[own]
        d_cuts = mixture(
            location, cuts, evidence, pattern, once[own], logs, d_location, d_log_evidence
        )
        _place_slopes(cells.borders, log_gaps[:, m], between, d_cuts, d_log_gaps[:, m])
        d_log_scale = -_dot(location, d_location) - _dot(cuts, d_cuts)
        d_within[m] -= d_log_scale * d_share / (2 * between**2)
        d_total = 0.0
        for i in range(len(pattern)):
            d_location[i] /= between
            logs[i] += level[pattern[i]]
            d_total += total_slope[cells.total_of_pattern[pattern[i]]]
        d_log_kappa[m] -= d_total

    d_log_alpha = np.zeros_like(means)
    _alpha_slopes(d_log_evidence, entry_slope, cells, d_log_alpha)
    for m in range(len(within)):
        _, scale, d_share = scales(within[m], cells.min_share)
        location = place(cells.nodes, log_gaps[:, m], scale)
        cuts, d_cuts = place(cells.thresholds, log_gaps[:, m], scale), np.zeros(len(means[m]) - 1)
        d_location = interval_slopes(d_log_alpha[m], below[m], cuts, d_cuts)
        _place_slopes(cells.nodes, log_gaps[:, m], scale, d_location, d_log_gaps[:, m])
        _place_slopes(cells.thresholds, log_gaps[:, m], scale, d_cuts, d_log_gaps[:, m])
        d_log_scale = -_dot(location, d_location) - _dot(cuts, d_cuts)
        d_log_kappa[m] += d_log_alpha[m].sum()
        d_within[m] += (d_log_scale - d_log_kappa[m]) * d_share / (2 * scale**2)
    return log_likelihood
