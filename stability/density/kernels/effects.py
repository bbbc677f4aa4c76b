"""From the sampler's vector to tables of effects, and the chain rule in the other direction.

The vector holds an x for each SD, and then a z for each free effect, which `centring` turns into
ε ~ Normal(0, 1). An effect is its mean plus d·ε, with

    d = g·σ,        σ = scale · asinh(sinh x · unit / scale).

Most effects have g = 1. An LLM's own deviations from a term have its sensitivity g, which is itself
made of effects. So there are two stages: the LLMs' parameters, and then the terms.

σ has a sign, which changes nothing and is dropped: its prior is normal, so |σ| is half-normal.
Between its unit and its prior's scale, σ is sampled like ln σ. Outside it is sampled like itself,
so a chain meets neither a long tail towards zero nor a steep wall where the prior ends.
All tables lie end to end in one flat array, followed by the sensitivities.
"""

import math
from typing import NamedTuple

import numpy as np

from stability.density.kernels.bends import Bends, bend, bend_slopes
from stability.density.kernels.centring import (
    DIAGONAL,
    EFFECT,
    EPSILON,
    ON_EFFECT,
    ON_Z,
    Rows,
    Tiling,
    Z,
    to_effects,
    to_slopes,
)
from stability.density.kernels.compile import kernel
from stability.density.kernels.constraints import reflect, rotate_options
from stability.density.kernels.simd import log

_LOG_NORMAL_CONSTANT = -0.5 * math.log(2 * math.pi)
_NEARLY_ZERO = 1e-100  # The centring divides by σ.

# What makes up a d: where its σ is among the SDs, and where its g is in the flat array, or -1.
SCALE = np.dtype([("sd_at", "i8"), ("sensitivity_at", "i8")])
STAGE = np.dtype(
    [
        (f"{bound}_{part}", "i8")
        for bound in ("first", "end")
        for part in ("parameter", "scale", "bundle", "reflection")
    ]
)

_at = np.uint64  # Loops vectorise only if their indices cannot be negative.


class ParameterLayout(NamedTuple):
    size: int  # of all the tables and the sensitivities together
    sd_scale: np.ndarray  # for each SD: the scale of its half-normal prior
    sd_unit: np.ndarray  # for each SD: about where the data and the prior say equally much
    fixed_sds: np.ndarray  # of the effects that are not pooled; they follow the other SDs
    means: np.ndarray  # of the first stage's effects
    stages: np.ndarray
    scales: np.ndarray
    bundles: np.ndarray
    tiling: Tiling
    bends: Bends  # of the first stage
    place: np.ndarray  # for each parameter: where it is in the planes of `Rows` ...
    slot: np.ndarray  # ... and in the flat array
    reflections: np.ndarray  # rows of (start, outer, stride, length, inner)
    sensitivities: tuple[int, int, int, int]  # where sharpness, deviations and results start; LLMs
    term_starts: np.ndarray  # of the tables whose options are polynomial contrasts, and the end
    directions: np.ndarray  # the reflections that give those contrasts


