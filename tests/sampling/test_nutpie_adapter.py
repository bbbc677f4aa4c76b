"""What the sampler's driver assumes of nutpie, and of predictions for several draws at once."""

from ctypes import CFUNCTYPE, c_double, c_void_p
from dataclasses import replace

import numba
import numpy as np
import pytest
from designs import crossed, model_of, random_study

import stability as st
from stability.density.density import Density
from stability.density.grid import Grid
from stability.density.prediction import Prediction, variances
from stability.sampling.draws import summarise
from stability.sampling.nutpie_adapter import Arguments, Evaluator, Tuning, run_nuts


def density_of(scale="category", repeats=(4,), **parts):
    cells = crossed(idea=5, model=3, profile=4).sample(frac=0.9, random_state=0)
    spec = st.load_spec("ordinal" if scale == "score" else "sensitivities")
    study = random_study(cells, options=4, repeats=repeats)
    return Density.of(model_of(study, scale, spec), **parts)


def test_a_stretch_keeps_the_scales_and_step_size_that_it_is_given():
    density = density_of()
    held = np.arange(density.size) % 2 == 0
    start = np.random.default_rng(0).normal(0, 0.3, density.size)
    tuning = Tuning(np.where(held, 1e-9, 1.0), step_size=0.05, depths=(3, 3))
    evaluate = Evaluator(density)
    stretch = run_nuts(evaluate, start, tuning, 30, seed=1)
    moved = np.abs(stretch.positions - start).max(axis=0)
    assert moved[held].max() < 1e-6 < 0.01 < moved[~held].min()
    np.testing.assert_allclose(stretch.statistics["step_size"], 0.05, rtol=0.1)  # with its jitter
    assert (stretch.statistics["n_steps"] == 7).all()
    assert stretch.statistics["mean_tree_accept"][0] > 0.5
    for position, gradient in zip(stretch.positions, stretch.gradients, strict=True):
        np.testing.assert_allclose(gradient, evaluate(position)[1], atol=1e-9)


def test_several_transitions_for_each_draw_thin_the_same_chain_and_keep_its_divergences():
    density = density_of()
    evaluate, start = Evaluator(density), np.full(density.size, 0.3)
    tuning = Tuning(np.ones(density.size), step_size=0.6)
    every = run_nuts(evaluate, start, tuning, 90, seed=1)
    thinned = run_nuts(evaluate, start, replace(tuning, transitions=3), 30, seed=1)
    np.testing.assert_array_equal(thinned.positions, every.positions[2::3])
    diverging = every.statistics["diverging"].reshape(30, 3).any(axis=1)
    assert diverging.any()
    np.testing.assert_array_equal(thinned.statistics["diverging"], diverging)


def test_a_density_of_several_parts_is_sampled_like_the_whole():
    whole, split = density_of(), density_of(cells_per_batch=20)
    start, tuning = np.full(whole.size, 0.1), Tuning(np.ones(whole.size), 0.05, depths=(2, 2))
    expected, found = (run_nuts(Evaluator(d, 2), start, tuning, 5, seed=1) for d in (whole, split))
    np.testing.assert_allclose(found.positions, expected.positions, atol=1e-9)


@pytest.mark.parametrize("scale", ["category", "score"])
@pytest.mark.parametrize("repeats", [[1], [4]])
def test_several_draws_at_once_say_what_each_says_alone(scale, repeats):
    density, rng = density_of(scale, repeats), np.random.default_rng(0)
    positions, grid = rng.normal(0, 0.7, (3, density.size)), Grid(density.model)
    singles, together = [density.draw(own) for own in positions], density.draw(positions)

    def mean(draw):
        return Prediction(density, draw, grid.places, rng).mean()

    np.testing.assert_allclose(mean(together), np.hstack([mean(draw) for draw in singles]))
    for name, values in summarise(density.family, together, np.zeros(3)).items():
        alone = [summarise(density.family, draw, 0.0)[name] for draw in singles]
        np.testing.assert_allclose(values, alone)

    # Cells' own effects are random, so their variances agree on average.
    many = variances(density, density.draw(np.tile(positions, (150, 1))), grid, rng)
    for found, draw in zip(many.reshape(150, 3, -1).swapaxes(0, 1), singles, strict=True):
        alone = np.array([variances(density, draw, grid, rng).ravel() for _ in range(150)])
        error = np.sqrt(2 * alone.var(axis=0) / 150)
        assert (np.abs(found.mean(axis=0) - alone.mean(axis=0)) <= 5 * error + 1e-12).all()


def test_arguments_reach_c_whole_however_many_there_are():
    arrays = tuple(np.full((1, 1, 1, 2), float(n)) for n in range(90))  # over 8 kB of structs
    arguments = Arguments(arrays)
    assert arguments._memory.nbytes > 8192

    @numba.cfunc(numba.float64(arguments.pointer_type))
    def last(pointer):
        return pointer[0][0][89][0, 0, 0, 1]

    assert CFUNCTYPE(c_double, c_void_p)(last.address)(arguments.address) == 89
