"""The cells over which variance is decomposed: the whole grid or, if it is vast, a random part."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from stability.decompose import anova
from stability.errors import InputError
from stability.spec.bound_model import BoundModel
from stability.study.design.factors import Factor
from stability.study.names import MODEL

# A grid is enumerated up to the larger of these; beyond, each draw takes a fresh part of it.
ENUMERATED_CELLS = 250_000
ENUMERATED_PER_OBSERVED = 4
MAX_GRID = 10_000_000

_FEWEST_LEVELS = 4


@dataclass(frozen=True, eq=False)
class Places:
    """Cells, observed or not, given by arrays of positions that broadcast against each other."""

    model: BoundModel
    positions: list[np.ndarray]

    @classmethod
    def observed(cls, model: BoundModel) -> "Places":
        return cls(model, list(model.design.positions))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(along.shape for along in self.positions))

    @cached_property
    def term_rows(self) -> list[np.ndarray]:
        return [term.rows(self.positions) for term in self.model.terms]

    @cached_property
    def llm(self) -> np.ndarray:
        """Each place's LLM, flattened."""
        return self.model.llm[self._example_cell(self.model.design.factor_of(MODEL))]

    def levels(self) -> pd.DataFrame:
        """Each place's level of every facet, flattened."""
        cells, design, columns = self.model.cells, self.model.design, {}
        for facet, column in cells.levels.items():
            columns[facet] = column.array[self._example_cell(design.factor_of(facet))]
        return pd.DataFrame(columns)

    def _example_cell(self, factor: Factor | None) -> np.ndarray:
        """For each place, flattened, an observed cell at the same level of the factor."""
        if factor is None:
            return np.zeros(math.prod(self.shape), int)
        observed = self.model.design.positions[factor.axis]
        example = np.empty(factor.bounds[-1], int)
        example[observed] = np.arange(len(observed))
        return np.broadcast_to(example[self.positions[factor.axis]], self.shape).ravel()


class Grid:
    """Every combination of the kept positions on each axis."""

    def __init__(
        self, model: BoundModel, rng: np.random.Generator | int = 0, *, whole: bool = False
    ) -> None:
        design = model.design
        sizes = list(design.shape) if whole else kept_sizes(model)
        if math.prod(sizes) > max(MAX_GRID, ENUMERATED_PER_OBSERVED * len(model.cells)):
            raise InputError(
                f"{len(model.cells):,} cells are too few for a grid of {math.prod(sizes):,}; the "
                f"limit is {MAX_GRID:,}. Use fewer facets or levels."
            )
        self.fractions = [kept / full for kept, full in zip(sizes, design.shape, strict=True)]
        self.whole = sizes == list(design.shape)
        rng = np.random.default_rng(rng)
        kept = [
            _sample(design.siblings(nest[-1]), size, rng)
            for nest, size in zip(design.axes, sizes, strict=True)
        ]
        self.places = Places(model, list(np.ix_(*kept)))
        self.nests = [
            [np.unique(np.searchsorted(along, factor.bounds)) for factor in nest]
            for along, nest in zip(kept, design.axes, strict=True)
        ]
        found = np.empty(design.positions.shape, int)
        for axis, along in enumerate(kept):
            renumbered = np.full(design.shape[axis], -1)
            renumbered[along] = np.arange(len(along))
            found[axis] = renumbered[design.positions[axis]]
        # The observed cells that lie on this grid, and where they are once it is flattened.
        self.cells = np.flatnonzero((found >= 0).all(axis=0))
        self.at = np.ravel_multi_index(tuple(found[:, self.cells]), self.places.shape)

    def part(self, chosen: np.ndarray) -> tuple[Places, np.ndarray, np.ndarray]:
        """The `places`, `at` and `cells` of only these places of the flattened grid."""
        indices = np.unravel_index(chosen, self.places.shape)
        positions = [a.ravel()[i] for a, i in zip(self.places.positions, indices, strict=True)]
        _, at, among = np.intersect1d(chosen, self.at, assume_unique=True, return_indices=True)
        return Places(self.places.model, positions), at, self.cells[among]

    def corrected(self, lattices: np.ndarray) -> np.ndarray:
        """The whole grid's flattened components, estimated from this part. Some can be < 0."""
        for axis, fraction in enumerate(self.fractions):
            if fraction < 1:
                lattices = anova.enlarged(lattices, axis, self.nests, fraction)
        return lattices.reshape(*lattices.shape[: -len(self.nests)], -1)


def kept_sizes(model: BoundModel) -> list[int]:
    """How many positions of each axis a draw enumerates. The longest axes are thinned first."""
    design = model.design
    budget = max(ENUMERATED_CELLS, ENUMERATED_PER_OBSERVED * len(model.cells))
    sizes = list(design.shape)
    least = [_FEWEST_LEVELS * (len(design.siblings(nest[-1])) - 1) for nest in design.axes]
    if llms := design.factor_of(MODEL):
        least[llms.axis] = sizes[llms.axis]
    while math.prod(sizes) > budget:
        thinnable = [axis for axis, size in enumerate(sizes) if size > least[axis]]
        if not thinnable:
            break
        axis = max(thinnable, key=sizes.__getitem__)
        sizes[axis] = max(least[axis], int(sizes[axis] * 0.9))
    return sizes


def _sample(parents: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Positions in order, each equally likely, and spread over enclosing levels in proportion."""
    full = parents[-1]
    if size == full:
        return np.arange(full)
    parent = np.repeat(np.arange(len(parents) - 1), np.diff(parents))
    shuffled = np.lexsort((rng.random(full), parent))
    return np.sort(shuffled[((np.arange(size) + rng.random()) * full / size).astype(int)])
