"""Is one model really higher than another, or is it the prompt?

What a model's score, or a difference of two, would be over all levels of the sampled facets.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from stability._display import card
from stability.decisions.outcome import NOT_TESTED, Outcome
from stability.decisions.score_table import ScoreTable
from stability.decompose import random_effects
from stability.errors import InputError, listing
from stability.metrics.intervals import TAIL, unseen_share
from stability.study.names import IDEA

Z = float(ndtri(1 - TAIL))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Normal about `value`, with an uncertain variance. With one facet that is Student's t."""

    value: float
    variances: np.ndarray  # posterior draws

    @cached_property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        errors = self._errors
        low, high = Z * errors.min() / 2, Z * errors.max() * 2
        # As a normal quantile the tail is nearly linear in the margin, and few steps find the root.
        return brentq(lambda m: ndtri(ndtr(-m / errors).mean()) + Z, low, high, rtol=1e-6)

    @property
    def chance_positive(self) -> float:
        return float(ndtr(np.round(self.value, 12) / self._errors).mean())

    @property
    def _errors(self) -> np.ndarray:
        return np.sqrt(self.variances).clip(min=1e-15)


@dataclass(frozen=True, eq=False)
class Universe:
    """Each contrast of models gets an ANOVA of its own, since models differ in sensitivity."""

    ratings: ScoreTable
    step: float
    seed: int
    _known: dict[tuple[int, int | None], Estimate] = field(default_factory=dict, init=False)

    def estimate(self, model: int, less: int | None = None) -> Estimate:
        if (model, less) not in self._known:
            self._known[model, less] = self._estimate(model, less, [self.ratings.counts])
        return self._known[model, less]

    def prediction(self, model: int, less: int | None, counts: list[int]) -> Estimate:
        """Of what a further study would find, with so many new levels of each facet."""
        return self._estimate(model, less, [self.ratings.counts, counts])

    def _estimate(self, model: int, less: int | None, studies: list[list[int]]) -> Estimate:
        tables, least = self.ratings.means[:, model], self._from_repeats[model]
        if less is not None:
            tables, least = tables - self.ratings.means[:, less], least + self._from_repeats[less]
        draws = random_effects.components(tables, self.seed)[1]
        variances = sum(
            np.maximum(
                random_effects.error_variance(draws, n), least * self.ratings.entries / np.prod(n)
            )
            for n in studies
        )
        completions = tables.reshape(len(tables), -1).mean(axis=1)
        return Estimate(float(completions.mean()), variances + self._from_imputing(completions))

    @cached_property
    def _from_repeats(self) -> np.ndarray:
        """Levels that happen to agree cannot make a score surer than its answers allow."""
        overall = self.ratings.overall
        unseen = unseen_share(np.maximum(overall.sums[0], 1)) * self.step
        return np.maximum(overall.variances[1], (unseen / Z) ** 2)

    def _from_imputing(self, completions: np.ndarray) -> np.ndarray:
        """Rubin's rule, with the variance between imputations drawn like any other."""
        if (count := len(completions)) == 1:
            return np.zeros(1)
        inflation = random_effects.inverse_chi_squares((count - 1,), self.seed + 1)[:, 0]
        return (1 + 1 / count) * completions.var(ddof=1) * inflation


def naive_margins(ratings: ScoreTable) -> np.ndarray:
    """Each model's 1.96 SD / √N, as if all its N answers were independent."""
    count, total, squares = ratings.overall.sums
    with np.errstate(divide="ignore", invalid="ignore"):
        return Z * np.sqrt((squares - total**2 / count).clip(min=0) / (count - 1) / count)


MOST_MODELS = 50  # of which every pair is compared
_RANKINGS_PER_DRAW = 10

type Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Comparison:
    """`lower` and `upper` count every facet as sampled, but for those `fixed` or at a `baseline`.

    `fixed_lower` and `fixed_upper` also hold the ideas fixed. Intervals are 95%.
    """

    outcome: Outcome
    fixed: Collection[str] = ()
    baseline: Mapping[str, str] = field(default_factory=dict)
    seed: int = 1

    def __post_init__(self) -> None:
        facets = self.outcome.ratings.facets
        for facet, level in self.baseline.items():
            if facet not in facets:
                raise InputError(f"{facet!r} cannot be a baseline. Choose from {listing(facets)}.")
            if level not in facets[facet]:
                raise InputError(f"{facet!r} has no {level!r}; it has {listing(facets[facet])}.")
        self._sampled(self.outcome.ratings)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's estimate. `worst_low` and `worst_high` put non-answers at either end."""
        models, ratings = self.outcome.models, self._raw.ratings
        contrasts = [(model, None) for model in range(len(models))]
        table = pd.DataFrame({"model": models} | self._intervals(self._raw, contrasts))
        naive = naive_margins(ratings)
        table = table.assign(
            naive_lower=table["estimate"] - naive, naive_upper=table["estimate"] + naive
        )
        table["worst_low"], table["worst_high"] = ratings.overall.extremes
        table.iloc[:, 1:] = table.iloc[:, 1:].clip(*self.outcome.limits)
        return table.assign(imputed=self.outcome.imputed)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """`model` less `other`: `raw`, and `levelled` by removing each one's rating level."""
        ratings, (low, high) = self._raw.ratings, self.outcome.limits
        first, second = np.array(self._pairs, int).reshape(-1, 2).T
        raw = self._pair_names.assign(kind="raw", **self._intervals(self._raw, self._pairs))
        naive, (lowest, highest) = naive_margins(ratings), ratings.overall.extremes
        raw = raw.assign(
            naive_lower=raw["estimate"] - np.hypot(naive[first], naive[second]),
            naive_upper=raw["estimate"] + np.hypot(naive[first], naive[second]),
            worst_low=lowest[first] - highest[second],
            worst_high=highest[first] - lowest[second],
        )
        limits = [name for name in raw if name.endswith(("lower", "upper"))]
        raw[limits] = raw[limits].clip(low - high, high - low)
        if self.outcome.levelled is None:
            return raw
        levelled = self._intervals(
            self._universe(self._sampled(self.outcome.levelled)), self._pairs
        )
        tables = [raw, self._pair_names.assign(kind="levelled", **levelled)]
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """The probability of each rank, 1 being the highest.

        The errors of the differences fix the covariance of the scores about their mean, as
        distances fix a configuration of points (classical scaling).
        """
        models, rng = self.outcome.models, np.random.default_rng(self.seed)
        universe, count = self._raw, len(models)
        distances = np.zeros((len(universe.estimate(0).variances), count, count))
        for a, b in self._pairs:
            distances[:, a, b] = distances[:, b, a] = universe.estimate(a, b).variances
        centring = np.eye(count) - 1 / count
        spreads, directions = np.linalg.eigh(-centring @ distances @ centring / 2)
        normals = rng.standard_normal((len(distances), count, _RANKINGS_PER_DRAW))
        errors = directions @ (np.sqrt(spreads.clip(min=0))[..., None] * normals)
        drawn = self.scores["estimate"].to_numpy()[:, None] + errors
        places = (-drawn).argsort(axis=1).argsort(axis=1)
        chances = np.array([(places == place).mean(axis=(0, 2)) for place in range(count)])
        rows = pd.MultiIndex.from_product([models, range(1, count + 1)], names=["model", "rank"])
        return rows.to_frame(index=False).assign(probability=chances.T.ravel())

    @cached_property
    def signs(self) -> pd.DataFrame:
        """The chance that a difference keeps its sign at one new level, all else being equal."""
        tables = [
            self._pair_names.assign(facet=facet, probability=self._keeps_sign(facet), note="")
            for facet in self._varied
        ] + [
            self._pair_names.assign(facet=facet, probability=np.nan, note=NOT_TESTED)
            for facet in self.untested
            if facet != IDEA and facet not in self._varied
        ]
        return pd.concat(tables, ignore_index=True)

    @property
    def sampled(self) -> dict[str, int]:
        """The facets that the intervals count as sampled, with their numbers of levels."""
        ratings = self._raw.ratings
        return dict(zip(ratings.facets, ratings.counts, strict=True))

    @property
    def untested(self) -> dict[str, str]:
        """The facets about which the intervals say nothing, with the reasons."""
        lone = "it has one level beside the baseline"
        pairs = {f: lone for f in self.baseline if len(self.outcome.ratings.facets[f]) == 2}
        return {**self.outcome.untested, **pairs}

    def __repr__(self) -> str:
        return f"Comparison of {self.outcome.name}\n{self.scores.to_string(index=False)}"

    def _repr_html_(self) -> str:
        untested = [f"{name} is not tested: {why}." for name, why in self.untested.items()]
        notes = [*self.outcome.caveats, *untested]
        return card(f"Comparison of {self.outcome.name}", self.scores, notes=notes)

    @property
    def _varied(self) -> list[str]:
        """The ways of asking that have two levels or more, a baseline aside."""
        facets = self.outcome.ratings.facets.items()
        return [f for f, levels in facets if f != IDEA and len(levels) - (f in self.baseline) > 1]

    def _sampled(self, ratings: ScoreTable) -> ScoreTable:
        for facet, level in self.baseline.items():
            ratings = ratings.at(facet, [level])
        return self.outcome.sampling_all_but(self.fixed, ratings)

    @cached_property
    def _raw(self) -> Universe:
        return self._universe(self._sampled(self.outcome.ratings))

    def _universe(self, ratings: ScoreTable) -> Universe:
        return Universe(ratings, self.outcome.step, self.seed)

    def _intervals(
        self, sampled: Universe, contrasts: Collection[tuple[int, int | None]]
    ) -> dict[str, list[float]]:
        columns = {}
        fixed = self._universe(sampled.ratings.holding([IDEA]))
        for prefix, universe in (("", sampled), ("fixed_", fixed)):
            found = [universe.estimate(*contrast) for contrast in contrasts]
            columns["estimate"] = [e.value for e in found]
            columns[f"{prefix}lower"] = [e.value - e.margin for e in found]
            columns[f"{prefix}upper"] = [e.value + e.margin for e in found]
            if any(less is not None for _, less in contrasts):
                columns[f"{prefix}probability"] = [e.chance_positive for e in found]
        return columns

    def _keeps_sign(self, facet: str) -> list[float]:
        ratings = self.outcome.ratings
        for name, level in self.baseline.items():
            ratings = ratings.at(
                name, set(ratings.facets[name]) - {level} if name == facet else [level]
            )
        universe = self._universe(ratings.holding(set(ratings.facets) - {facet}))
        predictions = [universe.prediction(a, b, [1]) for a, b in self._pairs]
        return [prediction.chance_positive for prediction in predictions]

    @cached_property
    def _pairs(self) -> list[Pair]:
        """The higher model of each pair comes first."""
        if len(self.outcome.models) > MOST_MODELS:
            raise InputError(f"At most {MOST_MODELS} models can be paired. Name some in --models.")
        return list(combinations(np.argsort(-self.scores["estimate"], kind="stable").tolist(), 2))

    @property
    def _pair_names(self) -> pd.DataFrame:
        names = [[self.outcome.models[model] for model in pair] for pair in self._pairs]
        return pd.DataFrame(names, columns=["model", "other"], dtype="str")
