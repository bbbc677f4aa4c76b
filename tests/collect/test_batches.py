"""The batch interfaces, and Anthropic's own API."""

import json
from types import SimpleNamespace

import pytest
from collect.batch_servers import AnthropicBatches, OpenAIBatches
from collect.loopback import Response, Server, completion, error, message

import stability as st

pytestmark = pytest.mark.filterwarnings("ignore::stability.IncompleteRunWarning")

BATCH = "batch = true\npoll_interval = 0.01\nretries = 0"
ANTHROPIC = 'api = "anthropic"'


@pytest.fixture(params=[OpenAIBatches, AnthropicBatches], ids=["openai", "anthropic"])
def api(request, server):
    if request.param is AnthropicBatches:
        pytest.importorskip("anthropic")
    return request.param(server)


@pytest.fixture
def batched(api, study_file):
    """Twenty calls, of which the pilot makes eight at once."""

    def write(model=BATCH, **parts):
        return study_file(model=f"{api.settings}\n{model}", **{"items": 4} | parts)

    return write


def by_item(request):
    return "1" if "number 1" in request.prompt else "2"


def test_all_but_the_pilot_goes_in_batches_and_each_reply_finds_its_cell(server, api, batched):
    api.script, server.script = by_item, lambda request: api.reply(by_item(request), request)
    run = st.run(batched(f"{BATCH}\nbatch_size = 5"))
    assert (run.complete, run.sent, len(server.requests)) == (True, 20, 8)
    assert [len(batch["results"]) for batch in api.batches.values()] == [5, 5, 2]
    assert run.study.answers["answer"].tolist() == ["1"] * 5 + ["2"] * 15
    assert st.run(batched("")).sent == 0


@pytest.mark.parametrize("later", [BATCH, "poll_interval = 0.01"], ids=["on", "turned off"])
def test_submitted_batches_are_collected_later_and_not_bought_again(server, api, batched, later):
    api.polls = 4
    first = st.run(batched(), wait=False)
    assert "12 calls to toy wait in batches." in first.problems
    assert st.run(batched(later), wait=False).sent == 0
    last = st.run(batched(later))
    assert (last.complete, last.sent, len(api.requests), len(server.requests)) == (True, 0, 12, 8)


def test_a_batch_whose_confirmation_was_lost_is_found_again(api, batched):
    api.on_create = lambda response: Response(response.body, hang_up=True)
    assert "The batch interface failed" in st.run(batched()).problems[0]
    resumed = st.run(batched())
    assert (resumed.complete, resumed.sent, len(api.batches)) == (True, 0, 1)


@pytest.mark.parametrize(("status", "later"), [(500, BATCH), (404, "")])
def test_a_batch_that_never_arrived_does_not_hold_its_calls(api, batched, status, later):
    route = api.route
    api.route = lambda request, content: error(status)
    assert f"HTTP {status}" in st.run(batched()).problems[0]
    if later:
        api.route = route
    resumed = st.run(batched(later))
    assert (resumed.complete, resumed.sent) == (True, 12)


def test_results_outlast_an_edit_of_the_study_file(api, batched):
    st.run(batched(), wait=False)
    st.run(batched(f"{BATCH}\nmax_tokens = 9"))
    back = st.run(batched())
    assert (back.complete, back.sent) == (True, 0)


def test_failed_and_expired_requests_are_errors_and_are_asked_again(api, batched):
    faults = {1000: error(400, "Too long"), 1001: None}
    api.script = lambda request: faults.get(request.number, "3")
    first = st.run(batched())
    assert first.statuses.loc[0, ["valid", "error"]].tolist() == [18, 2]
    second = st.run(batched())
    assert (second.complete, second.sent) == (True, 2)


def test_the_cap_counts_the_requests_in_a_batch(api, batched):
    assert st.run(batched(), max_calls=11).sent == 8 + len(api.requests) == 11


