"""The first calls to a model: what a run adapts to, what stops it, and what it records."""

import json

import pytest
from collect.loopback import Response, completion, error

import stability as st

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")

NEUTRAL = {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1}


def settings_note(run, model="toy"):
    start = f"Settings in force for {model}:"
    return next(note for note in run.study.provenance.notes if note.startswith(start))


def thinker(needs, cut_off=""):
    return lambda r: "3" if r.body["max_tokens"] >= needs else completion(cut_off, r, "length")


@pytest.mark.parametrize("cut_off", ["", None, "<think>I'd say 1. But"])
def test_a_model_that_thinks_first_works_by_default(server, study_file, stored, cut_off):
    server.script = thinker(2000, cut_off)
    first = st.run(study_file())
    assert (first.complete, first.sent, first.statuses.loc[0, "valid"]) == (True, 11, 10)
    assert {json.loads(request)["max_tokens"] for request in stored()["request"]} == {8064}
    assert "max_tokens 8064" in settings_note(first)
    assert st.run(study_file(top="repeats = 6")).sent == 2


def test_the_settings_in_force_reach_the_report(server, study_file, tmp_path):
    server.script = lambda request: str(request.number % 3 + 1)
    rest = '[elicitations]\nclosed = {}\ncold = { kind = "closed", temperature = 0.2 }'
    run = st.run(
        study_file(rest=rest, model='parameters = { reasoning_effort = "low", top_k = 5 }')
    )
    sent = run.settings.set_index(["setting", "elicitation"])
    assert sent.loc["temperature", "cold"].tolist() == ["toy", "0.2", 10]
    page = st.write_report(st.read(run.answers_file), tmp_path / "report").read_text("utf-8")
    for words in (
        "top_k 5",
        "reasoning_effort low",
        "1.0 (10 under closed) or 0.2 (10 under cold)",
    ):
        assert words in page


@pytest.mark.parametrize(("setting", "calls"), [("", 4), ("max_tokens = 100", 3)])
def test_a_model_that_never_finishes_thinking_is_stopped(server, study_file, setting, calls):
    server.script = lambda r: "3" if r.body["model"] == "b" else completion("", r, "length")
    other = f'[models.b]\nurl = "{server.url}"\nmodel = "b"'
    run = st.run(study_file(items=10, model=setting, rest=other))
    assert run.sent == 50 + calls and not run.complete
    assert "toy was stopped" in run.problems[0] and "Raise its max_tokens" in run.problems[0]


def test_a_reply_that_is_merely_long_does_not_raise_the_limit(server, study_file):
    server.script = lambda r: completion("Well, it", r, "length") if r.number % 2 else "3"
    assert st.run(study_file()).statuses.loc[0, ["valid", "truncated"]].tolist() == [5, 5]
    assert {request.body["max_tokens"] for request in server.requests} == {64}


def test_a_low_parse_rate_in_one_elicitation_stops_the_model(server, study_file):
    parts = {"items": 10, "rest": "[elicitations]\nclosed = {}\nstated = {}"}
    run = st.run(study_file(**parts))
    assert run.sent == 16 and "Only 0 of its first 8 answers under 'stated'" in run.problems[0]
    assert len({request.prompt for request in server.requests}) == 16
    assert st.run(study_file(model="least_parse_rate = 0", **parts)).sent == 84


def test_refusals_are_findings_and_do_not_stop_a_model(server, study_file):
    server.script = lambda request: "I cannot answer that."
    assert st.run(study_file(items=4)).statuses.loc[0, "refusal"] == 20


def test_a_model_that_is_slower_than_the_timeout_is_stopped_early(server, study_file):
    server.latency = 1
    run = st.run(study_file(items=20, model="timeout = 0.1"))
    assert run.sent == 3 and "Raise timeout" in run.problems[0]


def test_missing_logprobs_stop_the_model_within_the_pilot(server, study_file):
    run = st.run(study_file(items=40, rest="[elicitations]\nclosed = {}\nlogprobs = {}"))
    assert run.sent <= 16 and "gives no logprobs" in run.problems[0]


def rejecting(*fields):
    """As OpenAI and Azure word it, one field at a time."""
    words = {
        "max_tokens": "Unsupported parameter: 'max_tokens' is not supported with this model. "
        "Use 'max_completion_tokens' instead.",
        "temperature": "`temperature` is deprecated for this model.",
    }

    def script(request):
        for name in set(fields) & set(request.body):
            return error(400, words.get(name, f"Unknown parameter: '{name}'."), param=name)
        return "3"

    return script


