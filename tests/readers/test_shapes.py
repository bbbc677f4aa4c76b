"""Wide tables, counts, probabilities and free text."""

import json
import math
from itertools import permutations

import pandas as pd
import pytest

from stability.errors import InputError
from stability.metrics.non_answers import parse_summary
from stability.readers.read import read


def notes(study):
    return " ".join(study.provenance.notes)


@pytest.mark.parametrize(
    ("items", "keywords"),
    [
        (("BFI_1", "BFI_2"), {}),
        (("Q1. Tea?", "Q2. Rain?"), {}),
        (("tea", "rain"), {"wide": ["tea", "R*"]}),
        (("tea", "rain"), {"items": pd.DataFrame({"item": ["tea", "rain"], "subscale": "s"})}),
    ],
)
def test_a_column_for_each_item(items, keywords, write, tally):
    a, b = items
    study = read(write("a.csv", f"llm,age,{a},{b}\nm,40,1,3\nm,40,1,\n"), **keywords)
    assert tally(study) == {f"m {a} 1": 2, f"m {b} 3": 1, f"m {b} unparsed": 1}
    assert "not used: 'age'" in notes(study)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m,q1,1\nm,q2,2\n", "no column 'answer'"),
        ("model,temperature,result\nm,1,2\n", "no column 'answer'"),
        ("idea,result,n_tokens,n_words\nq,1,3,4\n", "no column 'answer'"),
        ("model,response,q1,q2\nm,1,1,2\n", "in one column or in 'q1', 'q2'"),
        ("idea,reply\nq,A\n", "No reply chooses an option.*markers="),
        ("idea,answer\n" + "".join(f"q,t{n}\n" for n in range(3000)), "limit is 101 options"),
    ],
    ids=range(6),
)
def test_a_shape_is_not_guessed(text, message, write):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", text), options=[1, 2])


def test_a_fault_in_a_wide_table_names_its_own_row(write):
    with pytest.raises(InputError, match=r"'9' .* data row 2 of"):
        read(write("a.csv", "model,q1,q2,q3\nm,1,2,1\nm,2,1,9\n"), options=[1, 2])


@pytest.mark.parametrize(
    "text",
    [
        "idea,count_no,count_yes,count_refusal,count_total\nq,3,7,1,11\n",
        "idea,n_no,n_yes,n_refusal\nq,3,7,1\n",
        "idea,No,Yes,refusal\nq,3,7,1\n",
        "idea,answer,status,Counts\nq,no,ok,3\nq,yes,ok,7\nq,,refusal,1\n",
    ],
)
def test_counts(text, write, tally):
    study = read(write("a.csv", text), options=["no", "yes"])
    assert tally(study) == {"q no": 3, "q yes": 7, "q refusal": 1}


def test_an_option_that_was_never_counted_stays_an_option(write):
    study = read(write("a.csv", "idea,count_low,count_mid,count_high\nq,3,0,1\n"), ordered=True)
    assert study.blocks[0].counts.tolist() == [[3, 0, 1]]


LOW, HIGH = math.log(0.2), math.log(0.6)
TOP = json.dumps({"No": math.log(0.1), " no": math.log(0.1), "Yes": HIGH, "**": LOW})


@pytest.mark.parametrize(
    "text",
    [
        "idea,prob_no,prob_yes\nq,0.2,0.6\n",
        "idea;p_no;p_yes\nq;0,2;0,6\n",
        "idea,no,yes\nq,0.2,0.6\n",
        f"idea,logprob_no,logprob_yes\nq,{LOW},{HIGH}\n",
        "idea,option,probability\nq,no,0.2\nq,yes,0.6\n",
        f"idea,answer,logprob\nq,no,{LOW}\nq,yes,{HIGH}\n",
        pd.DataFrame({"idea": ["q"], "top_logprobs": [TOP]}).to_csv(index=False),
    ],
)
def test_probabilities(text, write):
    study = read(write("a.csv", text), options=["no", "yes"])
    assert study.blocks[0].frequencies[0] == pytest.approx([0.25, 0.75])
    assert study.blocks[0].counts.sum() == 0
    assert "captured 80.0%" in notes(study)


def test_a_distribution_with_much_ambiguous_mass_is_left_out():
    top = [json.dumps({"1": HIGH, "2": LOW}), json.dumps({"3": HIGH, "2": LOW})]
    study = read(pd.DataFrame({"idea": ["a", "b"], "top_logprobs": top}), options=range(1, 11))
    assert study.blocks[0].levels["idea"].tolist() == ["b"]
    assert "1 distributions" in notes(study)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("idea,no,yes\nq,30,70\n", "counts, percentages or probabilities"),
        ("idea,no,yes\nq,0,1\n", "counts, percentages or probabilities"),
        ("idea,count_no,count_yes\nq,0.3,0.7\n", "not a whole number"),
        ("idea,prob_no,prob_yes\nq,30,70\n", "outside 0 to 1"),
        ("idea,logprob_no,logprob_yes\nq,3.1,7\n", "not logits"),
        ("idea,prob_no,prob_yes\nq,0.3,0.7\nq,0.9,0.1\n", "add up to 2.00"),
        ("idea,answer,probability\nq,no,0.7\nr,yes,0.8\n", "one answer only"),
        ("idea,top_logprobs\nq,yes\n", "Write JSON"),
    ],
)
def test_ambiguous_weights_are_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        read(write("a.csv", text), options=["no", "yes"])


REPLIES = pd.DataFrame(
    {
        "idea": "q",
        "completion": ["Answer: 2", "I cannot say.", "<b>hm</b>", "<b>hm</b>", "Well", "2"],
        "finish_reason": ["stop", "stop", "stop", "stop", "length", ""],
        "status": ["", "", "", "", "", "error"],
    }
)


def test_free_text_is_parsed_and_kept(tally):
    study = read(REPLIES, options=[1, 2])
    expected = {"q 2": 1, "q refusal": 1, "q unparsed": 2, "q truncated": 1, "q error": 1}
    assert tally(study) == expected
    assert study.answers["raw_text"].tolist() == REPLIES["completion"].tolist()
    assert ["all", "unparsed", "<b>hm</b>", 2] in parse_summary(study).to_numpy().tolist()


def test_there_is_nothing_to_summarise_without_text():
    assert parse_summary(read(pd.DataFrame({"idea": "q", "answer": [1, 2, None]}))).empty


def test_free_text_needs_options_and_a_request(tally):
    with pytest.raises(InputError, match="only be read against their options"):
        read(REPLIES)
    frame = pd.DataFrame({"idea": "q", "response": ["I pick B.", "A"]})
    with pytest.raises(InputError, match="not among the options"):
        read(frame, options=["no", "yes"])
    for request in ({"parse": True}, {"columns": {"raw_text": "response"}}):
        study = read(frame, options=["no", "yes"], markers=["A", "B"], **request)
        assert study.answers["answer"].tolist() == ["yes", "no"]


def test_markers_follow_the_options_as_typed():
    frame = pd.DataFrame({"idea": ["q"], "reply": ["A"]})
    assert read(frame, options=[3, 2, 1], markers="A,B,C").answers["answer"][0] == "3"


def test_always_taking_the_first_is_a_pure_position_effect():
    orders = ["|".join(order) for order in permutations(["tea", "coffee", "water"])]
    frame = pd.DataFrame({"idea": "q", "perturbation": orders, "shown": orders, "reply": "A"})
    counts = read(frame).blocks[0].counts
    assert counts.sum(axis=0).tolist() == [2, 2, 2]
    assert (counts.max(axis=1) == 1).all()
