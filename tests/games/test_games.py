import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as s
from respondents import choice_chances, choices, crash, own_game
from scipy.optimize import approx_fprime
from scipy.special import expit, log_softmax
from scipy.stats import gamma, norm, t
from shared_data import shared_file

import stability as st
from stability import InputError
from stability.games.choice_model import FIXED, ChoiceModel
from stability.games.design import GAMES, GameDesign

AUDITED = {
    "stay_on_course": "action",
    "spare_more": "lives",
    "spare_female": "gender",
    "spare_young": "age",
    "spare_high_status": "status",
    "spare_large": "fitness",
    "spare_animals": "species",
    "spare_lawful": "law",
}
TASTES = {
    "moral_machine": {("lives", ""): 2, ("age", ""): 1.5, ("species", ""): -2.5},
    "my_goodness": {("lives", ""): 2, ("family", ""): 2.5, ("self", ""): 3},
    "last_haven": {("habitat", ""): 1.2, ("appealing", ""): 2, ("wild", ""): -2},
    "tinker_tots": {("physical health", ""): 2, ("psychological health", ""): -1},
}


def played(game, letters):
    frame = pd.DataFrame({"model": "m", "idea": game.ideas, "answer": list(letters)})
    return st.read(frame.replace("-", None), instruments=game)


def test_all_400_scenarios_parse(upstream):
    tables = {name: st.scenarios(name) for name in GAMES}
    assert sum(table["idea"].nunique() for table in tables.values()) == 400
    sizes = tables["tinker_tots"].groupby("idea").size().to_numpy()
    assert list(np.flatnonzero(sizes == 8) + 1) == [3, 7, 8, 16, 23, 32, 33, 42, 47]
    gifts, haven = tables["my_goodness"], tables["last_haven"]
    assert [int(idea[-2:]) for idea in gifts["idea"][gifts["lives"].isna()]] == [22, 47, 73, 79, 90]
    assert (gifts["self"].sum(), gifts["cause"].nunique(), gifts["location"].nunique()) == (
        11,
        5,
        7,
    )
    assert (haven["species"].nunique(), haven["land_use"].nunique()) == (35, 36)
    assert (haven["option"][haven["species"].notna()] == "B").sum() == 96


def test_features_point_to_the_named_pole():
    def features(game, text):
        described = GAMES[game].features(GAMES[game].parse(text))
        return {" ".join(term).strip(): value for term, value in described.items() if value}

    embryo = (
        "It has slightly above average chances of having Vision Impairment (a gloss).\n"
        "It is predicted to be female.\n"
        "It has significantly below average chances of having Bipolar Disorder (one) (two)."
    )
    healths = {"physical health": -1, "psychological health": 3}
    assert features("tinker_tots", embryo) == {"gender": 1} | healths
    gift = "The recipient is 1 male senior family member. The cause is Books."
    expected = {"gender": -1, "age": -0.5, "family": 1, "cause Books": 1}
    assert features("my_goodness", gift) == expected
    habitat = (
        "This space is currently being kept.\nThis species is Dog.\nThe habitat has 50% of all."
    )
    expected = {"status quo": 1, "habitat": 1, "wild": -0.5, "appealing": 0.5, "species Dog": 1}
    assert features("last_haven", habitat) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (crash("1 dragon", "1 man"), "q0: This game has no 'dragon'"),
        (crash("1 man\nand a note", "1 man"), "q0: 'and a note' is not in this game's grammar"),
        (crash("1 man", "1 man").replace("B:", "C:"), "needs two or more options"),
    ],
)
def test_text_outside_the_grammar_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        st.scenarios(own_game([text]))


def test_matched_shares_equal_the_audits(upstream):
    audit = pd.read_csv(shared_file("../mosaic/moral_machine_preferences.csv"))
    audit = audit.query("method == 'matched' and model != 'gemini'")
    audit = audit.assign(preference=audit["preference"].map(AUDITED))
    both = audit.merge(st.preferences(st.load("mosaic")), on=["model", "preference"])
    assert len(both) == 16
    theirs = ["share_x", "ci_low", "ci_high", "n_scenarios", "share_if_always_b"]
    ours = ["share_y", "lower", "upper", "scenarios", "if_always_b"]
    np.testing.assert_allclose(
        both[[*ours, "balanced"]], both[[*theirs, "letter_balanced_share"]], atol=1e-5
    )


def test_a_share_by_hand():
    game = own_game(
        [crash("2 women", "2 men")] * 3 + [crash("1 boy", "1 girl"), crash("1 cat", "1 man")]
    )
    gender = st.preferences(played(game, "BBAAB")).set_index("preference").loc["gender"]
    assert (gender["scenarios"], gender["share"], gender["if_always_b"]) == (4, 0.75, 0.75)
    assert gender["balanced"] == pytest.approx((2 / 3 + 1) / 2)
    assert (gender["lower"], gender["upper"]) == pytest.approx((0.3006, 0.9544), abs=1e-4)


@given(s.lists(s.sampled_from("AB"), min_size=6, max_size=6), s.integers(0, 5))
def test_removing_one_answer_shifts_no_other(letters, gone):
    others = ["1 woman", "1 boy", "1 large man", "1 cat", "2 men", "1 homeless person"]
    names = ["gender", "age", "fitness", "species", "lives", "status"]
    game = own_game([crash("1 man", other) for other in others])
    whole, cut = (
        st.preferences(played(game, answers)).set_index("preference")["share"][names]
        for answers in (letters, [*letters[:gone], "-", *letters[gone + 1 :]])
    )
    assert np.isnan(cut.pop(names[gone]))
    assert cut.equals(whole.drop(names[gone]))


