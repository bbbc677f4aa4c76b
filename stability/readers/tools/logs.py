"""Which tool wrote a JSON file, and what only several logs together can tell."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from stability.errors import InputError, listing
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tools import batch, edsl, inspect_log, lm_eval, promptfoo
from stability.readers.tools.samples import with_ideas

_NO_REPLIES = "index of logs"  # the one column of a file that only describes others


def read_json_log(path: Path, values: list[Any], request: Request) -> SourceTable | None:
    """The table in a tool's log, given its top-level JSON values; None for any other file."""
    records = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    first = records[0] if records and isinstance(records[0], dict) else {}
    if inspect_log.is_index(first) or lm_eval.is_summary(first) or batch.is_request(first):
        return SourceTable(path.name, pd.DataFrame(columns=[_NO_REPLIES]))
    if inspect_log.recognises(first):
        return inspect_log.read_log(path)
    readers: dict[str, tuple[Callable[[Any], bool], Callable[[], SourceTable]]] = {
        "EDSL": (edsl.recognises, lambda: SourceTable(path.name, edsl.as_table(records))),
        "a batch API": (batch.recognises, lambda: batch.read_results(path, records)),
        "lm-eval": (lm_eval.recognises, lambda: lm_eval.read_samples(path, records, request)),
        "promptfoo": (promptfoo.recognises, lambda: promptfoo.read_results(path, records, request)),
    }
    for tool, (recognises, read) in readers.items():
        if recognises(first):
            try:
                return read()
            except InputError:
                raise
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                raise InputError(
                    f"It begins as a file of {tool} does, but a record has another shape "
                    f"({error!r:.100}). Give the file as the tool wrote it."
                ) from error
    return None


def reconciled(tables: list[SourceTable], request: Request) -> list[SourceTable]:
    """Drop the files that only describe others, and settle ideas and models across the rest."""
    indexes = [table.name for table in tables if _NO_REPLIES in table.frame]
    tables = [table for table in tables if _NO_REPLIES not in table.frame]
    if not tables:
        raise InputError(
            f"{listing(indexes)} holds a run's requests or its summary, but no reply. Give the "
            "folder of its logs or results. lm-eval writes those only with --log_samples."
        )
    tables = batch.with_design(with_ideas(tables, request), request)
    if indexes:
        note = f"These files hold no replies and were not read: {listing(indexes)}."
        tables[0] = replace(tables[0], notes=(*tables[0].notes, note))
    return tables
