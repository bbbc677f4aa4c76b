import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as s
from respondents import scale_frame, scale_study, two_scales
from scipy import optimize, stats

import stability as st
from stability.psychometrics.covariance.correlations import PAIR, both_ways, true_correlation
from stability.psychometrics.covariance.reliability import omega, pairwise_covariances

PETROV = {"gpt-3.5-turbo-1106": "generic_gpt35", "gpt-4-1106-preview": "generic_gpt4"}


def row_of(table, level, model="all"):
    (row,) = table.query("level == @level and model == @model").itertuples()
    return row


def test_petrovs_20_correlations_and_26_alphas(upstream):
    study = st.load("petrov-personas")
    pairs, alphas = both_ways(st.correlations(study)), st.reliability(study)
    for n, side in enumerate("ab", start=1):
        pairs[f"var{n}"] = pairs[f"instrument_{side}"] + "_" + pairs[f"subscale_{side}"]
    alphas = alphas.rename(columns={"instrument": "scale", "subscale": "dimension"})
    validity, cronbach = (
        pd.read_csv(next(upstream.rglob(f"combined_{name}_df.csv")))
        for name in ("validity", "cronbach_alpha")
    )
    for model, column in PETROV.items():
        r, a = (
            validity.merge(pairs[pairs["model"] == model]),
            cronbach.merge(alphas[alphas["model"] == model]),
        )
        assert (len(r), len(a)) == (10, 13)
        np.testing.assert_allclose(r["pearson"], r[f"{column}_r"], atol=1e-12)
        np.testing.assert_allclose(a["alpha"], a[f"{column}_alpha"], atol=1e-12)


@given(s.integers(0, 10**6))
@settings(max_examples=15)
def test_observed_values_are_scipys_whatever_the_order_keys_and_gaps(seed):
    rng = np.random.default_rng(seed)
    answers = two_scales(rng, 0.5, shape=(1, 25))
    answers[..., 1:][rng.random(answers[..., 1:].shape) < 0.1] = np.nan
    x, y = np.nanmean(answers[0], axis=2).T
    answers[:, :, 0, 1] = 8 - answers[:, :, 0, 1]
    frame = scale_frame(answers).sample(frac=1, random_state=seed)
    row = row_of(st.correlations(scale_study(frame, reverse=["s0_1"])), "within", "0")
    assert row.pearson == pytest.approx(stats.pearsonr(x, y).statistic)
    assert row.spearman == pytest.approx(stats.spearmanr(x, y).statistic)


def test_the_corrected_correlation_covers_the_truth_where_the_observed_is_attenuated():
    study = scale_study(two_scales(np.random.default_rng(1), 0.7, shape=(120, 100)))
    table = st.correlations(study).query("level == 'within' and model != 'all'")
    assert table["pearson"].mean() < 0.47
    assert table["corrected"].mean() == pytest.approx(0.7, abs=0.03)
    assert 0.9 < table.eval("lower < 0.7 < upper").mean() < 1


def test_the_posterior_is_that_of_the_stated_model():
    """Against brute force: a wide sample of the prior, weighted by the Wishart likelihood."""
    rng, r, df, shares, size = np.random.default_rng(1), 0.5, 14, np.array([0.3, 0.4]), 600_000
    rho = rng.uniform(-1, 1, size)
    total = np.exp(rng.uniform(-1.3, 2, (2, size))) / df
    error = np.exp(rng.uniform(-0.9, 1, (2, size))) * shares[:, None] / df
    c = rho * np.sqrt((1 - error / total).clip(min=0).prod(axis=0))
    trace = ((1 / total).sum(axis=0) - 2 * c * r / np.sqrt(total.prod(axis=0))) / (1 - c**2)
    log_weight = -df / 2 * np.log(total.prod(axis=0) * (1 - c**2)) - trace / 2
    log_weight -= (3 * df / 2 * (np.log(error) + shares[:, None] / df / error)).sum(axis=0)
    weights = np.exp(log_weight - log_weight.max()) * (error < total).all(axis=0)
    limits = np.quantile(rho, [0.025, 0.975], weights=weights, method="inverted_cdf")
    ours = [true_correlation(r, df, shares, np.full(2, 3 * df), rng) for _ in range(20)]
    assert np.mean([w @ draws for draws, w in ours]) == pytest.approx(
        np.average(rho, weights=weights), abs=0.01
    )
    found = [np.quantile(d, [0.025, 0.975], weights=w, method="inverted_cdf") for d, w in ours]
    assert np.mean(found, axis=0) == pytest.approx(limits, abs=0.025)


