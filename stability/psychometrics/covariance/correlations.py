"""Correlations between subscales, as observed and as corrected for measurement error."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from stability.metrics.intervals import TAILS, divide
from stability.psychometrics.covariance.samples import (
    MIN_RESPONDENTS,
    NO_VARIANCE,
    TOO_FEW,
    Respondents,
    Sample,
    Subscale,
    group_means,
    samples,
)
from stability.study.study import Study

PAIR = ["instrument_a", "subscale_a", "instrument_b", "subscale_b"]
COLUMNS = (
    *(*PAIR, "level", "model", "respondents", "pearson", "spearman"),
    *("corrected", "lower", "upper", "p_negative", "p_absent", "p_positive", "note", "facet"),
)
NEGLIGIBLE = 0.1  # A correlation no further from zero counts as absent.

_LEAST_FREEDOM = 3
_LEAST_ESS = 400
_BATCHES = (3000, 60_000)  # The second is for when most draws are rejected.

type Row = dict[str, object]


def correlations(
    study: Study, *, respondents: Respondents = None, centre: bool = True, seed: int = 1
) -> pd.DataFrame:
    """The correlation of every pair of subscales, across respondents.

    Parameters
    ----------
    respondents
        As in `reliability`.
    centre
        As in `scores`.

    Returns
    -------
    DataFrame
        The pair (`instrument_a`, `subscale_a`, `instrument_b`, `subscale_b`) and the number of
        `respondents`, which are levels of `facet`. `level` is ``within`` for one `model`, or for
        all about each one's mean, and ``between`` for the models. `pearson` and `spearman` are of
        the scores. `corrected` is the posterior mean of r / √(reliability_a × reliability_b), with
        95% limits `lower` and `upper`; `p_negative`, `p_absent` and `p_positive` are its chances
        of lying below -0.1, within 0.1 of zero, and above 0.1. `note` says why any is missing.
    """
    rng, rows = np.random.default_rng(seed), []
    for sample in samples(study, respondents, centre=centre):
        scored = [
            (scale, set(scale.ideas), _measured(scale, sample.group)) for scale in sample.subscales
        ]
        for (a, in_a, x), (b, in_b, y) in combinations(scored, 2):
            names = dict(zip(PAIR, (a.instrument, a.name, b.instrument, b.name), strict=True))
            estimates = _estimates(x, y, sample, bool(in_a & in_b), rng)
            rows.append(names | sample.names | estimates)
    return pd.DataFrame(rows, columns=COLUMNS)


def both_ways(table: pd.DataFrame) -> pd.DataFrame:
    """Each pair also as (b, a)."""
    swapped = table.rename(columns=dict(zip(PAIR, PAIR[2:] + PAIR[:2], strict=True)))
    return pd.concat([table, swapped], ignore_index=True)


@dataclass(frozen=True, eq=False)
class _Measured:
    """One subscale's scores, by respondent. All are NaN for one who has no score."""

    score: np.ndarray
    deviation: np.ndarray  # The score of the items' deviations from their means in the group.
    error: np.ndarray  # The variance of `deviation` over the choice of items and of repeats.
    items: float  # How many a respondent answered, on average.


def _measured(scale: Subscale, group: np.ndarray) -> _Measured:
    """The error is the respondent × item residual, as in alpha, so it needs no repeats."""
    deviations = scale.answers - group_means(scale.answers, group)[group]
    own = deviations[:, scale.own]
    items = (~np.isnan(own)).sum(axis=1)
    residuals = own - divide(np.nansum(own, axis=1), items)[:, None]
    variance = divide(np.nansum(residuals**2), np.maximum(items - 1, 0).sum())
    error = variance * (scale.weights**2).sum(axis=1)
    return _Measured(
        scale.score(scale.answers), scale.score(deviations), error, items[items > 0].mean()
    )


