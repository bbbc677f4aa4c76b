"""OpenAI batch output and error files, for chat completions, completions and responses."""

import json
from collections.abc import Iterator

import pandas as pd

from stability.errors import InputError
from stability.parsing.api_response import Json, openai_completions
from stability.readers.read_settings import Request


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
        except (KeyError, TypeError, AttributeError, ValueError) as error:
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
    for number, reply in enumerate(openai_completions(body)):
        row = {"raw_text": reply.text, "finish_reason": reply.finish_reason}
        if reply.top_logprobs:
            row["top_logprobs"] = json.dumps(
                [{"token": t, "logprob": p} for t, p in reply.top_logprobs]
            )
        yield request | row | {"response_id": f"{body['id']}/{number}"}
