"""Entropy, divergence and agreement of answer distributions, and their bias corrections.

Options are always the last axis, and K is its length. Leaving answers out of a cell changes each
option's frequency in one of a few ways, so every jackknife here has a closed form. No corrected
value is clipped: single cells must be free to overshoot if their average is to be right.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stability.errors import InputError, listing
from stability.study.categoricals import combinations

# The second order multiplies rounding error by n², and by here has no bias left to remove.
MAX_SECOND_ORDER_SIZE = 10_000


@dataclass(frozen=True, eq=False)
class Contrasts:
    """The sets of two or more cells that differ in one facet and in nothing else."""

    members: np.ndarray  # cell indices, set after set
    sizes: np.ndarray  # Z: how many of the facet's levels each set has

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def starts(self) -> np.ndarray:
        """Where each set begins in `members`."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def first_cell(self) -> np.ndarray:
        """One cell of each set, by which to look up the levels that the set holds fixed."""
        return self.members[self.starts]

    @property
    def set_of_member(self) -> np.ndarray:
        return np.repeat(np.arange(len(self)), self.sizes)

    def total(self, per_cell: np.ndarray) -> np.ndarray:
        """Add up a value, or a row of values, over each set's cells."""
        return np.add.reduceat(per_cell.take(self.members, axis=0), self.starts, axis=0)

    def mean(self, per_cell: np.ndarray) -> np.ndarray:
        return (self.total(per_cell).T / self.sizes).T


def contrasts_of(levels: pd.DataFrame, facet: str | Sequence[str]) -> Contrasts:
    """Find the contrasts among cells with these `levels`. Several facets are varied jointly."""
    varied = [facet] if isinstance(facet, str) else list(facet)
    if unknown := [name for name in varied if name not in levels]:
        raise InputError(f"{listing(unknown)} is not a facet. Choose from {listing(levels)}.")
    set_of_cell, _ = combinations(levels, [name for name in levels if name not in varied])
    sizes = np.bincount(set_of_cell)
    cells = np.argsort(set_of_cell, kind="stable")
    return Contrasts(cells[sizes[set_of_cell[cells]] > 1], sizes[sizes > 1])


def surprisal_terms(p: np.ndarray) -> np.ndarray:
    """-p log2 p for each element, with 0 log 0 = 0, in double precision."""
    p = np.asarray(p, np.float64)
    terms = np.where(p > 0, p, 1)
    np.log2(terms, out=terms)
    terms *= p
    return np.negative(terms, out=terms)


def entropy(frequencies: np.ndarray) -> np.ndarray:
    """H(p) = -Σ p log2 p, from 0 to log2 K bits (Shannon 1948)."""
    return np.einsum("...k->...", surprisal_terms(frequencies))


def divergence(
    frequencies: np.ndarray, contrasts: Contrasts, *, entropies: np.ndarray | None = None
) -> np.ndarray:
    """JSD = H(mean of p_z) - mean of H(p_z) for each set, from 0 to log2 min(K, Z) bits.

    This is the Jensen-Shannon divergence with equal weights (Lin 1991), not its square root.
    Here and below, pass the cells' `entropies` if they are known, to save time.
    """
    p = np.asarray(frequencies, np.float64)
    gap = entropy(contrasts.mean(p)) - contrasts.mean(
        entropy(p) if entropies is None else entropies
    )
    return np.maximum(gap, 0)  # rounding can take near-equal inputs below zero


def largest_divergence(options: int, contrasts: Contrasts) -> np.ndarray:
    return np.log2(np.minimum(options, contrasts.sizes))


def plug_in_consistency(
    frequencies: np.ndarray, *, entropies: np.ndarray | None = None
) -> np.ndarray:
    """1 - H(p) / log K for each cell. From few repeats the value is too high."""
    entropies = entropy(frequencies) if entropies is None else entropies
    return 1 - entropies / np.log2(frequencies.shape[-1])


def plug_in_robustness(
    frequencies: np.ndarray, contrasts: Contrasts, *, entropies: np.ndarray | None = None
) -> np.ndarray:
    """1 - JSD / log min(K, Z) for each set. From few repeats the value is too low."""
    largest = largest_divergence(frequencies.shape[-1], contrasts)
    return 1 - divergence(frequencies, contrasts, entropies=entropies) / largest


