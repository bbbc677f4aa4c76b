"""A model's effects as the index arrays that the kernel reads."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stability.density.families.family import Family
from stability.density.kernels.effects import ParameterLayout
from stability.spec.effects import Effect
from stability.spec.terms import Term


class _Segment(NamedTuple):
    """As in `ParameterLayout`."""

    effect: int
    sd_at: int
    fixed_sd: float
    mean: float
    sensitivity_at: int
    shared: int
    slot: np.ndarray


def table_starts(effects: Sequence[Effect]) -> np.ndarray:
    """Where each table starts in the flat array, and then where the sensitivities do."""
    return np.cumsum([0, *(math.prod(effect.shape) for effect in effects)])


def sensitivities_at(family: Family, term: Term) -> int:
    """Where the LLMs' sensitivities to a scaled term start in the flat array."""
    assert term.scaled_by
    row = family.model.scaled_terms.index(term)
    return table_starts(family.effects)[-1] + row * len(term.scaled_by)


def flat_size(family: Family) -> int:
    """Of all tables, and the sensitivities."""
    return int(table_starts([*family.effects, *family.sensitivity_effects[1:]])[-1])


def build_layout(family: Family) -> ParameterLayout:
    """The non-centred layout."""
    effects, starts, size = family.effects, table_starts(family.effects), flat_size(family)
    segments, directions = _segments(family), family.polynomial_reflections
    fields = zip(_Segment._fields[:-1], zip(*segments, strict=True), strict=False)
    sd_scale = np.array([c.scale for e in effects if e.pooled for c in e.contrasts], float)
    runs = [row for pair in zip(effects, starts[:-1], strict=True) for row in _runs(*pair)]
    reflections = np.array(runs, np.int64).reshape(-1, 5)
    late = len(family.sensitivity_effects)  # each has one reflection
    first, first_run = sum(own.effect < len(effects) - late for own in segments), len(runs) - late
    return ParameterLayout(
        size=size,
        sd_scale=sd_scale,
        sd_unit=sd_scale,
        bounds=np.cumsum([len(sd_scale), *(len(own.slot) for own in segments)]),
        **{name: np.array(values) for name, values in fields},
        centring=np.zeros(len(segments)),
        slot=np.concatenate([np.zeros(len(sd_scale)), *(s.slot for s in segments)]).astype("u4"),
        reflections=reflections,
        stages=np.array([[first, len(segments), first_run, len(runs)], [0, first, 0, first_run]]),
        sensitivities=np.array([*starts[-3:], *effects[-2].shape] if late else [size] * 4),
        term_starts=starts[: len(family.model.terms) + 1 if directions.size else 0],
        directions=directions,
    )


def with_centring(layout: ParameterLayout, centring: np.ndarray) -> ParameterLayout:
    pooled = layout.sd_at >= 0
    typical = np.bincount(layout.sd_at[pooled], centring[pooled]) / np.bincount(
        layout.sd_at[pooled]
    )
    return layout._replace(centring=centring, sd_unit=(typical + layout.sd_scale**-2) ** -0.5)


def _segments(family: Family) -> list[_Segment]:
    """One for each SD of each effect or, in the LLMs' own deviations, for each SD and LLM."""
    terms, sd_names = family.model.terms, family.sd_names
    segments: list[_Segment] = []
    for e, (effect, start) in enumerate(
        zip(family.effects, table_starts(family.effects), strict=False)
    ):
        table = start + np.arange(math.prod(effect.shape)).reshape(effect.shape)
        slots = np.atleast_1d(table[np.ix_(*(dimension.free for dimension in effect.dimensions))])
        for number, (sd_name, scale, among) in enumerate(effect.contrasts):
            sd_at, own = sd_names.index(sd_name) if effect.pooled else -1, slots[among]
            whole = _Segment(e, sd_at, float(scale), float(effect.mean), -1, -1, own.ravel())
            if effect in family.sensitivity_effects[1:]:  # Each row deviates from the sharpness.
                sharpness = len(segments) - 1
                segments += [whole._replace(shared=sharpness, slot=row) for row in own]
                continue
            if e >= len(terms) or not (scaled := terms[e].deviates_from):
                segments.append(whole)
                continue
            llms, seen = terms[e].shape[0], terms[e].seen
            by_row = own.reshape(len(own) if family.option_dimensions else 1, -1)
            # A sparse table's parameters do not line up with those of the shared one.
            if seen is None:
                shared = [s.effect for s in segments].index(terms.index(scaled)) + number
                pieces = np.split(by_row, llms, axis=1)
            else:
                firsts = np.searchsorted(seen, math.prod(scaled.shape) * np.arange(1, llms))
                shared, pieces = -1, np.split(by_row, firsts, axis=1)
            segments += [
                whole._replace(sensitivity_at=at, shared=shared, slot=piece.ravel())
                for at, piece in enumerate(pieces, start=sensitivities_at(family, scaled))
            ]
    return segments


def _runs(effect: Effect, offset: int) -> Iterator[tuple[int, ...]]:
    for axis, dimension in enumerate(effect.dimensions):
        if dimension.runs is not None:
            outer, inner = math.prod(effect.shape[:axis]), math.prod(effect.shape[axis + 1 :])
            for first, length in zip(dimension.runs[:-1], np.diff(dimension.runs), strict=True):
                yield offset + first * inner, outer, len(dimension) * inner, length, inner
