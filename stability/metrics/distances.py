"""Distances between two answer distributions, corrected for the noise of both samples.

Each distance is a sum over features of (p - q) × g(p, q). The features are the options' frequencies
or, for Wasserstein's distance, the cumulative ones. Taken from one sample, g follows the noise in
p - q, and the sum is too high. So g is taken from four fifths of each sample and p - q from the
other fifth. If the two distributions are equal, the product then averages exactly zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import xlogy

WASSERSTEIN, TOTAL_VARIATION, JENSEN_SHANNON = "wasserstein", "total_variation", "jensen_shannon"

_SPLITS = 50
_HELD_OUT = 0.2
_MOST_AT_ONCE = 1_000_000  # Frequencies, over all splits.
_MOST_ANSWERS = 1e8  # A larger sample has no noise to speak of.

type Witness = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Sampled:
    """Frequencies as (row, feature), each row from `n` answers. Infinity marks exact ones."""

    p: np.ndarray
    n: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.p[rows], self.n[rows])

    def within(self, points: int) -> Self:
        """The answers that are among the first so many options."""
        mass = self.p[:, :points].sum(axis=1)
        kept = np.where(mass > 0, mass, 1)
        return type(self)(self.p[:, :points] / kept[:, None], np.where(mass > 0, self.n * kept, 0))

    def cumulative(self) -> Self:
        return type(self)(self.p.cumsum(axis=1)[:, :-1].clip(0, 1), self.n)

    def split(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The frequencies in the kept and in the held-out answers, as (split, row, feature)."""
        n, exact = self._sizes()
        held = np.maximum(np.rint(_HELD_OUT * n), 1).astype(int)
        # Weighted answers give fractional counts, which are rounded up or down at random.
        counts = np.floor((self.p * n).round(6) + rng.random((_SPLITS, *self.p.shape))).astype(int)
        drawn = rng.hypergeometric(counts, n - counts, held)
        kept = ((self.p * n - drawn) / (n - held)).clip(0, 1)
        return np.where(exact, self.p, kept), np.where(exact, self.p, drawn / held)

    def redrawn(self, rng: np.random.Generator) -> np.ndarray:
        """The frequencies in new samples of the same sizes, as (sample, row, feature)."""
        n, exact = self._sizes()
        return np.where(exact, self.p, rng.binomial(n, self.p, (_SPLITS, *self.p.shape)) / n)

    def _sizes(self) -> tuple[np.ndarray, np.ndarray]:
        exact = self.n[:, None] > _MOST_ANSWERS
        return np.where(exact, 2, np.rint(self.n[:, None])).astype(int), exact


def distances(
    a: Sampled, b: Sampled, scores: np.ndarray | None, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each distance, from 0 to 1, as (3, row): corrected, uncorrected, and between samples of `b`.

    The last is the mean uncorrected distance of two samples from `b`, of the sizes of `a` and `b`.
    Every sample needs two answers. `scores` are those of ordered options.
    """
    found = {}
    if scores is not None:
        witnesses = [lambda p, q: _sign(p, q) * _steps(scores)]
        (found[WASSERSTEIN],) = _sums(a.cumulative(), b.cumulative(), witnesses, rng)
    witnesses = [lambda p, q: _sign(p, q) / 2, _jensen_shannon_slope]
    found[TOTAL_VARIATION], found[JENSEN_SHANNON] = _sums(a, b, witnesses, rng)
    return found


def spread(sample: Sampled, scores: np.ndarray | None) -> np.ndarray:
    """Gini's mean difference, which is unbiased: how far apart two answers lie, on average.

    For ordered options it is a fraction of the scale, and else the chance that two answers differ.
    """
    if scores is None:
        differing = (sample.p * (1 - sample.p)).sum(axis=1)
    else:
        below = sample.cumulative().p
        differing = 2 * (below * (1 - below)) @ _steps(scores)
    return differing / (1 - 1 / sample.n)


def _sums(
    a: Sampled, b: Sampled, witnesses: Sequence[Witness], rng: np.random.Generator
) -> np.ndarray:
    """Σ (p - q) × g for each witness g, as (witness, 3, row)."""
    step = max(1, _MOST_AT_ONCE // (_SPLITS * a.p.shape[1]))
    found = np.empty((len(witnesses), 3, len(a.p)))
    for rows in (slice(start, start + step) for start in range(0, len(a.p), step)):
        x, y = a.take(rows), b.take(rows)
        (kept_x, held_x), (kept_y, held_y) = x.split(rng), y.split(rng)
        first, second = Sampled(y.p, x.n).redrawn(rng), y.redrawn(rng)
        for sums, witness in zip(found, witnesses, strict=True):
            whole = witness(x.p, y.p)
            # The held-out gaps average the whole gap, so only the change in g needs the splits.
            change = ((witness(kept_x, kept_y) - whole) * (held_x - held_y)).mean(axis=0)
            plain, by_chance = whole * (x.p - y.p), witness(first, second) * (first - second)
            sums[:, rows] = np.sum([plain + change, plain, by_chance.mean(axis=0)], axis=2)
    return found


def _steps(scores: np.ndarray) -> np.ndarray:
    return np.diff(scores) / np.ptp(scores)


def _sign(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return np.sign((p - q).round(12))


def _jensen_shannon_slope(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """One option's term of the divergence in bits, over p - q."""
    differ = abs(p - q) > 1e-9
    middle = np.where(differ, (p + q) / 2, 1)
    term = (xlogy(p, p / middle) + xlogy(q, q / middle)) / (2 * np.log(2))
    return np.divide(term, p - q, out=np.zeros(term.shape), where=differ)
