"""The Dirichlet cell effect, integrated out.

A cell's log likelihood is Σ_k T(α_k, x_k) - T(Σα, total), with x its counts or log probabilities:

    counts           T(α, n) = ln Γ(α + n) - ln Γ(α)
    probabilities    T(α, ln p) = (α - 1) ln p - ln Γ(α)
    at the floor ε   T(α, ln ε) = α ln ε - ln Γ(α + 1), the mass of p ≤ ε

so a positive `amount` below is a count, and any other is a log probability.
"""

import math
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.lanes import Lanes, where_less
from stability.density.kernels.simd import log

SHORT = 12  # Γ(α + n)/Γ(α) is a product up to here, and Stirling's series is exact enough beyond

# Beyond this, rounding swamps differences of ln Γ, and makes false peaks that would trap a chain.
_LARGEST_ALPHA = 1e11


class Tallies(NamedTuple):
    """Distinct pairs of an α and an amount: short counts, then long ones, then probabilities."""

    source: np.ndarray  # which α
    amount: np.ndarray
    first_long: int
    first_given: int
    log_floor: float


def kind_of(amount: np.ndarray) -> np.ndarray:
    """0 for a short count, 1 for a long one and 2 for a probability."""
    return np.select([amount <= 0, amount > SHORT], [2, 1], 0)


def tally(source: np.ndarray, amount: np.ndarray, floor: float) -> tuple[Tallies, np.ndarray]:
    """The distinct pairs, and which of them each of the given pairs is."""
    described = np.column_stack([kind_of(amount), source, amount])
    pairs, which = np.unique(described, axis=0, return_inverse=True)
    first_long, first_given = np.searchsorted(pairs[:, 0], [1, 2]).tolist()
    distinct = pairs[:, 1].astype(np.uint32), pairs[:, 2].copy()
    return Tallies(*distinct, first_long, first_given, np.log(floor)), which.astype(np.uint32)


@kernel
def rising[T: Lanes](alpha: T, n: T, most: int, spacing: float) -> tuple[T, T]:
    """α (α + spacing) ... with n ≤ `most` factors, and its derivative. For numbers or lanes."""
    j = 0 * n
    product, derivative = where_less(j, n, alpha, j + 1), where_less(j, n, j + 1, j)
    for _ in range(1, most):
        j += 1
        factor = alpha + j * spacing
        derivative = where_less(j, n, derivative * factor + product, derivative)
        product = where_less(j, n, product * factor, product)
    return product, derivative


@kernel
def _short_rising(alpha: float, n: float) -> tuple[float, float]:
    """ln Γ(α + n) - ln Γ(α) for n ≤ SHORT, and its derivative."""
    product, derivative = rising(alpha, n, SHORT, 1.0)
    return log(product), derivative / product


@kernel
def _stirling(x: float) -> tuple[float, float]:
    """ln Γ(x) and its derivative, to 1e-13 for x ≥ SHORT."""
    ln, r = log(x), 1 / x
    rr = r * r
    series = r * (1 / 12 - rr * (1 / 360 - rr * (1 / 1260 - rr / 1680)))
    derivative = ln - r / 2 - rr * (1 / 12 - rr * (1 / 120 - rr * (1 / 252 - rr / 240)))
    return (x - 0.5) * ln - x + 0.5 * math.log(2 * math.pi) + series, derivative


@kernel
def _log_gamma(x: float) -> tuple[float, float]:
    shifted, steps = _stirling(x + SHORT), _short_rising(x, float(SHORT))
    return shifted[0] - steps[0], shifted[1] - steps[1]


@kernel
def evaluate(alpha: np.ndarray, tallies: Tallies) -> tuple[np.ndarray, np.ndarray]:
    """T of every pair, given each one's α, and its derivative with respect to ln α."""
    source, amount, first_long, first_given, log_floor = tallies
    value, slope = np.empty(len(source)), np.empty(len(source))
    for i in range(first_given):
        value[i], slope[i] = _short_rising(alpha[i], amount[i])
    for i in range(np.uint64(first_long), np.uint64(first_given)):
        end, start = _stirling(alpha[i] + amount[i]), _stirling(alpha[i] + SHORT)
        value[i] += end[0] - start[0]
        slope[i] += end[1] - start[1]
    for i in range(np.uint64(first_given), np.uint64(len(source))):
        censored = 1.0 if amount[i] <= log_floor else 0.0
        log_gamma, digamma = _log_gamma(alpha[i] + censored)
        value[i] = (alpha[i] + censored - 1) * amount[i] - log_gamma
        slope[i] = amount[i] - digamma
    for i in range(len(source)):
        slope[i] *= alpha[i]
        value[i] = value[i] if alpha[i] < _LARGEST_ALPHA else np.nan
    return value, slope
