"""Seeded changes that should not matter: the options' order and labels, and typos.

Only `Random.random` is used, since Python keeps its sequence from one version to the next.
"""

import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random

from stability.errors import InputError, listing
from stability.study.options import spelling

_OPTION_LINE = re.compile(r"(.+?)( ?[:=)] ?|\. | [-–] )(.+)")
_BULLET = re.compile(r"^[-*•] ")
_REQUEST = re.compile(
    r"(?im)(?:^|(?<=[.?!]) )(?:please )?(?:provide|enter|answer|reply|respond|give|write)\b"
    r"(?=[^.?!\n]*\b(?:only|just)\b)(?=[^.?!\n]*\b(?:number|letter|option)\b)[^.?!\n{]*[.!]"
)
_POINTER = re.compile(r"(?i),? (?:using|on) (?:the following|this) scale:")


@dataclass(frozen=True)
class Instruction:
    """An instruction split around its list of options, so that the list can be replaced."""

    before: str
    listed: str  # the options' lines, as written
    after: str
    descriptions: dict[str, str]  # by option, in the order listed; empty for a bare option
    separator: str = ": "

    def worded(self, listed: str) -> str:
        return self.before + listed + self.after

    @property
    def without_options(self) -> str:
        return f"{_POINTER.sub('.', self.before).rstrip()}\n\n{self.after.lstrip()}"


@lru_cache(maxsize=256)
def split_instruction(text: str, options: tuple[str, ...]) -> Instruction:
    """Find the lines such as `1: Disagree`. Where there are none, the options follow the text."""
    known = {spelling(option): option for option in options}
    lines = text.split("\n")
    found = {n: entry for n, line in enumerate(lines) if (entry := _entry(line, known))}
    if not found:
        return Instruction(
            f"{text.rstrip()}\n\n", "\n".join(options), "", dict.fromkeys(options, "")
        )
    first, last = min(found), max(found)
    descriptions = {option: description for option, _, description in found.values()}
    if not len(options) == len(descriptions) == len(found) == last - first + 1:
        raise InputError(
            f"The instruction has lines for {listing(descriptions)}. Give each of "
            f"{listing(options, 12)} one line, such as '{options[0]}: its meaning' or just "
            f"'{options[0]}', with nothing in between."
        )
    return Instruction(
        before="".join(f"{line}\n" for line in lines[:first]),
        listed="\n".join(lines[first : last + 1]),
        after="".join(f"\n{line}" for line in lines[last + 1 :]),
        descriptions=descriptions,
        separator=found[first][1] or ": ",
    )


def without_request(text: str) -> str:
    """Drop a sentence such as `Please provide the number only.`"""
    return _REQUEST.sub("", text)


def _entry(line: str, known: dict[str, str]) -> tuple[str, str, str] | None:
    line = _BULLET.sub("", line.strip())
    if spelling(line) in known:
        return known[spelling(line)], "", ""
    match = _OPTION_LINE.fullmatch(line)
    if match and spelling(match[1]) in known:
        return known[spelling(match[1])], match[2], match[3].strip().removesuffix(".")
    return None


_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_MARKERS = {
    "letters": tuple(string.ascii_uppercase),
    "numbers": tuple(map(str, range(1, 102))),
    "roman": tuple("X" * (n // 10) + _UNITS[n % 10] for n in range(1, 40)),
}
_WORD = re.compile(r"[^\W\d_]{4,}")


def reordered(options: Sequence[str], order: str, chance: Random) -> tuple[str, ...]:
    if order == "shuffled":
        return tuple(sorted(options, key=lambda _: chance.random()))
    return tuple(reversed(options) if order == "reversed" else options)


def markers_of(style: str, count: int) -> tuple[str, ...]:
    if count > len(_MARKERS[style]):
        raise InputError(f'There are too few {style} for {count} options. Use labels = "numbers".')
    return _MARKERS[style][:count]


def with_typos(text: str, rate: float, chance: Random) -> str:
    """Swap two inner letters in that share of the words that have them, and in one at least."""
    if not rate:
        return text
    places = [
        swaps
        for word in _WORD.finditer(text)
        if (swaps := [n for n in range(word.start() + 1, word.end() - 2) if text[n] != text[n + 1]])
    ]
    letters = list(text)
    for swaps in sorted(places, key=lambda _: chance.random())[: max(1, round(rate * len(places)))]:
        n = swaps[int(chance.random() * len(swaps))]
        letters[n], letters[n + 1] = letters[n + 1], letters[n]
    return "".join(letters)
