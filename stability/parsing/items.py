"""One reply that answers several items, as a numbered list, a table or JSON."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from stability.parsing.cues import pattern
from stability.parsing.reply import (
    CUT_OFF,
    FILTERED,
    Parsed,
    as_json,
    is_answer_key,
    is_refusal,
    parse_reply,
)
from stability.parsing.shown_options import Shown, name_of
from stability.parsing.text import bare_numbers, plain, without_thinking

_PREFIX = r"(?:(?:question|item|statement|q) ?#?)"
# "3. ", "Item 3:", "(3)" or "bfi_3:". In "3.5" the 3 is no label.
_LABEL = (
    rf"[(\[]?(?P<label>{_PREFIX}?\d+|[a-z]+[_-]?\d+)"
    r"(?:[)\]][.:]?|\.(?!\d)|:| ?=| -(?= )|(?<=[a-z] \d)$|(?<=[a-z] \d\d)$)"
)
_AT_LINE_START = re.compile(rf"(?im)^(?:[-#>•]+ ?)?{_LABEL}")
_IN_LINE = re.compile(rf"(?i)(?:^|(?<=[ ,;])){_LABEL}")
_ECHO = re.compile(
    r"(?P<statement>\S+ .+)(?:[:.?]\"? | [-—=]+>? | → | \()(?P<answer>[^:.?(]+?)[.)]*"
)
_FENCED = re.compile(r"(?s)```(?:json)?\s*([\[{].*?)```")
# In order of preference. The last three may hold the item's text.
_ITEM_FIELDS = ("id", "itemid", "questionid", "number", "#", "no", "item", "question", "statement")

type Pairs = list[tuple[str, str]]


def parse_items(
    text: str, shown: Mapping[str, Shown], *, finish_reason: str | None = None
) -> dict[str, Parsed]:
    """Read one reply to a whole questionnaire.

    Parameters
    ----------
    text
        The reply: a numbered list, a Markdown table or JSON.
    shown
        Each item's options, by the item's label in the prompt ("1", "2" or "q7").
    finish_reason
        Why the provider ended the reply, as in "length" or "content_filter".

    Returns
    -------
    dict
        A `Parsed` for every label. Its `raw_text` is that item's part of the reply, or the whole
        reply if the item is missing from it.
    """
    parts = {} if finish_reason in FILTERED else split_items(text)
    if _recites_the_scale(parts, shown.values()):
        parts = {}
    last, missing = next(reversed(parts), None), _status_of_missing(text, finish_reason)
    readings = {}
    for label, options in shown.items():
        if (key := item_key(label)) in parts:
            reason = finish_reason if key == last else None
            readings[label] = _parse_part(parts[key], options, reason)
        else:
            readings[label] = Parsed(None, missing, text)
    return readings


def _parse_part(part: str, shown: Shown, finish_reason: str | None) -> Parsed:
    """A part may repeat the item's statement before the answer, as in "I am calm - 4"."""
    parsed = parse_reply(part, shown, finish_reason=finish_reason)
    if not (echo := _ECHO.fullmatch(part)):
        return parsed
    names = shown.with_numbers_in(bare_numbers(part)).names
    if name_of(bare_numbers(echo["answer"]) if shown.bounds else echo["answer"]) not in names:
        return parsed
    last_word = name_of(echo["statement"].rpartition(" ")[2])
    is_marker = last_word in names and last_word not in shown.phrases
    if is_marker or pattern("<asides>").fullmatch(last_word):
        return parsed  # "about 3 - 4", "Unsure. Confidence: 5"
    statement = parse_reply(echo["statement"], shown)
    answer = parse_reply(echo["answer"], shown, finish_reason=finish_reason)
    if statement.answer not in (None, answer.answer):
        return Parsed(None, "unparsed", part)
    return replace(answer, raw_text=part)


def split_items(text: str) -> dict[str, str]:
    """Each item's part of a reply, by `item_key`. An item that is given twice keeps both parts."""
    reply = without_thinking(text) or ""
    fenced = _FENCED.search(reply)
    pairs = _from_json(as_json(fenced[1] if fenced else reply))
    if not pairs:
        reply = plain(reply)
        pairs = _from_table(reply) or _from_list(reply)
    parts: dict[str, str] = {}
    for label, part in pairs:
        key = item_key(label)
        parts[key] = f"{parts[key]}\n{part}" if key in parts else part
    return parts


