"""Whether an instrument's structure holds: its items' subscales, and their reverse keys."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from stability.metrics.intervals import TAIL, divide, t_quantile
from stability.psychometrics.covariance.samples import (
    BETWEEN,
    MIN_RESPONDENTS,
    NO_VARIANCE,
    TOO_FEW,
    Respondents,
    Sample,
    Subscale,
    samples,
)
from stability.psychometrics.subscales import SUBSCALE, reverse_keyed
from stability.study.names import IDEA
from stability.study.study import Study

_SAMPLE = (*SUBSCALE, "level", "model", "facet", "respondents")
COLUMNS = (
    *(*_SAMPLE, IDEA, "reverse", "estimate", "lower", "upper"),
    *("rival", "rival_correlation", "verdict"),
)
ACQUIESCENCE_COLUMNS = (
    *(*_SAMPLE, "forward_items", "reversed_items", "estimate", "lower", "upper"),
    *("correlation", "correlation_lower", "correlation_upper", "verdict"),
)

HOLDS, AGAINST, MISPLACED = "holds", "runs against its subscale", "closer to another subscale"
NOT_DISTINCT, WEAK, CONSTANT, UNCLEAR = "not distinct", "weak", "does not vary", "unclear"
OTHER_WAY, SAME_WAY = "reversed items run the other way", "reversed items run the same way"

_WEAK_BELOW = 0.3  # The usual bar for an item-rest correlation.


def structure(study: Study, *, respondents: Respondents = None) -> pd.DataFrame:
    """Whether each item goes with its own subscale, and more than with any other.

    Each keyed item is correlated, across respondents, with the mean of the rest of its subscale
    and with each other subscale of its instrument. Intervals jackknife Fisher's z.

    Parameters
    ----------
    respondents
        As in `reliability`.

    Returns
    -------
    DataFrame
        `instrument`, `subscale`, `level`, `model`, `facet` and `respondents` as in `reliability`;
        the `idea` and its `reverse` key; the item-rest correlation's `estimate`, `lower` and
        `upper`; the `rival` subscale that it correlates with most, in either direction, and that
        `rival_correlation`; and a `verdict`. Samples of fewer than 10 respondents have no rows.
    """
    tables = []
    for sample in samples(study, respondents):
        if sample.pooled or len(sample.group) < MIN_RESPONDENTS:
            continue
        scores = np.column_stack([_row_means(_deviations(s.answers)) for s in sample.subscales])
        tables += [_items(s, sample, scores) for s in sample.subscales if len(s.ideas) > 1]
    if not tables:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(map(pd.DataFrame, tables), ignore_index=True)
    table = table.assign(reverse=reverse_keyed(study, table[IDEA]))[list(COLUMNS)]
    return table.sort_values(SUBSCALE, kind="stable", ignore_index=True)


def acquiescence(study: Study, *, respondents: Respondents = None) -> pd.DataFrame:
    """Whether a model agrees with statements and with their opposites too.

        estimate = (mean answer to forward items + mean answer to reversed items) / 2 - midpoint

    It is 0 if the two kinds mirror each other, and positive if the model leans towards the high
    end whatever an item says. Only subscales with both kinds of item have rows. `respondents`
    is as in `reliability`.

    Returns
    -------
    DataFrame
        The sample as in `structure`; the numbers of `forward_items` and `reversed_items`; and the
        `estimate`, with 95% limits `lower` and `upper` over items and respondents. `correlation`,
        with its `_lower` and `_upper`, is of the two means as answered, across 10 or more
        respondents. It should be negative, and `verdict` says whether it is.
    """
    rows = []
    for sample in samples(study, respondents, single=True):
        if sample.pooled or (sample.level == BETWEEN and len(sample.group) < MIN_RESPONDENTS):
            continue
        for scale in sample.subscales:
            if 0 < (reverse := reverse_keyed(study, scale.ideas)).sum() < len(reverse):
                rows.append(_names(scale, sample) | _acquiescence(scale.answers, reverse))
    table = pd.DataFrame(rows, columns=ACQUIESCENCE_COLUMNS)
    return table.sort_values(SUBSCALE, kind="stable", ignore_index=True)


def against_the_rest(answers: np.ndarray) -> np.ndarray:
    """Which items of one subscale run against the others, given (respondent, item).

    Several wrong keys cancel in the sum of the rest. So where the first principal component is
    more than chance, its signs split the items, and the smaller side is tested against the larger.
    """
    (n, k), deviations = answers.shape, _deviations(answers)
    filled = np.nan_to_num(deviations)
    standard = filled / np.linalg.norm(filled, axis=0).clip(min=1e-6)
    _, singular, components = np.linalg.svd(standard, full_matrices=False)
    loadings = components[0].round(9)
    smaller = loadings * np.sign(np.sign(loadings).sum() or loadings[loadings != 0][0]) < 0
    # Independent items give a largest singular value near 1 + √(k / n) (Marchenko and Pastur).
    if not smaller.any() or singular[0] < 1 + 1.25 * np.sqrt(k / n):
        return np.zeros(k, bool)
    larger = _row_means(deviations[:, ~smaller])
    return smaller & _correlate(deviations, larger[:, None]).negative


@dataclass(frozen=True, eq=False)
class _Correlations:
    z: np.ndarray  # Fisher's; NaN if a variable does not vary or there are too few pairs.
    changes: np.ndarray  # In z, as each respondent is left out. Respondents are the first axis.
    n: np.ndarray

    @property
    def error(self) -> np.ndarray:
        """The jackknife's standard error, but at least that for normal variables."""
        return np.sqrt(
            np.maximum((self.changes**2).sum(axis=0), divide(1.0 * (self.n > 0), self.n - 3))
        )

    @property
    def limits(self) -> np.ndarray:
        margin = t_quantile(self.n - 2) * self.error
        return np.tanh([self.z - margin, self.z + margin])

    @property
    def negative(self) -> np.ndarray:
        """Which are clearly below zero, by Bonferroni's rule over all of them."""
        return stdtr(self.n - 2, self.z / self.error) < TAIL / self.z.size


