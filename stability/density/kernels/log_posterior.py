"""The log posterior and its gradient: one compiled function for each likelihood, for any design."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from stability.density.kernels.compile import kernel
from stability.density.kernels.effects import ParameterLayout, add_prior, fill_effects, scales_of
from stability.density.kernels.sums import Predictors, Sums, add_up, add_up_transposed, predictors


class Whitening(NamedTuple):
    """A linear change within a few directions, whose correlations would slow the sampler down.

    They are unit vectors that share no coordinate. Direction j has the entries bounds[j] to
    bounds[j + 1] of `coordinates` and `weights`.
    """

    bounds: np.ndarray
    coordinates: np.ndarray
    weights: np.ndarray
    matrix: np.ndarray  # symmetric


class Work(NamedTuple):
    """Some cells, and the space that one thread needs to evaluate their likelihood."""

    sums: Sums
    data: Any  # a named tuple, whose static method `likelihood` returns the kernel that reads it
    flat: np.ndarray
    slopes: np.ndarray


def _likelihood(at: Predictors, slopes: Predictors, data: Any) -> np.ndarray:
    raise NotImplementedError("Only compiled code can call this.")


@overload(_likelihood)
def _choose_when_compiling(at: Any, slopes: Any, data: Any) -> Callable:
    chosen = data.instance_class.likelihood()

    def call(at: Any, slopes: Any, data: Any) -> np.ndarray:
        return chosen(at, slopes, data)

    return call


@kernel
def unwhiten(vector: np.ndarray, whitening: Whitening) -> None:
    """Multiply the vector's parts along the directions by the matrix, in place."""
    bounds, coordinates, weights, matrix = whitening
    along = np.empty(len(matrix))
    for j in range(len(matrix)):
        total = 0.0
        for i in range(bounds[j], bounds[j + 1]):
            total += weights[i] * vector[coordinates[i]]
        along[j] = total
    for j in range(len(matrix)):
        change = -along[j]
        for k in range(len(matrix)):
            change += matrix[j, k] * along[k]
        for i in range(bounds[j], bounds[j + 1]):
            vector[coordinates[i]] += change * weights[i]


@kernel
def forwards(
    position: np.ndarray, whitening: Whitening, layout: ParameterLayout, flat: np.ndarray
) -> np.ndarray:
    """Write the tables at the sampler's position, and return the parameters."""
    theta = position.copy()
    unwhiten(theta, whitening)
    fill_effects(theta, layout, flat)
    return theta


@kernel
def log_likelihood(work: Work) -> np.ndarray:
    """Its terms, without constants, at the tables in `flat`. The gradient goes to `slopes`."""
    sums, data, flat, slopes = work
    add_up(sums, flat)
    slopes[:] = 0
    rows = _likelihood(predictors(sums, flat), predictors(sums, slopes), data)
    add_up_transposed(sums, flat, slopes)
    return rows


@kernel
def backwards(
    theta: np.ndarray,
    whitening: Whitening,
    layout: ParameterLayout,
    flat: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Write the gradient at the sampler's position, and return the log prior."""
    log_prior = add_prior(theta, layout, flat, slopes, gradient)
    unwhiten(gradient, whitening)
    return log_prior


@kernel
def tables_at(positions: np.ndarray, whitening: Whitening, layout: ParameterLayout) -> np.ndarray:
    """A row for each position: its tables, and then the s and g of each segment in turn."""
    rows = np.empty((len(positions), layout.size + 2 * len(layout.mean)))
    for position, row in zip(positions, rows):  # noqa: B905
        theta = forwards(position, whitening, layout, row)
        for e in range(len(layout.mean)):
            at = layout.size + 2 * e
            row[at], row[at + 1] = scales_of(theta, layout, row, e)
    return rows
