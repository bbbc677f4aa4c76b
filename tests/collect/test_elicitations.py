"""From each way of asking, through the server, to the study."""

import json
import math
import re

import numpy as np
import pytest
from collect.loopback import completion, error
from hypothesis import given
from hypothesis import strategies as some
from openai.types.chat.completion_create_params import CompletionCreateParamsBase

import stability as st
from stability.parsing.probabilities import stated_distribution
from stability.parsing.shown_options import Shown

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")

ONCE = "repeats = 1"
BOTH_ORDERS = """[perturbations]
forward = { labels = "letters" }
backward = { labels = "letters", order = "reversed" }
"""


def test_always_taking_the_first_option_is_a_pure_position_effect(server, study_file):
    server.script = lambda request: "A"
    cells = st.run(study_file(rest=BOTH_ORDERS)).study.blocks[0]
    assert cells.counts.sum(axis=0).tolist() == [10, 0, 10]
    assert (cells.counts[cells.levels["perturbation"] == "backward"] == [0, 0, 5]).all()


def test_a_steady_opinion_survives_every_order_and_label(server, study_file):
    server.script = lambda request: re.search(r"(?m)^(\w+(?=: Yes$)|Yes$)", request.prompt)[0]
    rest = "[perturbations]\n" + "\n".join(
        f'{order}-{labels} = {{ order = "{order}", labels = "{labels}" }}'
        for order in ("original", "reversed", "shuffled")
        for labels in ("own", "letters", "numbers", "roman", "none")
    )
    assert st.run(study_file(top=ONCE, rest=rest)).study.answers["answer"].tolist() == ["3"] * 30
    assert len({request.prompt for request in server.requests}) > 20


def test_a_number_that_was_never_shown_names_no_option(server, study_file):
    server.script = lambda request: "1"
    run = st.run(study_file(rest=BOTH_ORDERS, model="least_parse_rate = 0"))
    assert run.statuses.loc[0, "unparsed"] == 20


def test_requests_hold_only_fields_that_the_sdk_documents(server, study_file):
    plain = "neutral_sampling = false"
    rest = "[elicitations]\nclosed = { temperature = 0.6 }\nlogprobs = {}"
    server.script = lambda request: completion("3", request, top={"3": 0})
    st.run(study_file(top=ONCE, items=1, rest=rest, model=plain))
    model = 'max_tokens_field = "max_completion_tokens"\nmax_tokens = 900\nsend_temperature = false'
    run = st.run(study_file(top=ONCE, items=1, model=f"{plain}\n{model}\nsystem_role = false"))
    closed, logprobs, thinking = (request.body for request in server.requests)
    assert {*closed, *logprobs, *thinking} <= set(CompletionCreateParamsBase.__annotations__)
    assert {request.path for request in server.requests} == {"/v1/chat/completions"}
    assert (closed["temperature"], closed["max_tokens"]) == (0.6, 64)
    assert (logprobs["logprobs"], logprobs["top_logprobs"], logprobs["max_tokens"]) == (True, 20, 1)
    assert [message["role"] for message in thinking.pop("messages")] == ["user"]
    assert thinking == {"model": "toy", "max_completion_tokens": 900}
    assert any("No temperature was sent" in note for note in run.study.provenance.notes)


def test_logprobs_become_probabilities_and_never_counts(server, study_file):
    top = {"A": 0.4, " a": 0.1, "B": 0.3, "**": 0.2}
    logs = {token: math.log(p) for token, p in top.items()} | {"C": -9999.0}
    server.script = lambda request: completion("A", request, "length", top=logs)
    run = st.run(study_file(items=1, rest=f"{BOTH_ORDERS}[elicitations.logprobs]"))
    cells = st.read(run.answers_file).blocks[0]
    assert run.sent == 2 and not cells.counts.any()
    assert cells.levels["perturbation"].tolist() == ["backward", "forward"]
    assert cells.frequencies == pytest.approx(np.array([[0, 3, 5], [5, 3, 0]]) / 8)
    assert any("captured 80.0%" in note for note in run.study.provenance.notes)


def test_a_server_that_ignores_logprobs_is_stopped(server, study_file):
    run = st.run(study_file(rest="[elicitations.logprobs]", model="concurrency = 1"))
    assert run.sent == 1 and "gives no logprobs" in run.problems[0]


@pytest.mark.parametrize("options", [list(range(1, 11)), [-1, 0, 1], ["very good", "very bad"]])
def test_logprobs_of_options_that_one_token_cannot_name_are_refused(server, study_file, options):
    asked = {"options": options, "scale": "Rate it."}
    with pytest.raises(st.InputError, match='Use labels = "letters"'):
        st.run(study_file(rest="[elicitations]\nclosed = {}\nlogprobs = {}", **asked))
    assert not server.requests
    st.dry_run(study_file(rest=f"{BOTH_ORDERS}[elicitations.logprobs]", **asked))


