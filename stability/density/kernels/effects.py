"""From the sampler's vector to tables of effects, and the chain rule in the other direction.

The vector holds an x for each pooled effect, then every effect's free parameters z. An effect is

    mean + z·σ / √(1 + λσ²),    z ~ Normal(0, √(1 + λσ²)),    σ = unit · sinh x,

which has the same distribution for any λ. With λ near the data's precision about the effect, it is
non-centred where σ is small and centred where σ is large, so neither form's funnel arises.

σ has a sign, which changes nothing and is dropped: its prior is normal, so |σ| is half-normal.
A large σ is thus sampled like ln σ, but a negligible one has no long tail for a chain to stray in.
All tables lie end to end in one flat array.
"""

import math
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel

_LOG_NORMAL_CONSTANT = -0.5 * math.log(2 * math.pi)
_LONG = 16  # from here on, runs that lie side by side are worth reflecting together


class ParameterLayout(NamedTuple):
    size: int  # of all the tables together
    bounds: np.ndarray  # effect e has the parameters bounds[e] to bounds[e + 1]
    sd_at: np.ndarray  # where each effect's x is in the vector, or -1 if σ is fixed
    scale: np.ndarray  # per effect: σ itself, or the scale of its half-normal prior
    mean: np.ndarray  # per effect
    centring: np.ndarray  # per effect: λ
    slot: np.ndarray  # per parameter: its place in the flat array
    reflections: np.ndarray  # rows of (start, outer, stride, length, inner)


@kernel
def _reflect_side_by_side(run: np.ndarray, length: int, inner: int, root: float) -> None:
    last = run[(length - 1) * inner :]
    shift = root * last[:inner]
    for i in range(length):
        level = run[i * inner :]
        for j in range(inner):
            shift[j] += level[j]
    for j in range(inner):
        shift[j] /= length + root
        last[j] -= root * shift[j]
    for i in range(length):
        level = run[i * inner :]
        for j in range(inner):
            level[j] -= shift[j]


@kernel
def _reflect(flat: np.ndarray, reflection: np.ndarray) -> None:
    """Swap the last level of a run with the run's constant direction.

    This Householder reflection turns n - 1 free values and a zero into n that sum to zero, as
    PyMC's ZeroSumNormal does. It is its own transpose, so it also carries the gradient back.
    """
    start, outer, stride, length, inner = reflection
    root, last = math.sqrt(length), (length - 1) * inner
    if inner >= _LONG:
        for o in range(outer):
            _reflect_side_by_side(flat[start + o * stride :], length, inner, root)
        return
    for o in range(outer):
        for j in range(inner):
            first = np.uint64(start + o * stride + j)
            total = root * flat[first + np.uint64(last)]
            for i in range(length):
                total += flat[first + np.uint64(i * inner)]
            shift = total / (length + root)
            for i in range(length):
                flat[first + np.uint64(i * inner)] -= shift
            flat[first + np.uint64(last)] -= root * shift


@kernel
def unit_of_sd(layout: ParameterLayout, effect: int) -> float:
    """About the σ at which the data and the prior say equally much of the effect."""
    return 1 / math.sqrt(layout.centring[effect] + layout.scale[effect] ** -2)


@kernel
def spreads(theta: np.ndarray, layout: ParameterLayout, effect: int) -> tuple[float, float]:
    """An effect's σ, with its sign, and the prior SD of its z."""
    at = layout.sd_at[effect]
    sd = unit_of_sd(layout, effect) * math.sinh(theta[at]) if at >= 0 else layout.scale[effect]
    return sd, math.sqrt(1 + layout.centring[effect] * sd * sd)


@kernel
def fill_effects(theta: np.ndarray, layout: ParameterLayout, flat: np.ndarray) -> None:
    """Write every effect's table into `flat`."""
    flat[: layout.size] = 0
    for e in range(len(layout.scale)):
        own, (sd, z_sd) = slice(layout.bounds[e], layout.bounds[e + 1]), spreads(theta, layout, e)
        z, slot, mean, stretch = theta[own], layout.slot[own], layout.mean[e], sd / z_sd
        for i in range(len(z)):
            flat[slot[i]] = mean + stretch * z[i]
    for reflection in layout.reflections:
        _reflect(flat, reflection)


@kernel
def add_prior(
    theta: np.ndarray, layout: ParameterLayout, slopes: np.ndarray, gradient: np.ndarray
) -> float:
    """Return the log prior, and write the posterior's gradient given the slopes on the tables."""
    for reflection in layout.reflections[::-1]:
        _reflect(slopes, reflection)
    log_prior = 0.0
    for e in range(len(layout.scale)):
        own, (sd, z_sd) = slice(layout.bounds[e], layout.bounds[e + 1]), spreads(theta, layout, e)
        z, slot, d_z = theta[own], layout.slot[own], gradient[own]
        stretch, precision, squares, pull = sd / z_sd, z_sd**-2, 0.0, 0.0
        for i in range(len(z)):
            d_z[i] = slopes[slot[i]]
        for i in range(len(z)):
            squares += z[i] * z[i] * precision
            pull += d_z[i] * z[i]
            d_z[i] = d_z[i] * stretch - z[i] * precision
        log_prior += len(z) * (_LOG_NORMAL_CONSTANT - math.log(z_sd)) - squares / 2
        at, scale = layout.sd_at[e], layout.scale[e]
        if at >= 0:
            jacobian = unit_of_sd(layout, e) * math.cosh(theta[at])
            log_prior += _LOG_NORMAL_CONSTANT + math.log(jacobian / scale) - (sd / scale) ** 2 / 2
            through_z = precision * (pull / z_sd + layout.centring[e] * sd * (squares - len(z)))
            gradient[at] = jacobian * (through_z - sd / scale**2) + math.tanh(theta[at])
    return log_prior
