import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as s
from respondents import latent_means, repeated, scale_frame, scale_study, true_shares

import stability as st
from stability.density import grid
from stability.psychometrics.score_components import signal_fractions


def decomposed(study):
    return st.score_decomposition(st.fit(study, scale="score", progress=False))


@pytest.mark.parametrize(("repeats", "last"), [(6, "noise"), (1, "residual")])
def test_true_shares_are_recovered(repeats, last):
    rng = np.random.default_rng(1)
    latent = latent_means(rng)
    answers = repeated(rng, latent, repeats)
    answers[:, :, 0, 0] = 8 - answers[:, :, 0, 0]
    table = decomposed(scale_study(answers, reverse=["s0_0"]))
    truth = np.concatenate([true_shares(latent[:, :, scale]) for scale in (0, 1)])
    assert list(table["term"]) == ["model", "profile", "model:profile", last] * 2
    assert table.groupby("subscale")["mean"].sum().to_numpy() == pytest.approx(1)
    assert pd.Series(truth).between(table["lower"], table["upper"]).sum() >= 7
    # Single answers do not show the interaction, which is an eighth of each score.
    interaction = table[table["term"] == "model:profile"]
    assert (interaction["item_share"] < 0.01).all()
    assert (interaction["lower"] < truth[2::4]).all() and (truth[2::4] < interaction["upper"]).all()


def test_known_answers_give_the_anova_of_centred_scores_in_their_own_conditions(toml):
    answers = np.random.default_rng(1).integers(1, 8, (2, 4, 2, 3))
    frame = scale_frame(answers).query("idea < 's1' or profile < 3")
    files = [
        toml(
            f"items = {[f'{name}_{n}' for n in range(3)]}\noptions = [1, 2, 3, 4, 5, 6, 7]\n"
            "centred = true\nsubscales = {pair = [1, 2]}",
            name,
        )
        for name in ("s0", "s1")
    ]
    table = decomposed(st.read(frame, instruments=files, deterministic=True))
    for scale, profiles in ((0, 4), (1, 3)):
        items = answers[:, :profiles, scale]
        score = items[..., :2].mean(axis=2) - items.mean(axis=2)
        own = table[table["instrument"] == f"s{scale}"].set_index("term")
        assert own["variance"].to_numpy() == pytest.approx(score.var())
        assert own["mean"]["profile"] == pytest.approx(score.mean(axis=0).var() / score.var())
        assert own["mean"]["noise"] == pytest.approx(0)


@given(s.floats(0, 1e4), s.integers(1, 5000), s.floats(1e-9, 10), s.integers(0, 100))
def test_the_signal_is_a_fraction_of_a_component(observed, freedom, leak, seed):
    rng = np.random.default_rng(seed)
    (drawn,) = signal_fractions(np.array([observed]), np.array([freedom]), leak, rng)
    assert 0 <= drawn <= 1


@pytest.mark.filterwarnings("ignore::stability.ConvergenceWarning")
def test_a_grid_too_vast_to_fill_in_gets_a_note(monkeypatch):
    frame = scale_frame(np.random.default_rng(1).integers(1, 8, (2, 4, 2, 3)))
    items = frame[["idea"]].drop_duplicates().assign(subscale=lambda rows: rows["idea"].str[:2])
    study = st.Study.from_frame(frame, options=range(1, 8), items=items)
    fit = st.fit(study, scale="score", budget=10, progress=False)
    for name, limit in {
        "ENUMERATED_CELLS": 40,
        "ENUMERATED_PER_OBSERVED": 0,
        "MAX_GRID": 45,
    }.items():
        monkeypatch.setattr(grid, name, limit)
    table = st.score_decomposition(fit)
    assert list(table["subscale"]) == ["s0", "s1"]
    assert table["note"].str.startswith("Too few").all()
