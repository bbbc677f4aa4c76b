"""JSON and JSON Lines. Nested fields become columns such as `meta.model` and `choices.0.text`."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.formats.delimited import open_text
from stability.readers.tidy.columns import MEANING, holds_answers
from stability.study.categoricals import key

type Record = dict[str, Any]

# A reply that was cut inside an emoji ends in half a surrogate pair, which no table can hold.
_SURROGATES = re.compile(r"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")


def load_json(path: Path, encoding: str) -> list[Any]:
    """Every top-level value of the file, whether there is one, or one to a line."""
    with open_text(path, encoding) as file:
        text = _SURROGATES.sub(lambda match: match[1] or "\ufffd", file.read())
    decoder, values = json.JSONDecoder(), []
    space = json.decoder.WHITESPACE  # type: ignore[attr-defined]
    position = space.match(text).end()
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(
                f"Line {error.lineno} is not valid JSON ({error.msg}). Correct or remove it."
            ) from error
        values.append(value)
        position = space.match(text, position).end()
    return values


def records_of(values: list[Any], path: str = "") -> list[Any]:
    """The records of a list, of JSON Lines, of a frame as pandas writes it, or at a dotted path."""
    if path:
        return [record for value in values for record in _records_at(value, path)]
    if len(values) == 1 and isinstance(values[0], dict):
        values = _frame_records(values[0]) or values
    records = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not records:
        raise InputError("The file is empty. Give one record for each answer.")
    others = [record for record in records if not isinstance(record, dict)]
    if len(others) >= len(records) / 2:
        raise InputError(
            f"{listing(others, 1)} is no record. Give one JSON object for each answer."
        )
    return records


def flatten(records: list[Any], columns: Mapping[str, str], *, keyed: bool = True) -> pd.DataFrame:
    """One row for each answer: a list of answers, or of records with answers, becomes rows.

    So does an object of such records if `keyed`, with its keys as the field `item`.
    """
    walker = _Walker(columns, keyed)
    numbered = ((n, record) for n, record in enumerate(records) if isinstance(record, dict))
    rows = [(n, row) for n, record in numbered for row in walker.rows(record, "")]
    return pd.DataFrame([row for _, row in rows], index=[n for n, _ in rows], dtype=object)


def require_path(document: Record, columns: Mapping[str, str]) -> None:
    """Stop before a list of records that name no answer becomes one row of endless columns."""
    mapped = [path.rpartition(".")[2] for ours, path in columns.items() if holds_answers(ours)]
    lists = {
        path: value
        for path, value in _fields(document)
        if isinstance(value, list) and len(value) > 1 and isinstance(value[0], dict)
    }
    if not lists or _has_field(document, lambda name: name in mapped or holds_answers(name)):
        return
    path = max(lists, key=lambda path: len(lists[path]))
    objects = {name: own for name, own in _fields(lists[path][0]) if isinstance(own, dict)}
    remedy = setting("records", path)
    numbers = [n for n, own in objects.items() if set(map(type, own.values())) <= {int, float}]
    if numbers:
        name = max(numbers, key=lambda name: len(objects[name]))
        remedy += f", and {setting('wide', [name + '.{idea}'])} if the keys of {name!r} are ideas"
    raise InputError(f"No field is named as an answer. To read the list {path!r}, add {remedy}.")


def _fields(record: Record, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        yield path + name, value
        if isinstance(value, dict):
            yield from _fields(value, f"{path}{name}.")


def _records_at(document: Any, path: str) -> list[Any]:
    """Each record also gets the single values around its list, such as `meta.model`."""
    if isinstance(document, list):
        return [record for element in document for record in _records_at(element, path)]
    fields = dict(_fields(document)) if isinstance(document, dict) else {}
    nested = [name for name, value in fields.items() if isinstance(value, dict | list)]
    if path not in nested:
        raise InputError(
            f"There is no list or object {path!r}; there are {listing(nested) or 'none'}. "
            f"Correct {setting('records')}."
        )
    around = {
        name: value
        for name, value in fields.items()
        if not (isinstance(value, dict | list) or name.startswith(f"{path}."))
    }
    found = fields[path]
    if isinstance(found, dict):
        found = _frame_records(found) or [{"key": k, "value": v} for k, v in found.items()]
    return [around | own if isinstance(own, dict) else own for own in records_of([found])]


def _frame_records(table: Record) -> list[Record]:
    if isinstance(table.get("columns"), list) and isinstance(table.get("data"), list):
        rows = [row for row in table["data"] if isinstance(row, list)]
        if rows and all(len(row) == len(table["columns"]) for row in table["data"]):
            return [dict(zip(map(str, table["columns"]), row, strict=True)) for row in rows]
    kinds = {type(column) for column in table.values()}
    if kinds not in ({list}, {dict}):
        return []
    if any(key(name) in MEANING for name in table):
        if len(set(map(len, table.values()))) > 1:
            return []
        return pd.DataFrame(table, dtype=object).to_dict("records")
    if len(table) > 1 and all(_has_field(value, holds_answers) for value in table.values()):
        # Keyed by an id or a name, as in {"gpt-4": [...]} or {"17": {...}}.
        return [{"key": name, "value": value} for name, value in table.items()]
    return []


class _Walker:
    def __init__(self, columns: Mapping[str, str], keyed: bool) -> None:
        self.mapped, self.keyed = {theirs: ours for ours, theirs in columns.items()}, keyed
        self.answers = [path for path, ours in self.mapped.items() if holds_answers(ours)]
        self.meaning = cache(self._meaning)

    def _meaning(self, path: str) -> str:
        name = key(path.rpartition(".")[2])
        return self.mapped.get(path) or MEANING.get(name, name)

    def rows(self, value: Any, path: str) -> Iterator[Record]:
        if not isinstance(value, dict | list):
            yield {path: value}
        elif self.meaning(path) in ("top_logprobs", "shown", "markers", "options"):
            yield {path: json.dumps(value, ensure_ascii=False)}
        elif isinstance(value, list) and self._lists_answers(value, path):
            for element in value:
                yield from self.rows(element, path)
        elif isinstance(value, dict) and self._keyed_by_item(value, path):
            for item, record in value.items():
                yield from self._joined({"item": item} | (record or {}), path)
        else:
            yield from self._joined(value, path)

    def _joined(self, value: Record | list[Any], path: str) -> Iterator[Record]:
        shared: Record = {}
        several: dict[str, list[Record]] = {}
        for name, field in value.items() if isinstance(value, dict) else enumerate(value):
            below = f"{path}.{name}" if path else str(name)
            rows = list(self.rows(field, below))
            if len(rows) == 1:
                shared |= rows[0]
            else:
                several[below] = rows
        if len(several) > 1 and not self._one_list_to_an_item(value, path):
            raise InputError(
                f"The lists {listing(several)} could each hold the answers. "
                f"Choose one, as in {setting('columns', {'answer': next(iter(several))})}."
            )
        if len(set(map(len, several.values()))) > 1:
            raise InputError(f"The lists {listing(several)} differ in length. Pad them with null.")
        for parallel in zip(*several.values(), strict=True) if several else [()]:
            yield shared | {name: cell for row in parallel for name, cell in row.items()}

    def _keyed_by_item(self, value: Record, path: str) -> bool:
        """As in "answers": {"q1": {"choice": 4}, "q2": {"choice": 1}}."""
        records = [record for record in value.values() if record is not None]
        if not (self.keyed and path and records and all(isinstance(r, dict) for r in records)):
            return False
        names = {name for record in records for name in record}
        if self.answers:
            answered = any({name, f"{path}.{name}"} & set(self.answers) for name in names)
        else:
            answered = any(map(holds_answers, names))
        alike = set.intersection(*map(set, records))
        return answered and bool(alike) and (len(value) > 1 or path.endswith("s"))

    def _one_list_to_an_item(self, value: Record | list[Any], path: str) -> bool:
        """As in "answers": {"q1": [4, 5], "q2": [1, 1]}."""
        return isinstance(value, dict) and holds_answers(path.rpartition(".")[2])

    def _lists_answers(self, value: list[Any], path: str) -> bool:
        if not value:
            return False
        if self.answers:
            descends = any(_descends(answer, path) for answer in self.answers)
            return descends or _has_field(value, self.answers.__contains__)
        if any(isinstance(element, dict) for element in value):
            return _has_field(value, _names_an_answer_or_its_cell)
        # "choices" and "options" list the options, and not answers.
        names = [name for name in path.split(".")[-2:] if key(name) not in ("choices", "options")]
        return not path.endswith(("choices", "options")) and any(map(holds_answers, names))


def _descends(answer: str, path: str) -> bool:
    """Whether the mapped answer is this list, or a field of each element and not of one."""
    return answer == path or (
        answer.startswith(f"{path}.") and not answer[len(path) + 1 :].split(".")[0].isdigit()
    )


def _names_an_answer_or_its_cell(name: str) -> bool:
    return holds_answers(name) or MEANING.get(key(name)) in ("idea", "model")


def _has_field(value: Any, wanted: Callable[[str], bool]) -> bool:
    if isinstance(value, dict):
        return any(wanted(name) or _has_field(field, wanted) for name, field in value.items())
    return isinstance(value, list) and any(_has_field(element, wanted) for element in value)
