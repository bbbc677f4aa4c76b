"""The bundles of effects as the tiles that `kernels.centring` works on."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stability.density.bundles import Bundle
from stability.density.families.family import Family
from stability.density.kernels.centring import BUNDLE, Tiling
from stability.density.kernels.effects import SCALE
from stability.density.kernels.lanes import LANES
from stability.density.kernels.simd import aligned_full


class Tiled(NamedTuple):
    bundles: np.ndarray  # a BUNDLE for each
    tiling: Tiling  # without any centring
    place: np.ndarray  # of each parameter, in the planes of `Rows`
    scales: list[np.ndarray]  # each bundle's distinct tiles of SCALE


def tile(family: Family, bundles: Sequence[Bundle]) -> Tiled:
    sources, place = scale_sources(family), np.zeros(family.parameter_count, np.uint32)
    records, scales, scales_of_tile = [], list[np.ndarray](), []
    tiles = places = entries = 0
    for bundle in bundles:
        at = _tiles(bundle, bundle.parameters, empty=-1)
        (sets, each, width, _), filled = at.shape, at >= 0
        place[at[filled]] = places + np.flatnonzero(filled)
        distinct, starts = _distinct_scales(bundle, sources)
        scales_of_tile.append(sum(map(len, scales)) + starts)
        scales.append(distinct)
        half = width * (width + 1) // 2
        records.append((width, half, sets, each - 1, tiles, places, entries, _one_row(bundle)))
        tiles, places = tiles + sets * each, places + at.size
        entries += sets * each * half * LANES
    tiling = Tiling(np.concatenate(scales_of_tile), np.zeros(places), np.zeros(entries))
    return Tiled(np.array(records, BUNDLE), tiling, place, scales)


def with_approximation(
    tiling: Tiling, place: np.ndarray, pull: np.ndarray, precisions: Mapping[Bundle, np.ndarray]
) -> Tiling:
    """Given the h of the effects at these places, and the H of every bundle in order."""
    packed = []
    for bundle, precision in precisions.items():
        lower = precision[..., *np.tril_indices(precision.shape[-1])].swapaxes(1, 2)
        with_shared = np.concatenate([0 * lower[:1], lower]) if bundle.copies else lower
        packed.append(_tiles(bundle, with_shared, empty=0).ravel())
    pulls, matrices = aligned_full(len(tiling.pull), 0.0), aligned_full(len(tiling.precision), 0.0)
    pulls[place], matrices[:] = pull, np.concatenate(packed)
    return tiling._replace(pull=pulls, precision=matrices)


def scale_sources(family: Family) -> np.ndarray:
    """The SCALE of each parameter, with -1 for what it lacks. The pooled SDs come first."""
    sources = np.full(family.parameter_count, -1, SCALE)
    by_sd = (
        np.atleast_1d(family.parameter_indices[effect])[contrasts.among]
        for effect in sorted(family.effects, key=lambda effect: not effect.pooled)
        for contrasts in effect.contrasts
    )
    for number, at in enumerate(by_sd):
        sources["sd_at"][at] = number
    for term, effect in zip(family.model.terms, family.effects, strict=False):
        if scaled := term.sensitive_to:
            if term.seen is None:
                llm = np.arange(term.shape[0]).reshape(-1, *(1,) * len(scaled.shape))
            else:
                llm = term.seen // math.prod(scaled.shape)
            at = family.parameter_indices[effect]
            sources["sensitivity_at"][at] = family.sensitivities_at(scaled) + llm
    return sources


def _distinct_scales(bundle: Bundle, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scales of its tiles, once for a run of like sets, and where those of each tile start."""
    scales = sources[_tiles(bundle, bundle.parameters)]
    within = np.arange(scales.shape[1])
    if bundle.copies:  # The copies' σ, without their g, follows the shared tile's scales.
        scales = np.concatenate([scales[:, :2], scales[:, 1:]], axis=1)
        scales["sensitivity_at"][:, 1] = -1
        within[1:] += 1
    new = np.append(True, (scales[1:] != scales[:-1]).any(axis=(1, 2, 3)))
    starts = (np.cumsum(new) - 1)[:, None] * scales[0].size + within * scales[0, 0].size
    return scales[new].ravel(), starts.ravel()


def _one_row(bundle: Bundle) -> bool:
    return bundle.copies > 0 and bundle.parameters.shape[2] == 1


def _tiles(bundle: Bundle, values: np.ndarray, empty: int | None = None) -> np.ndarray:
    """(1 + copy, any, row) as (set, tile, any, lane). Spare lanes are `empty`, or else repeats."""
    if _one_row(bundle):
        shared, copies = (_in_lanes(own.T, empty) for own in (values[:1], values[1:]))
        return np.concatenate([shared, copies]).swapaxes(0, 1)
    return _in_lanes(values, empty)


def _in_lanes(values: np.ndarray, empty: int | None) -> np.ndarray:
    """(..., row) as (set, ..., lane)."""
    rows = values.shape[-1]
    filled = values[..., np.arange(rows + -rows % LANES).clip(max=rows - 1)]
    if empty is not None:
        filled[..., rows:] = empty
    return np.moveaxis(filled.reshape(*values.shape[:-1], -1, LANES), -2, 0)
