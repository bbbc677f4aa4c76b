"""From the sampler's vector to tables of effects, and the chain rule in the other direction.

The vector holds an x for each SD, and then a z for each free effect, which `centring` turns into
ε ~ Normal(0, 1). The effects come in segments that share an SD s, and are mean + s·ε, with

    s = g·σ,        σ = unit · sinh x.

Most segments have g = 1. An LLM's own deviations from a shared table S have its sensitivity g, and
g·S is the `known` part of the total that the answers bear on. So S, and g too, must be filled in
before them, which is why the segments are dealt with in stages.

The answers fix g·S far better than S. So a shared table is centred as k·S, where k is a weighted
geometric mean of the LLMs' g that warm-up chooses. Its s is then k·σ, and its effects are s·ε / k.

σ has a sign, which changes nothing and is dropped: its prior is normal, so |σ| is half-normal.
A large σ is thus sampled like ln σ, but a negligible one has no long tail for a chain to stray in.
All tables lie end to end in one flat array, followed by the sensitivities.
"""

import math
from typing import NamedTuple

import numpy as np

from stability.density.kernels.centring import (
    DIAGONAL,
    EPSILON,
    KNOWN,
    ON_EFFECT,
    ON_KNOWN,
    ON_LOG_SD,
    ON_Z,
    SD,
    Approximation,
    Rows,
    Z,
    to_effects,
    to_slopes,
)
from stability.density.kernels.compile import kernel
from stability.density.kernels.constraints import reflect, rotate_options
from stability.density.kernels.simd import log

_LOG_NORMAL_CONSTANT = -0.5 * math.log(2 * math.pi)

SEGMENT = np.dtype(
    [
        ("start", "i8"),  # in the vector
        ("length", "i8"),
        ("place", "i8"),  # in the planes of `Rows`
        ("shared", "i8"),  # the place of its S, or -1
        ("sd_at", "i8"),  # where its x is in the vector, or -1 if σ is fixed
        ("sensitivity_at", "i8"),  # where its g is in the flat array, or -1
        ("scaled_term", "i8"),  # whose k applies to it, or to its S; or -1
        ("fixed_sd", "f8"),
        ("mean", "f8"),
    ]
)
STAGE = np.dtype(
    [
        *((name, "i8") for name in ("first_segment", "end_segment")),
        *((name, "i8") for name in ("first_reflection", "end_reflection")),
        *((name, "i8") for name in ("first_effect", "width", "rows")),  # in the planes of `Rows`
        *(
            (name, "i8") for name in ("matrices", "entries")
        ),  # where they start, and each one's size
    ]
)
BEHIND_SENSITIVITIES = 2  # the number of stages that come before the sensitivities are known

_at = np.uint64  # Loops vectorise only if their indices cannot be negative.


class ParameterLayout(NamedTuple):
    size: int  # of all the tables and the sensitivities together
    sd_scale: np.ndarray  # for each SD: the scale of its half-normal prior
    sd_unit: np.ndarray  # for each SD: about where the data and the prior say equally much
    stages: np.ndarray
    segments: np.ndarray
    approximation: Approximation
    slot: np.ndarray  # for each parameter: its place in the flat array
    reflections: np.ndarray  # rows of (start, outer, stride, length, inner)
    sensitivities: tuple[int, int, int, int]  # where sharpness, deviations and results start; LLMs
    k_weights: np.ndarray  # (scaled term, LLM), and then a column for the constant in ln k
    term_starts: np.ndarray  # of the tables whose options are polynomial contrasts, and the end
    directions: np.ndarray  # the reflections that give those contrasts


@kernel
def _fill_sensitivities(layout: ParameterLayout, flat: np.ndarray, k: np.ndarray) -> None:
    sharpness, deviations, results, llms = layout.sensitivities
    for term, weights in enumerate(layout.k_weights):
        log_k = weights[llms]
        for m in range(llms):
            log_g = flat[sharpness + m] + flat[deviations + term * llms + m]
            flat[results + term * llms + m] = math.exp(log_g)
            log_k += weights[m] * log_g
        k[term] = math.exp(log_k)


