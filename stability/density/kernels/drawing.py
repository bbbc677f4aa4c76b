"""Drawing each cell's own effect: the conjugate updates, and random variates in bulk.

NumPy's generators make one variate at a time. Here each is a function of a counter, with no branch,
so that one vector instruction serves several. A Generator only chooses where the counter starts.
"""

import math
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.simd import exp, log

_BLOCK = 512  # cells whose intermediate values stay in the cache

_INCREMENT, _MIX_1, _MIX_2 = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)
_BITS_OF_ONE = np.float64(1).view(np.uint64)
_SINE_SERIES = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(9, -1, -1))


class _Work(NamedTuple):
    """Room for the gamma variates of a block that are yet to be accepted."""

    place: np.ndarray
    shape: np.ndarray
    proposal: np.ndarray
    margin: np.ndarray


def draw_uniform(size: int, rng: np.random.Generator) -> np.ndarray:
    """Uniform variates, strictly between 0 and 1."""
    draws = np.empty(size)
    _fill_uniform(draws, _start(rng))
    return draws


def draw_normal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Standard normal variates."""
    draws = np.empty(shape)
    _fill_normal(draws.reshape(-1), _start(rng))
    return draws


def draw_dirichlet(alpha: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One draw for each column."""
    alpha = np.ascontiguousarray(alpha)
    draws, log_factors = np.empty(alpha.shape), np.empty((len(alpha), _BLOCK))
    work = _Work(np.empty(_BLOCK, np.uint32), *np.empty((3, _BLOCK)))
    _fill_dirichlet(draws, alpha, _start(rng), log_factors, work)
    return draws


