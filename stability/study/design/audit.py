"""The design audit: which facets are crossed, which are nested, and which cannot be told apart."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from itertools import combinations as subsets

import numpy as np
import pandas as pd

from stability.errors import listing
from stability.study.categoricals import (
    codes_of,
    combinations,
    components,
    count_combinations,
    recode,
)
from stability.study.design.factors import Design, Factor, Finding
from stability.study.names import IDEA, MODEL, ROLES

type FacetSet = tuple[str, ...]  # one facet, or several that were joined

# If observed combinations average this many cells, an empty one is taken to be empty by design.
WELL_FILLED = 5
# Conditions stay crossed if this fraction of their combinations occur. In a small table, though,
# even one gap is likely to be by design.
NEARLY_ALL, SMALL_TABLE = 0.9, 30


def audit_design(
    levels: pd.DataFrame, roles: Mapping[str, str], *, shared: bool = True, literal: bool = False
) -> Design:
    """Find the crossed and nested factors, so that only cells that could be run are imputed.

    Facets whose effects cannot be separated are joined into one factor. Unless options are
    `shared`, idea must stay a factor of its own, so such a facet is nested in it instead.
    A `literal` audit joins conditions even if nearly all of their combinations occur.
    """
    relations = _FacetRelations(levels, roles, literal)
    findings = [
        Finding("constant", (name,), f"{name} has one level, {listing(levels[name][:1])}.")
        for name in levels
        if (name,) not in relations.factors
    ]
    while joint := next(relations.inseparable(), None):
        if not shared and (inner := relations.nestable_in_idea(joint[0])):
            relations.nest_in_idea(inner)
        else:
            findings.append(relations.join(*joint))
    factors, positions = relations.grid()
    return Design(factors, positions, (*findings, *relations.findings()))


class _FacetRelations:
    """The facets that vary, joined into factors until all are crossed or nested."""

    def __init__(self, levels: pd.DataFrame, roles: Mapping[str, str], literal: bool) -> None:
        self.levels, self.roles, self.literal = levels, roles, literal
        self._sizes: dict[frozenset[str], int] = {}
        self._blocks: dict[tuple[FacetSet, FacetSet], int] = {}
        self.factors: list[FacetSet] = [(name,) for name in levels if self.size((name,)) > 1]

    def size(self, *factors: FacetSet) -> int:
        """How many combinations of the factors' levels occur."""
        facets = frozenset(chain(*factors))
        if facets not in self._sizes:
            self._sizes[facets] = count_combinations(self.levels, list(facets))
        return self._sizes[facets]

    def roles_of(self, factor: FacetSet) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._facet_role, factor)))

    def _facet_role(self, facet: str) -> str:
        """A facet without a role that only groups the ideas, such as a topic, has theirs."""
        role = self.roles[facet]
        if role in ROLES or IDEA not in self.levels:
            return role
        groups_ideas = self.size((facet, IDEA)) == self.size((IDEA,)) > self.size((facet,))
        return IDEA if groups_ideas else role

    def encloses(self, outer: FacetSet, inner: FacetSet) -> bool:
        return outer != inner and self.size(outer, inner) == self.size(inner)

    def parents(self, factor: FacetSet) -> list[FacetSet]:
        return sorted((p for p in self.factors if self.encloses(p, factor)), key=self.size)

    def crossing(self, factors: Sequence[FacetSet], count: int) -> Iterator[tuple[FacetSet, ...]]:
        """The sets of `count` factors in which none encloses another."""
        for chosen in subsets(factors, count):
            if not any(self.encloses(a, b) for a in chosen for b in chosen):
                yield chosen

    def interaction_rank(self, a: FacetSet, b: FacetSet) -> tuple[int, int]:
        """The interaction's degrees of freedom, and the number of unconnected blocks."""
        if self.size(a, b) == self.size(a) * self.size(b):
            self._blocks[a, b] = 1
        elif (a, b) not in self._blocks:
            pairs = combinations(self.levels, (*a, *b))[1]
            self._blocks[a, b] = components(*(combinations(pairs, f)[0] for f in (a, b))).max() + 1
        blocks = self._blocks[a, b]
        return self.size(a, b) - self.size(a) - self.size(b) + blocks, blocks

    def inseparable(self) -> Iterator[tuple[Sequence[FacetSet], str]]:
        """Sets of factors whose effects could only be split arbitrarily, each with the reason."""
        for a, b in subsets(self.factors, 2):
            if self.confounds(a, b) or self.confounds(b, a):
                yield (a, b), "are confounded"
        for a, b in self.crossing(self.factors, 2):
            freedom, blocks = self.interaction_rank(a, b)
            if freedom == 0 or blocks > 1:
                yield (a, b), "were never crossed"
        for factor in self.factors:
            for pair in self.crossing(self.parents(factor), 2):
                yield pair, f"both enclose {'+'.join(factor)}"
        settings = [factor for factor in self.factors if IDEA not in self.roles_of(factor)]
        conditions = [factor for factor in settings if MODEL not in self.roles_of(factor)]
        for count in range(2, len(conditions) + 1):
            for chosen in self.crossing(conditions, count):
                if not self.filled(chosen) and self.planned(chosen):
                    yield chosen, "were not run in every combination"
        for triple in self.crossing(settings, 3):
            determined = any(self.size(*pair) == self.size(*triple) for pair in subsets(triple, 2))
            if determined and len(self.levels) >= WELL_FILLED * self.size(*triple):
                yield triple, "are aliased, since two of them fix the third"

    def confounds(self, outer: FacetSet, inner: FacetSet) -> bool:
        """Whether a nesting is confounding, as with models or ideas nested in a condition."""
        if not self.encloses(outer, inner):
            return False
        outer_roles = set(self.roles_of(outer))
        return (
            self.encloses(inner, outer)
            or (MODEL in inner and outer_roles != {MODEL})
            or (IDEA in inner and bool(outer_roles & set(ROLES) - {IDEA}))
        )

    def filled(self, chosen: Sequence[FacetSet]) -> bool:
        """Whether enough combinations occur for the factors to stay crossed."""
        possible = math.prod(map(self.size, chosen))
        needed = 1 if self.literal or possible < SMALL_TABLE else NEARLY_ALL
        return self.size(*chosen) / possible >= needed

    def planned(self, chosen: Sequence[FacetSet]) -> bool:
        """Whether combinations are missing by design, and not by chance in a sparse sample."""
        others = [factor for factor in self.factors if factor not in chosen]
        cells_each = len(self.levels) / self.size(*chosen)
        return cells_each >= min(WELL_FILLED, self.size(*others) / 2)

    def nestable_in_idea(self, chosen: Sequence[FacetSet]) -> FacetSet | None:
        idea = next((factor for factor in chosen if IDEA in factor), None)
        if idea is None or len(chosen) != 2:
            return None
        other = chosen[chosen[0] == idea]
        return other if MODEL not in other and any(self.crossing(chosen, 2)) else None

    def nest_in_idea(self, factor: FacetSet) -> None:
        """Take the factor's levels to be different ones in each idea."""
        own = self.levels[factor[0]].astype("str") + " in " + self.levels[IDEA].astype("str")
        self.levels = self.levels.assign(**{factor[0]: recode(own)})
        self._sizes.clear()
        self._blocks.clear()

    def join(self, chosen: Sequence[FacetSet], reason: str) -> Finding:
        order = list(self.levels)
        joint = tuple(sorted(chain(*chosen), key=order.index))
        rest = [factor for factor in self.factors if factor not in chosen]
        self.factors = sorted([*rest, joint], key=lambda factor: order.index(factor[0]))
        names = " and ".join("+".join(factor) for factor in chosen)
        text = f"{names} {reason}, so they form one joint facet of {self.size(joint):,} levels."
        return Finding("joint", joint, text)

    def grid(self) -> tuple[tuple[Factor, ...], np.ndarray]:
        leaves = [p for p in self.factors if not any(self.encloses(p, q) for q in self.factors)]
        built, positions = {}, np.empty((len(leaves), len(self.levels)), np.int64)
        for axis, leaf in enumerate(leaves):
            nest = [*self.parents(leaf), leaf]
            positions[axis], along = combinations(self.levels, list(chain(*nest)))
            for depth, factor in enumerate(nest, start=1):
                codes = np.column_stack([codes_of(along[name]) for name in factor])
                starts = np.flatnonzero(np.diff(codes, axis=0, prepend=-1).any(axis=1))
                labels = along[list(factor)].iloc[starts].to_numpy()
                names = tuple(" + ".join(row) for row in labels)
                bounds = np.append(starts, len(along))
                built[factor] = Factor(factor, self.roles_of(factor), names, axis, depth, bounds)
        return tuple(built[factor] for factor in self.factors), positions

    def findings(self) -> Iterator[Finding]:
        for factor in self.factors:
            for parent in self.parents(factor)[-1:]:
                inner, outer = "+".join(factor), "+".join(parent)
                text = f"{inner} is nested in {outer}, so its terms compare within each {outer}."
                yield Finding("nested", (*factor, *parent), text)
        for a, b in self.crossing(self.factors, 2):
            names, seen = f"{'+'.join(a)} and {'+'.join(b)}", self.size(a, b)
            possible = self.size(a) * self.size(b)
            if seen == possible:
                yield Finding("crossed", (*a, *b), f"{names} are fully crossed.")
                continue
            kind = "sparse" if seen < possible / 2 else "incomplete"
            text = (
                f"{names} meet in {seen:,} of {possible:,} combinations, which leaves their "
                f"interaction {self.interaction_rank(a, b)[0]:,} degrees of freedom."
            )
            yield Finding(kind, (*a, *b), text)
