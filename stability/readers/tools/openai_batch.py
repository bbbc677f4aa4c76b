"""OpenAI batch output and error files, for chat completions, completions and responses."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stability.errors import InputError
from stability.readers.read_settings import Request

type Json = dict[str, Any]


def recognises(record: Json) -> bool:
    return {"custom_id", "response", "error"} <= record.keys()


def replies(records: list[Json], request: Request) -> pd.DataFrame:
    """One row for each reply. The prompt is not echoed, so the design is in `custom_id`."""
    if "custom_id" not in request.named_columns:
        raise InputError(
            f"Only its custom_id, such as {records[0]['custom_id']!r}, says what a batch reply was "
            "to. Name its parts, as in --column '{idea}-{profile}-{repeat}=custom_id'."
        )
    rows, lines = [], []
    for line, record in enumerate(records):
        try:
            found = list(_rows(record))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"Record {line + 1} is no batch result. Remove it.") from error
        rows += found
        lines += [line] * len(found)
    return pd.DataFrame(rows, index=lines, dtype=object)


def _rows(record: Json) -> Iterator[Json]:
    response = record["response"] or {}
    body = response.get("body") or {}
    request = {"custom_id": record["custom_id"], "model": body.get("model")}
    error = record["error"] or body.get("error")
    if error or response.get("status_code") != 200:
        yield request | {"status": "error", "raw_text": json.dumps(error)}
        return
    choices = map(_choice, body["choices"]) if "choices" in body else [_response(body)]
    for number, choice in enumerate(choices):
        yield request | choice | {"response_id": f"{body['id']}/{number}"}


def _choice(choice: Json) -> Json:
    message = choice.get("message") or {"content": choice.get("text")}
    tokens = (choice.get("logprobs") or {}).get("content")
    return _reply(message.get("content"), message.get("refusal"), choice["finish_reason"], tokens)


def _response(body: Json) -> Json:
    pieces = [p for item in body["output"] if item["type"] == "message" for p in item["content"]]
    text, refusal = ("".join(p.get(name, "") for p in pieces) for name in ("text", "refusal"))
    reason = (body.get("incomplete_details") or {}).get("reason")
    return _reply(text, refusal, reason, pieces[0].get("logprobs") if pieces else None)


def _reply(text: str | None, refusal: str | None, reason: str | None, tokens: Any) -> Json:
    reply = {"raw_text": refusal or text, "finish_reason": "refusal" if refusal else reason}
    return reply | ({"top_logprobs": json.dumps(tokens[0]["top_logprobs"])} if tokens else {})
