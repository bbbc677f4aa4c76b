"""A G study with the models as objects of measurement, and the D study of any design."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import Self

import numpy as np
import pandas as pd

from stability.decisions.estimate import Z
from stability.decisions.run_noise import RunNoise
from stability.decisions.score_table import ScoreTable
from stability.decompose.random_effects import (
    components,
    error_variance,
    inverse_chi_squares,
    noise_error,
)
from stability.decompose.shares import NOISE
from stability.metrics.intervals import TAILS
from stability.metrics.run_dependence import RUN
from stability.study.names import MODEL

type Counts = Sequence[float] | np.ndarray  # levels of each facet, then repeats


@dataclass(frozen=True, eq=False)
class Components:
    """Variance components: `lattice` is (draw, model, *facets), and `noise` is within cells.

    `runs` (draw, *facets) is the noise that a run's answers share, by the facets in which they
    agree. Like `noise`, it is new at each repeat.
    """

    lattice: np.ndarray
    noise: np.ndarray
    runs: np.ndarray | None = None

    @property
    def between_models(self) -> np.ndarray:
        return self.lattice[:, 1].reshape(len(self.lattice), -1)[:, 0]

    def by_term(self) -> np.ndarray:
        """(draw, term): the lattice's terms, then the runs' as one, then the noise."""
        rows = len(self.noise)
        runs = np.zeros(rows) if self.runs is None else self.runs.reshape(rows, -1).sum(axis=1)
        return np.column_stack([self.lattice.reshape(rows, -1)[:, 1:], runs, self.noise])

    def relative_error(self, counts: Counts) -> np.ndarray:
        """σ²(δ): the error in models' ranks, from their interactions and from noise."""
        *levels, repeats = counts
        interactions = error_variance(self.lattice[:, 1], levels) - self.between_models
        runs = 0 if self.runs is None else error_variance(self.runs, levels) / repeats
        return interactions.clip(min=0) + self.noise / np.prod(counts, axis=0, dtype=float) + runs

    def absolute_error(self, counts: Counts) -> np.ndarray:
        """σ²(Δ): the error in their scores, which adds the effects that all models share."""
        *levels, _ = counts
        return self.relative_error(counts) + error_variance(self.lattice[:, 0], levels)

    def measures(self, counts: Counts) -> dict[str, np.ndarray]:
        signal = self.between_models
        relative, absolute = self.relative_error(counts), self.absolute_error(counts)
        return {
            "generalisability": signal / (signal + relative).clip(min=1e-300),
            "dependability": signal / (signal + absolute).clip(min=1e-300),
            "margin": Z * np.sqrt(absolute),
            "difference_margin": Z * np.sqrt(2 * relative),
        }


@dataclass(frozen=True, eq=False)
class GStudy:
    facets: list[str]
    estimate: Components  # the classical one, as a single row
    draws: Components
    several_models: bool

    @classmethod
    def of(cls, table: ScoreTable, separates_noise: bool, seed: int) -> Self:
        """Without repeats, noise stays in the highest interaction."""
        several = table.means.shape[1] > 1
        tables = table.means if several else table.means[:, 0]
        point, draws = components(tables, seed, robust=True)
        lattices = np.concatenate([[point], draws])
        if not several:
            lattices = np.stack([lattices, np.zeros(lattices.shape)], axis=1)
        # With nothing sampled, the noise is all the error there is, and only the fit shows it.
        noise, leaked = table.variances * (separates_noise or not table.facets)
        scale = np.random.default_rng(seed).lognormal(0, _noise_error(noise), len(lattices))
        scale[0] = 1
        # The cell means carry some noise, which is taken out of the components that hold it.
        highest: tuple = (slice(None), *(1,) * len(table.facets))
        carried, within = np.zeros(lattices[:, 0].shape), noise.mean() * scale
        carried[highest], runs = leaked.mean() * scale, None
        one_pass, of_mean = (own.mean() for own in table.variances)
        if table.runs and table.runs.freedom.any() and of_mean:
            carried = _run_components(table.runs, scale * (leaked.mean() > 0), seed)
            runs = carried * one_pass / of_mean
            within = runs[highest].copy()
            runs[highest] = 0
        lattices[:, int(several)] = (lattices[:, int(several)] - carried).clip(min=0)
        estimate, drawn = (
            Components(lattices[rows], within[rows], None if runs is None else runs[rows])
            for rows in (slice(1), slice(1, None))
        )
        return cls(list(table.facets), estimate, drawn, several)

    def components(self) -> pd.DataFrame:
        names = [MODEL, *self.facets]
        terms = [":".join(compress(names, has)) for has in product((0, 1), repeat=len(names))]
        point, draws = self.estimate.by_term(), self.draws.by_term()
        table = _summary("term", [*terms[1:], RUN, NOISE], point[0], draws)
        depths = [*(term.count(":") for term in terms[1:]), len(names), len(names)]
        order = np.argsort(depths, kind="stable")
        return table.iloc[order][draws.any(axis=0)[order]].reset_index(drop=True)

    def d_study(self, counts: Counts) -> pd.DataFrame:
        """One model has no rank and no difference, so only its `margin` is estimated."""
        point, draws = self.estimate.measures(counts), self.draws.measures(counts)
        names = list(point) if self.several_models else ["margin"]
        columns = (np.column_stack([own[name] for name in names]) for own in (point, draws))
        return _summary("measure", names, next(columns)[0], next(columns))


def _run_components(runs: RunNoise, scale: np.ndarray, seed: int) -> np.ndarray:
    """The estimate and draws (row, *facets) of the components of the noise in a model's entries.

    The highest is the noise of single entries, and `scale` has its uncertainty.
    """
    lattice = runs.covariances[runs.freedom > 0].mean(axis=0)
    for axis in range(lattice.ndim):
        lattice = np.diff(lattice, axis=axis, prepend=0)
    point = lattice.clip(min=0).ravel()
    inflation = inverse_chi_squares((runs.pooled_freedom,), seed + 3)
    rows = np.vstack([point, point * inflation])
    rows[:, -1] = point[-1] * scale
    rows[1:, 0] = runs.unseen(seed + 2, pooled=True)[0]
    return rows.reshape(-1, *lattice.shape)


def _noise_error(noise: np.ndarray) -> float:
    return noise_error(noise, {a: np.arange(noise.shape[a] + 1) for a in range(1, noise.ndim)})


def _summary(label: str, names: list[str], point: np.ndarray, draws: np.ndarray) -> pd.DataFrame:
    lower, upper = np.quantile(draws, TAILS, axis=0)
    limits = {"lower": np.minimum(lower, point), "upper": np.maximum(upper, point)}
    return pd.DataFrame({label: names, "estimate": point} | limits)
