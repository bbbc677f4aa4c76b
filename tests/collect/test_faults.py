"""A faulty server: retries, limits, and errors that must not become answers."""

import asyncio
import json
import random
import time
from email.utils import formatdate

import numpy as np
import pytest
from collect.loopback import Response, completion, error
from hypothesis import given
from hypothesis import strategies as some

import stability as st
from stability.collect import calls
from stability.collect.providers.responses import outcome_of, retry_after
from stability.parsing.api_response import openai_completions

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")

# Each holds the option 1, which the healthy server never gives.
FAULTS = {
    "429": lambda r: error(429, "1", {"retry-after-ms": 1}),
    "500": lambda r: Response(completion("1", r), 500),
    "proxy page": lambda r: Response("<html>1</html>", 502),
    "timeout": lambda r: Response(completion("1", r), delay=1.5),
    "cut-off JSON": lambda r: Response(json.dumps(completion("1", r))[:-9]),
    "hang-up": lambda r: Response(completion("1", r), hang_up=True),
    "error under 200": lambda r: completion("1", r, error={"code": 502, "message": "1"}),
    "broken off": lambda r: completion("1", r, "error"),
    "no choices": lambda r: {"choices": []},
    "bare text": lambda r: Response("1"),
}
FILTERS = {
    "reply": lambda r: completion("1", r, "content_filter"),
    "prompt": lambda r: error(400, "1", code="content_filter"),
    "invalid prompt": lambda r: error(
        400, "1", type="invalid_request_error", code="invalid_prompt"
    ),
    "moderation": lambda r: error(403, "1", code=403, metadata={"flagged_input": "1"}),
    "gemini": lambda r: {"choices": [{"finish_reason": "content_filter: OTHER"}]},
    "refusal": lambda r: {"choices": [{"message": {"content": None, "refusal": "1"}}]},
}


