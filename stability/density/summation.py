"""The order in which the kernel adds a model's tables up, so that few are looked up per cell."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from stability.density.families.family import Columns, Family
from stability.density.kernels.sums import Sums
from stability.spec.bound_model import BoundModel
from stability.spec.terms import Term

type _Table = tuple[int, int]  # where it starts in the flat array, and its stride
type _Step = tuple[_Table, _Table, int, np.ndarray, int]  # as in `Sums`, with the source's rows


def outermost_terms(model: BoundModel) -> list[Term]:
    """The terms that no other contains. Each of the rest is added into one that contains it."""
    return [term for term in model.terms if not _hosts(model, term)]


def build_sums(family: Family, wanted: Sequence[Columns]) -> Sums:
    model, width = family.model, family.width
    columns = np.cumsum([0, *(own.positions.shape[1] for own in wanted)])
    llms = len(model.llm_names)
    of_llms = llms * sum(math.prod(mean.shape) for mean, *_ in family.llm_effects.values())
    starts = family.flat_size + np.cumsum([0, width * columns[-1], of_llms])
    tables = {
        term: (family.table_starts[effect], math.prod(effect.shape) // width)
        for term, effect in zip(model.terms, family.effects, strict=False)
    }
    steps = [
        *_folds(family, tables),
        *(
            step
            for (terms, positions), column in zip(wanted, columns[:-1], strict=True)
            for term in terms
            for step in _add(
                family, term, tables[term], (starts[0] + column, columns[-1]), positions
            )
        ),
        *_llm_steps(family, starts[1]),
    ]
    firsts = np.cumsum([0, *(len(rows) for *_, rows, _ in steps[:-1])])
    described = [
        (*source, *target, len(rows), width, first, factor)
        for (source, target, width, rows, factor), first in zip(steps, firsts, strict=True)
    ]
    all_rows = np.concatenate([rows for *_, rows, _ in steps]).astype(np.uint32)
    return Sums(starts, width, llms, np.array(described, np.int64), all_rows)


def _hosts(model: BoundModel, term: Term) -> list[Term]:
    def contains(host: Term) -> bool:
        finer = (host.depths.get(axis, 0) >= depth for axis, depth in term.depths.items())
        return host is not term and not host.scaled_by and all(finer)

    return list(filter(contains, model.terms)) if term.seen is None else []


def _folds(family: Family, tables: dict[Term, _Table]) -> Iterator[_Step]:
    model = family.model
    for term in sorted(model.terms, key=lambda term: sum(f.depth for f in term.factors)):
        if hosts := _hosts(model, term):
            host = min(hosts, key=lambda host: tables[host][1])
            positions = _positions_of_rows(host, len(model.design.shape))
            yield from _add(family, term, tables[term], tables[host], positions)


def _add(
    family: Family, term: Term, source: _Table, target: _Table, positions: np.ndarray
) -> Iterator[_Step]:
    """Add a term at these positions: a scaled one in a step for each run of one LLM."""
    rows = _rows(term, positions)
    if term.scaled_by is None:
        yield source, target, family.width, rows, -1
        return
    llm, first = (
        term.scaled_by.level_at[positions[term.scaled_by.axis]],
        family.sensitivities_at(term),
    )
    starts = np.flatnonzero(np.diff(llm, prepend=-1))
    for start, own in zip(starts, np.split(rows, starts[1:]), strict=True):
        yield source, (target[0] + int(start), target[1]), family.width, own, first + llm[start]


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


def _llm_steps(family: Family, start: int) -> Iterator[_Step]:
    llms = len(family.model.llm_names)
    for effects in family.llm_effects.values():
        width = math.prod(effects[0].shape)
        for effect in effects:
            rows = math.prod(effect.shape) // width
            source = family.table_starts[effect], rows
            yield source, (start, llms), width, np.arange(llms) % rows, -1
        start += width * llms
