"""An idea's response options, as declared or as inferred from the answers."""

import ast
import math
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import label, natural_order
from stability.study.names import MAX_OPTIONS

# Pairs of words whose second is the high end, whatever the alphabet says.
_LOW_AND_HIGH = (
    *(("false", "true"), ("no", "yes"), ("incorrect", "correct"), ("wrong", "correct")),
    *(("wrong", "right"), ("fail", "pass"), ("disagree", "agree"), ("reject", "accept")),
)


@dataclass(frozen=True)
class Options:
    """Options in their order. Unless `shared`, a label means something else for each idea."""

    labels: tuple[str, ...]
    ordered: bool = False
    shared: bool = True
    declared: bool = True  # False where they were taken from the answers
    part: str = ""  # names a block to analyse apart from others with the same options

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def numeric(self) -> bool:
        """Whether every label is a number."""
        return all(as_number(text) is not None for text in self.labels)

    @property
    def high_end(self) -> str | None:
        """The last of ordered options, or the second of a pair such as no and yes."""
        if self.ordered:
            return self.labels[-1]
        labels = {spelling(text): text for text in self.labels}
        return next((labels[pair[1]] for pair in _LOW_AND_HIGH if set(pair) == set(labels)), None)

    @property
    def scores(self) -> np.ndarray:
        """Each option's number; for text, its position from 1."""
        if self.numeric:
            return np.array([as_number(text) for text in self.labels])
        return np.arange(1.0, len(self) + 1)


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def spelling(value: object) -> str:
    """The form in which options are compared: `4.0` is `4`, and `Agree. ` is `agree`."""
    text = unicodedata.normalize("NFKC", label(value)).replace("\u2212", "-")
    text = text.removesuffix(".") or text
    number = as_number(text)
    return " ".join(text.casefold().split()) if number is None else label(number)


def split_options(text: str) -> list[str]:
    """Options in one cell: `a|b`, `a;b`, `a,b`, or a list as Python and JSON write it."""
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, SyntaxError):
            return [label(value) for value in ast.literal_eval(text)]
    separator = next((mark for mark in "|;" if mark in text), ",")
    return [label(value) for value in text.split(separator)]


def as_labels(values: Any) -> list[str]:
    """A list of values as text. They may be given in one string, as in `a,b`."""
    if pd.api.types.is_list_like(values):
        return [label(value) for value in values]
    return [] if pd.isna(values) or values == "" else split_options(label(values))


def declare_options(
    values: Iterable[object], *, ordered: bool | None = None, shared: bool | None = None
) -> Options:
    """Numbers are ordered and bare letters are per idea, unless the caller says otherwise."""
    labels = tuple(as_labels(values))
    if len(labels) > MAX_OPTIONS:
        raise InputError(
            f"There are {len(labels)} options ({listing(labels, 3)}); the limit is {MAX_OPTIONS}. "
            "Map the answers to a fixed set of options first. If they are free text, declare the "
            f"options and have them parsed ({setting('parse', True)})."
        )
    if len(labels) < 2 or "" in labels or len(set(map(spelling, labels))) < len(labels):
        raise InputError(
            f"Give at least two options, each once, as in 1,2,3,4,5; got {listing(labels)}."
        )
    numeric = Options(labels).numeric
    ordered = numeric if ordered is None else ordered
    if numeric and ordered:
        labels = tuple(sorted(labels, key=float))
    if shared is None:
        shared = ordered or not all(len(text) == 1 and text.isalpha() for text in labels)
    return Options(labels, ordered, shared)


def infer_options(
    answers: Iterable[str], *, ordered: bool | None = None, shared: bool | None = None
) -> Options:
    """The options that the answers reveal, where nobody declared any."""
    seen = Options(tuple(sorted(set(map(spelling, answers)), key=natural_order)))
    if seen.high_end:
        seen = Options(tuple(sorted(seen.labels, key=seen.high_end.__eq__)))
    if len(seen) == 1:
        raise InputError(
            f"Every answer is {listing(seen.labels)}, so there is no variance to decompose. "
            f"To describe the study all the same, declare its options ({setting('options')})."
        )
    words = [text for text in seen.labels if as_number(text) is None]
    if words and len(seen) - len(words) > 1:
        raise InputError(
            f"The answers mix numbers with {listing(words)}. Name non-answers with "
            f"{setting('missing')}, or declare {setting('options')} and have free text parsed "
            f"({setting('parse', True)})."
        )
    if ordered and not (seen.numeric or seen.high_end):
        raise InputError(
            f"The order of {listing(seen.labels)} cannot be read from the answers. "
            f"List the options from lowest to highest ({setting('options')})."
        )
    if seen.numeric:
        labels = _with_unchosen_points(seen)
    else:
        first_spelling = {spelling(text): text for text in sorted(answers, reverse=True)}
        labels = tuple(first_spelling[text] for text in seen.labels)
    return replace(declare_options(labels, ordered=ordered, shared=shared), declared=False)


def _with_unchosen_points(seen: Options) -> tuple[str, ...]:
    """Fill the gaps in a scale of whole numbers, except 0, which bipolar scales often omit."""
    low, high = seen.scores.min(), seen.scores.max()
    if (seen.scores % 1).any() or high - low >= 2 * len(seen):
        return seen.labels
    return tuple(str(n) for n in range(int(low), int(high) + 1) if n or "0" in seen.labels)