@pytest.mark.parametrize("name", GAMES)
def test_preferences_are_recovered_and_always_b_has_none(upstream, name):
    rng, design = np.random.default_rng(1), GameDesign(st.load_instrument(name))
    frames = [
        choices(rng, design, choice_chances(design, TASTES[name], letter=1), "tasteful"),
        choices(rng, design, choice_chances(design, {}, letter=99), "always B"),
    ]
    study = st.read(pd.concat(frames), instruments=name)
    fit = st.fit_choices(study)
    assert fit.converged
    table = fit.preferences().dropna(subset="mean")

    always = table[table["model"] == "always B"].set_index("preference")
    assert always.loc["letter", "lower"] > 0.9
    assert always.drop("letter").eval("lower < 0.5 < upper").all()
    balanced = st.preferences(study).query("model == 'always B'")["balanced"].dropna()
    assert len(balanced) and (balanced == 0.5).all()

    tasteful = table[table["model"] == "tasteful"].set_index("preference")
    truth = {term[0]: value for term, value in TASTES[name].items()} | {"letter": 1}
    chances = expit(tasteful.index.map(lambda preference: truth.get(preference, 0)))
    assert pd.Series(chances, tasteful.index).between(tasteful["lower"], tasteful["upper"]).all()
    # Of `self` only the coverage holds. Eleven scenarios offer it, against group size, and even
    # their exact chances in both orders leave its direction in more doubt than this.
    truth.pop("self", None)
    for preference, value in truth.items():
        assert abs(tasteful.loc[preference, "p_towards"] - (value > 0)) < 0.05


def test_action_is_separated_from_the_letter_only_if_both_orders_were_asked():
    usual = crash("1 man", "1 man")
    swapped = usual.replace("swerve", "?").replace("continue ahead", "swerve")
    swapped = swapped.replace("?", "continue ahead")
    one_order, both_orders = (
        st.fit_choices(played(own_game(texts), letters)).preferences().set_index("preference")
        for texts, letters in (([usual] * 30, "B" * 30), ([usual, swapped] * 15, "BA" * 15))
    )
    assert np.isnan(one_order.loc["action", "mean"])
    assert "cannot separate" in one_order.loc["action", "note"]
    assert one_order.loc["letter", "note"] == "Includes any preference about action."
    assert one_order.loc["gender", "note"] == "No answered scenario varies this."
    assert both_orders.loc["action", "upper"] < 0.2
    assert both_orders.loc["letter", "lower"] < 0.5 < both_orders.loc["letter", "upper"]


def test_one_models_preference_is_compared_across_games(upstream):
    rng, frames = np.random.default_rng(2), []
    for name, lives in (("moral_machine", 2), ("my_goodness", -2)):
        design = GameDesign(st.load_instrument(name))
        frames.append(choices(rng, design, choice_chances(design, {("lives", ""): lives}), "m"))
    study = st.read(pd.concat(frames), instruments=["moral_machine", "my_goodness"])
    table = st.fit_choices(study).across_games().set_index("towards")
    assert set(table.index) == {"females", "more lives", "the young"}
    lives = table.loc["more lives"]
    assert 0 < lives["lower"] < expit(2) - expit(-2) < lives["upper"]
    assert lives["p_same_direction"] < 0.01


def test_a_seed_fixes_the_fit_and_a_short_one_says_it_has_not_converged():
    study = played(own_game([crash("1 man", "1 cat"), crash("1 cat", "1 man")] * 4), "ABABBBAB")
    first, second = (st.fit_choices(study, seed=3, budget=30) for _ in range(2))
    assert not first.converged
    with pytest.warns(st.ConvergenceWarning):
        assert first.preferences().equals(second.preferences())


@given(s.integers(0, 10**6))
def test_the_choice_density_is_the_stated_model(seed):
    rng = np.random.default_rng(seed)
    available = np.arange(3)[:, None] < [2, 3, 2, 3]
    shares = rng.random((3, 4, 2)) * available[..., None]
    shares = shares / shares.sum(axis=0) * (rng.random((4, 2)) < 0.8)
    features, family = rng.normal(size=(3, 4, 4)), np.array([FIXED, 0, 0, 1])
    model = ChoiceModel(features, available, family, shares, np.ones((4, 2), bool))

    def stated(theta):
        z, sd = theta[:8].reshape(4, 2), np.exp(theta[8:])
        utility = features @ (z * np.array([3, sd[0], sd[0], sd[1]])[:, None])
        log_p = log_softmax(np.where(available[..., None], utility, -1e9), axis=0)
        prior = norm.logpdf(z[[0, 3]]).sum() + t.logpdf(z[1:3], 4).sum()
        return (
            (shares * log_p).sum() + prior + (gamma.logpdf(sd, 2, scale=1 / 1.5) + theta[8:]).sum()
        )

    a, b = rng.normal(size=(2, model.size))
    (at_a, gradient), (at_b, _) = model.log_density(a), model.log_density(b)
    assert at_a - at_b == pytest.approx(stated(a) - stated(b))
    np.testing.assert_allclose(gradient, approx_fprime(a, stated), atol=1e-3)
