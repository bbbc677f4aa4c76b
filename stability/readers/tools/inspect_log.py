"""Inspect logs, through Inspect's own reader."""

import json
import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from stability.errors import InputError, import_extra
from stability.parsing.shown_options import Shown
from stability.readers.read_settings import SourceTable
from stability.readers.tidy.columns import MEANING
from stability.study.categoricals import key

# Sample metadata may describe the design, but it cannot be what the model said.
_DESIGN = (None, "idea", "perturbation", "profile", "elicitation", "run")


def recognises(record: dict[str, Any]) -> bool:
    return {"version", "status", "eval"} <= record.keys()


def read_log(path: Path) -> SourceTable:
    reader = import_extra("inspect_ai.log", "inspect", "Reading Inspect logs")
    try:
        log = reader.read_eval_log(str(path), resolve_attachments=True)
    except (ValueError, KeyError, BadZipFile) as error:
        raise InputError(f"Inspect cannot read it ({str(error)[:200]}). Copy it again.") from error
    if not log.samples:
        raise InputError("The log has no samples. Run the task again with log_samples on.")
    setting = {"model": log.eval.model, "task": log.eval.task}
    setting |= _scalars({"temperature": log.eval.model_generate_config.temperature})
    setting = _scalars(log.eval.task_args) | setting
    frame = pd.DataFrame([setting | _row(sample) for sample in log.samples], dtype=object)
    unfinished = f"The run in {path.name} ended as {log.status!r}, so samples may be missing."
    return SourceTable(path.name, frame, () if log.status == "success" else (unfinished,))


def _row(sample: Any) -> dict[str, Any]:
    row = _scalars(sample.metadata or {}) | {"sample_id": sample.id, "repeat": sample.epoch}
    output = sample.output
    if sample.choices:
        shown, output = _as_asked(sample)
        row["shown"] = json.dumps(shown, ensure_ascii=False)
    if sample.error or sample.invalidation or output.error or not output.choices:
        message = sample.error.message if sample.error else output.error
        return row | {"status": "error", "raw_text": message}
    row |= {"raw_text": output.completion, "finish_reason": output.stop_reason}
    if (logprobs := output.choices[0].logprobs) and logprobs.content:
        top = logprobs.content[0].top_logprobs or ()
        row["top_logprobs"] = json.dumps([{"token": t.token, "logprob": t.logprob} for t in top])
    return row


def _as_asked(sample: Any) -> tuple[list[str], Any]:
    """The choices in the order shown, and the reply to them.

    A shuffling solver rewrites the messages and the output only if it could read the reply, so
    both are taken from the record of the call itself. Later calls may be a grader's.
    """
    calls = [event for event in sample.events if event.event == "model" and not event.error]
    exchanges = [(call.input, call.output) for call in calls] or [(sample.messages, sample.output)]
    letters = Shown.lettered(sample.choices).markers
    for messages, output in exchanges:
        prompt = next((m.text for m in reversed(messages) if m.role == "user"), "")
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


def _scalars(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name if MEANING.get(key(name)) in _DESIGN else f"{name} (metadata)": value
        for name, value in fields.items()
        if isinstance(value, str | int | float)
    }
