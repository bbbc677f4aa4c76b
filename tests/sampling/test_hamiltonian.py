"""The sampler against posteriors that are known, and predictions for several draws at once."""

from ctypes import CFUNCTYPE, c_double, c_void_p
from dataclasses import replace

import numba
import numpy as np
import pytest
from designs import crossed, model_of, random_study
from scipy.special import digamma, polygamma

import stability as st
from stability.density.density import Density
from stability.density.grid import Grid
from stability.density.prediction import Prediction, variances
from stability.sampling.draws import summarise
from stability.sampling.evaluator import Arguments, Evaluator, LogDensity
from stability.sampling.hamiltonian import Tuning, run_chain
from stability.sampling.metric import Metric, fitted_metric


def density_of(scale="category", repeats=(4,), **parts):
    cells = crossed(idea=5, model=3, profile=4).sample(frac=0.9, random_state=0)
    spec = st.load_spec("ordinal" if scale == "score" else "sensitivities")
    study = random_study(cells, options=4, repeats=repeats)
    return Density.of(model_of(study, scale, spec), **parts)


class LogGammas(Evaluator):
    """Independent logs of Gamma variables, which are skewed and have known moments."""

    shapes, error, data = np.array([0.7, 2.0, 9.0]), None, 0

    def __init__(self):
        self._density, self.function = self.shapes, LogDensity(self._at)

    def _at(self, position, gradient, _):
        x, slopes = (np.frombuffer((c_double * 3).from_address(a)) for a in (position, gradient))
        slopes[:] = self.shapes - np.exp(x)
        return self.shapes @ x - np.exp(x).sum()


@pytest.mark.filterwarnings("ignore:overflow")
def test_draws_are_exact_even_with_coarse_steps_and_a_poor_metric():
    metric = Metric(
        np.array([1.5, 0.5, 0.6]),
        np.array([0, 1]),
        np.array([[1, 0.3], [0.3, 1]]),
        np.array([[0.6, 0, 0.8]]),
        np.array([1.7]),
    )
    stretch = run_chain(LogGammas(), np.zeros(3), Tuning(metric, 1.2, 3), 8000, seed=1)
    assert 0.3 < stretch.statistics["acceptance_rate"].mean() < 0.9
    standard = (stretch.positions - digamma(LogGammas.shapes)) / polygamma(
        1, LogGammas.shapes
    ) ** 0.5
    np.testing.assert_allclose(standard.mean(axis=0), 0, atol=0.07)
    np.testing.assert_allclose(standard.std(axis=0), 1, atol=0.07)


def test_the_metric_finds_a_wide_and_a_narrow_direction_among_many():
    rng = np.random.default_rng(0)
    axes, curvatures = np.linalg.qr(rng.normal(size=(200, 200)))[0], np.ones(200)
    curvatures[:2] = 0.04, 400
    precision = axes * curvatures @ axes.T
    gradients = rng.multivariate_normal(np.zeros(200), precision, 400)
    metric = fitted_metric(np.ones(200), np.arange(0), precision.dot, gradients, rng)
    order = np.argsort(-metric.widths)
    np.testing.assert_allclose(metric.widths[order], [5, 0.05], rtol=0.15)
    np.testing.assert_allclose(np.abs(metric.directions[order] @ axes[:, :2]), np.eye(2), atol=1e-3)


def test_the_block_of_the_metric_undoes_a_ridge():
    rng, precision, block = np.random.default_rng(0), np.eye(50), np.array([3, 20])
    precision[np.ix_(block, block)] = [[500, 499], [499, 500]]
    gradients = rng.multivariate_normal(np.zeros(50), precision, 400)
    metric = fitted_metric(np.ones(50), block, precision.dot, gradients, rng)
    rounded = metric.times_block(metric.times_block(precision).T)
    np.testing.assert_allclose(rounded, np.eye(50), atol=0.15)
    assert not len(metric.widths)


def test_several_transitions_for_each_draw_thin_the_same_chain_and_keep_its_divergences():
    density = density_of()
    evaluate, start = Evaluator(density), np.full(density.size, 0.3)
    tuning = Tuning(Metric.diagonal(np.ones(density.size)), step_size=1.2, length=5)
    every = run_chain(evaluate, start, tuning, 90, seed=1)
    thinned = run_chain(evaluate, start, replace(tuning, transitions=3), 30, seed=1)
    np.testing.assert_array_equal(thinned.positions, every.positions[2::3])
    diverging = every.statistics["diverging"].reshape(30, 3).any(axis=1)
    assert diverging.any()
    np.testing.assert_array_equal(thinned.statistics["diverging"], diverging)


def test_a_density_of_several_parts_is_sampled_like_the_whole():
    whole, split = density_of(), density_of(cells_per_batch=20)
    start, tuning = np.full(whole.size, 0.1), Tuning(Metric.diagonal(np.ones(whole.size)), 0.1, 0.2)
    expected, found = (run_chain(Evaluator(d, 2), start, tuning, 5, seed=1) for d in (whole, split))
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
