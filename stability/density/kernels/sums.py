"""From tables of effects to a likelihood's predictors, and the chain rule back."""

from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel


class Predictors(NamedTuple):
    """The sums of effects that a likelihood depends on, or its slopes with respect to them."""

    eta: np.ndarray  # (width, column)
    of_llms: np.ndarray  # (parameter, LLM): those of `Family.llm_priors`


class Sums(NamedTuple):
    """The predictors follow the tables in the flat array."""

    starts: np.ndarray  # of each of the Predictors, and then the end
    width: int  # of η
    llms: int
    # Rows of (source, its stride, target, its stride, length, width, first row, sensitivity).
    # The last is where the factor on the source lies in the flat array, or -1.
    steps: np.ndarray
    rows: np.ndarray  # for each place in a step's target, the source row that is added to it


@kernel
def predictors(sums: Sums, flat: np.ndarray) -> Predictors:
    eta, of_llms, end = sums.starts
    return Predictors(
        flat[eta:of_llms].reshape(sums.width, (of_llms - eta) // sums.width),
        flat[of_llms:end].reshape((end - of_llms) // sums.llms, sums.llms),
    )


@kernel
def add_up(sums: Sums, flat: np.ndarray) -> None:
    """Add small tables into the larger ones that contain them, and those into the predictors."""
    flat[sums.starts[0] :] = 0
    for source, source_stride, target, target_stride, length, width, first, at in sums.steps:
        rows, factor = sums.rows[first:], flat[at] if at >= 0 else 1.0
        for k in range(width):
            part, total = flat[source + k * source_stride :], flat[target + k * target_stride :]
            for i in range(length):
                total[i] += factor * part[rows[i]]


@kernel
def add_up_transposed(sums: Sums, flat: np.ndarray, slopes: np.ndarray) -> None:
    """Carry the slopes on the predictors back to the tables and the log sensitivities."""
    for source, source_stride, target, target_stride, length, width, first, at in sums.steps[::-1]:
        rows, factor = sums.rows[first:], flat[at] if at >= 0 else 1.0
        for k in range(width):
            part, total = slopes[source + k * source_stride :], slopes[target + k * target_stride :]
            for i in range(length):
                part[rows[i]] += factor * total[i]
            if at >= 0:
                table, along = flat[source + k * source_stride :], 0.0
                for i in range(length):
                    along += table[rows[i]] * total[i]
                slopes[at] += factor * along
