"""Coordinates in which the posterior is close to round. None of this changes the posterior.

The symbols are those of `kernels.centring`. Points are rows of the sampler's vector.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stability.density.density import Density
from stability.density.families.family import Family
from stability.density.kernels.centring import EPSILON, KNOWN, ON_EFFECT, SD, SHIFT
from stability.density.kernels.lanes import LANES
from stability.density.parameter_layout import (
    Quadratic,
    places_of,
    shared_tables,
    table_starts,
    width_of,
    with_centring,
)
from stability.sampling.evaluator import Evaluator
from stability.spec.effects import Effect

STEP = 1e-5  # of finite differences
_PRECISION_PER_CELL = 0.1  # a typical cell's information about a logit, until a pilot says more


class Probe(NamedTuple):
    """What the likelihood is like at some points, on average."""

    planes: np.ndarray
    sensitivities: np.ndarray
    precisions: list[np.ndarray]  # H of each effect in `_probed`


def roughly_centred(density: Density) -> Density:
    """Centring for the first pilot, from the number of cells behind each effect."""
    family, quadratics = density.family, {}
    for effect in family.effects:
        width = width_of(family, effect)
        rows = math.prod(effect.free_shape) // width
        precision = _PRECISION_PER_CELL * len(density.model.cells) / max(rows, 1) * np.eye(width)
        quadratics[effect] = Quadratic(np.zeros((rows, width)), np.tile(precision, (rows, 1, 1)))
    return replace(density, layout=with_centring(family, density.layout, quadratics))


def probe(density: Density, points: np.ndarray) -> Probe:
    evaluate, starts = Evaluator(density), table_starts(density.family.effects)
    found = []
    for point in points:
        evaluate(point)
        planes = evaluate.rows.planes
        totals = planes[SD] * planes[EPSILON] + planes[KNOWN]
        kept = np.array([np.abs(planes[SD]), totals, planes[ON_EFFECT]])
        tables = evaluate.tables(point)
        slopes = evaluate.likelihood(tables)[1]
        precisions = [_precision(density, evaluate, tables, slopes, e) for e in _probed(density)]
        found.append(Probe(kept, tables[starts[-1] :], precisions))
        found = [_sum(found)]
    return found[0]


def _sum(probes: Sequence[Probe]) -> Probe:
    planes, sensitivities, precisions = zip(*probes, strict=True)
    totals = [np.sum(own, axis=0) for own in zip(*precisions, strict=True)]
    return Probe(np.sum(planes, axis=0), np.sum(sensitivities, axis=0), totals)


def _probed(density: Density) -> list[Effect]:
    """The effects on which the answers bear directly."""
    family = density.family
    indirect = {*shared_tables(family).values(), *family.sensitivity_effects}
    return [effect for effect in family.effects if effect not in indirect]


def _precision(
    density: Density, evaluate: Evaluator, tables: np.ndarray, slopes: np.ndarray, effect: Effect
) -> np.ndarray:
    """H, by moving all rows of a table at once: no cell depends on two of them."""
    family = density.family
    number = family.effects.index(effect)
    own = slice(*table_starts(family.effects)[number : number + 2])
    leading = family.leading_dimensions(effect)
    basis = leading[0].basis if leading else np.ones((1, 1))
    whole_rows, columns = width_of(family, effect) > 1, []
    for c, contrast in enumerate(basis.T):
        moved = tables.copy()
        moved[own].reshape(len(basis), -1)[:] += STEP * contrast[:, None]
        change = (slopes - evaluate.likelihood(moved)[1])[own].reshape(len(basis), -1) / STEP
        columns.append((basis if whole_rows else basis[:, [c]]).T @ change)
    blocks = np.reshape(columns, (*np.shape(columns)[:2], *effect.shape[len(leading) :]))
    for axis, dimension in enumerate(effect.dimensions[len(leading) :], start=2):
        blocks = dimension.of_parameters(blocks.swapaxes(0, axis)).swapaxes(0, axis)
    return blocks.reshape(*blocks.shape[:2], -1).T if whole_rows else blocks.reshape(-1, 1, 1)


def recentred(
    density: Density, probes: Sequence[Probe], count: int, firmness: float = 1
) -> Density:
    """Centring that suits the likelihood at the `count` points of these probes."""
    family, total, places = density.family, _sum(probes), places_of(density.family)
    sds, totals, slopes = (
        {effect: plane[at.T] for effect, at in places.items()} for plane in total.planes / count
    )
    quadratics = {
        effect: _around(
            totals[effect], slopes[effect], _positive_part(precision) * firmness / count
        )
        for effect, precision in zip(_probed(density), total.precisions, strict=True)
    }
    k_weights = density.layout.k_weights
    if family.sensitivity_effects:
        sharpness, deviation = family.sensitivity_effects
        g = (total.sensitivities / count).reshape(deviation.shape)
        informed, weights = _pass_to_shared_tables(family, quadratics, sds, g)
        k_weights = np.column_stack([weights, -(weights * np.log(g)).sum(axis=1)])
        # Each effect that the answers determine says about as much about ln g as one observation.
        precision = deviation.dimensions[1].of_parameters(informed.T).T.reshape(-1, 1, 1)
        quadratics[deviation] = _around(totals[deviation], 0, precision)
        net = _net_of(quadratics[deviation], sds[deviation])[0]
        quadratics[sharpness] = _summed(net, np.ones(len(g)), (1, len(g), -1))
    layout = with_centring(family, density.layout, quadratics)
    return replace(density, layout=layout._replace(k_weights=k_weights))


def _around(point: np.ndarray, slope: np.ndarray | int, precision: np.ndarray) -> Quadratic:
    return Quadratic(slope + np.einsum("rij,rj->ri", precision, point), precision)


def _pass_to_shared_tables(
    family: Family,
    quadratics: dict[Effect, Quadratic],
    sds: dict[Effect, np.ndarray],
    sensitivities: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add the shared tables' quadratics, which follow from those of the LLMs' deviations.

    Returns, for each scaled term and LLM, how many of its own effects the answers determine, and
    its part of what they say about the shared table.
    """
    shared_of, (informed, weights) = shared_tables(family), np.zeros((2, *sensitivities.shape))
    for effect, term in zip(family.effects, family.model.terms, strict=False):
        if not term.deviates_from:
            continue
        row, llms = family.model.scaled_terms.index(term.deviates_from), term.shape[0]
        net, determined = _net_of(quadratics[effect], sds[effect])
        informed[row] = determined.sum() / llms
        if effect in shared_of:
            contrasts = effect.free_shape[0] if family.option_dimensions else 1
            shape = contrasts // width_of(family, effect), llms, -1
            quadratics[shared_of[effect]] = _summed(net, sensitivities[row], shape)
            informed[row] = determined.reshape(shape).sum(axis=(0, 2))
            said = np.einsum("rii->r", net.precision).reshape(shape).sum(axis=(0, 2))
            weights[row] = said * sensitivities[row] ** 2
    return informed, weights / weights.sum(axis=1, keepdims=True).clip(min=1e-300)


