"""A model's effects as the index arrays that the kernel reads."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stability.density.families.family import Family
from stability.density.kernels.centring import Approximation
from stability.density.kernels.effects import SEGMENT, STAGE, ParameterLayout
from stability.density.kernels.lanes import LANES
from stability.density.kernels.simd import aligned_full
from stability.spec.effects import Effect
from stability.spec.terms import Term

# A row's effects are centred together up to this many. The cost grows with the cube of it.
_WIDEST_ROW = 12


class Quadratic(NamedTuple):
    """h and H of `kernels.centring`, for the free parameters of one effect."""

    pull: np.ndarray  # (row, contrast)
    precision: np.ndarray  # (row, contrast, contrast)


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


def parameter_starts(family: Family) -> np.ndarray:
    """Where each effect's parameters start in the sampler's vector, and then its size."""
    return np.cumsum([len(family.sd_names), *(math.prod(e.free_shape) for e in family.effects)])


def width_of(family: Family, effect: Effect) -> int:
    """How many of its parameters make a row: those for the options, or else one."""
    first = effect.dimensions[:1]
    together = first and first == family.option_dimensions and len(first[0].free) <= _WIDEST_ROW
    return effect.free_shape[0] if together else 1


def shared_tables(family: Family) -> dict[Effect, Effect]:
    """For each table of deviations, the table that they deviate from, if their rows line up."""
    effect_of = dict(zip(family.model.terms, family.effects, strict=False))
    shared = {
        effect: effect_of[term.deviates_from]
        for term, effect in effect_of.items()
        if term.deviates_from and term.seen is None
    }
    if family.sensitivity_effects:
        sharpness, deviation = family.sensitivity_effects
        shared[deviation] = sharpness
    return shared


def build_layout(family: Family) -> ParameterLayout:
    """The non-centred layout."""
    effects, size = family.effects, flat_size(family)
    starts = dict(zip(effects, table_starts(effects).tolist(), strict=False))
    places = places_of(family)
    segments: list[tuple] = []
    runs: list[tuple] = []
    stages, first_effect, matrices = [], 0, 0
    for members, width, rows in _stages(family):
        firsts, entries = (len(segments), len(runs)), width * (width + 1) // 2
        segments += [own for effect in members for own in _segments(family, effect, places)]
        runs += [row for effect in members for row in _runs(effect, starts[effect])]
        extent = first_effect, width, rows, matrices, entries
        stages.append((firsts[0], len(segments), firsts[1], len(runs), *extent))
        first_effect, matrices = first_effect + width * rows, matrices + entries * rows
    sd_scale = np.array([c.scale for e in effects if e.pooled for c in e.contrasts], float)
    slots = [starts[effect] + _free_slots(effect).ravel() for effect in effects]
    of_llms, directions = family.sensitivity_effects, family.polynomial_reflections
    results = size - sum(math.prod(own.shape) for own in of_llms[1:])
    return ParameterLayout(
        size=size,
        sd_scale=sd_scale,
        sd_unit=sd_scale,
        stages=np.array(stages, STAGE),
        segments=np.array(segments, SEGMENT),
        approximation=Approximation(np.zeros(first_effect), np.zeros(matrices)),
        slot=np.concatenate([np.zeros(len(sd_scale)), *slots]).astype("u4"),
        reflections=np.array(runs, np.int64).reshape(-1, 5),
        sensitivities=(
            (starts[of_llms[0]], starts[of_llms[1]], results, of_llms[0].shape[0])
            if of_llms
            else (size, size, size, 1)
        ),
        k_weights=np.zeros(
            (len(family.model.scaled_terms), 1 + (of_llms[0].shape[0] if of_llms else 1))
        ),
        term_starts=table_starts(effects)[: len(family.model.terms) + 1 if directions.size else 0],
        directions=directions,
    )


def with_centring(
    family: Family, layout: ParameterLayout, quadratics: Mapping[Effect, Quadratic]
) -> ParameterLayout:
    """The layout whose coordinates suit these approximations to the likelihood."""
    pulls, precisions = [], []
    for members, width, rows in _stages(family):
        pull, precision = np.zeros((rows, width)), np.zeros((rows, width, width))
        if members:
            own = [
                np.concatenate(parts) for parts in zip(*map(quadratics.get, members), strict=True)
            ]
            pull[: len(own[0])], precision[: len(own[0])] = own
        lower = precision[:, *np.tril_indices(width)]
        pulls.append(pull.T.ravel())
        precisions.append(lower.reshape(-1, LANES, lower.shape[1]).swapaxes(1, 2).ravel())
    precision = aligned_full(len(layout.approximation.precision), 0.0)
    precision[:] = np.concatenate(precisions)
    typical = [
        np.einsum("rcc->cr", quadratics[e].precision).reshape(e.free_shape)[own.among].mean()
        for e in family.effects
        for own in e.contrasts
        if e.pooled
    ]
    return layout._replace(
        approximation=Approximation(np.concatenate(pulls), precision),
        sd_unit=(np.array(typical) + layout.sd_scale**-2) ** -0.5,
    )


def places_of(family: Family) -> dict[Effect, np.ndarray]:
    """Where each effect's parameters are in the planes of `Rows`, as (contrast, row).

    The effects come in the order in which the kernel fills them in.
    """
    places, first = {}, 0
    for members, width, rows in _stages(family):
        row = first
        for effect in members:
            count = math.prod(effect.free_shape) // width
            places[effect] = row + rows * np.arange(width)[:, None] + np.arange(count)
            row += count
        first += width * rows
    return places


def _stages(family: Family) -> Iterator[tuple[list[Effect], int, int]]:
    """Each stage's effects, and the width and number of its rows, which fill whole strips."""
    of_terms = dict(zip(family.effects, family.model.terms, strict=False))
    deviations = family.sensitivity_effects[1:]
    for members in (
        [e for e in family.effects if e not in of_terms and e not in deviations],
        deviations,
        [effect for effect, term in of_terms.items() if not term.deviates_from],
        [effect for effect, term in of_terms.items() if term.deviates_from],
    ):
        width = width_of(family, members[0]) if members else 1
        rows = sum(math.prod(effect.free_shape) for effect in members) // width
        yield members, width, rows + -rows % LANES