def gemini_quota(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    return Response([{"error": {"code": 429, "message": "Quota", "details": details}}], 429)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_an_error_and_is_asked_again(server, study_file, fault):
    server.script = lambda r: FAULTS[fault](r) if "number 1" in r.prompt else "3"
    path = study_file(top="repeats = 1", model="retries = 1\ntimeout = 0.7")
    run = st.run(path)
    assert run.study.answers["status"].tolist() == ["error", "valid"]
    assert (run.complete, run.sent) == (False, 3)
    server.script = lambda request: "2"
    assert st.run(path).study.answers["answer"].tolist() == ["2", "3"]


def test_a_storm_of_faults_leaves_exactly_the_good_replies(server, study_file, stored):
    chance, good = random.Random(1), set()

    def script(request):
        if chance.random() < 0.4:
            return chance.choice(list(FAULTS.values()))(request)
        good.add(f"reply-{request.number}")
        return "3"

    server.script = script
    model = "retries = 30\ntimeout = 1\nconcurrency = 16\nlongest_wait = 0.01"
    run = st.run(study_file(items=30, model=model))
    assert run.complete and run.sent > 200
    assert run.study.answers["answer"].tolist() == ["3"] * 150
    assert sorted(stored()["response_id"]) == sorted(good)


@pytest.mark.parametrize("kind", ["closed", "logprobs", "stated"])
@pytest.mark.parametrize("name", FILTERS)
def test_a_content_filter_is_a_refusal(server, study_file, name, kind):
    server.script = FILTERS[name]
    run = st.run(study_file(top="repeats = 1", rest=f"[elicitations.{kind}]"))
    assert (run.sent, *run.statuses.loc[0, ["refusal", "valid"]]) == (2, 2, 0)


@pytest.mark.parametrize(
    ("response", "explanation"),
    [
        (error(429, "Daily limit", {"retry-after": 10800}), "a wait of 10,800 s"),
        (error(429, code="insufficient_quota"), "Add credit"),
        (error(429, type="insufficient_quota", code="credit_balance_exhausted"), "Add credit"),
        (error(429, type="insufficient_quota", code="project_spend_limit_exceeded"), "Add credit"),
        (error(400, "Your credit balance is too low", type="invalid_request_error"), "Add credit"),
        (gemini_quota("7200s"), "a wait of 7,200 s"),
        (error(401), "key was not accepted"),
        (error(404), "Check url and model"),
        (Response([{"error": {"message": "Denied"}}], 403), "HTTP 403 (Denied)"),
    ],
)
def test_a_refused_account_stops_explains_and_stays_resumable(
    server, study_file, response, explanation
):
    server.script = lambda request: response if request.number > 3 else "3"
    path = study_file(model="concurrency = 1")
    run = st.run(path)
    assert explanation in run.problems[0]
    assert (run.sent, run.study.answers["status"].tolist()) == (4, ["valid"] * 3)
    server.script = lambda request: "3"
    assert st.run(path).sent == 7


def test_one_stopped_model_does_not_stop_another(server, study_file):
    server.script = lambda request: error(404) if request.body["model"] == "gone" else "3"
    run = st.run(study_file(rest=f'[models.gone]\nurl = "{server.url}"\nmodel = "gone"'))
    assert run.statuses.set_index("model")["valid"].to_dict() == {"toy": 10, "gone": 0}


def test_rejected_requests_stop_a_run_but_do_not_block_the_next(server, study_file):
    server.script = lambda r: error(400, "Too long")
    path = study_file(items=4, model="concurrency = 1")
    first = st.run(path)
    rejected = {request.prompt for request in server.requests}
    server.script = lambda r: "3" if "number 4" in r.prompt else error(400, "Too long")
    second = st.run(path)
    assert len(rejected) == 4  # the pilot tries every item
    assert first.sent == 10 and "in a row failed. HTTP 400 (Too long)" in first.problems[0]
    assert second.statuses.loc[0, ["valid", "error"]].tolist() == [5, 15]


@pytest.mark.parametrize(
    "refusal", [error(429, headers={"retry-after": 0.5}), gemini_quota("0.5s")]
)
def test_a_requested_wait_holds_back_every_call(server, study_file, refusal):
    server.latency = 0.1
    server.script = lambda request: refusal if request.number == 2 else "3"
    assert st.run(study_file(model="concurrency = 2\nrequests_per_minute = 1200")).complete
    since = np.array([request.time for request in server.requests]) - server.requests[0].time
    assert since[3] > 0.7


def test_retry_after_may_be_a_date_or_nonsense():
    date = formatdate(time.time() + 100, usegmt=True)
    assert retry_after({"retry-after": date}) == pytest.approx(100, abs=2)
    assert retry_after({"retry-after": "3", "retry-after-ms": "2500"}) == 2.5
    assert [retry_after({"retry-after": text}) for text in ("soon", "nan", "-1")] == [None, None, 0]


def test_the_cap_counts_retries(server, study_file):
    server.script = lambda request: error(500)
    assert st.run(study_file(top="max_calls = 13")).sent == len(server.requests) == 13


def test_concurrency_is_reached_and_bounded(server, study_file):
    server.latency = 0.15
    st.run(study_file(model="concurrency = 4"))
    assert server.most_busy == 4


@pytest.mark.parametrize("limit", ["requests_per_minute = 600", "tokens_per_minute = 60000"])
def test_rate_limits_space_the_calls(server, study_file, limit):
    st.run(study_file(model=limit))  # a call counts as just over 100 tokens
    assert server.requests[-1].time - server.requests[0].time > 0.7


def test_it_runs_inside_an_event_loop_as_in_a_notebook(study_file):
    async def cell():
        return st.run(study_file())

    assert asyncio.run(cell()).complete


_JSON = some.recursive(
    some.none() | some.integers() | some.text(max_size=3),
    lambda inner: (
        some.lists(inner, max_size=2)
        | some.dictionaries(some.sampled_from(["choices", "message", "error", "code"]), inner)
    ),
)


@given(some.sampled_from([200, 307, 400, 429, 500]), _JSON)
def test_json_without_content_never_gives_a_reply_with_text(status, body):
    outcome = outcome_of(
        calls.Response(status, json.dumps(body)), lambda b: openai_completions(b)[0]
    )
    assert isinstance(outcome, calls.Failure) or outcome.text == ""
