"""Coordinates in which the posterior is close to round. None of this changes the posterior.

Points are rows of the sampler's vector, from several chains.

How the sampler steps, and what to change when a run shows that it should step otherwise.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stability.density.density import NO_WHITENING, Density
from stability.density.kernels.effects import spreads, unit_of_sd
from stability.density.kernels.log_posterior import Whitening
from stability.sampling.draws import TARGET_ESS, Diagnostics
from stability.sampling.nutpie_adapter import Evaluator

_SMALL_MODEL = 500  # parameters
_MAX_DEPTH = 8
_ENOUGH_TO_JUDGE, _TOO_MANY = 500, 2500  # draws per chain


@dataclass(frozen=True)
class Steps:
    """Each remedy is tried once, so a fit starts over at most twice."""

    small: bool  # small models are cheap and far from normal, so they step with more care
    careful: bool = False
    fixed_depth: int = 0

    @classmethod
    def for_size(cls, parameters: int) -> Self:
        return cls(small=parameters < _SMALL_MODEL)

    @property
    def patience(self) -> int:
        """How many times the shortest warm-up is taken."""
        return 2 if self.small or self.careful else 1

    @property
    def target_accept(self) -> float:
        usual, careful = (0.9, 0.98) if self.small else (0.8, 0.95)
        return careful if self.careful else usual

    @property
    def depths(self) -> tuple[int, int]:
        """A least depth with a different greatest one would break detailed balance in nutpie."""
        return self.fixed_depth, self.fixed_depth or _MAX_DEPTH

    @property
    def sd_boost(self) -> float:
        """The SDs mix slowest. Among many parameters, longer steps for so few cost little."""
        return 1 if self.small or self.careful else 1.7

    def must_change(self, verdict: Diagnostics) -> bool:
        return self._stalled(verdict) or self._diverged(verdict)

    def after(self, verdict: Diagnostics, steps_per_draw: float) -> Self:
        """Smaller steps after divergences, and more of them after a stall; else the same."""
        longer = min(_MAX_DEPTH, round(math.log2(steps_per_draw + 1)) + 3)
        return replace(
            self,
            careful=self.careful or self._diverged(verdict),
            fixed_depth=longer if self._stalled(verdict) else self.fixed_depth,
        )

    def _stalled(self, verdict: Diagnostics) -> bool:
        """Whether a few slow directions would take far more draws than longer trajectories."""
        needed = verdict.draws * TARGET_ESS / verdict.min_ess
        return not self.fixed_depth and verdict.draws >= _ENOUGH_TO_JUDGE and needed > _TOO_MANY

    def _diverged(self, verdict: Diagnostics) -> bool:
        excused = 0 if self.small else verdict.chains * max(verdict.draws, _ENOUGH_TO_JUDGE) / 1000
        return not self.careful and verdict.divergences > excused


_STEP = 1e-5  # of finite differences
_PRECISION_PER_CELL = 0.03  # a typical cell's information about a logit, until a pilot says more
_LEAST_CURVATURE = 0.5


def roughly_centred(density: Density) -> Density:
    """Centring for the pilot, from the number of cells behind each effect."""
    model = density.model
    rows = np.array([math.prod(effect.shape) / model.width for effect in model.effects])
    return _with_centring(density, _PRECISION_PER_CELL * len(model.cells) / rows.clip(min=1))


def recentred(
    density: Density, points: np.ndarray, precisions: np.ndarray
) -> tuple[Density, np.ndarray]:
    """Centring under which z keeps its spread when σ moves, and the points anew, unwhitened.

    That takes λ = 1/(posterior variance) - 1/σ². Where the points say little, as they do when σ is
    small, it is kept in check by the likelihood's mean curvature, which must be larger.
    """
    points, (chosen, matrix) = points.copy(), density.whitening
    points[:, chosen] = points[:, chosen] @ matrix
    layout = density.layout._replace(centring=np.empty(len(precisions)))
    for e, precision in enumerate(precisions):
        z = points[:, density.parameters_of(e)]
        sd, z_sd = np.array([spreads(theta, density.layout, e) for theta in points]).T
        variance = np.var(z * (sd / z_sd)[:, None], axis=0, ddof=1).mean()
        centring = np.clip(1 / variance - 1 / np.mean(sd**2), precision / 30, precision / 2)
        layout.centring[e] = centring
        z *= (np.sign(sd) * np.sqrt(1 + centring * sd**2) / z_sd)[:, None]
        if (at := layout.sd_at[e]) >= 0:
            points[:, at] = np.arcsinh(np.abs(sd) / unit_of_sd(layout, e))
    return replace(density, layout=layout, whitening=NO_WHITENING), points


def whitened(
    density: Density, points: np.ndarray, curvature: np.ndarray
) -> tuple[Density, np.ndarray]:
    """Whitening that undoes the curvature in the shared coordinates, and the points anew."""
    points, chosen = points.copy(), _shared_coordinates(density)
    sizes, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    root = np.sqrt(np.abs(sizes).clip(min=_LEAST_CURVATURE))
    points[:, chosen] = points[:, chosen] @ (directions * root) @ directions.T
    return replace(density, whitening=Whitening(chosen, directions / root @ directions.T)), points


def precisions_at(density: Density, position: np.ndarray, seed: int) -> np.ndarray:
    """The likelihood's mean curvature in each effect, probed along a random direction."""
    chosen, matrix = density.whitening
    theta, rng = position.copy(), np.random.default_rng(seed)
    theta[chosen] = matrix @ position[chosen]
    evaluate = Evaluator(replace(density, whitening=NO_WHITENING))
    gradient, precisions = evaluate(theta)[1], np.empty(len(density.model.effects))
    for e in range(len(precisions)):
        own, probe = density.parameters_of(e), np.zeros(density.size)
        probe[own] = rng.choice([-1, 1], own.stop - own.start)
        change = gradient - evaluate(theta + _STEP * probe)[1]
        sd, z_sd = spreads(theta, density.layout, e)
        precisions[e] = ((change * probe)[own].mean() / _STEP * z_sd**2 - 1) / sd**2
    return precisions


def curvature_at(density: Density, position: np.ndarray) -> np.ndarray:
    """Minus the Hessian in the shared coordinates."""
    evaluate, chosen = Evaluator(density), _shared_coordinates(density)
    gradient, moved = evaluate(position)[1], position.copy()
    curvature = np.empty((len(chosen), len(chosen)))
    for row, coordinate in zip(curvature, chosen, strict=True):
        moved[coordinate] += _STEP
        row[:] = (gradient[chosen] - evaluate(moved)[1][chosen]) / _STEP
        moved[coordinate] = position[coordinate]
    return curvature


def _with_centring(density: Density, centring: np.ndarray) -> Density:
    return replace(density, layout=density.layout._replace(centring=centring))


def _shared_coordinates(density: Density) -> np.ndarray:
    """The SDs, per-model parameters and smallest terms: as many as cost little beside the cells."""
    model, chosen = density.model, [np.arange(density.layout.bounds[0])]
    room = np.clip(math.sqrt(8 * len(model.cells)), 150, 400) - len(chosen[0])
    sizes = np.diff(density.layout.bounds)
    for e in sorted(range(len(sizes)), key=lambda e: (e < len(model.terms), sizes[e])):
        if sizes[e] <= room:
            chosen.append(np.r_[density.parameters_of(e)])
            room -= sizes[e]
    return np.concatenate(chosen)
