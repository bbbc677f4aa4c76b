"""The mean over all levels of the sampled facets, estimated from the levels in a study."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from stability.decisions.score_table import ScoreTable
from stability.decompose import anova, random_effects
from stability.errors import InputError, setting
from stability.metrics.intervals import TAIL, unseen_share

Z = float(ndtri(1 - TAIL))
MOST_FACETS = 7


def check_sampled(count: int) -> None:
    if count > MOST_FACETS:
        raise InputError(f"At most {MOST_FACETS} facets can be sampled. Use {setting('fixed')}.")


def error_variances(
    squares: np.ndarray, counts: Sequence[int], levels: Sequence[int], seed: int
) -> np.ndarray:
    """Draws (table, draw) of Σ σ²_S / n_S, the variance of a mean over so many `levels`.

    `squares` (table, set of facets) are the sums of squares per entry of tables of shape `counts`.
    A mean square's expectation is drawn as SS / χ²(df), and a negative σ²_S is set to zero.
    """
    freedom = anova.freedom(anova.crossed(counts))
    inflation = random_effects.inverse_chi_squares(tuple(freedom.flat), seed)
    total = np.zeros((len(squares), len(inflation)))
    for weights in _error_weights(tuple(counts), tuple(levels)):
        total += np.maximum(squares @ (inflation * weights).T, 0)
    return total


@lru_cache(maxsize=64)
def _error_weights(counts: tuple[int, ...], levels: tuple[int, ...]) -> np.ndarray:
    """Expected mean squares as a matrix: row S turns the sums of squares into σ²_S / n_S."""
    nests, size = anova.crossed(counts), 2 ** len(counts)
    components = unit = np.eye(size).reshape(size, *(2,) * len(counts))
    for axis in range(len(counts)):
        components = anova.enlarged(components, axis, nests, fraction=0)
    return (components.reshape(size, size) * random_effects.error_variance(unit, levels)).T[1:]


def margins(variances: np.ndarray) -> np.ndarray:
    """Half the width of the 95% interval of a normal whose variance has these draws (last axis)."""
    errors = np.sqrt(variances).clip(min=1e-15)
    margin = Z * errors.mean(axis=-1)
    # Newton's method. As a normal quantile, the tail is nearly a power of the margin.
    for _ in range(50):
        z = margin[..., None] / errors
        quantile = -ndtri(ndtr(-z).mean(axis=-1))
        power = (z * np.exp((quantile[..., None] ** 2 - z**2) / 2)).mean(axis=-1) / quantile
        step = np.log(Z / quantile) / power.clip(min=0.1)
        margin = margin * np.exp(step)
        if np.abs(step).max() < 1e-4:
            break
    return margin


@dataclass(frozen=True, eq=False)
class Estimate:
    """Normal about `value`, with an uncertain variance. With one facet that is Student's t."""

    value: float
    variances: np.ndarray  # posterior draws

    @cached_property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return float(margins(self.variances))

    @property
    def chance_positive(self) -> float:
        errors = np.sqrt(self.variances).clip(min=1e-15)
        return float(ndtr(np.round(self.value, 12) / errors).mean())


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
        runs = self._from_runs[model]
        if less is not None:
            tables, least = tables - self.table.means[:, less], least + self._from_repeats[less]
            runs = runs + self._from_runs[less]
        counts = tables.shape[1:]
        squares = anova.components(tables - tables.mean(), np.zeros(counts), anova.crossed(counts))
        squares = squares.reshape(1, -1) / len(tables)  # averaged over the imputations
        least = least * np.prod(counts)  # of one entry
        variances = sum(
            np.maximum(error_variances(squares, counts, n, self.seed)[0] + runs, least / np.prod(n))
            for n in studies
        )
        completions = tables.reshape(len(tables), -1).mean(axis=1)
        return Estimate(float(completions.mean()), variances + self._from_imputing(completions))

    @cached_property
    def _from_repeats(self) -> np.ndarray:
        """Each model's least error variance: that of asking again, or of a rare answer not seen."""
        overall = self.table.overall
        unseen = unseen_share(np.maximum(overall.sums[0], 1)) * self.step
        return np.maximum(overall.variances[1], (unseen / Z) ** 2)

    @cached_property
    def _from_runs(self) -> np.ndarray:
        if self.table.runs is None:
            return np.zeros(self.table.means.shape[1])
        return self.table.runs.unseen(self.seed + 2)

    def _from_imputing(self, completions: np.ndarray) -> np.ndarray:
        """Rubin's rule, with the variance between imputations drawn like any other."""
        if (count := len(completions)) == 1:
            return np.zeros(1)
        inflation = random_effects.inverse_chi_squares((count - 1,), self.seed + 1)[:, 0]
        return (1 + 1 / count) * completions.var(ddof=1) * inflation
