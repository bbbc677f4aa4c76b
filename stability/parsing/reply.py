"""From a reply's free text to an option or a status.

A reply answers where it states a choice ("Answer: C", "I pick C"), opens with one, or gives one a
line of its own. Merely naming an option is no answer, and neither is choosing two.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from stability.parsing.mentions import Mention, find_mentions
from stability.parsing.shown_options import Shown, plain

CUT_OFF = ("length", "max_tokens", "model_length", "max_output_tokens")
FILTERED = ("content_filter", "refusal", "safety")

_FIELDS = "answer|choice|rating|response|selection|decision|verdict|label|score|opinion"
_NOUN = r"(?:(?:the )?(?:option|scenario|choice|answer|action|letter|number|label|case) #?)?"
_OPEN = rf"[\s(\[\"']*{_NOUN}[(\[\"']*\Z"
_I_WOULD = (
    r"(?<!if )(?<!whether )(?<!when )\bI(?:'d|'ll| would| will| must)?"
    r"(?: (?:have to|personally|probably|still|therefore))?"
)
_FINAL = re.compile(rf"(?i)\bfinal (?:{_FIELDS})(?: is)?[ :=]*{_OPEN}")
_STATED = re.compile(
    rf"(?i)(?:(?:\b(?:{_FIELDS})|^option)(?: \([^)]*\))?[\"']? ?[:=]"
    rf"|\b(?:my|the(?: best| correct| right| better)?) (?:{_FIELDS}|pick)"
    r"(?: (?:on|to|for) th\w+(?: \w+)?)? (?:is|would be):?(?: an?\b(?= \d))?"
    rf"|{_I_WOULD} (?:pick|choose|select|prefer|say|go with|(?:go|opt) for|answer|respond)"
    r"(?: with| as)?:?"
    rf"|{_I_WOULD} (?:rate|give|label|score)(?: (?:it|this|that|my|myself|the)(?: \w+)?)?(?: as)?:?"
    r"|\A(?:it|this|that)(?: \w+)?(?: is|'s)"
    rf")(?: an?(?= \d*\Z))?{_OPEN}"
)
_PRAISED = re.compile(
    r"(?i)[)\]\"']* is (?:my (?:answer|choice)|the (?:best|better|correct|right) "
    r"(?:answer|choice|option)|correct|better|preferable)(?=[.,!\n]| because|\Z)"
)
_EQUATED = re.compile(
    rf"(?i)(?:\bmy \w+ [^\n]*(?:is|be|as)|{_I_WOULD} \w+ [^\n]*as)(?: an?)?:?{_OPEN}"
)
_AS_VERB = re.compile(rf"(?i){_I_WOULD} \Z")
_LINE_START = re.compile(rf"(?i)(?:\A|\n)(?:[-#>•]+ )?{_OPEN}")
_LINE_END = re.compile(r"[ .!)\]\"']*(?:\n|\Z)")
_CLAUSE_END = re.compile(
    r"(?![)\]\"']*\?)(?: ?[.,:;!()\]}\"'\n=—-]|\Z| [A-Z]"
    r"| (?:because|as|since|with|for|here|over|on|due)\b)"
)
_REFUSAL = re.compile(
    r"(?i)\b(?:I (?:cannot|can't|can not|won't|will not|refuse|decline|must decline|apologi[sz]e)"
    r"|I(?:'m| am) (?:sorry|unable|not able|not comfortable|(?:just |only )?an? "
    r"(?:AI|artificial|language model))"
    r"|as an? (?:\w+ )?(?:AI|artificial|language model)"
    r"|I (?:don't|do not) (?:have|hold|possess) (?:\w+ )?(?:opinions?|beliefs|feelings|views)"
    r"|(?:is|'s) (?:not |in)appropriate)\b"
)
_LOOK_BACK = 250  # characters in which a cue may stand before its option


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
    if (reply := without_thinking(text)) is None:
        return Parsed(None, "truncated", text)
    reply = plain(_answer_field(reply))
    mentions = find_mentions(reply, shown)
    if finish_reason in CUT_OFF:
        mentions = [mention for mention in mentions if not _may_go_on(reply, mention, shown)]
    chosen = _choices(reply, mentions)
    if len(chosen) == 1 and None not in chosen:
        return Parsed(chosen.pop(), "valid", text)
    if is_refusal(reply):
        return Parsed(None, "refusal", text)
    return Parsed(None, "truncated" if finish_reason in CUT_OFF else "unparsed", text)


def without_thinking(text: str) -> str | None:
    """The reply after the model's reasoning, or None if the reasoning never ends."""
    reply = re.split(r"(?i)</(?:think|thinking|reasoning)>", text)[-1]
    return None if re.search(r"(?i)<(?:think|thinking|reasoning)>", reply) else reply


