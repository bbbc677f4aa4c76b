"""The grid of cells that a block of answers stands for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Factor:
    """A facet, or several that cannot be told apart, on one axis of the grid.

    Factors that share an axis are nested: each level covers a run of the axis's positions.
    """

    facets: tuple[str, ...]
    roles: tuple[str, ...]  # of its facets, each named once
    levels: tuple[str, ...]
    axis: int
    depth: int  # 1 for the outermost factor of its axis
    bounds: np.ndarray  # level i covers the positions bounds[i] to bounds[i + 1]

    def __len__(self) -> int:
        return len(self.levels)

    @property
    def name(self) -> str:
        return "+".join(self.facets)

    @property
    def role(self) -> str:
        return "+".join(self.roles)

    @cached_property
    def level_at(self) -> np.ndarray:
        """The level at each position of the axis."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))


@dataclass(frozen=True)
class Finding:
    """One thing that the audit saw in a design, and what was done about it."""

    kind: str
    facets: tuple[str, ...]
    text: str


@dataclass(frozen=True, eq=False)
class Design:
    """Factors on crossed axes, and where each observed cell lies."""

    factors: tuple[Factor, ...]  # in facet order
    positions: np.ndarray  # (axis, cell)
    findings: tuple[Finding, ...] = ()

    @property
    def axes(self) -> tuple[tuple[Factor, ...], ...]:
        """The factors of each axis, outermost first."""
        by_depth = sorted(self.factors, key=lambda factor: factor.depth)
        return tuple(
            tuple(factor for factor in by_depth if factor.axis == axis)
            for axis in range(len(self.positions))
        )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(nest[-1]) for nest in self.axes)

    @property
    def imputed(self) -> float:
        """The fraction of the grid that has no valid answer."""
        return 1 - self.positions.shape[1] / math.prod(self.shape)

    def factor_of(self, facet: str) -> Factor | None:
        """The factor that holds a facet, unless the facet is absent or has one level."""
        return next((f for f in self.factors if facet in (*f.facets, f.name)), None)

    def siblings(self, factor: Factor) -> np.ndarray:
        """Bounds of the runs of a factor's levels that lie within one enclosing level."""
        if factor.depth == 1:
            return np.array([0, len(factor)])
        parent = self.axes[factor.axis][factor.depth - 2]
        return np.searchsorted(factor.bounds, parent.bounds)
