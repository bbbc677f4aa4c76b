"""Predictive checks: would the model produce answers like these?"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from stability.decompose.shares import Grouping, by_term, by_total_effect
from stability.density.families import family_of
from stability.density.grid import Grid
from stability.metrics.entropy import (
    Contrasts,
    agreement_of,
    contrasts_of,
    entropy,
    plug_in_consistency,
    plug_in_robustness,
)
from stability.metrics.intervals import TAILS
from stability.posterior.cell_draws import DrawnCells
from stability.spec.bound_model import BoundModel
from stability.study.names import IDEA, MODEL

CHECK_DRAWS = 200
MATTERS = 1.0  # percentage points of one of an LLM's shares

_FREQUENCY, _MEAN, _BETWEEN = "frequency of", "mean answer", "variance between cells"
_WITHIN = "within-cell score variance"

type Named = Iterator[tuple[str, np.ndarray]]  # each statistic's name, and its value for each model
type Once = Callable[[str, Callable[[], Any]], Any]  # as `DrawnCells.once`


def _afresh(key: str, compute: Callable[[], Any]) -> Any:
    return compute()


class _ReusedContrasts(Contrasts):
    """Sets that are added up for every replicate, and so repay the building of a matrix."""

    def total(self, per_cell: np.ndarray) -> np.ndarray:
        return self._matrix @ per_cell[: self._matrix.shape[1]]

    @cached_property
    def _matrix(self) -> csr_array:
        return csr_array((np.ones(len(self.members)), (self.set_of_member, self.members)))


class _ByModel:
    """Each model's mean over those of its units that are `counted`; NaN if it has none."""

    def __init__(
        self, model: BoundModel, group: np.ndarray, counted: np.ndarray | None = None
    ) -> None:
        units = np.arange(len(group)) if counted is None else np.flatnonzero(counted)
        shape = len(model.llm_names), len(group)
        self._matrix = csr_array((np.ones(len(units)), (group[units], units)), shape)
        sizes = self._matrix.sum(axis=1)
        self._sizes = np.where(sizes > 0, sizes, np.nan)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (self._matrix @ values).T / self._sizes