@kernel
def fill_effects(theta: np.ndarray, layout: ParameterLayout, rows: Rows, flat: np.ndarray) -> None:
    """Write every effect's table into `flat`."""
    for i in range(layout.size):
        flat[i] = 0
    planes, (sharpness, deviations, results, llms) = rows.planes, layout.sensitivities
    sds, pooled = np.empty(len(layout.sd_unit) + len(layout.fixed_sds)), len(layout.sd_unit)
    for at in range(len(sds)):
        if at < pooled:
            scale = layout.sd_scale[at]
            sds[at] = scale * math.asinh(math.sinh(theta[at]) * layout.sd_unit[at] / scale)
            sds[at] += _NEARLY_ZERO
        else:
            sds[at] = layout.fixed_sds[at - pooled]
    for number, stage in enumerate(layout.stages):
        first, end = _at(stage["first_parameter"]), _at(stage["end_parameter"])
        for i in range(stage["first_scale"], stage["end_scale"]):
            at = layout.scales[i]["sensitivity_at"]
            rows.scales[i] = sds[layout.scales[i]["sd_at"]] * (flat[at] if at >= 0 else 1.0)
        for i in range(first, end):
            planes[Z, layout.place[i]] = theta[i]
        if not (number or rows.inverse):
            bend(theta, layout.bends, layout.place, planes[Z])
        for b in range(stage["first_bundle"], stage["end_bundle"]):
            to_effects(layout.bundles[b], layout.tiling, rows)
        for i in range(first, end):
            flat[layout.slot[i]] = planes[EFFECT, layout.place[i]]
        for i in range(0 if number else len(layout.means)):
            flat[layout.slot[stage["first_parameter"] + i]] += layout.means[i]
        for r in range(stage["first_reflection"], stage["end_reflection"]):
            reflect(flat, layout.reflections[r])
        for i in range(0 if number else layout.size - results):
            flat[results + i] = math.exp(flat[sharpness + i % llms] + flat[deviations + i])
    rotate_options(flat, layout.term_starts, layout.directions, True)


@kernel
def add_prior(
    theta: np.ndarray, layout: ParameterLayout, rows: Rows, slopes: np.ndarray, gradient: np.ndarray
) -> float:
    """Return the log prior, and write the posterior's gradient. `rows` must be filled in.

    `slopes` are the likelihood's, on the tables and on the logs of the sensitivities.
    """
    rotate_options(slopes, layout.term_starts, layout.directions, False)
    planes, (sharpness, deviations, results, llms) = rows.planes, layout.sensitivities
    log_prior, on_log_sds = len(theta) * _LOG_NORMAL_CONSTANT, np.zeros(len(layout.sd_unit))
    for i in range(len(rows.on_log_scales)):
        rows.on_log_scales[i] = 0
    for i in range(planes.shape[1]):
        log_prior += log(planes[DIAGONAL, i]) - planes[EPSILON, i] * planes[EPSILON, i] / 2
    for number in range(len(layout.stages) - 1, -1, -1):
        stage = layout.stages[number]
        first, end = _at(stage["first_parameter"]), _at(stage["end_parameter"])
        for i in range(0 if number else layout.size - results):
            slopes[sharpness + i % llms] += slopes[results + i]
            slopes[deviations + i] = slopes[results + i]
        for r in range(stage["end_reflection"] - 1, stage["first_reflection"] - 1, -1):
            reflect(slopes, layout.reflections[r])
        for i in range(first, end):
            planes[ON_EFFECT, layout.place[i]] = slopes[layout.slot[i]]
        for b in range(stage["first_bundle"], stage["end_bundle"]):
            to_slopes(layout.bundles[b], layout.tiling, rows)
        for i in range(first, end):
            gradient[i] = planes[ON_Z, layout.place[i]]
        for i in range(stage["first_scale"], stage["end_scale"]):
            sd_at, g_at = layout.scales[i]["sd_at"], layout.scales[i]["sensitivity_at"]
            if sd_at < len(on_log_sds):
                on_log_sds[sd_at] += rows.on_log_scales[i]
            if g_at >= 0:
                slopes[g_at] += rows.on_log_scales[i]
    log_prior += bend_slopes(theta, layout.bends, layout.place, planes[ON_Z], gradient)
    for at, scale in enumerate(layout.sd_scale):
        ratio = layout.sd_unit[at] / scale
        relative = math.asinh(ratio * math.sinh(theta[at]))  # σ over its scale
        slope = ratio * math.cosh(theta[at]) / math.cosh(relative)
        log_prior += math.log(slope) - relative * relative / 2
        on_relative = on_log_sds[at] / relative if relative else 0.0  # The density is even in σ.
        gradient[at] = (on_relative - relative - math.tanh(relative)) * slope + math.tanh(theta[at])
    return log_prior
