"""The design audit: which facets are crossed, which are nested, and which cannot be told apart."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from itertools import combinations as subsets

import numpy as np
import pandas as pd

from stability.errors import listing
from stability.study.categoricals import codes_of, combinations, recode
from stability.study.design import Design, Factor, Finding, components
from stability.study.names import IDEA, MODEL, ROLES

type FacetSet = tuple[str, ...]  # one facet, or several that were joined

# With this many cells in each combination that was run, an empty one is no accident of sampling.
WELL_FILLED = 5


def audit_design(levels: pd.DataFrame, roles: Mapping[str, str], *, shared: bool = True) -> Design:
    """Lay out the observed cells as a grid on which every imputed cell is one that could be run.

    Unless options are `shared`, idea must stay a factor, so what would join it is nested in it.
    """
    layout = _FacetRelations(levels, roles)
    findings = [
        Finding("constant", (name,), f"{name} has one level, {listing(levels[name][:1])}.")
        for name in levels
        if (name,) not in layout.parts
    ]
    while joint := next(layout.inseparable(), None):
        if not shared and (inner := layout.nestable_in_idea(joint[0])):
            layout.nest_in_idea(inner)
        else:
            findings.append(layout.join(*joint))
    factors, positions = layout.grid()
    return Design(factors, positions, (*findings, *layout.relations()))


class _FacetRelations:
    """The facets that vary, as parts that are joined until the rest cross or nest."""

    def __init__(self, levels: pd.DataFrame, roles: Mapping[str, str]) -> None:
        self.levels, self.roles = levels, roles
        self._sizes: dict[frozenset[str], int] = {}
        self.parts: list[FacetSet] = [(name,) for name in levels if self.size((name,)) > 1]

    def size(self, *parts: FacetSet) -> int:
        """How many combinations of the parts' levels occur."""
        facets = frozenset(chain(*parts))
        if facets not in self._sizes:
            self._sizes[facets] = len(combinations(self.levels, list(facets))[1])
        return self._sizes[facets]

    def roles_of(self, part: FacetSet) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._facet_role, part)))

    def _facet_role(self, facet: str) -> str:
        """A facet without a role that only groups the ideas, such as a topic, has theirs."""
        role = self.roles[facet]
        if role in ROLES or IDEA not in self.levels:
            return role
        groups_ideas = self.size((facet, IDEA)) == self.size((IDEA,)) > self.size((facet,))
        return IDEA if groups_ideas else role

    def encloses(self, outer: FacetSet, inner: FacetSet) -> bool:
        return outer != inner and self.size(outer, inner) == self.size(inner)

    def parents(self, part: FacetSet) -> list[FacetSet]:
        return sorted((p for p in self.parts if self.encloses(p, part)), key=self.size)

    def crossing(self, parts: Sequence[FacetSet], count: int) -> Iterator[tuple[FacetSet, ...]]:
        """The sets of `count` parts in which none encloses another."""
        for chosen in subsets(parts, count):
            if not any(self.encloses(a, b) for a in chosen for b in chosen):
                yield chosen

    def interaction_rank(self, a: FacetSet, b: FacetSet) -> tuple[int, int]:
        """The interaction's degrees of freedom, and the number of unconnected blocks."""
        if self.size(a, b) == self.size(a) * self.size(b):
            blocks = 1
        else:
            codes = [combinations(self.levels, part)[0] for part in (a, b)]
            blocks = components(*codes).max() + 1
        return self.size(a, b) - self.size(a) - self.size(b) + blocks, blocks

    def inseparable(self) -> Iterator[tuple[Sequence[FacetSet], str]]:
        """Sets of parts whose effects could only be split arbitrarily, each with the reason."""
        for a, b in subsets(self.parts, 2):
            if self.confounds(a, b) or self.confounds(b, a):
                yield (a, b), "are confounded"
        for a, b in self.crossing(self.parts, 2):
            freedom, blocks = self.interaction_rank(a, b)
            if freedom == 0 or blocks > 1:
                yield (a, b), "were never crossed"
        for part in self.parts:
            for pair in self.crossing(self.parents(part), 2):
                yield pair, f"both enclose {'+'.join(part)}"
        settings = [part for part in self.parts if IDEA not in self.roles_of(part)]
        conditions = [part for part in settings if MODEL not in self.roles_of(part)]
        for count in range(2, len(conditions) + 1):
            for chosen in self.crossing(conditions, count):
                if self.size(*chosen) < math.prod(map(self.size, chosen)) and self.planned(chosen):
                    yield chosen, "were not run in every combination"
        for triple in self.crossing(settings, 3):
            determined = any(self.size(*pair) == self.size(*triple) for pair in subsets(triple, 2))
            if determined and len(self.levels) >= WELL_FILLED * self.size(*triple):
                yield triple, "are aliased, since two of them fix the third"

    def confounds(self, outer: FacetSet, inner: FacetSet) -> bool:
        """Models nest only in their families, and ideas in no condition: else it is confounding."""
        if not self.encloses(outer, inner):
            return False
        outer_roles = set(self.roles_of(outer))
        return (
            self.encloses(inner, outer)
            or (MODEL in inner and outer_roles != {MODEL})
            or (IDEA in inner and bool(outer_roles & set(ROLES) - {IDEA}))
        )

    def planned(self, chosen: Sequence[FacetSet]) -> bool:
        """Whether the combinations that occur were run in earnest, not met in a sparse sample."""
        others = [part for part in self.parts if part not in chosen]
        cells_each = len(self.levels) / self.size(*chosen)
        return cells_each >= min(WELL_FILLED, self.size(*others) / 2)

    def nestable_in_idea(self, chosen: Sequence[FacetSet]) -> FacetSet | None:
        idea = next((part for part in chosen if IDEA in part), None)
        if idea is None or len(chosen) != 2:
            return None
        other = chosen[chosen[0] == idea]
        return other if MODEL not in other and any(self.crossing(chosen, 2)) else None

    def nest_in_idea(self, part: FacetSet) -> None:
        """Take the part's levels to be different ones in each idea."""
        own = self.levels[part[0]].astype("str") + " in " + self.levels[IDEA].astype("str")
        self.levels = self.levels.assign(**{part[0]: recode(own)})
        self._sizes.clear()

    def join(self, chosen: Sequence[FacetSet], reason: str) -> Finding:
        order = list(self.levels)
        joint = tuple(sorted(chain(*chosen), key=order.index))
        rest = [part for part in self.parts if part not in chosen]
        self.parts = sorted([*rest, joint], key=lambda part: order.index(part[0]))
        names = " and ".join("+".join(part) for part in chosen)
        text = f"{names} {reason}, so they form one joint facet of {self.size(joint):,} levels."
        return Finding("joint", joint, text)

    def grid(self) -> tuple[tuple[Factor, ...], np.ndarray]:
        leaves = [p for p in self.parts if not any(self.encloses(p, q) for q in self.parts)]
        factors, positions = {}, np.empty((len(leaves), len(self.levels)), np.int64)
        for axis, leaf in enumerate(leaves):
            nest = [*self.parents(leaf), leaf]
            positions[axis], along = combinations(self.levels, list(chain(*nest)))
            for depth, part in enumerate(nest, start=1):
                codes = np.column_stack([codes_of(along[name]) for name in part])
                starts = np.flatnonzero(np.diff(codes, axis=0, prepend=-1).any(axis=1))
                labels = along[list(part)].iloc[starts].to_numpy()
                names = tuple(" + ".join(row) for row in labels)
                bounds = np.append(starts, len(along))
                factors[part] = Factor(part, self.roles_of(part), names, axis, depth, bounds)
        return tuple(factors[part] for part in self.parts), positions

    def relations(self) -> Iterator[Finding]:
        for part in self.parts:
            for parent in self.parents(part)[-1:]:
                inner, outer = "+".join(part), "+".join(parent)
                text = f"{inner} is nested in {outer}, so its terms compare within each {outer}."
                yield Finding("nested", (*part, *parent), text)
        for a, b in self.crossing(self.parts, 2):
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
