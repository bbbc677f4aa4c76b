"""The options as a prompt showed them, and the names by which a reply may refer to them."""

import json
import math
import re
import string
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

from stability.errors import InputError, listing
from stability.parsing.text import plain
from stability.study.options import Options, as_number, spelling

_NUMBER = re.compile(r"[-−]?\d+(?:\.\d+)?")


@dataclass(frozen=True)
class Shown:
    """The options of one prompt. A reply may name one by its marker, content or description.

    Parameters
    ----------
    options
        What is recorded as the answer, in the order shown.
    markers, descriptions
        What stood before each option ("A", "1", "II"), and its wording ("Strongly agree").
    bounds
        If any number is an answer too, the least and the greatest. They may be infinite.
    """

    options: tuple[str, ...]
    markers: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()
    bounds: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        for names in (self.markers, self.descriptions):
            if names and len(names) != len(self.options):
                raise InputError(
                    f"{listing(names)} do not pair up with the options {listing(self.options)}. "
                    "Give one for each option."
                )

    @classmethod
    def of(cls, options: Options) -> Self:
        """The options as they were declared."""
        return cls(options.labels, bounds=options.bounds if options.continuous else None)

    @classmethod
    def lettered(cls, options: Iterable[str]) -> Self:
        """The options, marked A, B, C and so on."""
        options = tuple(options)
        return cls(options, tuple(string.ascii_uppercase[: len(options)]))

    @classmethod
    def from_legend(cls, legend: str) -> Self:
        """The inverse of `legend`."""
        fields: dict[str, Any] = {kind: tuple(own) for kind, own in json.loads(legend).items()}
        return cls(fields.pop("options", ()), **fields)

    @cached_property
    def legend(self) -> str:
        """All of this as JSON, which a study keeps beside each reply."""
        return json.dumps({k: v for k, v in asdict(self).items() if v}, ensure_ascii=False)

    def with_numbers_in(self, reply: str) -> Self:
        """With each number of the reply that is within the bounds as one more option."""
        low, high = self.bounds or (math.nan, math.nan)
        found = {spelling(number) for number in _NUMBER.findall(reply)}
        found |= {spelling(high)} if math.isfinite(high) else set()  # It tells 70/100 from 7/10.
        numbers = (text for text in found if low <= float(text) <= high)
        return type(self)((*sorted(numbers, key=float), *self.options))

    @cached_property
    def names(self) -> dict[str, str | None]:
        """The option behind each name; None for a name that two options share."""
        names: dict[str, str | None] = {}
        # Later kinds win: on a reversed scale, "1" is what stood beside the 1.
        for kind in (self.options, self.descriptions, self.markers):
            of_kind: dict[str, str | None] = {}
            for text, option in zip(kind, self.options, strict=False):
                if name := name_of(text):
                    of_kind[name] = None if name in of_kind else option
            names |= of_kind
        return names

    @cached_property
    def numbers(self) -> list[float]:
        """The names that are numbers."""
        return [number for number in map(as_number, self.names) if number is not None]

    @cached_property
    def letters(self) -> str:
        """The names that are single Latin letters."""
        return "".join(name for name in self.names if len(name) == 1 and "a" <= name <= "z")

    @cached_property
    def phrases(self) -> dict[str, str | None]:
        """The option behind each other name, with its hyphens as spaces."""
        phrases = {
            name.replace("-", " "): option
            for name, option in self.names.items()
            if as_number(name) is None and not (len(name) == 1 and name in self.letters)
        }
        # "Agree strongly" must not be read as "agree".
        for name, option in list(phrases.items()):
            degree, _, rest = name.partition(" ")
            if rest in phrases:
                for form in ("{} {}", "{}, {}", "{} ({})"):
                    phrases.setdefault(form.format(rest, degree), option)
        return phrases

    @cached_property
    def places(self) -> dict[str | None, int]:
        """Each option's position, from 0."""
        return {option: place for place, option in enumerate(self.options)}


def name_of(text: str) -> str:
    """What is left of a name without its case, emphasis and surrounding punctuation."""
    return spelling(plain(text).strip(" \n\"'()[]:,;!").rstrip("."))
