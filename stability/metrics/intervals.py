"""95% intervals: for averages of clustered values, such as one idea's cells, and for draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtrit

from stability.study.categoricals import numbered

TAIL = 0.025
TAILS = (TAIL, 1 - TAIL)
ROUNDING = 1e-12  # A standard error below this is zero.

_VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Ratios:
    """Σ numerator / Σ denominator for each group, and how it moves as clusters are left out."""

    numerator: np.ndarray
    denominator: np.ndarray
    clusters: np.ndarray
    error: np.ndarray  # NaN with fewer than two clusters
    skewness: np.ndarray  # of the clusters' pseudo-values

    @property
    def estimate(self) -> np.ndarray:
        return divide(self.numerator, self.denominator)


def divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The quotient, or NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def sums(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The sums of the rows in each group, as (group, column)."""
    columns = values.reshape(len(group), -1).T
    return np.column_stack([np.bincount(group, column) for column in columns])


def t_quantile(freedom: np.ndarray) -> np.ndarray:
    """Student's 97.5% point; NaN without degrees of freedom."""
    distinct, which = np.unique(np.asarray(freedom, float), return_inverse=True)
    return stdtrit(np.where(distinct > 0, distinct, np.nan), 1 - TAIL)[which]


def unseen_share(units: np.ndarray) -> np.ndarray:
    """The upper limit of a rate after no event in so many trials (Clopper and Pearson 1934)."""
    return 1 - TAIL ** divide(np.ones(len(units)), units)


def jackknife_ratios(
    numerator: np.ndarray,
    denominator: np.ndarray,
    *,
    group: np.ndarray,
    cluster: np.ndarray,
    groups: int,
) -> Ratios:
    """Resample each group's clusters by leaving one out at a time. Nothing is random.

    The arrays have one entry for each unit. Denominators are positive; `group` and `cluster`
    are integer codes. Memory grows with the units, never with groups × clusters.
    """
    span = int(cluster.max(initial=0)) + 1
    part, distinct = numbered(group.astype(np.int64) * span + cluster, groups * span)
    owner = distinct // span
    top, bottom = np.bincount(part, numerator), np.bincount(part, denominator)

    def total(per_cluster: np.ndarray) -> np.ndarray:
        return np.bincount(owner, per_cluster, groups)

    clusters = np.bincount(owner, minlength=groups)
    without = divide(total(top)[owner] - top, total(bottom)[owner] - bottom)
    influence = divide(total(without), clusters)[owner] - without
    spread = np.sqrt(divide(total(influence**2), clusters))
    return Ratios(
        numerator=total(top),
        denominator=total(bottom),
        clusters=clusters,
        error=spread * np.sqrt(np.maximum(clusters - 1, 0)),
        skewness=divide(divide(total(influence**3), clusters), spread**3),
    )


def mean_interval(means: Ratios) -> tuple[np.ndarray, np.ndarray]:
    """A t interval for a mean between 0 and 1, stretched towards the clusters' long tail.

    A few unstable ideas among many stable ones skew the studentised mean, and a symmetric
    interval then misses on one side. That side's quantile grows by the Cornish-Fisher term
    skewness × (2t² + 1) / (6 √clusters). Where all clusters agree exactly, the interval allows for
    the share of units that could lie at 0 or at 1 without any having been seen.
    """
    t = t_quantile(means.clusters - 1)
    stretch = divide(means.skewness, 6 * np.sqrt(means.clusters)) * (2 * t**2 + 1)
    centre = means.estimate.clip(0, 1)  # An overshoot could leave no width inside the range.
    lower = centre - means.error * (t - stretch.clip(max=0))
    upper = centre + means.error * (t + stretch.clip(min=0))
    alike, unseen = means.error < ROUNDING, unseen_share(means.denominator)
    return (
        np.where(alike, centre * (1 - unseen), lower),
        np.where(alike, centre + (1 - centre) * unseen, upper),
    )


def rate_interval(rates: Ratios) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's interval at the effective sample size (Korn and Graubard 1998).

    That size is p (1 - p) / error², reduced for having few clusters, and never more than the
    actual size. With a single cluster, or no spread among them, it is the actual size.
    """
    p, actual = rates.estimate, rates.denominator
    few_clusters = (t_quantile(actual - 1) / t_quantile(rates.clusters - 1)) ** 2
    effective = np.fmin(divide(p * (1 - p), rates.error**2) * few_clusters, actual)
    effective = np.where(rates.error > ROUNDING, effective, actual)
    hits, misses = effective * p, effective * (1 - p)
    return (
        np.where(p == 0, 0.0, betaincinv(hits, misses + 1, TAIL)),
        np.where(p == 1, 1.0, betaincinv(hits + 1, misses, 1 - TAIL)),
    )


def summary(draws: np.ndarray, **labels: Sequence[str]) -> pd.DataFrame:
    """The draws' `mean`, `lower` and `upper`. Each axis after the first has a set of labels."""
    flat = draws.reshape(len(draws), -1)
    columns = np.array_split(flat, 1 + flat.size // _VALUES_AT_ONCE, axis=1)
    mean, lower, upper = np.hstack([_mean_and_tails(some) for some in columns])
    rows = pd.MultiIndex.from_product(list(labels.values()), names=list(labels))
    return rows.to_frame(index=False).assign(mean=mean, lower=lower, upper=upper)


def _mean_and_tails(draws: np.ndarray) -> np.ndarray:
    """A draw is NaN where a level does not vary. Only such columns need the slow nanquantile."""
    found = np.vstack([draws.mean(axis=0), np.quantile(draws, TAILS, axis=0)])
    undefined = np.isnan(draws)
    if (patchy := undefined.any(axis=0) & ~undefined.all(axis=0)).any():
        found[0, patchy] = np.nanmean(draws[:, patchy], axis=0)
        found[1:, patchy] = np.nanquantile(draws[:, patchy], TAILS, axis=0)
    return found