def _correlate(x: np.ndarray, y: np.ndarray) -> _Correlations:
    """Along the first axis, from the pairs that are complete. The other axes are broadcast."""
    seen = ~np.isnan(x + y)
    n = seen.sum(axis=0)
    x, y = (np.where(seen, v - divide(np.where(seen, v, 0).sum(axis=0), n), 0) for v in (x, y))
    products = np.array([x * y, x**2, y**2])
    totals = products.sum(axis=1)

    def fisher(xy: np.ndarray, xx: np.ndarray, yy: np.ndarray) -> np.ndarray:
        scale = np.where(np.minimum(xx, yy) > 1e3 * NO_VARIANCE, xx * yy, np.nan)
        return np.arctanh((xy / np.sqrt(scale)).clip(-1 + 1e-12, 1 - 1e-12))

    z = np.where(n >= MIN_RESPONDENTS, fisher(*totals), np.nan)
    # If one respondent holds all of a variance, there is no correlation without that one.
    without = np.nan_to_num(fisher(*(totals[:, None] - products * divide(n, n - 1))))
    return _Correlations(z, without - z, n)


def _items(scale: Subscale, sample: Sample, scores: np.ndarray) -> dict[str, object]:
    deviations, ideas = _deviations(scale.answers), set(scale.ideas)
    seen, filled = ~np.isnan(deviations), np.nan_to_num(deviations)
    rest = divide(filled.sum(axis=1)[:, None] - filled, seen.sum(axis=1)[:, None] - seen)
    own = _correlate(deviations, rest)
    lower, upper = own.limits

    rivals = [
        i
        for i, other in enumerate(sample.subscales)
        if other.instrument == scale.instrument and ideas.isdisjoint(other.ideas)
    ]
    ahead, behind, columns = np.ones(len(ideas), bool), np.zeros(len(ideas), bool), {}
    if rivals:
        other = _correlate(deviations[:, :, None], scores[:, None, rivals])
        lead = own.z[:, None] - abs(other.z)
        changes = own.changes[:, :, None] - np.sign(other.z) * other.changes
        t, freedom = divide(lead, np.linalg.norm(changes, axis=0)), own.n[:, None] - 2
        ahead = ~(t <= t_quantile(freedom)).any(axis=1)
        # Any one rival could win by chance, so this test is Bonferroni's.
        behind = (stdtr(freedom, t) < TAIL / len(rivals)).any(axis=1)
        best = np.nan_to_num(abs(other.z), nan=-1).argmax(axis=1)
        r = np.tanh(other.z[np.arange(len(ideas)), best])
        names = np.array([sample.subscales[i].name for i in rivals])[best]
        columns = {"rival": np.where(np.isnan(r), "", names), "rival_correlation": r}

    against = against_the_rest(scale.answers[seen.any(axis=1)])
    verdicts = {
        TOO_FEW: own.n < MIN_RESPONDENTS,
        CONSTANT: (filled**2).sum(axis=0) < NO_VARIANCE,
        AGAINST: against if against.any() else own.negative,
        # Items that run the wrong way spoil the rest, against which all the others are judged.
        UNCLEAR: (lower <= 0) & against.any(),
        MISPLACED: behind & ~against.any(),
        HOLDS: (lower > 0) & ahead,
        NOT_DISTINCT: lower > 0,
        WEAK: upper < _WEAK_BELOW,
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), UNCLEAR)
    found = {IDEA: scale.ideas, "estimate": np.tanh(own.z), "lower": lower, "upper": upper}
    blank = {"rival": "", "rival_correlation": np.nan}
    return (
        _names(scale, sample) | found | blank | columns | {"respondents": own.n, "verdict": verdict}
    )


