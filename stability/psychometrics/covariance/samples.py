"""The samples of respondents across which items and subscales can covary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from stability.errors import InputError, listing
from stability.metrics.intervals import divide
from stability.metrics.levels import (
    RESPONDENT,
    condition_facets,
    nested_in,
    profile_facets,
    with_respondents,
)
from stability.psychometrics.scores import item_scores
from stability.psychometrics.subscales import SUBSCALE, item_weights
from stability.study.categoricals import combinations
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

WITHIN, BETWEEN = "within", "between"
MIN_RESPONDENTS = 10  # With fewer, a correlation of 0.6 cannot be told from none.
TOO_FEW = f"too few respondents (at least {MIN_RESPONDENTS} are needed)"
NO_VARIANCE = 1e-12

_MOST_SWEEPS = 200

type Respondents = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Subscale:
    """The items that enter one score, in one sample."""

    instrument: str
    name: str
    ideas: np.ndarray
    answers: np.ndarray  # Keyed means as (respondent, item), NaN where there was no answer.
    own: np.ndarray  # False for the items that the score is merely centred on.
    centred: bool

    def score(self, answers: np.ndarray) -> np.ndarray:
        """Each respondent's score from these `answers`, which are its own or their deviations."""
        return (self.weights * np.nan_to_num(answers)).sum(axis=1)

    @cached_property
    def weights(self) -> np.ndarray:
        """(respondent, item). They are NaN for a respondent who has no score."""
        answered = ~np.isnan(self.answers)
        weights = item_weights(answered & self.own, answered & self.centred)
        return np.where(weights.any(axis=1, keepdims=True), weights, np.nan)


@dataclass(frozen=True, eq=False)
class Sample:
    """One model's respondents, all models' about each model's mean, or the models themselves."""

    level: str
    model: str
    facet: str  # Whose levels the respondents are.
    subscales: list[Subscale]
    group: np.ndarray  # A code for each respondent's model; all 0 unless models are pooled.
    profile: np.ndarray  # A code for each respondent's level of the facet.

    @property
    def pooled(self) -> bool:
        return bool(self.group.any())

    @property
    def names(self) -> dict[str, object]:
        return {"level": self.level, "model": self.model, "facet": self.facet}


def respondent_facets(study: Study, respondents: Respondents = None) -> list[str]:
    """The facets whose combined levels are the respondents within a model.

    By default they are the profiles. Where those are too few to correlate anything, and the other
    ways of asking make enough settings, the settings take their place.
    """
    asking, profiles = condition_facets(study), profile_facets(study)
    if respondents is None:
        others = [name for name in asking if name not in profiles]
        if not others or IDEA not in study.facets:
            return profiles
        levels = study.blocks[0].levels
        settings = [name for name in others if not nested_in(levels, [name], [IDEA])]
        enough = [
            len(combinations(study.answers, own)[1]) >= MIN_RESPONDENTS
            for own in (profiles, settings)
        ]
        return settings if enough == [False, True] else profiles
    names = [respondents] if isinstance(respondents, str) else list(respondents)
    known = [MODEL, *asking, *(study.roles[name] for name in asking)]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"{listing(unknown)} cannot be the respondents. "
            f"Choose from {listing(dict.fromkeys(known))}."
        )
    roles = set(names) - set(study.facets)
    return [name for name in asking if name in names or study.roles[name] in roles]


# Several tables need a study's samples, which are slow to find and small.
_FOUND: WeakKeyDictionary[Study, dict[tuple, list[Sample]]] = WeakKeyDictionary()


def samples(
    study: Study, respondents: Respondents = None, *, centre: bool = False, single: bool = False
) -> list[Sample]:
    """Differences within a model and differences between models are never mixed.

    A model with one respondent is a sample of its own only if `single` asks for it.
    """
    found, facets = _FOUND.setdefault(study, {}), respondent_facets(study, respondents)
    centre = centre and any(instrument.centred for instrument in study.instruments)
    if (key := (centre, *facets)) not in found:
        found[key] = list(_samples(with_respondents(study, facets), centre))
    return [own for own in found[key] if single or own.level == BETWEEN or len(own.group) > 1]


def _samples(study: Study, centre: bool) -> Iterator[Sample]:
    long, facet = item_scores(study, centre=centre), "+".join(profile_facets(study)) or MODEL
    if long.empty:
        return
    wide = long.pivot(index=RESPONDENT, columns=[*SUBSCALE, "centred", "own", IDEA], values="mean")
    items = wide.columns.to_frame(index=False).groupby([*SUBSCALE, "centred"], sort=False)
    columns = [
        (*names, own.index.to_numpy(), own[IDEA].to_numpy(), own["own"].to_numpy())
        for names, own in items
    ]

    def sample(level: str, model: str, rows: pd.DataFrame) -> Sample:
        values = rows.to_numpy()
        answered = ~np.isnan(values).all(axis=0)
        subscales = [
            Subscale(instrument, name, ideas[kept], values[:, at[kept]], own[kept], centred)
            for instrument, name, centred, at, ideas, own in columns
            if own[kept := answered[at]].any()
        ]
        if level == BETWEEN:
            return Sample(
                level, model, MODEL, subscales, np.zeros(len(rows), int), np.arange(len(rows))
            )
        group, profile = (pd.factorize(rows.index.get_level_values(n))[0] for n in RESPONDENT)
        return Sample(level, model, facet, subscales, group, profile)

    by_model = dict(iter(wide.groupby("model")))
    yield from (sample(WITHIN, model, own) for model, own in by_model.items())
    with_profiles = {model: own for model, own in by_model.items() if len(own) > 1}
    if len(with_profiles) > 1:
        yield sample(WITHIN, ALL, pd.concat(with_profiles.values()))
    if len(by_model) > 1 or not with_profiles:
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
