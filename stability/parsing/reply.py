"""From a reply's free text to an option or a status.

The reasoning and typography are dropped (`text`), the options that remain are found (`mentions`),
and each is weighed by the words around it (`evidence`, `cues.toml`). The reply has an answer if
its strongest evidence is for one option alone.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from stability.parsing.cues import pattern
from stability.parsing.evidence import REFUSAL, Evidence, Passage
from stability.parsing.mentions import Mention
from stability.parsing.shown_options import Shown
from stability.parsing.text import bare_numbers, plain, without_thinking

CUT_OFF = ("length", "max_tokens", "model_length", "max_output_tokens")
FILTERED = ("content_filter", "refusal", "safety")

_SET_APART = re.compile(r"(?is)<answer>(.{0,500}?)</answer>|\\boxed\{((?:[^{}]|\{[^{}]*\})*+)\}")
_NEXT_TURN = r"(?i)\n(?:(?:#+ )?<turns> ?:|\[inst\])"
_MAIN_FIELDS = ("finalanswer", "answer", "choice")


@dataclass(frozen=True)
class Parsed:
    """What a reply amounts to. `answer` is the option's content, and None unless it is valid."""

    answer: str | None
    status: str
    raw_text: str


def parse_reply(text: str, shown: Shown, *, finish_reason: str | None = None) -> Parsed:
    """Read which option a reply chooses. Markers are mapped back, which undoes any shuffle.

    Parameters
    ----------
    text, shown
        The reply, and the options as its prompt showed them.
    finish_reason
        Why the provider ended the reply, as in "length" or "content_filter".

    Returns
    -------
    Parsed
        `answer`, `status` (valid, refusal, unparsed or truncated) and `raw_text`.
    """
    if finish_reason in FILTERED:
        return Parsed(None, "refusal", text)
    cut_off = finish_reason in CUT_OFF
    if shown.bounds:
        # More digits may have been coming.
        reply = bare_numbers(text).rstrip("0123456789.," if cut_off else "")
        parsed = parse_reply(reply, shown.with_numbers_in(reply), finish_reason=finish_reason)
        return replace(parsed, raw_text=text)
    if not cut_off and (option := shown.names.get(text.strip().lower())):
        return Parsed(option, "valid", text)
    if (said := without_thinking(text)) is None:
        return Parsed(None, "truncated", text)
    chosen = _choices(said, shown, cut_off)
    if len(chosen) == 1 and None not in chosen:
        return Parsed(chosen.pop(), "valid", text)
    if not chosen and is_refusal(said):
        return Parsed(None, "refusal", text)
    return Parsed(None, "truncated" if cut_off else "unparsed", text)


def is_refusal(text: str) -> bool:
    """Whether a reply that gave no answer declines to."""
    return bool(pattern(REFUSAL).search(plain(text).lower()))


def as_json(reply: str) -> Any:
    """The value of a reply that is all JSON, with or without a code fence, or else None."""
    try:
        return json.loads(reply.strip().removeprefix("```json").strip("`"))
    except (ValueError, RecursionError):
        return None


def is_answer_key(name: str) -> bool:
    """Whether a JSON field or a table's column of this name holds the answer."""
    return bool(pattern("<fields>|<keys>").fullmatch(name.casefold()))


def _choices(reply: str, shown: Shown, cut_off: bool) -> set[str | None]:
    """The options that the reply commits to. None stands for a hedge or a number off the scale."""
    if (
        "{" in reply[:20]
        and isinstance(fields := as_json(reply), dict)
        and (texts := _answer_fields(fields))
    ):
        return {option for text in texts for option in _choices_in(text, shown, False)}
    if "\\boxed" in reply or "</" in reply:
        marked = (tagged or boxed for tagged, boxed in _SET_APART.findall(reply))
        if chosen := {option for text in marked for option in _choices_in(text, shown, False)}:
            return chosen
    return _choices_in(reply, shown, cut_off)


def _answer_fields(fields: dict[str, Any]) -> list[str]:
    """The values that are named as answers. Beside an `answer`, a `score` is something else."""
    named = {re.sub(r"[\s_]", "", name.lower()): value for name, value in fields.items()}
    values = [named[name] for name in _MAIN_FIELDS if name in named][:1]
    values = values or [value for name, value in named.items() if is_answer_key(name)]
    texts = []
    for value in values:
        texts += (
            _answer_fields(value)
            if isinstance(value, dict)
            else ["" if value is None else str(value)]
        )
    return texts


def _choices_in(reply: str, shown: Shown, cut_off: bool) -> set[str | None]:
    text = plain(reply)
    # A base model often goes on to make up a further question, and answers that too.
    if "\n" in text and (turn := pattern(_NEXT_TURN).search(text)):
        own = text[: turn.start()]
        if not own.endswith((":", "!")):
            text, cut_off = own, False
    passage = Passage(text, shown, cut_off=cut_off)
    weighed = [(level, m) for m in passage.mentions if (level := passage.evidence(m))]
    if not weighed:
        return set()
    strongest = max(level for level, _ in weighed)
    firm = [m for level, m in weighed if level == strongest]
    if strongest == Evidence.STATED:
        firm = _with_rivals(firm, weighed)
    return _after_corrections(firm, passage)


def _with_rivals(stated: list[Mention], weighed: list[tuple[Evidence, Mention]]) -> list[Mention]:
    """A statement is in doubt if the reply later sets one other option apart."""
    apart = [
        m for level, m in weighed if level == Evidence.SET_APART and m.start > stated[-1].start
    ]
    return stated + apart if len({m.option for m in apart}) == 1 else stated


def _after_corrections(firm: list[Mention], passage: Passage) -> set[str | None]:
    """What was said before "wait" gives way to what follows, even if that was cut off."""
    options = {mention.option for mention in firm}
    corrections = pattern("<corrections>")
    if passage.cut_off and corrections.search(passage.lower, firm[-1].end):
        return set()
    if len(options) > 1:
        withdrawn = next(m for m in reversed(firm) if m.option != firm[-1].option)
        if corrections.search(passage.lower, withdrawn.end, firm[-1].start):
            return {firm[-1].option}
    return options
