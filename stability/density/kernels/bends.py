"""Coordinates for a parameter that the answers bound on one side only, as they do a concentration.

On that side the likelihood falls like a wall, and on the other it is flat. A step that is safe at
the wall then takes far too long over the plateau. So these z are written as

    z = V·w(u),        w(u) = sinh(asinh u + δ) - sinh δ,

where each column of the orthogonal V moves one LLM's parameter. The slope of w goes from e^-δ on
the left to e^δ on the right.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stability.density.kernels.compile import kernel


class Bends(NamedTuple):
    at: np.ndarray  # where the u are in the sampler's vector
    rotation: np.ndarray  # V
    skew: np.ndarray  # δ

    @classmethod
    def none(cls) -> Self:
        return cls(np.empty(0, np.int64), np.empty((0, 0)), np.empty(0))

    def inverse(self, z: np.ndarray) -> np.ndarray:
        return np.sinh(np.arcsinh(z @ self.rotation + np.sinh(self.skew)) - self.skew)


@kernel
def bend(theta: np.ndarray, bends: Bends, place: np.ndarray, z: np.ndarray) -> None:
    """Write each z to its place."""
    at, rotation, skew = bends
    for i in at:
        z[place[i]] = 0
    for j in range(len(at)):
        w = math.sinh(math.asinh(theta[at[j]]) + skew[j]) - math.sinh(skew[j])
        for i in range(len(at)):
            z[place[at[i]]] += rotation[i, j] * w


@kernel
def bend_slopes(
    theta: np.ndarray, bends: Bends, place: np.ndarray, on_z: np.ndarray, gradient: np.ndarray
) -> float:
    """Write the slopes on u, and return the log of the Jacobian."""
    (at, rotation, skew), log_jacobian = bends, 0.0
    for j in range(len(at)):
        u, on_w = theta[at[j]], 0.0
        for i in range(len(at)):
            on_w += rotation[i, j] * on_z[place[at[i]]]
        angle, root = math.asinh(u) + skew[j], math.sqrt(1 + u * u)
        log_jacobian += math.log(math.cosh(angle) / root)
        gradient[at[j]] = (on_w * math.cosh(angle) + math.tanh(angle) - u / root) / root
    return log_jacobian
