"""Reliability: whether a subscale's items rank respondents alike."""

from collections import defaultdict
from itertools import batched

import numpy as np
import pandas as pd
from scipy.special import fdtri

from stability.errors import listing
from stability.metrics.intervals import TAILS, divide
from stability.psychometrics.covariance.one_factor import loadings_of
from stability.psychometrics.covariance.samples import (
    MIN_RESPONDENTS,
    NO_VARIANCE,
    TOO_FEW,
    Respondents,
    samples,
)
from stability.psychometrics.covariance.structure import against_the_rest
from stability.study.study import Study

COLUMNS = (
    *("instrument", "subscale", "level", "model", "respondents", "items"),
    *("alpha", "alpha_lower", "alpha_upper", "omega", "omega_lower", "omega_upper", "note"),
    "facet",
)

_RESAMPLES = 500
_MOST_AT_ONCE = 4_000_000  # covariances, so that a subscale of hundreds of items fits in memory
_MOST_TOGETHER = 500_000  # covariances of several subscales, so that they stay in the cache

type Row = dict[str, object]


def reliability(study: Study, *, respondents: Respondents = None, seed: int = 1) -> pd.DataFrame:
    """Cronbach's alpha and McDonald's omega, `within` each model and `between` the models.

        alpha = k / (k - 1) × (1 - Σ item variances / variance of their sum)
        omega = (Σ λ)² / ((Σ λ)² + Σ ψ),  for one factor fitted by minimum residuals

    Covariances are across respondents, from those who answered both items. Items are keyed and
    never centred. The 95% intervals resample respondents, and alpha's is never narrower than
    Feldt's (1965).

    Parameters
    ----------
    respondents
        The facets or roles whose levels are the respondents. By default they are the profiles or,
        with fewer than 10 of those, the other ways of asking if these make 10 or more settings.

    Returns
    -------
    DataFrame
        `instrument`, `subscale`, `level`, `model`, the numbers of `respondents` and `items`, and
        `alpha` and `omega`, each with `_lower` and `_upper`. `note` says why any is missing, and
        names items that run against the rest. The respondents are levels of `facet`.
    """
    rows: list[Row] = []
    by_shape: dict[tuple[int, int], list[tuple[Row, np.ndarray]]] = defaultdict(list)
    for sample in samples(study, respondents):
        for scale in () if sample.pooled else sample.subscales:
            answers = scale.answers[~np.isnan(scale.answers).all(axis=1)]
            (n, k), obstacle = answers.shape, _obstacle(answers)
            row: Row = {"instrument": scale.instrument, "subscale": scale.name}
            row |= sample.names
            row |= {"respondents": n, "items": k, "note": obstacle}
            rows.append(row)
            if not obstacle:
                by_shape[n, k].append((row, answers))
                row["note"] = _on_keys(scale.ideas[against_the_rest(answers)])

    # Subscales of one shape share their resamples, and are fitted together.
    for (n, k), alike in by_shape.items():
        weights = _resampling_weights(n, seed)
        for batch in batched(alike, max(1, _MOST_TOGETHER // (k**2 * weights.shape[1]))):
            alphas, omegas = _coefficients([answers for _, answers in batch], weights)
            for (row, answers), own_alphas, own_omegas in zip(batch, alphas, omegas, strict=True):
                row |= _alpha_columns(own_alphas, n, k)
                if (np.nanvar(answers, axis=0, ddof=1) > NO_VARIANCE).sum() < 3:
                    row["note"] = f"{row['note']}; omega needs three items that vary".lstrip("; ")
                else:
                    lower, upper = np.nanquantile(own_omegas[1:], TAILS)
                    row |= {"omega": own_omegas[0], "omega_lower": lower, "omega_upper": upper}
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.sort_values(["instrument", "subscale"], kind="stable", ignore_index=True)


def _obstacle(answers: np.ndarray) -> str:
    n, k = answers.shape
    if n < MIN_RESPONDENTS:
        return TOO_FEW
    if k < 2:
        return "a single item"
    observed = pairwise_covariances(answers, np.ones((n, 1)))
    if np.isnan(observed).any():
        return "some items were not answered by the same respondents"
    return "the score does not vary" if observed.sum() < NO_VARIANCE else ""


def _on_keys(against: np.ndarray) -> str:
    if not len(against):
        return ""
    return f"running against the rest: {listing(against)} (a wrong key, or acquiescence)"


def _resampling_weights(n: int, seed: int) -> np.ndarray:
    """How often each respondent counts, as (respondent, resample). The first is the sample."""
    resampled = np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), _RESAMPLES)
    return np.column_stack([np.ones(n), resampled.T])


def _coefficients(subscales: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Alphas and omegas, each as (subscale, resample)."""
    step, found = max(1, _MOST_AT_ONCE // subscales[0].shape[1] ** 2), []
    for some in np.split(weights, range(step, weights.shape[1], step), axis=1):
        covariances = np.dstack([pairwise_covariances(answers, some) for answers in subscales])
        found.append(np.reshape([alpha(covariances), omega(covariances)], (2, len(subscales), -1)))
    return np.dstack(found)


def _alpha_columns(alphas: np.ndarray, n: int, k: int) -> Row:
    feldt = 1 - (1 - alphas[0]) * fdtri(n - 1, (n - 1) * (k - 1), TAILS)
    limits = [*feldt, *np.nanquantile(alphas[1:], TAILS)]
    return {"alpha": alphas[0], "alpha_lower": min(limits), "alpha_upper": max(limits)}


def pairwise_covariances(answers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(item, item, resample), where `weights` (respondent, resample) counts each respondent."""
    seen = ~np.isnan(answers)
    x = np.where(seen, answers - np.nanmean(answers, axis=0), 0)
    if seen.all():  # then every pair has the same respondents, and one column stands for all
        seen = seen[:, :1]

    def total(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        if weights.shape[1] < b.shape[1]:  # of two orders, the one with the smaller array between
            return b.T.astype(float) @ (a.T[:, :, None] * weights)
        return (a.T[:, None, :] * b.T) @ weights

    n, sums = total(seen, seen), total(x, seen)
    covariances = total(x, x)
    covariances -= divide(sums, n) * sums.swapaxes(0, 1)
    return divide(covariances, n - 1)


def alpha(covariances: np.ndarray) -> np.ndarray:
    """One for each matrix of (item, item, resample)."""
    k, total = len(covariances), covariances.sum(axis=(0, 1)).round(12)
    return k / (k - 1) * (1 - divide(np.trace(covariances), total))


def omega(covariances: np.ndarray) -> np.ndarray:
    """One for each matrix of (item, item, resample). NaN if it lacks a covariance."""
    variances = np.diagonal(covariances).T
    sd = np.sqrt(np.where(variances > NO_VARIANCE, variances, 0))
    scale = np.divide(1, sd, out=np.zeros(sd.shape), where=sd > 0)
    correlations = covariances * scale
    correlations *= scale[:, None]
    loadings = loadings_of(correlations) * sd
    common = loadings.sum(axis=0) ** 2
    omegas = divide(common, common + (sd**2 - loadings**2).sum(axis=0))
    return np.where(np.isnan(covariances).any(axis=(0, 1)), np.nan, omegas)
