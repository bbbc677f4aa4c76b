"""A whole questionnaire in one prompt, a conversation, and JSON under a schema."""

import json
import re

import pytest
from collect.loopback import SCALE, completion, error
from openai.types.shared_params import ResponseFormatJSONSchema
from pydantic import TypeAdapter

import stability as st

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")

WHOLE, TALK = "[elicitations.questionnaire]\n", "[elicitations.conversation]\n"


def test_a_questionnaire_is_one_call_and_one_run(server, study_file):
    server.script = lambda request: "3. 1\n1. 2\n2. Hm."
    path = study_file(top="repeats = 2", items=4, rest=WHOLE)
    assert st.dry_run(path).costs.loc[0, ["due", "most_reply_tokens"]].tolist() == [2, 256]
    run = st.run(path)
    system, user = (turn["content"] for turn in server.requests[0].body["messages"])
    assert system.count("2: Unsure") == 1 and "number only" not in system
    assert re.findall(r"(?m)^(\d)\. Statement number (\d)", user) == [(n, n) for n in "1234"]
    answers = run.study.answers
    assert (run.sent, answers["run"].nunique()) == (2, 2)
    assert answers["status"].tolist() == ["valid", "unparsed", "valid", "unparsed"] * 2
    assert answers.dropna(subset="answer")["answer"].tolist() == ["2", "1"] * 2
    assert st.run(path).sent == 0


@pytest.mark.parametrize("how", [WHOLE, TALK])
@pytest.mark.parametrize("order", ["reversed", "shuffled"])
def test_a_steady_opinion_survives_each_items_own_order(server, study_file, how, order):
    def script(request):
        turns = [turn["content"] for turn in request.body["messages"]]
        letters = re.findall(r"(?m)^(\w): Yes$", f"{turns[0] * (order == 'reversed')}\n{turns[-1]}")
        numbered = [f"{n + 1}. {letters[n % len(letters)]}" for n in range(6)]
        return letters[0] if how == TALK else "\n".join(numbered)

    server.script = script
    rest = f'{how}[perturbations.p]\norder = "{order}"\nlabels = "letters"'
    answers = st.run(study_file(top="repeats = 1", items=6, rest=rest)).study.answers
    assert answers["answer"].tolist() == ["3"] * 6
    assert (answers["shown"].nunique() > 1) == (order == "shuffled")


def test_a_conversation_carries_its_own_replies_without_their_thinking(server, study_file):
    server.script = lambda r: f"<think>hm</think>{r.number % 3 + 1}. That is sample {r.number}"
    path = study_file(top="repeats = 12", items=3, rest=f'{TALK}[profiles]\np = "You are a cat."')
    assert st.dry_run(path).costs.loc[0, "due"] == 36
    run = st.run(path)
    sent = {f"sample {request.number}": request.body["messages"] for request in server.requests}
    assert run.sent == 36 and run.study.answers["run"].nunique() == 12
    for _, turns in run.study.answers.groupby("run"):
        said = [text.removeprefix("<think>hm</think>") for text in turns["raw_text"]]
        last = sent[said[-1].partition("That is ")[2]]
        assert last[0] == {"role": "system", "content": f"You are a cat.\n\n{SCALE}"}
        assert [turn["role"] for turn in last[1:]] == ["user", "assistant"] * 2 + ["user"]
        assert [turn["content"] for turn in last[2::2]] == said[:2]


def test_a_broken_conversation_resumes_at_the_turn_that_failed(server, study_file):
    filtered = error(400, code="content_filter")
    server.script = lambda r: {2: filtered, 3: error(400)}.get(r.number, "3")
    path = study_file(top="repeats = 1", items=5, rest=TALK)
    first = st.run(path)
    counts = first.statuses.loc[0, ["valid", "refusal", "error", "not asked"]]
    assert counts.tolist() == [1, 1, 1, 2]
    assert (st.run(path).sent, st.run(path).sent) == (3, 0)
    assert all(turn["content"] for turn in server.requests[-1].body["messages"])


def test_a_conversation_that_anchors_on_its_first_answer_shows_as_dependence(server, study_file):
    def script(request):
        turns = request.body["messages"]
        return turns[2]["content"] if len(turns) > 2 else "13"[request.number % 2]

    server.script = script
    study = st.run(study_file(top="repeats = 12", items=5, rest=TALK)).study
    assert st.run_dependence(study)["design_effect"][0] == pytest.approx(5, rel=0.1)


def test_items_asked_alone_share_no_run_with_others(server, study_file):
    study = st.run(study_file(top="repeats = 2", rest=f"{TALK}[elicitations.closed]")).study
    sizes = study.answers.groupby(["elicitation", "run"]).size().groupby("elicitation").max()
    assert sizes.to_dict() == {"closed": 1, "conversation": 2}


def test_a_fraction_of_a_whole_questionnaire_is_refused(study_file):
    with pytest.raises(st.InputError, match="drop fraction"):
        st.dry_run(study_file(top="fraction = 0.5", rest=WHOLE))


def test_json_is_constrained_to_the_labels_shown(server, study_file):
    def script(request):
        wanted = TypeAdapter(ResponseFormatJSONSchema).validate_python(
            request.body["response_format"]
        )
        first = wanted["json_schema"]["schema"]["properties"]["answer"]["enum"][0]
        return completion(json.dumps({"answer": first}), request)

    server.script = script
    rest = '[elicitations.json]\n[perturbations.p]\norder = "reversed"\nlabels = "roman"'
    assert set(st.run(study_file(rest=rest)).study.answers["answer"]) == {"3"}