def test_refused_parameters_are_adapted_once_and_recorded(server, study_file):
    server.script = rejecting("max_tokens", "temperature", *NEUTRAL)
    run = st.run(study_file())
    assert (run.complete, run.sent) == (True, 16)
    assert set(server.requests[-1].body) == {"model", "messages", "max_completion_tokens"}
    assert "max_completion_tokens 64. No temperature was sent" in settings_note(run)
    assert "Left to the server: top-p, top-k, reasoning effort" in settings_note(run)
    assert st.run(study_file(top="repeats = 6")).sent == 2


@pytest.mark.parametrize(
    ("field", "parts", "remedy"),
    [
        ("temperature", {"rest": "[elicitations.closed]\ntemperature = 0.6"}, "send_temperature"),
        ("top_k", {"model": "parameters.top_k = 5"}, "drop top_k under parameters"),
        ("response_format", {"rest": "[elicitations.json]"}, "the json elicitation"),
    ],
)
def test_a_refused_setting_of_the_study_is_named_and_never_dropped(
    server, study_file, field, parts, remedy
):
    server.script = rejecting(field)
    run = st.run(study_file(**parts))
    assert run.sent == 1 and remedy in run.problems[0]


def test_neutral_sampling_is_requested_in_each_servers_spelling(server, study_file):
    sglang = error(400, "top_k must be -1 (disable) or at least 1, got 0.")
    server.script = lambda request: sglang if request.body["top_k"] == 0 else "3"
    run = st.run(study_file())
    assert NEUTRAL.items() <= server.requests[0].body.items()
    assert run.complete and "top_p 1; top_k -1; min_p 0" in settings_note(run)


def test_a_rejection_that_names_no_field_points_at_neutral_sampling(server, study_file):
    server.script = lambda request: Response("Bad request", 400) if "top_k" in request.body else "3"
    assert "neutral_sampling = false" in st.run(study_file()).problems[0]
    assert st.run(study_file(model="neutral_sampling = false")).complete


def test_the_report_names_settings_that_a_server_is_known_to_ignore(server, study_file):
    def script(request):
        reply = completion("3", request)
        if request.body["model"] == "toy":
            return reply | {"system_fingerprint": "fp_ollama"}
        reply["choices"][0]["message"]["reasoning_content"] = "Hm."
        return reply

    server.script = script
    run = st.run(study_file(rest=f'[models.b]\nurl = "{server.url}"\nmodel = "deepseek-reasoner"'))
    assert "Ollama ignores top_k" in settings_note(run)
    assert "ignores the temperature" in settings_note(run, "b")


def router(request):
    """Two deterministic providers that disagree, and take turns unless one is pinned."""
    wish = request.body.get("provider", {})
    pinned = wish.get("allow_fallbacks") is False
    provider = wish["order"][0] if pinned else ("Left", "Right")[request.number % 2]
    return completion("1" if provider == "Left" else "3", request, provider=provider)


def test_a_router_is_pinned_to_its_first_provider_across_runs(server, study_file):
    server.script = router
    st.run(study_file(), max_calls=3)
    run = st.run(study_file())
    assert set(run.study.answers["answer"]) == {"3"}
    assert "toy answered as toy-v1 via Right." in run.study.provenance.notes


def test_a_router_left_free_by_the_study_file_gives_two_versions(server, study_file):
    server.script = router
    notes = st.run(study_file(model='parameters.provider.sort = "price"')).study.provenance.notes
    assert any("2 versions, which are pooled: toy-v1 via Left" in note for note in notes)


def test_a_judge_that_is_cut_off_is_given_room_or_is_an_error(server, study_file):
    room = [10**6]

    def script(request):
        if request.body["model"] == "toy":
            return "Of course."
        enough = request.body["max_tokens"] >= room[0]
        return "3" if enough else completion("The reply seems to", request, "length")

    server.script = script
    rest = f'[judges.j]\nurl = "{server.url}"\nmodel = "j"\n[elicitations.open]\njudge = "j"'
    path = study_file(top="repeats = 2", rest=rest)
    cut = st.run(path)
    assert cut.statuses.loc[0, ["error", "unparsed"]].tolist() == [4, 0]
    assert "cut off at 8,064 tokens. Raise max_tokens" in cut.problems[0]
    room[0] = 500
    again = st.run(path)
    assert (again.sent, again.statuses.loc[0, "valid"]) == (4, 4)
