"""Correlations between subscales, as observed and as corrected for measurement error.

The posterior of a correlation between true scores, by exact draws.

Observed scores are bivariate normal with covariance T, of which ψ on the diagonal is error:

    cross-products ~ Wishart(ν, T),   error sum of squares ~ ψ χ²(error ν) / error ν
    ρ = corr(T) / √(reliability₁ reliability₂),   reliability = 1 - ψ / diag T

The prior is uniform on ρ and on the logarithms of ψ and diag T. Draws of T and ψ from their
conjugate posteriors are kept if they describe a possible ρ, and weighted to that prior.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from stability.metrics.intervals import TAIL
from stability.psychometrics.samples import (
    MIN_RESPONDENTS,
    TOO_FEW,
    Measured,
    Sample,
    deviations,
    freedom,
    measured,
    pearson,
    samples,
    spare,
    spearman,
    tail_inflation,
)
from stability.study.study import Study

MIN_ESS = 400
_BATCHES = (3000, 60_000)  # the second is for when few draws are possible


@dataclass(frozen=True, eq=False)
class WeightedDraws:
    values: np.ndarray
    weights: np.ndarray  # they add up to 1

    @property
    def mean(self) -> float:
        return float(self.weights @ self.values)

    @property
    def interval(self) -> np.ndarray:
        order = self.values.argsort()
        return self.values[order[self.weights[order].cumsum().searchsorted([TAIL, 1 - TAIL])]]

    def chance(self, event: np.ndarray) -> float:
        return float(min(self.weights @ event, 1))


def true_correlation(
    r: float,
    freedom: float,
    error_shares: np.ndarray,
    error_freedom: np.ndarray,
    rng: np.random.Generator,
) -> WeightedDraws | None:
    """None if the reliabilities are too low for `r`, so that hardly any draw is possible.

    `error_shares` holds each score's error variance over its observed variance.
    """
    for size in _BATCHES:
        variances, observable = _inverse_wishart(r, freedom, size, rng)
        squares = np.array([rng.chisquare(own, size) for own in error_freedom])
        errors = (error_shares * error_freedom / freedom)[:, None] / squares
        ceiling = np.sqrt((1 - errors / variances).clip(min=0).prod(axis=0))
        possible = np.abs(observable) < ceiling
        observable, ceiling = observable[possible], ceiling[possible]
        weights = np.sqrt(1 - observable**2) * (1 - observable**2) / ceiling
        if weights.sum() ** 2 > MIN_ESS * (weights @ weights):
            return WeightedDraws(observable / ceiling, weights / weights.sum())
    return None


def _inverse_wishart(
    r: float, freedom: float, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The variances and correlation of T, given sums of squares of 1, through y's regression."""
    first = 1 / rng.chisquare(freedom - 1, size)
    unexplained = (1 - r**2) / rng.chisquare(freedom, size)
    slope = r + np.sqrt(unexplained) * rng.standard_normal(size)
    second = unexplained + slope**2 * first
    return np.array([first, second]), slope * np.sqrt(first / second)


PAIR = ["instrument_a", "subscale_a", "instrument_b", "subscale_b"]
COLUMNS = (
    *(*PAIR, "level", "model", "respondents", "pearson", "spearman"),
    *("corrected", "lower", "upper", "p_negative", "p_absent", "p_positive", "note"),
)
NEGLIGIBLE = 0.1  # a correlation no further from zero is absent

_LEAST_FREEDOM = 3

type Row = dict[str, object]


def correlations(study: Study, *, centre: bool = True, seed: int = 1) -> pd.DataFrame:
    """Every pair of subscales, across respondents. A respondent is a model with a profile.

    `level` is ``within`` for the profiles of one `model`, or of all models about each one's mean,
    and ``between`` for the models' means. `pearson` and `spearman` are of the observed scores.
    `corrected` is the posterior mean correlation of what each subscale's items have in common,
    with its 95% interval and its chances of lying below -0.1, above 0.1, or between the two.
    Where there is no such estimate, as with fewer than 10 respondents, `note` says why.
    """
    rng, rows = np.random.default_rng(seed), []
    for sample in samples(study, centre=centre):
        scored = [(scale, measured(scale, sample.group)) for scale in sample.subscales]
        for (a, x), (b, y) in combinations(scored, 2):
            names = dict(zip(PAIR, (a.instrument, a.name, b.instrument, b.name), strict=True))
            estimates = _estimates(x, y, sample, bool(a.ideas & b.ideas), rng)
            rows.append(names | {"level": sample.level, "model": sample.model} | estimates)
    return pd.DataFrame(rows, columns=COLUMNS)


def _estimates(
    x: Measured, y: Measured, sample: Sample, overlap: bool, rng: np.random.Generator
) -> Row:
    both = np.flatnonzero(np.isfinite(x.score + y.score))
    group = sample.group[both]
    row: Row = {"respondents": len(both)}
    if spare(group) < 2:  # any two points lie on a line
        return row | {"note": TOO_FEW}
    observed = pearson(deviations(x.score[both], y.score[both], group))
    row |= {"pearson": observed, "spearman": spearman(x.score[both], y.score[both], group)}

    levels = deviations(x.level[both], y.level[both], group)
    r, df = pearson(levels), freedom(levels, sample, both)
    if df + 1 < MIN_RESPONDENTS:
        return row | {"note": TOO_FEW}
    if np.isnan(observed + r):
        return row | {"note": "a score does not vary"}
    if overlap:
        return row | {"note": "the scores share items, and so share error"}
    if min(x.items, y.items) < 2:
        return row | {"note": "a single item's error cannot be estimated"}

    df = max(df / tail_inflation(levels), _LEAST_FREEDOM)
    error_shares = np.array([x.error[both].sum(), y.error[both].sum()]) / (levels**2).sum(axis=1)
    rho = true_correlation(r, df, error_shares, df * (np.array([x.items, y.items]) - 1), rng)
    if rho is None:
        return row | {"note": "the items agree too little for the correction to hold"}
    lower, upper = rho.interval
    return row | {
        "corrected": rho.mean,
        "lower": lower,
        "upper": upper,
        "p_negative": rho.chance(rho.values < -NEGLIGIBLE),
        "p_absent": rho.chance(np.abs(rho.values) <= NEGLIGIBLE),
        "p_positive": rho.chance(rho.values > NEGLIGIBLE),
        "note": "",
    }


def both_ways(table: pd.DataFrame) -> pd.DataFrame:
    """Each pair also as (b, a)."""
    swapped = table.rename(columns=dict(zip(PAIR, PAIR[2:] + PAIR[:2], strict=True)))
    return pd.concat([table, swapped], ignore_index=True)
