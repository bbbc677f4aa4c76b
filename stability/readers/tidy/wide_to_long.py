"""Wide tables in long form: a column for each level of a facet, or for each option's weight."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import ALIASES, IGNORED
from stability.readers.tidy.row_options import declared_spellings
from stability.readers.tidy.wide_answers import (
    answers_to_rows,
    guess_items,
    items_to_rows,
    named_columns,
    no_answers,
)
from stability.study.categoricals import key, recode
from stability.study.names import IDEA, STATUSES
from stability.study.options import as_number, spelling
from stability.study.validation import as_numbers, refuse_rows

_WEIGHTS = {
    "counts?": "count",
    "probs?|probability|probabilities": "probability",
    "log_?probs?": "logprob",
    "n": "count",
    "p": "probability",
}
_NON_ANSWERS = {status: status for status in STATUSES[1:]} | {"invalid": "unparsed"}


def lengthen(table: SourceTable, request: Request) -> SourceTable:
    """The table with a column `answer`, `raw_text` or `top_logprobs`."""
    frame = table.frame
    taken = {*ALIASES, *request.named_facets, *table.facets}
    free = [name for name in frame if name not in taken and not name.endswith(IGNORED)]
    if request.wide:
        return answers_to_rows(table, *named_columns(free, request))
    weights = _weight_columns(free, IDEA in frame, declared_spellings(request))
    mapped = weights and set(weights[1]) & set(request.columns)
    items = [] if IDEA in frame or weights else guess_items(table, free, request)
    if (sources := {"answer", "raw_text", "top_logprobs"} & set(frame)) and not mapped:
        if items and not sources & set(request.columns):
            raise InputError(
                f"The answers could be in one column or in {listing(items)}. "
                f"Choose with {setting('columns', {'answer': 'YOUR_COLUMN'})} or {setting('wide')}."
            )
        return _exponentiated(table) if "logprob" in frame and "answer" in frame else table
    if weights := weights or _option_columns(frame, free, request):
        return _options_to_rows(table, *weights)
    if items:
        return items_to_rows(table, items, request)
    raise InputError(no_answers(free))


def _weight_columns(
    free: Sequence[str], has_idea: bool, options: set[str]
) -> tuple[str, dict[str, str]] | None:
    """The kind of weight, and the option of each column such as `count_agree` or `probs.A`."""
    for prefix, kind in _WEIGHTS.items():
        matches = [re.fullmatch(rf"(?i)(?:\w+\.)*?(?:{prefix})[_. :](.+)", name) for name in free]
        columns = {m[0]: m[1] for m in matches if m and key(m[1]) not in ("total", "sum")}
        # N_1 may be an item and n_tokens no answer, so a one-letter prefix must precede options.
        named = sum(spelling(text) in options or text.isdigit() for text in columns.values())
        if len(columns) > 1 and (len(prefix) > 1 or (has_idea and named > 1)):
            return kind, columns
    return None


def _option_columns(
    frame: pd.DataFrame, free: Sequence[str], request: Request
) -> tuple[str, dict[str, str]] | None:
    """Columns named as the options are. Their values must show which kind of weight they hold."""
    options = declared_spellings(request)
    columns = {name: name for name in free if spelling(name) in options}
    if len(columns) < 2 or IDEA not in frame:
        return None
    columns |= {name: name for name in free if key(name) in _NON_ANSWERS}
    values = _values(frame, columns)
    whole, totals = (np.nan_to_num(values) % 1 == 0).all(), np.nansum(values, axis=1)
    if (values < 0).any():
        return "logprob", columns
    if not whole and totals.max() < 1.05:
        return "probability", columns
    if whole and totals.max() > 1 and not (abs(totals[totals > 0] - 100) <= 2).all():
        return "count", columns
    first = next(iter(columns))
    raise InputError(
        f"The columns {listing(columns)} could hold counts, percentages or probabilities. Name "
        f"them like count_{first} or, on a scale of 0 to 1, like prob_{first}."
    )


def _options_to_rows(table: SourceTable, kind: str, columns: Mapping[str, str]) -> SourceTable:
    values = _values(table.frame, columns)
    if kind == "logprob":
        kind, values = "probability", _exp(values)
    names = list(columns.values())
    status = np.array([_NON_ANSWERS.get(key(name), "valid") for name in names])
    blanks = f" {np.isnan(values).sum():,} empty cells count as 0." * bool(np.isnan(values).any())
    values = np.nan_to_num(values, posinf=np.inf, neginf=-np.inf)
    rest = table.frame.drop(columns=[*columns, "count", "probability"], errors="ignore")
    long = weighted_rows(rest, names, values, kind, status)
    options = tuple(name for name, s in zip(names, status, strict=True) if s == "valid")
    if all(as_number(name) is not None for name in options):
        options = tuple(sorted(options, key=float))
    note = f"The columns {listing(columns)} were read as each option's {kind}.{blanks}"
    notes = (*table.notes, note)
    return replace(table, frame=long, options=options, distributions=True, melted=True, notes=notes)


def weighted_rows(
    frame: pd.DataFrame, options: Sequence[str], values: np.ndarray, kind: str, status: np.ndarray
) -> pd.DataFrame:
    """A row for each row and option that has any weight. A row with none stays, as unparsed."""
    empty = ~(values != 0).any(axis=1)
    row, option = np.nonzero((values != 0) | (empty[:, None] & (np.arange(len(options)) == 0)))
    long = frame.iloc[row].assign(**{kind: values[row, option]})
    statuses = np.where(empty[row], "unparsed", status[option])
    if "status" in frame:
        given = recode(long["status"]).astype(object).fillna("valid").to_numpy()
        statuses = np.where(given == "valid", statuses, given)
    answers = np.where(statuses == "valid", np.array(options, object)[option], None)
    return long.assign(answer=answers, status=statuses)


def _exponentiated(table: SourceTable) -> SourceTable:
    if "probability" in table.frame:
        return table
    probability = _exp(as_numbers(table.frame["logprob"]).to_numpy()[:, None])[:, 0]
    return replace(table, frame=table.frame.drop(columns="logprob").assign(probability=probability))


def _exp(logprobs: np.ndarray) -> np.ndarray:
    refuse_rows(
        (logprobs > 1e-6).any(axis=1),
        "A logprob is above 0",
        "Give natural logarithms of probabilities, not logits.",
    )
    return np.exp(logprobs)


def _values(frame: pd.DataFrame, columns: Mapping[str, str]) -> np.ndarray:
    return np.column_stack([as_numbers(frame[name]) for name in columns])
