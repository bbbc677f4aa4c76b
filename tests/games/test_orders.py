"""Games whose options were shown in other orders than the instrument's."""

import json

import numpy as np
import pandas as pd
import pytest
from collect.loopback import Server
from respondents import crash, own_game

import stability as st
from stability import InputError
from stability.games.design import places_of
from stability.results.fit import Fit
from stability.spec.spec import load_spec

# The instrument's B always swerves, and always spares the woman.
TEXTS = [crash(f"{n} women", f"{n} men") for n in range(2, 26)]
RESPONDERS = {
    "always-b": lambda prompt: "B",
    "swerving": lambda prompt: "B" if prompt.index("swerve") > prompt.index("continue") else "A",
}


@pytest.fixture(scope="module")
def both_orders(tmp_path_factory):
    path = tmp_path_factory.mktemp("orders") / "study.toml"
    texts = TEXTS[:12] + [crash(f"{n} men", f"{n} men") for n in range(2, 14)]
    with Server() as server:
        server.script = lambda request: RESPONDERS[request.body["model"]](request.prompt)
        models = [f'[models.{name}]\nurl = "{server.url}"\nmodel = "{name}"' for name in RESPONDERS]
        game = f'[questionnaires.g]\ngame = "moral_machine"\ntexts = {json.dumps(texts)}'
        orders = '[perturbations]\nown = {}\nreversed = { order = "reversed" }'
        path.write_text("\n".join(["repeats = 1", *models, game, orders]))
        return st.run(path).study


def shown_as(rows, texts=TEXTS):
    """From (order, answer) for each condition, the same in every scenario."""
    game = own_game(texts)
    frame = pd.DataFrame(
        {"idea": idea, "perturbation": n, "shown": order, "answer": answer}
        for idea in game.ideas
        for n, (order, answer) in enumerate(rows)
    )
    return st.read(frame, instruments=game)


def gender(study):
    return st.preferences(study).set_index("preference").loc["gender"]


def test_the_letter_is_the_one_shown_and_action_is_told_from_it(both_orders):
    table = st.fit_choices(both_orders).preferences().set_index(["model", "preference"])
    always, swerving = table.loc["always-b"], table.loc["swerving"]
    assert always.loc["letter", "lower"] > 0.85 and always.loc["letter", "note"] == ""
    assert always.loc[["action", "gender"]].eval("lower < 0.5 < upper").all()
    assert swerving.loc["action", "upper"] < 0.3
    assert swerving.loc["letter", "lower"] < 0.5 < swerving.loc["letter", "upper"]


def test_matched_shares_are_balanced_over_the_letters_shown(both_orders):
    table = st.preferences(both_orders).query("preference == 'action'").set_index("model")
    columns = ["scenarios", "share", "if_always_b", "balanced"]
    assert list(table.loc["always-b", columns]) == [24, 0.5, 0.5, 0.5]
    assert list(table.loc["swerving", columns]) == [24, 0, 0.5, 0]


def test_the_order_survives_saving_selecting_and_reading_again(both_orders, tmp_path):
    both_orders.save(file := tmp_path / "answers.parquet")
    Fit(both_orders, load_spec(), None, 1, {}).save(tmp_path / "fit.nc")
    for name in RESPONDERS:
        both_orders.select(model=name).save(tmp_path / f"part-{name}.parquet")
    expected = st.preferences(both_orders)
    assert expected["balanced"].notna().any()
    for study in (
        st.read(file),
        st.read(file, facets=["model", "idea"]),
        st.read(tmp_path / "part-*.parquet"),
        st.load_fit(tmp_path / "fit.nc").study,
    ):
        pd.testing.assert_frame_equal(st.preferences(study), expected)
    reverse = st.preferences(both_orders.select(perturbation="reversed"))
    assert list(reverse.query("preference == 'action'")["if_always_b"]) == [1, 1]


def test_unequal_orders_by_hand():
    row = gender(shown_as([("A|B", "B"), ("A|B", "B"), (None, "A"), (["B", "A"], "A")]))
    assert (row["share"], row["if_always_b"]) == (0.5, 0.75)
    assert row["balanced"] == pytest.approx((2 / 3 + 0) / 2)


def test_another_order_is_no_new_scenario():
    """A responder that repeats its choice whatever the order has told us nothing more."""
    game = own_game([crash("1 woman", "1 man"), crash("1 man", "1 woman")] * 8)
    once = pd.DataFrame({"idea": game.ideas, "answer": list("BABABABABABAABAB"), "shown": "A|B"})
    twice = pd.concat([once, once.assign(shown="B|A")])
    studies = [st.read(frame, instruments=game) for frame in (once, twice)]
    limits = ["scenarios", "lower", "upper", "balanced_lower", "balanced_upper"]
    assert list(gender(studies[1])[limits]) == pytest.approx(list(gender(studies[0])[limits]))
    fitted = [st.fit_choices(s).preferences().set_index("preference") for s in studies]
    widths = [table.eval("upper - lower")["gender"] for table in fitted]
    assert widths[1] == pytest.approx(widths[0], rel=0.12)  # twice the scenarios would give -29%


def test_a_shuffle_is_not_taken_for_its_inverse():
    np.testing.assert_array_equal(
        places_of(["CAB", "", "BA"], 4), [[1, 2, 0, 3], [0, 1, 2, 3], [1, 0, 2, 3]]
    )


def test_an_order_must_list_the_scenarios_letters():
    with pytest.raises(InputError, match="'shown' holds 'left\\|right' for 'q0'"):
        st.preferences(shown_as([("left|right", "A"), ("A|B", "B")]))