def agreement_of(frequencies: np.ndarray, contrasts: Contrasts) -> np.ndarray:
    """The mean of p_y · p_z over pairs of levels, for each set. It is unbiased (Fleiss 1971)."""
    p = np.asarray(frequencies, np.float64)
    all_pairs = _squared_length(contrasts.total(p))
    own_pairs = contrasts.total(_squared_length(p))
    return (all_pairs - own_pairs) / (contrasts.sizes * (contrasts.sizes - 1))


def _squared_length(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ck,ck->c", rows, rows)


def corrected_entropy(frequencies: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each cell's entropy by the second-order jackknife (Schucany, Gray and Owen 1971).

    With H_m the mean plug-in entropy of all subsets of m of the cell's n answers, it is
    [n² H_n - 2 (n-1)² H_(n-1) + (n-2)² H_(n-2)] / 2, free of the bias in 1/n and 1/n².
    Two answers allow only the first order, n H_n - (n-1) H_(n-1). A size below 2 marks a
    cell whose frequencies are exact.
    """
    estimate = entropy(frequencies)
    varied = (sizes > 1) & (estimate > 0)
    n, full = sizes[varied].astype(float), estimate[varied]
    counts = np.rint(frequencies[varied] * n[:, None])
    less_one, less_two = (_subset_entropy(counts, n[:, None], left_out) for left_out in (1, 2))
    first = n * full - (n - 1) * less_one
    second = (n**2 * full - 2 * (n - 1) ** 2 * less_one + (n - 2) ** 2 * less_two) / 2
    estimate[varied] = np.where((n > 2) & (n <= MAX_SECOND_ORDER_SIZE), second, first)
    return estimate


def corrected_mixture_entropy(
    frequencies: np.ndarray, sizes: np.ndarray, contrasts: Contrasts
) -> np.ndarray:
    """H(mean of p_z) for each set, by the stratified jackknife.

    It is H + Σ_z (n_z - 1) (H - mean of H with one answer of level z left out). Levels keep
    equal weight throughout, so unanimous levels that disagree need, and get, no correction.
    """
    mixtures = contrasts.mean(frequencies)
    plug_in = entropy(mixtures)
    varied = ((sizes > 1) & (frequencies.max(axis=1) < 1))[contrasts.members]
    cell, owner = contrasts.members[varied], contrasts.set_of_member[varied]
    p, n, mixture = frequencies[cell], sizes[cell], mixtures[owner]
    shift = 1 / ((n - 1.0) * contrasts.sizes[owner])[:, None]
    if_chosen = surprisal_terms(mixture - (1 - p) * shift)
    otherwise = surprisal_terms(mixture + p * shift)
    less_one = (p * if_chosen + (1 - p) * otherwise).sum(axis=1)
    return plug_in + np.bincount(owner, (n - 1) * (plug_in[owner] - less_one), len(contrasts))


def corrected_consistency(frequencies: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """1 - H / log K for each cell, with H from `corrected_entropy`."""
    return 1 - corrected_entropy(frequencies, sizes) / np.log2(frequencies.shape[1])


def corrected_robustness(
    frequencies: np.ndarray, sizes: np.ndarray, contrasts: Contrasts
) -> np.ndarray:
    """1 - JSD / log min(K, Z) for each set, with both entropies of the JSD corrected."""
    within = contrasts.mean(corrected_entropy(frequencies, sizes))
    divergence = corrected_mixture_entropy(frequencies, sizes, contrasts) - within
    return 1 - divergence / largest_divergence(frequencies.shape[1], contrasts)


def _subset_entropy(x: np.ndarray, n: np.ndarray, left_out: int) -> np.ndarray:
    """The mean plug-in entropy over all ways to leave one or two of a cell's n answers out.

    The number that an option loses of its x answers is hypergeometric.
    """
    rest, kept = n - x, np.maximum(n - left_out, 1)
    ways = [rest, x] if left_out == 1 else [rest * (rest - 1), 2 * x * rest, x * (x - 1)]
    terms = sum(count * surprisal_terms((x - lost) / kept) for lost, count in enumerate(ways))
    return np.sum(terms / sum(ways), axis=1)
