"""Which mentions are entries of a list, such as a recital of the scale or numbered reasons."""

import re
from collections import defaultdict
from itertools import pairwise

from stability.parsing.cues import pattern
from stability.parsing.mentions import Mention
from stability.parsing.shown_options import Shown

_MARKER = re.compile(r"-?\w*(?P<delimiter>[.):\]]+(?= |\n|\Z)| ?[=:]| [(-]|)(?P<bare>\n|\Z)?")
_LONGEST_ENTRY = 90  # characters, in a list that runs along one line


def mark_lists(mentions: list[Mention], lower: str, shown: Shown) -> None:
    """Set `listed` on entries that look alike and count up or down through the options."""
    styles = defaultdict(list)
    for mention in mentions:
        if mention.option is not None and (style := _style(mention, lower)):
            styles[style].append(mention)
    for entries in styles.values():
        for first, second in pairwise(entries):
            if _ascends(first, second, lower, shown):
                first.listed = second.listed = True
        # Descents come second: in "2. Rarely", "1. Habit", "2. Ease" only the reasons are a list.
        from_top = entries[0].option == shown.options[-1]
        free = [pair for pair in pairwise(entries) if not (pair[0].listed or pair[1].listed)]
        for first, second in free:
            in_rows = first.indent is not None and second.indent is not None
            in_rows = in_rows and not _is_introduced(second, lower)
            in_line = from_top and _is_short(lower[first.end : second.start])
            if _step(first, second, shown) == -1 and (in_rows or in_line):
                first.listed = second.listed = True
    _mark_cut_entry(mentions, lower, shown)


def _style(mention: Mention, lower: str) -> tuple[str, bool] | None:
    """How it is set off, if as a list's entry might be."""
    if mention.in_words and not mention.restated:
        return (
            None
            if mention.indent is None
            else ("before " + mention.indent.lstrip("0123456789"), False)
        )
    marker = _MARKER.match(lower, mention.start)
    assert marker  # every part of it is optional
    delimiter, is_bare = marker["delimiter"], marker["bare"] is not None
    if is_bare:
        return None if mention.indent is None else (delimiter, False)
    # Numbered reasons under "1. Never" differ from it only in that they restate no option.
    has_wording = mention.restated and not lower[mention.start].isalpha()
    return (delimiter, has_wording) if delimiter or mention.restated else None


def _ascends(first: Mention, second: Mention, lower: str, shown: Shown) -> bool:
    step, gap = _step(first, second, shown), lower[first.end : second.start]
    if second.indent is not None and (first.indent is not None or gap.count("\n") == 1):
        if first.restated or not first.in_words:
            return step == 1
        # Words come in any order. Unless they are bulleted, nothing stands between them.
        return (
            step != 0 and not _is_introduced(second, lower) and bool(first.indent or len(gap) < 3)
        )
    if not _is_short(gap):
        return False
    if abs(step) == len(shown.options) - 1:  # the scale's ends: "1 = poor, 5 = great"
        return True
    # "3: Fair, though not 4: Good" is an answer with a remark.
    is_remark = (
        first.restated and not first.listed and len(gap) > 3 and first.option != shown.options[0]
    )
    return step == 1 and not is_remark


def _mark_cut_entry(mentions: list[Mention], lower: str, shown: Shown) -> None:
    """A list that was cut off ends in an entry that does not look like the others."""
    heads = [m for m in mentions if m.indent is not None and m.option is not None][-2:]
    if len(heads) < 2 or heads[1].restated or lower.find("\n", heads[1].end) >= 0:
        return
    before, last = heads
    if _is_introduced(last, lower):
        return
    if _step(before, last, shown) == 1 and (before.listed or not lower[last.end :].strip(".:)")):
        before.listed, last.listed = before.listed or before.start > 0, True


def _is_introduced(head: Mention, lower: str) -> bool:
    """Whether the line above ends in a colon or is a heading such as "Answer"."""
    line = head.start - len(head.indent or "")
    above = lower[max(line - _LONGEST_ENTRY, 0) : line][::-1]
    return bool(pattern(r"\n(?::|<fields>)", backwards=True).match(above))


def _is_short(gap: str) -> bool:
    return "\n" not in gap and len(gap) < _LONGEST_ENTRY


def _step(first: Mention, second: Mention, shown: Shown) -> int:
    return shown.places[second.option] - shown.places[first.option]