class Statistics:
    """What users care about, per model. Real and replicated answers get one plug-in formula."""

    def __init__(self, model: BoundModel) -> None:
        self.model, sizes = model, model.cells.sizes
        self._named = self._of_numbers if model.of_numbers else self._of_options
        self._all = _ByModel(model, model.llm)
        self._repeated = _ByModel(model, model.llm, sizes > 1)
        self._distributions = _ByModel(model, model.llm, sizes != 1)
        self._any_distribution = bool((sizes != 1).any())
        self._contrasts, self.facets = {}, {}  # the latter by the name of the facet's statistic
        measure = "robustness to" if model.separates_noise else "agreement across"
        measure = "variance across" if model.of_numbers else measure
        for factor in (nest[-1] for nest in model.design.axes):
            if {MODEL, IDEA} & set(factor.facets):
                continue
            if found := contrasts_of(model.cells.levels, factor.facets):
                by_model = _ByModel(model, model.llm[found.first_cell])
                self.facets[name := f"{measure} {factor.name}"] = factor.name
                self._contrasts[name] = (
                    _ReusedContrasts(found.members, found.sizes),
                    by_model,
                )
        observed = dict(self._named(family_of(model).answers.T, _afresh))
        labels = pd.MultiIndex.from_product(
            [list(observed), model.llm_names], names=["statistic", "group"]
        )
        values = pd.Series(np.concatenate(list(observed.values())), labels)
        self.observed, self._defined = values.dropna(), values.notna().to_numpy()

    def __call__(self, answers: np.ndarray, once: Once = _afresh) -> np.ndarray:
        """Of each cell's distribution (cell, coordinate), in the order of `observed`.

        Scales that are given the same answers can share the slow statistics through `once`.
        """
        return np.concatenate([values for _, values in self._named(answers, once)])[self._defined]

    def _of_numbers(self, answers: np.ndarray, once: Once) -> Named:
        means, variances = answers.T
        yield _MEAN, (overall := self._all(means))
        deviations = means - overall[self.model.llm]
        yield _BETWEEN, self._all(deviations**2)
        if self._any_distribution:
            yield _WITHIN, self._distributions(variances)
        for name, (contrasts, by_model) in self._contrasts.items():
            yield name, by_model(contrasts.mean(deviations**2) - contrasts.mean(deviations) ** 2)

    def _of_options(self, p: np.ndarray, once: Once) -> Named:
        within, across = once("statistics", partial(self._of_categories, p))
        yield from within.items()
        if self._any_distribution and (scores := self.model.scores) is not None:
            yield _WITHIN, self._distributions(p @ scores**2 - (p @ scores) ** 2)
        yield from across.items()

    def _of_categories(self, p: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The statistics that need no scores: those of single cells, and those across a facet."""
        model, across = self.model, {}
        names = (f"{_FREQUENCY} {option}" for option in model.cells.options.labels)
        within = dict(zip(names, self._all(p), strict=True))
        entropies = entropy(p) if self._any_distribution or model.separates_noise else None
        if self._any_distribution:
            within["unanimous cells"] = self._repeated(p == 1).sum(axis=0)
            within["consistency"] = self._distributions(plug_in_consistency(p, entropies=entropies))
        for name, (contrasts, by_model) in self._contrasts.items():
            if model.separates_noise:
                across[name] = by_model(plug_in_robustness(p, contrasts, entropies=entropies))
            else:
                across[name] = by_model(agreement_of(p, contrasts))
        return within, across


class CheckView:
    """The statistics of a new study for each draw, and how far any misfit moves an LLM's shares."""

    draws = CHECK_DRAWS

    def __init__(self, model: BoundModel, grid: Grid) -> None:
        self.model = model
        self.statistics = Statistics(model)
        self.llms = model.design.factor_of(MODEL)

    def read(self, drawn: DrawnCells) -> list[np.ndarray]:
        within_llms = drawn.measured(partial(drawn.components, within=self.llms), self.model.scores)
        return [self.statistics(drawn.replicate, drawn.once), *within_llms]

    def result(self, arrays: list[np.ndarray]) -> pd.DataFrame:
        table = check_table(self.statistics.observed, arrays[0])
        modelled, discrepancy = (np.atleast_2d(own.mean(axis=0)) for own in arrays[1:])
        by_facet, terms = (self._gaps(g, modelled, discrepancy) for g in (by_total_effect, by_term))
        rows = []
        for statistic, llm in self.statistics.observed.index:
            facet = self.statistics.facets.get(statistic)
            if facet in by_facet:
                gaps = by_facet.loc[llm, [facet]]
            elif facet or statistic.startswith((_FREQUENCY, _MEAN, _BETWEEN)):
                gaps = terms.loc[llm]
            else:  # The rest concern the spread within cells, which is the last term.
                gaps = terms.loc[llm].iloc[-1:]
            rows.append((gaps.abs().idxmax(), gaps.abs().max()) if len(gaps) else ("", 0.0))
        table[["share", "points"]] = pd.DataFrame(rows)
        inside = table.pop("passed")
        return table.assign(passed=inside | (table["points"] < MATTERS), inside=inside)

    def _gaps(
        self, grouped: Callable[..., Grouping], modelled: np.ndarray, discrepancy: np.ndarray
    ) -> pd.DataFrame:
        """In points, how far each LLM's shares by moments lie from those of the model alone."""
        grouping, model = grouped(self.model, self.llms), self.model
        gaps = np.nan_to_num(grouping.shares(modelled + discrepancy) - grouping.shares(modelled))
        level = (
            self.llms.level_at[model.design.positions[self.llms.axis]] if self.llms else model.llm
        )
        of_llms = level[np.unique(model.llm, return_index=True)[1]]
        return pd.DataFrame(100 * gaps[of_llms], model.llm_names, grouping.names)


def check_table(observed: pd.Series, replicated: np.ndarray) -> pd.DataFrame:
    """Whether each observed value lies in the central 95% of its replicates."""
    lower, upper = np.quantile(replicated, TAILS, axis=0)
    table = observed.rename("observed").reset_index().assign(lower=lower, upper=upper)
    rounding = 1e-12
    return table.assign(passed=table["observed"].between(lower - rounding, upper + rounding))
