"""A model's effects as the index arrays that the kernel reads."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from stability.density.kernels.effects import ParameterLayout
from stability.spec.terms import Effect


def table_starts(effects: Sequence[Effect]) -> np.ndarray:
    return np.cumsum([0, *(math.prod(effect.shape) for effect in effects)])


def build_layout(effects: Sequence[Effect]) -> ParameterLayout:
    """The non-centred layout."""
    offsets = table_starts(effects)
    pooled = np.array([effect.pooled for effect in effects])
    slots = [np.zeros(pooled.sum(), int), *map(_slots, effects, offsets)]
    reflections = [row for pair in zip(effects, offsets[:-1], strict=True) for row in _runs(*pair)]
    return ParameterLayout(
        size=int(offsets[-1]),
        bounds=np.cumsum([len(slot) for slot in slots]),
        sd_at=np.where(pooled, np.cumsum(pooled) - 1, -1),
        scale=np.array([effect.scale for effect in effects], float),
        mean=np.array([effect.mean for effect in effects], float),
        centring=np.zeros(len(effects)),
        slot=np.concatenate(slots).astype(np.uint32),
        reflections=np.array(reflections, np.int64).reshape(-1, 5),
    )


def _slots(effect: Effect, offset: int) -> np.ndarray:
    table = offset + np.arange(math.prod(effect.shape)).reshape(effect.shape)
    return np.ravel(table[np.ix_(*(dimension.free for dimension in effect.dimensions))])


def _runs(effect: Effect, offset: int) -> Iterator[tuple[int, ...]]:
    for axis, dimension in enumerate(effect.dimensions):
        if dimension.runs is not None:
            outer, inner = math.prod(effect.shape[:axis]), math.prod(effect.shape[axis + 1 :])
            for first, length in zip(dimension.runs[:-1], np.diff(dimension.runs), strict=True):
                yield offset + first * inner, outer, len(dimension) * inner, length, inner
