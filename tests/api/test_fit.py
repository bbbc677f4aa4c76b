"""Real fits of small studies: what is estimated, and what must not matter."""

import arviz as az
import numpy as np
import pandas as pd
import pytest
from designs import crossed, random_study, shares_of, study_of
from shared_data import shared_file

import stability as st
from stability.decompose.shares import by_term
from stability.density import grid
from stability.density.prediction import variances

DESIGN = {"model": 3, "idea": 10, "profile": 4}
SDS = {
    "model": 0.8,
    "idea": 1.5,
    "profile": 0.5,
    "model:idea": 1,
    "model:profile": 0.3,
    "idea:profile": 0.5,
}


def fit(study, scale="category", **settings):
    found = st.fit(study, scale=scale, progress=False, **settings)
    assert found.converged
    return found


def uncorrected_shares(found, scale):
    posterior = found.posterior(scale)
    draws = posterior.idata["posterior"]
    shares = by_term(posterior.model).shares(draws["uncorrected_variance"].to_numpy())
    return draws["share"].copy(data=shares)


def assert_same_posterior(one, other, scale="category"):
    """Means within five Monte Carlo errors, whatever the effective sample sizes came to."""
    shares = [uncorrected_shares(found, scale) for found in (one, other)]
    gap = (shares[0].mean(["chain", "draw"]) - shares[1].mean(["chain", "draw"])).to_numpy()
    assert (abs(gap) <= 5 * np.hypot(*(az.mcse(share).to_numpy() for share in shares))).all()


def assert_recovers(found, truth):
    """On the posterior itself, since the correction would only make this easier."""
    for scale in found.posteriors:
        share = uncorrected_shares(found, scale)
        lower, upper = share.quantile([0.025, 0.975], ["chain", "draw"]).to_numpy()
        error = share.mean(["chain", "draw"]).to_series() - shares_of(truth, scale)["share"]
        assert (abs(error) < 0.9 * (upper - lower)).all()
        assert (upper - lower).max() < 0.2


@pytest.fixture(scope="module")
def simulation():
    return st.simulate(
        DESIGN, options=4, repeats=[2, 5, 30], missing=0.1, sd=SDS, concentration=3, seed=2
    )


@pytest.fixture(scope="module")
def fitted(simulation):
    return fit(simulation.study, "both")


def test_missing_and_unequal_cells_recover_the_truth(simulation, fitted):
    assert_recovers(fitted, simulation.truth)


def test_shares_sum_to_one_in_every_draw(fitted):
    for idata in fitted.idata.values():
        share = idata["posterior"]["share"]
        assert share.min() >= 0
        np.testing.assert_allclose(share.sum("term"), 1)
        assert {str(table.dtype) for table in idata["effects"].values()} == {"float32"}


def test_the_same_seed_gives_the_same_numbers_whatever_the_row_order(simulation, fitted):
    rows = simulation.study.answers.astype("str").sample(frac=1, random_state=0)
    again = fit(st.Study.from_frame(rows, options=range(1, 5)))
    pd.testing.assert_frame_equal(
        again.decomposition(), fitted.decomposition().query("scale == 'category'"), check_exact=True
    )


def test_relabelling_options_and_levels_changes_nothing(simulation):
    rows = simulation.study.answers.astype("str")
    nominal = fit(st.Study.from_frame(rows, ordered=False, shared=True))
    rows["answer"] = rows["answer"].map({"1": "w", "2": "z", "3": "x", "4": "y"}) + "!"
    for facet in DESIGN:
        rows[facet] = (20 - rows[facet].str.split().str[1].astype(int)).astype(str)
    assert_same_posterior(nominal, fit(st.Study.from_frame(rows)))


def test_per_idea_labels_can_be_permuted_within_an_idea(simulation):
    block, rng = simulation.study.blocks[0], np.random.default_rng(0)
    order = np.array([rng.permutation(4) for _ in range(10)])[block.levels["idea"].cat.codes]
    fits = [
        fit(study_of(block.levels, counts, ordered=False, shared=False))
        for counts in (block.counts, np.take_along_axis(block.counts, order, axis=1))
    ]
    assert list(fits[0].decomposition()["term"]) == ["model", "profile", "model:profile", "noise"]
    assert_same_posterior(*fits)


