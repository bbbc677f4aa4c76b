"""The arrays that a hand-written model starts from."""

from dataclasses import dataclass

import numpy as np

import stability as st
from stability.density.families import family_of
from stability.spec.bind import bind

SPEC = "two-way"  # the model that the peers implement, and so the one that we are timed on


@dataclass(frozen=True)
class Term:
    name: str
    shape: tuple[int, ...]
    rows: np.ndarray  # of the flattened table, for each cell


@dataclass(frozen=True)
class Problem:
    terms: list[Term]
    counts: np.ndarray  # (cell, option)
    group: np.ndarray  # each cell's model
    ordinal: bool
    repeated: bool

    @classmethod
    def of(cls, study: st.Study, scale: str) -> "Problem":
        model = bind(st.load_spec(SPEC), study, scale).models[scale]
        dimensions = [
            d for effect in family_of(model).effects[: len(model.terms)] for d in effect.dimensions
        ]
        if any(d.runs is None or len(d.runs) != 2 for d in dimensions):
            raise ValueError("The hand-written models need crossed facets with shared options.")
        positions = list(model.design.positions)
        terms = [Term(t.name, t.shape, t.rows(positions)) for t in model.terms if t.factors]
        return cls(
            terms, model.cells.counts, model.llm, model.family == "ordinal", model.cell_effect
        )

    @property
    def options(self) -> int:
        return self.counts.shape[1]

    @property
    def groups(self) -> int:
        return int(self.group.max()) + 1

    def patterns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct pairs of model and counts, and each cell's pair.

        The ordinal model's costly part depends on a cell through these alone.
        """
        pairs, which = np.unique(np.c_[self.group, self.counts], axis=0, return_inverse=True)
        return pairs[:, 0], pairs[:, 1:], which
