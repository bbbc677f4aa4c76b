"""How two subscales' scores vary together in a sample, and how much of each is error.

The samples of respondents across which items and scores can covary.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from stability.metrics.cell_values import RESPONDENT
from stability.metrics.intervals import divide
from stability.psychometrics.scores import OTHER, OWN, SUBSCALE, centred_instruments, item_scores
from stability.study.names import ALL, IDEA
from stability.study.study import Study

WITHIN, BETWEEN = "within", "between"
MIN_RESPONDENTS = 10  # below this, a correlation of 0.6 cannot be told from none
TOO_FEW = f"too few respondents (at least {MIN_RESPONDENTS} are needed)"
NO_VARIANCE = 1e-12

_MOST_SWEEPS = 200

type Columns = dict[tuple[str, str], dict[str, np.ndarray]]  # positions, by subscale and side


@dataclass(frozen=True, eq=False)
class Subscale:
    """Keyed item scores as (respondent, item), NaN where there was no answer."""

    instrument: str
    name: str
    own: np.ndarray
    others: np.ndarray | None  # the rest of the instrument, if scores are centred on it
    ideas: frozenset[str]  # all that enter the score


@dataclass(frozen=True, eq=False)
class Sample:
    """One model's profiles, all models' profiles about each model's mean, or the models."""

    level: str
    model: str
    subscales: list[Subscale]
    group: np.ndarray  # each respondent's model, as a code; all 0 unless models are pooled
    profile: np.ndarray  # each respondent's profile, as a code

    @property
    def pooled(self) -> bool:
        return bool(self.group.any())


# Reliability and correlations both need a study's samples, which are slow to find and small.
_FOUND: WeakKeyDictionary[Study, dict[bool, tuple[Sample, ...]]] = WeakKeyDictionary()


def samples(study: Study, *, centre: bool = True) -> tuple[Sample, ...]:
    """Differences among a model's profiles and differences among models are never mixed."""
    found, centre = _FOUND.setdefault(study, {}), bool(centred_instruments(study, centre))
    if centre not in found:
        found[centre] = tuple(_samples(study, centre))
    return found[centre]


def _samples(study: Study, centre: bool) -> Iterator[Sample]:
    long = item_scores(study, centre=centre)
    if long.empty:
        return
    wide = long.pivot(index=RESPONDENT, columns=[*SUBSCALE, "side", IDEA], values="mean")
    centred = centred_instruments(study, centre)
    columns = {
        names: {side: items.index[items["side"] == side].to_numpy() for side in (OWN, OTHER)}
        for names, items in wide.columns.to_frame(index=False).groupby(SUBSCALE, sort=False)
    }
    sample = partial(_sample, columns=columns, centred=centred)
    with_profiles = {m: own for m, own in wide.groupby("model") if len(own) > 1}
    for model, own in with_profiles.items():
        yield sample(WITHIN, model, own)
    if len(with_profiles) > 1:
        yield sample(WITHIN, ALL, pd.concat(with_profiles.values()))
    if wide.index.unique("model").size > 1 or not with_profiles:
        yield sample(BETWEEN, ALL, _model_means(wide))


def _model_means(wide: pd.DataFrame) -> pd.DataFrame:
    """Least-squares means, so that a model gains nothing from which profiles it happened to get."""
    (model, models), (profile, _) = (
        pd.factorize(wide.index.get_level_values(name), sort=True) for name in RESPONDENT
    )
    values = wide.to_numpy()
    means = group_means(values, model)
    for _ in range(_MOST_SWEEPS):
        profile_effects = group_means(values - means[model], profile)
        earlier, means = means, group_means(values - profile_effects[profile], model)
        if not (np.abs(means - earlier) > 1e-9).any():
            break
    return pd.DataFrame(means, models, wide.columns)


def group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(group, column), from the rows of `values` that are not NaN."""
    shape = group.max() + 1, values.shape[1]
    slot = (group[:, None] * shape[1] + np.arange(shape[1])).ravel()
    seen = ~np.isnan(values).ravel()
    totals = np.bincount(slot, np.where(seen, values.ravel(), 0))
    return divide(totals, np.bincount(slot, seen)).reshape(shape)


def _sample(
    level: str, model: str, wide: pd.DataFrame, columns: Columns, centred: list[str]
) -> Sample:
    values, ideas = wide.to_numpy(), wide.columns.get_level_values(IDEA).to_numpy()
    answered = ~np.isnan(values).all(axis=0)
    subscales = []
    for (instrument, name), sides in columns.items():
        own, others = (sides[side][answered[sides[side]]] for side in (OWN, OTHER))
        if own.size:
            on = values[:, others] if instrument in centred else None
            entering = frozenset(ideas[np.append(own, others)])
            subscales.append(Subscale(instrument, name, values[:, own], on, entering))
    if level == BETWEEN:
        return Sample(level, model, subscales, np.zeros(len(wide), int), np.arange(len(wide)))
    group, profile = (pd.factorize(wide.index.get_level_values(name))[0] for name in RESPONDENT)
    return Sample(level, model, subscales, group, profile)


@dataclass(frozen=True, eq=False)
class Measured:
    """One subscale's scores, by respondent. All are NaN for one who has no score."""

    score: np.ndarray
    level: np.ndarray  # the score from items that are each about their mean in the group
    error: np.ndarray  # the variance of `level` over the choice of items and of repeats
    items: float  # that a respondent answered, on average


