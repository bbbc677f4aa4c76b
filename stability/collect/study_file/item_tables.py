"""A questionnaire's items from a table: their texts, own options and right answers."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Literal

import pyarrow.parquet as pq
from pydantic import Field

from stability._files import naming_file
from stability.collect.prompts.perturbations import markers_of
from stability.collect.study_file.tables import Count, StrictTable
from stability.errors import InputError, listing
from stability.readers.find_files import suffix_of
from stability.readers.formats.hub import SCHEME, load_splits
from stability.readers.formats.json_records import load_json, records_of
from stability.readers.open_file import open_file
from stability.readers.read_settings import Request
from stability.study.categoricals import label
from stability.study.options import Options

type Row = dict[str, Any]
type TargetKind = Literal["letter", "text", "index", "position"]


class _Columns(StrictTable):
    text: str | list[str] = "text"
    options: str | list[str] = "options"
    target: str = "target"
    idea: str = "idea"


class ItemTable(StrictTable):
    """The settings of a questionnaire that say where its items come from."""

    table: str | list[Row]
    columns: _Columns = Field(default_factory=_Columns)
    split: str | None = None
    sample: Count | None = None
    target_is: TargetKind | None = None


@dataclass(frozen=True)
class TableItem:
    idea: str
    text: str
    choices: dict[str, str]  # its own options by letter; empty if it has the questionnaire's
    target: str | None  # a letter, or one of the questionnaire's options


def read_item_table(
    name: str, table: ItemTable, options: Options | None, folder: Path, seed: int
) -> list[TableItem]:
    """`options` are those that all the items share. Without any, each row must give its own."""
    rows, columns = _rows(table, folder), table.columns
    if not rows:
        raise InputError("The table has no rows. Give one for each item.")
    ideas = _optional(rows, columns, "idea")
    digits = max(2, len(str(len(rows))))
    ideas = ideas or [f"{name}_{number:0{digits}}" for number in range(1, len(rows) + 1)]
    texts = ["\n\n".join(filter(None, map(_text, own))) for own in _cells(rows, columns.text)]
    targets = _optional(rows, columns, "target") or [""] * len(rows)
    shared = options is not None
    if shared and "options" in columns.model_fields_set:
        raise InputError("There are options for all items and a column of them. Drop one.")
    choices = [{option: option for option in (options.labels if options else ())}] * len(rows)
    if not shared:
        cells = _cells(rows, columns.options)
        choices = [_choices(idea, own) for idea, own in zip(ideas, cells, strict=True)]
        targets = [_relabelled(t, own[0]) for t, own in zip(targets, cells, strict=True)]
    if options is not None and options.continuous:
        right = _right_numbers(targets, options)
    else:
        right = _right_answers(targets, choices, table.target_is, shared=shared)
    items = [
        TableItem(idea, text, {} if shared else own, target)
        for idea, text, own, target in zip(ideas, texts, choices, right, strict=True)
    ]
    # A larger sample holds the smaller one, so enlarging it asks only what is new.
    chance = Random(f"{seed} {name}")
    kept = sorted(range(len(items)), key=lambda _: chance.random())[: table.sample]
    return [items[n] for n in sorted(kept)]


def _rows(table: ItemTable, folder: Path) -> list[Row]:
    if isinstance(table.table, list):
        return table.table
    if table.table.startswith(SCHEME):
        splits = load_splits(table.table)
        split = table.split or (next(iter(splits)) if len(splits) == 1 else None)
        if split not in splits:
            raise InputError(f"Set split to one of {listing(splits)}.")
        return splits[split].to_pylist()
    if not (path := folder / Path(table.table).expanduser()).is_file():
        raise InputError(f"There is no table {table.table!r} beside the study file. Check it.")
    # These formats can hold lists, which the readers of answers would spread over columns.
    if suffix_of(path) in (".parquet", ".pq", ".json", ".jsonl", ".ndjson"):
        with naming_file(path.name):
            if suffix_of(path) in (".parquet", ".pq"):
                return pq.read_table(path).to_pylist()
            return records_of(load_json(path, "utf-8"))
    named = [name for own in table.columns.model_dump().values() for name in _listed(own)]
    # A facet's values stay as written, where a number's decimal comma would be changed.
    parts = open_file(path, path.name, Request(roles={"perturbation": named}))
    return [row for part in parts for row in part.frame.astype(object).to_dict("records")]


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _cells(rows: list[Row], names: str | list[str]) -> list[list[Any]]:
    """Each row's values in these columns."""
    present = dict.fromkeys(column for row in rows for column in row)
    if absent := [name for name in _listed(names) if name not in present]:
        raise InputError(
            f"The table has no column {listing(absent)}. Under columns, name one of "
            f"{listing(present, 20)}."
        )
    return [[row.get(name) for name in _listed(names)] for row in rows]