@kernel
def fill_effects(theta: np.ndarray, layout: ParameterLayout, rows: Rows, flat: np.ndarray) -> None:
    """Write every effect's table into `flat`."""
    for i in range(layout.size):
        flat[i] = 0
    planes, k = rows.planes, rows.k
    k[-1] = 1
    for number, stage in enumerate(layout.stages):
        if number == BEHIND_SENSITIVITIES:
            _fill_sensitivities(layout, flat, k)
        segments = layout.segments[stage["first_segment"] : stage["end_segment"]]
        for segment in segments:
            at, start, place = segment["sd_at"], _at(segment["start"]), _at(segment["place"])
            sd = layout.sd_unit[at] * math.sinh(theta[at]) if at >= 0 else segment["fixed_sd"]
            of_own, of_shared = segment["sensitivity_at"], segment["scaled_term"]
            g = flat[of_own] if of_own >= 0 else k[of_shared]
            for i in range(_at(segment["length"])):
                planes[SD, place + i], planes[Z, place + i] = g * sd, theta[start + i]
            if segment["shared"] >= 0:
                shared, g = _at(segment["shared"]), g / k[of_shared]
                for i in range(_at(segment["length"])):
                    planes[KNOWN, place + i] = (
                        g * planes[SD, shared + i] * planes[EPSILON, shared + i]
                    )
        to_effects(stage, layout.approximation, rows)
        for segment in segments:
            start, place, mean = _at(segment["start"]), _at(segment["place"]), segment["mean"]
            over_k = 1 / k[segment["scaled_term"]] if segment["shared"] < 0 else 1.0
            for i in range(_at(segment["length"])):
                effect = planes[SD, place + i] * planes[EPSILON, place + i]
                flat[layout.slot[start + i]] = mean + effect * over_k
        for r in range(stage["first_reflection"], stage["end_reflection"]):
            reflect(flat, layout.reflections[r])
    rotate_options(flat, layout.term_starts, layout.directions, True)


@kernel
def add_prior(
    theta: np.ndarray,
    layout: ParameterLayout,
    rows: Rows,
    flat: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the log prior, and write the posterior's gradient.

    `slopes` are the likelihood's, on the tables and on the logs of the sensitivities.
    """
    rotate_options(slopes, layout.term_starts, layout.directions, False)
    planes, (sharpness, deviations, results, llms) = rows.planes, layout.sensitivities
    log_prior = len(theta) * _LOG_NORMAL_CONSTANT
    for at in range(len(layout.sd_scale)):
        gradient[at] = 0
    for i in range(planes.shape[1]):
        planes[ON_EFFECT, i] = 0
        log_prior += log(planes[DIAGONAL, i]) - planes[EPSILON, i] * planes[EPSILON, i] / 2
    for number in range(len(layout.stages) - 1, -1, -1):
        stage = layout.stages[number]
        for r in range(stage["end_reflection"] - 1, stage["first_reflection"] - 1, -1):
            reflect(slopes, layout.reflections[r])
        segments = layout.segments[stage["first_segment"] : stage["end_segment"]]
        for segment in segments:
            start, place = _at(segment["start"]), _at(segment["place"])
            over_k = 1 / rows.k[segment["scaled_term"]] if segment["shared"] < 0 else 1.0
            for i in range(_at(segment["length"])):
                planes[ON_EFFECT, place + i] += slopes[layout.slot[start + i]] * over_k
        to_slopes(stage, layout.approximation, rows)
        for segment in segments:
            _add_segment(segment, layout, rows, flat, slopes, gradient)
        if number == BEHIND_SENSITIVITIES:
            for i in range(layout.size - results):
                slopes[sharpness + i % llms] += slopes[results + i]
                slopes[deviations + i] = slopes[results + i]
    for at, scale in enumerate(layout.sd_scale):
        sd, tanh = layout.sd_unit[at] * math.sinh(theta[at]), math.tanh(theta[at])
        log_prior += math.log(layout.sd_unit[at] * math.cosh(theta[at]) / scale)
        log_prior -= (sd / scale) * (sd / scale) / 2
        on_log_sd = gradient[at] - (sd / scale) * (sd / scale)
        gradient[at] = on_log_sd / tanh + tanh if tanh else 0.0  # The density is even in σ.
    return log_prior


@kernel
def _add_segment(
    segment: np.void,
    layout: ParameterLayout,
    rows: Rows,
    flat: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Hand a segment's slopes on to its z, its ln σ, its S and its ln g."""
    planes, term, (_, _, results, llms) = rows.planes, segment["scaled_term"], layout.sensitivities
    start, place, on_log_sd = _at(segment["start"]), _at(segment["place"]), 0.0
    for i in range(_at(segment["length"])):
        gradient[start + i] = planes[ON_Z, place + i]
        on_log_sd += planes[ON_LOG_SD, place + i]
    if segment["sd_at"] >= 0:
        gradient[segment["sd_at"]] += on_log_sd
    at, on_log_g = segment["sensitivity_at"], on_log_sd
    if segment["shared"] >= 0:
        shared, g = _at(segment["shared"]), (flat[at] if at >= 0 else 1.0) / rows.k[term]
        for i in range(_at(segment["length"])):
            planes[ON_EFFECT, shared + i] += g * planes[ON_KNOWN, place + i]
            on_log_g += planes[KNOWN, place + i] * planes[ON_KNOWN, place + i]
    elif term >= 0:
        on_log_k = on_log_sd
        for i in range(place, place + _at(segment["length"])):
            on_log_k -= planes[SD, i] * planes[EPSILON, i] * planes[ON_EFFECT, i]
        for m in range(llms):
            slopes[results + term * llms + m] += layout.k_weights[term, m] * on_log_k
    if at >= 0:
        slopes[at] += on_log_g
