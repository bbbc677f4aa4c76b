"""Replies that each answer several items, as a row for each reply and item."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from stability.errors import listing
from stability.parsing.items import item_key, parse_items, split_items
from stability.parsing.reply import Parsed, is_refusal
from stability.parsing.shown_options import Shown
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.row_options import shown_to_rows
from stability.study.categoricals import label, natural_order
from stability.study.names import IDEA

_LEAST_SHARE = 0.1  # a label in fewer of the lists than this was made up by the model
_PROBED = 200  # replies that are enough to show that a table holds no lists


class Replies(NamedTuple):
    """A table's replies, with "" for what a row does not say."""

    texts: list[str]
    finish_reasons: list[str]
    statuses: list[str]


def items_to_rows(
    part: SourceTable, replies: Replies, facets: Sequence[str], request: Request
) -> SourceTable | None:
    """None unless most replies list several items, and most of those items have an answer."""
    probed = [text for text in replies.texts[:: len(replies.texts) // _PROBED + 1] if text]
    lists = [len(split_items(text)) > 1 for text in probed]
    others = [text for text, is_list in zip(probed, lists, strict=True) if not is_list]
    if sum(lists) <= sum(not is_refusal(text) for text in others):
        return None
    keys, strays = _common_keys(replies.texts)
    ideas = _ideas_of(keys, request)
    frame = part.frame.drop(columns="response_id", errors="ignore")
    if "run" not in frame:
        frame = frame.assign(run=_run_labels(frame, facets))
    long = frame.iloc[np.repeat(np.arange(len(frame)), len(keys))]
    long = long.assign(**{IDEA: np.tile(np.array(ideas, object), len(frame))})
    way_of_row, ways = shown_to_rows(long, [*facets, IDEA], request)

    readings: list[Parsed] = []
    for text, reason, status, own in zip(*replies, way_of_row.reshape(-1, len(keys)), strict=True):
        if status in ("", "valid"):
            shown = {key: ways[way] for key, way in zip(keys, own, strict=True)}
            readings += parse_items(text, shown, finish_reason=reason.casefold()).values()
        else:
            readings += [Parsed(None, status, text)] * len(keys)
    statuses = Counter(reading.status for reading in readings)
    if statuses["valid"] < statuses["unparsed"]:  # numbered reasons, not items
        return None
    long = long.assign(
        answer=[reading.answer for reading in readings],
        status=[reading.status for reading in readings],
        raw_text=[reading.raw_text for reading in readings],
        legend=legends(way_of_row, ways),
    )
    note = (
        f"Each reply was read as one run of {len(keys)} items ({listing(ideas, 4)}), with a label "
        "naming the same item in every reply."
    )
    if strays:
        note += f" The labels {listing(strays)} were left out, since few replies have them."
    return replace(part, frame=long, parsed=True, notes=(*part.notes, note))


def legends(way_of_row: np.ndarray, ways: Sequence[Shown]) -> pd.Categorical:
    """How each row's options were shown, which a person or a judge needs to read its reply."""
    return pd.Categorical([shown.legend for shown in ways])[way_of_row]


def _common_keys(texts: Sequence[str]) -> tuple[list[str], list[str]]:
    """The items' labels in order, and the labels that too few replies have."""
    lists = [parts for parts in map(cache(split_items), texts) if len(parts) > 1]
    counts = Counter(key for parts in lists for key in parts)
    keys = sorted(counts, key=natural_order)
    least = min(_LEAST_SHARE * len(lists), max(counts.values()))
    return [k for k in keys if counts[k] >= least], [k for k in keys if counts[k] < least]


def _ideas_of(keys: Sequence[str], request: Request) -> list[str]:
    """A label is the item table's idea of that name or, failing that, the only one so numbered."""
    if request.items is None or IDEA not in request.items:
        return list(keys)
    ideas = list(dict.fromkeys(map(label, request.items[IDEA].dropna())))
    numbers = [re.sub(r".*?0*(\d*)$", r"\1", idea, count=1) for idea in ideas]
    named = {n: idea for n, idea in zip(numbers, ideas, strict=True) if numbers.count(n) == 1}
    named |= {item_key(idea): idea for idea in ideas}
    return [named.get(key, key) for key in keys]


def _run_labels(frame: pd.DataFrame, facets: Sequence[str]) -> np.ndarray:
    """By cell and repeat, not by file, so that two files for one cell are still noticed."""
    levels = frame[list(facets)].astype("str").fillna("")
    if "repeat" in frame:
        number = frame["repeat"].astype("str").fillna("")
    else:
        number = (levels.groupby(list(facets)).cumcount() + 1).astype("str")
    return np.array(
        [" ".join(row) for row in zip(*levels.T.to_numpy(), number, strict=True)], object
    )