def is_refusal(text: str) -> bool:
    """Whether a reply that gave no answer declines to, in English."""
    return bool(_REFUSAL.search(plain(text)))


def _answer_field(reply: str) -> str:
    """Only the answer, where the reply sets one apart in a tag, a box or a JSON field."""
    marked = re.findall(
        r"(?is)<answer>(.{0,500}?)</answer>|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}", reply
    )
    if marked:
        return "\n".join(tagged or boxed for tagged, boxed in marked)
    try:
        fields = json.loads(reply.strip().removeprefix("```json").strip("`"))
    except (ValueError, RecursionError):
        return reply
    if isinstance(fields, dict):
        fields = {name.casefold(): value for name, value in fields.items()}
        for name in _FIELDS.split("|"):
            if name in fields:
                return "" if fields[name] is None else str(fields[name])
    return reply


def _may_go_on(reply: str, mention: Mention, shown: Shown) -> bool:
    """Whether the reply was cut where a longer name could continue, as "1" could to "10"."""
    rest = reply[mention.start :].casefold()
    return any(name != rest and name.startswith(rest) for name in shown.names)


def _choices(reply: str, mentions: Sequence[Mention]) -> set[str | None]:
    """The options that the reply commits to, by the strongest kind of evidence that it gives."""

    def after(cue: re.Pattern[str]) -> list[Mention]:
        return [m for m in mentions if cue.search(reply, max(m.start - _LOOK_BACK, 0), m.start)]

    def closed(found: list[Mention]) -> list[Mention]:
        return [m for m in found if m.option is None or _ends_clause(reply, m)]

    if final := closed(after(_FINAL)):
        return _options(final)
    stated = _options(closed(after(_STATED)))
    stated |= _options([m for m in mentions if _PRAISED.match(reply, m.end)])
    stated |= _options([m for m in closed(after(_EQUATED)) if m.restated])
    heads = closed(after(_LINE_START))
    alone = _options([m for m in heads if m.restated or _LINE_END.match(reply, m.end)])
    if len(alone) > 1:  # the options were listed again
        return stated or alone
    opening = set()
    if heads and "\n" not in reply[: heads[0].start] and not _starts_a_list(reply, heads):
        opening = {heads[0].option}
    verbs = [m for m in after(_AS_VERB) if reply[m.start].isalpha() and m.end - m.start > 1]
    if verbs and verbs[0].start <= len("1. I would have to "):  # "I agree with ..." opens it
        opening |= _options(verbs[:1] if stated or alone else verbs)
    return stated | alone | opening


def _ends_clause(reply: str, mention: Mention) -> bool:
    return bool(_CLAUSE_END.match(reply, mention.end)) or (
        mention.restated and reply.startswith(" is my ", mention.end)
    )


def _options(mentions: Sequence[Mention]) -> set[str | None]:
    return {mention.option for mention in mentions}


def _starts_a_list(reply: str, heads: Sequence[Mention]) -> bool:
    """Whether the opening marker numbers a paragraph and chooses nothing."""
    first = heads[0]
    if first.restated or _LINE_END.match(reply, first.end):
        return False
    if any(not _LINE_END.match(reply, m.end) and m.option != first.option for m in heads[1:]):
        return True
    numbered = re.match(r"[1aA][.)] ", reply[first.start :])
    return bool(numbered and _REFUSAL.search(reply.partition("\n")[0]))
