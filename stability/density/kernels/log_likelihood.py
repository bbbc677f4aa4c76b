"""The log likelihood and its gradient. It is compiled once for each family, for any design."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from stability.density.kernels.compile import kernel
from stability.density.kernels.sums import Predictors, Sums, add_up, add_up_transposed, predictors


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
def log_likelihood(work: Work) -> np.ndarray:
    """Its terms, without constants, at the tables in `flat`. The gradient goes to `slopes`."""
    sums, data, flat, slopes = work
    add_up(sums, flat)
    for i in range(len(slopes)):
        slopes[i] = 0
    rows = _likelihood(predictors(sums, flat), predictors(sums, slopes), data)
    add_up_transposed(sums, flat, slopes)
    return rows
