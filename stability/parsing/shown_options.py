"""The options as a prompt showed them, and the names by which a reply may refer to them."""

import re
import string
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from stability.errors import InputError, listing
from stability.study.options import spelling

_CHARACTERS = str.maketrans("‘’“”−–。\r", "''\"\"--.\n", "*`$")
_LATEX = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}|\\[()\[\]]")
_MARKUP = re.compile(r"<\|\w+\|>|</?(?:s|b|i|p|em|strong)>|(?<!\w)_+|(?<![\W_])_+(?!\w)")


def plain(text: str) -> str:
    """Drop Markdown, LaTeX and chat tokens, and use one kind of quote, minus and space."""
    text = unicodedata.normalize("NFKC", text).translate(_CHARACTERS)
    text = _MARKUP.sub("", _LATEX.sub(r"\1", text))
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


@dataclass(frozen=True)
class Shown:
    """The options of one prompt. A reply may name one by its marker, content or description.

    Parameters
    ----------
    options
        What is recorded as the answer, in the order shown.
    markers, descriptions
        What stood before each option ("A", "1", "II"), and its wording ("Strongly agree").
    """

    options: tuple[str, ...]
    markers: tuple[str, ...] = ()
    descriptions: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for names in (self.markers, self.descriptions):
            if names and len(names) != len(self.options):
                raise InputError(
                    f"{listing(names)} do not pair up with the options {listing(self.options)}. "
                    "Give one for each option."
                )

    @classmethod
    def lettered(cls, options: Iterable[str]) -> Self:
        """The options, marked A, B, C and so on."""
        options = tuple(options)
        return cls(options, tuple(string.ascii_uppercase[: len(options)]))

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


def name_of(text: str) -> str:
    """What is left of a name without its case, emphasis and surrounding punctuation."""
    return spelling(plain(text).strip(" \n\"'()[]:,;!").rstrip("."))
