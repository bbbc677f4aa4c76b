"""A model's effects as the index arrays that the kernel reads."""

import math
from collections.abc import Iterator

import numpy as np

from stability.density.bundles import Bundle
from stability.density.families.family import Family
from stability.density.kernels.bends import Bends
from stability.density.kernels.effects import STAGE, ParameterLayout
from stability.density.tiling import tile
from stability.spec.effects import Effect


def build_layout(family: Family, of_llms: list[Bundle], of_terms: list[Bundle]) -> ParameterLayout:
    """The non-centred layout, for the bundles of its two stages."""
    effects, terms, size = family.effects, len(family.model.terms), family.flat_size
    tiled, slot = tile(family, of_llms + of_terms), np.zeros(family.parameter_count, np.uint32)
    for effect, at in family.parameter_indices.items():
        slot[at] = family.table_indices[effect][np.ix_(*(d.free for d in effect.dimensions))]
    early_runs, late_runs = (
        [run for effect in own for run in _runs(effect, family.table_starts[effect])]
        for own in (effects[terms:], effects[:terms])
    )
    sd_scale, fixed_sds = (
        np.array([c.scale for e in effects if e.pooled == pooled for c in e.contrasts], float)
        for pooled in (True, False)
    )
    means = np.array(
        [e.mean for e in effects[terms:] for _ in range(math.prod(e.free_shape))], float
    )

    # The first stage comes last in the sampler's vector, and first in the other arrays.
    scales, runs, last = (
        np.concatenate(tiled.scales),
        early_runs + late_runs,
        len(slot) - len(means),
    )
    middle = sum(map(len, tiled.scales[: len(of_llms)])), len(of_llms), len(early_runs)
    ends = len(scales), len(tiled.bundles), len(runs)
    stages = [(last, 0, 0, 0, len(slot), *middle), (len(sd_scale), *middle, last, *ends)]

    starts = [*family.table_starts.values(), family.sensitivities_start]
    sensitivities, directions = (size, size, size, 1), family.polynomial_reflections
    for sharpness in family.sensitivity_effects[:1]:
        sensitivities = starts[-3], starts[-2], starts[-1], sharpness.shape[0]
    return ParameterLayout(
        size=size,
        sd_scale=sd_scale,
        sd_unit=sd_scale,
        fixed_sds=fixed_sds,
        means=means,
        stages=np.array(stages, STAGE),
        scales=scales,
        bundles=tiled.bundles,
        tiling=tiled.tiling,
        bends=Bends.none(),
        place=tiled.place,
        slot=slot,
        reflections=np.array(runs, np.int64).reshape(-1, 5),
        sensitivities=sensitivities,
        term_starts=np.array(starts[: terms + 1 if directions.size else 0], np.int64),
        directions=directions,
    )


def _runs(effect: Effect, offset: int) -> Iterator[tuple[int, ...]]:
    for axis, dimension in enumerate(effect.dimensions):
        if dimension.runs is not None:
            outer, inner = math.prod(effect.shape[:axis]), math.prod(effect.shape[axis + 1 :])
            for first, length in zip(dimension.runs[:-1], np.diff(dimension.runs), strict=True):
                yield offset + first * inner, outer, len(dimension) * inner, length, inner
