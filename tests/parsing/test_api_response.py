"""The shapes in which providers return a reply."""

import pytest
from openai.types.chat import ChatCompletion

from stability.parsing.api_response import Completion, anthropic_completion, openai_completions


def chat(message, finish_reason="stop", **more):
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason} | more]}


def test_a_chat_completion_that_the_sdk_accepts():
    top = [{"token": "4", "logprob": -0.1}, {"token": "5", "logprob": -2.5}]
    logprobs = {"content": [top[0] | {"top_logprobs": top}]}
    body = chat({"role": "assistant", "content": "4"}, "length", logprobs=logprobs)
    body |= {"id": "a", "created": 1, "model": "m", "object": "chat.completion"}
    checked = ChatCompletion.model_validate(body).model_dump()
    assert openai_completions(checked) == [("4", "length", [("4", -0.1), ("5", -2.5)], False)]


THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": "Perhaps 2."}]}
SAID = {"type": "message", "content": [{"type": "output_text", "text": "4"}]}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (chat({"content": [THOUGHT, {"type": "text", "text": "4"}]}), ("4", "stop", None, True)),
        (chat({"content": "", "reasoning_content": "Hm"}, "length"), ("", "length", None, True)),
        (chat({"content": None, "refusal": "No."}), ("No.", "refusal")),
        (chat(None, "content_filter: OTHER"), ("", "content_filter")),
        (chat(None, None), ("", "error")),
        ({"choices": [{"text": " 4", "finish_reason": "stop"}]}, (" 4", "stop")),
        ({"output": [{"type": "reasoning"}, SAID]}, ("4", "")),
    ],
)
def test_other_shapes(body, expected):
    assert openai_completions(body) == [Completion(*expected)]


@pytest.mark.parametrize("body", [{}, 3, {"choices": [1]}, chat({"content": 4})])
def test_anything_else_is_a_value_error(body):
    with pytest.raises(ValueError, match="not an OpenAI response"):
        openai_completions(body)


def test_an_anthropic_message_without_its_thinking():
    blocks = [{"type": "thinking", "thinking": "Perhaps 2."}, {"type": "text", "text": "4"}]
    message = {"content": blocks, "stop_reason": "end_turn"}
    assert anthropic_completion(message) == ("4", "end_turn", None, True)
    with pytest.raises(ValueError, match="not an Anthropic message"):
        anthropic_completion({"content": "4", "stop_reason": "end_turn"})
