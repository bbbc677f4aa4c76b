"""Wide tables in long form: a column for each item, or for each option's count or probability."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import ALIASES, holds_answers
from stability.readers.tidy.row_options import declared_spellings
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
_NUMBERED = re.compile(r"(?i)(q)\d+\W.*|(?!Unnamed)([^\W\d][\w-]*?)??[ ._-]?\d+[a-z]?")


def lengthen(table: SourceTable, request: Request) -> SourceTable:
    """The table with a column `answer`, `raw_text` or `top_logprobs`."""
    frame = table.frame
    free = [n for n in frame if n not in (*ALIASES, *request.named_facets, *table.facets)]
    if request.wide:
        return _items_to_rows(table, _matching(free, request.wide))
    weights = _weight_columns(free, IDEA in frame, declared_spellings(request))
    mapped = weights and set(weights[1]) & set(request.columns)
    items = [] if IDEA in frame or weights else _item_columns(free, request)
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
        return _items_to_rows(table, items)
    raise InputError(
        f"There is no column 'answer'; the unused columns are {listing(free, 20) or 'none'}. Map "
        f"yours with {setting('columns', {'answer': 'YOUR_COLUMN'})}, or list a wide table's item "
        f"columns with {setting('wide')}."
    )


def _matching(columns: Sequence[str], patterns: Sequence[str]) -> list[str]:
    def fits(name: str, pattern: str) -> bool:
        return name == pattern or fnmatchcase(name.casefold(), pattern.casefold())

    if idle := [p for p in patterns if not any(fits(name, p) for name in columns)]:
        raise InputError(f"No column fits {listing(idle)}; there are {listing(columns, 20)}.")
    return [name for name in columns if any(fits(name, pattern) for pattern in patterns)]


def _item_columns(free: Sequence[str], request: Request) -> list[str]:
    """Those in the item table, else under `answers`, else those numbered in a series."""
    if request.items is not None and IDEA in request.items:
        ideas = set(map(key, request.items[IDEA].dropna()))
        if listed := [name for name in free if {key(name), key(_item_name(name))} & ideas]:
            return listed
    if nested := [name for name in free if _item_name(name) != name]:
        return nested
    stems = {m[0]: key(m[1] or m[2] or "") for m in map(_NUMBERED.fullmatch, free) if m}
    series = Counter(stems.values())
    return [name for name, stem in stems.items() if series[stem] > 1]


def _item_name(column: str) -> str:
    return re.sub(r"^(?:\w+\.)*?(\w+)\.", lambda m: "" if holds_answers(m[1]) else m[0], column)


def _items_to_rows(table: SourceTable, items: Sequence[str]) -> SourceTable:
    frame = table.frame
    if IDEA in frame:
        raise InputError("A table with a column for each item cannot have an idea column too.")
    long = frame.drop(columns=list(items)).iloc[np.repeat(np.arange(len(frame)), len(items))]
    ideas = pd.Categorical([_item_name(name) for name in items])
    long[IDEA] = ideas[np.tile(np.arange(len(items)), len(frame))]
    long["answer"] = frame[list(items)].to_numpy(object).ravel()
    note = f"{len(items)} columns were read as ideas: {listing(items)}."
    return replace(table, frame=long, notes=(*table.notes, note))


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
    return replace(
        table, frame=long, options=options, distributions=True, notes=(*table.notes, note)
    )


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
