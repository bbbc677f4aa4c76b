"""The phrases of cues.toml as regular expressions."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

# Chinese and Japanese put no space between words, and Korean none before a suffix.
_UNSPACED = ("chinese", "japanese", "korean")
LETTER = r"[^\W\u3040-\ud7af]"  # of any other script
_EDGE = r"(?:(?<!\w)|(?!\w))"  # not inside a word
_SYNTAX = {
    "(": "(?:",
    ")": ")",
    "[": "(?:",
    "]": ")?",
    "|": "|",
    "…": ".{0,250}?",
    " ": r"(?: |\b)",
}
_MIRROR = str.maketrans("()[]", ")(][")


@cache
def pattern(template: str, *, backwards: bool = False) -> re.Pattern[str]:
    """A regular expression in which `<kind>` stands for any phrase of that kind.

    With `backwards` the phrases are spelled in reverse. Matching those against the reversed text
    before an option is one anchored test, where a search would try every starting point.
    """

    def any_of(kind: str, languages: list[str]) -> str:
        phrases = [
            _expanded(text, name) for name in languages for text in _cues()[name].get(kind, ())
        ]
        text = "|".join(dict.fromkeys(phrases))
        text = text[::-1].translate(_MIRROR) if backwards else text
        return "".join(_SYNTAX.get(mark) or re.escape(mark) for mark in text) or "(?!)"

    def of_kind(kind: re.Match[str]) -> str:
        spaced = any_of(kind[1], [name for name in _cues() if name not in _UNSPACED])
        return f"(?:{_EDGE}(?:{spaced}){_EDGE}|{any_of(kind[1], list(_UNSPACED))})"

    return re.compile(re.sub(r"<([a-z]+)>", of_kind, template))


def _expanded(phrase: str, language: str) -> str:
    def choice(name: re.Match[str]) -> str:
        return _expanded(f"({'|'.join(_cues()[language][name[1]])})", language)

    return re.sub(r"\{(\w+)\}", choice, phrase)


@cache
def _cues() -> dict[str, dict[str, list[str]]]:
    text = (files(__package__) / "cues.toml").read_text("utf-8")
    # Replies are in NFKC, which would turn the mark for a gap into three dots.
    return tomllib.loads(unicodedata.normalize("NFKC", text).replace("...", "…"))
