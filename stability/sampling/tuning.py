"""Coordinates in which the posterior is close to round. None of this changes the posterior.

Points are rows of the sampler's vector, from several chains.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from stability.density.density import NO_WHITENING, Density
from stability.density.kernels.effects import centring_factors as compiled_factors
from stability.density.kernels.log_posterior import Whitening
from stability.density.parameter_layout import with_centring
from stability.sampling.nutpie_adapter import Evaluator

centring_factors = compiled_factors.py_func  # type: ignore[attr-defined]

_STEP = 1e-5  # of finite differences
_PRECISION_PER_CELL = 0.03  # a typical cell's information about a logit, until a pilot says more
_LEAST_CURVATURE = 0.5
_WIDEST_SCALE = 0.2  # the largest relative uncertainty in a table's scale that is whitened


def roughly_centred(density: Density) -> Density:
    """Centring for the pilot, from the number of cells behind each effect."""
    family = density.family
    rows = np.array([math.prod(effect.shape) / family.width for effect in family.effects])
    centring = _PRECISION_PER_CELL * len(density.model.cells) / rows.clip(min=1)
    return replace(density, layout=with_centring(density.layout, centring[density.layout.effect]))


def recentred(
    density: Density, points: np.ndarray, precisions: np.ndarray
) -> tuple[Density, np.ndarray]:
    """Centring under which z keeps its spread when σ moves, and the points anew, unwhitened.

    That takes λ = 1/(posterior variance) - 1/s². Where the points say little, as they do when s is
    small, it is kept in check by the likelihood's mean curvature, which must be larger.
    The symbols are those of `kernels.effects`.
    """
    old, (sds, sensitivities) = density.layout, density.segment_scales(points)
    points, centring = density.unwhitened(points), np.empty(len(precisions))
    shared_tables: dict[int, np.ndarray] = {}
    for e, precision in enumerate(precisions):
        z, s, g = points[:, density.parameters_of(e)], sds[:, e, None], sensitivities[:, e, None]
        table = shared_tables.get(old.shared[e], 0.0)
        q, c = centring_factors(s, g, old.centring[e])
        epsilon = q * z - c * table
        if e in old.shared:
            shared_tables[e] = s * epsilon
        variance = np.var(s * epsilon + g * table, axis=0, ddof=1).mean()
        centring[e] = np.clip(1 / variance - 1 / np.mean(s**2), precision / 30, precision / 2)
        q, c = centring_factors(np.abs(s), g, centring[e])
        z[:] = (np.sign(s) * epsilon + c * table) / q
    new, x = with_centring(old, centring), points[:, : old.bounds[0]]
    x[:] = np.arcsinh(np.abs(np.sinh(x)) * old.sd_unit / new.sd_unit)
    return replace(density, layout=new, whitening=NO_WHITENING), points


def slow_directions(density: Density, points: np.ndarray) -> csr_array:
    """The directions to whiten, one in each row, each about as long as the posterior may be wide.

    They are the SDs, the LLMs' own parameters and the smallest terms: as many as cost little beside
    the cells. Each larger table adds the direction in which it grows as a whole, since the answers
    fix the effects' common scale far less than their ratios.
    """
    layout, sizes, centre = density.layout, np.diff(density.layout.bounds), points.mean(axis=0)
    room = np.clip(math.sqrt(8 * len(density.model.cells)), 150, 400) - layout.bounds[0]
    row, weights = np.arange(density.size), np.ones(density.size)
    of_effect = np.bincount(layout.effect, sizes)[layout.effect]
    for e in np.lexsort((of_effect, layout.effect < len(density.model.terms))):
        own = density.parameters_of(e)
        if sizes[e] <= room:
            room -= sizes[e]
        else:
            row[own], weights[own] = own.start, _WIDEST_SCALE * centre[own]
    directions = csr_array((weights, (np.unique(row, return_inverse=True)[1], np.arange(len(row)))))
    return directions[directions.power(2).sum(axis=1) >= 1]


def whitened(
    density: Density, points: np.ndarray, directions: csr_array, curvature: np.ndarray
) -> tuple[Density, np.ndarray]:
    """Whitening that undoes the curvature along the directions, and the points anew."""
    lengths = np.sqrt(directions.power(2).sum(axis=1))
    sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    root = lengths[:, None] * axes / np.sqrt(np.abs(sizes).clip(min=_LEAST_CURVATURE))
    axes, sds, _ = np.linalg.svd(root)
    whitening = Whitening(
        directions.indptr.astype(np.uint64),
        directions.indices.astype(np.uint32),
        directions.data / lengths.repeat(np.diff(directions.indptr)),
        axes * sds @ axes.T,
    )
    inverse = replace(density, whitening=whitening._replace(matrix=axes / sds @ axes.T))
    return replace(density, whitening=whitening), inverse.unwhitened(points)


def precisions_at(density: Density, position: np.ndarray, seed: int) -> np.ndarray:
    """The likelihood's mean curvature in each segment, probed along a random direction.

    One probe serves all the LLMs' segments of an SD, since no cell depends on two of them.
    """
    theta, rng, layout = density.unwhitened(position), np.random.default_rng(seed), density.layout
    evaluate = Evaluator(replace(density, whitening=NO_WHITENING))
    gradient, sizes = evaluate(theta)[1], np.diff(layout.bounds)
    new_sd = (layout.sd_at < 0) | (np.diff(layout.sd_at, prepend=-1) != 0)
    curvature = np.zeros(density.size)
    for start, end in pairwise(layout.bounds[np.append(new_sd, True)]):
        probe = np.zeros(density.size)
        probe[start:end] = rng.choice([-1, 1], end - start)
        curvature += (gradient - evaluate(theta + _STEP * probe)[1]) * probe / _STEP
    variances = density.segment_scales(position[None])[0][0] ** 2
    mean = np.add.reduceat(curvature, layout.bounds[:-1]) / sizes
    return (mean * (1 + layout.centring * variances) - 1) / variances


def curvature_at(density: Density, position: np.ndarray, directions: csr_array) -> np.ndarray:
    """Minus the Hessian along the directions."""
    evaluate, rows = Evaluator(density), []
    gradient = evaluate(position)[1]
    for start, end in pairwise(directions.indptr):
        moved = position.copy()
        moved[directions.indices[start:end]] += _STEP * directions.data[start:end]
        rows.append(directions @ (gradient - evaluate(moved)[1]) / _STEP)
    return np.array(rows)
