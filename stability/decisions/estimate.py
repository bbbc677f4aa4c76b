"""The mean over all levels of the sampled facets, estimated from the levels in a study."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from stability.decisions.score_table import ScoreTable
from stability.decompose import random_effects
from stability.metrics.intervals import TAIL, unseen_share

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
class Estimator:
    """Gives each model, and each difference of two, its own ANOVA, since sensitivities differ."""

    table: ScoreTable
    step: float
    seed: int
    _known: dict[tuple[int, int | None], Estimate] = field(default_factory=dict, init=False)

    def estimate(self, model: int, less: int | None = None) -> Estimate:
        if (model, less) not in self._known:
            self._known[model, less] = self._estimate(model, less, [self.table.counts])
        return self._known[model, less]

    def prediction(self, model: int, less: int | None, counts: list[int]) -> Estimate:
        """What a further study would find, with so many new levels of each facet."""
        return self._estimate(model, less, [self.table.counts, counts])

    def _estimate(self, model: int, less: int | None, studies: list[list[int]]) -> Estimate:
        tables, least = self.table.means[:, model], self._from_repeats[model]
        if less is not None:
            tables, least = tables - self.table.means[:, less], least + self._from_repeats[less]
        draws = random_effects.components(tables, self.seed)[1]
        least = least * np.prod(self.table.counts)  # of one entry
        variances = sum(
            np.maximum(random_effects.error_variance(draws, n), least / np.prod(n)) for n in studies
        )
        completions = tables.reshape(len(tables), -1).mean(axis=1)
        return Estimate(float(completions.mean()), variances + self._from_imputing(completions))

    @cached_property
    def _from_repeats(self) -> np.ndarray:
        """Each model's least error variance: that of asking again, or of a rare answer not seen."""
        overall = self.table.overall
        unseen = unseen_share(np.maximum(overall.sums[0], 1)) * self.step
        return np.maximum(overall.variances[1], (unseen / Z) ** 2)

    def _from_imputing(self, completions: np.ndarray) -> np.ndarray:
        """Rubin's rule, with the variance between imputations drawn like any other."""
        if (count := len(completions)) == 1:
            return np.zeros(1)
        inflation = random_effects.inverse_chi_squares((count - 1,), self.seed + 1)[:, 0]
        return (1 + 1 / count) * completions.var(ddof=1) * inflation