def resample(
    values: np.ndarray, starts: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The mean and the unbiased variance of a bootstrap sample from each run of the values.

    The values of a run must be centred. Its variance is undefined unless it has several.
    """
    moments = np.empty((2, len(starts)))
    _fill_resampled(moments, values, starts, sizes, _start(rng))
    return moments


@kernel
def add_counts(alpha: np.ndarray, at: np.ndarray, counts: np.ndarray, cells: np.ndarray) -> None:
    """The conjugate update of α (option, draw, place): places `at` are these rows of the counts."""
    options, draws, _ = alpha.shape
    for draw in range(draws):
        for i in range(len(at)):
            for k in range(options):
                alpha[k, draw, at[i]] += counts[cells[i], k]


@kernel
def add_means(
    predicted: tuple[np.ndarray, np.ndarray, np.ndarray],
    at: np.ndarray,
    answers: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    cells: np.ndarray,
    prior_answers: int,
) -> None:
    """The conjugate update of cells' true means, given their answers' means.

    `predicted` has each (draw, place)'s mean and its variance, which are updated, and the noise.
    That counts for `prior_answers` beside a cell's own. Places `at` are these `cells`.
    """
    (mean, between, within), (answered, variance, size, exact) = predicted, answers
    for draw in range(len(mean)):
        for i in range(len(at)):
            place, cell, n = at[i], cells[i], size[cells[i]]
            squares = prior_answers * within[draw, place] + n * variance[cell]
            error = 0.0 if exact[cell] else squares / ((prior_answers + n - 1) * n)
            trust = between[draw, place] / (between[draw, place] + error)
            mean[draw, place] += trust * (answered[cell] - mean[draw, place])
            between[draw, place] = trust * error


def _start(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))


@kernel
def _uniform(counter: int) -> float:
    """SplitMix64 (Steele, Lea and Flood 2014), as a number strictly between 0 and 1."""
    bits = np.uint64(counter) * _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    bits ^= bits >> np.uint64(31)
    return np.uint64(bits >> np.uint64(12) | _BITS_OF_ONE).view(np.float64) - (1 - 2.0**-53)


@kernel
def _fill_uniform(draws: np.ndarray, counter: int) -> None:
    for i in range(len(draws)):
        draws[i] = _uniform(counter + i)


@kernel
def _fill_normal(draws: np.ndarray, counter: int) -> None:
    """Box and Muller's √(-2 ln U) · sin θ. It uses two values of the counter for each draw."""
    for i in range(len(draws)):
        angle, series = math.pi * (_uniform(counter + 2 * i) - 0.5), 0.0
        for coefficient in _SINE_SERIES:
            series = series * (angle * angle) + coefficient
        draws[i] = math.sqrt(-2 * log(_uniform(counter + 2 * i + 1))) * angle * series


@kernel
def _fill_resampled(
    moments: np.ndarray, values: np.ndarray, starts: np.ndarray, sizes: np.ndarray, counter: int
) -> None:
    for run in range(len(starts)):
        n, total, squares = sizes[run], 0.0, 0.0
        for i in range(n):
            value = values[starts[run] + min(int(n * _uniform(counter + i)), n - 1)]
            total, squares = total + value, squares + value * value
        counter += n
        moments[0, run], moments[1, run] = total / n, (squares - total * total / n) / (n - 1)


@kernel
def _propose_gamma(alpha: float, normal: float, uniform: float) -> tuple[float, float]:
    """Marsaglia and Tsang's (2000) proposal for Gamma(α), or for Gamma(α + 1) where α < 1.

    Also the margin by which it passes their test. That is negative for a rejected proposal. For
    an accepted one it is an independent standard exponential, since that law has no memory.
    """
    d = alpha + (2 / 3 if alpha < 1 else -1 / 3)
    root = 1 + normal / math.sqrt(9 * d)
    cube = root * root * root
    margin = normal * normal / 2 + d * (1 - cube + log(cube)) - log(uniform)
    return d * cube, -1.0 if root <= 0 else margin


@kernel
def _fill_gamma(
    draws: np.ndarray, log_factors: np.ndarray, alpha: np.ndarray, counter: int, work: _Work
) -> int:
    """Gamma(α) is a draw times its factor, which is kept as a log since α can be 1e-6.

    Where α < 1, Gamma(α) = Gamma(α + 1) · e^(-E/α) with E exponential. Returns the next counter.
    """
    place, shape, proposal, margin = work
    waiting = len(alpha)
    for i in range(waiting):
        place[i], shape[i] = i, alpha[i]
    while waiting:
        _fill_normal(proposal[:waiting], counter)
        counter += 2 * waiting
        for i in range(waiting):
            proposal[i], margin[i] = _propose_gamma(shape[i], proposal[i], _uniform(counter + i))
        counter += waiting
        rejected = 0
        for i in range(waiting):
            draws[place[i]], log_factors[place[i]] = proposal[i], margin[i]
            place[rejected], shape[rejected] = place[i], shape[i]
            rejected += margin[i] < 0
        waiting = rejected
    for i in range(len(alpha)):
        log_factors[i] = -log_factors[i] / alpha[i] if alpha[i] < 1 else 0.0
    return counter


@kernel
def _fill_dirichlet(
    draws: np.ndarray, alpha: np.ndarray, counter: int, log_factors: np.ndarray, work: _Work
) -> None:
    """Gamma variates over their sum, a block of cells at a time."""
    options, cells = alpha.shape
    top, total = work.proposal, work.margin
    for first in range(0, cells, _BLOCK):
        block, size = slice(first, first + _BLOCK), min(_BLOCK, cells - first)
        for k in range(options):
            counter = _fill_gamma(draws[k, block], log_factors[k], alpha[k, block], counter, work)
        for i in range(size):
            top[i], total[i] = -np.inf, 0.0
        for k in range(options):
            for i in range(size):
                top[i] = log_factors[k, i] if log_factors[k, i] > top[i] else top[i]
        for k in range(options):
            row = draws[k, block]
            for i in range(size):
                # Beside the largest, a factor under e^-40 is lost to rounding.
                log_factor = log_factors[k, i] - top[i]
                row[i] *= exp(log_factor) if log_factor > -40 else 0.0
                total[i] += row[i]
        for k in range(options):
            row = draws[k, block]
            for i in range(size):
                row[i] /= total[i]
