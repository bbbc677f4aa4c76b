"""The design of an evaluation harness's samples: their own fields, and which are one idea."""

import hashlib
import json
from dataclasses import replace
from typing import Any

import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import MEANING
from stability.study.categoricals import key, label
from stability.study.names import IDEA, MODEL

WAYS_OF_ASKING = ("perturbation", "profile", "elicitation")

# A reader adds these columns for `with_ideas`, which removes them again.
SAMPLE = "sample: id"
INPUT = "sample: input"  # from `input_name`
NUMBERED = "sample: numbered"  # whether the id may be no more than a position in the data set
SHUFFLED = "sample: shuffled"
_OWN = [SAMPLE, INPUT, NUMBERED, SHUFFLED]


def meaning(name: str) -> str | None:
    return MEANING.get(key(name))


def design_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A sample's plain fields. They may describe the design, but never what the model said."""
    design = (None, IDEA, *WAYS_OF_ASKING, "run")
    return {
        name if meaning(name) in design else f"{name} (metadata)": value
        for name, value in fields.items()
        if isinstance(value, str | int | float)
    }


def input_name(opening: str, content: object) -> str:
    """A name that two samples share only if their content is equal."""
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return f"{' '.join(opening.split())[:40]} [{digest[:12]}]".strip()


def with_wording(table: SourceTable, column: str) -> SourceTable:
    """Make a column the perturbation, or a further facet if the table has a perturbation."""
    if any(meaning(name) == "perturbation" for name in table.frame):
        return replace(table, facets=(*table.facets, column))
    return replace(table, frame=table.frame.rename(columns={column: "perturbation"}))


def with_ideas(tables: list[SourceTable], request: Request) -> list[SourceTable]:
    """Give samples that name no idea of their own one that means the same in every log."""
    logs = {n: t for n, t in enumerate(tables) if INPUT in t.frame and not _has_idea(t, request)}
    if logs:
        rows = pd.concat({n: table.frame for n, table in logs.items()}, names=["log", None])
        named = set(map(key, request.named_columns))
        conditions = [
            name
            for name in rows
            if meaning(name) in WAYS_OF_ASKING
            or (key(name) in named and meaning(name) not in (MODEL, "run", "repeat"))
        ]
        # Tasks with the same inputs are ways of asking them. Others each have their own ideas.
        inputs = rows.groupby("task")[INPUT].agg(frozenset)
        several, alike = len(inputs) > 1 and "task" not in named, inputs.nunique() == 1
        ideas, notes = _ideas(rows, conditions, [] if alike else ["task"])
        if several and not alike:
            ideas = rows["task"] + "/" + ideas
        for n, table in logs.items():
            frame = table.frame.assign(idea=ideas[n].to_numpy())
            table = replace(table, frame=frame, notes=table.notes + notes)
            logs[n] = with_wording(table, "task") if several and alike else table
    tables = [logs.get(n, table) for n, table in enumerate(tables)]
    return [replace(t, frame=t.frame.drop(columns=_OWN)) if INPUT in t.frame else t for t in tables]


def _has_idea(table: SourceTable, request: Request) -> bool:
    mapped = any(ours == IDEA or "{idea}" in ours for ours in request.columns)
    return mapped or any(
        meaning(n) == IDEA for n in table.frame if n not in ("sample_id", "doc_id")
    )


def _ideas(
    rows: pd.DataFrame, conditions: list[str], task: list[str]
) -> tuple[pd.Series, tuple[str, ...]]:
    """The ids, if each stands for one input under each way of asking; otherwise the inputs."""
    rows = rows.assign(**{SAMPLE: rows[SAMPLE].map(label)})
    positions = rows[NUMBERED].all()
    # After a shuffle, equal numbers say nothing, even between ways of asking.
    scope = [SAMPLE] if positions and rows[SHUFFLED].any() else [SAMPLE, *conditions]
    scope += [name for name in task if name not in conditions]
    inputs = rows.groupby(list(dict.fromkeys(scope)), dropna=False)[INPUT].transform("nunique")
    if inputs.max() == 1:
        return rows[SAMPLE], ()
    logs_of_input = rows.reset_index("log").groupby(INPUT)["log"].nunique()
    if not positions or logs_of_input.max() == 1:
        clash = rows[inputs > 1]
        sample = clash[SAMPLE].iloc[0]
        raise InputError(
            f"The sample {sample!r} has different inputs in different logs: "
            f"{listing(clash[INPUT][clash[SAMPLE] == sample].unique(), 2)}. Give each question an "
            "id of its own, or an 'idea' in its metadata. If equal ids are wordings of one "
            f"question, add {setting('columns', {IDEA: 'sample_id'})} and name the facet."
        )
    # A data set may hold one input twice, and those are two ideas, as they are under their ids.
    ids = rows.assign(number=rows[SAMPLE].astype(int))
    copy = (
        ids.groupby(["log", INPUT, *conditions], dropna=False)["number"].rank("dense").astype(int)
    )
    note = "The logs number their samples in different orders, so ideas were matched by input."
    return rows[INPUT].where(copy == 1, rows[INPUT] + " " + copy.astype("str")), (note,)