def _positive_part(precision: np.ndarray) -> np.ndarray:
    sizes, axes = np.linalg.eigh((precision + precision.mT) / 2)
    return axes * np.abs(sizes)[:, None, :] @ axes.mT


def _net_of(own: Quadratic, sds: np.ndarray) -> tuple[Quadratic, np.ndarray]:
    """What rows say about their `known` part, once their own effects are integrated out; and the
    number of those effects that the answers determine, tr(I - (I + HD²)⁻¹)."""
    identity = np.eye(sds.shape[1])
    left = np.linalg.inv(identity + own.precision * sds[:, None, :] ** 2)
    net = Quadratic(np.einsum("rij,rj->ri", left, own.pull), left @ own.precision)
    return net, np.einsum("rii->r", identity - left)


def _summed(net: Quadratic, g: np.ndarray, shape: tuple[int, int, int]) -> Quadratic:
    """For a table that each of several others scales by its g. Their rows have this shape."""
    width = net.pull.shape[1]
    pull = np.einsum("m,amri->ari", g, net.pull.reshape(*shape, width))
    precision = np.einsum("m,amrij->arij", g**2, net.precision.reshape(*shape, width, width))
    return Quadratic(pull.reshape(-1, width), precision.reshape(-1, width, width))


def moved(old: Density, new: Density, points: np.ndarray) -> np.ndarray:
    """The same parameters in the new coordinates, with every σ positive."""
    before, after, places = Evaluator(old), Evaluator(new), places_of(new.family)
    place = np.concatenate([places[effect].ravel() for effect in new.family.effects])
    results, z = points.copy(), np.zeros(after.rows.planes.shape[1])
    results[:, : new.sd_count] = np.arcsinh(np.abs(old.sds(points)) / new.layout.sd_unit)
    for point, result in zip(points, results, strict=True):
        before.tables(point)
        epsilon = before.rows.planes[EPSILON] * np.sign(before.rows.planes[SD])
        for stage in new.layout.stages:  # Each stage's y depends on the effects of the one before.
            after.tables(result)
            first, width, rows = (stage[name] for name in ("first_effect", "width", "rows"))
            own, shape = slice(first, first + width * rows), (-1, stage["entries"], LANES)
            packed = after.rows.root[stage["matrices"] :][: rows * shape[1]].reshape(shape)
            root, total = np.zeros((width, width, rows)), epsilon[own].reshape(width, rows).copy()
            root[np.tril_indices(width)] = packed.swapaxes(0, 1).reshape(shape[1], rows)
            for i in reversed(range(width)):  # ε = M'(z + y), solved from its last row up
                total[i] /= root[i, i]
                total[:i] -= root[i, :i] * total[i]
            z[own] = total.ravel() - after.rows.planes[SHIFT, own]
            result[new.sd_count :] = z[place]
    return results
