"""Coordinates in which the posterior is close to round. None of this changes the posterior.

Points are rows of the sampler's vector, from several chains.
"""

import math
from dataclasses import replace

import numpy as np

from stability.density.density import NO_WHITENING, Density
from stability.density.kernels.effects import spreads, unit_of_sd
from stability.density.kernels.log_posterior import Whitening
from stability.sampling.nutpie_adapter import Evaluator

_STEP = 1e-5  # of finite differences
_PRECISION_PER_CELL = 0.03  # a typical cell's information about a logit, until a pilot says more
_LEAST_CURVATURE = 0.5


def roughly_centred(density: Density) -> Density:
    """Centring for the pilot, from the number of cells behind each effect."""
    model, family = density.model, density.family
    rows = np.array([math.prod(effect.shape) / family.width for effect in family.effects])
    return _with_centring(density, _PRECISION_PER_CELL * len(model.cells) / rows.clip(min=1))


def recentred(
    density: Density, points: np.ndarray, precisions: np.ndarray
) -> tuple[Density, np.ndarray]:
    """Centring under which z keeps its spread when σ moves, and the points anew, unwhitened.

    That takes λ = 1/(posterior variance) - 1/σ². Where the points say little, as they do when σ is
    small, it is kept in check by the likelihood's mean curvature, which must be larger.
    """
    points, (chosen, matrix) = points.copy(), density.whitening
    points[:, chosen] = points[:, chosen] @ matrix
    layout = density.layout._replace(centring=np.empty(len(precisions)))
    for e, precision in enumerate(precisions):
        z = points[:, density.parameters_of(e)]
        sd, z_sd = np.array([spreads(theta, density.layout, e) for theta in points]).T
        variance = np.var(z * (sd / z_sd)[:, None], axis=0, ddof=1).mean()
        centring = np.clip(1 / variance - 1 / np.mean(sd**2), precision / 30, precision / 2)
        layout.centring[e] = centring
        z *= (np.sign(sd) * np.sqrt(1 + centring * sd**2) / z_sd)[:, None]
        if (at := layout.sd_at[e]) >= 0:
            points[:, at] = np.arcsinh(np.abs(sd) / unit_of_sd(layout, e))
    return replace(density, layout=layout, whitening=NO_WHITENING), points


def whitened(
    density: Density, points: np.ndarray, curvature: np.ndarray
) -> tuple[Density, np.ndarray]:
    """Whitening that undoes the curvature in the shared coordinates, and the points anew."""
    points, chosen = points.copy(), _shared_coordinates(density)
    sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    root = np.sqrt(np.abs(sizes).clip(min=_LEAST_CURVATURE))
    points[:, chosen] = points[:, chosen] @ (directions * root) @ directions.T
    return replace(density, whitening=Whitening(chosen, directions / root @ directions.T)), points


def precisions_at(density: Density, position: np.ndarray, seed: int) -> np.ndarray:
    """The likelihood's mean curvature in each effect, probed along a random direction."""
    chosen, matrix = density.whitening
    theta, rng = position.copy(), np.random.default_rng(seed)
    theta[chosen] = matrix @ position[chosen]
    evaluate = Evaluator(replace(density, whitening=NO_WHITENING))
    gradient, precisions = evaluate(theta)[1], np.empty(len(density.family.effects))
    for e in range(len(precisions)):
        own, probe = density.parameters_of(e), np.zeros(density.size)
        probe[own] = rng.choice([-1, 1], own.stop - own.start)
        change = gradient - evaluate(theta + _STEP * probe)[1]
        sd, z_sd = spreads(theta, density.layout, e)
        precisions[e] = ((change * probe)[own].mean() / _STEP * z_sd**2 - 1) / sd**2
    return precisions


def curvature_at(density: Density, position: np.ndarray) -> np.ndarray:
    """Minus the Hessian in the shared coordinates."""
    evaluate, chosen = Evaluator(density), _shared_coordinates(density)
    gradient, moved = evaluate(position)[1], position.copy()
    curvature = np.empty((len(chosen), len(chosen)))
    for row, coordinate in zip(curvature, chosen, strict=True):
        moved[coordinate] += _STEP
        row[:] = (gradient[chosen] - evaluate(moved)[1][chosen]) / _STEP
        moved[coordinate] = position[coordinate]
    return curvature


def _with_centring(density: Density, centring: np.ndarray) -> Density:
    return replace(density, layout=density.layout._replace(centring=centring))


def _shared_coordinates(density: Density) -> np.ndarray:
    """The SDs, per-model parameters and smallest terms: as many as cost little beside the cells."""
    model, chosen = density.model, [np.arange(density.layout.bounds[0])]
    room = np.clip(math.sqrt(8 * len(model.cells)), 150, 400) - len(chosen[0])
    sizes = np.diff(density.layout.bounds)
    for e in sorted(range(len(sizes)), key=lambda e: (e < len(model.terms), sizes[e])):
        if sizes[e] <= room:
            chosen.append(np.r_[density.parameters_of(e)])
            room -= sizes[e]
    return np.concatenate(chosen)
