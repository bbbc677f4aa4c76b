"""A model's effects as the index arrays that the kernel reads."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from stability.density.bundles import Bundle
from stability.density.families.family import Family
from stability.density.kernels.bends import Bends
from stability.density.kernels.centring import BUNDLE, Tiling
from stability.density.kernels.effects import SCALE, STAGE, ParameterLayout
from stability.density.kernels.simd import aligned_full
from stability.spec.effects import Effect


def build_layout(family: Family, staged: Sequence[Sequence[Bundle]]) -> ParameterLayout:
    """The non-centred layout, for the bundles of each stage."""
    terms, sources = len(family.model.terms), scale_sources(family)
    place, slot = np.zeros((2, len(sources)), "u4")
    for effect, at in family.parameter_indices.items():
        slot[at] = family.table_indices[effect][np.ix_(*(d.free for d in effect.dimensions))]
    scales, scales_of_tile, bundles, runs, stages = [], [], [], [], []
    tiles = places = entries = scale_count = 0
    for members, effects in zip(
        staged, (family.effects[terms:], family.effects[:terms]), strict=True
    ):
        firsts = scale_count, len(bundles), len(runs)
        for bundle in members:
            tiled = bundle.tiles(bundle.parameters, empty=-1)
            sets, each, width, lanes = tiled.shape
            place[tiled[tiled >= 0]] = places + np.flatnonzero(tiled >= 0)
            distinct, starts = _distinct_scales(bundle, sources)
            scales.append(distinct)
            scales_of_tile.append(scale_count + starts)
            half = width * (width + 1) // 2
            bundles.append((width, half, sets, each - 1, tiles, places, entries, bundle.one_row))
            tiles, places = tiles + sets * each, places + tiled.size
            entries, scale_count = entries + sets * each * half * lanes, scale_count + len(distinct)
        runs += [row for effect in effects for row in _runs(effect, family.table_starts[effect])]
        own = np.concatenate([[], *(family.parameter_indices[e].ravel() for e in effects)])
        first = own[0] if len(own) else 0
        ends = scale_count, len(bundles), len(runs)
        stages.append((first, first + len(own), *np.column_stack([firsts, ends]).ravel()))
    sd_scale = np.array([c.scale for e in family.effects if e.pooled for c in e.contrasts], float)
    size, directions = family.flat_size, family.polynomial_reflections
    starts = [*family.table_starts.values(), family.sensitivities_start]
    of_llms = family.sensitivity_effects
    return ParameterLayout(
        size=size,
        sd_scale=sd_scale,
        sd_unit=sd_scale,
        fixed_sds=np.array(
            [c.scale for e in family.effects if not e.pooled for c in e.contrasts], float
        ),
        means=np.array(
            [e.mean for e in family.effects[terms:] for _ in range(math.prod(e.free_shape))], float
        ),
        stages=np.array(stages, STAGE),
        scales=np.concatenate(scales),
        bundles=np.array(bundles, BUNDLE),
        tiling=Tiling(np.concatenate(scales_of_tile), np.zeros(places), np.zeros(entries)),
        bends=Bends.none(),
        place=place,
        slot=slot,
        reflections=np.array(runs, np.int64).reshape(-1, 5),
        sensitivities=(*starts[-3:], of_llms[0].shape[0]) if of_llms else (size, size, size, 1),
        term_starts=np.array(starts[: terms + 1 if directions.size else 0], np.int64),
        directions=directions,
    )


def with_centring(
    layout: ParameterLayout,
    pull: np.ndarray,
    precisions: dict[Bundle, np.ndarray],
    sd_precision: np.ndarray,
) -> ParameterLayout:
    """The layout whose coordinates suit an approximation to the likelihood.

    That is each parameter's h, each bundle's H, and the typical precision of each SD's effects.
    """
    tiling, packed = layout.tiling, []
    for bundle, precision in precisions.items():
        lower = precision[..., *np.tril_indices(precision.shape[-1])].swapaxes(1, 2)
        lower = np.concatenate([0 * lower[:1], lower]) if bundle.copies else lower
        packed.append(bundle.tiles(lower, empty=0).ravel())
    tiling = tiling._replace(
        pull=aligned_full(len(tiling.pull), 0.0), precision=aligned_full(len(tiling.precision), 0.0)
    )
    sds = len(layout.sd_scale)
    tiling.pull[layout.place[sds:]], tiling.precision[:] = pull[sds:], np.concatenate(packed)
    return layout._replace(tiling=tiling, sd_unit=(sd_precision + layout.sd_scale**-2) ** -0.5)


def scale_sources(family: Family) -> np.ndarray:
    """The SCALE of each parameter, with -1 for what it lacks."""
    sources, sd_at = np.full(family.parameter_count, -1, SCALE), 0
    for effect in sorted(family.effects, key=lambda effect: not effect.pooled):
        for contrasts in effect.contrasts:
            sources["sd_at"][np.atleast_1d(family.parameter_indices[effect])[contrasts.among]] = (
                sd_at
            )
            sd_at += 1
    for term, effect in zip(family.model.terms, family.effects, strict=False):
        if scaled := term.sensitive_to:
            at = family.parameter_indices[effect].reshape(-1, effect.free_shape[-1])
            if term.seen is None:
                at = at.reshape(max(1, family.width - 1), term.shape[0], -1)
                llm = np.arange(term.shape[0])[:, None]
            else:
                llm = term.seen // math.prod(scaled.shape)
            sources["sensitivity_at"][at] = family.sensitivities_at(scaled) + llm
    return sources


def _distinct_scales(bundle: Bundle, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scales of the bundle's tiles, once for a run of like sets, and where each tile's start."""
    tiled = sources[bundle.tiles(bundle.parameters)]
    if bundle.copies:  # The copies' σ, without their g, follows the shared tile's scales.
        tiled = np.concatenate([tiled[:, :2], tiled[:, 1:]], axis=1)
        tiled["sensitivity_at"][:, 1] = -1
    new = np.append(True, (tiled[1:] != tiled[:-1]).any(axis=(1, 2, 3)))
    within = np.delete(np.arange(tiled.shape[1]), [1] if bundle.copies else [])
    starts = (np.cumsum(new) - 1)[:, None] * tiled[0].size + within * tiled[0, 0].size
    return tiled[new].ravel(), starts.ravel()


def _runs(effect: Effect, offset: int) -> Iterator[tuple[int, ...]]:
    for axis, dimension in enumerate(effect.dimensions):
        if dimension.runs is not None:
            outer, inner = math.prod(effect.shape[:axis]), math.prod(effect.shape[axis + 1 :])
            for first, length in zip(dimension.runs[:-1], np.diff(dimension.runs), strict=True):
                yield offset + first * inner, outer, len(dimension) * inner, length, inner
