"""An idea's response options, as declared or as inferred from the answers."""

import ast
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import label, natural_order
from stability.study.names import MAX_CATEGORIES, MAX_OPTIONS

# Pairs of words whose second is the high end, whatever the alphabet says.
_LOW_AND_HIGH = (
    *(("false", "true"), ("no", "yes"), ("incorrect", "correct"), ("wrong", "correct")),
    *(("wrong", "right"), ("fail", "pass"), ("disagree", "agree"), ("reject", "accept")),
)
_END = r"([-+]?\d+(?:\.\d+)?(?:e[-+]\d+)?)?"
_RANGE = re.compile(rf"{_END} ?\.\. ?{_END}")
UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True)
class Options:
    """Options in their order. Unless `shared`, a label means something else for each idea."""

    labels: tuple[str, ...]
    ordered: bool = False
    shared: bool = True
    declared: bool = True  # False where they were taken from the answers
    part: str = ""  # names a block to analyse apart from others with the same options
    off_scale: tuple[str, ...] = ()  # the last of the labels, such as "Don't know", with no score
    continuous: bool = False  # any number is an answer; the only labels are those off the scale
    bounds: tuple[float, float] = UNBOUNDED  # of continuous answers

    @classmethod
    def numbers(
        cls, bounds: tuple[float, float] = UNBOUNDED, off_scale: tuple[str, ...] = ()
    ) -> Self:
        """Any number within the bounds."""
        return cls(off_scale, ordered=True, off_scale=off_scale, continuous=True, bounds=bounds)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def scale(self) -> tuple[str, ...]:
        """The labels that are not off the scale."""
        return self.labels[: len(self) - len(self.off_scale)]

    @property
    def on_scale(self) -> Self:
        """These options without those off the scale."""
        return replace(self, labels=self.scale, off_scale=())

    @property
    def as_numbers(self) -> bool:
        """Whether answers are treated as numbers by default: continuous, or on a long scale."""
        return self.continuous or (self.ordered and len(self.scale) > MAX_CATEGORIES)

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest score that is possible. They may be infinite."""
        return self.bounds if self.continuous else tuple(self.scores[[0, -1]].tolist())

    @property
    def ends(self) -> tuple[float, float] | None:
        """The limits, if the answers have an order and both are finite."""
        return self.limits if self.ordered and np.isfinite(self.limits).all() else None

    @property
    def declaration(self) -> tuple[str, ...]:
        """What `declare_options` turns into these options, given their `off_scale`."""
        if not self.continuous:
            return self.labels
        ends = (repr(float(end)) if math.isfinite(end) else "" for end in self.bounds)
        return ("..".join(ends), *self.labels)

    @property
    def in_words(self) -> str:
        """The options for a message, as in "any number from 0 to 100"."""
        if not self.continuous:
            return listing(self.labels, 12)
        sides = zip((" from ", " up to "), self.bounds, strict=True)
        limits = "".join(f"{word}{label(end)}" for word, end in sides if math.isfinite(end))
        return f"any number{limits}" + (f", or {listing(self.labels)}" if self.labels else "")

    @property
    def numeric(self) -> bool:
        """Whether every label on the scale is a number."""
        return all(as_number(text) is not None for text in self.scale)

    def admits(self, text: str) -> bool:
        """Whether the answers are continuous, and this is a number within their bounds."""
        number = as_number(text) if self.continuous else None
        return number is not None and self.bounds[0] <= number <= self.bounds[1]

    @property
    def high_end(self) -> str | None:
        """The last of ordered options, or the second of a pair such as no and yes."""
        if self.ordered:
            return None if self.continuous else self.scale[-1]
        labels = {spelling(text): text for text in self.labels}
        return next((labels[pair[1]] for pair in _LOW_AND_HIGH if set(pair) == set(labels)), None)

    @property
    def scores(self) -> np.ndarray:
        """The number of each option on the scale; for text, its position from 1."""
        if self.numeric:
            return np.array([as_number(text) for text in self.scale])
        return np.arange(1.0, len(self.scale) + 1)


def as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None


def spelling(value: object) -> str:
    """The form in which options are compared: `4.0` is `4`, and `Agree. ` is `agree`."""
    text = unicodedata.normalize("NFKC", label(value)).replace("\u2212", "-").replace("\u2019", "'")
    text = text.removesuffix(".") or text
    number = as_number(text)
    return " ".join(text.casefold().split()) if number is None else label(number)


def split_options(text: str) -> list[str]:
    """Options in one cell: `a|b`, `a;b`, `a,b`, or a list as Python and JSON write it."""
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, SyntaxError):
            return [label(value) for value in ast.literal_eval(text)]
    separator = next((mark for mark in "|;" if mark in text), ",")
    return _spelled_out([label(value) for value in text.split(separator)])


def _spelled_out(labels: list[str]) -> list[str]:
    """A range such as `1..5` as its whole numbers. Several ranges are bands, such as of age."""
    ranges = [(at, found) for at, text in enumerate(labels) if (found := _RANGE.fullmatch(text))]
    if len(ranges) != 1:
        return labels
    at, found = ranges[0]
    if not all(end and end.lstrip("-+").isdigit() for end in found.groups()):
        return labels
    low, high = map(int, found.groups())
    if not 0 < high - low < MAX_OPTIONS:
        return labels
    return [*labels[:at], *map(str, range(low, high + 1)), *labels[at + 1 :]]


def as_labels(values: Any) -> list[str]:
    """A list of values as text. They may be given in one string, as in `a,b`."""
    if pd.api.types.is_list_like(values):
        return _spelled_out([label(value) for value in values])
    return [] if pd.isna(values) or values == "" else split_options(label(values))


def declare_options(
    values: Iterable[object],
    *,
    ordered: bool | None = None,
    shared: bool | None = None,
    numeric: bool = False,
    off_scale: Sequence[str] = (),
) -> Options:
    """Numbers are ordered and bare letters are per idea, unless the caller says otherwise.

    Options `off_scale` come last, and are added if `values` lacks them. If the answers are
    `numeric`, or `values` is a range that cannot be listed, only the ends of `values` count.
    """
    listed = as_labels(values)
    apart = {spelling(text): text for text in off_scale}
    apart |= {spelling(text): text for text in listed if spelling(text) in apart}
    labels = tuple(text for text in listed if spelling(text) not in apart)
    if numeric or (len(labels) == 1 and _RANGE.fullmatch(labels[0])):
        if ordered is False:
            raise InputError(f"Numbers have an order. Drop {setting('ordered', False)}.")
        return Options.numbers(_bounds(labels), tuple(apart.values()))
    if len(labels) > MAX_OPTIONS:
        raise InputError(
            f"There are {len(labels)} options ({listing(labels, 3)}); the limit is {MAX_OPTIONS}. "
            "Map the answers to a fixed set of options first. If they are free text, declare the "
            f"options and have them parsed ({setting('parse', True)}). If they are amounts or "
            f"ratings, declare {setting('numeric', True)}."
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
    last = tuple(apart.values())
    return Options(labels + last, ordered, shared, off_scale=last if ordered else ())


def _bounds(labels: Sequence[str]) -> tuple[float, float]:
    if not labels:
        return UNBOUNDED
    if len(labels) == 1 and (found := _RANGE.fullmatch(labels[0])):
        low, high = float(found[1] or "-inf"), float(found[2] or "inf")
    elif words := [text for text in labels if as_number(text) is None]:
        raise InputError(
            f"The answers are declared to be numbers, but the options include {listing(words)}. "
            f"Declare those with {setting('off_scale')}."
        )
    else:
        low, high = min(map(float, labels)), max(map(float, labels))
    if low >= high:
        raise InputError(f"Give the lowest and the highest, as in 0..100; got {listing(labels)}.")
    return low, high


def infer_options(
    answers: Iterable[str],
    *,
    ordered: bool | None = None,
    shared: bool | None = None,
    off_scale: Sequence[str] = (),
) -> Options:
    """The options that the answers reveal, where nobody declared any."""
    apart = set(map(spelling, off_scale))
    answers = [text for text in answers if spelling(text) not in apart]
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
            f"{setting('missing')} and answers that have no score with {setting('off_scale')}, or "
            f"declare {setting('options')} and have free text parsed ({setting('parse', True)})."
        )
    if seen.numeric and len(seen) > MAX_OPTIONS:
        raise undeclared_numbers(seen.labels)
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
    options = declare_options(labels, ordered=ordered, shared=shared, off_scale=off_scale)
    return replace(options, declared=False)


def undeclared_numbers(examples: Iterable[str]) -> InputError:
    return InputError(
        f"The answers are many different numbers, such as {listing(examples, 3)}. If they are "
        f"amounts or ratings, add {setting('numeric', True)}; if they are a fixed set of choices, "
        f"declare them ({setting('options')}; the limit is {MAX_OPTIONS})."
    )


def _with_unchosen_points(seen: Options) -> tuple[str, ...]:
    """Fill the gaps in a scale of whole numbers, except 0, which bipolar scales often omit."""
    low, high = seen.scores.min(), seen.scores.max()
    if (seen.scores % 1).any() or high - low >= 2 * len(seen):
        return seen.labels
    return tuple(str(n) for n in range(int(low), int(high) + 1) if n or "0" in seen.labels)
