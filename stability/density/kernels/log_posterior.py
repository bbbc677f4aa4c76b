"""The log posterior and its gradient: one compiled function for each likelihood, for any design."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from stability.density.kernels.compile import kernel
from stability.density.kernels.effects import ParameterLayout, add_prior, fill_effects, spreads
from stability.density.kernels.sums import Predictors, Sums, add_up, add_up_transposed, predictors


class Whitening(NamedTuple):
    """A linear change of a few coordinates, whose correlations would slow the sampler down."""

    coordinates: np.ndarray
    matrix: np.ndarray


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
def _unwhiten(vector: np.ndarray, whitening: Whitening) -> None:
    """Multiply the chosen coordinates by the symmetric matrix, in place."""
    index, matrix = whitening
    chosen = vector[index]
    for i in range(len(index)):
        total = 0.0
        for j in range(len(index)):
            total += matrix[i, j] * chosen[j]
        vector[index[i]] = total


@kernel
def forwards(
    position: np.ndarray, whitening: Whitening, layout: ParameterLayout, flat: np.ndarray
) -> np.ndarray:
    """Write the tables at the sampler's position, and return the parameters."""
    theta = position.copy()
    _unwhiten(theta, whitening)
    fill_effects(theta, layout, flat)
    return theta


@kernel
def log_likelihood(work: Work) -> np.ndarray:
    """Its terms, without constants, at the tables in `flat`. The gradient goes to `slopes`."""
    sums, data, flat, slopes = work
    add_up(sums, flat)
    slopes[:] = 0
    rows = _likelihood(predictors(sums, flat), predictors(sums, slopes), data)
    add_up_transposed(sums, slopes)
    return rows


@kernel
def backwards(
    theta: np.ndarray,
    whitening: Whitening,
    layout: ParameterLayout,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Write the gradient at the sampler's position, and return the log prior."""
    log_prior = add_prior(theta, layout, slopes, gradient)
    _unwhiten(gradient, whitening)
    return log_prior


@kernel
def tables_at(positions: np.ndarray, whitening: Whitening, layout: ParameterLayout) -> np.ndarray:
    """A row for each position: its tables, and then each effect's |σ|."""
    rows = np.empty((len(positions), layout.size + len(layout.scale)))
    for position, row in zip(positions, rows):  # noqa: B905
        theta = forwards(position, whitening, layout, row)
        for e in range(len(layout.scale)):
            row[layout.size + e] = abs(spreads(theta, layout, e)[0])
    return rows