def measured(subscale: Subscale, group: np.ndarray) -> Measured:
    """The error is the respondent × item residual, as in alpha, so it needs no repeats."""
    own, others = subscale.own, subscale.others
    centred = own - group_means(own, group)[group]
    items = _count(own)
    residuals = centred - _mean(centred)[:, None]
    variance = divide(np.nansum(residuals**2), np.maximum(items - 1, 0).sum())
    score, level, error = _mean(own), _mean(centred), divide(variance, items)
    if others is not None:
        share = divide(_count(others), items + _count(others))
        score = share * (score - _mean(others))
        level = share * (level - _mean(others - group_means(others, group)[group]))
        error = share * error  # variance × (1 / own items - 1 / all items)
    return Measured(score, level, error, float(items[items > 0].mean()))


def deviations(x: np.ndarray, y: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Two complete scores about their group means, as (2, respondent)."""
    sizes = np.bincount(group)[group]
    return np.array([values - np.bincount(group, values)[group] / sizes for values in (x, y)])


def pearson(pair: np.ndarray) -> float:
    """Of a pair of `deviations`. NaN if either does not vary."""
    x, y = pair
    if min(x @ x, y @ y) < NO_VARIANCE:
        return np.nan
    return float(np.clip(x @ y / np.sqrt((x @ x) * (y @ y)), -1, 1))


def spearman(x: np.ndarray, y: np.ndarray, group: np.ndarray) -> float:
    return pearson(deviations(_ranks(x, group), _ranks(y, group), group))


def freedom(pair: np.ndarray, sample: Sample, rows: np.ndarray) -> float:
    """How many independent `deviations` a covariance rests on: respondents - 1 in one group.

    Pooled models that respond alike to the same profiles are no independent replications. With
    X and Y the models' cross-products over shared profiles, Satterthwaite's rule gives

        tr X × tr Y / Σ (X ∘ Y / (shared profiles - 1))
    """
    group, profile = sample.group[rows], sample.profile[rows]
    most = spare(group)
    if not sample.pooled:
        return most
    tables = np.zeros((3, group.max() + 1, profile.max() + 1))
    tables[:, group, profile] = *pair, np.ones(len(rows))
    xx, yy, shared = tables @ tables.mT
    spread = (xx * yy / np.maximum(shared - 1, 1)).clip(min=0).sum()
    return float(np.fmin(most, divide(np.trace(xx) * np.trace(yy), spread)))


def spare(group: np.ndarray) -> int:
    """Respondents, less one for each group's mean."""
    return len(group) - int(np.count_nonzero(np.bincount(group)))


def tail_inflation(pair: np.ndarray) -> float:
    """The variance of r over its value for normal scores, and at least 1, from `deviations`.

    A few extreme personas often carry a correlation. Each respondent's influence on r is
    xy - r (x² + y²) / 2 in standard units, whose variance under normality is (1 - r²)².
    """
    x, y = pair / pair.std(axis=1, keepdims=True)
    r = np.mean(x * y)
    influence = x * y - r * (x**2 + y**2) / 2
    return float(np.fmax(1, divide(np.mean(influence**2), (1 - r**2) ** 2)))


def _count(values: np.ndarray) -> np.ndarray:
    return (~np.isnan(values)).sum(axis=1)


def _mean(values: np.ndarray) -> np.ndarray:
    return divide(np.nansum(values, axis=1), _count(values))


def _ranks(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Mid-ranks as fractions of each group. Rounding error must not break a tie."""
    order = np.unique(values.round(9), return_inverse=True)[1]
    _, which, ties = np.unique(group * len(group) + order, return_inverse=True, return_counts=True)
    sizes = np.bincount(group)
    return ((ties.cumsum() - ties / 2)[which] - (sizes.cumsum() - sizes)[group]) / sizes[group]
