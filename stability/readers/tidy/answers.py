"""Filling a table's `answer` and `status` from what it holds: answers, replies or logprobs."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.parsing.probabilities import LEAST_MASS, MOST_AMBIGUOUS, option_probabilities
from stability.parsing.reply import parse_reply
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.item_replies import Replies, items_to_rows, legends
from stability.readers.tidy.row_options import (
    declared_spellings,
    declares_options,
    number_limits,
    shown_to_rows,
)
from stability.readers.tidy.typed_numbers import plain_numbers, typed_number
from stability.readers.tidy.wide_to_long import weighted_rows
from stability.study.categoricals import as_text, drop_unused, label, recode
from stability.study.names import IDEA, MAX_CATEGORIES, MAX_OPTIONS, MISSING
from stability.study.options import as_number, spelling, undeclared_numbers
from stability.study.validation import RowError, refuse_too_many_levels

_MAYBE_MISSING = ("None", "N/A", "n/a")  # these can be options, though not of a numeric scale
_CALL_SUCCEEDED = ("ok", "success", "succeeded", "completed", "200")


def with_answers(part: SourceTable, facets: Sequence[str], request: Request) -> SourceTable:
    frame = part.frame
    if "status" in frame:
        frame = frame.assign(status=recode(frame["status"], _status))
    if request.parse and "answer" in frame:
        frame = frame.drop(columns="raw_text", errors="ignore")
        frame = frame.rename(columns={"answer": "raw_text"})
    part = replace(part, frame=frame)
    if "answer" in frame:
        refuse_too_many_levels(frame["answer"])
        if limits := number_limits(request, facets):
            ideas = frame.get(IDEA, pd.Series(0, frame.index))
            words = {text for text in declared_spellings(request) if as_number(text) is None}
            kept = words | set(map(spelling, request.missing))
            part = replace(
                part, frame=frame.assign(answer=plain_numbers(frame, ideas, limits, kept))
            )
        elif request.items is None and "shown" not in frame:
            _refuse_free_text(frame["answer"], declares_options(request))
        return _without_missing_marks(part, request)
    if "top_logprobs" in request.columns or "raw_text" not in frame:
        return _from_tokens(part, facets, request)
    replies = Replies(*(_texts(frame, name) for name in ("raw_text", "finish_reason", "status")))
    by_item = None if IDEA in frame else items_to_rows(part, replies, facets, request)
    return by_item or _from_replies(part, replies, facets, request)


def _status(value: object) -> str:
    """A status that only says the call succeeded is dropped: the reply may still hold no answer."""
    text = label(value).casefold()
    return "" if text in _CALL_SUCCEEDED else text


def _without_missing_marks(part: SourceTable, request: Request) -> SourceTable:
    """Read `NA` and its like as no answer, unless they are options."""
    answer = recode(part.frame["answer"])
    seen = list(answer.cat.categories)
    options = declared_spellings(request) | set(map(spelling, part.options))
    if "shown" in part.frame:
        options |= set(map(spelling, seen))
    marks = [*MISSING, *_MAYBE_MISSING]
    if not (options or request.numeric) and any(
        as_number(text) is None for text in seen if text not in marks
    ):
        marks = list(MISSING)
    notes = part.notes
    if found := [text for text in seen if text in marks and spelling(text) not in options]:
        answer = answer.cat.remove_categories(found)
        notes += (f"The answer {listing(found)} was read as no answer.",)
    return replace(part, frame=part.frame.assign(answer=answer), notes=notes)


def _refuse_free_text(answer: pd.Series, declared: bool) -> None:
    """Stop before comparing the spellings of far more answers than there can be options."""
    distinct = answer.cat.categories if answer.dtype == "category" else answer[:100_000].unique()
    if answer.dtype == "category" and len(distinct) > MAX_CATEGORIES:  # Some may not occur.
        distinct = drop_unused(answer.to_frame("answer"), ["answer"])["answer"].cat.categories
    if not declared and len(distinct) > MAX_CATEGORIES:
        texts = [as_text(value) for value in distinct[:MAX_OPTIONS]]
        numbers = [text for text in texts if typed_number(text)]
        with_units = sum(as_number(text) is None for text in numbers) > MAX_CATEGORIES
        if with_units or (len(distinct) > 2 * MAX_OPTIONS and len(numbers) > len(texts) / 2):
            raise undeclared_numbers(numbers)
    if len(distinct) > 20 * MAX_OPTIONS:
        raise InputError(
            f"There are over {20 * MAX_OPTIONS:,} different answers, and the limit is "
            f"{MAX_OPTIONS} options. If they are free text, give {setting('options')} and add "
            f"{setting('parse', True)}."
        )


def _from_replies(
    part: SourceTable, replies: Replies, facets: Sequence[str], request: Request
) -> SourceTable:
    frame = part.frame
    way_of_row, ways = shown_to_rows(frame, facets, request)

    @cache
    def parsed(text: str, way: int, reason: str, status: str) -> tuple[str | None, str]:
        if status not in ("", "valid"):  # the text of a failed call is not a reply
            return None, status
        reply = parse_reply(text, ways[way], finish_reason=reason.casefold())
        return reply.answer, reply.status

    texts, reasons, given = replies
    results = list(map(parsed, texts, way_of_row.tolist(), reasons, given))
    answer, status = (np.array(column, object) for column in zip(*results, strict=True))
    frame = frame.assign(
        answer=answer, status=status, raw_text=texts, legend=legends(way_of_row, ways)
    )
    return replace(part, frame=frame, parsed=True)


def _from_tokens(part: SourceTable, facets: Sequence[str], request: Request) -> SourceTable:
    frame = part.frame
    way_of_row, ways = shown_to_rows(frame, facets, request)
    if any(shown.bounds for shown in ways):
        raise InputError(
            "A first token does not show which number it begins. Give the replies' text or, if "
            f"each answer is one token, list the options ({setting('options')})."
        )
    tokens = [_top_tokens(text, row) for row, text in enumerate(_texts(frame, "top_logprobs"))]
    masses = list(map(option_probabilities, tokens, (ways[way] for way in way_of_row)))
    ambiguous = np.array([mass.ambiguous for mass in masses])
    unclear = np.array([mass.unclear for mass in masses])
    table = pd.DataFrame([mass.probabilities for mass in masses]).fillna(0)
    captured = table.sum(axis=1).to_numpy()
    slight = (captured > 0) & (captured < LEAST_MASS) & ~unclear
    values = np.where((unclear | slight)[:, None], 0, table.to_numpy())
    notes = part.notes
    if slight.any():
        notes += (
            f"In {slight.sum():,} of {len(slight):,} distributions the options held under "
            f"{LEAST_MASS:.0%} of the probability. These count as unparsed.",
        )
    if ambiguous.any():
        notes += (
            f"Tokens that could begin two options held {ambiguous.mean():.1%} of the probability "
            f"and were credited to neither. {unclear.sum():,} distributions in which they held "
            f"over {MOST_AMBIGUOUS:.0%} count as unparsed.",
        )
    valid = np.full(table.shape[1], "valid")
    rest = frame.drop(columns=["top_logprobs", "response_id"], errors="ignore")
    long = weighted_rows(rest, list(table), values, "probability", valid)
    return replace(part, frame=long, distributions=True, notes=notes)


def _top_tokens(text: str, row: int) -> list[tuple[str, float]]:
    try:
        top = json.loads(text or "[]")
        pairs = top.items() if isinstance(top, dict) else [(t["token"], t["logprob"]) for t in top]
        tokens = [(str(token), float(logprob)) for token, logprob in pairs]
        if all(logprob <= 1e-6 for _, logprob in tokens):
            return tokens
    except (ValueError, KeyError, TypeError):
        pass
    raise RowError(
        f"'top_logprobs' holds {listing([text])}",
        np.array([row]),
        'Write JSON such as [{"token": "Yes", "logprob": -0.1}] or {"Yes": -0.1}.',
    )


def _texts(frame: pd.DataFrame, name: str) -> list[str]:
    if name not in frame:
        return [""] * len(frame)
    return frame[name].astype("str").fillna("").tolist()
