"""Many means at once, each over new levels of the sampled facets, from any pattern of cells."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, permutations, product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from stability.decisions.estimate import check_sampled, error_variances, margins
from stability.decisions.run_noise import split
from stability.errors import InputError, listing
from stability.metrics.intervals import ROUNDING, TAIL, divide
from stability.study.categoricals import codes_of, combinations
from stability.study.names import IDEA, MODEL

_SEED = 1
_MANY_LEVELS = 30  # from here on, a few degrees of freedom more or less make no difference
_FEWEST_FOR_SKEWNESS = 5
_GROUPS_AT_ONCE, _DRAWS_PER_NODE = 200, 10


def sampled_facets(
    levels: pd.DataFrame, roles: Mapping[str, str], apart: Collection[str], fixed: Collection[str]
) -> list[str]:
    """The facets whose levels are independent draws: all but models and those `apart` or `fixed`.

    Of two nested facets that is the outer one, unless it only groups ideas or its own role.
    """
    known = dict.fromkeys([*roles, *roles.values()])
    if unknown := [name for name in fixed if name not in known]:
        raise InputError(f"{listing(unknown)} is not sampled here. Choose from {listing(known)}.")
    free = [name for name, role in roles.items() if role != MODEL and name not in apart]
    distinct = combinations(levels, free)[1]
    sizes = {name: distinct[name].nunique() for name in free}
    members = {name: {name, roles[name]} for name in free if sizes[name] > 1}
    for outer, inner in permutations(list(members), 2):
        both = {outer, inner} <= set(members)
        if both and len(combinations(distinct, [outer, inner])[1]) == sizes[inner]:
            grouping = inner == IDEA or (outer != IDEA and roles[outer] == roles[inner])
            unit, part = (inner, outer) if grouping else (outer, inner)
            names = members.pop(part)
            members[unit] |= set() if unit == IDEA else names
    sampled = [name for name, names in members.items() if names.isdisjoint(fixed)]
    check_sampled(len(sampled))
    return sampled


@dataclass(frozen=True, eq=False)
class Noise:
    """What asking again would do to each value."""

    variance: np.ndarray  # NaN where there are no repeats to show it
    freedom: np.ndarray
    answers: np.ndarray  # infinite where the value is known

    @classmethod
    def of_difference(cls, variances: np.ndarray, sizes: np.ndarray) -> "Noise":
        """Welch's, from the variances of two cells' means and their sizes: each (2, row)."""
        variance, parts = variances.sum(axis=0), divide(variances**2, sizes - 1).sum(axis=0)
        return cls(variance, np.fmax(divide(variance**2, parts), 1), sizes.min(axis=0))


class Groups:
    """Rows in groups. Each idea weighs equally in its group, and each row within its idea."""

    def __init__(self, levels: pd.DataFrame, keys: list[str], sampled: list[str]) -> None:
        self.levels, self.sampled = levels, sampled
        self.of_row, self.names = combinations(levels, keys)
        cluster, owner = self.clusters([IDEA])
        self.ideas = np.bincount(owner)
        self.weights = 1 / (np.bincount(cluster) * self.ideas[owner])[cluster]

    def __len__(self) -> int:
        return len(self.names)

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, values, len(self))

    def clusters(self, facets: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        """Split the groups by these facets. Returns each row's cluster, and each one's group."""
        codes = (codes_of(self.levels[name]) for name in facets)
        return split(self.of_row, np.arange(len(self)), codes)

    def power_sums(self, facets: Collection[str], values: np.ndarray, *powers: int) -> np.ndarray:
        """(power, group): the sums of powers of the clusters' totals."""
        cluster, owner = self.clusters(facets)
        totals = np.bincount(cluster, values)
        return np.array([np.bincount(owner, totals**power) for power in powers])

    @cached_property
    def counts(self) -> np.ndarray:
        """(group, sampled facet): how many levels. A few unequal ones count as Kish's fewer."""
        counts = np.empty((len(self), len(self.sampled)), int)
        for column, name in zip(counts.T, self.sampled, strict=True):
            actual, squares = self.power_sums([name], self.weights, 0, 2)
            effective = np.minimum(np.round(1 / squares).clip(min=2), actual)
            column[:] = np.where(effective < _MANY_LEVELS, effective, actual)
        return counts

    def described(self) -> pd.DataFrame:
        """Each group's names, its number of `ideas`, and the facets that are `sampled` in it."""
        sampled = [", ".join(compress(self.sampled, own)) for own in (self.counts > 1).tolist()]
        return self.names.astype("str").assign(ideas=self.ideas, sampled=sampled)