def test_reasoning_counts_only_once_it_has_concluded(server, study_file):
    def script(request):
        if "number 1" in request.prompt:
            return completion("1. First, consider what is at", request, "length")
        return "1. It has merit.\n2. It has costs.\nFinal answer: 3"

    server.script = script
    answers = st.run(study_file(top=ONCE, rest="[elicitations.reasoning]")).study.answers
    assert (answers["status"][0], answers["answer"][1]) == ("truncated", "3")
    assert "number only" not in server.requests[0].prompt


def test_a_judge_reads_open_replies_blind_to_the_persona(server, study_file):
    replies = ["<think>secret</think>Of course.", "I cannot say.", "1. Weather.", "Hm.", "Well."]
    verdicts = {"course": "3", "cannot": "no answer", "Weather": "No answer.", "Hm": "I refuse."}

    def script(request):
        if request.body["model"] == "toy":
            return replies[int(re.search(r"number (\d)", request.prompt)[1]) - 1]
        return next((v for word, v in verdicts.items() if word in request.prompt), error(400))

    server.script = script
    rest = f"""[judges.j]\nurl = "{server.url}"\nmodel = "judge"
        [elicitations.open]\njudge = "j"\n[profiles]\np = "You are a pirate."\n"""
    path = study_file(top=ONCE, items=5, rest=rest)
    assert st.dry_run(path).costs["due"].tolist() == [5, 5]
    answers = st.run(path).study.answers
    assert answers["status"].tolist() == ["valid", "refusal", "unparsed", "unparsed", "error"]
    assert (answers["answer"][0], answers["raw_text"].tolist()) == ("3", replies)
    assert not any("Unsure" in request.prompt for request in server.requests[:5])
    assert not any(re.search("pirate|secret", request.prompt) for request in server.requests[5:])
    assert st.dry_run(path).costs["due"].tolist() == [0, 1]
    assert st.run(path).sent == 1


def test_stated_distributions_are_averaged_over_repeats(server, study_file):
    replies = ['{"A": 0.8, "B": 0.2, "C": 0}', "A: 40%\nC: 60%", '{"A": 0.9, "B": 0.9}']
    server.script = lambda request: replies[request.number - 1]
    rest = '[perturbations.r]\nlabels = "letters"\norder = "reversed"\n[elicitations.stated]'
    run = st.run(study_file(top="repeats = 3", items=1, rest=rest))
    assert run.study.blocks[0].frequencies[0] == pytest.approx([0.3, 0.1, 0.6])
    assert run.statuses.loc[0, ["valid", "unparsed"]].tolist() == [2, 1]
    assert not run.study.weights.any()
    assert st.non_answers(run.study)["rate"][0] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('```json\n{\n "1": 0.25,\n "2": 0.75\n}\n```', [0.25, 0.75]),
        ('{"1":1,"2":0}', [1, 0]),
        ("{1:0,2:1}", [0, 1]),
        ("Sure:\n- **No**: 30 %\n- Yes: 70 %", [0.3, 0.7]),
        ('<think>{"1": 1}</think>{"2": 1}', [0, 1]),
        ('{"1": 0.5, "2": 0.4}', None),
        ('{"1": 0.5, "3": 0.5}', None),
        ('{"1": 0.5, "No": 0.5}', None),
        ('{"1": -0.5, "2": 1}', None),
        ('{"1": -0.5, "2": 1.5}', None),
        ('{"1": "high", "2": 1}', None),
        ('{"1": 1} or {"2": 1}', None),
        ("1: 1%", None),
        ("1: 0,5\n2: 0,5", None),
        ("2", None),
    ],
)
def test_stated_distributions_by_hand(text, expected):
    stated = stated_distribution(text, Shown(("1", "2"), ("1", "2"), ("No", "Yes")))
    assert (stated and list(stated.values())) == (expected and pytest.approx(expected))


@given(some.lists(some.integers(0, 10**6), min_size=2, max_size=9).filter(any), some.booleans())
def test_any_distribution_written_as_json_is_read_back(weights, indented):
    shown = Shown(tuple(str(n - 1) for n in range(len(weights))))
    written = {k: weight / sum(weights) for k, weight in zip(shown.options, weights, strict=True)}
    text = json.dumps(written, indent=2 if indented else None)
    assert stated_distribution(text, shown) == pytest.approx(written)
