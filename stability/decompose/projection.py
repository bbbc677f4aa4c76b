"""The part of a table that belongs to chosen components of the lattice in `anova`."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from stability.decompose.anova import Nest, Tiers

type Places = tuple[np.ndarray, ...]  # the cells' positions on each axis


class Margins:
    """A table (..., *grid) and its means at each coarseness, computed when first needed."""

    def __init__(self, table: np.ndarray, nests: Sequence[Nest]) -> None:
        self.nests = nests
        self._finest = tuple(map(len, nests))
        self._means = {self._finest: table}

    def __getitem__(self, tiers: Tiers) -> np.ndarray:
        """The means, in a shape that broadcasts to the table's."""
        if tiers not in self._means:
            axis = next(a for a, tier in enumerate(tiers) if tier < self._finest[a])
            finer = self[(*tiers[:axis], self._finest[axis], *tiers[axis + 1 :])]
            place = finer.ndim - len(tiers) + axis
            if tiers[axis]:
                bounds = self.nests[axis][tiers[axis] - 1]
                sums, sizes = np.add.reduceat(finer, bounds[:-1], place), np.diff(bounds)
                means = sums / sizes.reshape(-1, *(1,) * (finer.ndim - place - 1))
                self._means[tiers] = means.repeat(sizes, place)
            else:
                self._means[tiers] = finer.mean(place, keepdims=True)
        return self._means[tiers]


class Projection:
    """The orthogonal projection on the components where the lattice `members` is true.

    By inclusion and exclusion it is a signed sum of margins. The corner stands for the grand mean.
    """

    def __init__(self, members: np.ndarray, nests: Sequence[Nest]) -> None:
        signs = members.astype(int)
        for axis in range(signs.ndim):
            signs = -np.diff(signs, axis=axis, append=0)
        self.members, self._nests = members, nests
        self.signs = {tuple(tiers): signs[tuple(tiers)] for tiers in np.argwhere(signs).tolist()}

    def __call__(self, margins: Margins) -> np.ndarray:
        """The projected table, in a shape that broadcasts to the table's."""
        parts = (sign * margins[tiers] for tiers, sign in self.signs.items())
        return reduce(np.add, parts, 0 * margins[(0,) * len(self._nests)])

    def leverage(self) -> np.ndarray:
        """The diagonal of the projection matrix, in a shape that broadcasts to the grid's."""
        parts = (sign / self.group_sizes(tiers) for tiers, sign in self.signs.items())
        return reduce(np.add, parts, np.zeros((1,) * len(self._nests)))

    def group_sizes(self, tiers: Tiers) -> np.ndarray:
        """How many cells share each cell's margin, in a shape that broadcasts to the grid's."""
        along = (
            np.diff(nest[tier - 1]).repeat(np.diff(nest[tier - 1]))
            if 0 < tier < len(nest)
            else np.array([1 if tier else nest[-1][-1]])
            for nest, tier in zip(self._nests, tiers, strict=True)
        )
        return reduce(np.multiply.outer, along)


def groups(nests: Sequence[Nest], tiers: Tiers, places: Places) -> tuple[np.ndarray, int]:
    """The number of the margin's entry that each place lies in, and how many entries there are."""
    number, counts = np.zeros((), np.int64), []
    for nest, tier, along in zip(nests, tiers, places, strict=True):
        bounds = nest[tier - 1] if tier else nest[0][[0, -1]]
        counts.append(len(bounds) - 1)
        number = number * counts[-1] + np.arange(counts[-1]).repeat(np.diff(bounds))[along]
    return number, math.prod(counts)


def read(table: np.ndarray, places: Places) -> np.ndarray:
    """The values (..., place) of a table that broadcasts to (..., *grid)."""
    leading, shape = table.shape[: -len(places)], table.shape[-len(places) :]
    flat = np.zeros(len(places[0]), np.int64)
    for size, along in zip(shape, places, strict=True):
        if size > 1:
            flat = flat * size + along
    return table.reshape(*leading, -1).take(flat, axis=-1)
