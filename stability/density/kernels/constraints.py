"""Orthogonal maps from free parameters to effects that sum to zero."""

import math

import numpy as np

from stability.density.kernels.compile import kernel

_LONG = 16  # from here on, runs that lie side by side are worth reflecting together


@kernel
def _reflect_side_by_side(run: np.ndarray, length: int, inner: int, root: float) -> None:
    last = run[(length - 1) * inner :]
    shift = root * last[:inner]
    for i in range(length):
        level = run[i * inner :]
        for j in range(inner):
            shift[j] += level[j]
    for j in range(inner):
        shift[j] /= length + root
        last[j] -= root * shift[j]
    for i in range(length):
        level = run[i * inner :]
        for j in range(inner):
            level[j] -= shift[j]


@kernel
def reflect(flat: np.ndarray, reflection: np.ndarray) -> None:
    """Swap the last level of a run with the run's constant direction.

    This Householder reflection turns n - 1 free values and a zero into n that sum to zero, as
    PyMC's ZeroSumNormal does. It is its own transpose, so it also carries the gradient back.
    """
    start, outer, stride, length, inner = reflection
    root, last = math.sqrt(length), (length - 1) * inner
    if inner >= _LONG:
        for o in range(outer):
            _reflect_side_by_side(flat[start + o * stride :], length, inner, root)
        return
    for o in range(outer):
        for j in range(inner):
            first = np.uint64(start + o * stride + j)
            total = root * flat[first + np.uint64(last)]
            for i in range(length):
                total += flat[first + np.uint64(i * inner)]
            shift = total / (length + root)
            for i in range(length):
                flat[first + np.uint64(i * inner)] -= shift
            flat[first + np.uint64(last)] -= root * shift


@kernel
def rotate_options(
    flat: np.ndarray, starts: np.ndarray, directions: np.ndarray, backwards: bool
) -> None:
    """Apply each reflection I - vv' in turn to the tables (option, row) between the starts."""
    count, options = directions.shape
    for t in range(len(starts) - 1):
        rows = (starts[t + 1] - starts[t]) // options
        along = np.empty(rows)
        for d in range(count):
            direction = directions[count - 1 - d if backwards else d]
            for i in range(rows):
                along[i] = 0
            for k in range(options):
                own, weight = flat[starts[t] + k * rows :], direction[k]
                for i in range(rows):
                    along[i] += weight * own[i]
            for k in range(options):
                own, weight = flat[starts[t] + k * rows :], direction[k]
                for i in range(rows):
                    own[i] -= weight * along[i]
