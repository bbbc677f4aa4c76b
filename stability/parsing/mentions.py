"""The places where a reply names an option."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from stability.parsing.shown_options import Shown
from stability.study.options import as_number, spelling

_NUMBER = r"(?<![\w.,+-])[+-]?\d+(?:[.,]\d+)*(?![\w%]|[.,]\d)"
_OUT_OF = re.compile(r"(?: ?/ ?| out of )(\d+)")
# "A" and "I" are also words. They are letters only before something that no sentence puts there.
_AS_WORD = re.compile(
    r"(?i)a (?!(?:is|because|as|since|or|and|over|for|here|with)\b)\w"
    r"|i (?!(?:is|because|as|since|or|and)\b)\w"
)
_RESTATES = re.compile(r"[ .):\]\"'=-]+[(\"']*")
_ALTERNATIVE = re.compile(
    r"(?i)[ )\]\"']*"
    r"(?:[ (]*(?:[,/&~-]|\b(?:or|and|to|but|maybe|perhaps|possibly|even|also)\b))+"
    r"[ (\[\"']*(?:(?:option|scenario|a) )?"
)


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    option: str | None  # None for a number off the scale, or for a hedge such as "3 or 4"
    restated: bool = False  # named twice over, as in "3) Agree"


def find_mentions(text: str, shown: Shown) -> list[Mention]:
    """Every option named in the text. Names that belong together are one mention."""
    mentions: list[Mention] = []
    position = 0
    while match := _pattern(shown).search(text, position):
        mention = _mention(match, shown)
        position = mention.end if mention else match.end()
        if mention:
            joined = _join(mentions[-1], mention, text) if mentions else None
            mentions[-1:] = [joined] if joined else [*mentions[-1:], mention]
    return mentions


@lru_cache(maxsize=4096)
def _pattern(shown: Shown) -> re.Pattern[str]:
    """Longer names come first, so that "strongly agree" is not read as "agree"."""
    words = sorted((name for name in shown.names if as_number(name) is None), key=len, reverse=True)
    choices = []
    if words:
        either = "|".join(map(re.escape, words))
        choices.append(rf"(?<!\w)(?<!\w['.-])(?:{either})(?!\w|['.-]\w)")
    if len(words) < len(shown.names):
        choices.append(_NUMBER)
    return re.compile("|".join(choices) or "(?!)", re.IGNORECASE)


def _mention(match: re.Match[str], shown: Shown) -> Mention | None:
    text, (start, end) = match.string, match.span()
    if len(match[0]) == 1 and _AS_WORD.match(text, start):
        return None
    option = shown.names.get(spelling(match[0]))
    if as_number(match[0]) is not None:
        if scale := _OUT_OF.match(text, end):
            top = max((n for n in map(as_number, shown.names) if n is not None), default=None)
            # Among numbered options that are no scale, "1/5" names two of them.
            is_rating = float(scale[1]) == top and as_number(option or "") is not None
            return Mention(start, scale.end(), option if is_rating else None)
        if re.match(r"-\w", text[end : end + 2]):  # "3-4", "5-point"
            option = None
    return Mention(start, end, option)


def _join(first: Mention, second: Mention, text: str) -> Mention | None:
    between = text[first.end : second.start]
    if len(between) > 40:
        return None
    restates = not first.restated and _RESTATES.fullmatch(between)
    if first.option == second.option:
        again = restates or (between == ", " and not first.restated)
        return replace(first, end=second.end, restated=True) if again else None
    # "1) Agree" contradicts itself, but "4. 3 reasons follow" goes on to another sentence.
    goes_on = between == ". " and re.match(r" [a-z]", text[second.end : second.end + 2])
    if _ALTERNATIVE.fullmatch(between) or (restates and not goes_on):
        return Mention(first.start, second.end, None)
    return None
