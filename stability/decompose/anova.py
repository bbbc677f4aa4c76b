"""Functional ANOVA of answer distributions on a full grid, with cells weighted equally.

An answer is embedded as a vector: one-hot for categories, its number for scores. The variance of
that vector splits exactly into `noise` within cells and one component for each set of factors.

The components are held in an array, the *lattice*, with one dimension for each axis of the grid.
Index 0 leaves the axis out, and index d is its d-th nested factor. So in a model × idea grid,
[1, 0] is the main effect of model and [1, 1] the interaction. The corner [0, 0] holds the noise.
"""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from stability.study.design.factors import Design

type Nest = Sequence[np.ndarray]  # for each factor of an axis, outermost first, its levels' bounds
type Tiers = tuple[int, ...]  # an index of the lattice

_SHORT_ROW = 16


def nests_of(design: Design) -> list[Nest]:
    return [[factor.bounds for factor in nest] for nest in design.axes]


def crossed(shape: Sequence[int]) -> list[Nest]:
    """The nests of a grid with one factor on each axis."""
    return [[np.arange(size + 1)] for size in shape]


def embed(probabilities: np.ndarray, scores: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean vector (coordinate, *grid), and the variance within it (*grid)."""
    if scores is None:
        return probabilities, 1 - np.einsum("k...,k...->...", probabilities, probabilities)
    centred = scores - scores.mean()
    mean = np.einsum("k,k...->...", centred, probabilities)
    return mean[None], np.einsum("k,k...->...", centred**2, probabilities) - mean**2


class Anova:
    """One pass over the cells, from which the whole's and every level's components are read.

    An axis of draws may come before the grid's axes. It then comes first in every result.

    If the means are estimates, `error` is each one's sampling variance. That is taken out of the
    components and counted as noise, which gives the unbiased estimates of the method of moments.
    A small component may then come out negative.
    """

    def __init__(
        self,
        means: np.ndarray,
        noise: np.ndarray,
        nests: Sequence[Nest],
        error: np.ndarray | None = None,
    ) -> None:
        self.noise, self._nests = noise if error is None else noise + error, nests
        self._least = 0 if error is None else -np.inf
        self._axes = tuple(range(-len(nests), 0))
        self._draws = noise.shape[: noise.ndim - len(nests)]
        self._cells = noise.size // math.prod(self._draws)
        self._shape = tuple(len(nest) + 1 for nest in nests)
        self._squares: dict[Tiers, np.ndarray] = {}
        self._margins: dict[Tiers, np.ndarray] = {}
        for tiers, projection in _projections(_in_long_rows(means), nests):
            self._squares[tiers] = np.einsum("k...,k...->...", projection, projection)
            if sum(map(bool, tiers)) <= 1:
                self._margins[tiers] = projection
        for tiers, taken_up in () if error is None else _projections(error, nests, power=1):
            self._squares[tiers] -= taken_up

    def components(self) -> np.ndarray:
        """The lattice of variance components."""
        lattice = np.empty((*self._draws, *self._shape))
        for tiers, squares in self._squares.items():
            lattice[_at(tiers)] = squares.sum(self._axes)
        _difference(lattice, self._axes)
        lattice[_corner(self._nests)] = self.noise.sum(self._axes)
        return np.maximum(lattice / self._cells, self._least)

    def within(self, axis: int, depth: int) -> np.ndarray:
        """A lattice for each level of a factor, from its cells alone: (level, *lattice)."""
        nest, others = self._nests[axis], self._axes[:axis] + self._axes[axis + 1 :]
        levels = nest[depth - 1]
        starts, cells = [np.searchsorted(b, levels[:-1]) for b in nest], self._cells_in(levels)

        def by_level(values: np.ndarray, tier: int) -> np.ndarray:
            return np.add.reduceat(values.sum(others), starts[tier - 1], axis=-1) / cells

        lattices = np.zeros((*self._draws, len(cells), *self._shape))
        for tiers, squares in self._squares.items():
            if tiers[axis] >= depth:
                lattices[_at(tiers)] = by_level(squares, tiers[axis])
        # The factor and those around it are constant within a level, so their components vanish.
        by_tier = lattices.swapaxes(0, self._axes[axis])
        by_tier[:depth] = by_tier[depth]
        _difference(lattices, self._axes)
        lattices[_corner(self._nests)] = by_level(self.noise, len(nest))
        return np.maximum(lattices, self._least)

    def shifts(self, axis: int, depth: int) -> np.ndarray:
        """How far each level's mean lies from the grand mean: (level, coordinate)."""
        tiers = tuple(depth * (a == axis) for a in range(len(self._axes)))
        own, whole = (self._margins[t] for t in (tiers, (0,) * len(tiers)))
        cells, shape = self._cells_in(self._nests[axis][depth - 1]), (len(own), *self._draws, -1)
        shifts = own.reshape(shape) / np.sqrt(cells) - whole.reshape(shape) / np.sqrt(self._cells)
        return shifts.transpose(*range(1, shifts.ndim), 0)

    def _cells_in(self, levels: np.ndarray) -> np.ndarray:
        return (levels[1:] - levels[:-1]) * (self._cells // levels[-1])


def components(means: np.ndarray, noise: np.ndarray, nests: Sequence[Nest]) -> np.ndarray:
    return Anova(means, noise, nests).components()


def freedom(nests: Sequence[Nest]) -> np.ndarray:
    """The lattice of degrees of freedom."""
    along = (np.diff([0, 1, *(len(bounds) - 1 for bounds in nest)]) for nest in nests)
    return reduce(np.multiply.outer, along, np.array(1))


def enlarged(
    lattices: np.ndarray, axis: int, nests: Sequence[Nest], fraction: float, depth: int = -1
) -> np.ndarray:
    """Components of a population, of whose levels at `depth` on `axis` this fraction was sampled.

    Averaging over a sample of levels leaves some of their variation in every coarser component.
    Expected mean squares say how much, and it is moved back. The result may dip below zero.
    """
    place, df = axis - len(nests), freedom([nests[axis]])
    tiers = np.moveaxis(lattices.copy(), place, -1)
    leaked = tiers[..., depth, None] * df[:depth] / df[depth] * (1 - fraction)
    tiers[..., :depth] -= leaked
    tiers[..., depth] += leaked.sum(axis=-1)
    return _with_noise_of(lattices, np.moveaxis(tiers, -1, place), nests)


def pooled(lattices: np.ndarray, axis: int, nests: Sequence[Nest], depth: int) -> np.ndarray:
    """Components down to `depth` on `axis`, shared out by their degrees of freedom.

    That is their expectation if each level's options were relabelled at random.
    """
    place, df = axis - len(nests), freedom([nests[axis]])[: depth + 1]
    tiers = np.moveaxis(lattices.copy(), place, -1)
    tiers[..., : depth + 1] = tiers[..., : depth + 1].sum(axis=-1, keepdims=True) * df / df.sum()
    return _with_noise_of(lattices, np.moveaxis(tiers, -1, place), nests)


def _with_noise_of(source: np.ndarray, lattices: np.ndarray, nests: Sequence[Nest]) -> np.ndarray:
    lattices[_corner(nests)] = source[_corner(nests)]
    return lattices


def _at(tiers: Tiers) -> tuple:
    return (..., *tiers)


def _corner(nests: Sequence[Nest]) -> tuple:
    return _at((0,) * len(nests))


def _coarsened(values: np.ndarray, axis: int, bounds: np.ndarray, power: float) -> np.ndarray:
    """Each level's sum, over a power of its size. A half gives the coordinates of a projection."""
    if len(bounds) - 1 == values.shape[axis]:
        return values
    if len(bounds) == 2:
        sums = np.add.reduce(values, axis, float, keepdims=True)
        sums *= 1 / bounds[1] ** power
        return sums
    sizes = np.diff(bounds).reshape(-1, *(1,) * (values.ndim - axis - 1))
    return np.add.reduceat(values, bounds[:-1], axis) / sizes**power


def _in_long_rows(means: np.ndarray) -> np.ndarray:
    """The same array, with its longest axis innermost in memory: NumPy is slow over short rows."""
    if means.ndim < 3 or means.shape[-1] >= _SHORT_ROW:
        return means
    longest = max(range(1, means.ndim), key=means.shape.__getitem__)
    return np.ascontiguousarray(means.swapaxes(longest, -1)).swapaxes(longest, -1)


def _projections(
    values: np.ndarray, nests: Sequence[Nest], power: float = 0.5
) -> Iterable[tuple[Tiers, np.ndarray]]:
    """`values` (..., *grid) at every coarseness of every axis.

    The longest axis goes first, since what is summed over it is then small for all the others.
    """
    found = {tuple(map(len, nests)): values}
    first = values.ndim - len(nests)
    for axis in sorted(range(len(nests)), key=lambda axis: -values.shape[first + axis]):
        whole = np.array([0, values.shape[first + axis]])
        found = {
            (*tiers[:axis], tier, *tiers[axis + 1 :]): _coarsened(own, first + axis, bounds, power)
            for tiers, own in found.items()
            for tier, bounds in enumerate([whole, *nests[axis]])
        }
    return found.items()


def _difference(lattices: np.ndarray, axes: Sequence[int]) -> None:
    """Leave what each coarseness adds to the next coarser one (Möbius inversion)."""
    for axis in axes:
        tiers = lattices.swapaxes(0, axis)
        tiers[1:] = tiers[1:] - tiers[:-1]


def residual_variances(means: np.ndarray, nests: Sequence[Nest]) -> np.ndarray:
    """Each cell's error variance where it has no repeats: its squared residual over its leverage.

    The residual is the interaction of all the factors, which is taken to be error alone.
    """
    residuals, leverage = means, np.ones(())
    for axis, nest in enumerate(nests, start=means.ndim - len(nests)):
        parents = nest[-2] if len(nest) > 1 else nest[0][[0, -1]]
        sizes = np.diff(parents)
        centres = _coarsened(residuals, axis, parents, power=1)
        centres = centres.repeat(sizes, axis) if len(sizes) > 1 else centres
        residuals = np.subtract(residuals, centres, out=None if residuals is means else residuals)
        leverage = np.multiply.outer(leverage, 1 - 1 / sizes.repeat(sizes))
    squares = np.einsum("k...,k...->...", residuals, residuals)
    pooled = squares.sum(tuple(range(-len(nests), 0)), keepdims=True) / leverage.sum()
    return np.where(leverage > 0, squares / leverage.clip(min=1e-9), pooled)
