"""A hierarchical model of which option each LLM chooses.

    P(option) = softmax(letter effect + features · β)
    β = σ × Student's t(4) for the preferences with two poles, of which a few may be very strong
    β = σ × Normal for the levels of any other preference, each with a σ of its own
    σ ~ Gamma(2, rate 1.5),   letter effects ~ Normal(0, 3)

Every LLM has its own β and letter effects. They share only σ, so that no LLM's estimate is
pulled towards another's. The prior of σ avoids zero, where a level that was seldom offered would
be declared neutral.

A scenario is one observation, whose outcome is the shares of the answers to it (a fractional
logit): repeats of a prompt mostly agree, and are no new scenarios. Nor are other orders of its
options: each has a row of its own, and the shares of a scenario's rows add up to one.
"""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import nutpie
import xarray as xr
from nutpie.compiled_pyfunc import from_pyfunc

from stability.sampling.draws import Diagnostics, diagnose
from stability.sampling.sample import until_converged

T_FREEDOM, FAMILY_RATE, LETTER_SD = 4, 1.5, 3.0
FIXED, TWO_POLES = -1, 0  # the families of the letter effects and of the heavy-tailed preferences

_CHAINS, _WARMUP, _FIRST_ROUND = 2, 300, 1200


@dataclass(frozen=True, eq=False)
class ChoiceModel:
    """`theta` holds standardised coefficients (column, LLM), then each family's log σ."""

    features: np.ndarray  # (option, scenario, column)
    available: np.ndarray  # (option, scenario)
    family: np.ndarray  # (column,): FIXED, TWO_POLES, or counting on from there
    shares: np.ndarray  # (option, scenario, LLM); all 0 where the LLM gave no answer
    active: np.ndarray  # (column, LLM); the other coefficients are 0

    @property
    def size(self) -> int:
        return self.active.size + self.family.max() + 1

    def coefficients(self, theta: np.ndarray) -> np.ndarray:
        """(column, LLM)."""
        z, log_sd = self._unpacked(theta)
        return z * self._scales(log_sd)

    def log_density(self, theta: np.ndarray) -> tuple[float, np.ndarray]:
        """Up to a constant, with its gradient."""
        z, log_sd = self._unpacked(theta)
        scales = self._scales(log_sd)
        beta = z * scales
        utility = (self._rows @ beta).reshape(self.shares.shape)
        barred = utility + self._barrier
        top = barred.max(axis=0)
        odds = np.exp(barred - top)
        total = odds.sum(axis=0)
        likelihood = np.vdot(self.shares, utility) - np.vdot(self._answered, top + np.log(total))
        residuals = self.shares - odds * (self._answered / total)
        pull = self._rows.T @ residuals.reshape(len(self._rows), -1)

        square, rated = z * z, FAMILY_RATE * np.exp(log_sd)
        student = (T_FREEDOM + 1) * np.log1p(square / T_FREEDOM)
        prior = (2 * log_sd - rated).sum() - np.where(self._heavy, student, square).sum() / 2
        precision = np.where(self._heavy, (T_FREEDOM + 1) / (T_FREEDOM + square), 1)
        by_z = pull * scales - precision * z
        by_log_sd = self._members @ (pull * beta).sum(axis=1) + 2 - rated
        return likelihood + prior, np.concatenate([by_z.ravel(), by_log_sd])

    def _unpacked(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return theta[: self.active.size].reshape(self.active.shape), theta[self.active.size :]

    def _scales(self, log_sd: np.ndarray) -> np.ndarray:
        return (
            np.where(self._pooled, np.exp(log_sd @ self._members)[:, None], LETTER_SD) * self.active
        )

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.ascontiguousarray(self.features.reshape(-1, len(self.family)))

    @cached_property
    def _barrier(self) -> np.ndarray:
        return np.where(self.available, 0, -np.inf)[..., None]

    @cached_property
    def _answered(self) -> np.ndarray:
        return self.shares.sum(axis=0)

    @cached_property
    def _pooled(self) -> np.ndarray:
        return (self.family != FIXED)[:, None]

    @cached_property
    def _heavy(self) -> np.ndarray:
        return (self.family == TWO_POLES)[:, None]

    @cached_property
    def _members(self) -> np.ndarray:
        return (self.family == np.arange(self.family.max() + 1)[:, None]).astype(float)


def sample_choices(model: ChoiceModel, *, seed: int, budget: int) -> tuple[np.ndarray, Diagnostics]:
    """Coefficients as (draw, column, LLM). Runs lengthen until one converges or spends `budget`."""
    compiled = from_pyfunc(
        model.size,
        lambda: np.errstate(all="ignore")(model.log_density),  # warm-up tries wild points
        lambda *_: lambda theta: {"beta": model.coefficients(theta).ravel()},
        [np.dtype(float)],
        [(model.active.size,)],
        ["beta"],
    )
    start, runs, target_accept = time.perf_counter(), [], 0.8

    def run(draws: int) -> Diagnostics:
        nonlocal target_accept
        # One core, as the chains would only wait for each other's turn in Python.
        trace = nutpie.sample(
            compiled, chains=_CHAINS, cores=1, tune=_WARMUP, draws=draws, seed=seed,
            target_accept=target_accept, progress_bar=False, save_warmup=False,
        )  # fmt: skip
        runs.append(trace["posterior"]["beta"].to_numpy())
        if divergences := int(trace["sample_stats"]["diverging"].sum()):
            target_accept = 0.95
        # The coefficients are what is reported, so they are held to the bar of shares.
        judged = xr.Dataset({"share": (["chain", "draw", "term"], runs[-1])})
        return diagnose(judged, divergences, time.perf_counter() - start)

    verdict = until_converged(run, _FIRST_ROUND, budget)
    return runs[-1].reshape(-1, *model.active.shape), verdict
