"""Coordinates in which the posterior is close to round. None of this changes the posterior.

The symbols are those of `kernels.centring`. Points are rows of the sampler's vector.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import polar

from stability.density.bundles import Bundle
from stability.density.density import Density
from stability.density.kernels.bends import Bends
from stability.density.kernels.centring import EFFECT, EPSILON, KNOWN, ON_EFFECT, Z
from stability.density.kernels.effects import fill_effects
from stability.density.parameter_layout import with_centring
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
    precisions = {bundle: bundle.precision(curvatures.__mul__) for bundle in density.bundles}
    zeros = np.zeros(density.size)
    return _centred(density, Probe(zeros + 1, zeros, zeros, []), precisions)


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
        return sum(slopes - evaluate.likelihood(at + step)[1] for at, slopes in bases) / STEP

    return Probe(*found, [bundle.precision(curvature_along) for bundle in _probed(density)])


def _probed(density: Density) -> list[Bundle]:
    indirect = density.family.sensitivity_effects
    return [bundle for bundle in density.bundles if bundle.effects[0] not in indirect]


def recentred(
    density: Density, probes: Sequence[Probe], count: int, firmness: float = 1
) -> Density:
    """Centring that suits the likelihood at the `count` points of these probes."""
    *vectors, each = zip(*probes, strict=True)
    mean = Probe(*(np.sum(own, axis=0) / count for own in vectors), [])
    precisions = {
        bundle: _positive_part(np.sum(own, axis=0)) * firmness / count
        for bundle, own in zip(_probed(density), zip(*each, strict=True), strict=True)
    }
    return _centred(density, mean, precisions)


def _centred(density: Density, mean: Probe, precisions: dict[Bundle, np.ndarray]) -> Density:
    """The sensitivities' H follows from the others', if it is not given."""
    sources, sds, totals, pull = density.scale_sources, mean.sds, mean.totals, mean.slopes.copy()
    determined, typical, precisions = *np.zeros((2, density.size)), dict(precisions)
    for bundle in reversed(density.bundles):
        rows = bundle.parameters[bool(bundle.copies) :].swapaxes(1, 2)
        if bundle not in precisions:
            informed = _of_sensitivities(density, determined)
            precisions[bundle], pull[rows] = bundle.precision(informed.__mul__), 0
        precision = precisions[bundle]
        pull[rows] += np.einsum("mrij,mrj->mri", precision, totals[rows])
        typical[rows] = np.einsum("mrii->mri", precision)
        scaled = sds[rows][..., None] * precision * sds[rows][..., None, :]
        determined[rows] = 1 - np.einsum("mrii->mri", np.linalg.inv(np.eye(rows.shape[2]) + scaled))
        if bundle.copies:  # The geometric mean of g is about one.
            own_sds = np.exp(np.log(sds[rows]).mean(axis=0))
            typical[bundle.parameters[0].T] = determined[rows].sum(axis=0) / own_sds**2
    sums, counts = (
        np.bincount(sources["sd_at"] + 1, weights)[1 : 1 + density.sd_count]
        for weights in (typical, None)
    )
    in_order = {bundle: precisions[bundle] for bundle in density.bundles}
    layout = with_centring(density.layout, pull, in_order, sums / counts.clip(min=1))
    return replace(density, layout=layout._replace(bends=_bends(density, sds, precisions)))


def _bends(density: Density, sds: np.ndarray, precisions: dict[Bundle, np.ndarray]) -> Bends:
    """The likelihood is about normal in the variance of the cells' effects, and so is skewed in
    its log: the more, the wider the posterior is and the less of its precision is the prior's."""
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
    informed = np.bincount(density.scale_sources["sensitivity_at"] + 1, determined)
    at = family.table_indices[family.sensitivity_effects[1]].ravel()
    found = informed[1 + family.sensitivities_start :]
    curvatures[at[: len(found)]] = found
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