def test_three_models_with_five_repeats_are_three_respondents():
    rng = np.random.default_rng(1)
    answers = two_scales(rng, 0.9, shape=(3, 1))[..., None] + rng.integers(-1, 2, (3, 1, 2, 4, 5))
    study = scale_study(answers.clip(1, 7))
    (row,) = st.correlations(study).itertuples()
    assert (row.level, row.respondents) == ("between", 3)
    assert row.pearson == pytest.approx(
        np.corrcoef(answers.clip(1, 7).mean(axis=(1, 3, 4)).T)[0, 1]
    )
    assert row.note.startswith("too few respondents")
    assert np.isnan([row.corrected, row.lower, row.p_positive]).all()
    alphas = st.reliability(study)
    assert set(alphas["respondents"]) == {3} and alphas["alpha"].isna().all()


def test_ways_of_asking_stand_in_for_profiles_that_are_too_few():
    frame = scale_frame(two_scales(np.random.default_rng(1), 0.6, shape=(2, 24)))
    template, order = divmod(frame["profile"] + 40, 4)
    settings = frame.drop(columns="profile").assign(template=template, order=order)
    study = scale_study(settings, roles={"perturbation": ["template", "order"]})
    for function, column in (st.reliability, "alpha"), (st.correlations, "pearson"):
        found, expected = function(study), function(scale_study(frame))
        np.testing.assert_allclose(found[column], expected[column])
        assert set(found["facet"]) == {"template+order", "model"}
    assert st.correlations(study, respondents="perturbation").equals(found)
    assert set(st.reliability(study, respondents="template")["respondents"]) == {6, 2}
    assert set(st.reliability(study, respondents="model")["level"]) == {"between"}
    with pytest.raises(st.InputError, match="'idea' cannot be the respondents"):
        st.reliability(study, respondents="idea")


def test_paraphrases_of_single_items_are_no_respondents():
    frame = scale_frame(two_scales(np.random.default_rng(1), 0.6, shape=(1, 12)))
    frame["perturbation"] = frame["idea"] + frame.pop("profile").astype("str")
    assert set(st.reliability(scale_study(frame))["facet"]) == {"model"}


def test_within_and_between_are_kept_apart():
    rng = np.random.default_rng(1)
    within = rng.multivariate_normal([0, 0], [[0.5, -0.3], [-0.3, 0.5]], (30, 30))
    between = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], (30, 1))
    table = st.correlations(scale_study(two_scales(rng, 0, traits=within + between, noise=0.6)))
    assert row_of(table, "within").lower < -0.6 < row_of(table, "within").upper < -0.4
    assert 0.4 < row_of(table, "between").lower < 0.8 < row_of(table, "between").upper


def test_copies_of_one_model_add_no_certainty():
    answers = two_scales(np.random.default_rng(1), 0.4, shape=(1, 60))
    table = st.correlations(scale_study(answers.repeat(8, axis=0)))
    pooled, single = row_of(table, "within"), row_of(table, "within", "0")
    assert pooled.respondents == 480
    assert (pooled.lower, pooled.upper) == pytest.approx((single.lower, single.upper), abs=0.04)


def test_a_model_gains_nothing_from_the_profiles_it_was_given():
    model, profile = np.array([[0, 2], [1, 0], [2, 1], [1, 1]]), np.array([0, 1, 3])
    answers = (1 + model[:, None] + profile[:, None])[..., None].repeat(2, axis=3)
    frame = scale_frame(answers).query("not (model == 0 and profile == 2)")
    between = row_of(st.correlations(scale_study(frame)), "between")
    assert between.pearson == pytest.approx(np.corrcoef(model.T)[0, 1], abs=1e-6)


def test_pairs_that_cannot_be_corrected_say_why(toml):
    answers = two_scales(np.random.default_rng(1), 0.5)
    constant, copied = answers.copy(), answers[:, :, [0, 0]]
    constant[:, :, 1], copied[:, 0, 0, 0] = 4, 8 - copied[:, 0, 0, 0].clip(max=3)
    notes = [
        st.correlations(scale_study(a))["note"][0] for a in (constant, copied, answers[..., :1])
    ]
    assert ["not vary" in notes[0], "agree too little" in notes[1], "single" in notes[2]] == [
        True
    ] * 3
    frame = scale_frame(answers[:, :, :1])
    own = toml(
        f"items = {list(frame['idea'].unique())}\noptions = [1, 2, 3, 4, 5, 6, 7]\n"
        "subscales = {part = [1, 2], whole = [1, 2, 3, 4]}"
    )
    assert "share items" in st.correlations(st.read(frame, instruments=own))["note"][0]


