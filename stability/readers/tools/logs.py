"""Which tool wrote a JSON file, and what only several logs together can tell."""

from pathlib import Path
from typing import Any

from stability.readers.read_settings import Request, SourceTable
from stability.readers.tools import edsl, inspect_log, lm_eval, openai_batch


def read_json_log(path: Path, values: list[Any], request: Request) -> SourceTable | None:
    """The table in a tool's log, given its top-level JSON values; None for any other file."""
    first = values[0] if values and isinstance(values[0], dict) else {}
    if inspect_log.recognises(first):
        return inspect_log.read_log(path)
    if edsl.recognises(first):
        return SourceTable(path.name, edsl.as_table(values))
    if openai_batch.recognises(first):
        return SourceTable(path.name, openai_batch.replies(values, request))
    if lm_eval.recognises(first):
        lm_eval.require_recipe(values, request)
    return None


def reconciled(tables: list[SourceTable], request: Request) -> list[SourceTable]:
    return tables
