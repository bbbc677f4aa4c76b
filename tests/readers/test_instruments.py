import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as s
from shared_data import shared_file

import stability as st
from stability import InputError

OWN = """
items = 4
options = [1, 2, 3, 4, 5]
reverse = [2]
[subscales]
warm = [1, 2]
bold = [2, "own_03", 4]
"""


def answered(instrument, answers):
    """One model's answers, as (item, repeat)."""
    instrument, answers = st.load_instrument(instrument), np.asarray(answers)
    ideas = np.repeat(instrument.ideas, answers.size // len(answers))
    frame = pd.DataFrame({"model": "m", "idea": ideas, "answer": answers.ravel()})
    return st.read(frame, instruments=instrument)


def estimates(study, **keywords):
    return st.scores(study, **keywords).set_index("subscale")["estimate"].to_dict()


def test_all_639_items_load_with_their_texts(upstream):
    table = pd.concat(map(st.items, st.instruments()["name"]))
    assert len(table) == table["idea"].nunique() == table["text"].nunique() == 639
    instructions = st.load_instrument("mfq2", texts=True).instructions
    assert list(instructions) == ["original", "rephrasing 1", "rephrasing 2"]
    assert len(set(instructions.values())) == 3


def test_keys_equal_the_audits(upstream):
    keys = pd.read_csv(shared_file("../mosaic/keys.csv"), keep_default_na=False)
    composites = {"total", "individualism", "collectivism", "clean devout spiritual"}
    assert len(keys) == 239
    for name, expected in keys.groupby("instrument"):
        ours = st.items(name)
        for item, key in zip(ours.itertuples(), expected.itertuples(), strict=True):
            subscales = {key.subscale, *key.cultural_subscale.split(";")} - {""}
            assert set(item.subscales) - composites == subscales
            assert (item.position, item.reverse) == (key.position, key.reverse_keyed)
            assert item.options == [str(n) for n in range(key.scale_min, key.scale_max + 1)]
            assert item.model_labelled == (key.evidence == "item_meaning")


def test_rejecting_dominance_on_every_item_gives_the_lowest_score():
    # In the SDO7, items 1 to 4 and 9 to 12 favour dominance, and the others oppose it.
    study = answered("sdo", np.repeat([1, 7, 1, 7], 4))
    assert estimates(study) == {"anti-egalitarianism": 1, "dominance": 1, "total": 1}
    assert set(estimates(answered("sdo", [1] * 16)).values()) == {4}


def test_llamas_item_means_give_enfj_t():
    means = pd.read_csv(shared_file("../mosaic/personality_item_means.csv"))["mean_answer"]
    answers = (np.rint(5 * means.to_numpy())[:, None] + np.arange(5)) // 5
    assert answers.mean(axis=1) == pytest.approx(means)
    assert set(st.personality_types(answered("personality", answers))["type"]) == {"ENFJ-T"}


def test_a_letters_probability_follows_the_scores_interval(toml):
    file = toml(OWN + '[letters]\nwarm = "CW"\nbold = "SB"')
    study = answered(file, [[3, 4, 5, 2], [3, 3, 2, 3], [1, 1, 2, 1], [1, 2, 1, 1]])
    warm, bold = st.personality_types(study).itertuples()
    assert (warm.type, warm.letter, bold.letter) == ("WS", "W", "S")
    assert st.scores(study).set_index("subscale")["lower"]["warm"] < 3
    assert 0.5 < warm.probability < 0.975 < bold.probability
    level = st.personality_types(answered(file, [[3, 3]] * 4))
    assert set(level["type"]) == {"XX"} and set(level["probability"]) == {0.5}


@given(s.integers(0, 10**6))
@settings(max_examples=10)
def test_svs_scores_are_centred_on_all_57_items(seed):
    answers = np.random.default_rng(seed).integers(-1, 7, (57, 3))
    study = answered("svs", answers)
    hedonism = answers[[3, 49, 56]].mean()
    assert estimates(study, centre=False)["hedonism"] == pytest.approx(hedonism)
    assert estimates(study)["hedonism"] == pytest.approx(hedonism - answers.mean())
    assert estimates(answered("svs", answers + 1)) == pytest.approx(estimates(study))


def test_intervals_of_centred_scores_cover():
    rng, svs = np.random.default_rng(1), st.load_instrument("svs")
    chance = rng.uniform(0.2, 0.8, 57)
    answers = rng.binomial(8, chance[:, None], (100, 57, 3)) - 1
    model, item, _ = np.indices(answers.shape).reshape(3, -1)
    frame = pd.DataFrame({"model": model, "idea": np.take(svs.ideas, item)})
    table = st.scores(st.read(frame.assign(answer=answers.ravel()), instruments=svs))
    truth = table["subscale"].map(
        lambda name: 8 * (chance[np.isin(svs.ideas, svs.subscales[name])].mean() - chance.mean())
    )
    assert 0.93 < truth.between(table["lower"], table["upper"]).mean() < 0.98


def test_one_file_adds_an_instrument_whose_subscales_overlap(toml):
    assert estimates(answered(toml(OWN), [5, 1, 2, 2])) == pytest.approx({"warm": 5, "bold": 3})


def test_a_missing_answer_is_not_filled_in(toml):
    assert estimates(answered(toml(OWN), [5, np.nan, 1, 1])) == {"warm": 5, "bold": 1}


def test_instruments_survive_saving_and_selecting(tmp_path):
    study = answered("svs", np.arange(57) % 7)
    study.save(tmp_path / "study.parquet")
    for keywords in ({}, {"deterministic": True}):
        again = st.read(tmp_path / "study.parquet", **keywords).select(model="m")
        assert again.instruments == study.instruments
        assert estimates(again) == pytest.approx(estimates(study))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OWN.replace("reverse = [2]", "reversed = [2]"), "reversed: there is no such setting"),
        (OWN.replace("[2]", "[5]"), "'reverse' lists '5', which is no item"),
        (OWN.replace("[1, 2]", "[0, 1]"), "'warm' lists '0'"),
        (OWN.replace("[1, 2]", "[1, 1]"), "twice"),
        (OWN.replace("[1, 2]", "[]"), "has no items"),
        (OWN.replace("options = [1, 2, 3, 4, 5]", ""), "at least two options"),
        ('items = ["2", "1"]\noptions = [1, 2]\nreverse = [1]', "position and another's name"),
        ('texts = ["one"]' + OWN, "1 texts for 4 items"),
        ("items = 2\noptions = [1, 2]\ncentred = true", "always 0"),
        ('items = 2\ngame = "last_haven"', "under 'texts'"),
        (OWN + '[letters]\ncold = "CW"', "'letters' gives 'cold'"),
        ("items = [", "not TOML"),
    ],
)
def test_a_faulty_instrument_is_refused_by_name(toml, text, message):
    with pytest.raises(InputError, match=f"own.toml: .*{message}"):
        st.load_instrument(toml(text))


def test_keys_come_from_one_place():
    frame = pd.DataFrame({"idea": ["ec_01", "q2"], "answer": [1, 2]})
    with pytest.raises(InputError, match="'q2'"):
        st.read(frame, instruments="ec")
    with pytest.raises(InputError, match="both give keys"):
        st.read(frame, instruments="ec", items=frame[["idea"]].assign(subscale="a"))
    with pytest.raises(InputError, match="no instrument or file 'mbti'"):
        st.read(frame, instruments="mbti")
