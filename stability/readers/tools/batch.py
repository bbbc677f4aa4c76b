"""The result files of OpenAI's and Anthropic's batch APIs."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from stability.errors import InputError, setting
from stability.parsing.api_response import (
    Completion,
    Json,
    anthropic_completion,
    openai_completions,
)
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tools.samples import meaning
from stability.study.names import IDEA, MODEL

_ID = "batch: custom_id"  # marks the tables for `with_design`, which removes it
_SEPARATORS = re.compile(r"[\W_]+")
_KIND_OF_FILE = re.compile(r"(?i)outputs?|errors?|results?")


def recognises(record: Json) -> bool:
    anthropic = isinstance(record.get("result"), dict) and "type" in record["result"]
    return "custom_id" in record and (anthropic or {"response", "error"} <= record.keys())


def is_request(record: Json) -> bool:
    return record.keys() in ({"custom_id", "method", "url", "body"}, {"custom_id", "params"})


def read_results(path: Path, records: list[Json]) -> SourceTable:
    """One row for each reply, or for a request that failed."""
    rows: list[Json] = []
    lines: list[int] = []
    for line, record in enumerate(records):
        try:
            ids = dict.fromkeys(("custom_id", _ID), str(record["custom_id"]))
            replies = _anthropic(record["result"]) if "result" in record else _openai(record)
            rows += [ids | {MODEL: None, "status": ""} | reply for reply in replies]
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise InputError(f"Record {line + 1} is no batch result. Remove it.") from error
        lines += [line] * (len(rows) - len(lines))
    return SourceTable(path.name, pd.DataFrame(rows, index=lines, dtype=object))


def with_design(tables: list[SourceTable], request: Request) -> list[SourceTable]:
    """Results echo neither the prompt nor, for a failed request, the model."""
    batches = [table for table in tables if _ID in table.frame]
    if not batches:
        return tables
    split = "custom_id" in request.named_columns
    if not split:
        _require_one_part(pd.concat([table.frame[_ID] for table in batches]))
    settled, unassigned = [], 0
    for table in tables:
        if _ID in table.frame:
            frame = table.frame.drop(columns=_ID)
            if not split and not any(meaning(name) == IDEA for name in frame):
                frame = frame.rename(columns={"custom_id": IDEA})
                table = replace(table, notes=(*table.notes, "Each custom_id was read as an idea."))
            if not any(MODEL in re.findall(r"\w+", ours) for ours in request.columns):
                failed = frame[MODEL].isna()
                if failed.any() and (model := _model_of_failures(table, batches)):
                    frame, failed = frame.assign(model=frame[MODEL].fillna(model)), failed & False
                frame, unassigned = frame[~failed], unassigned + failed.sum()
            table = replace(table, frame=frame)
        settled += [table] * bool(len(table.frame))
    if not settled:
        raise InputError("Every request of these batches failed. Add their output files.")
    if unassigned:
        note = (
            f"{unassigned:,} failed requests were left out, as their model is unknown. To count "
            "them, name each error file as its output file is, as in a_error and a_output."
        )
        settled[0] = replace(settled[0], notes=(*settled[0].notes, note))
    return settled


def _openai(record: Json) -> Iterator[Json]:
    response = record["response"] or {}
    body = response.get("body") or {}
    error = record["error"] or body.get("error")
    if error or response.get("status_code") != 200:
        yield {MODEL: body.get("model"), "status": "error", "raw_text": json.dumps(error)}
        return
    for number, reply in enumerate(openai_completions(body)):
        yield _row(reply, body.get("model"), f"{body['id']}/{number}")


def _anthropic(result: Json) -> Iterator[Json]:
    if result["type"] == "succeeded":
        message = result["message"]
        yield _row(anthropic_completion(message), message["model"], message["id"])
    else:  # errored, canceled or expired
        yield {"status": "error", "raw_text": json.dumps(result)}


def _row(reply: Completion, model: str | None, response_id: str) -> Json:
    row = {MODEL: model, "raw_text": reply.text, "finish_reason": reply.finish_reason}
    if reply.finish_reason == "error":
        row["status"] = "error"
    if reply.top_logprobs:
        top = [{"token": token, "logprob": logprob} for token, logprob in reply.top_logprobs]
        row["top_logprobs"] = json.dumps(top)
    return row | {"response_id": response_id}


def _require_one_part(ids: pd.Series) -> None:
    """An id such as `q1-nurse-0` holds a design. Read as an idea, it would hide that design."""
    parts = pd.DataFrame([_SEPARATORS.split(text) for text in ids.unique()])
    if (parts.nunique(dropna=False) > 1).sum() > 1:
        raise InputError(
            f"Only its custom_id, such as {ids.iloc[0]!r}, says what a batch reply was to. Name "
            f"its parts, as in {setting('columns', {'{idea}-{profile}-{repeat}': 'custom_id'})}, "
            f"or read it whole with {setting('columns', {IDEA: 'custom_id'})}."
        )


def _model_of_failures(table: SourceTable, batches: list[SourceTable]) -> str | None:
    """That of the file itself, else of the file named like it, else of those that lack its ids."""
    failed, stem = set(table.frame[_ID]), _KIND_OF_FILE.sub("", table.name)
    for sources in (
        [table],
        [other for other in batches if _KIND_OF_FILE.sub("", other.name) == stem],
        [other for other in batches if failed.isdisjoint(other.frame[_ID])],
        batches,
    ):
        if models := {model for other in sources for model in other.frame[MODEL].dropna()}:
            return models.pop() if len(models) == 1 else None
    return None
