"""Tables of normal effects, and the terms of the predictor that they belong to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from stability.errors import InputError, listing
from stability.spec.spec import Spec
from stability.study.design import Design, Factor
from stability.study.names import IDEA

# An interaction needs this many cells per combination to differ from the cells' own effects.
MIN_CELLS_PER_COMBINATION = 1.2


@dataclass(frozen=True, eq=False)
class Dimension:
    """One dimension of a table. Effects sum to zero within each run; with no runs they are free."""

    name: str
    levels: Sequence[str] | range
    runs: np.ndarray | None = None  # bounds

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def free(self) -> np.ndarray:
        """The levels that have a parameter: all but the last of each run."""
        return np.delete(np.arange(len(self)), [] if self.runs is None else self.runs[1:] - 1)

    @classmethod
    def zero_sum(cls, name: str, levels: Sequence[str]) -> "Dimension":
        return cls(name, levels, np.array([0, len(levels)]))


@dataclass(frozen=True, eq=False)
class Effect:
    """A table ~ Normal(mean, σ). If `pooled`, σ ~ HalfNormal(scale); otherwise σ = scale."""

    name: str
    dimensions: tuple[Dimension, ...]  # an option or gap dimension comes first
    scale: float
    pooled: bool
    mean: float = 0.0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.dimensions))

    @property
    def sd_name(self) -> str:
        return f"{self.name.rpartition(' ')[0]} sd"

    @property
    def free_shape(self) -> tuple[int, ...]:
        return tuple(len(dimension.free) for dimension in self.dimensions)


@dataclass(frozen=True, eq=False)
class Term:
    """A term of the predictor. Its table has one row for each combination of its factors."""

    factors: tuple[Factor, ...]
    seen: np.ndarray | None = None  # in a sparse design, only these combinations have a row

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors) or "intercept"

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.factors))

    def combination(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        """The number of the combination at each place, given its position on every axis."""
        number = np.zeros((), np.int64)
        for factor in self.factors:
            number = number * len(factor) + factor.level_at[positions[factor.axis]]
        return number

    def rows(self, positions: Sequence[np.ndarray]) -> np.ndarray:
        """The table's row for each place; -1 where a sparse table has none."""
        number = self.combination(positions)
        if self.seen is None:
            return number
        row = np.searchsorted(self.seen, number).clip(max=len(self.seen) - 1)
        return np.where(self.seen[row] == number, row, -1)


def choose_terms(spec: Spec, design: Design, shared: bool) -> tuple[list[Term], list[Term]]:
    """The terms to fit, and those that the design cannot tell from the cells' own effects."""
    wanted = [
        factors
        for order in range(spec.order + 1)
        for factors in combinations(design.factors, order)
        if _crossed(factors)
    ]
    wanted += [_parse(name, design) for name in spec.add]
    dropped = {_parse(name, design) for name in spec.drop}
    wanted = [factors for factors in wanted if factors not in dropped]
    if not shared and (idea := design.factor_of(IDEA)):
        wanted = [_within(idea, factors, design) for factors in wanted]
    fitted: list[Term] = []
    saturated: list[Term] = []
    for factors in dict.fromkeys(wanted):
        term = Term(factors)
        seen = np.unique(term.combination(list(design.positions)))
        if len(seen) < math.prod(term.shape) / 2:
            term = Term(factors, seen)
        replicated = design.positions.shape[1] >= MIN_CELLS_PER_COMBINATION * len(seen)
        (fitted if replicated or not factors else saturated).append(term)
    return fitted, saturated


def dimensions_of(term: Term, design: Design, shared: bool) -> Iterator[Dimension]:
    """Effects sum to zero over each factor, within its enclosing level.

    They do not over ideas whose options are their own, since such a sum would have no meaning.
    """
    if term.seen is not None:
        yield Dimension(f"{term.name} combination", range(len(term.seen)))
        return
    for factor in term.factors:
        free = not shared and IDEA in factor.facets
        yield Dimension(factor.name, factor.levels, None if free else design.siblings(factor))


def _crossed(factors: Sequence[Factor]) -> bool:
    return len({factor.axis for factor in factors}) == len(factors)


def _parse(name: str, design: Design) -> tuple[Factor, ...]:
    named = {design.factor_of(facet.strip()) for facet in name.split(":")}
    factors = tuple(factor for factor in design.factors if factor in named)
    if None in named or not _crossed(factors):
        raise InputError(
            f"The spec's term {name!r} is not in this design. Build terms from crossed facets "
            f"among {listing(factor.name for factor in design.factors)}."
        )
    return factors


def _within(idea: Factor, factors: Sequence[Factor], design: Design) -> tuple[Factor, ...]:
    """Where options are per idea, every effect is particular to an idea."""
    same_axis = [idea, *(factor for factor in factors if factor.axis == idea.axis)]
    innermost = max(same_axis, key=lambda factor: factor.depth)
    return tuple(
        factor
        for factor in design.factors
        if factor is innermost or (factor in factors and factor.axis != idea.axis)
    )
