"""Tables with a column of answers for each item, model, repeat or level of another facet."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.patterns import fields_of, placeholders
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import MEANING, fits, holds_answers, numbers_repeats
from stability.study.categoricals import key
from stability.study.names import IDEA, OPTIONAL_COLUMNS, ROLES

type Levels = Mapping[str, Mapping[str, str]]  # by column, its level of each facet

_NUMBERED = re.compile(r"(?i)(q)\d+\W.*|(?!Unnamed)([^\W\d][\w-]*?)??[ ._-]?\d+[a-z]?")
_ITEM_STEM = re.compile(r"(q|i|v|x)?\d*")
_FACETS = (*ROLES, "repeat", "run")


def named_columns(free: Sequence[str], request: Request) -> tuple[Levels, list[str]]:
    """The columns that `wide` names, and the other fields of any JSON objects that hold them."""
    if len({frozenset(placeholders(pattern) or [IDEA]) for pattern in request.wide}) > 1:
        raise InputError(f"{listing(request.wide)} name different facets. Give each the same.")
    levels: dict[str, Mapping[str, str]] = {}
    for pattern in request.wide:
        found = {name: own for name in free if (own := _levels(name, pattern, request))}
        if not found:
            raise InputError(
                f"No column fits {pattern!r}; there are {listing(free, 20)}. "
                f"Correct {setting('wide')}."
            )
        levels = found | levels
    objects = tuple(p.partition("{")[0] for p in request.wide if re.match(r"[^{]+\.\{.+\}\.", p))
    beside = [name for name in free if name.startswith(objects) and name not in levels]
    return {name: levels[name] for name in free if name in levels}, beside


def answers_to_rows(table: SourceTable, levels: Levels, unread: Sequence[str] = ()) -> SourceTable:
    """One row for each row and column of answers."""
    frame, design = table.frame, pd.DataFrame(list(levels.values()))
    if twice := [name for name in design if name in frame]:
        raise InputError(
            f"The table has a column for each {twice[0]}, so it cannot have the column "
            f"{table.origins.get(twice[0], twice[0])!r} too. Name what the columns differ in, as "
            f"in {setting('wide', ['answer_{model}'])}, or set that one aside with "
            f"{setting('ignore', [table.origins.get(twice[0], twice[0])])}."
        )
    row, column = np.divmod(np.arange(len(frame) * len(design)), len(design))
    long = frame.drop(columns=[*levels, *unread]).iloc[row]
    long = long.assign(**{name: pd.Categorical(own)[column] for name, own in design.items()})
    long["answer"] = frame[list(levels)].to_numpy(object).ravel()
    own = [name for name in design if name not in (*ROLES, *OPTIONAL_COLUMNS)]
    what = "ideas" if list(design) == [IDEA] else f"levels of {' and '.join(design)}"
    notes = (*table.notes, f"{len(design)} columns were read as {what}: {listing(levels)}.")
    return replace(table, frame=long, facets=(*table.facets, *own), melted=True, notes=notes)


def guess_items(table: SourceTable, free: Sequence[str], request: Request) -> list[str]:
    """Those in the item table, else the format's own, else under `answers`, else in a series."""
    if listed := _listed_items(free, request) or [name for name in free if name in table.items]:
        return listed
    if nested := [name for name in free if _item_name(name) != name]:
        return nested
    stems = _stems(free)
    series = Counter(stems.values())
    return [name for name, stem in stems.items() if series[stem] > 1]


def items_to_rows(table: SourceTable, items: Sequence[str], request: Request) -> SourceTable:
    if not (table.items or _listed_items(items, request)):
        _refuse_other_series(table.frame, items)
    return answers_to_rows(table, {name: {IDEA: _item_name(name)} for name in items})


def no_answers(free: Sequence[str]) -> str:
    """The message for a table in which no column was found to hold the answers."""
    problem = f"There is no column 'answer'; the unused columns are {listing(free, 20) or 'none'}."
    patterns = Counter(pattern for name in free for pattern in _likely_patterns(name))
    if patterns and max(patterns.values()) > 1:
        pattern = patterns.most_common(1)[0][0]
        return (
            f"{problem} If there is a column for each {placeholders(pattern)[0]}, add "
            f"{setting('wide', [pattern])}; if for each level of another facet, put its name there."
        )
    return (
        f"{problem} Map yours with {setting('columns', {'answer': 'YOUR_COLUMN'})}, or list a wide "
        f"table's columns with {setting('wide')}."
    )


def _levels(column: str, pattern: str, request: Request) -> dict[str, str] | None:
    if not placeholders(pattern):
        return {IDEA: _item_name(column)} if fits(column, pattern) else None
    if len(placeholders(pattern)) == 1:  # in a column's name, a space is as good as an underscore
        pattern = re.sub(r"[ _](?![^{[]*[}\]])", "[ _]", pattern)
    levels = {}
    for name, level in (fields_of(column, pattern, flags=re.IGNORECASE) or {}).items():
        usual = MEANING.get(key(name), name)
        levels[usual if usual in _FACETS and name not in request.named_facets else name] = level
    return levels


def _listed_items(columns: Sequence[str], request: Request) -> list[str]:
    ideas = set(map(key, () if request.items is None else request.items.get(IDEA, ())))
    return [name for name in columns if {key(name), key(_item_name(name))} & ideas]


def _item_name(column: str) -> str:
    return re.sub(r"^(?:\w+\.)*?(\w+)\.", lambda m: "" if holds_answers(m[1]) else m[0], column)


def _stems(columns: Sequence[str]) -> dict[str, str]:
    return {m[0]: key(m[1] or m[2] or "") for m in map(_NUMBERED.fullmatch, columns) if m}


def _refuse_other_series(frame: pd.DataFrame, items: Sequence[str]) -> None:
    """Numbered columns are taken for items only if their name, or what a row is, says so."""
    stems = set(_stems(items).values())
    if len(stems) != 1 or _item_name(items[0]) != items[0]:
        return
    (stem,) = stems
    meaning = MEANING.get(stem)
    if meaning == IDEA or _ITEM_STEM.fullmatch(stem):
        return
    others = frame.drop(columns=list(items))
    ids = [name for name in others if name not in MEANING.values() and others[name].is_unique]
    respondents = set(_FACETS) & set(frame)
    if not (meaning or numbers_repeats(stem) or (ids and not respondents)):
        return
    facet = meaning if meaning in ROLES else "repeat"
    start = re.sub(r"\d+[a-z]?$", "", items[0])
    remedy = setting("wide", [f"{start}{{{facet}}}"])
    remedy += f" and {setting('columns', {IDEA: ids[0]})}" if ids and len(frame) > 1 else ""
    raise InputError(
        f"The columns {listing(items, 3)} could each hold a {facet} or an idea. For the first, add "
        f"{remedy}; for the second, {setting('wide', [start + '*'])}."
    )


def _likely_patterns(column: str) -> list[str]:
    """Patterns that a column such as `round_2`, `answer_gpt` or `gpt_answer` suggests."""
    if numbered := re.fullmatch(r"(.*?\D)\d+", column):
        stem = key(numbered[1]).rstrip(".")
        if MEANING.get(stem) or numbers_repeats(stem):
            facet = MEANING[stem] if MEANING.get(stem) in ROLES else "repeat"
            return [f"{numbered[1]}{{{facet}}}"]
    first, last = re.match(r"(\w+?)[ ._-]", column), re.search(r"[ ._-]([^ ._-]+)$", column)
    patterns = [first[0] + "{model}"] if first and holds_answers(first[1]) else []
    return patterns + (["{model}" + last[0]] if last and holds_answers(last[1]) else [])