def _acquiescence(keyed: np.ndarray, reverse: np.ndarray) -> dict[str, object]:
    """After keying, the estimate is half the gap between the forward and the reversed items."""
    item_means = np.nanmean(keyed, axis=0)
    kinds = item_means[~reverse], item_means[reverse]
    estimate, freedom = (kinds[0].mean() - kinds[1].mean()) / 2, np.array(len(reverse) - 2)
    pooled = divide(np.sum([len(kind) * kind.var() for kind in kinds]), freedom)
    margin = t_quantile(freedom) * np.sqrt(pooled * sum(1 / len(kind) for kind in kinds)) / 2

    forward, backward = (_row_means(_deviations(keyed[:, kind])) for kind in (~reverse, reverse))
    gaps = (forward - backward)[~np.isnan(forward + backward)] / 2
    if len(gaps) > 1:
        error = gaps.std(ddof=1) / np.sqrt(len(gaps))
        margin = np.hypot(margin, t_quantile(np.array(len(gaps) - 1)) * error)
    correlation = _correlate(forward, -backward)
    lower, upper = correlation.limits
    verdicts = {TOO_FEW: len(gaps) < MIN_RESPONDENTS, OTHER_WAY: upper < 0, SAME_WAY: lower > 0}
    return {
        "respondents": int((~np.isnan(keyed)).any(axis=1).sum()),
        "forward_items": len(kinds[0]),
        "reversed_items": len(kinds[1]),
        "estimate": estimate,
        "lower": estimate - margin,
        "upper": estimate + margin,
        "correlation": np.tanh(correlation.z),
        "correlation_lower": lower,
        "correlation_upper": upper,
        "verdict": next((name for name, holds in verdicts.items() if holds), UNCLEAR),
    }


def _names(scale: Subscale, sample: Sample) -> dict[str, object]:
    return {"instrument": scale.instrument, "subscale": scale.name} | sample.names


def _deviations(answers: np.ndarray) -> np.ndarray:
    """From each item's mean, so that skipping a hard item does not raise a respondent's score."""
    return answers - np.nanmean(answers, axis=0)


def _row_means(values: np.ndarray) -> np.ndarray:
    return divide(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))
