"""Batch files. Chat completions and Anthropic's results are first validated by the SDKs' types."""

import json
import math

import pytest
from openai.types.chat import ChatCompletion

from stability.errors import InputError
from stability.readers.read import read

DESIGN = {"options": [1, 2], "columns": {"{idea}-{repeat}": "custom_id"}}


def batch_line(custom_id, body, status_code=200, model="m"):
    body = {"id": f"{model}-{custom_id}", "model": model} | body
    if "choices" in body:
        ChatCompletion.model_validate(body)
    response = {"status_code": status_code, "body": body}
    return json.dumps({"id": "b", "custom_id": custom_id, "response": response, "error": None})


def chat(content, reason="stop", refusal=None, logprobs=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "finish_reason": reason, "message": message, "logprobs": logprobs}
    return {"object": "chat.completion", "created": 1, "choices": [choice]}


def expired(custom_id):
    return json.dumps({"custom_id": custom_id, "response": None, "error": {"code": "expired"}})


def test_openai_batch(write, tmp_path, tally):
    text = {"type": "message", "content": [{"type": "output_text", "text": "1"}]}
    lines = [
        batch_line("q1-0", chat("Answer: 2")),
        batch_line("q1-1", chat(None, refusal="2 is not for me to say")),
        batch_line("q1-2", chat("2", "content_filter")),
        batch_line("q2-0", chat("Well,", "length")),
        batch_line("q2-1", {"output": [{"type": "reasoning"}, text]}),
        batch_line("q2-2", {"error": {"message": "1"}}, 500),
    ]
    write("output.jsonl", "\n".join(lines))
    failure = {"custom_id": "q2-3", "response": None, "error": {"code": "batch_expired"}}
    write("errors.jsonl", json.dumps(failure))
    study = read(tmp_path, options=[1, 2], columns={"{idea}-{repeat}": "custom_id"})
    expected = {"q1 2": 1, "q1 refusal": 2, "q2 truncated": 1, "q2 1": 1, "q2 error": 2}
    assert tally(study) == {f"m {cell}": count for cell, count in expected.items()}
    with pytest.raises(InputError, match="does not fit"):
        read(tmp_path, options=[1, 2], columns={"{idea}_{repeat}": "custom_id"})
    with pytest.raises(InputError, match="custom_id"):
        read(tmp_path, options=[1, 2])


def test_openai_batch_logprobs(write):
    top = [{"token": t, "logprob": p} for t, p in (("2", math.log(0.9)), ("1", -9999.0))]
    token = top[0] | {"top_logprobs": top}
    path = write("a.jsonl", batch_line("q", chat("2", logprobs={"content": [token]})))
    columns = {"idea": "custom_id", "top_logprobs": "top_logprobs"}
    study = read(path, options=[1, 2], columns=columns)
    assert (study.blocks[0].frequencies.tolist(), study.weights.sum()) == ([[0, 1]], 0)
    assert "captured 90.0%" in " ".join(study.provenance.notes)


def write_outputs(write, answered):
    for model, ids in answered.items():
        lines = [batch_line(custom_id, chat("1"), model=model) for custom_id in ids]
        write(f"batch_{model}_output.jsonl", "\n".join(lines))


def test_error_files_belong_to_the_output_file_of_their_name(write, tmp_path, tally):
    write_outputs(write, {"a": ["q-0"], "b": ["q-0"]})
    write("batch_a_error.jsonl", expired("q-1"))
    write("batch_b_error.jsonl", expired("q-1") + expired("q-2"))
    request = {"custom_id": "q-0", "method": "POST", "url": "/v1/chat/completions", "body": {}}
    write("requests.jsonl", json.dumps(request))
    expected = {"a q 1": 1, "a q error": 1, "b q 1": 1, "b q error": 2}
    assert tally(read(tmp_path, **DESIGN)) == expected


def test_other_error_files_belong_to_the_model_that_lacks_their_replies(write, tmp_path, tally):
    write_outputs(write, {"a": ["q-0", "q-1"], "b": ["q-0"]})
    write("file-7.jsonl", expired("q-1"))
    write("file-8.jsonl", expired("q-2"))  # either model's
    study = read(tmp_path, **DESIGN)
    assert tally(study) == {"a q 1": 2, "b q 1": 1, "b q error": 1}
    assert "1 failed requests were left out" in " ".join(study.provenance.notes)


def test_an_error_file_alone(write):
    with pytest.raises(InputError, match="Every request"):
        read(write("errors.jsonl", expired("q-1")), **DESIGN)


def test_anthropic_batch_needs_no_mapping(write, tmp_path, tally):
    types = pytest.importorskip("anthropic.types.messages")

    def line(custom_id, result):
        record = {"custom_id": custom_id, "result": result}
        return types.MessageBatchIndividualResponse.model_validate(record).to_json(indent=None)

    def message(model, text, reason="end_turn"):
        thinking = {"type": "thinking", "thinking": "Answer: 1", "signature": "s"}
        content = [thinking, {"type": "text", "text": text}]
        usage = {"input_tokens": 1, "output_tokens": 1}
        fields = {"id": "msg", "type": "message", "role": "assistant", "usage": usage}
        fields |= {"model": model, "content": content, "stop_reason": reason}
        return {"type": "succeeded", "message": fields}

    error = {"type": "error", "error": {"type": "overloaded_error", "message": "2"}}
    for model in "ab":
        results = [
            message(model, "2"),
            message(model, "Well,", "max_tokens"),
            message(model, "2", "refusal"),
            {"type": "errored", "error": error},
            {"type": "expired"},
            {"type": "canceled"},
        ]
        write(f"{model}.jsonl", "\n".join(line(f"item-{n}", r) for n, r in enumerate(results)))
    outcomes = ["2", "truncated", "refusal", "error", "error", "error"]
    expected = {f"{m} item-{n} {outcome}": 1 for m in "ab" for n, outcome in enumerate(outcomes)}
    assert tally(read(tmp_path, options=[1, 2])) == expected