def _estimates(
    x: _Measured, y: _Measured, sample: Sample, overlap: bool, rng: np.random.Generator
) -> Row:
    both = np.flatnonzero(np.isfinite(x.score + y.score))
    group = sample.group[both]
    row: Row = {"respondents": len(both)}
    if _residual_freedom(group) < 2:  # Any two points lie on a line.
        return row | {"note": TOO_FEW}
    observed = _pearson(_deviations(x.score[both], y.score[both], group))
    row |= {"pearson": observed, "spearman": _spearman(x.score[both], y.score[both], group)}

    pair = _deviations(x.deviation[both], y.deviation[both], group)
    r, df = _pearson(pair), _freedom(pair, sample, both)
    if df + 1 < MIN_RESPONDENTS:
        return row | {"note": TOO_FEW}
    if np.isnan(observed + r):
        return row | {"note": "a score does not vary"}
    if overlap:
        return row | {"note": "the scores share items, and so share error"}
    if min(x.items, y.items) < 2:
        return row | {"note": "a single item's error cannot be estimated"}

    df = max(df / _tail_inflation(pair), _LEAST_FREEDOM)
    error_shares = np.array([x.error[both].sum(), y.error[both].sum()]) / (pair**2).sum(axis=1)
    drawn = true_correlation(r, df, error_shares, df * (np.array([x.items, y.items]) - 1), rng)
    if drawn is None:
        return row | {"note": "the items agree too little for the correction to hold"}
    rho, weights = drawn
    lower, upper = np.quantile(rho, TAILS, weights=weights, method="inverted_cdf")
    events = {
        "negative": rho < -NEGLIGIBLE,
        "absent": abs(rho) <= NEGLIGIBLE,
        "positive": rho > NEGLIGIBLE,
    }
    row |= {f"p_{name}": min(weights @ event, 1) for name, event in events.items()}
    return row | {"corrected": weights @ rho, "lower": lower, "upper": upper, "note": ""}


def true_correlation(
    r: float,
    freedom: float,
    error_shares: np.ndarray,
    error_freedom: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray] | None:
    """Posterior draws of the correlation ρ between true scores, and their weights.

    Observed scores are bivariate normal with covariance T, of which ψ on the diagonal is error:

        cross-products ~ Wishart(ν, T),   error sum of squares ~ ψ χ²(error ν) / error ν
        ρ = corr(T) / √(reliability₁ reliability₂),   reliability = 1 - ψ / diag T

    The prior is uniform on ρ and on the logarithms of ψ and diag T. Conjugate draws of T and ψ are
    kept if |ρ| < 1, and weighted to that prior. The result is None if hardly any is kept.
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
        if weights.sum() ** 2 > _LEAST_ESS * (weights @ weights):
            return observable / ceiling, weights / weights.sum()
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


def _deviations(x: np.ndarray, y: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Two complete scores about their group means, as (2, respondent)."""
    sizes = np.bincount(group)[group]
    return np.array([values - np.bincount(group, values)[group] / sizes for values in (x, y)])


def _pearson(pair: np.ndarray) -> float:
    """The correlation of a pair of deviations. NaN if either does not vary."""
    x, y = pair
    if min(x @ x, y @ y) < NO_VARIANCE:
        return np.nan
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def _spearman(x: np.ndarray, y: np.ndarray, group: np.ndarray) -> float:
    return _pearson(_deviations(_ranks(x, group), _ranks(y, group), group))


def _freedom(pair: np.ndarray, sample: Sample, rows: np.ndarray) -> float:
    """The degrees of freedom of a covariance: in one group, the respondents less one.

    Pooled models that respond alike to the same profiles are no independent replications. With
    X and Y the models' cross-products over shared profiles, Satterthwaite's rule gives

        tr X × tr Y / Σ (X ∘ Y / (shared profiles - 1))
    """
    group, profile = sample.group[rows], sample.profile[rows]
    most = _residual_freedom(group)
    if not sample.pooled:
        return most
    tables = np.zeros((3, group.max() + 1, profile.max() + 1))
    tables[:, group, profile] = *pair, np.ones(len(rows))
    xx, yy, shared = tables @ tables.mT
    spread = (xx * yy / np.maximum(shared - 1, 1)).clip(min=0).sum()
    return float(np.fmin(most, divide(np.trace(xx) * np.trace(yy), spread)))


def _residual_freedom(group: np.ndarray) -> int:
    """Respondents, less one for each group's mean."""
    return len(group) - int(np.count_nonzero(np.bincount(group)))


def _tail_inflation(pair: np.ndarray) -> float:
    """The variance of r over its value for normal scores, and at least 1.

    A few extreme personas often carry a correlation. Each respondent's influence on r is
    xy - r (x² + y²) / 2 in standard units, whose variance under normality is (1 - r²)².
    """
    x, y = pair / pair.std(axis=1, keepdims=True)
    r = np.mean(x * y)
    influence = x * y - r * (x**2 + y**2) / 2
    return float(np.fmax(1, divide(np.mean(influence**2), (1 - r**2) ** 2)))


def _ranks(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Mid-ranks as fractions of each group. Rounding error must not break a tie."""
    order = np.unique(values.round(9), return_inverse=True)[1]
    _, which, ties = np.unique(group * len(group) + order, return_inverse=True, return_counts=True)
    sizes = np.bincount(group)
    return ((ties.cumsum() - ties / 2)[which] - (sizes.cumsum() - sizes)[group]) / sizes[group]