def test_thinking_that_shows_only_in_a_batch_raises_the_limit(api, batched):
    cut = "length" if api.reply is completion else "max_tokens"
    api.script = lambda r: "2" if r.body["max_tokens"] > 64 else api.reply("", r, cut)
    run = st.run(batched())
    assert run.complete and run.statuses.loc[0, "valid"] == 20 and len(api.batches) == 2


def test_a_conversation_takes_one_batch_a_turn(api, batched):
    run = st.run(batched(top="repeats = 2", rest="[elicitations.conversation]"))
    assert run.complete and len(run.study.answers) == 8
    assert [len(batch["results"]) for batch in api.batches.values()] == [2, 2, 2]


def test_a_failed_batch_says_why(server, study_file):
    OpenAIBatches(server).failure = "Enqueued token limit reached"
    run = st.run(study_file(model=BATCH))
    assert "Enqueued token limit reached" in run.problems[0] and "batch_size" in run.problems[0]


def test_anthropic_gets_its_own_shapes_and_only_the_named_key(server, study_file, monkeypatch):
    types = pytest.importorskip("anthropic.types")
    monkeypatch.setenv("TOY_KEY", "made-up-for-this-test")
    for name in ("API_KEY", "AUTH_TOKEN"):
        monkeypatch.setenv(f"ANTHROPIC_{name}", "ambient")

    def script(request):
        said = '{"answer": "2"}' if "output_config" in request.body else "2"
        return types.Message.model_validate(message(said, request, thinking="1?")).to_dict()

    server.script = script
    model = f'{ANTHROPIC}\nkey_variable = "TOY_KEY"\nparameters.output_config.effort = "low"'
    run = st.run(study_file(top="repeats = 1", items=1, model=model, rest="[elicitations.json]"))
    (request,) = server.requests
    assert run.study.answers["answer"].tolist() == ["2"] and request.path == "/v1/messages"
    assert set(request.body) <= set(
        types.message_create_params.MessageCreateParamsBase.__annotations__
    )
    assert set(request.body["output_config"]) == set(types.OutputConfigParam.__annotations__)
    assert set(request.body["output_config"]["format"]) == {"type", "schema"}
    assert [turn["role"] for turn in request.body["messages"]] == ["user"]
    assert request.headers["x-api-key"] == "made-up-for-this-test"
    assert "anthropic-version" in request.headers and "ambient" not in json.dumps(request.headers)
    assert any("output_config.effort low" in note for note in run.study.provenance.notes)


def test_anthropics_refusal_and_rejected_temperature(server, study_file):
    pytest.importorskip("anthropic")
    deprecated = error(400, "`temperature` is deprecated for this model.")
    server.script = lambda r: deprecated if "temperature" in r.body else message("", r, "refusal")
    assert st.run(study_file(model=ANTHROPIC)).statuses.loc[0, "refusal"] == 10
    cold = st.run(study_file(model=ANTHROPIC, rest="[elicitations.closed]\ntemperature = 0"))
    assert cold.sent == 1 and "send_temperature = false" in cold.problems[0]
    with pytest.raises(st.InputError, match="gives no logprobs"):
        st.dry_run(study_file(model=ANTHROPIC, rest="[elicitations.logprobs]"))


def test_the_key_does_not_follow_results_to_another_server(server, study_file, monkeypatch):
    pytest.importorskip("anthropic")
    monkeypatch.setenv("TOY_KEY", "made-up-for-this-test")
    api, seen = AnthropicBatches(server), []

    def respond(method, path, headers, content):
        seen.append(headers)
        return api.respond(method, path, headers, content)

    with Server() as other:
        other.batches, api.results_at = SimpleNamespace(respond=respond), other.url
        run = st.run(study_file(model=f'{ANTHROPIC}\n{BATCH}\nkey_variable = "TOY_KEY"'))
    assert run.complete and "x-api-key" in api.headers[0]
    assert ["x-api-key" in headers for headers in seen] == [False]
