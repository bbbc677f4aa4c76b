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

    eta, between, within, terms = np.empty(rows), np.empty(rows), np.empty(rows), np.empty(rows)
    for s in range(len(cells.runs)):
        total = lanes(0.0)
        for part in range(cells.runs.shape[1]):
            total += strip(at.eta, cells.runs[s, part], 0)[0]
        strip(eta, 0, LANES)[s] = total
    for i in range(rows):
        between[i], within[i] = omega2[cells.group[i]], tau2[cells.group[i]]
    for i in range(rows):  # Each of the three arrays is overwritten with the slope on it.
        weight, noise = cells.weight[i], within[i] + VARIANCE_FLOOR
        variance = between[i] + noise_at * VARIANCE_FLOOR + noise * cells.noise_in_mean[i]
        residual = cells.mean[i] - eta[i]
        pull, misfit = residual / variance, cells.squares[i] / noise
        terms[i] = (
            -(weight * (log(variance) + residual * pull) + cells.freedom[i] * log(noise) + misfit)
            / 2
        )
        eta[i], between[i] = weight * pull, weight * (pull * pull - 1 / variance) / 2
        within[i] = between[i] * cells.noise_in_mean[i] + (misfit - cells.freedom[i]) / noise / 2

    scatter_runs(slopes.eta, cells.runs, eta)
    on_omega2, on_tau2 = np.zeros(groups), np.zeros(groups)
    for i in range(rows):
        on_omega2[cells.group[i]] += between[i]
        on_tau2[cells.group[i]] += within[i]
    for g in range(groups):
        slopes.of_llms[0, g % llms] += 2 * omega2[g] * on_omega2[g]
        slopes.of_llms[noise_at, g % llms] += 2 * tau2[g] * on_tau2[g]
        if conditions:
            slopes.of_llms[noise_at + 1 + g // llms, g % llms] += 2 * tau2[g] * on_tau2[g]
    return terms
