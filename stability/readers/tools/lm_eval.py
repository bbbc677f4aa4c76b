"""The samples that lm-evaluation-harness writes with `--log_samples`."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.parsing.api_response import Json
from stability.readers.formats.json_records import flatten
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tools import samples
from stability.study.names import IDEA, TARGET

_FILE_NAME = re.compile(r"samples_(.+)_\d{4}-\d\d-\d\dT.*")
_LEAST_LOGPROB = -600  # long continuations are raised to this together, or they would underflow


def recognises(record: Json) -> bool:
    return {"doc_id", "resps", "filtered_resps"} <= record.keys()


def is_summary(record: Json) -> bool:
    return {"results", "configs", "n-shot"} <= record.keys()


def read_samples(path: Path, records: list[Json], request: Request) -> SourceTable:
    """One row for each generated reply, or for each choice with its log-likelihood."""
    if any("resps" in column for column in request.columns.values()):
        return SourceTable(path.name, _as_mapped(records, request))
    # Each filter lists every document again, with the same raw replies.
    kept = {n: r for n, r in enumerate(records) if r.get("filter") == records[0].get("filter")}
    documents = list(kept.values())
    answers = map(_replies, documents) if _is_generation(records[0]) else _choices(documents)
    named = _FILE_NAME.fullmatch(path.name)
    # The column is not `model`, so that a placeholder of that name in the path takes its place.
    run = {"model_name": path.resolve().parent.name.replace("__", "/")}
    run["task"] = named[1] if named else path.stem
    rows: list[Json] = []
    lines: list[int] = []
    for (line, record), own in zip(kept.items(), answers, strict=True):
        sample = _document(record, request) | run
        rows += [sample | row for row in own]
        lines += [line] * (len(rows) - len(lines))
    return SourceTable(path.name, pd.DataFrame(rows, index=lines, dtype=object))


def _is_generation(record: Json) -> bool:
    return isinstance(record["resps"][0][0], str)  # a log-likelihood comes in a pair


def _document(record: Json, request: Request) -> Json:
    """A document's fields are read only if one is a way of asking, or if the caller names them."""
    fields = samples.design_fields(record["doc"])
    designed = any(samples.meaning(name) in samples.WAYS_OF_ASKING for name in fields)
    named = {name.removeprefix("doc.") for name in request.named_columns}
    kept = {
        f"doc.{name}" if f"doc.{name}" in request.named_columns else name: value
        for name, value in fields.items()
        if name in named or (designed and samples.meaning(name) in (IDEA, *samples.WAYS_OF_ASKING))
    }
    return kept | {
        **dict.fromkeys(("sample_id", samples.SAMPLE), record["doc_id"]),
        samples.INPUT: samples.input_name("", record["doc"]),
        samples.NUMBERED: True,
        samples.SHUFFLED: False,
    }


def _replies(record: Json) -> list[Json]:
    replies = enumerate(record["resps"][0])
    return [{"repeat": n, "raw_text": text, TARGET: record["target"]} for n, text in replies]


def _choices(records: list[Json]) -> Iterator[list[Json]]:
    """Each document's rows. Choices that are a document's own are lettered, as they share no scale.

    The letters follow the alphabet, so that they are the same in whatever order a task lists them.
    """
    documents = [dict(_log_likelihoods(record)) for record in records]
    common = len(set(map(frozenset, documents))) == 1
    for choices, target in zip(documents, _targets(records), strict=True):
        names = {text: text for text in choices}
        if not common and not set(choices) <= set(ascii_uppercase):
            alphabetical = sorted(choices, key=lambda text: (text.casefold(), text))
            names = dict(zip(alphabetical, ascii_uppercase[: len(choices)], strict=True))
        shown = json.dumps([names[text] for text in choices], ensure_ascii=False)
        shift = max(0, _LEAST_LOGPROB - max(choices.values()))
        own = {"shown": shown, TARGET: None if target is None else names[target]}
        yield [own | {"answer": names[t], "logprob": value + shift} for t, value in choices.items()]


def _log_likelihoods(record: Json) -> list[tuple[str, float]]:
    """Requests with another context are those of `acc_mutual_info`, which are no answers."""
    requests = list(record["arguments"].values())
    choices = [
        (request["arg_1"].strip(), float(response[0]))
        for request, response in zip(requests, record["filtered_resps"], strict=True)
        if "arg_1" in request and request["arg_0"] == requests[0]["arg_0"]
    ]
    if len(choices) < 2:
        mapping = {"logprob_a": "filtered_resps.0.0", "logprob_b": "filtered_resps.1.0"}
        raise InputError(
            f"Document {record['doc_id']} does not offer several continuations of one prompt. If "
            f"its requests are the choices, map them, as in {setting('columns', mapping)}."
        )
    return choices


def _targets(records: list[Json]) -> list[str | None]:
    """A target is a choice's index or its text. With numerals, only the scores tell which."""
    by_index, by_text, best = [], [], []
    for record in records:
        texts, values = zip(*_log_likelihoods(record), strict=True)
        target = str(record["target"]).strip()
        by_index.append({str(n): text for n, text in enumerate(texts)}.get(target))
        by_text.append(target if target in texts else None)
        best.append(texts[np.argmax(values)])
    scores = [record.get("acc") for record in records]
    readings = {
        tuple(targets)
        for targets in (by_index, by_text)
        if None not in targets
        and all(s in (None, a == b) for s, a, b in zip(scores, best, targets, strict=True))
    }
    return list(readings.pop()) if len(readings) == 1 else [None] * len(records)


def _as_mapped(records: list[Json], request: Request) -> pd.DataFrame:
    """Every field, for a caller who says which hold the answers."""
    filters = sorted({str(record.get("filter")) for record in records})
    if len(filters) > 1 and "filter" not in request.named_columns:
        raise InputError(
            f"Every reply appears once for each of the filters {listing(filters)}, and copies "
            f"would pass for repeats. Keep one with {setting('roles', {'elicitation': ['filter']})}"
            f" and {setting('where', {'filter': filters[0]})}."
        )
    frame = flatten(records, request.columns)
    # The caller names the choices, so the index of the right one would be misread as its name.
    return frame if _is_generation(records[0]) else frame.drop(columns=TARGET, errors="ignore")
