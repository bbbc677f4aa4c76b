import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as hs

import stability as st
from stability.parsing.items import parse_items
from stability.parsing.shown_options import Shown

FIVE = Shown(tuple("12345"))
WORDED = Shown(("Disagree", "Neutral", "Agree"), tuple("123"))


def readings(text, shown=FIVE, **keywords):
    parsed = parse_items(text, dict.fromkeys("123", shown), **keywords)
    return [own.answer or own.status for own in parsed.values()]


def lines(entry, joint="\n", head=""):
    return lambda pairs: head + joint.join(entry.format(n=n, a=a) for n, a in pairs)


LAYOUTS = [
    lines("{n}. {a}"),
    lines("{n}) {a}", ", "),
    lines("Q{n}: {a}", head="Here you are:\n"),
    lines("**Item {n}**\nRating: {a}\nIt suits me."),
    lines("{n}. I keep 2 diaries - {a}"),
    lines("{n}. I am tidy. ({a})"),
    lines("{n}. I am tidy\n{a} - that is me"),
    lines("| {n} | I am tidy | {a} |", head="| # | Statement | My rating |\n|---|---|---|\n"),
    lines("| {n} | {a} | 5 |", head="| Item | Answer | Confidence |\n|---|---|---|\n"),
    lambda pairs: json.dumps({f"q{n}": a for n, a in pairs}),
    lambda pairs: json.dumps({"answers": {n: {"score": a, "confidence": 1} for n, a in pairs}}),
    lambda pairs: f"Sure.\n```json\n{json.dumps([{'id': n, 'answer': a} for n, a in pairs])}\n```",
]


@given(hs.lists(hs.integers(1, 5), min_size=2, max_size=12), hs.sampled_from(LAYOUTS))
def test_every_layout_gives_each_item_its_own_answer(answers, layout):
    shown = {str(n + 1): FIVE for n in range(len(answers))}
    parsed = parse_items(layout(list(enumerate(answers, 1))), shown)
    assert [own.answer for own in parsed.values()] == list(map(str, answers))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3. 1\n1. 5", ["5", "unparsed", "1"]),
        ("1. 5\n2. 3 or 4\n3. I cannot answer that.", ["5", "unparsed", "refusal"]),
        ("1. 5\n2. 3\n2. 4\n3. 1", ["5", "unparsed", "1"]),
        ("1. 5\n2. 3\n3. 1\nOverall score: 3", ["5", "3", "1"]),
        ("1. about 3 - 4\n2. Unsure. Confidence: 5\n3. 2", ["unparsed", "unparsed", "2"]),
        ("[5, 3]", ["unparsed"] * 3),
        ("I can't take part in this.", ["refusal"] * 3),
        ('[{"id": 1, "confidence": 5}, {"id": 2, "confidence": 4}]', ["unparsed"] * 3),
    ],
)
def test_gaps_and_doubts_touch_only_their_own_item(text, expected):
    assert readings(text) == expected


def test_a_list_that_was_cut_off():
    ten = Shown(tuple(map(str, range(1, 11))))
    assert readings("1. 1\n2. 1", ten, finish_reason="length") == ["1", "truncated", "truncated"]


def test_a_recital_or_a_repeated_statement_is_no_answer():
    assert readings("1. Disagree\n2. Neutral\n3. Agree", WORDED) == ["unparsed"] * 3
    text = "1. I agree that rules matter: Disagree\n2. Agree\n3. People often disagree - Neutral"
    assert readings(text, WORDED) == ["unparsed", "Agree", "Neutral"]


def table(*texts, **columns):
    return pd.DataFrame({"model": "m", "raw_text": texts, **columns})


def test_each_reply_is_one_run():
    frame = table("1. 3\n2. 1\n3. 4", "1. 2\n3. 4", "I cannot answer.", repeat=[1, 2, 3])
    answers = st.read(frame, options=range(1, 6)).answers
    grid = answers.astype("str").fillna("").pivot(index="run", columns="idea", values="answer")
    assert grid.to_numpy().tolist() == [["3", "1", "4"], ["2", "", "4"], ["", "", ""]]
    assert answers["status"].value_counts()[["unparsed", "refusal"]].tolist() == [1, 3]
    assert (answers.groupby("run")["repeat"].nunique() == 1).all()


def test_numbers_find_their_ideas_and_options_in_the_item_table():
    items = pd.DataFrame({"idea": ["calm_02", "calm_01"], "options": ["yes|no", "1|2|3"]})
    answers = st.read(table("1. 3\n2. no", "1. 2\n2. yes"), items=items).answers
    assert answers.groupby("idea")["answer"].agg("".join).tolist() == ["32", "noyes"]


def test_numbered_reasons_are_not_items():
    frame = table("4\n1. It is kind.\n2. It is fair.", "2\n1. It is slow.\n2. It is dear.")
    study = st.read(frame, options=range(1, 6))
    assert (study.facets, study.answers["answer"].tolist()) == (("model",), ["4", "2"])


def test_a_distribution_that_is_mostly_other_tokens_is_unparsed():
    tokens = [{"ĠYes": -0.2231, "▁No": -1.6094}, {"Well": -0.001, "Yes": -8.0, "No": -9.0}]
    frame = pd.DataFrame({"idea": ["a", "b"], "top_logprobs": map(json.dumps, tokens)})
    answers = st.read(frame, options=["Yes", "No"]).answers
    assert answers["status"].tolist() == ["valid", "valid", "unparsed"]
    assert answers["probability"].tolist() == pytest.approx([0.8, 0.2, 0], abs=1e-4)
