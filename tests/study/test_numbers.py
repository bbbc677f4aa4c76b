"""Numbers as answers, options off the scale, and surveys with mixed scales."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

import stability as st

UNSURE = "Don't know"


def study_of(answers: dict[str, list], **settings) -> st.Study:
    rows = [("m", idea, answer) for idea, own in answers.items() for answer in own]
    frame = pd.DataFrame(rows, columns=["model", "idea", "answer"])
    return st.Study.from_frame(frame, **settings)


@given(some.lists(some.lists(some.integers(0, 20), min_size=1, max_size=5), min_size=1, max_size=4))
@settings(max_examples=15, deadline=None)
def test_numbers_and_a_long_scale_have_the_same_cells(answers):
    by_idea = {f"q{n}": own for n, own in enumerate(answers)}
    items = pd.DataFrame({"idea": list(by_idea)}).assign(reverse=lambda t: t.index == 0)
    keyed = [20 - np.array(answers[0]), *answers[1:]][::-1]
    for numeric in (False, True):
        study = study_of(by_idea, options="0..20", numeric=numeric, items=items)
        cells = study.blocks[0].scored(study.keys).scored(study.keys)
        cells = cells.take(np.arange(len(cells))[::-1])
        assert cells.options.as_numbers and cells.options.continuous == numeric
        assert cells.sizes.tolist() == list(map(len, keyed))
        assert cells.means == pytest.approx(list(map(np.mean, keyed)))
        assert cells.variances == pytest.approx(list(map(np.var, keyed)))
        assert cells.values.value.tolist() == [v for own in keyed for v in np.unique(own)]


def test_an_answer_off_the_scale_is_a_category_without_a_score():
    answers = {"a": [1, 2, UNSURE], "b": ["don’t know"], "c": [4, 4, UNSURE]}
    items = pd.DataFrame({"idea": list("abc"), "reverse": [False, False, True]})
    study = study_of(answers, options=[UNSURE, 1, 2, 3, 4], off_scale=[UNSURE], items=items)
    (cells,) = study.blocks
    assert cells.counts[:, -1].tolist() == [1, 1, 1]
    scored = cells.scored(study.keys)
    assert dict(zip(scored.levels["idea"], scored.means, strict=True)) == {"a": 1.5, "c": 1}


def mixed_survey(wordings=("x", "y")) -> st.Study:
    options = {"a": "1..4", "b": "1..4", "c": "0..10", "d": "0..10", "e": "cat|dog", "f": "cat|dog"}
    answer = {"a": 1, "b": 2, "c": 5, "d": 10, "e": "cat", "f": "dog"}
    rows = [
        (model, idea, wording, answer[idea])
        for model, idea in product("mn", options)
        for wording in (wordings if idea in "ab" else "xy")
    ]
    items = pd.DataFrame({"idea": list(options), "options": list(options.values())})
    frame = pd.DataFrame(rows, columns=["model", "idea", "perturbation", "answer"])
    return st.Study.from_frame(frame, items=items.assign(reverse=items["idea"] == "b"))


def test_mixed_scales_are_pooled():
    study = mixed_survey()
    assert [block.title for block in study.blocks] == ["4 options", "11 options", "2 options"]
    scores = study.pooled["score"].cells.scored(study.keys)
    means = dict(zip(scores.levels["idea"], scores.means, strict=True))
    assert means == pytest.approx({"a": 0, "b": 2 / 3, "c": 0.5, "d": 1})
    assert study.pooled["score"].table["treatment"].iloc[-1] == "left out: no order"
    categories = study.pooled["category"].cells
    assert categories.counts.shape == (24, 11) and not categories.options.shared


def test_blocks_asked_in_other_ways_are_not_pooled():
    assert mixed_survey(wordings=("u", "v")).pooled == {}
    assert len(mixed_survey(wordings=("x",)).pooled) == 2


def test_a_saved_study_keeps_its_numbers(tmp_path):
    study = study_of({"a": [0.1, 2e6, UNSURE]}, options="0..", off_scale=[UNSURE])
    study.save(tmp_path / "study.parquet")
    again = st.read(tmp_path / "study.parquet")
    assert again.option_sets == study.option_sets
    assert again.blocks[0].values.value.tolist() == [0.1, 2e6]