def test_reverse_keys_flip_scores_and_leave_categories_alone(simulation, fitted):
    block = simulation.study.blocks[0]
    ideas = block.levels["idea"].cat.categories
    items = pd.DataFrame({"idea": ideas, "reverse": np.arange(10) < 4})
    flip = block.levels["idea"].isin(ideas[:4]).to_numpy()[:, None]
    mirrored = np.where(flip, block.counts[:, ::-1], block.counts)
    assert_same_posterior(
        fitted, fit(study_of(block.levels, mirrored, items=items), "score"), "score"
    )
    assert_same_posterior(fitted, fit(study_of(block.levels, block.counts, items=items)))


@pytest.mark.parametrize("spec", ["two-way", "ordinal"])
def test_without_repeats_the_residual_takes_all_cell_level_variation(spec):
    design = DESIGN | {"profile": 40}
    simulation = st.simulate(design, options=4, repeats=1, sd=SDS, spec=st.load_spec(spec))
    found = fit(simulation.study, "score" if spec == "ordinal" else "category")
    assert found.decomposition()["term"].iloc[-1] == "residual"
    assert_recovers(found, simulation.truth)


def test_deterministic_answers_are_decomposed_as_they_are():
    cells, counts = crossed(model=2, idea=2), np.array([[1, 0], [0, 1], [1, 0], [1, 0]])
    table = fit(study_of(cells, counts, deterministic=True)).decomposition()
    assert list(table["term"]) == ["model", "idea", "model:idea", "noise"]
    for column in ("mean", "lower", "upper"):
        np.testing.assert_allclose(table[column], [1 / 3, 1 / 3, 1 / 3, 0], atol=1e-12)


def test_a_missing_deterministic_answer_is_imputed_as_one_answer():
    study = random_study(crossed(model=3, idea=5).iloc[2:], repeats=[1], deterministic=True)
    table = shares_of(fit(study).decomposition())
    assert table.loc["noise", "upper"] == 0
    assert table.loc["idea", "upper"] > table.loc["idea", "lower"]


def test_probabilities_are_taken_as_known_and_not_as_counts():
    yes = np.array([1.0, 0.5, 0.5, 0.0])
    study = study_of(crossed(model=2, idea=2), np.c_[yes, 1 - yes], "probability")
    assert not study.blocks[0].counts.any()
    table = fit(study).decomposition()
    for column in ("lower", "upper"):
        np.testing.assert_allclose(table[column], [0.25, 0.25, 0, 0.5], atol=1e-12)


def test_probabilities_beside_sampled_answers():
    cells, rng = crossed(model=2, idea=8, elicitation=2), np.random.default_rng(0)
    p = np.repeat(rng.dirichlet([0.5] * 3, 16), 2, axis=0)
    long = cells.loc[cells.index.repeat(3)].assign(answer=np.tile(range(3), 32))
    long["probability"] = np.where(long["elicitation"] == "e0", p.ravel(), np.nan)
    long["count"] = rng.multinomial(200, p).ravel()
    table = fit(st.Study.from_frame(long), spec=st.load_spec("main-effects")).decomposition()
    assert (table[table["term"].str.contains("elicitation")]["upper"] < 0.01).all()
    noise = (1 - (p**2).sum(axis=1)).mean() / (1 - (p.mean(axis=0) ** 2).sum())
    assert shares_of(table).loc["noise", "mean"] == pytest.approx(noise, abs=0.02)


def test_blocks_with_different_options_are_fitted_apart():
    frame = crossed(model=2, idea=7, repeat=4)
    binary = frame["idea"] >= "i4"
    rng = np.random.default_rng(0)
    frame["answer"] = np.where(binary, rng.choice(["no", "yes"], 56), rng.choice(list("123"), 56))
    items = frame[["idea"]].assign(options=np.where(binary, "no|yes", "1|2|3"))
    found = fit(st.Study.from_frame(frame, items=items), None)
    assert list(found.idata) == ["category", "score", "category[i4 and 2 more]"]
    assert list(found.idata["category[i4 and 2 more]"]["effects"]["option"]) == ["no", "yes"]
    np.testing.assert_allclose(found.decomposition().groupby("scale")["mean"].sum(), 1)


