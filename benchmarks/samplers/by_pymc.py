"""The default model, written by hand in PyMC."""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

import stability as st
from benchmarks.runs import Run
from benchmarks.samplers import with_nutpie
from benchmarks.samplers.problem import SPEC, Problem
from stability.density.families import latent_scale

PRIORS = st.load_spec(SPEC).priors


class Sampler:
    note = ""

    def __init__(self, study: st.Study, scale: str, warmup: int) -> None:
        self.warmup = warmup
        model = build(Problem.of(study, scale))
        self.names = [name for name in model.named_vars if name.endswith(" sd")]
        self.names += [variable.name for variable in model.deterministics]
        self.compiled = nutpie.compile_pymc_model(model, var_names=self.names)

    def sample(self, centred: bool, cap: float, seed: int) -> Run:
        compiled = self.compiled.with_data(centred=np.array(float(centred)))
        return with_nutpie.sample(compiled, self.names, self.warmup, cap, seed)


def build(problem: Problem) -> pm.Model:
    """One graph serves both forms: `centred` moves a scalar SD from after a table to inside it."""
    with pm.Model() as model:
        pm.Data("centred", np.array(0.0))
        if problem.ordinal:
            eta, options = pm.Normal("intercept", 0, PRIORS.intercept_sd), ()
        else:
            options = (problem.options,)
            eta = pm.ZeroSumNormal("intercept", PRIORS.intercept_sd, shape=options)
        for term in problem.terms:
            shape = (*term.shape, *options)
            table = _pooled(term.name, PRIORS.effect_sd, shape, len(shape))
            eta = eta + table.reshape((-1, *options))[term.rows]
        (_ordinal if problem.ordinal else _multinomial)(problem, eta)
    return model


def _pooled(name: str, scale: float, shape: tuple[int, ...], zero_sum_axes: int) -> TensorVariable:
    sd, centred = pm.HalfNormal(f"{name} sd", scale), pm.modelcontext(None)["centred"]
    inside = centred * sd + (1 - centred)
    z = pm.ZeroSumNormal(f"{name} z", inside, shape=shape, n_zerosum_axes=zero_sum_axes)
    return z * (sd / inside)


def _per_model(name: str, groups: int, *lead: int) -> TensorVariable:
    prior = getattr(PRIORS, name)
    mean = pm.Normal(f"{name} mean", prior.mean, prior.sd, shape=lead)
    return mean[..., None] + _pooled(name, prior.spread, (*lead, groups), 1)


def _multinomial(problem: Problem, eta: TensorVariable) -> None:
    counts = problem.counts
    if not problem.repeated:
        chosen = pt.special.log_softmax(eta, axis=-1) * counts
        pm.Potential("counts", chosen.sum())
        return
    kappa = pm.Deterministic("concentration", pt.exp(_per_model("concentration", problem.groups)))
    alpha = kappa[problem.group, None] * pt.special.softmax(eta, axis=-1)
    pm.DirichletMultinomial("counts", n=counts.sum(axis=1), a=alpha, observed=counts)


def _ordinal(problem: Problem, eta: TensorVariable) -> None:
    group, options = problem.group, problem.options
    gaps = pt.exp(_per_model("gap", problem.groups, options - 2))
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
        pm.Potential("counts", pt.log((chances * problem.counts).sum(axis=-1)).sum())
        return
    floor = latent_scale.MIN_VARIANCE_SHARE
    share = floor + (1 - 2 * floor) * pt.sigmoid(_per_model("within", problem.groups))
    within = pm.Deterministic("within_scale", pt.sqrt(share))
    kappa = pt.exp(_per_model("concentration", problem.groups)) / within
    kappa = pm.Deterministic("concentration", kappa)
    cuts = (thresholds[:, None, :] - nodes[:, :, None]) / within[:, None, None]
    alpha = kappa[:, None, None] * _intervals(cuts)
    owner, counts, pattern = problem.patterns()
    repeats = pm.DirichletMultinomial.dist(counts.sum(axis=1)[:, None], alpha[owner])
    evidence = pt.exp(pm.logp(repeats, counts[:, None]))
    at_node = _intervals((borders[group] - eta[:, None]) / pt.sqrt(1 - share)[group, None])
    pm.Potential("counts", pt.log((at_node * evidence[pattern]).sum(axis=-1)).sum())


def _intervals(cuts: TensorVariable) -> TensorVariable:
    """The chance of a standard logistic between cuts, in a form that does not cancel in a tail."""
    below, above = pt.sigmoid(cuts), pt.sigmoid(-cuts)
    inner = below[..., 1:] * above[..., :-1] * -pt.expm1(cuts[..., :-1] - cuts[..., 1:])
    return pt.concatenate([below[..., :1], inner, above[..., -1:]], axis=-1)
