"""The cumulative logit link, and mixtures over the intervals that it gives probability to.

For predictions, the places are sorted into groups. Group m has the locations bounds[m] to
bounds[m + 1], the cuts cuts[m] and, for each interval between those, the answer distribution
means[m, :, interval]. `order` gives the place to which each location belongs.
"""

import math

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.simd import exp, log

CHUNK = 128  # rows at a time, so that their tables stay in the first-level cache
_LONG_RUN = 32


@kernel
def intervals(location: np.ndarray, cuts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probability that location + Logistic(0, 1) falls in each interval, and F at the ends.

    F(b) - F(a) = F(b)·(1 - F(a))·(1 - e^(a - b)) has no subtraction to lose the far tails to.
    """
    rows, count = len(location), len(cuts) + 1
    probability, below = np.empty((count, rows)), np.empty((count + 1, rows))
    above, exp_location = np.ones(rows), np.empty(rows)
    for i in range(rows):
        exp_location[i], below[0, i], below[count, i] = exp(location[i]), 0.0, 1.0
    for g in range(len(cuts)):
        cut, width = cuts[g], -math.expm1(cuts[g - 1] - cuts[g]) if g else 1.0
        exp_cut, factorises = exp(-cut), abs(cut) < 350
        mass, cdf = probability[g], below[g + 1]
        if factorises:
            for i in range(rows):
                mass[i] = exp_location[i] * exp_cut
        else:
            for i in range(rows):
                mass[i] = exp(location[i] - cut)
        for i in range(rows):
            odds = mass[i] if mass[i] < 1e300 else 1e300
            cdf[i] = 1 / (1 + odds)
            mass[i] = cdf[i] * above[i] * width
            above[i] = odds * cdf[i]
    for i in range(rows):
        probability[count - 1, i] = above[i]
    return probability, below


@kernel
def interval_slopes(
    weight: np.ndarray, below: np.ndarray, cuts: np.ndarray, d_cuts: np.ndarray
) -> np.ndarray:
    """The slopes of Σ weight·ln(probability): added to `d_cuts`, and returned for the locations."""
    count, rows = weight.shape
    d_location = np.zeros(rows)
    for g in range(count):
        own, lower, upper = weight[g], below[g], below[g + 1]
        total = at_lower = at_upper = 0.0
        for i in range(rows):
            d_location[i] += own[i] * (lower[i] + upper[i] - 1)
            total += own[i]
            at_lower += own[i] * lower[i]
            at_upper += own[i] * (1 - upper[i])
        narrowing = total / math.expm1(cuts[g] - cuts[g - 1]) if 0 < g < count - 1 else 0.0
        if g > 0:
            d_cuts[g - 1] -= at_lower + narrowing
        if g < count - 1:
            d_cuts[g] += at_upper + narrowing
    return d_location


@kernel
def _chunk_end(pattern: np.ndarray, start: int) -> int:
    """A long run of one pattern is a chunk of its own, since it needs no look-ups."""
    end, run = min(start + CHUNK, len(pattern)), start + 1
    while run < end and pattern[run] == pattern[start]:
        run += 1
    return run if run - start >= _LONG_RUN else end


@kernel
def _weigh(joint: np.ndarray, evidence: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """Multiply each column by its pattern's evidence, and return the columns' sums."""
    count, rows = joint.shape
    total = np.zeros(rows)
    if pattern[0] == pattern[-1]:
        for g in range(count):
            shared = evidence[pattern[0], g]
            for i in range(rows):
                joint[g, i] *= shared
                total[i] += joint[g, i]
        return total
    for g in range(count):
        for i in range(rows):
            joint[g, i] *= evidence[pattern[i], g]
        for i in range(rows):
            total[i] += joint[g, i]
    return total


@kernel
def _add_by_pattern(
    joint: np.ndarray, factor: np.ndarray, pattern: np.ndarray, sums: np.ndarray
) -> None:
    """Multiply each column by its factor, and add it to its pattern's sums."""
    count, rows = joint.shape
    for g in range(count):
        total = 0.0
        for i in range(rows):
            joint[g, i] *= factor[i]
            total += joint[g, i]
        if pattern[0] == pattern[-1]:
            sums[pattern[0], g] += total
    if pattern[0] != pattern[-1]:
        for i in range(rows):
            own = pattern[i]
            for g in range(count):
                sums[own, g] += joint[g, i]


@kernel
def mixture(
    location: np.ndarray,
    cuts: np.ndarray,
    evidence: np.ndarray,
    pattern: np.ndarray,
    count: np.ndarray,
    log_likelihood: np.ndarray,
    d_location: np.ndarray,
    d_log_evidence: np.ndarray,
) -> np.ndarray:
    """Each row's count·ln Σ_g P(interval g | location)·evidence[pattern, g]. Returns d_cuts.

    Rows of one pattern lie together.
    """
    d_cuts, start = np.zeros(len(cuts)), 0
    while start < len(location):
        chunk = slice(start, _chunk_end(pattern, start))
        own, times, logs = pattern[chunk], count[chunk], log_likelihood[chunk]
        joint, below = intervals(location[chunk], cuts)
        total = _weigh(joint, evidence, own)
        for i in range(len(own)):
            logs[i], total[i] = times[i] * log(total[i]), times[i] / total[i]
        _add_by_pattern(joint, total, own, d_log_evidence)
        slopes, target = interval_slopes(joint, below, cuts, d_cuts), d_location[chunk]
        for i in range(len(own)):
            target[i] = slopes[i]
        start = chunk.stop
    return d_cuts


@kernel
def averaged(
    location: np.ndarray, order: np.ndarray, bounds: np.ndarray, cuts: np.ndarray, means: np.ndarray
) -> np.ndarray:
    """The distributions (option, place), weighted by the chance of each interval."""
    mixed = np.zeros((means.shape[1], len(location)))
    for m in range(len(cuts)):
        for start in range(bounds[m], bounds[m + 1], CHUNK):
            chance = intervals(location[start : min(start + CHUNK, bounds[m + 1])], cuts[m])[0]
            for k in range(len(mixed)):
                own = mixed[k, start:]
                for g in range(len(chance)):
                    for i in range(chance.shape[1]):
                        own[i] += means[m, k, g] * chance[g, i]
    in_place_order = np.empty_like(mixed)
    for i, place in enumerate(order):
        for k in range(len(mixed)):
            in_place_order[k, place] = mixed[k, i]
    return in_place_order


@kernel
def drawn(
    location: np.ndarray,
    order: np.ndarray,
    bounds: np.ndarray,
    cuts: np.ndarray,
    means: np.ndarray,
    evidence: np.ndarray,
    pattern: np.ndarray,
    uniform: np.ndarray,
) -> np.ndarray:
    """The distribution of one interval for each place, drawn by chance × evidence[pattern]."""
    chosen = np.empty((means.shape[1], len(location)))
    for m in range(len(cuts)):
        for start in range(bounds[m], bounds[m + 1], CHUNK):
            chance = intervals(location[start : min(start + CHUNK, bounds[m + 1])], cuts[m])[0]
            for i in range(chance.shape[1]):
                own, total, interval = pattern[order[start + i]], 0.0, 0
                for g in range(len(chance)):
                    total += chance[g, i] * evidence[own, g]
                    chance[g, i] = total
                for g in range(len(chance) - 1):
                    interval += chance[g, i] < uniform[start + i] * total
                for k in range(len(chosen)):
                    chosen[k, order[start + i]] = means[m, k, interval]
    return chosen
