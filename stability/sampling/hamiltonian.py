"""Hamiltonian Monte Carlo, with trajectories of random length and a three-stage integrator.

Warm-up makes the posterior nearly round, so there is little for NUTS to find out, and its search
for a U-turn costs about twice the gradients. With thousands of parameters, the integrator of
Calvo, Sanz-Alonso and Sanz-Serna (2021) goes up to twice as far as the leapfrog for each gradient.
Every trajectory ends in a Metropolis test, so the draws are of the exact posterior.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from stability.density.density import Density
from stability.density.kernels.compile import kernel
from stability.density.kernels.effects import add_prior, fill_effects
from stability.sampling import compile_ahead
from stability.sampling.evaluator import Evaluator
from stability.sampling.metric import Metric, drift, kick

_KICK = 0.391008575
_DRIFT = _KICK / (6 * _KICK - 1)
_KICKS = (0.5 - _KICK, _KICK, _KICK, 0.5 - _KICK)
_DRIFTS = (_DRIFT, 1 - 2 * _DRIFT, _DRIFT)

_DIVERGENT = 1000  # the error in energy from which a trajectory has diverged, as in Stan
_MOST_STEPS = 100

STATISTICS = ("diverging", "energy", "n_steps", "step_size", "acceptance_rate")


@dataclass(frozen=True, eq=False)
class Tuning:
    metric: Metric
    step_size: float
    length: float  # of a mean trajectory; a standard normal takes π/2 to forget where it was
    spread: float = 0.4  # by which a length may differ from that, as a fraction
    target_accept: float | None = None  # if given, the step size adapts to it, as warm-up may
    transitions: int = 1  # for each draw


class Stretch(NamedTuple):
    """One row for each draw."""

    positions: np.ndarray
    statistics: dict[str, np.ndarray]


@kernel
def _integrate(
    density: Any,
    data: int,
    position: np.ndarray,
    momentum: np.ndarray,
    gradient: np.ndarray,
    metric: Metric,
    step: float,
    steps: int,
) -> float:
    """Move along a trajectory in place, and return the log density at its end."""
    value = 0.0
    for _ in range(steps):
        for stage in range(len(_KICKS)):
            kick(momentum, gradient, metric, step * _KICKS[stage])
            if stage < len(_DRIFTS):
                drift(position, momentum, metric, step * _DRIFTS[stage])
                value = density(np.intp(position.ctypes.data), np.intp(gradient.ctypes.data), data)
            if not math.isfinite(value):
                return np.nan
    return value


def run_chain(
    density: Evaluator, start: np.ndarray, tuning: Tuning, draws: int, seed: int
) -> Stretch:
    rng, step_size, metric = np.random.default_rng(seed), tuning.step_size, tuning.metric
    position, (value, gradient) = start, density(start)
    positions = np.empty((draws, len(start)))
    records = np.empty((draws, tuning.transitions, len(STATISTICS)))
    for draw, transition in np.ndindex(records.shape[:2]):
        # Random lengths avoid resonance, and random steps let a chain leave a narrow place.
        length = tuning.length * (1 + tuning.spread * rng.uniform(-1, 1))
        steps = min(max(round(length / step_size), 1), _MOST_STEPS)
        step, momentum = step_size * rng.uniform(0.7, 1.1), metric.momentum(rng)
        energy = metric.kinetic_energy(momentum) - value
        end, end_gradient = position.copy(), gradient.copy()
        end_value = _integrate(
            density.function, density.data, end, momentum, end_gradient, metric, step, steps
        )
        if density.error:
            raise density.error
        with np.errstate(all="ignore"):
            error = np.nan_to_num(metric.kinetic_energy(momentum) - end_value - energy, nan=np.inf)
        acceptance = math.exp(-max(error, 0))
        if rng.random() < acceptance:
            position, value, gradient, energy = end, end_value, end_gradient, energy + error
        positions[draw] = position
        records[draw, transition] = error > _DIVERGENT, energy, 3 * steps, step_size, acceptance
        if tuning.target_accept:
            step_size *= math.exp((acceptance - tuning.target_accept) / math.sqrt(1 + draw))
    diverging, energies, gradients_used, step_sizes, acceptances = records.transpose(2, 0, 1)
    summaries = (
        *(diverging.any(axis=1), energies[:, -1], gradients_used.sum(axis=1).astype(int)),
        *(step_sizes[:, -1], acceptances.mean(axis=1)),
    )
    return Stretch(positions, dict(zip(STATISTICS, summaries, strict=True)))


def compile_for(density: Density) -> None:
    """Compile or load the sampler's kernels. The likelihood is last, as it may be under way."""
    start, rows, tables = np.ones(density.size), density.rows(), np.zeros(density.layout.size)
    fill_effects(start, density.layout, rows, tables)
    add_prior(start, density.layout, rows, tables, start.copy())
    compile_ahead.finish(density.model.family)
    run_chain(Evaluator(density), start, Tuning(Metric.diagonal(start), 1e-9, 0), draws=1, seed=0)
