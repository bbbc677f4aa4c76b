"""Coordinates in which the posterior is close to round. None of this changes the posterior.

The symbols are those of `kernels.centring`. Points are rows of the sampler's vector.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import polar

from stability.density.bundles import Bundle
from stability.density.density import Density
from stability.density.kernels.bends import Bends
from stability.density.kernels.centring import EFFECT, EPSILON, KNOWN, ON_EFFECT, Z
from stability.density.kernels.effects import fill_effects
from stability.density.tiling import with_approximation
from stability.sampling.evaluator import Evaluator

STEP = 1e-5  # of finite differences
_PRECISION_PER_CELL = 0.1  # a typical cell's information about a logit, until a pilot says more
_SKEW_PER_SPREAD, _MOST_SKEW = 1.5, 1.2


class Probe(NamedTuple):
    """What the likelihood is like at some points, summed over them."""

    sds: np.ndarray  # |d| of each parameter
    totals: np.ndarray
    slopes: np.ndarray
    precisions: list[np.ndarray]  # H of each bundle but that of the sensitivities


def roughly_centred(density: Density) -> Density:
    """Centring for the first pilot, from the number of cells behind each effect."""
    family, curvatures = density.family, np.zeros(density.layout.size)
    for effect, at in family.table_indices.items():
        rows = math.prod(effect.shape[len(family.leading_dimensions(effect)) :])
        curvatures[at] = _PRECISION_PER_CELL * len(density.model.cells) / rows
    precisions = {
        bundle: bundle.precision(partial(np.multiply, curvatures)) for bundle in density.bundles
    }
    zeros = np.zeros(density.size)
    return _centred(density, precisions, zeros + 1, zeros, zeros)


def probe(density: Density, points: np.ndarray) -> Probe:
    evaluate, found, bases = Evaluator(density), np.zeros((3, density.size)), []
    for point in points:
        evaluate(point)
        planes = evaluate.rows.planes[[EFFECT, KNOWN, ON_EFFECT]][:, density.layout.place]
        tables = evaluate.tables(point)
        found += np.abs(density.scales(point, tables)), planes[0] + planes[1], planes[2]
        bases.append((tables, evaluate.likelihood(tables)[1]))

    def curvature_along(direction: np.ndarray) -> np.ndarray:
        step = STEP * direction
        changes = (there - evaluate.likelihood(at + step)[1] for at, there in bases)
        return reduce(np.add, changes) / STEP

    sds, totals, slopes = found
    return Probe(
        sds, totals, slopes, [bundle.precision(curvature_along) for bundle in _probed(density)]
    )


def _probed(density: Density) -> list[Bundle]:
    indirect = density.family.sensitivity_effects
    return [bundle for bundle in density.bundles if bundle.effects[0] not in indirect]


def recentred(
    density: Density, probes: Sequence[Probe], count: int, firmness: float = 1
) -> Density:
    """Centring that suits the likelihood at the `count` points of these probes."""
    *vectors, each = zip(*probes, strict=True)
    sds, totals, slopes = np.sum(vectors, axis=1) / count
    precisions = {
        bundle: _positive_part(np.sum(own, axis=0)) * firmness / count
        for bundle, own in zip(_probed(density), zip(*each, strict=True), strict=True)
    }
    return _centred(density, precisions, sds, totals, slopes)


def _centred(
    density: Density,
    given: Mapping[Bundle, np.ndarray],
    sds: np.ndarray,
    totals: np.ndarray,
    slopes: np.ndarray,
) -> Density:
    """From each bundle's H, and each parameter's mean |d|, total and slope.

    The terms are dealt with first, since the H of the sensitivities follows from theirs.
    """
    precisions, pull = dict(given), slopes.copy()
    determined, typical = np.zeros((2, density.size))  # the diagonals of Q and of H
    for bundle in reversed(density.bundles):
        rows = bundle.parameters[bool(bundle.copies) :].swapaxes(1, 2)
        if bundle not in precisions:
            curvatures = _of_sensitivities(density, determined)
            precisions[bundle], pull[rows] = bundle.precision(partial(np.multiply, curvatures)), 0
        precision, d = precisions[bundle], sds[rows]
        pull[rows] += np.einsum("mrij,mrj->mri", precision, totals[rows])
        left = np.linalg.inv(np.eye(d.shape[2]) + d[..., None] * precision * d[..., None, :])
        determined[rows], typical[rows] = 1 - _diagonal(left), _diagonal(precision)
        if bundle.copies:  # The geometric mean of g is about one, which leaves the copies' σ.
            sigma = np.exp(np.log(d).mean(axis=0))
            typical[bundle.parameters[0].T] = determined[rows].sum(axis=0) / sigma**2

    layout, effects = density.layout, slice(density.sd_count, None)
    in_order = {bundle: precisions[bundle] for bundle in density.bundles}
    sd_precision = density.sum_by_sd(typical) / density.sum_by_sd(np.ones(density.size))
    layout = layout._replace(
        tiling=with_approximation(layout.tiling, layout.place[effects], pull[effects], in_order),
        sd_unit=(sd_precision + layout.sd_scale**-2) ** -0.5,
        bends=_bends(density, sds, precisions),
    )
    return replace(density, layout=layout)


def _diagonal(matrices: np.ndarray) -> np.ndarray:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


def _bends(density: Density, sds: np.ndarray, precisions: dict[Bundle, np.ndarray]) -> Bends:
    """For the LLMs' concentrations, or the SDs of their cells' effects.

    The likelihood is about normal in the variance of those effects, and so is skewed in its log.
    The posterior is the more skewed, the wider it is and the more it owes to the answers.
    """
    name, power = density.family.cell_parameter
    effects = tuple(density.family.llm_effects.get(name, ()))
    bundle = next((own for own in precisions if own.effects == effects), None)
    if bundle is None:
        return Bends.none()
    at, precision = bundle.parameters.ravel(), precisions[bundle][0, 0]
    to_llms = np.column_stack([[1] * len(at), *(e.dimensions[0].basis for e in effects[1:])])
    moves = np.linalg.inv(to_llms)  # of the effects, for a unit of one LLM's parameter
    root = np.linalg.cholesky(np.eye(len(at)) + sds[at, None] * precision * sds[at])
    in_z = root.T @ (moves / sds[at, None])
    spread = 1 / np.linalg.norm(in_z, axis=0)
    from_answers = np.einsum("im,ij,jm->m", moves, precision, moves) * spread**2
    skew = from_answers * np.clip(-power * spread * _SKEW_PER_SPREAD, -_MOST_SKEW, _MOST_SKEW)
    return Bends(at, np.ascontiguousarray(polar(in_z * spread)[0]), skew)


def _of_sensitivities(density: Density, determined: np.ndarray) -> np.ndarray:
    """Each effect that the answers determine says about as much about ln g as one observation."""
    family, curvatures = density.family, np.zeros(density.layout.size)
    informed = np.bincount(
        density.scale_sources["sensitivity_at"] + 1, determined, 1 + family.flat_size
    )
    deviations = family.table_indices[family.sensitivity_effects[1]].ravel()
    curvatures[deviations] = informed[1 + family.sensitivities_start :]
    return curvatures


def _positive_part(precision: np.ndarray) -> np.ndarray:
    sizes, axes = np.linalg.eigh((precision + precision.mT) / 2)
    return axes * np.abs(sizes)[..., None, :] @ axes.mT


def moved(old: Density, new: Density, points: np.ndarray) -> np.ndarray:
    """The same parameters in the new coordinates, with every σ positive."""
    before, after, sds = old.rows(), new.rows()._replace(inverse=1), new.sd_count
    results, tables, place = points.copy(), np.empty(new.layout.size), new.layout.place[sds:]
    results[:, :sds] = new.coordinates_of(np.abs(old.sds(points)))
    for point, result in zip(points, results, strict=True):
        fill_effects(np.array(point), old.layout, before, tables)
        result[sds:] = before.planes[EPSILON, place] * np.sign(old.scales(point, tables)[sds:])
        fill_effects(result, new.layout, after, tables)
        result[sds:] = after.planes[Z, place]
        result[new.layout.bends.at] = new.layout.bends.inverse(result[new.layout.bends.at])
    return results