def _optional(rows: list[Row], columns: _Columns, ours: str) -> list[str]:
    name = getattr(columns, ours)
    if ours not in columns.model_fields_set and not any(name in row for row in rows):
        return []
    return [label(_text(cell)) for (cell,) in _cells(rows, name)]


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    return "" if cell is None or cell != cell else label(cell)  # NaN differs from itself


def _choices(idea: str, cells: list[Any]) -> dict[str, str]:
    """An item's options by letter, from several columns or from one that lists them."""
    listed = cells[0] if len(cells) == 1 else cells
    if isinstance(text := listed, str):
        try:
            listed = ast.literal_eval(text) if text.startswith("[") else text.split("|")
        except (ValueError, SyntaxError):
            listed = text.split("|")
    if isinstance(listed, dict):  # as ARC, OpenBookQA and CommonsenseQA store them
        listed = listed.get("text")
    texts = list(map(_text, listed)) if isinstance(listed, list) else []
    while texts and not texts[-1]:
        texts.pop()
    if not (2 <= len(texts) <= 26 and all(texts)):
        raise InputError(
            f"The options of {idea!r} are {listing(cells)}. Give 2 to 26 with no gap: as a list, "
            "as first|second, or in a column each."
        )
    return dict(zip(markers_of("letters", len(texts)), texts, strict=True))


def _relabelled(target: str, cell: Any) -> str:
    """A target that names one of a row's own labels, as our letter for that option."""
    labels = list(map(label, cell.get("label", ()))) if isinstance(cell, dict) else []
    return markers_of("letters", len(labels))[labels.index(target)] if target in labels else target


_SPELLINGS: dict[TargetKind, Callable[[int, str], str]] = {
    "letter": lambda n, text: chr(ord("A") + n),
    "text": lambda n, text: label(text),
    "index": lambda n, text: str(n),
    "position": lambda n, text: str(n + 1),
}


def _right_numbers(targets: list[str], options: Options) -> list[str | None]:
    if unfit := [target for target in targets if target and not options.admits(target)]:
        raise InputError(f"The target {listing(unfit, 3)} is not {options.in_words}. Correct it.")
    return [target or None for target in targets]


def _right_answers(
    targets: list[str], choices: list[dict[str, str]], kind: TargetKind | None, *, shared: bool
) -> list[str | None]:
    """Each target as an option, by the one way of reading the column that fits every row."""
    fitting: dict[TargetKind, list[str | None]] = {}
    for way in [kind] if kind else _SPELLINGS:
        found = [
            [
                option
                for n, (option, text) in enumerate(own.items())
                if _SPELLINGS[way](n, text) == t
            ]
            for t, own in zip(targets, choices, strict=True)
        ]
        if all(len(own) == 1 for own, target in zip(found, targets, strict=True) if target):
            fitting[way] = [own[0] if own else None for own in found]
    if shared and "text" in fitting:
        return fitting["text"]
    if not fitting:
        raise InputError(
            f"The targets, such as {listing(dict.fromkeys(targets), 4)}, do not each name one "
            "option. Give all as its letter, its text, its index from 0 or its position from 1."
        )
    if len(set(map(tuple, fitting.values()))) > 1:
        raise InputError(
            f"The targets can be read in several ways. Set target_is to one of {listing(fitting)}; "
            "an index counts from 0 and a position from 1."
        )
    return next(iter(fitting.values()))
