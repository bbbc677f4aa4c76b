"""Inspect logs, through Inspect's own reader."""

import json
import re
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from stability.errors import InputError, import_extra
from stability.parsing.shown_options import Shown
from stability.readers.read_settings import SourceTable
from stability.readers.tools import samples


def recognises(record: dict[str, Any]) -> bool:
    return {"version", "status", "eval"} <= record.keys()


def is_index(record: dict[str, Any]) -> bool:
    """`eval_set` writes eval-set.json, and logs.json with the header of each log."""
    headers = [isinstance(value, dict) and recognises(value) for value in record.values()]
    return {"eval_set_id", "tasks"} <= record.keys() or (bool(headers) and all(headers))


def read_log(path: Path) -> SourceTable:
    reader = import_extra("inspect_ai.log", "inspect", "Reading Inspect logs")
    try:
        log = reader.read_eval_log(str(path), resolve_attachments=True)
    except (ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"Inspect cannot read it ({str(error)[:200]}). Copy it again.") from error
    if not log.samples:
        raise InputError("The log has no samples. Run the task again with log_samples on.")
    temperature = {"temperature": log.eval.model_generate_config.temperature}
    run = samples.design_fields(log.eval.task_args) | samples.design_fields(temperature)
    run |= {"model": log.eval.model, "task": log.eval.task}
    # Inspect numbers samples that have no id from 1, after any shuffle of the data set.
    positions = range(1, (log.eval.dataset.samples or 0) + 1)
    run[samples.NUMBERED] = all(isinstance(s.id, int) and s.id in positions for s in log.samples)
    run[samples.SHUFFLED] = bool(log.eval.dataset.shuffled)
    rows = [run | _sample(sample) | _reply(sample) for sample in log.samples]
    frame = pd.DataFrame(rows, dtype=object).assign(task=log.eval.task)
    unfinished = f"The run in {path.name} ended as {log.status!r}, so samples may be missing."
    return SourceTable(path.name, frame, () if log.status == "success" else (unfinished,))


def _sample(sample: Any) -> dict[str, Any]:
    if isinstance(sample.input, str):
        opening, content = sample.input, [sample.input]
    else:
        opening = sample.input[-1].text if sample.input else ""
        content = [m.model_dump(mode="json", include={"role", "content"}) for m in sample.input]
    return samples.design_fields(sample.metadata or {}) | {
        **dict.fromkeys(("sample_id", samples.SAMPLE), sample.id),
        samples.INPUT: samples.input_name(opening, [content, sorted(sample.choices or ())]),
        "repeat": sample.epoch,
        "target": _target(sample),
    }


def _target(sample: Any) -> str | None:
    """The right answer, if there is just one. With choices, Inspect gives its letter."""
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    if len(targets) != 1:
        return None
    lettered = dict(zip(ascii_uppercase, sample.choices or (), strict=False))
    return lettered.get(targets[0], targets[0]) or None


def _reply(sample: Any) -> dict[str, Any]:
    row: dict[str, Any] = {}
    output = sample.output
    if sample.choices:
        shown, output = _as_asked(sample)
        row["shown"] = json.dumps(shown, ensure_ascii=False)
    if sample.error or sample.invalidation or output.error or not output.choices:
        message = sample.error.message if sample.error else output.error
        return row | {"status": "error", "raw_text": message}
    row |= {"raw_text": output.completion, "finish_reason": output.stop_reason}
    row["response_id"] = output.message.id  # a reply from the cache keeps its id
    if (logprobs := output.choices[0].logprobs) and logprobs.content:
        top = logprobs.content[0].top_logprobs or ()
        row["top_logprobs"] = json.dumps([{"token": t.token, "logprob": t.logprob} for t in top])
    return row


def _as_asked(sample: Any) -> tuple[list[str], Any]:
    """The choices in the order shown, and the sample's final reply.

    A shuffling solver rewrites the messages and the output as if it had not shuffled, so both are
    taken from the record of the call that gave that reply. Other calls may be a critic's.
    """
    final = [choice.message.id for choice in sample.output.choices[:1]]
    exchanges = [
        (call.input, call.output)
        for call in reversed(sample.events)
        if call.event == "model" and call.output.choices and call.output.message.id in final
    ]
    letters = Shown.lettered(sample.choices).markers
    for messages, output in [*exchanges, (sample.messages, sample.output)]:
        for prompt in (m.text for m in reversed(messages) if m.role == "user"):
            lettered = {
                found[-1]: choice
                for choice in sample.choices
                if (found := re.findall(rf"(?m)^([A-Z])\) {re.escape(choice)}\s*$", prompt))
            }
            if lettered.keys() == set(letters):
                return [lettered[letter] for letter in letters], output
    if sample.error or not sample.output.choices:
        return list(sample.choices), sample.output
    raise InputError(
        f"The prompt of sample {sample.id!r} does not list its choices as 'A) ...', so their order "
        "is unknown. Export the replies with a 'shown' column instead."
    )
