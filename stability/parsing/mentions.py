"""The places where a reply names an option."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from stability.parsing.cues import LETTER, pattern
from stability.parsing.shown_options import Shown
from stability.study.options import as_number, spelling

# Whether a position lies inside a word, counting "don't" and "GPT-4" as one.
_IN_WORD = re.compile(rf"(?<={LETTER})['.-]?{LETTER}|(?<=\w['-]){LETTER}")
_IS_LETTER = re.compile(LETTER)
_NUMBER = re.compile(r"[+\-\d](?<![+-].)(?<!\d[.,].)(?:(?<=\d)|\d)\d*+(?:[.,]\d+)*+")
_LETTER = re.compile(r"(?<![a-z])[a-z](?![a-z])")
# "A" and "I" are also words. They are letters only before something that no sentence puts there.
_AS_WORD = re.compile(
    r"(?:a (?!(?:over|for|here|with)\b)|i )(?!(?:is|because|as|since|or|and)\b)[a-z\d]"
)
_OUT_OF = r"(?: ?/ ?| <fractions> )(\d+)"
_OPEN_HEDGE = r"[)\"']* ?<ors>"  # "3 or higher"
_LINE_START = (
    r"(?:[-#>•]+ ?|\[ \] |\d+[.)] (?=\D|$))?[ (\[\"']*(?:<articles> )?(?:<nouns> ?#?)?[(\[\"']*"
)

# What may stand between two names.
_RESTATES = r"[ .,():\]\"'=—-]*(?:<restatements>:? )?[(\[\"']*"
_CONTRADICTS = re.compile(r"[ .):\]\"'=-]+[(\"']*")
_ALTERNATIVE = (
    r"(?:[ )\]\"']*(?:[ (]*(?:[,;/&~-]|<ors>|<alternatives>))+"  # 3, or maybe 4
    r"| \([^()\n]*\)(?:[ ,]|<alternatives>)+"  # 3 (Fair) to 4
    r"|(?:<continuations>|(?:[:)]| [(-])[^.!?\n]*)[ ,]*"  # 3: Fair or 4
    r"(?:<ors>|/)(?: <alternatives>)?)"
    r"[ (\[\"']*(?:<articles> )?(?:<nouns> ?)?[(\[\"']*"
)
_LONGEST_INDENT, _LONGEST_JOINT = 25, 60  # characters


@dataclass(slots=True)
class Mention:
    """One or more adjacent names of an option."""

    start: int
    end: int
    option: str | None  # None for a number off the scale, or for a hedge such as "3 or 4"
    in_words: bool = False  # not by a number or a letter
    restated: bool = False  # named twice over, as in "3) Agree"
    hedged: bool = False  # it names two options
    indent: str | None = None  # if it begins a line, what stands before it: "", "- ", "option "
    listed: bool = False  # an entry in a list, such as a recital of the scale


def find_mentions(text: str, lower: str, shown: Shown) -> list[Mention]:
    """Every option that the plain `text` names. `lower` is the same text, case-folded."""
    found = [*_phrases(lower, shown), *_numbers(lower, shown), *_letters(text, lower, shown)]
    if len(found) > 1:
        found = _hedges(_restatements(found, lower), lower, shown)
    for mention in found:
        if pattern(_OPEN_HEDGE).match(lower, mention.end):
            mention.option, mention.hedged = None, True
        line = lower.rfind("\n", max(mention.start - _LONGEST_INDENT, 0), mention.start) + 1
        indent = lower[line : mention.start] if mention.start - line <= _LONGEST_INDENT else None
        if not indent or pattern(_LINE_START).fullmatch(indent):
            mention.indent = indent
    return found


def _phrases(lower: str, shown: Shown) -> Iterator[Mention]:
    spaced = lower.replace("-", " ")
    for name, option in shown.phrases.items():
        start = spaced.find(name)
        while start >= 0:
            end = start + len(name)
            if _is_whole(lower, start, end):
                yield Mention(start, end, option, in_words=True)
            start = spaced.find(name, end)


def _numbers(lower: str, shown: Shown) -> Iterator[Mention]:
    for match in _NUMBER.finditer(lower) if shown.numbers else ():
        start, end = match.span()
        option = shown.names.get(
            match[0] if match[0].isascii() and match[0].isdigit() else spelling(match[0])
        )
        if option is None and shown.letters:  # other numbers are just working
            continue
        in_word = _IS_LETTER.match(lower, end) or (start and _IS_LETTER.match(lower, start - 1))
        if in_word or lower.startswith(("%", " %"), end):
            continue
        if scale := pattern(_OUT_OF).match(lower, end):
            # Among numbered options that are no scale, "1/5" names two of them.
            is_rating = (
                float(scale[1]) == max(shown.numbers) and as_number(option or "") is not None
            )
            yield Mention(start, scale.end(), option if is_rating else None)
        elif not (lower.startswith("-", end) and lower[end + 1 : end + 2].isalnum()):
            yield Mention(start, end, option)
        elif not lower.startswith(f"{min(shown.numbers):g}-{max(shown.numbers):g}", start):
            yield Mention(start, end, None)  # "3-4" or "5-point", where "1-5" is just the scale


def _letters(text: str, lower: str, shown: Shown) -> Iterator[Mention]:
    for match in _LETTER.finditer(lower) if shown.letters else ():
        start, end = match.span()
        if match[0] in shown.letters and _is_whole(lower, start, end):
            in_sentence = lower[start - 1 : start] == " " and lower[start - 2].isalpha()
            if (text[start] == "A" and in_sentence) or not _AS_WORD.match(lower, start):
                yield Mention(start, end, shown.names[match[0]])


def _is_whole(lower: str, start: int, end: int) -> bool:
    return not (_IN_WORD.match(lower, start) or _IN_WORD.match(lower, end))


def _restatements(found: list[Mention], lower: str) -> list[Mention]:
    """Join "3) Agree", and drop a name inside a longer one, as "agree" in "strongly agree"."""
    found.sort(key=lambda mention: (mention.start, -mention.end))
    kept = found[:1]
    for mention in found[1:]:
        last = kept[-1]
        if mention.start < last.end:
            continue
        span = (lower, last.end, mention.start)
        again = last.option == mention.option and not last.restated
        if again and pattern(_RESTATES).fullmatch(*span):
            last.restated = lower[last.start : last.end] != lower[mention.start : mention.end]
            last.end = mention.end
        else:
            kept.append(mention)
    return kept


def _hedges(found: list[Mention], lower: str, shown: Shown) -> list[Mention]:
    """Join "3 or 4", and "1) Agree" where 1 was Disagree, into a mention of no option."""
    alternative = pattern(_ALTERNATIVE).fullmatch
    ends = {*shown.options[:1], *shown.options[-1:]}  # "from 1 to 5" describes the scale
    kept = found[:1]
    for before, mention in pairwise(found):
        span = (lower, before.end, mention.start)
        if before.option == mention.option or mention.start - before.end > _LONGEST_JOINT:
            kept.append(mention)
        elif alternative(*span) or (
            _CONTRADICTS.fullmatch(*span) and _contradicts(before, mention, lower)
        ):
            is_range = len(shown.numbers) > 2 and {before.option, mention.option} == ends
            kept[-1] = Mention(
                kept[-1].start, mention.end, None, mention.in_words, hedged=True, listed=is_range
            )
        else:
            kept.append(mention)
    return kept


def _contradicts(first: Mention, second: Mention, lower: str) -> bool:
    """In "4. 3 reasons follow", or after "3) Agree", the second name is about something else."""
    between = lower[first.end : second.start]
    goes_on = "." in between and re.match(r" [a-z]", lower[second.end : second.end + 2])
    return not (first.restated or goes_on or (second.restated and between != " "))