class Means:
    """Each group's weighted mean of `values`, with the error variance of `compare`.

    The ANOVA is of the weighted deviations from the mean, with zero for an absent row (a
    linearisation, as for a survey's domain mean). In a full table it is the usual ANOVA, and with
    one sampled facet the interval is Student's. With none, the error is that of the `noise`.
    `runs` has each group's variance from runs that the sampled facets do not show, and its df.
    """

    def __init__(
        self,
        groups: Groups,
        values: np.ndarray,
        step: float,
        noise: Noise | None = None,
        runs: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.groups, self._step = groups, step
        self.estimate = groups.total(groups.weights * values)
        self._deviations = groups.weights * (values - self.estimate[groups.of_row])

        # After the facets comes a column for runs, and one for groups in which nothing is sampled.
        shape = len(groups), len(groups.sampled) + 2
        self._variances, self._freedom = np.zeros(shape), np.ones(shape)
        self._cubes = np.zeros(len(groups))
        for place, (name, n) in enumerate(zip(groups.sampled, groups.counts.T, strict=True)):
            squares, cubes = groups.power_sums([name], self._deviations, 2, 3)
            self._freedom[:, place] = np.maximum(n - 1, 1)
            self._variances[:, place] = squares * n / self._freedom[:, place]
            self._cubes += cubes * (n >= _FEWEST_FOR_SKEWNESS)
        if runs is not None:
            self._variances[:, -2], self._freedom[:, -2] = runs
        self._units = groups.counts.max(axis=1, initial=1).astype(float)
        if (unsampled := self._units == 1).any():
            variance, freedom, answers = (own[unsampled] for own in self._from_noise(noise))
            self._variances[unsampled, -1], self._freedom[unsampled, -1] = variance, freedom
            self._units[unsampled] = answers

    def limits(self, *, skewed: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """95% limits. If `skewed`, the one on the side of the longer tail is moved outwards."""
        return self._limits(TAIL, self._bend * skewed, 0)

    def simultaneous_limits(self) -> tuple[np.ndarray, np.ndarray]:
        """95% limits that hold for all the means at once (Šidák 1967).

        A mean misses when its sample lacks the long tail, and so looks less skewed than it is.
        Both limits therefore allow at least for the skewness that is usual among the means.
        """
        family = max(int(np.isfinite(self._error).sum()), 1)
        return self._limits((1 - (1 - 2 * TAIL) ** (1 / family)) / 2, self._bend, self._usual_bend)

    def _limits(
        self, tail: float, bend: np.ndarray, least: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Where all values agree, they allow for a share of unseen ones that lie one step away."""
        margin = self._student(tail) * self._crossing
        t, unseen = divide(margin, self._error), (1 - tail ** (1 / self._units)) * self._step
        sides = (self._error * _stretched(t, np.maximum(side * bend, least)) for side in (-1, 1))
        below, above = (np.where(margin < ROUNDING, unseen, own) for own in sides)
        return self.estimate - below, self.estimate + above

    @cached_property
    def _error(self) -> np.ndarray:
        return np.sqrt(self._variances.sum(axis=1))

    @cached_property
    def _bend(self) -> np.ndarray:
        """A sixth of each mean's skewness."""
        return np.nan_to_num(divide(self._cubes, 6 * self._error**3))

    @property
    def _usual_bend(self) -> np.ndarray | float:
        """Each mean's `_bend`, from the mean square of all groups' skewness, less that of chance.

        The skewness is Fisher's G₁, whose variance is known for normal values.
        """
        n = self.groups.counts.max(axis=1, initial=1).astype(float)
        shown = (n >= _FEWEST_FOR_SKEWNESS) & (self._error > ROUNDING)
        if not shown.any():
            return 0
        m = n[shown]
        skewness = 6 * self._bend[shown] * m**2.5 / ((m - 1) * (m - 2))
        by_chance = 6 * m * (m - 1) / ((m - 2) * (m + 1) * (m + 3))
        square = np.mean(skewness**2 - by_chance)
        return np.sqrt(max(square, 0) / n) / 6 * shown

    def _student(self, tail: float) -> np.ndarray:
        """Each facet's own t margin, added in squares (Banerjee 1961)."""
        distinct, which = np.unique(self._freedom, return_inverse=True)
        return np.sqrt((self._variances * stdtrit(distinct, tail)[which] ** 2).sum(axis=1))

    @cached_property
    def _crossing(self) -> np.ndarray:
        """The ANOVA's 95% margin as a multiple of `_student`'s, which it is for a single facet.

        Draws cannot reach the far tails that a large family needs, so the multiple is used there.
        """
        counts, student = self.groups.counts, self._student(TAIL)
        multiple, crossed = np.ones(len(counts)), np.flatnonzero((counts > 1).sum(axis=1) > 1)
        if not len(crossed):
            return multiple
        squares = self._sums_of_squares()
        of_runs = np.sqrt(self._variances[:, -2]) * stdtrit(self._freedom[:, -2], TAIL)
        shapes, which = np.unique(counts[crossed], axis=0, return_inverse=True)
        for number, shape in enumerate(shapes):
            varied, rows = shape[shape > 1].tolist(), crossed[which == number]
            for some in np.array_split(rows, 1 + len(rows) // _GROUPS_AT_ONCE):
                own = squares[some][:, *(slice(1 + (n > 1)) for n in shape)].reshape(len(some), -1)
                draws = np.sort(error_variances(own, varied, varied, _SEED))
                found = margins(draws[:, _DRAWS_PER_NODE // 2 :: _DRAWS_PER_NODE])
                multiple[some] = np.hypot(found, of_runs[some]) / student[some].clip(min=ROUNDING)
        return np.where(student < ROUNDING, 1, multiple)

    def _sums_of_squares(self) -> np.ndarray:
        """(group, *sets of facets): the ANOVA's sums of squares, per entry of the table."""
        groups, facets = self.groups, len(self.groups.sampled)
        squares = np.zeros((len(groups), *(2,) * facets))
        for has in list(product((0, 1), repeat=facets))[1:]:
            (totals,) = groups.power_sums(list(compress(groups.sampled, has)), self._deviations, 2)
            index: tuple = (slice(None), *has)
            squares[index] = totals * np.prod(groups.counts**has, axis=1, dtype=float)
        for axis in range(1, facets + 1):
            squares = np.diff(squares, axis=axis, prepend=0)
        return squares.clip(min=0)

    def _from_noise(self, noise: Noise | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The variance, Satterthwaite's df, and the number of answers.

        A row without repeats is given its squared deviation, which overstates its noise.
        """
        groups, rows = self.groups, np.bincount(self.groups.of_row)
        noise = noise or Noise(*np.full((3, len(groups.of_row)), [[np.nan], [1], [1]]))
        repeated = np.isfinite(noise.variance)
        spread = self._deviations**2 * divide(rows, rows - 1)[groups.of_row]
        parts = np.where(repeated, groups.weights**2 * noise.variance, spread)
        variance, freedom = groups.total(parts), np.where(repeated, noise.freedom, 1)
        satterthwaite = np.fmax(divide(variance**2, groups.total(parts**2 / freedom)), 1)
        freedom = np.where(groups.total(repeated) > 0, satterthwaite, np.maximum(rows - 1, 1))
        return variance, freedom, groups.total(noise.answers)


def _stretched(t: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """The quantile on the long side of a studentised mean whose skewness is 6 × `bend`.

    It is the Cornish-Fisher expansion to the square of the skewness (Hall 1992).
    """
    return t + bend * (2 * t**2 + 1) + 5 / 3 * bend**2 * t * (4 * t**2 - 1)
