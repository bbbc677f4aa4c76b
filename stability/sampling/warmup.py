"""From random positions to the posterior's bulk, with one tuning for all chains.

Warm-up alternates short runs with new coordinates, which are fitted to the points of all chains.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from stability._threads import threads
from stability.density.density import Density
from stability.sampling.chains import CHAINS, Chains
from stability.sampling.evaluator import Evaluator
from stability.sampling.hamiltonian import Stretch, Tuning
from stability.sampling.metric import Metric, fitted_metric
from stability.sampling.starts import starting_points
from stability.sampling.step_policy import StepPolicy
from stability.sampling.tuning import STEP, moved, probe, recentred
from stability.sampling.workers import CORES

_DRAWS = 8  # per chain in each run, times the steps' patience
_FEWEST_RUNS, _MOST_RUNS = 2, 8
_POINTS, _LAST_POINTS = 2, 4  # of each chain, from which coordinates are tuned
_STILL_MOVING = 2  # an SD's shift from one run to the next, over its spread
_FIRST_STEP, _MOST_LEAPS = 0.5, 3


def warmup_draws(steps: StepPolicy) -> int:
    """The fewest draws per chain that warm-up takes."""
    return steps.patience * (_FEWEST_RUNS + 1) * _DRAWS


def find_bulk(chains: Chains, steps: StepPolicy) -> Tuning:
    """Give the chains their first positions, and a first tuning."""
    seeded = [(chains.shared_density, chains.seed()) for _ in range(CHAINS)]
    points = _recentre(chains, np.array(chains.workers.map(starting_points, seeded)), steps)
    return Tuning(_metric(chains, points), _FIRST_STEP, steps.length, steps.spread)


def tune(chains: Chains, tuning: Tuning, steps: StepPolicy) -> Tuning:
    """Tune the coordinates and the mass matrix until the SDs stop drifting, and then the step."""
    tuning = replace(tuning, length=steps.length, target_accept=steps.target_accept)
    draws, before = steps.patience * _DRAWS, np.zeros(chains.density.sd_count)
    for runs in range(1, _MOST_RUNS + 1):
        tuning, points, _ = _run(chains, tuning, draws, steps.patience * _LAST_POINTS)
        sds = np.abs(chains.density.sds(points))
        shift, before = sds.mean(axis=(0, 1)) - before, sds.mean(axis=(0, 1))
        drifting = (np.abs(shift) > _STILL_MOVING * sds.std(axis=(0, 1))).any()
        still = runs >= _FEWEST_RUNS and not drifting
        points = _recentre(chains, points if still else points[:, -_POINTS:], steps)
        # A step that a poor metric forced down says nothing about the next one.
        step_size = max(tuning.step_size, _FIRST_STEP)
        tuning = replace(tuning, metric=_metric(chains, points), step_size=step_size)
        if still:
            break
    return replace(_with_step_size(chains, tuning, draws, steps.target_accept), target_accept=None)


def _with_step_size(chains: Chains, tuning: Tuning, draws: int, target: float) -> Tuning:
    """A step that is far too short grows slowly by itself, since no acceptance exceeds one."""
    for _ in range(_MOST_LEAPS):
        tuning, _, acceptance = _run(chains, tuning, draws, 0)
        too_safe = (1 - target) / max(1 - acceptance, (1 - target) / 30)
        if too_safe < 2:
            return tuning
        tuning = replace(tuning, step_size=tuning.step_size * too_safe**0.25)
    return _run(chains, tuning, draws, 0)[0]


def _run(
    chains: Chains, tuning: Tuning, draws: int, points: int
) -> tuple[Tuning, np.ndarray, float]:
    """The tuning with the step size that was reached, points (chain, point) up to the last, and
    the mean acceptance."""
    rows = np.linspace(draws - 1, draws // 2, points).round().astype(int)[::-1]
    found, step_sizes, acceptances = zip(*chains.advance(tuning, draws, _only, rows), strict=True)
    step_size = np.exp(np.log(step_sizes)[:, draws // 2 :].mean())
    return replace(tuning, step_size=float(step_size)), np.array(found), float(np.mean(acceptances))


def _only(
    density: Density, stretch: Stretch, rng: np.random.Generator, rows: np.ndarray
) -> tuple[np.ndarray, ...]:
    return stretch.positions[rows], *(
        stretch.statistics[n] for n in ("step_size", "acceptance_rate")
    )


def _recentre(chains: Chains, points: np.ndarray, steps: StepPolicy) -> np.ndarray:
    """Move the chains to better coordinates, and return the points in those."""
    workers, old = chains.workers, chains.shared_density
    probes = workers.map(probe, [(old, own) for own in points])
    chains.change_density(recentred(chains.density, probes, points[..., 0].size, steps.firmness))
    points = np.array(workers.map(moved, [(old, chains.shared_density, own) for own in points]))
    chains.positions = points[:, -1]
    return points


def _metric(chains: Chains, points: np.ndarray) -> Metric:
    density, evaluators = chains.density, [Evaluator(chains.density) for _ in points]
    with threads(CORES) as pool:
        each: Callable = pool.map if density.is_large else map
        gradients = np.array(list(each(_gradients, evaluators, points)))
        pooled = gradients.reshape(-1, density.size)

        def curvature_along(vector: np.ndarray) -> np.ndarray:
            nearby = each(_gradients, evaluators, points[:, -1:] + STEP * vector)
            return (gradients[:, -1].sum(axis=0) - np.sum(list(nearby), axis=(0, 1))) / (
                STEP * len(points)
            )

        # The centring gives the effects a scale of one, but knows less about what multiplies them.
        rough, scales = density.multipliers, np.ones(density.size)
        scales[rough] = 1 / np.sqrt(0.5 + np.square(pooled[:, rough]).mean(axis=0))
        rng = np.random.default_rng(chains.seed())
        return fitted_metric(scales, density.top_level, curvature_along, pooled, rng)


def _gradients(evaluate: Evaluator, points: np.ndarray) -> np.ndarray:
    return np.array([evaluate(point)[1] for point in points])
