"""The mass matrix: a scale for each parameter, and a few directions that need more or less."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from stability.density.kernels.compile import kernel

_ITERATIONS, _MOST_DIRECTIONS = 60, 16
_ROUND_ENOUGH = (0.3, 5.0)  # curvatures that need no direction of their own
_LEAST_CURVATURE = 0.003


class Metric(NamedTuple):
    """The posterior's covariance is taken to be S(I + V'(diag(w)² - I)V)S."""

    scales: np.ndarray  # S
    directions: np.ndarray  # V, whose rows are orthonormal
    widths: np.ndarray  # w

    @classmethod
    def diagonal(cls, scales: np.ndarray) -> Self:
        return cls(scales, np.empty((0, len(scales))), np.empty(0))

    def momentum(self, rng: np.random.Generator) -> np.ndarray:
        """A fresh one, for the parameters divided by their scales."""
        normal = rng.standard_normal(len(self.scales))
        return _stretched(normal, self.directions, 1 / self.widths)

    def kinetic_energy(self, momentum: np.ndarray) -> float:
        return np.square(_stretched(momentum, self.directions, self.widths)).sum() / 2


@kernel
def velocity(momentum: np.ndarray, metric: Metric) -> np.ndarray:
    return _stretched(momentum, metric.directions, metric.widths * metric.widths)


@kernel
def _stretched(vector: np.ndarray, directions: np.ndarray, factors: np.ndarray) -> np.ndarray:
    result = vector.copy()
    for j in range(len(factors)):
        along = 0.0
        for i in range(len(vector)):
            along += directions[j, i] * vector[i]
        along *= factors[j] - 1
        for i in range(len(vector)):
            result[i] += along * directions[j, i]
    return result


def fitted_metric(
    scales: np.ndarray,
    curvature_along: Callable[[np.ndarray], np.ndarray],
    gradients: np.ndarray,
    rng: np.random.Generator,
) -> Metric:
    """Add the directions in which the posterior is widest and narrowest, by Lanczos's method.

    Those involve many tables at once. For one, the answers fix the ratios of all effects far better
    than their common size. `curvature_along` multiplies a vector by minus the mean Hessian, and
    `gradients` are at points of the posterior.
    """
    count = min(_ITERATIONS, len(scales))
    basis, projected = np.empty((count, len(scales))), np.zeros((count, count))
    vector = rng.standard_normal(len(scales))
    for i in range(count):
        for _ in range(2):  # Once leaves rounding errors that grow.
            vector -= basis[:i] @ vector @ basis[:i]
        basis[i] = vector / np.linalg.norm(vector)
        vector = scales * curvature_along(scales * basis[i])
        projected[i, : i + 1] = basis[: i + 1] @ vector
    curvatures, axes = np.linalg.eigh(projected)
    # The search favours directions that happen to be extreme at its few points, so each is
    # measured again: a gradient's variance is the mean curvature.
    again = np.square((gradients * scales) @ basis.T @ axes).mean(axis=0)
    curvatures = np.where(curvatures < 1, again, curvatures).clip(min=_LEAST_CURVATURE)
    excess = np.maximum(_ROUND_ENOUGH[0] / curvatures, curvatures / _ROUND_ENOUGH[1])
    chosen = np.argsort(-excess)[: min(_MOST_DIRECTIONS, np.count_nonzero(excess > 1))]
    return Metric(scales, axes[:, chosen].T @ basis, curvatures[chosen] ** -0.5)
