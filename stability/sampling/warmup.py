"""From random positions to the posterior's bulk, with one tuning for all chains.

Four chains' draws estimate it together, so each needs a quarter of the usual warm-up.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from stability.density.density import Density
from stability.sampling.chains import CHAINS, Chains
from stability.sampling.draws import stacked
from stability.sampling.nutpie_adapter import Evaluator, Stretch, Tuning
from stability.sampling.step_policy import StepPolicy
from stability.sampling.tuning import (
    curvature_at,
    precisions_at,
    recentred,
    slow_directions,
    whitened,
)

_PILOT, _SETTLING, _TRIAL, _TRIALS = 25, 20, 5, 2  # draws per chain, times the steps' patience
_LARGE_TERM = 250  # parameters; with fewer, a term's SD is too far from normal for long steps
_POINTS = 8  # of each chain, from which coordinates are tuned


def warmup_draws(steps: StepPolicy, *, first: bool) -> int:
    return steps.patience * (first * _PILOT + _PILOT + _SETTLING + (_TRIALS + 1) * _TRIAL)


def random_starts(density: Density, rng: np.random.Generator) -> np.ndarray:
    """Small effects, SDs from 0.6 to 1.6, and a concentration near 1.

    From a large one, where the likelihood is nearly flat in it, a chain is slow to come back.
    """
    starts = rng.uniform(-0.5, 0.5, (CHAINS, density.size))
    x = starts[:, : density.layout.bounds[0]]
    x[:] = np.arcsinh(np.exp(x) / density.layout.sd_unit)
    for mean in density.family.llm_effects.get("concentration", [])[:1]:
        segment = np.argmax(density.layout.effect == density.family.effects.index(mean))
        stretch = np.sqrt(density.layout.centring[segment] + mean.scale**-2)
        starts[:, density.parameters_of(int(segment))] -= mean.mean * stretch
    return starts


def find_bulk(chains: Chains, steps: StepPolicy) -> Tuning:
    """Take short steps in the SDs, which would collapse while the effects fit nothing yet."""
    density = chains.density
    scales = 1 / np.sqrt(np.abs(Evaluator(density)(chains.positions[0])[1]).clip(min=1))
    scales[: density.layout.bounds[0]] /= 30
    pilot = _pilot(chains, Tuning(scales, depths=(0, 4)), steps)
    return Tuning(_recentre(chains, pilot, whiten=False))


def tune(chains: Chains, tuning: Tuning, steps: StepPolicy) -> Tuning:
    """Tune the coordinates, then the scales, then the step size."""
    pilot = _pilot(chains, Tuning(tuning.scales, depths=(0, 5)), steps)
    scales = _recentre(chains, pilot, whiten=True)
    step_size = min(1.0, float(np.median(pilot.statistics["step_size"])))
    tuning = Tuning(scales, step_size, depths=(0, 5))
    tuning = _restepped(tuning, _run(chains, tuning, steps.patience * _TRIAL), steps)
    settling = _run(chains, tuning, steps.patience * _SETTLING, range(steps.patience * _SETTLING))
    tuning = replace(
        _restepped(tuning, settling, steps), scales=_scales(chains.density, settling, steps)
    )
    for _ in range(_TRIALS):
        tuning = _restepped(tuning, _run(chains, tuning, steps.patience * _TRIAL), steps)
    return replace(tuning, depths=steps.depths)


def _pilot(chains: Chains, tuning: Tuning, steps: StepPolicy) -> Stretch:
    draws = steps.patience * _PILOT
    return _run(chains, tuning, draws, np.linspace(draws // 2, draws - 1, _POINTS).astype(int))


def _only(density: Density, stretch: Stretch, rng: np.random.Generator, rows: list[int]) -> Stretch:
    return Stretch(stretch.positions[rows], stretch.gradients[rows], stretch.statistics)


def _run(chains: Chains, tuning: Tuning, draws: int, rows: Iterable[int] = ()) -> Stretch:
    """As (chain, draw, ...): the statistics of all draws, and the vectors of those in `rows`."""
    stretches = chains.advance(tuning, draws, _only, list(rows))
    positions, gradients, statistics = zip(*stretches, strict=True)
    return Stretch(np.array(positions), np.array(gradients), stacked([[own] for own in statistics]))


def _recentre(chains: Chains, pilot: Stretch, *, whiten: bool) -> np.ndarray:
    """Move the chains to better coordinates, and return rough scales for those."""
    workers = chains.workers
    probes = [(chains.shared_density, at, chains.seed()) for at in chains.positions]
    precisions = np.median(workers.map(precisions_at, probes), axis=0).clip(min=0)
    density, points = recentred(chains.density, _pooled(pilot.positions), precisions)
    if whiten:
        shared, spaced = workers.share(density), points[_POINTS // 2 - 1 :: _POINTS // 2]
        directions = slow_directions(density, points)
        curvatures = workers.map(curvature_at, [(shared, at, directions) for at in spaced])
        density, points = whitened(density, points, directions, np.mean(curvatures, axis=0))
    chains.move_to(density, points[_POINTS - 1 :: _POINTS])
    by_chain = [(chains.shared_density, own) for own in np.split(points, CHAINS)]
    return _matched_scales(points, np.vstack(workers.map(_gradients, by_chain)))


def _pooled(by_chain: np.ndarray) -> np.ndarray:
    return by_chain.reshape(-1, by_chain.shape[-1])


def _gradients(density: Density, points: np.ndarray) -> np.ndarray:
    evaluate = Evaluator(density)
    return np.array([evaluate(position)[1] for position in points])


def _matched_scales(positions: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """As in nutpie: the scales at which positions and gradients are equally spread."""
    return np.sqrt(positions.std(axis=0) / gradients.std(axis=0))


def _scales(density: Density, draws: Stretch, steps: StepPolicy) -> np.ndarray:
    scales = _matched_scales(_pooled(draws.positions), _pooled(draws.gradients))
    layout = density.layout
    parameters_of_sd = np.bincount(layout.sd_at + 1, np.diff(layout.bounds))[1:]
    of_large_terms = np.flatnonzero(parameters_of_sd >= _LARGE_TERM)
    scales[of_large_terms] *= steps.sd_boost
    return scales


def _restepped(tuning: Tuning, draws: Stretch, steps: StepPolicy) -> Tuning:
    """The acceptance rate at step size ε is about 2Φ(-cε²) (Beskos et al. 2013)."""
    assert tuning.step_size
    accepted = np.clip(draws.statistics["mean_tree_accept"].mean(), 0.01, 0.999)
    wanted = np.sqrt(ndtri(steps.target_accept / 2) / ndtri(accepted / 2))
    # Near instability it falls faster than that, so a step size grows with caution.
    factor = min(wanted, wanted**0.6, 1.4)
    return replace(tuning, step_size=float(tuning.step_size * factor))
