"""The replies in a provider's JSON response, for fresh runs and for batch files alike."""

from typing import Any, NamedTuple

type Json = dict[str, Any]

_THINKING = ("thinking", "redacted_thinking", "reasoning")
_ROUNDING = 1e-3  # a server's log probability may exceed 0 by this much


class Completion(NamedTuple):
    """One reply. A refusal has the finish reason "refusal", and its wording as the text."""

    text: str
    finish_reason: str
    top_logprobs: list[tuple[str, float]] | None = None  # the candidates for the first token
    thought: bool = False  # whether the response shows that the model reasoned first


def openai_completions(body: Json) -> list[Completion]:
    """The replies in a response of OpenAI's chat completions, completions or responses API.

    Raises ValueError if the body has none of those shapes.
    """
    try:
        found = list(map(_choice, body["choices"])) if "choices" in body else [_output(body)]
        details = (body.get("usage") or {}).get("completion_tokens_details") or {}
        return (
            [c._replace(thought=True) for c in found] if details.get("reasoning_tokens") else found
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("not an OpenAI response") from error


def anthropic_completion(message: Json) -> Completion:
    """The reply in a message of Anthropic's API. Raises ValueError for any other shape."""
    try:
        reason = message["stop_reason"] or ""
        out_of_room = reason == "model_context_window_exceeded"
        return _joined(message["content"], "length" if out_of_room else reason, None)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError("not an Anthropic message") from error


def _choice(choice: Json) -> Completion:
    message = choice.get("message") or {"content": choice.get("text")}
    # Gemini appends its cause, as in "content_filter: OTHER".
    reason = (choice.get("finish_reason") or "").casefold().partition(":")[0]
    if choice.get("error") or not (reason or choice.get("message") or "text" in choice):
        reason = "error"
    parts = message.get("content") or []
    if isinstance(parts, str):
        parts = [{"text": parts}]
    parts = [*parts, {"refusal": message.get("refusal")}]
    if message.get("reasoning_content") or message.get("reasoning"):
        parts.append({"type": "reasoning"})
    return _joined(parts, reason, (choice.get("logprobs") or {}).get("content"))


def _output(body: Json) -> Completion:
    parts = [p for item in body["output"] if item["type"] == "message" for p in item["content"]]
    reason = (body.get("incomplete_details") or {}).get("reason") or ""
    return _joined(parts, reason, parts[0].get("logprobs") if parts else None)


def _joined(parts: list[Json], reason: str, tokens: list[Json] | None) -> Completion:
    said = [part for part in parts if part.get("type") not in _THINKING]
    text, refusal = ("".join(p.get(name) or "" for p in said) for name in ("text", "refusal"))
    top = None
    if tokens:
        # llama.cpp writes minus infinity as null.
        entries = [(entry["token"], entry["logprob"]) for entry in tokens[0]["top_logprobs"]]
        top = [(token, logprob) for token, logprob in entries if logprob is not None]
        if not all(isinstance(token, str) and logprob <= _ROUNDING for token, logprob in top):
            raise ValueError("not log probabilities")
    return Completion(
        refusal or text, "refusal" if refusal else reason, top, len(said) < len(parts)
    )
