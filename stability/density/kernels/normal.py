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
from stability.density.kernels.sums import Predictors

VARIANCE_FLOOR = 1e-4  # of the answers' variance

# What is held for each cell: 1, or 0 if it only fills a strip; its standardised mean; r/n; the
# degrees of freedom within it; and its sum of squares over r.
WEIGHT, MEAN, NOISE_IN_MEAN, FREEDOM, SQUARES = range(FIELDS := 5)


class CellMeans(NamedTuple):
    """Cells come in strips, as in `kernels.multinomial`."""

    runs: np.ndarray
    group: np.ndarray  # of each strip: condition × LLMs + LLM
    fields: np.ndarray  # (strip, field, lane)
    has_cell_effect: int  # 0 or 1

    @staticmethod
    def likelihood() -> Callable:
        return normal


@kernel
def normal(at: Predictors, slopes: Predictors, cells: CellMeans) -> np.ndarray:
    """Returns each row's term. `of_llms` holds any ln ω, then ln τ, then any conditions' shifts."""
    llms, noise_at, rows = at.of_llms.shape[1], cells.has_cell_effect, LANES * len(cells.runs)
    has_conditions, first = len(at.of_llms) > noise_at + 1, 0
    terms, variances, sums = np.empty(rows), np.empty(rows), np.empty(2 * LANES)
    while first < len(cells.runs):
        group, s = cells.group[first], first
        llm, shift_at = group % llms, noise_at + 1 + group // llms
        shift = at.of_llms[shift_at, llm] if has_conditions else 0.0
        tau2 = math.exp(2 * (at.of_llms[noise_at, llm] + shift))
        omega2 = math.exp(2 * at.of_llms[0, llm]) if cells.has_cell_effect else 0.0
        between, noise = omega2 + cells.has_cell_effect * VARIANCE_FLOOR, tau2 + VARIANCE_FLOOR
        log_noise, over_noise = math.log(noise), 1 / noise
        on_between, on_noise = lanes(0.0), lanes(0.0)
        while s < len(cells.runs) and cells.group[s] == group:
            own = strip(cells.fields, s * FIELDS * LANES, LANES)
            residual = own[MEAN]
            for part in range(cells.runs.shape[1]):
                residual -= strip(at.eta, cells.runs[s, part], 0)[0]
            variance = between + noise * own[NOISE_IN_MEAN]
            precision, misfit = own[WEIGHT] / variance, own[SQUARES] * over_noise
            pull = residual * precision
            for part in range(cells.runs.shape[1]):
                strip(slopes.eta, cells.runs[s, part], 0)[0] += pull
            on_between += pull * pull - precision
            on_noise += (pull * pull - precision) * own[NOISE_IN_MEAN]
            on_noise += (misfit - own[FREEDOM]) * over_noise
            strip(terms, 0, LANES)[s] = residual * pull + own[FREEDOM] * log_noise + misfit
            strip(variances, 0, LANES)[s] = own[WEIGHT] * variance + (1 - own[WEIGHT])
            s += 1
        strip(sums, 0, LANES)[0], strip(sums, 0, LANES)[1], first = on_between, on_noise, s
        for lane in range(LANES):
            slopes.of_llms[0, llm] += omega2 * sums[lane]
            slopes.of_llms[noise_at, llm] += tau2 * sums[LANES + lane]
            if has_conditions:
                slopes.of_llms[shift_at, llm] += tau2 * sums[LANES + lane]
    for i in range(rows):
        terms[i] = -(terms[i] + log(variances[i])) / 2
    return terms
