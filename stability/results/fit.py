"""A fitted study, and every table that can be read from it."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from stability._display import card
from stability.decisions.compare import Comparison
from stability.decisions.measure import choose_measure
from stability.decisions.measurements import Measurements, measurements_of
from stability.decisions.plan import Costs, Goal, StudyPlan
from stability.decompose.moments import moment_components
from stability.decompose.random_effects import SAMPLED_ROLES
from stability.decompose.shares import (
    Grouping,
    by_role,
    by_source,
    by_term,
    by_total_effect,
    by_way_of_asking,
)
from stability.errors import ConvergenceWarning, InputError, listing
from stability.posterior.arviz_groups import with_arviz_groups
from stability.posterior.cell_draws import Views, ViewType
from stability.posterior.generalised import generalised_shares
from stability.posterior.per_level import LevelView
from stability.posterior.pooled_categories import PooledCategories, pooled_categories
from stability.posterior.predictive_checks import CheckView
from stability.posterior.shares import share_table
from stability.posterior.triage import COLUMNS as TRIAGE_COLUMNS
from stability.posterior.triage import TriageView
from stability.results.audit import audit_table
from stability.sampling.draws import Diagnostics, Posterior
from stability.spec.bind import ANSWERED, Scales, bind, pooled_first
from stability.spec.bound_model import BoundModel, by_posterior
from stability.spec.spec import Spec
from stability.study.categoricals import label as as_label
from stability.study.study import Study

if TYPE_CHECKING:
    from arviz import ELPDData

_RECORDED = ("llm-stability", "scipy", "numba", "numpy", "pandas", "arviz")


@dataclass(frozen=True, eq=False)
class Fit:
    """The posterior of a study, and the tables that are read from it. `stability.fit` makes one.

    Every table has a column `scale`: `category` or `score`, with `[block]` for any further block.
    A survey with mixed scales is also taken as one, in `score[all questions]` and, in the tables
    of the whole study's shares, `category[all questions]`.
    An estimate has the columns `mean`, `lower` and `upper`: the posterior mean and the central 95%
    credible interval. These describe the levels in the study, except in `generalised`.
    """

    study: Study
    spec: Spec
    scale: Scales
    seed: int
    posteriors: Mapping[str, Posterior]
    versions: Mapping[str, str] = field(default_factory=lambda: {n: version(n) for n in _RECORDED})

    @property
    def idata(self) -> dict[str, xr.DataTree]:
        """One ArviZ DataTree for each scale, with the draws behind the tables.

        That of a large study has its `log_likelihood` only once `loo` has been called.
        """
        return {label: with_arviz_groups(own, self.seed) for label, own in self.posteriors.items()}

    @property
    def diagnostics(self) -> dict[str, Diagnostics]:
        """Each scale's ESS, R-hat and divergences."""
        return {label: posterior.diagnostics for label, posterior in self.posteriors.items()}

    @property
    def converged(self) -> bool:
        """Whether every scale meets the rules for convergence."""
        return all(verdict.converged for verdict in self.diagnostics.values())

    def audit(self) -> pd.DataFrame:
        """What the design allowed to be estimated.

        Returns
        -------
        DataFrame
            block, kind, facets, text
        """
        fitted = {label: posterior.model for label, posterior in self._chosen().items()}
        return audit_table(self.study, bind(self.spec, self.study, self.scale, fitted))

    def decomposition(self) -> pd.DataFrame:
        """Each term's share of the answers' variance: V_S / (Σ V_S + noise).

        V_S is the functional ANOVA component of the set of facets S. A scale's shares sum to one.

        Returns
        -------
        DataFrame
            scale, term, mean, lower, upper, and `moments`: the share by the method of moments,
            which needs no model. It is missing where the cells are too sparse for it.
        """
        return self._shares(by_term)

    def by_role(self) -> pd.DataFrame:
        """`decomposition`, with the facets of each role taken together."""
        return self._shares(by_role)

    def by_source(self) -> pd.DataFrame:
        """`decomposition` in the few groups that open the report. They do not overlap.

        `asking` has every term with a facet that is no model, idea or profile, and `profile` every
        other term with a profile. `confounded` has facets of several roles that cannot be told
        apart, and `model` includes model:idea. Then come `idea` and what is left over.
        """
        return self._shares(by_source)

    def total_effects(self) -> pd.DataFrame:
        """Like `decomposition`, but each row is a facet with all its interactions.

        These overlap. Without repeats they are lower bounds, since part is in the residual.
        """
        return self._shares(by_total_effect)

    def way_of_asking(self) -> pd.DataFrame:
        """One row of `total_effects` for all the facets that are neither model nor idea."""
        return self._shares(by_way_of_asking)

    def generalised(self, sampled: Collection[str] = SAMPLED_ROLES) -> pd.DataFrame:
        """Shares over new levels of some facets, as in a random-effects ANOVA.

        Parameters
        ----------
        sampled
            The roles whose levels count as a random sample.

        Returns
        -------
        DataFrame
            scale, term, mean, lower, upper, sampled
        """
        known = {*SAMPLED_ROLES, *self.study.roles.values()}
        if unknown := set(sampled) - known:
            raise InputError(f"No role {listing(unknown)}. Give a list from {listing(known)}.")
        return self._table(lambda p: generalised_shares(p, sampled, self.seed))

    def per_model(self) -> pd.DataFrame:
        """What moves each model: each term's share of the variance of its own answers.

        Returns
        -------
        DataFrame
            scale, model, term, mean, lower, upper, variance
        """
        return self._table(lambda p: self._view(p, LevelView).per_model)

    def per_idea(self) -> pd.DataFrame:
        """Like `per_model`, for the answers to each `idea`."""
        return self._table(lambda p: self._view(p, LevelView).per_idea)

    def per_level(self) -> pd.DataFrame:
        """How far each level moves each option's probability, or the score, from the mean.

        Returns
        -------
        DataFrame
            scale, facet, level, option, mean, lower, upper
        """
        return self._table(lambda p: self._view(p, LevelView).per_level)

    def answered(self) -> pd.DataFrame:
        """`decomposition` of whether there is an answer at all; empty if over 99% have one."""
        return self._shares(by_term, answered=True)

    def checks(self) -> pd.DataFrame:
        """Posterior predictive checks: each model's statistics against replicated studies.

        Returns
        -------
        DataFrame
            scale, statistic, group (the model), observed, and the central 95% of the replicates
            from lower to upper. `inside` says whether it lies there. `points` is how far the model
            alone would misstate that LLM's `share`. A check has `passed` if it is inside, or if
            that is under one point.
        """
        return self._table(lambda p: self._view(p, CheckView))

    def prior_sensitivity(self) -> pd.DataFrame:
        """Whether each share depends on the priors, by power scaling (Kallioinen et al. 2024).

        Returns
        -------
        DataFrame
            scale, term, sensitivity, sensitive (over 0.05)
        """
        from stability.posterior import model_criticism  # ArviZ is slow to import

        return self._table(model_criticism.prior_sensitivity)

    def compare(
        self,
        subscale: str | None = None,
        *,
        option: object = None,
        measure: str | None = None,
        models: Collection[str] | None = None,
        baseline: Mapping[str, object] | None = None,
        fixed: Collection[str] = (),
    ) -> Comparison:
        """Models' scores, differences and ranks, counting the ways of asking as sampled.

        A score is the mean of the cells' means. Its error variance is Σ σ²_S / n_S over the sets S
        of sampled facets, from a random-effects ANOVA of that model or that difference.

        Parameters
        ----------
        subscale
            A subscale, an instrument or "instrument/subscale". By default, all ideas.
        option
            Compare the rate of this option, and not the score.
        measure
            "accuracy", the default if the study has a `target`, or "score".
        models
            Only these models.
        baseline
            Compare at these levels, as in ``{"profile": "self"}``.
        fixed
            Facets or roles whose levels are all that matter, and no sample.

        Returns
        -------
        Comparison
            With the tables `scores`, `differences`, `ranks` and `signs`.
        """
        at = {facet: as_label(level) for facet, level in (baseline or {}).items()}
        return Comparison(
            self._measurements(subscale, option, measure, models), _names(fixed), at, self.seed
        )

    def plan(
        self,
        subscale: str | None = None,
        *,
        option: object = None,
        measure: str | None = None,
        models: Collection[str] | None = None,
        fixed: Collection[str] = (),
        call_cost: float = 1.0,
        level_costs: Mapping[str, float] | None = None,
        levels: Mapping[str, int] | None = None,
        most: Mapping[str, int] | None = None,
        **goal: float | None,
    ) -> StudyPlan:
        """Take this study as a pilot, and design the next, by generalisability theory.

        Parameters
        ----------
        subscale, option, measure, models, fixed
            As in `compare`.
        call_cost, level_costs
            The cost of one call and, by facet, of each level beyond the pilot's.
        levels, most
            By facet or for "repeats": numbers that are settled, and upper limits.
        goal
            One of `margin`, `reliability`, `dependability` and `budget`. By default, the least
            margin at the pilot's cost.

        Returns
        -------
        StudyPlan
            With its `design` and the tables `designs`, `components` and `trade_off`.
        """
        return StudyPlan(
            self._measurements(subscale, option, measure, models),
            Goal(**goal),
            Costs(call_cost, level_costs or {}),
            fixed=_names(fixed),
            levels=levels or {},
            most=most or {},
            seed=self.seed,
        )

    def triage(self) -> pd.DataFrame:
        """For each idea, the chance that two answers of one model differ, and each cause's part.

        Numbers have no rows, since two of them nearly always differ. See `per_idea`.

        Returns
        -------
        DataFrame
            scale, idea, cause, mean, lower, upper
        """
        first = self._first_of_blocks
        none = pd.DataFrame(columns=TRIAGE_COLUMNS)
        return self._table(lambda p: self._view(p, TriageView) if p in first else none)

    def precompute(self) -> None:
        """Draw the cells once for all the tables, and not for each. Their numbers are the same."""
        wanted: dict[Views, list[tuple[BoundModel, ViewType]]] = defaultdict(list)
        for posterior in self._chosen().values():
            kinds: list[ViewType] = [LevelView, CheckView]
            if posterior in self._first_of_blocks:
                kinds.append(TriageView)
            wanted[self._views[posterior.model]] += [(posterior.model, kind) for kind in kinds]
        for views, own in wanted.items():
            views.compute(own)

    def posterior(self, scale: str | None = None) -> Posterior:
        """One scale's model and draws; by default the first."""
        if not self.posteriors:
            raise InputError("This study has nothing to decompose. See its audit, or fit_choices.")
        scale = scale or next(iter(self.posteriors))
        if scale not in self.posteriors:
            raise InputError(f"This fit has no scale {scale!r}; it has {listing(self.posteriors)}.")
        return self.posteriors[scale]

    def loo(self, scale: str | None = None) -> "ELPDData":
        """PSIS-LOO over the cells of one scale, by default the first, as ArviZ's `ELPDData`."""
        from stability.posterior import model_criticism

        posterior = self.posterior(scale)
        _warn_unless_converged({posterior.model.key.label: posterior}, stacklevel=3)
        return model_criticism.loo(posterior)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file with the study, the spec and every scale, for `load_fit`."""
        from stability.results.fit_file import save_fit

        save_fit(self, path)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        return f"<Fit of {self.study.provenance.name!r}: {', '.join(self.posteriors)}; {state}>"

    def _repr_html_(self) -> str:
        """Only what is stored with the draws, so that showing a fit computes nothing."""
        verdicts = [{"scale": label, **vars(own)} for label, own in self.diagnostics.items()]
        shares = {
            label: posterior.idata["posterior"]["share"].mean(["chain", "draw"]).to_series()
            for label, posterior in self.posteriors.items()
        }
        state = "converged" if self.converged else "NOT CONVERGED"
        return card(
            f"Fit of {self.study.provenance.name} with spec {self.spec.name}: {state}",
            pd.DataFrame(verdicts).round(3),
            (pd.concat(shares, axis=1) if shares else pd.DataFrame()).reset_index(),
            notes=["Posterior mean shares of the variance. decomposition() adds their intervals."],
        )

    def _chosen(self, answered: bool = False) -> dict[str, Posterior]:
        return {
            label: posterior
            for label, posterior in self.posteriors.items()
            if (posterior.model.key.scale == ANSWERED) == answered
        }

    def _measurements(
        self,
        subscale: str | None,
        option: object,
        measure: str | None,
        models: Collection[str] | None,
    ) -> Measurements:
        chosen = choose_measure(self.study, self._chosen(), subscale, option, measure)
        _warn_unless_converged({k: p for k, p in self._chosen().items() if p is chosen.posterior})
        return measurements_of(self.study, chosen, _names(models or ()) or None, self.seed)

    def _shares(
        self, grouped: Callable[[BoundModel], Grouping], answered: bool = False
    ) -> pd.DataFrame:
        chosen = self._chosen(answered)
        _warn_unless_converged(chosen)
        variances = {own.model: own.variances for own in chosen.values()}
        if not answered and (whole := self._pooled_categories):
            variances[whole.model] = whole.variances
        tables = {}
        for model in pooled_first(variances):
            moments = moment_components(model) if grouped is by_term else None
            tables[model.key.label] = share_table(variances[model], grouped(model), moments)
        return _by_scale(tables)

    @cached_property
    def _pooled_categories(self) -> PooledCategories | None:
        return pooled_categories(self.study, self.posteriors.values())

    def _view[R](self, posterior: Posterior, kind: ViewType[R]) -> R:
        return self._views[posterior.model][posterior.model, kind]

    @cached_property
    def _views(self) -> dict[BoundModel, Views]:
        posterior_of = {own.model: own for own in self.posteriors.values()}
        views: dict[BoundModel, Views] = {}
        for scales in by_posterior(posterior_of):
            views |= dict.fromkeys(scales, Views(posterior_of[scales[0]], self.seed))
        return views

    @property
    def _first_of_blocks(self) -> Collection[Posterior]:
        """Both scales of a block describe the same flips. The category scale comes first."""
        of_options = [p for p in self._chosen().values() if not p.model.of_numbers]
        return {p.model.cells.name: p for p in reversed(of_options)}.values()

    def _table(self, view: Callable[[Posterior], pd.DataFrame]) -> pd.DataFrame:
        _warn_unless_converged(chosen := self._chosen())
        return _by_scale({label: view(posterior) for label, posterior in chosen.items()})


def _by_scale(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    if not tables:
        return pd.DataFrame(columns=["scale", "term", "mean", "lower", "upper"])
    joined = pd.concat(tables, names=["scale"]).reset_index("scale").reset_index(drop=True)
    return joined.infer_objects()  # a block's empty view would leave numbers as objects


def _warn_unless_converged(posteriors: Mapping[str, Posterior], stacklevel: int = 4) -> None:
    if unconverged := [label for label, p in posteriors.items() if not p.diagnostics.converged]:
        message = f"{listing(unconverged)} has not converged. Fit again with a larger budget."
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)


def _names(given: Collection[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(map(as_label, given))
