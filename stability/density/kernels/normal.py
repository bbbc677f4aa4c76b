"""The likelihood of numbers, which needs only each cell's mean and variance.

A cell's mean is Normal(η, ω² + τ²·r/n): its own effect has the SD ω, and one answer's noise has the
variance τ²·r, where r is fixed. Each ω and τ has a floor, since a model that always gives the same
answer would otherwise have an infinite likelihood.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.lanes import LANES, lanes, strip
from stability.density.kernels.simd import log
from stability.density.kernels.sums import Predictors, scatter_runs

VARIANCE_FLOOR = 1e-4  # of the answers' variance

_CHUNK = 512  # rows, which stay in the first-level cache


class CellMeans(NamedTuple):
    """Rows come in strips, as in `kernels.multinomial`. Those that only fill a strip weigh zero."""

    runs: np.ndarray
    group: np.ndarray  # of each row: condition × LLMs + LLM
    weight: np.ndarray
    mean: np.ndarray
    noise_in_mean: np.ndarray  # r/n
    freedom: np.ndarray  # of the variance within the cell ...
    squares: np.ndarray  # ... and its sum of squares, over r
    has_cell_effect: int  # 0 or 1

    @staticmethod
    def likelihood() -> Callable:
        return normal


@kernel
def normal(at: Predictors, slopes: Predictors, cells: CellMeans) -> np.ndarray:
    """Returns each row's term. `of_llms` holds any ln ω, then ln τ, then any conditions' shifts."""
    llms, noise_at, rows = at.of_llms.shape[1], cells.has_cell_effect, len(cells.mean)
    conditions = len(at.of_llms) - noise_at - 1
    groups = llms * max(conditions, 1)
    omega2, tau2 = np.zeros(groups), np.empty(groups)
    for g in range(groups):
        shift = at.of_llms[noise_at + 1 + g // llms, g % llms] if conditions else 0.0
        tau2[g] = math.exp(2 * (at.of_llms[noise_at, g % llms] + shift))
        omega2[g] = math.exp(2 * at.of_llms[0, g % llms]) if cells.has_cell_effect else 0.0

    terms, on_omega2, on_tau2 = np.empty(rows), np.zeros(groups), np.zeros(groups)
    eta, between, within = np.empty(_CHUNK), np.empty(_CHUNK), np.empty(_CHUNK)
    for first in range(0, rows, _CHUNK):
        own, runs = slice(first, first + _CHUNK), cells.runs[first // LANES :][: _CHUNK // LANES]
        group, weight, mean, own_terms = (
            cells.group[own],
            cells.weight[own],
            cells.mean[own],
            terms[own],
        )
        part, freedom, squares = cells.noise_in_mean[own], cells.freedom[own], cells.squares[own]
        for s in range(len(runs)):
            total = lanes(0.0)
            for run in range(runs.shape[1]):
                total += strip(at.eta, runs[s, run], 0)[0]
            strip(eta, 0, LANES)[s] = total
        for i in range(len(group)):
            between[i], within[i] = omega2[group[i]], tau2[group[i]]
        for i in range(len(group)):  # Each of the three arrays is overwritten with the slope on it.
            noise = within[i] + VARIANCE_FLOOR
            variance = between[i] + noise_at * VARIANCE_FLOOR + noise * part[i]
            residual, precision, misfit = mean[i] - eta[i], 1 / variance, squares[i] / noise
            pull, of_variance = residual * precision, freedom[i] * log(noise) + misfit
            own_terms[i] = -(weight[i] * (log(variance) + residual * pull) + of_variance) / 2
            eta[i], between[i] = weight[i] * pull, weight[i] * (pull * pull - precision) / 2
            within[i] = between[i] * part[i] + (misfit - freedom[i]) / noise / 2
        scatter_runs(slopes.eta, runs, eta)
        for i in range(len(group)):
            on_omega2[group[i]] += between[i]
            on_tau2[group[i]] += within[i]
    for g in range(groups):
        slopes.of_llms[0, g % llms] += 2 * omega2[g] * on_omega2[g]
        slopes.of_llms[noise_at, g % llms] += 2 * tau2[g] * on_tau2[g]
        if conditions:
            slopes.of_llms[noise_at + 1 + g // llms, g % llms] += 2 * tau2[g] * on_tau2[g]
    return terms
