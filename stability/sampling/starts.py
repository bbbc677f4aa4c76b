"""Where each chain starts: its own way from a random position to the posterior's bulk.

A sampler takes hundreds of draws for that in a large study, and an optimiser a few dozen steps. The
peak of the posterior lies far from its bulk, however. So what is climbed is the mean log density of
two opposite random displacements, which makes this a rough variational fit.
"""

import numpy as np
from scipy.optimize import minimize

from stability.density.density import Density
from stability.sampling.evaluator import Evaluator
from stability.sampling.tuning import moved, probe, recentred

_FEWEST_ROUNDS, _MOST_ROUNDS, _STEPS = 3, 10, 20
_SMALL_GAIN = 0.1  # in the log density, for each parameter
_FIRST_SPREAD = 0.3  # of the displacements, while the coordinates are only a guess
_SENSITIVITY_SCALE = 0.5


def starting_points(rough: Density, seed: int) -> np.ndarray:
    """Two points near the bulk, in the coordinates of `rough`."""
    rng, density = np.random.default_rng(seed), rough
    centre = _random_position(rough, rng)
    scales = np.where(rough.multipliers, _SENSITIVITY_SCALE, 1.0)
    scales[: rough.sd_count] = 1 / np.sqrt(1 + rough.sum_by_sd(np.ones(rough.size)))
    # The SDs wait for one round, since they would collapse while the effects fit nothing yet.
    noise = _FIRST_SPREAD * rng.standard_normal(rough.size) * ~rough.multipliers
    centre, _ = _climbed(density, centre, noise, scales * ~rough.multipliers)
    for rounds in range(1, _MOST_ROUNDS + 1):
        better = recentred(density, [probe(density, centre + np.array([noise, -noise]))], 2)
        density, centre = better, moved(density, better, centre[None])[0]
        noise = rng.standard_normal(rough.size) * ~rough.multipliers
        centre, gain = _climbed(density, centre, noise, scales)
        if rounds >= _FEWEST_ROUNDS and gain < _SMALL_GAIN * rough.size:
            break
    return moved(density, rough, centre + np.array([noise, -noise]))


def _random_position(density: Density, rng: np.random.Generator) -> np.ndarray:
    """Small effects, SDs from 0.6 to 1.6, and a concentration near 1.

    From a large one, where the likelihood is nearly flat in it, a chain is slow to come back.
    """
    position = rng.uniform(-1, 1, density.size)
    x = position[: density.sd_count]
    x[:] = density.coordinates_of(np.exp(x / 2))
    for mean in density.family.llm_effects.get("concentration", [])[:1]:
        unit = np.zeros(density.size)
        density.by_effect(unit)[mean][...] = 1
        position -= unit * mean.mean / (density.draw(unit)[mean.name] - mean.mean)
    return position


def _climbed(
    density: Density, centre: np.ndarray, noise: np.ndarray, scales: np.ndarray
) -> tuple[np.ndarray, float]:
    """A better centre, and its gain in log density."""
    evaluate, losses = Evaluator(density), list[float]()

    def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(
            *(evaluate(centre + scales * shift + e) for e in (noise, -noise)), strict=True
        )
        if not np.isfinite(sum(values)):
            # The optimiser then tries a shorter step. After a vast loss, it would give up.
            return max(losses, default=0) + 1, np.zeros_like(shift)
        losses.append(-sum(values) / 2)
        return losses[-1], -scales * sum(gradients) / 2

    limits = {"maxfun": _STEPS, "maxiter": _STEPS, "maxcor": 8, "ftol": 0}
    found = minimize(loss, np.zeros_like(centre), jac=True, method="L-BFGS-B", options=limits)
    return centre + scales * found.x, losses[0] - min(losses) if losses else np.inf
