"""Tables of normal effects: their dimensions, their constraints and their SDs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from stability.spec.terms import Term
from stability.study.design.factors import Design
from stability.study.names import IDEA


@dataclass(frozen=True, eq=False)
class Dimension:
    """One dimension of a table. Effects sum to zero within each run; with no runs they are free.

    With `scores`, they sum to zero and their parameters are orthogonal polynomial contrasts.
    """

    name: str
    levels: Sequence[str] | Sequence[int]
    runs: np.ndarray | None = None  # bounds
    scores: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.levels)

    @classmethod
    def zero_sum(cls, name: str, levels: Sequence[str]) -> "Dimension":
        return cls(name, levels, np.array([0, len(levels)]))

    @cached_property
    def free(self) -> np.ndarray:
        """Where the parameters lie before they are turned into effects."""
        if self.scores is not None:
            return np.arange(1, len(self))
        return np.delete(np.arange(len(self)), [] if self.runs is None else self.runs[1:] - 1)

    @cached_property
    def polynomial_reflections(self) -> np.ndarray:
        """Rows v, such that the product of the I - vv' begins with the columns 1, x and x²."""
        assert self.scores is not None
        powers = np.vander(self.scores - self.scores.mean(), 3, increasing=True)
        packed, weights = np.linalg.qr(powers, mode="raw")
        return np.ascontiguousarray(
            (np.triu(packed, 1) + np.eye(3, len(self))) * weights[:, None] ** 0.5
        )

    @cached_property
    def basis(self) -> np.ndarray:
        """The orthonormal matrix (level, parameter) that turns parameters into effects."""
        if self.scores is not None:
            matrices = (np.eye(len(self)) - np.outer(v, v) for v in self.polynomial_reflections)
            return reduce(np.matmul, matrices)[:, self.free]
        if self.runs is None:
            return np.eye(len(self))
        return block_diag(*map(_zero_sum_basis, np.diff(self.runs)))

    def of_parameters(self, of_levels: np.ndarray) -> np.ndarray:
        """Each parameter's precision, from each level's along the first axis.

        That is `(basis**2).T @ of_levels`, without a matrix that may have 30,000 rows.
        """
        if self.runs is None:
            return of_levels
        sizes = np.diff(self.runs).repeat(np.diff(self.runs) - 1)
        run = np.searchsorted(self.runs, self.free, "right") - 1
        last = of_levels[self.runs[1:] - 1][run]
        others = np.add.reduceat(of_levels, self.runs[:-1])[run] - last
        sizes = sizes.reshape(-1, *(1,) * (of_levels.ndim - 1))
        leak = 1 / (sizes + np.sqrt(sizes))
        return (1 - 2 * leak) * of_levels[self.free] + leak**2 * others + last / sizes


class Contrasts(NamedTuple):
    """The parameters of an effect that share an SD, as a slice of its first dimension's."""

    sd_name: str
    scale: float
    among: slice = slice(None)


@dataclass(frozen=True, eq=False)
class Effect:
    """A table ~ Normal(mean, σ). If `pooled`, σ ~ HalfNormal(scale); otherwise σ = scale.

    For an LLM's own deviations from a term, σ is multiplied by its sensitivity to that term.
    """

    name: str
    dimensions: tuple[Dimension, ...]  # an option or gap dimension comes first
    scale: float
    pooled: bool
    mean: float = 0.0

    @property
    def stem(self) -> str:
        """The name without its last word: `model:idea` for `model:idea effect`."""
        return self.name.rpartition(" ")[0] or self.name

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.dimensions))

    @cached_property
    def free_shape(self) -> tuple[int, ...]:
        return tuple(len(dimension.free) for dimension in self.dimensions)

    @cached_property
    def contrasts(self) -> list[Contrasts]:
        """The linear and quadratic contrasts may each hold the variance of all K - 1."""
        if not self.dimensions or self.dimensions[0].scores is None:
            return [Contrasts(f"{self.stem} sd", self.scale)]
        count = self.free_shape[0]
        return [
            Contrasts(f"{self.stem} linear sd", self.scale * math.sqrt(count), slice(0, 1)),
            Contrasts(f"{self.stem} quadratic sd", self.scale * math.sqrt(count), slice(1, 2)),
            Contrasts(f"{self.stem} other sd", self.scale, slice(2, None)),
        ][:count]


def dimensions_of(term: Term, design: Design, shared: bool) -> Iterator[Dimension]:
    """Effects sum to zero over each factor, within its enclosing level.

    They do not over ideas whose options are their own, since such a sum would have no meaning. Nor
    do the LLMs' own deviations over the LLMs, each of which has an SD of its own.
    """
    if term.seen is not None:
        yield Dimension(f"{term.name} combination", term.seen.tolist())
        return
    llms = term.deviates_from and term.factors[0]
    for factor in term.factors:
        free = factor is llms or (not shared and IDEA in factor.facets)
        yield Dimension(factor.name, factor.levels, None if free else design.siblings(factor))


def _zero_sum_basis(size: int) -> np.ndarray:
    """The Householder reflection that PyMC's ZeroSumNormal uses, without its last column."""
    direction = 1 + math.sqrt(size) * (np.arange(size) == size - 1)
    return (np.eye(size) - np.outer(direction, direction) / (size + math.sqrt(size)))[:, :-1]
