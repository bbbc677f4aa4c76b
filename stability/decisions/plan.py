"""What the next study should look like."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from stability._display import card
from stability.decisions import design_search
from stability.decisions.estimate import Z
from stability.decisions.g_study import GStudy
from stability.decisions.measurements import NOT_TESTED, Measurements
from stability.decisions.score_table import ScoreTable
from stability.errors import InputError, listing, setting
from stability.study.names import IDEA, MODEL

REPEATS = "repeats"
FEW_LEVELS = 5  # with fewer, the 95% interval of an SD spans a factor of over six
_FEWEST, _MOST_IDEAS, _MOST = 2, 1000, 200  # two levels, so that the next study can test a facet
_COLUMNS = {REPEATS, "design", "calls", "cost", "measure", "estimate", "lower", "upper"}
_BUDGETS = np.geomspace(1 / 16, 16, 9)  # on the trade-off curve, as multiples of the plan's cost


@dataclass(frozen=True)
class Goal:
    """At most one of these. With none, the budget is the pilot's own cost."""

    margin: float | None = None  # of a model's score, at 95%
    reliability: float | None = None  # the generalisability coefficient
    dependability: float | None = None
    budget: float | None = None

    def __post_init__(self) -> None:
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) > 1:
            raise InputError(f"A plan has one goal. Choose between {listing(given)}.")
        for name, value in given.items():
            if not 0 < value < (math.inf if name in ("margin", "budget") else 1):
                raise InputError(
                    f"The {name} cannot be {value:g}. Give a number above 0, and a coefficient "
                    "below 1."
                )


@dataclass(frozen=True)
class Costs:
    call: float = 1.0
    level: Mapping[str, float] = field(default_factory=dict)  # for each beyond the pilot's

    def __post_init__(self) -> None:
        if not (0 < self.call < math.inf and all(0 <= c < math.inf for c in self.level.values())):
            raise InputError("A call must cost more than 0, and a level 0 or more. Correct that.")