@pytest.mark.parametrize(
    ("human", "rho", "verdict"),
    [
        (0.5, 0.6, "agrees"),
        (-0.3, -0.6, "agrees"),
        (0.5, -0.6, "reversed"),
        (0.5, 0, "absent"),
        (np.nan, 0, "agrees"),
        (-0.03, 0.6, "extra"),
    ],
)
def test_the_verdict_against_people(human, rho, verdict):
    answers = two_scales(np.random.default_rng(2), rho, shape=(1, 2500), noise=0.5)
    people = pd.DataFrame([("all", "s1", "all", "s0", human)], columns=[*PAIR, "human"])
    table = st.compare_with_humans(st.correlations(scale_study(answers)), people)
    assert list(table["verdict"]) == [verdict]
    assert table.filter(regex="^p_").sum(axis=1)[0] == pytest.approx(1)


def test_a_correlation_of_unknown_sign_is_not_called_extra():
    pair = pd.DataFrame([("all", "s1", "all", "s0")], columns=PAIR)
    vague = pair.assign(p_negative=0.46, p_absent=0.09, p_positive=0.45, note="")
    table = st.compare_with_humans(vague, pair.assign(human=np.nan))
    assert list(table["verdict"]) == ["unclear"]


def test_every_human_correlation_names_built_in_subscales():
    people = both_ways(st.human_correlations())
    assert (len(people), people["human"].count()) == (2 * 72, 2 * 60)
    for name, rows in people.groupby("instrument_a"):
        assert set(rows["subscale_a"]) <= set(st.load_instrument(name).subscales)


@given(s.lists(s.floats(0.2, 0.9), min_size=3, max_size=9), s.integers(0, 10**6))
def test_omega_of_a_known_factor_model(loadings, seed):
    sd = np.random.default_rng(seed).uniform(0.5, 2, len(loadings))
    common, unique = sd * loadings, sd**2 * (1 - np.square(loadings))
    truth = common.sum() ** 2 / (common.sum() ** 2 + unique.sum())
    assert omega((np.outer(common, common) + np.diag(unique))[..., None]) == pytest.approx(
        truth, abs=1e-3
    )


def test_omega_agrees_with_a_general_optimiser():
    answers = two_scales(np.random.default_rng(1), 0, shape=(1, 60), items=6)
    items = answers[0, :, 0]
    r, sd, pairs = np.corrcoef(items.T), items.std(axis=0), np.triu_indices(6, 1)
    loadings = optimize.least_squares(lambda x: (np.outer(x, x) - r)[pairs], np.full(6, 0.5)).x * sd
    expected = loadings.sum() ** 2 / (loadings.sum() ** 2 + (sd**2 - loadings**2).sum())
    row = st.reliability(scale_study(answers)).iloc[0]
    assert row["omega"] == pytest.approx(expected, abs=1e-5)
    assert row["omega_lower"] < row["omega"] < row["omega_upper"]


def test_resampling_in_batches_changes_no_reliability(monkeypatch):
    study = scale_study(two_scales(np.random.default_rng(1), 0.5, shape=(1, 40)))
    at_once = st.reliability(study)
    monkeypatch.setattr("stability.psychometrics.covariance.reliability._MOST_AT_ONCE", 50)
    pd.testing.assert_frame_equal(st.reliability(study), at_once, atol=1e-5)


@pytest.mark.parametrize("resamples", [2, 9])
@pytest.mark.parametrize("missing", [0, 0.15])
def test_weighted_covariances_are_those_of_repeated_rows(resamples, missing):
    rng = np.random.default_rng(1)
    answers, weights = rng.normal(size=(30, 5)), rng.integers(0, 4, (30, resamples))
    answers[rng.random(answers.shape) < missing] = np.nan
    expected = [pd.DataFrame(answers.repeat(counts, axis=0)).cov() for counts in weights.T]
    np.testing.assert_allclose(pairwise_covariances(answers, weights * 1.0), np.dstack(expected))


def test_omega_of_many_items_whatever_is_fitted_beside_it():
    loadings = np.random.default_rng(1).uniform(-0.2, 0.6, 200)
    known = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    beside = [np.zeros_like(known), np.full_like(known, np.nan), np.eye(200)]
    truth = loadings.sum() ** 2 / known.sum()
    assert omega(np.dstack([known, *beside])) == pytest.approx(
        [truth, np.nan, np.nan, 0], abs=1e-6, nan_ok=True
    )


def test_a_models_reliability_does_not_depend_on_the_other_models():
    answers = two_scales(np.random.default_rng(1), 0.5, shape=(3, 40))
    together = st.reliability(scale_study(answers)).query("model == '0'").reset_index(drop=True)
    pd.testing.assert_frame_equal(together, st.reliability(scale_study(answers[:1])), atol=1e-5)
