"""From the sampler's vector to tables of effects, and the chain rule in the other direction.

The vector holds an x for each SD, and then the free parameters z, in segments that share an SD s.
A segment's effects are mean + s·ε, with ε ~ Normal(0, 1) and

    ε = q·z - c·S,    q = 1 / √(1 + λs²),    c = λ·g·s·q²,    s = g·σ,    σ = unit · sinh x.

Their distribution is the same for any λ. With λ near the data's precision about an effect, it is
non-centred where s is small and centred where s is large, so neither form's funnel arises.

Most segments have g = 1 and S = 0. An LLM's own deviations from a shared table S have its
sensitivity g. Their term c·S makes z follow the sum g·S + s·ε wherever the data fix that sum, so
that g and S can move without it.

σ has a sign, which changes nothing and is dropped: its prior is normal, so |σ| is half-normal.
A large σ is thus sampled like ln σ, but a negligible one has no long tail for a chain to stray in.
All tables lie end to end in one flat array, followed by the sensitivities.
"""

import math
from typing import NamedTuple

import numpy as np

from stability.density.kernels.compile import kernel
from stability.density.kernels.constraints import reflect, rotate_options

_LOG_NORMAL_CONSTANT = -0.5 * math.log(2 * math.pi)


class ParameterLayout(NamedTuple):
    size: int  # of all the tables and the sensitivities together
    sd_scale: np.ndarray  # for each SD: the scale of its half-normal prior
    sd_unit: np.ndarray  # for each SD: about where the data and the prior say equally much
    bounds: np.ndarray  # segment e has the parameters bounds[e] to bounds[e + 1]
    effect: np.ndarray  # for each segment, like the next six: the effect that it is part of
    sd_at: np.ndarray  # where its x is in the vector, or -1 if σ is fixed
    fixed_sd: np.ndarray
    mean: np.ndarray
    centring: np.ndarray  # λ
    sensitivity_at: np.ndarray  # where its g is in the flat array, or -1
    shared: np.ndarray  # the earlier segment that holds its S, or -1
    slot: np.ndarray  # for each parameter: its place in the flat array
    reflections: np.ndarray  # rows of (start, outer, stride, length, inner)
    # The effects behind the sensitivities are filled first, and all others second. A row has the
    # first segment and the end, and the same for the reflections.
    stages: np.ndarray
    sensitivities: np.ndarray  # where sharpness, deviations and their results start; the LLMs
    term_starts: np.ndarray  # of the tables whose options are polynomial contrasts, and the end
    directions: np.ndarray  # the reflections that give those contrasts


@kernel
def centring_factors(sd: float, sensitivity: float, centring: float) -> tuple[float, float]:
    """q and c."""
    q = 1 / np.sqrt(1 + centring * sd * sd)
    return q, centring * sensitivity * sd * q * q


@kernel
def scales_of(
    theta: np.ndarray, layout: ParameterLayout, flat: np.ndarray, e: int
) -> tuple[float, float]:
    """A segment's s, with its sign, and its g."""
    at, place = layout.sd_at[e], layout.sensitivity_at[e]
    sd = layout.sd_unit[at] * math.sinh(theta[at]) if at >= 0 else layout.fixed_sd[e]
    sensitivity = flat[place] if place >= 0 else 1.0
    return sd * sensitivity, sensitivity


@kernel
def _shared_table(
    theta: np.ndarray, layout: ParameterLayout, flat: np.ndarray, e: int
) -> tuple[int, float]:
    """Where the z of a segment's S start, and what turns them into S: zero if there is none."""
    shared = layout.shared[e]
    if shared < 0:
        return layout.bounds[e], 0.0
    sd = scales_of(theta, layout, flat, shared)[0]
    return layout.bounds[shared], sd * centring_factors(sd, 1.0, layout.centring[shared])[0]


