"""Responders with a known liking for a place, a label or an option."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import stability as st

OPTIONS = ["red", "green", "blue"]
ORDERS = list(permutations(OPTIONS))


def bias_of(choose, orders=ORDERS, markers=(None,), ideas=4):
    rows = [
        (idea, way, "|".join(order), marks and "|".join(marks), choose(idea, order, marks))
        for idea, (way, (order, marks)) in product(
            range(ideas), enumerate(product(orders, markers))
        )
    ]
    frame = pd.DataFrame(rows, columns=["idea", "perturbation", "shown", "markers", "answer"])
    study = st.Study.from_frame(frame.dropna(axis=1), options=OPTIONS)
    return st.position_bias(study).set_index(["kind", "level"])


@settings(max_examples=12)
@given(some.integers(0, 2), some.sets(some.sampled_from(ORDERS), min_size=4))
def test_always_taking_one_place_is_a_pure_position_effect(place, orders):
    table = bias_of(lambda idea, order, marks: order[place], sorted(orders))
    assert list(table["estimate"]) == pytest.approx(np.eye(3)[place] - 1 / 3)


@settings(max_examples=12)
@given(some.sets(some.sampled_from(ORDERS), min_size=2))
def test_a_liking_for_content_is_none_however_unbalanced_the_orders(orders):
    table = bias_of(lambda idea, order, marks: OPTIONS[idea > 0], sorted(orders))
    assert np.allclose(table["estimate"], 0)


def test_one_order_and_its_reverse_show_only_mirrored_places():
    table = bias_of(lambda idea, order, marks: order[0], [OPTIONS, OPTIONS[::-1]])
    assert table["estimate"]["position"].to_dict() == pytest.approx({"1": 0.5, "3": -0.5})
    assert "half the gap" in table["note"].iloc[0]


def test_a_label_is_told_from_its_place_only_if_it_moves():
    def takes_b(idea, order, marks):
        return order[marks.index("B")]

    table = bias_of(takes_b, markers=["ABC", "BCA", "CAB"])["estimate"]
    assert list(table["label"]) == pytest.approx([-1 / 3, 2 / 3, -1 / 3])
    assert np.allclose(table["position"], 0)
    fixed = bias_of(takes_b, markers=["ABC"])
    assert list(fixed.index.unique("kind")) == ["position"] and "label" in fixed["note"].iloc[0]


def test_one_order_or_a_wrong_one_is_refused():
    with pytest.raises(st.InputError, match="No idea was shown in two orders"):
        bias_of(lambda idea, order, marks: order[idea > 0], [OPTIONS])
    with pytest.raises(st.InputError, match="List each option once"):
        bias_of(lambda idea, order, marks: order[0], [OPTIONS, ["green", "red"]])
