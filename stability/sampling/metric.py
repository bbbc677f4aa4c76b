"""The mass matrix: a scale for each parameter, a full matrix for those that many effects depend on,
and a few further directions that need more or less."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from stability.density.kernels.compile import kernel

_ITERATIONS, _MOST_DIRECTIONS = 40, 12
_MOST_IN_BLOCK = 400  # Each costs a few gradients.
_ROUND_ENOUGH = (0.3, 5.0)  # curvatures that need no direction of their own
_LEAST_CURVATURE = 0.03
_PRIOR_CURVATURE = 0.2  # The priors keep every parameter about this narrow, before any scaling.

type Product = Callable[[np.ndarray], np.ndarray]  # of a matrix and a vector


class Metric(NamedTuple):
    """The posterior's covariance is taken to be SB(I + V'(diag(w)² - I)V)BS."""

    scales: np.ndarray  # S
    block: np.ndarray  # the parameters for which B is not the identity ...
    block_root: np.ndarray  # ... but this symmetric matrix
    directions: np.ndarray  # V, whose rows are orthonormal
    widths: np.ndarray  # w

    @classmethod
    def diagonal(cls, scales: np.ndarray) -> Self:
        no_block = np.empty(0, np.int64), np.empty((0, 0))
        return cls(scales, *no_block, np.empty((0, len(scales))), np.empty(0))

    def momentum(self, rng: np.random.Generator) -> np.ndarray:
        """A fresh one, in the coordinates that S and B have made rounder."""
        normal = rng.standard_normal(len(self.scales))
        return normal + ((1 / self.widths - 1) * (self.directions @ normal)) @ self.directions

    def kinetic_energy(self, momentum: np.ndarray) -> float:
        return (momentum @ momentum + (self.widths**2 - 1) @ (self.directions @ momentum) ** 2) / 2

    def times_block(self, vectors: np.ndarray) -> np.ndarray:
        mixed = vectors.copy()
        mixed[..., self.block] = vectors[..., self.block] @ self.block_root
        return mixed


@kernel
def kick(momentum: np.ndarray, gradient: np.ndarray, metric: Metric, step: float) -> None:
    scales, block, root, _, _ = metric
    for i in range(len(momentum)):
        momentum[i] += step * scales[i] * gradient[i]
    for i in range(len(block)):
        beyond = -scales[block[i]] * gradient[block[i]]
        for j in range(len(block)):
            beyond += root[i, j] * scales[block[j]] * gradient[block[j]]
        momentum[block[i]] += step * beyond


@kernel
def drift(position: np.ndarray, momentum: np.ndarray, metric: Metric, step: float) -> None:
    scales, block, root, directions, widths = metric
    speed = momentum.copy()
    for j in range(len(widths)):
        along = 0.0
        for i in range(len(speed)):
            along += directions[j, i] * momentum[i]
        along *= widths[j] * widths[j] - 1
        for i in range(len(speed)):
            speed[i] += along * directions[j, i]
    for i in range(len(speed)):
        position[i] += step * scales[i] * speed[i]
    for i in range(len(block)):
        beyond = -speed[block[i]]
        for j in range(len(block)):
            beyond += root[i, j] * speed[block[j]]
        position[block[i]] += step * scales[block[i]] * beyond


def fitted_metric(
    scales: np.ndarray,
    block: np.ndarray,
    curvature_along: Product,
    gradients: np.ndarray,
    rng: np.random.Generator,
) -> Metric:
    """`curvature_along` multiplies by minus the mean Hessian, and `gradients` are at draws."""
    metric = Metric.diagonal(scales)
    if 0 < len(block) <= _MOST_IN_BLOCK:
        metric = _with_block(metric, block, curvature_along, gradients * scales)

    def rounder(vector: np.ndarray) -> np.ndarray:
        return metric.times_block(scales * curvature_along(scales * metric.times_block(vector)))

    return _with_directions(metric, rounder, metric.times_block(gradients * scales), rng)


def _with_block(
    metric: Metric, block: np.ndarray, curvature_along: Product, gradients: np.ndarray
) -> Metric:
    """The answers may fix an SD times each LLM's sensitivity far better than either alone."""
    scales, every = metric.scales, np.arange(len(metric.scales))
    hessian = np.array([(scales * curvature_along(scales * (every == i)))[block] for i in block])
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
    least = _PRIOR_CURVATURE * scales[block] ** 2 @ axes**2
    curvatures = _measured_again(curvatures, gradients[:, block] @ axes).clip(min=least)
    return metric._replace(block=block, block_root=axes * curvatures**-0.5 @ axes.T)


def _with_directions(
    metric: Metric, curvature_along: Product, gradients: np.ndarray, rng: np.random.Generator
) -> Metric:
    """Add the directions in which the posterior is widest and narrowest, by Lanczos's method.

    Those involve many tables at once. For one, the answers fix the ratios of all effects far better
    than their common size.
    """
    size = len(metric.scales)
    count, vector = min(_ITERATIONS, size), rng.standard_normal(size)
    basis, projected = np.empty((count, size)), np.zeros((count, count))
    for i in range(count):
        vector += 1e-6 * rng.standard_normal(size)  # in case it lies within the basis already
        for _ in range(2):  # Once leaves rounding errors that grow.
            vector -= basis[:i] @ vector @ basis[:i]
        basis[i] = vector / np.linalg.norm(vector)
        vector = curvature_along(basis[i])
        projected[i, : i + 1] = basis[: i + 1] @ vector
    curvatures, axes = np.linalg.eigh(projected)
    curvatures = _measured_again(curvatures, gradients @ basis.T @ axes).clip(min=_LEAST_CURVATURE)
    excess = np.maximum(_ROUND_ENOUGH[0] / curvatures, curvatures / _ROUND_ENOUGH[1])
    chosen = np.argsort(-excess)[: min(_MOST_DIRECTIONS, np.count_nonzero(excess > 1))]
    return metric._replace(directions=axes[:, chosen].T @ basis, widths=curvatures[chosen] ** -0.5)


def _measured_again(curvatures: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """A Hessian at a few points finds directions that are flat there by chance. So the flat ones
    are measured again from the slopes along them, whose variance is the mean curvature.

    That cannot make one narrow: a chain that is still on its way has large slopes too.
    """
    return np.square(slopes).mean(axis=0).clip(max=1).clip(min=curvatures)