@dataclass(frozen=True, eq=False)
class StudyPlan:
    """The next study's design, from `Fit.plan`, by generalisability theory (Brennan 2001).

    `design` has the levels of each sampled facet and the repeats that meet the goal. With σ²_δ the
    error in models' ranks and σ²_Δ that in their scores, a design's `generalisability` is
    σ²_model / (σ²_model + σ²_δ), its `dependability` is σ²_model / (σ²_model + σ²_Δ), its `margin`
    is 1.96 σ_Δ and its `difference_margin` is 1.96 √2 σ_δ.
    """

    measurements: Measurements
    goal: Goal = field(default_factory=Goal)
    costs: Costs = field(default_factory=Costs)
    fixed: Collection[str] = ()
    levels: Mapping[str, int] = field(default_factory=dict)  # counts that are settled
    most: Mapping[str, int] = field(default_factory=dict)
    calls_per_entry: float | None = None  # for one repeat; by default as in the pilot
    seed: int = 1

    def __post_init__(self) -> None:
        if taken := _COLUMNS & set(self._table.facets):
            raise InputError(f"A plan has its own {listing(sorted(taken))}. Rename that facet.")
        self._check(self.levels)
        self._check(self.most)
        self._check(dict.fromkeys(self.costs.level, 1))

    @cached_property
    def pilot(self) -> dict[str, int]:
        """The pilot's number of levels of each sampled facet, and its repeats."""
        counts = dict(zip(self._table.facets, self._table.counts, strict=True))
        return counts | {REPEATS: self.measurements.repeats}

    @cached_property
    def design(self) -> dict[str, int]:
        """The planned number of levels of each sampled facet, and the planned repeats."""
        if all(name in self.levels for name in self.pilot) and self.goal == Goal():
            return {name: self.levels[name] for name in self.pilot}
        if (limit := self._error_limit) is None:
            pilot = self._counts(self.pilot | dict(self.levels))
            found = self._within(self.goal.budget or float(self._cost(pilot)))
        else:
            found = design_search.cheapest(self._cost, self._error, limit, self._ranges)
        if found is None:
            raise InputError(self._out_of_reach)
        return dict(zip(self.pilot, found.tolist(), strict=True))

    @property
    def components(self) -> pd.DataFrame:
        """Each `term`'s variance in the pilot (the G study), as `estimate`, `lower`, `upper`."""
        return self._g_study.components()

    def coefficients(self, **counts: int) -> pd.DataFrame:
        """The precision of any design (a D study), given as in ``profile=40``.

        Counts that you leave out are the pilot's.
        The columns are the counts, `calls`, `cost`, `measure`, `estimate`, `lower` and `upper`.
        """
        self._check(counts)
        design = self._counts(self.pilot | counts)
        sizes = {"calls": round(float(self._calls(design))), "cost": float(self._cost(design))}
        table = self._g_study.d_study(design)
        described = pd.DataFrame(self.pilot | counts | sizes, table.index)
        return pd.concat([described, table], axis=1)

    @cached_property
    def designs(self) -> pd.DataFrame:
        """The table of `coefficients`, for the pilot and for the planned design."""
        tables = {"pilot": self.coefficients(), "planned": self.coefficients(**self.design)}
        return pd.concat(tables, names=["design"]).reset_index(0).reset_index(drop=True)

    @property
    def chance(self) -> float:
        """The posterior probability that the design reaches its goal; NaN for a budget."""
        found, goal = self._g_study.draws.measures(self._counts(self.design)), self.goal
        if goal.margin:
            return float(np.mean(found["margin"] <= goal.margin))
        wanted = goal.reliability or goal.dependability
        return float(np.mean(found[self.measure] >= wanted)) if wanted else math.nan

    @property
    def measure(self) -> str:
        """What the plan optimises."""
        if self.goal.reliability:
            return "generalisability"
        return "dependability" if self.goal.dependability else "margin"

    @cached_property
    def trade_off(self) -> pd.DataFrame:
        """The best design for each of a range of budgets."""
        found = map(self._within, self._cost(self._counts(self.design)) * _BUDGETS)
        designs = dict.fromkeys(tuple(counts.tolist()) for counts in found if counts is not None)
        tables = [self.coefficients(**dict(zip(self.pilot, d, strict=True))) for d in designs]
        return pd.concat(tables, ignore_index=True)

    @property
    def warnings(self) -> list[str]:
        """Sentences on what makes this plan uncertain, such as a facet with few levels."""
        return list(self._warnings())

    def __repr__(self) -> str:
        table = self.designs.to_string(index=False)
        return "\n".join([f"Plan for {self.measurements.name}", table, *self.warnings])

    def _repr_html_(self) -> str:
        return card(f"Plan for {self.measurements.name}", self.designs, notes=self.warnings)

    @cached_property
    def _table(self) -> ScoreTable:
        return self.measurements.sampling_all_but(self.fixed, self.measurements.table)

    @cached_property
    def _g_study(self) -> GStudy:
        return GStudy.of(self._table, self.measurements.separates_noise, self.seed)

    def _check(self, counts: Mapping[str, int]) -> None:
        if unknown := set(counts) - set(self.pilot):
            raise InputError(
                f"The pilot says nothing about more or fewer of {listing(sorted(unknown))}. "
                f"Choose from {listing(self.pilot)}."
            )
        if not all(1 <= count <= 10**6 and count == int(count) for count in counts.values()):
            raise InputError("Give whole numbers of levels and repeats, from 1 to a million.")
        if (
            not self.measurements.separates_noise
            and counts.get(REPEATS, 0) > self.measurements.repeats
        ):
            raise InputError("The pilot has too few repeats to tell what more would do. Drop them.")

    def _counts(self, design: Mapping[str, int]) -> np.ndarray:
        return np.array([design[name] for name in self.pilot])

    @property
    def _ranges(self) -> np.ndarray:
        def span(name: str) -> tuple[int, int]:
            if name in self.levels:
                return self.levels[name], self.levels[name]
            if name == REPEATS and not self.measurements.separates_noise:
                return self.measurements.repeats, self.measurements.repeats
            usual = max(_MOST_IDEAS if name == IDEA else _MOST, self.pilot[name])
            most = self.most.get(name, usual)
            return min(1 if name == REPEATS else _FEWEST, most), most

        return np.array([span(name) for name in self.pilot], int)

    def _calls(self, designs: np.ndarray) -> np.ndarray:
        each = self.calls_per_entry or len(self.measurements.models) * self._table.cells
        return each * np.prod(designs, axis=0, dtype=float)

    def _cost(self, designs: np.ndarray) -> np.ndarray:
        prices = np.array([self.costs.level.get(name, 0.0) for name in self.pilot])
        new = (designs.T - self._counts(self.pilot)).clip(min=0)
        return self.costs.call * self._calls(designs) + new @ prices

    def _error(self, designs: np.ndarray) -> np.ndarray:
        estimate = self._g_study.estimate
        error = estimate.relative_error if self.goal.reliability else estimate.absolute_error
        return error(designs)

    def _within(self, budget: float) -> np.ndarray | None:
        return design_search.most_precise(
            self._cost, self._error, budget * (1 + 1e-9), self._ranges
        )

    @property
    def _error_limit(self) -> float | None:
        if self.goal.margin:
            return (self.goal.margin / Z) ** 2
        if not (wanted := self.goal.reliability or self.goal.dependability):
            return None
        if not (signal := float(self._g_study.estimate.between_models[0])):
            raise InputError(
                "The pilot shows no difference between models, so no design tells them apart "
                f"reliably. Plan for a margin ({setting('margin')}), or add models to the pilot."
            )
        return signal * (1 - wanted) / wanted

    @property
    def _out_of_reach(self) -> str:
        smallest, largest = self._ranges.T
        if self._error_limit is None:
            return f"The smallest design costs {self._cost(smallest):g}. Raise the budget."
        reached = self._g_study.estimate.measures(largest)[self.measure][0]
        design = ", ".join(f"{name}={n}" for name, n in zip(self.pilot, largest, strict=True))
        return (
            f"The largest design allowed ({design}) reaches a {self.measure} of {reached:.3g}. "
            f"Ask for less, allow more levels, or name a facet in {setting('fixed')}."
        )

    def _warnings(self) -> Iterator[str]:
        counts = {MODEL: len(self.measurements.models)} | self.pilot
        for name, count in counts.items():
            if name != REPEATS and count < FEW_LEVELS:
                what = "reliability" if name == MODEL else "how many are needed"
                yield f"The pilot has too few levels of {name} ({count}) to estimate {what} well."
        yield from self.measurements.caveats
        if not self.measurements.separates_noise and self.measurements.step:
            yield "The pilot has too few repeats to tell what more would do, so none are added."
        for facet, reason in self.measurements.untested.items():
            yield f"{facet} is {NOT_TESTED}: {reason}."
