"""Numbers as answers, stored so that memory grows with the answers."""

from typing import NamedTuple, Self

import numpy as np


class Values(NamedTuple):
    """An entry for each distinct answer in each cell, sorted by cell and then by value."""

    cell: np.ndarray
    value: np.ndarray
    weight: np.ndarray  # its relative frequency or probability; a cell's add up to 1
    repeats: np.ndarray  # how often it was given; zero in a cell given as probabilities

    @classmethod
    def tally(
        cls, cell: np.ndarray, value: np.ndarray, weight: np.ndarray, repeats: np.ndarray
    ) -> Self:
        """Sort the entries, merge equal ones, drop those without weight, and normalise."""
        # This is `np.lexsort((value, cell))`, but NumPy's plain sorts are several times faster.
        by_value, size = np.argsort(value), max(len(value), 1)
        keys = cell[by_value].astype(np.int64) * size + np.arange(len(value))
        order = by_value[np.sort(keys) % size]
        order = order[weight[order] > 0]
        cell, value = cell[order], value[order]
        first = np.ones(len(cell), bool)
        first[1:] = (np.diff(cell) != 0) | (np.diff(value) != 0)
        entry = np.cumsum(first) - 1
        weight, repeats = (np.bincount(entry, own[order]) for own in (weight, repeats))
        cell = cell[first]
        weight = weight / np.bincount(cell, weight)[cell]
        return cls(cell, value[first], weight, repeats.astype(np.int64))

    def total(self, terms: np.ndarray) -> np.ndarray:
        """Each cell's sum of `terms`, which has one for each entry."""
        return np.bincount(self.cell, terms)

    def take(self, cells: np.ndarray) -> Self:
        """The entries of the given cells, which are numbered anew in that order."""
        lengths = np.bincount(self.cell)
        starts, lengths = (np.cumsum(lengths) - lengths)[cells], lengths[cells]
        cell = np.repeat(np.arange(len(lengths)), lengths)
        kept = np.arange(len(cell)) + (starts - np.cumsum(lengths) + lengths)[cell]
        return type(self)(cell, self.value[kept], self.weight[kept], self.repeats[kept])
