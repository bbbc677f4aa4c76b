import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from designs import crossed, model_of, random_study, study_of
from scipy.special import softmax

import stability as st

EXAMPLES = Path(__file__).parents[2] / "examples"
TIGHT = st.Spec(priors=st.Priors(effect_sd=0.1, intercept_sd=0.1))


def test_the_default_spec_spells_out_the_default_priors():
    assert st.load_spec().priors == st.Priors()
    assert "HalfNormal(1.5)" in str(st.load_spec())
    with pytest.raises(dataclasses.FrozenInstanceError):
        st.load_spec().order = 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("oder = 1", "oder"),
        ("[priors]\neffect_sd = -1", "priors.effect_sd"),
        ("family = 'probit'", "multinomial"),
        ("order = ", "not TOML"),
    ],
)
def test_a_faulty_spec_file_names_its_fault(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(st.InputError, match=message):
        st.load_spec(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("profiles", "repeats", "add", "has_own_table"),
    [
        (100, 3, (), True),
        (101, 3, (), False),
        (101, 1, (), True),  # No cell effect could stand in for it.
        (101, 3, ("model:idea:profile",), True),
    ],
)
def test_the_cell_effect_stands_in_for_a_vast_own_table(profiles, repeats, add, has_own_table):
    cells = crossed(model=2, idea=5, perturbation=4, profile=profiles)
    model = model_of(random_study(cells, repeats=[repeats]), spec=st.Spec(add=add))
    names = {term.name for term in model.terms}
    assert ("model:idea:profile" in names) == has_own_table
    assert {"idea:profile", "model:profile", "model:idea:perturbation"} <= names


def test_a_term_outside_the_design_is_refused():
    with pytest.raises(st.InputError, match="model:idea:profile"):
        st.audit(random_study(crossed(model=2, idea=3)), st.load_spec("three-way"))


@pytest.mark.parametrize(
    ("name", "options", "repeats", "family"),
    [
        ("two-way", 3, 4, "dirichlet_multinomial"),
        ("main-effects", 3, 1, "multinomial"),
        ("binary-choice", 2, 4, "beta_binomial"),
        ("binary-choice", 2, 1, "binomial"),
        ("ordinal", 4, 1, "cumulative"),
    ],
)
def test_bambi_builds_the_nearest_model_and_says_what_differs(name, options, repeats, family):
    study = random_study(crossed(model=2, idea=4, profile=3), options=options, repeats=[repeats])
    with pytest.warns(UserWarning, match="not zero-sum"):
        model = st.to_bambi(st.load_spec(name), study)
    assert model.family.name == family
    model.build()
    assert any("by_idea" in variable.name for variable in model.backend.model.free_RVs)


def test_bambi_refuses_what_it_cannot_express():
    with pytest.raises(st.InputError, match="to_pymc"):
        st.to_bambi(st.load_spec("ordinal"), random_study(crossed(model=2, idea=4)))


def test_a_covariate_added_in_pymc_is_recovered_and_decomposed():
    example = runpy.run_path(str(EXAMPLES / "covariate.py"))
    slope = example["trace"]["posterior"]["slope"].sel(option="yes")
    assert slope.quantile(0.005) < example["TRUE_SLOPE"] < slope.quantile(0.995)
    assert slope.quantile(0.005) > 0
    theirs = example["shares"].set_index("term")
    ours = st.fit(example["study"], progress=False).decomposition().set_index("term")
    np.testing.assert_allclose(theirs["mean"], ours["mean"], atol=0.02)


def interacting_study(concentration, repeats):
    """Made without `simulate`, so that the answers stay the same if its use of chance changes."""
    rng = np.random.default_rng(0)
    sds = {(3, 6, 1): 1.5, (3, 1, 8): 0.7, (1, 6, 8): 0.7}
    mean = softmax(sum(rng.normal(0, sd, (*shape, 3)) for shape, sd in sds.items()), axis=-1)
    p = [rng.dirichlet(concentration * own) for own in mean.reshape(-1, 3)]
    return study_of(crossed(model=3, idea=6, profile=8), rng.multinomial(repeats, p))


@pytest.fixture(scope="module")
def interacting():
    return interacting_study(concentration=5, repeats=20)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_prefers_the_spec_with_the_true_interaction(interacting):
    fits = {
        name: st.fit(interacting, st.load_spec(name), scale="category", progress=False)
        for name in ("main-effects", "two-way")
    }
    table = st.compare_specs(fits)
    assert table.index[0] == "two-way"
    assert -table["elpd_diff"].iloc[1] > 3 * table["dse"].iloc[1]
    other = st.fit(interacting.select(model="m0"), scale="category", progress=False)
    with pytest.raises(st.InputError, match="different answers"):
        st.compare_specs(fits | {"other": other})


def test_prior_checks_find_out_a_prior_at_odds_with_the_answers():
    study = interacting_study(concentration=1, repeats=5)
    assert st.prior_checks(st.Spec(), study)["passed"].all()
    assert not st.prior_checks(TIGHT, study)["passed"].all()


def test_power_scaling_finds_out_a_prior_at_odds_with_the_answers(interacting):
    usual, strained = (
        st.fit(interacting, spec, scale="category", progress=False).prior_sensitivity()
        for spec in (st.Spec(), TIGHT)
    )
    assert not usual["sensitive"].any()
    assert strained["sensitive"].any()


def test_a_spec_is_saved_as_toml_and_named_like_on_the_command_line(tmp_path):
    spec = st.Spec(name='my "own"', add=("a:b:c",), contrasts=False, priors=TIGHT.priors)
    spec.save(tmp_path / "spec.toml")
    assert st.load_spec(tmp_path / "spec.toml") == spec
    study = random_study(crossed(model=2, idea=3))
    assert st.audit(study, "two-way").equals(st.audit(study, st.load_spec("two-way")))


@pytest.mark.parametrize("spec", ["sensitivities", "ordinal"])
def test_pymc_draws_new_counts_and_probabilities(spec):
    cells = crossed(model=2, idea=3, elicitation=2)
    long = cells.loc[cells.index.repeat(3)].assign(answer=np.tile(range(3), 12), count=2)
    long["probability"] = np.where(long["elicitation"] == "e0", 1 / 3, np.nan)
    quick = {"random_seed": 0, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with st.to_pymc(spec, st.Study.from_frame(long), scale="score") as model:
        names = [variable.name for variable in model.free_RVs]
        prior = pm.sample_prior_predictive(5, var_names=names, **quick)["prior"].to_dataset()
        drawn = pm.sample_posterior_predictive(prior, progressbar=False, **quick)
    for name, total in [("counts", 6), ("probabilities", 1)]:
        values = drawn["posterior_predictive"][name].to_numpy()
        assert values.shape == (1, 5, 6, 3)
        np.testing.assert_allclose(values.sum(axis=-1), total, atol=1e-3)


def test_one_added_value_for_each_cell_needs_the_score_scale():
    study = random_study(crossed(model=2, idea=3))
    with pytest.raises(st.InputError, match=r"shape \(6,\).*needs \(6, 3\)"):
        st.to_pymc(st.Spec(), study, scale="category", extend=lambda cells: np.ones(len(cells)))
    model = st.to_pymc(st.Spec(), study, scale="score", extend=lambda cells: np.ones(len(cells)))
    np.testing.assert_allclose(model["offset"].eval(mode="FAST_COMPILE")[:, 0], [-1, 0, 1])
