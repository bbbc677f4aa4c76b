"""The benchmark's hand-written peers sample our model, and its figures say what was measured."""

import numpy as np
import pytensor.tensor as pt
import pytest
from pymc.distributions.transforms import ZeroSumTransform
from pymc.model.transform.conditioning import remove_value_transforms

import stability as st
from benchmarks.runs import FEWEST_DRAWS, Run
from benchmarks.samplers import by_pymc
from benchmarks.samplers.problem import Problem


def log_density(model):
    plain = remove_value_transforms(model)
    return plain.compile_fn(plain.logp(), mode="FAST_COMPILE", on_unused_input="ignore")


def random_point(model, rng):
    point = {}
    for variable in model.free_RVs:
        value = rng.normal(0, 0.5, variable.type.shape)
        for axis in range(-variable.owner.op.ndim_supp, 0):
            value -= value.mean(axis, keepdims=True)
        point[variable.name] = np.exp(value) if variable.name.endswith(" sd") else value
    return point


def as_exported(point, problem):
    """`to_pymc` has the option first, and standardises the intercept and the means too."""
    priors, terms, exported = by_pymc.PRIORS, [term.name for term in problem.terms], {}
    for name, value in point.items():
        stem, _, kind = name.rpartition(" ")
        if kind == "sd":
            exported[name] = value
        elif kind == "intercept":
            exported["intercept z"] = value / priors.intercept_sd
        elif kind == "mean":
            exported[f"{name} z"] = (value - getattr(priors, stem).mean) / getattr(priors, stem).sd
        elif stem in terms:
            exported[f"{stem} effect z"] = value if problem.ordinal else np.moveaxis(value, -1, 0)
        elif stem == "gap":
            exported["gap deviation z"] = value @ zero_sum_basis(value.shape[-1])
        else:
            exported[f"{stem} deviation z"] = value
    return exported


def zero_sum_basis(size):
    return ZeroSumTransform.extend_axis(pt.eye(size - 1), 1).eval(mode="FAST_COMPILE").T


def as_centred(point):
    """The same tables, and the log of the volume that they gain."""
    centred, volume = dict(point), 0.0
    for name in (name for name in point if name.endswith(" z")):
        sd, shape = point[name[:-1] + "sd"], np.array(point[name].shape)
        free = shape[0] * (shape[1] - 1) if name == "gap z" else np.prod(shape - 1)
        centred[name], volume = sd * point[name], volume + free * np.log(sd)
    return centred, volume


@pytest.mark.parametrize("repeats", [1, 4])
@pytest.mark.parametrize("scale", ["category", "score"])
def test_peers_have_the_log_density_of_our_model(scale, repeats):
    study = st.simulate({"model": 3, "idea": 4, "profile": 2}, options=4, repeats=repeats).study
    problem, rng = Problem.of(study, scale), np.random.default_rng(1)
    model = by_pymc.build(problem)
    points = [random_point(model, rng) for _ in range(3)]
    ours, theirs = log_density(st.to_pymc("two-way", study, scale=scale)), log_density(model)
    expected = np.array([ours(as_exported(point, problem)) for point in points])

    def agrees(density, centred):
        moved = [as_centred(point) if centred else (point, 0) for point in points]
        values = np.array([density(point) + volume for point, volume in moved], float)
        return np.ptp(values - expected) < 1e-7

    assert agrees(theirs, centred=False)
    model.set_data("centred", np.array(1.0))
    assert agrees(log_density(model), centred=True)

    numpyro = pytest.importorskip("numpyro")
    import jax

    from benchmarks.samplers import by_numpyro

    @jax.jit
    def in_numpyro(point, centred):
        return numpyro.infer.util.log_density(by_numpyro.model, (problem, centred), {}, point)[0]

    for centred in (False, True):
        assert agrees(lambda point, centred=centred: in_numpyro(point, centred), centred)


def test_too_few_draws_give_a_bound_and_no_estimate():
    rng = np.random.default_rng(1)
    few = Run.of_chains([rng.normal(size=(n, 2)) for n in (110, 130)], 100, 10.0, [8.0, 9.0])
    assert (few.bounded, few.capped, few.ess, few.iterations) == (True, True, 40, 130)
    assert Run.of_chains([np.zeros((30, 2))] * 2, 100, 10.0, []).ess == 0


def test_a_chain_that_is_still_warming_up_costs_the_other_no_draws():
    chains = [np.random.default_rng(1).normal(size=(n, 2)) for n in (90, 100 + FEWEST_DRAWS)]
    run = Run.of_chains(chains, 100, 10.0, [8.0])
    assert run.draws.shape == (1, FEWEST_DRAWS, 2)
    assert not run.bounded
