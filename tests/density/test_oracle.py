"""The hand-written kernel against the same model built from PyMC's own parts."""

import numpy as np
import pytensor.tensor as pt
import pytest
from designs import crossed, model_of, random_numbers, random_study, study_of
from pytensor.compile import Mode
from scipy.special import expit, softmax
from scipy.stats import dirichlet_multinomial, multinomial

import stability as st
from stability.density.density import Density
from stability.density.grid import Places
from stability.density.prediction import Prediction
from stability.sampling.evaluator import Evaluator
from stability.sampling.tuning import moved, probe, recentred, roughly_centred
from stability.spec.effects import Dimension

COUNTS = (1, 2, 5, 12, 13, 40, 1000)
UNOPTIMISED = Mode(linker="py", optimizer=None)  # quick to compile, and just what the graph says


def patchy(seed, **levels):
    return crossed(**levels).sample(frac=0.85, random_state=seed)


def nested():
    cells = patchy(1, model=2, idea=7, profile=3)
    sizes = {"i0": "x", "i1": "x", "i2": "y", "i3": "y", "i4": "y", "i5": "y", "i6": "z"}
    return cells.assign(instrument=cells["idea"].map(sizes))


def sparse():
    pairs = crossed(idea=8, profile=12).iloc[np.arange(96) % 11 < 4]
    return crossed(model=2).merge(pairs, how="cross")


def with_probabilities():
    cells, rng = crossed(model=2, idea=4, elicitation=2), np.random.default_rng(0)
    p = rng.dirichlet(np.full(4, 0.15), len(cells)).round(5)
    long = cells.loc[cells.index.repeat(4)].assign(answer=np.tile(range(4), len(cells)))
    given = (long["elicitation"] == "e0").to_numpy()
    long["probability"] = np.where(given, p.ravel(), np.nan)
    long["count"] = rng.multinomial(20, p / p.sum(axis=1, keepdims=True)).ravel()
    return st.Study.from_frame(long, options=range(4))


def random_design(seed):
    rng = np.random.default_rng(seed)
    levels = dict(zip(["model", "idea", "profile"], rng.integers(2, 6, 3).tolist(), strict=True))
    return random_study(patchy(seed, **levels), options=rng.integers(3, 8), repeats=COUNTS)


def four_facets(**declared):
    cells = patchy(5, idea=3, model=2, perturbation=2, profile=5)
    return random_study(cells, options=5, repeats=COUNTS, **declared)


def families_of_models():
    cells = patchy(6, model=4, idea=4, profile=3)
    cells["family"] = np.where(cells["model"] < "m2", "x", "y")
    return random_study(cells, roles={"model": ["family", "model"]})


def sparse_with_own_tables():
    pairs = crossed(idea=6, profile=6).iloc[np.arange(36) % 5 < 2]
    return random_study(crossed(model=2, perturbation=4).merge(pairs, how="cross"), options=4)


CASES = {
    "own three-way tables": (four_facets, "score", "sensitivities"),
    "own tables, per idea": (
        lambda: four_facets(ordered=False, shared=False),
        "category",
        "sensitivities",
    ),
    "own tables, families": (families_of_models, "category", "sensitivities"),
    "own tables, sparse": (sparse_with_own_tables, "category", "sensitivities"),
    "own tables, nested": (lambda: random_study(nested(), repeats=[1]), "score", "sensitivities"),
    "own tables, nine models": (
        lambda: random_study(patchy(9, model=9, idea=11, profile=2), repeats=COUNTS),
        "category",
        "sensitivities",
    ),
    "own tables, many options": (
        lambda: random_study(patchy(10, model=2, idea=3, profile=2), options=15, repeats=COUNTS),
        "category",
        "sensitivities",
    ),
    "two-way": (lambda: random_design(0), "category", "two-way"),
    "main effects": (lambda: random_design(1), "category", "main-effects"),
    "ordinal": (lambda: random_design(2), "score", "ordinal"),
    "three-way": (
        lambda: random_study(patchy(3, model=2, idea=3, perturbation=2, profile=3), repeats=COUNTS),
        "category",
        "three-way",
    ),
    "binary, one model": (
        lambda: random_study(crossed(idea=4, profile=3), options=2, repeats=COUNTS),
        "category",
        "binary-choice",
    ),
    "nested, no repeats": (lambda: random_study(nested(), repeats=[1]), "category", "two-way"),
    "sparse ordinal, no repeats": (
        lambda: random_study(sparse(), options=5, repeats=[1]),
        "score",
        "two-way",
    ),
    "per idea": (
        lambda: random_study(patchy(4, model=3, idea=4, profile=2), ordered=False, shared=False),
        "category",
        "two-way",
    ),
    "numbers": (
        lambda: random_numbers(
            patchy(7, model=3, idea=4, elicitation=2, profile=3), repeats=COUNTS
        ),
        "score",
        "sensitivities",
    ),
    "numbers in strips, no repeats": (
        lambda: random_numbers(patchy(8, model=2, idea=23), repeats=[1]),
        "score",
        "two-way",
    ),
    "probabilities": (with_probabilities, "category", "main-effects"),
    "ordinal probabilities": (with_probabilities, "score", "main-effects"),
}


