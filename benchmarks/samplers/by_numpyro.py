"""The default model, written by hand in NumPyro."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import NUTS, init_to_uniform

import stability as st
from benchmarks.processes import CORES
from benchmarks.runs import MOST_DRAWS, Run
from benchmarks.samplers.problem import SPEC, Problem
from stability.density.families import latent_scale

PRIORS = st.load_spec(SPEC).priors

numpyro.enable_x64()
numpyro.set_host_device_count(CORES)


class Sampler:
    """Each chain has a device and a thread, and takes one compiled NUTS iteration at a time."""

    note = ""

    def __init__(self, study: st.Study, scale: str, warmup: int) -> None:
        self.warmup = warmup
        bound = partial(model, Problem.of(study, scale))
        # Until it has a mass matrix, a full depth would spend the cap on the first iterations.
        self.kernel = NUTS(bound, init_strategy=init_to_uniform(radius=1), max_tree_depth=(6, 10))
        self.start = jax.jit(lambda key, form: self.kernel.init(key, warmup, model_args=(form,)))
        step = jax.jit(self._step)
        self.steps = [step.lower(state, False).compile() for state in self._starts(False, 0)]

    def sample(self, centred: bool, cap: float, seed: int) -> Run:
        def chain(step: jax.stages.Compiled, state: object) -> tuple[list[np.ndarray], list[float]]:
            draws, times = [], []
            while len(draws) < self.warmup + MOST_DRAWS and time.perf_counter() - began < cap:
                state, draw = step(state, centred)
                draws.append(np.asarray(draw))
                times.append(time.perf_counter() - began)
            return draws, times

        starts = jax.block_until_ready(self._starts(centred, seed))
        began = time.perf_counter()
        with ThreadPoolExecutor(CORES) as pool:
            made, times = zip(*pool.map(chain, self.steps, starts), strict=True)
        warm = [own[self.warmup - 1] for own in times if len(own) > self.warmup]
        seconds = max(own[-1] for own in times)
        return Run.of_chains(list(map(np.array, made)), self.warmup, seconds, warm)

    def _starts(self, centred: bool, seed: int) -> list[object]:
        keys = jax.random.split(jax.random.key(seed), CORES)
        return jax.device_put([self.start(key, centred) for key in keys], jax.devices())

    def _step(self, state: object, centred: bool) -> tuple[object, jax.Array]:
        state = self.kernel.sample(state, (centred,), {})
        values = self.kernel.postprocess_fn((centred,), {})(state.z)
        names = [n for n in values if n.endswith(" sd") or n in ("concentration", "within_scale")]
        return state, jnp.concatenate([values[name].ravel() for name in names])


def model(problem: Problem, centred: bool) -> None:
    if problem.ordinal:
        eta, options = numpyro.sample("intercept", dist.Normal(0, PRIORS.intercept_sd)), ()
    else:
        options = (problem.options,)
        eta = numpyro.sample("intercept", dist.ZeroSumNormal(PRIORS.intercept_sd, options))
    for term in problem.terms:
        table = _pooled(term.name, PRIORS.effect_sd, (*term.shape, *options), centred)
        eta = eta + table.reshape(-1, *options)[term.rows]
    (_ordinal if problem.ordinal else _multinomial)(problem, eta, centred)


def _pooled(
    name: str, scale: float, shape: tuple[int, ...], centred: bool, lead: tuple[int, ...] = ()
) -> jax.Array:
    sd = numpyro.sample(f"{name} sd", dist.HalfNormal(scale))
    inside = jnp.where(centred, sd, 1.0)
    table = dist.ZeroSumNormal(inside, shape).expand(lead).to_event(len(lead))
    return numpyro.sample(f"{name} z", table) * (sd / inside)


def _per_model(name: str, groups: int, centred: bool, *lead: int) -> jax.Array:
    prior = getattr(PRIORS, name)
    mean = numpyro.sample(f"{name} mean", dist.Normal(prior.mean, prior.sd).expand(lead).to_event())
    return mean[..., None] + _pooled(name, prior.spread, (groups,), centred, lead)


def _multinomial(problem: Problem, eta: jax.Array, centred: bool) -> None:
    counts = problem.counts
    if not problem.repeated:
        numpyro.factor("counts", (jax.nn.log_softmax(eta) * counts).sum())
        return
    kappa = jnp.exp(_per_model("concentration", problem.groups, centred))
    alpha = numpyro.deterministic("concentration", kappa)[problem.group, None] * jax.nn.softmax(eta)
    with numpyro.plate("cell", len(counts)):
        numpyro.sample("counts", dist.DirichletMultinomial(alpha, counts.sum(axis=1)), obs=counts)


def _ordinal(problem: Problem, eta: jax.Array, centred: bool) -> None:
    group, options = problem.group, problem.options
    gaps = jnp.exp(_per_model("gap", problem.groups, centred, options - 2))
    thresholds, borders, nodes = (
        gaps.T @ line.slope.T + line.offset
        for line in (
            f(options)
            for f in (
                latent_scale.thresholds,
                latent_scale.borders,
                latent_scale.nodes,
            )
        )
    )
    if not problem.repeated:
        chances = _intervals(thresholds[group] - eta[:, None])
        numpyro.factor("counts", jnp.log((chances * problem.counts).sum(axis=-1)).sum())
        return
    floor = latent_scale.MIN_VARIANCE_SHARE
    share = floor + (1 - 2 * floor) * jax.nn.sigmoid(_per_model("within", problem.groups, centred))
    within = numpyro.deterministic("within_scale", jnp.sqrt(share))
    kappa = jnp.exp(_per_model("concentration", problem.groups, centred)) / within
    kappa = numpyro.deterministic("concentration", kappa)
    cuts = (thresholds[:, None, :] - nodes[:, :, None]) / within[:, None, None]
    alpha = kappa[:, None, None] * _intervals(cuts)
    owner, counts, pattern = problem.patterns()
    repeats = dist.DirichletMultinomial(alpha[owner], counts.sum(axis=1)[:, None])
    evidence = jnp.exp(repeats.log_prob(counts[:, None]))
    at_node = _intervals((borders[group] - eta[:, None]) / jnp.sqrt(1 - share)[group, None])
    numpyro.factor("counts", jnp.log((at_node * evidence[pattern]).sum(axis=-1)).sum())


def _intervals(cuts: jax.Array) -> jax.Array:
    """The chance of a standard logistic between cuts, in a form that does not cancel in a tail."""
    below, above = jax.nn.sigmoid(cuts), jax.nn.sigmoid(-cuts)
    inner = below[..., 1:] * above[..., :-1] * -jnp.expm1(cuts[..., :-1] - cuts[..., 1:])
    return jnp.concatenate([below[..., :1], inner, above[..., -1:]], axis=-1)
