"""Is one model really higher than another, or is it the prompt?"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from stability._display import card
from stability.decisions.estimate import Estimator, Z
from stability.decisions.measurements import NOT_TESTED, Measurements
from stability.decisions.score_table import ScoreTable
from stability.errors import InputError, listing, setting
from stability.study.categoricals import level_named
from stability.study.names import IDEA

MOST_MODELS = 50  # of which every pair is compared
_RANKINGS_PER_DRAW = 10

type Pair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Models' means over all levels of the sampled facets, from `Fit.compare`.

    The error variance is Σ σ²_S / n_S over the sets S of sampled facets, by a random-effects ANOVA,
    plus any noise that the answers of a `run` share and that those facets do not show.
    In each table, `lower` and `upper` are 95% limits over new levels of every facet that is not
    `fixed` or at a `baseline`. `fixed_lower` and `fixed_upper` hold for these very ideas.
    `naive_lower` and `naive_upper` take all answers to be independent. `worst_low` and
    `worst_high` put every non-answer at one end of the scale.
    """

    measurements: Measurements
    fixed: Collection[str] = ()
    baseline: Mapping[str, str] = field(default_factory=dict)
    seed: int = 1

    def __post_init__(self) -> None:
        facets = self.measurements.table.facets
        for facet, level in self.baseline.items():
            if facet not in facets:
                raise InputError(f"{facet!r} cannot be a baseline. Choose from {listing(facets)}.")
            if level not in facets[facet]:
                raise InputError(f"{facet!r} has no {level!r}; it has {listing(facets[facet])}.")
        self._sampled(self.measurements.table)  # raises if `fixed` is at fault

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each model's mean score, with each kind of interval.

        The columns are `model`, `estimate`, the limits, `imputed` (the share of its cells that had
        no answer) and `measure`.
        """
        models, cells = self.measurements.models, self._raw.table
        contrasts = [(model, None) for model in range(len(models))]
        table = pd.DataFrame({"model": models} | self._intervals(self._raw, contrasts))
        naive = _naive_margins(cells)
        table = table.assign(
            naive_lower=table["estimate"] - naive, naive_upper=table["estimate"] + naive
        )
        table["worst_low"], table["worst_high"] = cells.overall.extremes
        table.iloc[:, 1:] = table.iloc[:, 1:].clip(*self.measurements.limits)
        return table.assign(imputed=self.measurements.imputed, measure=self.measurements.name)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """The difference between each pair of models: `model` minus `other`.

        Beside `estimate` and the limits, `probability` is the chance that it is positive, and
        `measure` says what was compared. `kind` is `raw`, or `levelled` if each model's mean rating
        of the whole instrument was subtracted first.
        """
        cells, (low, high) = self._raw.table, self.measurements.limits
        first, second = np.array(self._pairs, int).reshape(-1, 2).T
        raw = self._pair_names.assign(kind="raw", **self._intervals(self._raw, self._pairs))
        naive, (lowest, highest) = _naive_margins(cells), cells.overall.extremes
        raw = raw.assign(
            naive_lower=raw["estimate"] - np.hypot(naive[first], naive[second]),
            naive_upper=raw["estimate"] + np.hypot(naive[first], naive[second]),
            worst_low=lowest[first] - highest[second],
            worst_high=highest[first] - lowest[second],
        )
        limits = [name for name in raw if name.endswith(("lower", "upper"))]
        raw[limits] = raw[limits].clip(low - high, high - low)
        if self.measurements.levelled is None:
            return raw.assign(measure=self.measurements.name)
        levelled = self._intervals(self._sampled(self.measurements.levelled), self._pairs)
        tables = [raw, self._pair_names.assign(kind="levelled", **levelled)]
        return pd.concat(tables, ignore_index=True).assign(measure=self.measurements.name)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Each `model`'s `probability` of each `rank`, where 1 is the highest.

        The errors of the differences fix the covariance of the scores about their mean, as
        distances fix a configuration of points (classical scaling).
        """
        models, rng = self.measurements.models, np.random.default_rng(self.seed)
        estimator, count = self._raw, len(models)
        distances = np.zeros((len(estimator.estimate(0).variances), count, count))
        for a, b in self._pairs:
            distances[:, a, b] = distances[:, b, a] = estimator.estimate(a, b).variances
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
        """Each difference's `probability` of keeping its sign at one new level of a `facet`."""
        tables = [
            self._pair_names.assign(facet=facet, probability=self._keeps_sign(facet), note="")
            for facet in self._varied
        ] + [
            self._pair_names.assign(facet=facet, probability=np.nan, note=NOT_TESTED)
            for facet in self.untested
            if facet != IDEA and facet not in self._varied
        ]
        return pd.concat(tables, ignore_index=True)

    def worse_than(self, model: str) -> list[str]:
        """The models whose raw difference from this one has a 95% interval wholly below zero."""
        models = self.measurements.models
        if (model := level_named(model, models)) not in models:
            raise InputError(f"{model!r} was not compared. Choose from {listing(models)}.")
        found = (self._raw.estimate(n, models.index(model)) for n in range(len(models)))
        return [name for name, e in zip(models, found, strict=True) if e.value + e.margin < 0]

    @property
    def sampled(self) -> dict[str, int]:
        """The facets that the intervals count as sampled, with their numbers of levels."""
        cells = self._raw.table
        return dict(zip(cells.facets, cells.counts, strict=True))

    @property
    def untested(self) -> dict[str, str]:
        """The facets about which the intervals say nothing, with the reasons."""
        lone = "it has one level beside the baseline"
        pairs = {f: lone for f in self.baseline if len(self.measurements.table.facets[f]) == 2}
        return {**self.measurements.untested, **pairs}

    def __repr__(self) -> str:
        table = self.scores.drop(columns="measure").to_string(index=False)
        return f"Comparison of {self.measurements.name}\n{table}"

    def _repr_html_(self) -> str:
        untested = [f"{name} is not tested: {why}." for name, why in self.untested.items()]
        notes = [*self.measurements.caveats, *untested]
        return card(f"Comparison of {self.measurements.name}", self.scores, notes=notes)

    @property
    def _varied(self) -> list[str]:
        """The ways of asking that have two levels or more, a baseline aside."""
        facets = self.measurements.table.facets.items()
        return [f for f, levels in facets if f != IDEA and len(levels) - (f in self.baseline) > 1]

    def _sampled(self, cells: ScoreTable) -> Estimator:
        for facet, level in self.baseline.items():
            cells = cells.at(facet, [level])
        return self._estimator(self.measurements.sampling_all_but(self.fixed, cells))

    @cached_property
    def _raw(self) -> Estimator:
        return self._sampled(self.measurements.table)

    def _estimator(self, cells: ScoreTable) -> Estimator:
        return Estimator(cells, self.measurements.step, self.seed)

    def _intervals(
        self, sampled: Estimator, contrasts: Collection[tuple[int, int | None]]
    ) -> dict[str, list[float]]:
        columns = {}
        fixed = self._estimator(sampled.table.holding([IDEA]))
        for prefix, estimator in (("", sampled), ("fixed_", fixed)):
            found = [estimator.estimate(*contrast) for contrast in contrasts]
            columns["estimate"] = [e.value for e in found]
            columns[f"{prefix}lower"] = [e.value - e.margin for e in found]
            columns[f"{prefix}upper"] = [e.value + e.margin for e in found]
            if any(less is not None for _, less in contrasts):
                columns[f"{prefix}probability"] = [e.chance_positive for e in found]
        return columns

    def _keeps_sign(self, facet: str) -> list[float]:
        cells = self.measurements.table
        for name, level in self.baseline.items():
            cells = cells.at(name, set(cells.facets[name]) - {level} if name == facet else [level])
        estimator = self._estimator(cells.holding(set(cells.facets) - {facet}))
        return [estimator.prediction(a, b, [1]).chance_positive for a, b in self._pairs]

    @cached_property
    def _pairs(self) -> list[Pair]:
        """The higher model of each pair comes first."""
        if len(self.measurements.models) > MOST_MODELS:
            raise InputError(
                f"At most {MOST_MODELS} models can be paired. Use {setting('models')}."
            )
        return list(combinations(np.argsort(-self.scores["estimate"], kind="stable").tolist(), 2))

    @property
    def _pair_names(self) -> pd.DataFrame:
        names = [[self.measurements.models[model] for model in pair] for pair in self._pairs]
        return pd.DataFrame(names, columns=["model", "other"], dtype="str")


def _naive_margins(cells: ScoreTable) -> np.ndarray:
    """Each model's 1.96 SD / √N, as if all its N answers were independent."""
    count, total, squares = cells.overall.sums
    with np.errstate(divide="ignore", invalid="ignore"):
        return Z * np.sqrt((squares - total**2 / count).clip(min=0) / (count - 1) / count)
