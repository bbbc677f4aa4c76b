"""The terms of the predictor: those that a spec states, and those that are fitted for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from stability.errors import InputError, listing
from stability.spec.spec import Spec
from stability.study.categoricals import numbered
from stability.study.design.factors import Design, Factor
from stability.study.names import IDEA, MODEL

# An interaction needs this many cells per combination to differ from the cells' own effects.
MIN_CELLS_PER_COMBINATION = 1.2
# An LLM's own table that the spec does not state is worth its cost only with this many.
_CELLS_FOR_OWN_TABLE = 4
# Where repeats show each cell's own effect, that stands in for a table of more combinations.
_LARGEST_OWN_TABLE = 500


@dataclass(frozen=True, eq=False)
class Term:
    """A term of the predictor. Its table has one row for each combination of its factors."""

    factors: tuple[Factor, ...]
    seen: np.ndarray | None = None  # in a sparse design, only these combinations have a row
    scaled_by: Factor | None = None  # the LLMs, if each multiplies the table by its sensitivity
    deviates_from: "Term | None" = None  # the shared term, if these are the LLMs' own deviations

    @property
    def sensitive_to(self) -> "Term | None":
        """The term that it deviates from, if the LLMs' sensitivities scale both."""
        return self.deviates_from if self.deviates_from and self.deviates_from.scaled_by else None

    @property
    def depths(self) -> dict[int, int]:
        """For each axis along which the term varies, the depth of the factor that it follows."""
        return {f.axis: f.depth for f in (*self.factors, self.scaled_by) if f is not None}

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
        term, cells_each = _in_design(factors, design)
        (fitted if cells_each >= MIN_CELLS_PER_COMBINATION or not factors else saturated).append(
            term
        )
    return fitted, saturated


def with_sensitivities(
    spec: Spec, stated: Sequence[Term], design: Design, *, separates_noise: bool
) -> list[Term]:
    """The terms in which each LLM scales a shared table, and adds deviations of its own to it.

    The deviations take the place of the term's interactions with the LLM and with its family.
    A table without deviations is not scaled either. One LLM could otherwise take it over as its
    cell effect, which gives the posterior a mode for each LLM. The LLMs' main effects are
    likewise their deviations from the intercept, unless the LLMs are nested in families.
    """
    llms = design.factor_of(MODEL)
    if llms is None or not spec.sensitivities or spec.order < 2:
        return list(stated)
    terms = {frozenset(term.factors): term for term in stated}
    dropped = {frozenset(_parse(name, design)) for name in spec.drop}
    for shared in [term for term in stated if term.factors and llms.axis not in term.depths]:
        own, cells_each = _in_design((llms, *shared.factors), design)
        key = frozenset(own.factors)
        too_large = separates_noise and math.prod(shared.shape) > _LARGEST_OWN_TABLE
        if key in terms or not (cells_each < _CELLS_FOR_OWN_TABLE or too_large or key in dropped):
            for outer in design.axes[llms.axis][: llms.depth]:
                terms.pop(frozenset((outer, *shared.factors)), None)
            scaled = terms[frozenset(shared.factors)] = replace(shared, scaled_by=llms)
            terms[key] = replace(own, deviates_from=scaled)
    main, scaled_any = frozenset([llms]), any(term.scaled_by for term in terms.values())
    if scaled_any and main in terms and frozenset() in terms and llms.depth == 1:
        terms[main] = replace(terms[main], deviates_from=terms[frozenset()])
    return list(terms.values())


def _in_design(factors: tuple[Factor, ...], design: Design) -> tuple[Term, float]:
    """The term, and the mean number of cells in each of its combinations that occur."""
    term = Term(factors)
    seen = numbered(np.atleast_1d(term.combination(list(design.positions))), math.prod(term.shape))[
        1
    ]
    sparse = len(seen) < math.prod(term.shape) / 2
    return Term(factors, seen) if sparse else term, design.positions.shape[1] / len(seen)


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
