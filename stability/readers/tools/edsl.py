"""EDSL results: the table export, `to_dict` as JSON, and JSON Lines."""

import json
from dataclasses import replace
from typing import Any

import pandas as pd

from stability.errors import InputError, listing
from stability.parsing.reply import is_refusal
from stability.readers.read_settings import SourceTable
from stability.study.categoricals import label

SINGLE_CHOICE = ("multiple_choice", "linear_scale", "likert_five", "yes_no", "dropdown")
_BOOKKEEPING = ("_index", "edsl_version", "edsl_class_name")
_NAME, _INSTRUCTION = "agent.agent_name", "agent.agent_instruction"
_USUAL_INSTRUCTION = "You are answering questions as if you were a human. Do not break character."


def recognises(record: dict[str, Any]) -> bool:
    return record.get("edsl_class_name") == "Results"


def is_export(frame: pd.DataFrame) -> bool:
    marks = ("model.model", _NAME, "iteration.iteration", "question_type.")
    names = list(map(str, frame))
    return any(n.startswith("answer.") for n in names) and any(n.startswith(marks) for n in names)


def as_table(values: list[dict[str, Any]]) -> pd.DataFrame:
    """Serialised results with the columns of the table export."""
    results = values[0].get("data") or [v for v in values if {"answer", "agent"} <= v.keys()]
    if not results:
        raise InputError("These EDSL results hold no interview. Export them again with to_csv.")
    return pd.DataFrame(map(_interview, results), dtype=object)


def melt_export(part: SourceTable) -> SourceTable:
    """One row for each interview and single-choice question."""
    frame = part.frame.astype(object).where(part.frame.notna(), "")
    design = _design(_own_agent_fields(frame))
    questions = [name.removeprefix("answer.") for name in frame if name.startswith("answer.")]
    kinds = {q: set(frame.get(f"question_type.{q}_question_type", ())) for q in questions}
    others = [q for q in questions if not kinds[q] <= set(SINGLE_CHOICE)]
    if len(others) == len(questions):
        raise InputError(f"No question is of a type with one choice ({listing(SINGLE_CHOICE)}).")
    rows = [design.assign(**_question(frame, q)) for q in questions if q not in others]
    notes = (f"Questions without a single choice were not read: {listing(others)}.",)
    facets = tuple(name for name in ("scenario", "temperature") if name in design)
    frame = pd.concat(rows).sort_index(kind="stable")
    return replace(part, frame=frame, facets=facets, notes=part.notes + (notes if others else ()))


def _interview(result: dict[str, Any]) -> dict[str, Any]:
    row = {
        "model.model": result["model"]["model"],
        "model.temperature": result["model"].get("parameters", {}).get("temperature"),
        "iteration.iteration": result["iteration"],
        _NAME: result["agent"].get("name"),
        _INSTRUCTION: result["agent"].get("instruction"),
    }
    groups = {"agent": result["agent"].get("traits", {})}
    groups |= {name: result.get(name, {}) for name in ("scenario", "answer", "generated_tokens")}
    row |= {f"{group}.{k}": _cell(v) for group, fields in groups.items() for k, v in fields.items()}
    for question, attributes in result.get("question_to_attributes", {}).items():
        row |= {f"{k}.{question}_{k}": _cell(v) for k, v in attributes.items()}
        row[f"cache_keys.{question}_cache_key"] = result.get("cache_keys", {}).get(question)
    return row


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _own_agent_fields(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep of agents' names and instructions only what the user gave, and what tells them apart."""
    if _NAME in frame:  # the export names an unnamed agent anew in every interview
        frame = frame.assign(
            **{_NAME: frame[_NAME].map(label).replace(r"^Agent_\d+$", "", regex=True)}
        )
    if _INSTRUCTION not in frame:
        return frame
    own = frame[_INSTRUCTION].replace(_USUAL_INSTRUCTION, "")
    rest = frame.drop(columns=_INSTRUCTION)
    return rest.assign(**{_INSTRUCTION: own}) if own.nunique() > 1 else rest


def _design(frame: pd.DataFrame) -> pd.DataFrame:
    design = pd.DataFrame(index=frame.index)
    for ours, theirs in {"model": "model.model", "repeat": "iteration.iteration"}.items():
        if theirs in frame:
            design[ours] = frame[theirs]
    for ours, group in {"profile": "agent.", "scenario": "scenario."}.items():
        fields = [n for n in frame if n.startswith(group) and not n.endswith(_BOOKKEEPING)]
        values = frame[fields].map(label)
        joined = pd.Series([", ".join(filter(None, row)) for row in values.to_numpy()], frame.index)
        name = values.get(_NAME)
        if name is not None and name.all() and name.nunique() == joined.nunique():
            joined = name
        if joined.any() and (ours == "profile" or joined.nunique() > 1):
            design[ours] = joined.replace("", "none")
        design = design.join(values.drop(columns=_NAME, errors="ignore"))
    if {"model.model", "model.temperature"} <= set(frame):
        temperature = frame["model.temperature"].map(label)
        if temperature.groupby(frame["model.model"]).nunique().max() > 1:
            design["temperature"] = temperature
    return design


def _question(frame: pd.DataFrame, question: str) -> dict[str, Any]:
    answer = frame[f"answer.{question}"].map(label)
    columns = {"question_name": question, "answer": answer}
    for ours, theirs in {
        "shown": f"question_options.{question}_question_options",
        "response_id": f"cache_keys.{question}_cache_key",
        "raw_text": f"generated_tokens.{question}_generated_tokens",
    }.items():
        if theirs in frame:
            columns[ours] = frame[theirs]
    if "raw_text" in columns:
        texts = frame[f"generated_tokens.{question}_generated_tokens"].map(label)
        columns["status"] = texts.map(_why_unanswered).where(answer == "", "valid")
    return columns


def _why_unanswered(text: str) -> str:
    if not text:
        return "error"  # the call failed, or the survey's rules skipped the question
    return "refusal" if is_refusal(text) else "unparsed"