def test_non_answers_get_a_decomposition_of_their_own():
    frame, rng = crossed(model=3, idea=6, repeat=6), np.random.default_rng(0)
    refused = rng.random(len(frame)) < np.where(frame["model"] == "m0", 0.85, 0.03)
    frame["answer"] = np.where(refused, None, rng.choice(["yes", "no"], len(frame)))
    frame["status"] = np.where(refused, "refusal", "valid")
    found = fit(st.Study.from_frame(frame))
    assert shares_of(found.answered(), "answered").loc["model", "lower"] > 0.4
    assert set(found.decomposition()["scale"]) == {"category"}


def test_a_vast_grid_is_decomposed_in_parts(monkeypatch):
    design = {"model": 4, "idea": 10, "profile": 40}
    study = st.simulate(design, options=3, repeats=3, missing=0.7, sd=SDS, concentration=3).study
    monkeypatch.setattr(grid, "ENUMERATED_CELLS", 900)
    monkeypatch.setattr(grid, "ENUMERATED_PER_OBSERVED", 1)
    found = fit(study)
    assert "partial grid" in set(found.audit()["kind"])
    # The same draws are decomposed both ways, since two fits would also differ by chance.
    own, rng = found.posterior("category"), np.random.default_rng(0)
    grouping, draws = by_term(own.model), 4 * list(own.draws())
    in_parts, at_once = (
        grouping.shares(np.array([variances(own.density, draw, on, rng)[0] for draw in draws]))
        for on in (grid.Grid(own.model), grid.Grid(own.model, whole=True))
    )
    np.testing.assert_allclose(in_parts.mean(axis=0), at_once.mean(axis=0), atol=0.001)
    table = shares_of(found.decomposition())
    assert ((table["lower"] < at_once.mean(axis=0)) & (at_once.mean(axis=0) < table["upper"])).all()
    assert set(found.per_level()["facet"]) == {"model", "idea"}


def test_a_spent_budget_is_reported(simulation):
    found = st.fit(simulation.study, scale="category", budget=20, progress=False)
    assert not found.converged
    assert found.diagnostics["category"].draws == 20
    with pytest.warns(st.ConvergenceWarning):
        found.decomposition()
    with pytest.warns(st.ConvergenceWarning):
        found.loo()


def test_views_agree_with_the_answers(simulation, fitted):
    rows = simulation.study.answers.astype({"answer": int})
    cell_means = rows.groupby(list(DESIGN))["answer"].mean()
    shifts = cell_means.groupby("idea").mean() - cell_means.mean()
    per_level = fitted.per_level().query("scale == 'score' and facet == 'idea'").set_index("level")
    np.testing.assert_allclose(per_level["mean"], shifts, atol=0.2)
    for view, facet in [(fitted.per_model(), "model"), (fitted.per_idea(), "idea")]:
        np.testing.assert_allclose(view.groupby(["scale", facet])["mean"].sum(), 1)
        assert not view["term"].str.contains(facet).any()
    own, general = fitted.decomposition(), fitted.generalised()
    assert ((general["upper"] - general["lower"]) > (own["upper"] - own["lower"])).all()


def test_a_saved_fit_opens_whole(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    loaded = st.load_fit(tmp_path / "fit.nc")
    assert (loaded.spec, loaded.diagnostics) == (fitted.spec, fitted.diagnostics)
    for table in ("decomposition", "checks", "per_model", "audit"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(fitted, table)())


def test_costa_small_agrees_with_the_method_of_moments():
    found = fit(st.read(shared_file("tidy/costa-mfq-small.csv")), "both")
    reference = pd.read_csv(shared_file("reference/moment-shares.csv"))
    table = found.decomposition().merge(reference.query("dataset == 'costa-mfq-small'"))
    assert len(table) == 16
    np.testing.assert_allclose(table["mean"], table["share"], atol=0.003)
    np.testing.assert_allclose(table["moments"], table["share"], atol=0.0005)
    assert found.checks()["inside"].mean() >= 0.9
    variance = found.checks().query("statistic == 'within-cell score variance'")
    assert variance["passed"].sum() >= 5