def pymc_point(density, theta):
    """Each ln σ and then each z, under PyMC's names; and where each is in the kernel's vector."""
    point = {name: np.array(at) for at, name in enumerate(density.family.sd_names)}
    point |= {f"{e.name} z": at for e, at in density.by_effect(np.arange(density.size)).items()}
    order = np.concatenate([own.ravel() for own in point.values()])
    return {name: np.array(theta[own]) for name, own in point.items()}, order


@pytest.mark.parametrize("case", CASES)
def test_density_and_gradient_equal_pymc(case):
    make, scale, name = CASES[case]
    study, spec = make(), st.load_spec(name)
    density = Density.of(model_of(study, scale, spec))
    oracle = st.to_pymc(spec, study, scale=scale)
    named, order = pymc_point(density, np.zeros(density.size))
    variables = [oracle[name] for name in named]
    assert len(variables) == len(oracle.free_RVs)
    values = [oracle.rvs_to_values[variable] for variable in variables]
    logp = pt.stack([factor.sum() for factor in oracle.logp(sum=False)]).sum()
    dlogp = pt.concatenate([g.ravel() for g in pt.grad(logp, values)])
    both = oracle.compile_fn([logp, dlogp], inputs=values, mode=UNOPTIMISED, point_fn=False)
    rng, sds = np.random.default_rng(0), density.sd_count
    ordinary = rng.normal(0, 0.5, density.size)
    # Sensitivities multiply the effects, and PyMC's softmax would underflow.
    spread = 0.7 if density.model.scaled_terms else 1.5
    large = np.append(np.full(sds, spread - 0.8), rng.normal(0, spread, density.size - sds))
    tiny_sds = np.append(np.full(sds, -15), rng.normal(0, 3, density.size - sds).clip(-3, 3))
    for theta in (ordinary, large, tiny_sds):
        expected, slopes = both(*pymc_point(density, theta)[0].values())
        # The kernel has σ = scale·x, of either sign, where PyMC has ln σ.
        x = np.exp(theta[:sds]) / density.layout.sd_scale
        value, gradient = Evaluator(density)(np.append(x, theta[sds:]))
        value += np.log(2 * x).sum()
        gradient[:sds] = gradient[:sds] * x + 1
        assert value + density.family.log_constants.sum() == pytest.approx(expected, rel=1e-8)
        np.testing.assert_allclose(
            gradient[order], slopes, rtol=1e-8, atol=1e-10 * np.abs(slopes).max()
        )


def parameters(density, theta, name):
    """A view of one effect's part of the vector."""
    return next(own for effect, own in density.by_effect(theta).items() if effect.name == name)