@kernel
def fill_effects(theta: np.ndarray, layout: ParameterLayout, flat: np.ndarray) -> None:
    """Write every effect's table into `flat`."""
    flat[: layout.size] = 0
    sharpness, deviations, results, llms = layout.sensitivities
    for first, end, first_reflection, end_reflection in layout.stages:
        for e in range(first, end):
            own, mean = slice(layout.bounds[e], layout.bounds[e + 1]), layout.mean[e]
            sd, sensitivity = scales_of(theta, layout, flat, e)
            q, c = centring_factors(sd, sensitivity, layout.centring[e])
            start, stretch = _shared_table(theta, layout, flat, e)
            z, shared, slot = theta[own], theta[start:], layout.slot[own]
            for i in range(len(z)):
                flat[slot[i]] = mean + sd * q * z[i] - sd * c * stretch * shared[i]
        for reflection in layout.reflections[first_reflection:end_reflection]:
            reflect(flat, reflection)
        for i in range((layout.size - results) * (first > 0)):
            flat[results + i] = math.exp(flat[sharpness + i % llms] + flat[deviations + i])
    for t in range(len(layout.term_starts) - 1):
        table = flat[layout.term_starts[t] : layout.term_starts[t + 1]]
        rotate_options(table, layout.directions[::-1])


@kernel
def add_prior(
    theta: np.ndarray,
    layout: ParameterLayout,
    flat: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the log prior, and write the posterior's gradient.

    `slopes` are the likelihood's, on the tables and on the logs of the sensitivities.
    """
    for t in range(len(layout.term_starts) - 1):
        table = slopes[layout.term_starts[t] : layout.term_starts[t + 1]]
        rotate_options(table, layout.directions)
    gradient[: layout.bounds[0]], log_prior = 0.0, 0.0
    sharpness, deviations, results, llms = layout.sensitivities
    for first, end, first_reflection, end_reflection in layout.stages[::-1]:
        for i in range((layout.size - results) * (first > 0)):
            slopes[sharpness + i % llms] += slopes[results + i]
            slopes[deviations + i] = slopes[results + i]
        for reflection in layout.reflections[first_reflection:end_reflection][::-1]:
            reflect(slopes, reflection)
        parameters = slice(layout.bounds[first], layout.bounds[end])
        on_effects, slot = gradient[parameters], layout.slot[parameters]
        for i in range(len(slot)):
            on_effects[i] = slopes[slot[i]]
        for e in range(end - 1, first - 1, -1):
            log_prior += _add_segment(theta, layout, flat, slopes, gradient, e)
    for at, scale in enumerate(layout.sd_scale):
        sd = layout.sd_unit[at] * math.sinh(theta[at])
        jacobian = layout.sd_unit[at] * math.cosh(theta[at])
        log_prior += _LOG_NORMAL_CONSTANT + math.log(jacobian / scale) - (sd / scale) ** 2 / 2
        gradient[at] = jacobian * (gradient[at] - sd / scale**2) + math.tanh(theta[at])
    return log_prior


@kernel
def _add_segment(
    theta: np.ndarray,
    layout: ParameterLayout,
    flat: np.ndarray,
    slopes: np.ndarray,
    gradient: np.ndarray,
    e: int,
) -> float:
    """Turn the slopes on a segment's effects into those on its z, S, σ and ln g."""
    own, centring = slice(layout.bounds[e], layout.bounds[e + 1]), layout.centring[e]
    sd, sensitivity = scales_of(theta, layout, flat, e)
    q, c = centring_factors(sd, sensitivity, centring)
    start, stretch = _shared_table(theta, layout, flat, e)
    z, shared, d_z = theta[own], theta[start:], gradient[own]
    squares = d_sd = d_q = d_c = 0.0
    for i in range(len(z)):
        epsilon = q * z[i] - c * stretch * shared[i]
        d_epsilon = sd * d_z[i] - epsilon
        squares += epsilon * epsilon
        d_sd += d_z[i] * epsilon
        d_q += d_epsilon * z[i]
        d_c -= d_epsilon * stretch * shared[i]
        d_z[i] = d_epsilon * q
    if layout.shared[e] >= 0:
        d_shared = gradient[start:]
        for i in range(len(z)):
            d_shared[i] -= c / q * d_z[i]
    shrunk = centring * q * q
    d_sd += shrunk * (d_c * sensitivity * (1 - 2 * shrunk * sd * sd) - sd * (d_q * q + len(z)))
    if layout.sd_at[e] >= 0:
        gradient[layout.sd_at[e]] += sensitivity * d_sd
    if layout.sensitivity_at[e] >= 0:
        slopes[layout.sensitivity_at[e]] += sd * d_sd + c * d_c
    return len(z) * (_LOG_NORMAL_CONSTANT + math.log(q)) - squares / 2
