"""The order in which the kernel adds a model's tables up, so that few are looked up per cell.

A model's effects as the index arrays that the kernel reads.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from stability.density.kernels.effects import ParameterLayout, Sums
from stability.spec.bound_model import BoundModel
from stability.spec.terms import Effect, Term


def table_starts(model: BoundModel) -> np.ndarray:
    return np.cumsum([0, *(math.prod(effect.shape) for effect in model.effects)])


def build_layout(model: BoundModel) -> ParameterLayout:
    """The non-centred layout."""
    effects, offsets = model.effects, table_starts(model)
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


_PER_MODEL = ("concentration", "within", "gap")  # in the order of the kernel's Predictors

type _Table = tuple[int, int]  # where it starts in the flat array, and its stride
type _Step = tuple[_Table, _Table, int, np.ndarray]  # source, target, width, source rows


class Addend(NamedTuple):
    """Columns of the predictor: the sum of some outermost terms, at some places on the grid."""

    terms: Sequence[Term]
    positions: np.ndarray  # (axis, column)


def outermost_terms(model: BoundModel) -> list[Term]:
    """Each of the others is folded into the smallest term that contains it."""
    return [term for term in model.terms if not _hosts(model, term)]


def build_sums(model: BoundModel, addends: Sequence[Addend]) -> Sums:
    offsets = table_starts(model)
    columns = np.cumsum([0, *(addend.positions.shape[1] for addend in addends)])
    groups, gaps = len(model.group_names), len(model.cells.options) - 2
    starts = offsets[-1] + np.cumsum([0, model.width * columns[-1], groups, groups, gaps * groups])
    tables = {
        term: (offsets[i], (offsets[i + 1] - offsets[i]) // model.width)
        for i, term in enumerate(model.terms)
    }
    steps = [
        *_folds(model, tables),
        *(
            (tables[term], (starts[0] + column, columns[-1]), model.width, _rows(term, positions))
            for (terms, positions), column in zip(addends, columns[:-1], strict=True)
            for term in terms
        ),
        *_per_model_steps(model, offsets, dict(zip(_PER_MODEL, starts[1:-1], strict=True))),
    ]
    firsts = np.cumsum([0, *(len(rows) for *_, rows in steps[:-1])])
    described = [
        (*source, *target, len(rows), width, first)
        for (source, target, width, rows), first in zip(steps, firsts, strict=True)
    ]
    all_rows = np.concatenate([rows for *_, rows in steps]).astype(np.uint32)
    return Sums(starts, model.width, np.array(described, np.int64), all_rows)


def _hosts(model: BoundModel, term: Term) -> list[Term]:
    def contains(host: Term) -> bool:
        depth = {factor.axis: factor.depth for factor in host.factors}
        return host is not term and all(depth.get(f.axis, 0) >= f.depth for f in term.factors)

    return list(filter(contains, model.terms)) if term.seen is None else []


def _folds(model: BoundModel, tables: dict[Term, _Table]) -> Iterator[_Step]:
    for term in sorted(model.terms, key=lambda term: sum(f.depth for f in term.factors)):
        if hosts := _hosts(model, term):
            host = min(hosts, key=lambda host: tables[host][1])
            positions = _positions_of_rows(host, len(model.design.shape))
            yield tables[term], tables[host], model.width, _rows(term, positions)


def _rows(term: Term, positions: np.ndarray) -> np.ndarray:
    """A place that a sparse table lacks has no answers, so any row will do for it."""
    return np.broadcast_to(term.rows(list(positions)), positions.shape[1]).clip(min=0)


def _positions_of_rows(term: Term, axes: int) -> np.ndarray:
    """A place on the grid for each row of the term's table."""
    combinations = np.arange(math.prod(term.shape)) if term.seen is None else term.seen
    positions = np.zeros((axes, len(combinations)), int)
    for factor, level in zip(term.factors, np.unravel_index(combinations, term.shape), strict=True):
        positions[factor.axis] = factor.bounds[level]
    return positions


def _per_model_steps(
    model: BoundModel, offsets: np.ndarray, starts: dict[str, int]
) -> Iterator[_Step]:
    groups = len(model.group_names)
    for name, effects in model.per_model.items():
        width = math.prod(effects[0].shape)
        for effect in effects:
            rows = math.prod(effect.shape) // width
            source = offsets[model.effects.index(effect)], rows
            yield source, (starts[name], groups), width, np.arange(groups) % rows