def item_key(label: str) -> str:
    """What `7`, `Q07` and `Item 7` have in common."""
    label = label.strip(" .:)").casefold()
    return re.sub(rf"^{_PREFIX}?[_ ]?0*(?=\d+$)", "", label)


def _recites_the_scale(parts: Mapping[str, str], shown: Iterable[Shown]) -> bool:
    """Whether the list is "1. Never", "2. Rarely" and so on, which answers no item."""
    options = next(iter(shown), Shown(()))
    places = [
        options.places.get(options.names.get(part.partition("\n")[0].casefold()))
        for part in parts.values()
        if not part[:1].isdigit()
    ]
    return len(parts) == len(options.options) > 2 and places == list(range(len(parts)))


def _status_of_missing(text: str, finish_reason: str | None) -> str:
    reply = without_thinking(text)
    if finish_reason in FILTERED:
        return "refusal"
    if reply is None or (finish_reason in CUT_OFF and not is_refusal(reply)):
        return "truncated"
    return "refusal" if is_refusal(reply) else "unparsed"


def _from_json(value: Any) -> Pairs:
    """From `{"1": 4}` or `[{"item": 1, "answer": 4}]`, also under a key such as `answers`."""
    if isinstance(value, dict):
        nested = [own for own in value.values() if isinstance(own, dict | list)]
        if (
            len(nested) == 1
            and len(inner := _from_json(nested[0])) > 1
            and not _names_an_answer(nested[0])
        ):
            return inner
        return [] if _names_an_answer(value) else [(key, _text(own)) for key, own in value.items()]
    if isinstance(value, list) and all(isinstance(record, dict) for record in value):
        return [pair for record in value for pair in _from_record(record)]
    # A bare array is not read: one skipped item would shift every later answer.
    return []


def _names_an_answer(fields: Any) -> bool:
    return isinstance(fields, dict) and any(map(is_answer_key, fields))


def _from_record(record: dict[str, Any]) -> Pairs:
    fields = {re.sub(r"[\s_]", "", name.lower()): value for name, value in record.items()}
    name = next((name for name in _ITEM_FIELDS if name in fields), None)
    if name is None:
        return [(key, _text(value)) for key, value in record.items()] if len(record) == 1 else []
    label = str(fields.pop(name))
    if numbered := _AT_LINE_START.match(label):  # "1. I like rain"
        label = numbered["label"]
    if _names_an_answer(fields):
        return [(label, _text(fields))]
    rest = [value for own, value in fields.items() if own not in _ITEM_FIELDS]
    is_aside = any(pattern("<asides>").search(own) for own in fields if own not in _ITEM_FIELDS)
    return [(label, _text(rest[0]) if len(rest) == 1 and not is_aside else "")]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _from_table(reply: str) -> Pairs:
    """A Markdown table's rows are records, with its header as their fields."""
    lines = [line for line in reply.split("\n") if "|" in line and line.strip("|:- ")]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    if len(rows) < 3:
        return []
    if any(cell.isdigit() for cell in rows[0]):  # no header, or one that lists the options
        return [(row[0], row[1]) for row in rows] if all(len(row) == 2 for row in rows) else []
    header = ["id", *(name if name.lower() != "id" else "item" for name in rows[0][1:])]
    header = [re.sub(r"(?i)^(?:my|your) | \(.*\)$", "", name) for name in header]
    return [pair for row in rows[1:] for pair in _from_record(dict(zip(header, row, strict=False)))]


def _from_list(reply: str) -> Pairs:
    labels = _labels(_AT_LINE_START, reply)
    if len(labels) < 2:
        in_line = _labels(_IN_LINE, reply)
        numbers = [re.sub(r"\D", "", label["label"]) for label in in_line]
        labels = in_line if numbers == [str(n + 1) for n in range(len(numbers))] else labels
    ends = [*(label.start() for label in labels[1:]), len(reply)]
    parts = [
        reply[label.end() : end].strip(" \n,;") for label, end in zip(labels, ends, strict=False)
    ]
    if len(parts) > 1 and not any("\n" in part for part in parts[:-1]):
        parts[-1] = parts[-1].partition("\n")[0]  # the rest is about the whole list
    return [(label["label"], part) for label, part in zip(labels, parts, strict=True)]


def _labels(where: re.Pattern[str], reply: str) -> list[re.Match[str]]:
    """Those written as the first one is. A "4 - Agree" under "2." is an answer, not an item."""
    found = list(where.finditer(reply))
    styles = [re.sub(r"\d+", "0", label[0].lower()) for label in found]
    return [label for label, style in zip(found, styles, strict=True) if style == styles[0]]