@pytest.mark.parametrize(
    "case",
    [f"own tables, {kind}" for kind in ("nested", "sparse", "nine models", "many options")]
    + ["ordinal", "per idea", "numbers"],
)
def test_centring_only_changes_coordinates(case):
    make, scale, name = CASES[case]
    plain = Density.of(model_of(make(), scale, st.load_spec(name)))
    thetas = np.random.default_rng(1).normal(0, 0.5, (4, plain.size))
    tuned = recentred(plain, [probe(plain, thetas)], len(thetas))
    positions = moved(plain, tuned, thetas)
    for name, table in plain.draw(thetas).items():
        np.testing.assert_allclose(tuned.draw(positions)[name], table, atol=1e-10)

    evaluate, position, steps = Evaluator(tuned), positions[0], 1e-5 * np.eye(plain.size)
    back = [moved(tuned, plain, position + h) for h in (steps, -steps, 0 * steps[:1])]
    log_jacobian = np.linalg.slogdet((back[0] - back[1]) / 2e-5)[1]
    value, gradient = evaluate(position)
    assert value == pytest.approx(Evaluator(plain)(back[2][0])[0] + log_jacobian, abs=1e-5)
    numeric = [(evaluate(position + h)[0] - evaluate(position - h)[0]) / 2e-5 for h in steps]
    np.testing.assert_allclose(gradient, numeric, rtol=1e-5, atol=1e-4)


def test_centring_makes_a_normal_posterior_round_at_sds_that_it_was_not_tuned_for():
    """One model gave far fewer answers to some ideas, which ties its tables to each other."""
    cells = crossed(model=3, idea=4, profile=3)
    cells = cells[(cells["model"] != "m0") | (cells["idea"] < "i2") | (cells["profile"] == "p0")]
    spec = st.Spec(drop=("idea:profile",))  # It has no own tables, and so is centred apart.
    plain = Density.of(model_of(random_numbers(cells, repeats=COUNTS), "score", spec))
    rng, tuned_at = np.random.default_rng(0), np.full(plain.size, 0.5)
    tuned = recentred(plain, [probe(plain, tuned_at[None])], 1)
    elsewhere = np.where(plain.multipliers, rng.uniform(0.1, 1.5, plain.size), tuned_at)
    for name in ("cell sd", "noise sd", "noise shift sd"):  # These set the likelihood's curvature.
        elsewhere[plain.family.sd_names.index(name)] = 0.5
    evaluate, position = Evaluator(tuned), moved(plain, tuned, elsewhere[None])[0]
    of_terms = np.setdiff1d(np.arange(plain.size), plain.top_level)
    steps = np.eye(plain.size)[of_terms]
    curvature = [(evaluate(position)[1] - evaluate(position + h)[1])[of_terms] for h in steps]
    np.testing.assert_allclose(curvature, np.eye(len(of_terms)), atol=1e-4)


def test_the_sign_of_an_sd_changes_nothing():
    density = roughly_centred(Density.of(model_of(random_design(6), spec=st.load_spec("two-way"))))
    point = np.random.default_rng(0).normal(size=density.size)
    flipped = point.copy()
    flipped[density.family.sd_names.index("idea sd")] *= -1
    parameters(density, flipped, "idea effect")[...] *= -1
    assert Evaluator(density)(flipped)[0] == pytest.approx(Evaluator(density)(point)[0])


@pytest.mark.parametrize("repeats", [1, 3])
def test_a_middle_answer_far_from_its_predictor_is_finite(repeats):
    """Thresholds (-1, 0, 1) and a predictor of -40."""
    counts = np.array([[0, 1, 0, 0], [0, 0, 1, 0]] * 2) * repeats
    study = study_of(crossed(idea=2, profile=2), counts)
    density = Density.of(model_of(study, "score", st.load_spec("two-way")))
    theta = np.zeros(density.size)
    parameters(density, theta, "intercept")[...] = -40 / 2
    parameters(density, theta, "gap mean")[...] = -0.5
    value, gradient = Evaluator(density)(theta)
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
    if repeats == 1:
        by_hand = np.log([expit(-39) - expit(-40), expit(-40) - expit(-41)] * 2)
        found = density.cell_log_likelihood(density.draw(theta))
        np.testing.assert_allclose(found, by_hand, rtol=1e-12)


def test_a_spec_without_cell_effect_is_a_plain_multinomial_of_counts():

    study = random_study(crossed(model=2, idea=3), repeats=COUNTS)
    density = Density.of(model_of(study, spec=st.Spec(cell_effect=False)))
    draw, cells = density.prior_draw(np.random.default_rng(0)), study.blocks[0]
    eta = draw["intercept"][:, None, None] + draw["model effect"][:, :, None]
    p = softmax(eta + draw["idea effect"][:, None, :], axis=0).reshape(3, -1).T
    expected = multinomial.logpmf(cells.counts, cells.sizes, p)
    np.testing.assert_allclose(density.cell_log_likelihood(draw), expected, rtol=1e-10)