def _segments(family: Family, effect: Effect, places: dict[Effect, np.ndarray]) -> Iterator[tuple]:
    """A SEGMENT for each contrast or, in the LLMs' own deviations, for each contrast and LLM."""
    number = family.effects.index(effect)
    term = family.model.terms[number] if number < len(family.model.terms) else None
    contrasts = effect.free_shape[0] if term and family.option_dimensions else 1
    own, shared = places[effect].reshape(contrasts, -1), shared_tables(family).get(effect)
    firsts, sensitivities = np.zeros(1, int), np.full(1, -1)
    if shared:
        firsts = np.arange(0, own.shape[1], places[shared].size // contrasts)
        sensitivities = np.full(len(firsts), -1)
    if term and (scaled := term.deviates_from):
        llms = np.arange(term.shape[0])
        sensitivities = sensitivities_at(family, scaled) + llms
        if term.seen is not None:
            firsts = np.searchsorted(term.seen, math.prod(scaled.shape) * llms)
    with_k = term and (term if term.scaled_by else shared and term.deviates_from)
    scaled_term = family.model.scaled_terms.index(with_k) if with_k else -1
    start, lengths = parameter_starts(family)[number], np.diff([*firsts, own.shape[1]])
    for sd_name, scale, among in effect.contrasts:
        sd_at = family.sd_names.index(sd_name) if effect.pooled else -1
        for c in range(contrasts)[among]:
            known = places[shared].reshape(contrasts, -1)[c, 0] if shared else -1
            for first, length, at in zip(firsts, lengths, sensitivities, strict=True):
                if length:
                    where = start + c * own.shape[1] + first, length, own[c, first], known
                    yield *where, sd_at, at, scaled_term, scale, effect.mean


def _free_slots(effect: Effect) -> np.ndarray:
    table = np.arange(math.prod(effect.shape)).reshape(effect.shape)
    return np.atleast_1d(table[np.ix_(*(dimension.free for dimension in effect.dimensions))])


def _runs(effect: Effect, offset: int) -> Iterator[tuple[int, ...]]:
    for axis, dimension in enumerate(effect.dimensions):
        if dimension.runs is not None:
            outer, inner = math.prod(effect.shape[:axis]), math.prod(effect.shape[axis + 1 :])
            for first, length in zip(dimension.runs[:-1], np.diff(dimension.runs), strict=True):
                yield offset + first * inner, outer, len(dimension) * inner, length, inner
