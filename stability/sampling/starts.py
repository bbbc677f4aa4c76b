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

_ROUNDS, _STEPS = 4, 20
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
    centre = _climbed(density, centre, noise, scales * ~rough.multipliers)
    for _ in range(_ROUNDS - 1):
        better = recentred(density, [probe(density, centre + np.array([noise, -noise]))], 2)
        density, centre = better, moved(density, better, centre[None])[0]
        noise = rng.standard_normal(rough.size) * ~rough.multipliers
        centre = _climbed(density, centre, noise, scales)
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
) -> np.ndarray:
    evaluate = Evaluator(density)

    def loss(shift: np.ndarray) -> tuple[float, np.ndarray]:
        values, gradients = zip(
            *(evaluate(centre + scales * shift + e) for e in (noise, -noise)), strict=True
        )
        if not np.isfinite(sum(values)):  # The optimiser then tries a shorter step.
            return 1e38, np.zeros_like(shift)
        return -sum(values) / 2, -scales * sum(gradients) / 2

    limits = {"maxfun": _STEPS, "maxiter": _STEPS, "maxcor": 8, "ftol": 0}
    found = minimize(loss, np.zeros_like(centre), jac=True, method="L-BFGS-B", options=limits)
    return centre + scales * found.x