def check_against_scipy(density, theta):
    model, draw, rng = density.model, density.draw(theta), np.random.default_rng(0)
    cells = model.cells
    mu = Prediction(density, draw, Places.observed(model), rng).mean().T
    if model.cell_effect:
        alpha = density.family.summaries(draw)["concentration"][model.llm, None] * mu
        expected = dirichlet_multinomial.logpmf(cells.counts, alpha, cells.sizes)
    else:
        expected = multinomial.logpmf(cells.counts, cells.sizes, mu)
    np.testing.assert_allclose(density.cell_log_likelihood(draw), expected, rtol=1e-8)


def wide_designs():
    """Long enough on one axis for strips, with gaps, nests and terms that share their runs."""
    five = crossed(model=2, idea=3, perturbation=7, profile=15, elicitation=5)
    in_nests = patchy(0, model=3, idea=16, profile=3)
    in_nests["instrument"] = in_nests["idea"].map(lambda idea: f"x{int(idea[1:]) // 6}")
    return [five.sample(frac=0.95, random_state=0), in_nests, crossed(profile=2, model=3, idea=900)]


@pytest.mark.parametrize("design", range(3))
@pytest.mark.parametrize("repeats", [[1], COUNTS])
def test_strips_give_the_likelihood_of_each_cell(design, repeats):
    density = Density.of(model_of(random_study(wide_designs()[design], repeats=repeats)))
    assert density.batches[0].data.runs.shape[1] > 1
    rng = np.random.default_rng(0)
    theta = rng.normal(0, 0.5, density.size)
    check_against_scipy(density, theta)
    evaluate = Evaluator(density)
    for h in 1e-6 * rng.standard_normal((3, density.size)):
        change = (evaluate(theta + h)[0] - evaluate(theta - h)[0]) / 2
        assert change == pytest.approx(evaluate(theta)[1] @ h, rel=1e-5)


@pytest.mark.parametrize("spec", ["sensitivities", "ordinal"])
@pytest.mark.parametrize("repeats", [[1], COUNTS])
def test_batches_add_up_to_the_whole_on_any_number_of_threads(spec, repeats):
    study = random_study(wide_designs()[1], options=4, repeats=repeats)
    model = model_of(study, "score", st.load_spec(spec))
    whole, split = Density.of(model), Density.of(model, cells_per_batch=25)
    assert len(split.batches) == 4
    theta = np.random.default_rng(0).normal(0, 0.5, whole.size)
    expected, alone, together = (
        np.append(*evaluate(theta))
        for evaluate in (Evaluator(whole), Evaluator(split), Evaluator(split, threads=3))
    )
    np.testing.assert_allclose(alone, expected, rtol=1e-10)
    np.testing.assert_array_equal(together, alone)
    draw = whole.draw(theta)
    np.testing.assert_allclose(split.cell_log_likelihood(draw), whole.cell_log_likelihood(draw))


@pytest.mark.parametrize("scale", ["category", "score"])
def test_an_absurd_concentration_is_refused_and_not_rounded_into_a_peak(scale):
    density = Density.of(model_of(random_design(0), scale, st.load_spec("two-way")))
    theta = np.zeros(density.size)
    parameters(density, theta, "concentration mean")[...] = 22
    assert np.isnan(Evaluator(density)(theta)[0])


@pytest.mark.parametrize("case", [name for name in CASES if "own" in name])
def test_predictions_give_the_likelihood_of_the_kernel(case):
    density = Density.of(model_of(CASES[case][0]()))
    assert density.model.scaled_terms
    check_against_scipy(density, np.random.default_rng(0).normal(0, 0.5, density.size))


def test_the_first_contrasts_are_linear_and_quadratic_in_the_scores():
    scores = np.array([0.0, 1, 2, 5, 10])
    basis = Dimension("option", range(5), scores=scores).basis
    np.testing.assert_allclose(basis.T @ basis, np.eye(4), atol=1e-12)
    products = np.vander(scores, 3, increasing=True).T @ basis
    np.testing.assert_allclose(np.triu(products), 0, atol=1e-10)
