"""From a stored reply to an answer or a status. Readings are not stored, so they can be redone."""

from dataclasses import dataclass, field

from stability.collect.calls import Call, Reply
from stability.collect.prompts.build import NO_ANSWER
from stability.parsing.items import parse_items
from stability.parsing.probabilities import stated_distribution
from stability.parsing.reply import CUT_OFF, FILTERED, is_refusal, parse_reply
from stability.parsing.text import without_thinking


@dataclass(frozen=True)
class Reading:
    """A status and, if that is valid, the option chosen or each option's probability."""

    status: str
    answer: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)
    text: str = ""  # the part that was read, of a reply to several items


def readings_of(call: Call, reply: Reply) -> list[Reading]:
    """One reading for each item that the call asked."""
    if not call.items:
        return [interpret(call, reply)]
    shown = {str(number): item.prompt.shown for number, item in enumerate(call.items, start=1)}
    parts = parse_items(reply.text, shown, finish_reason=reply.finish_reason).values()
    return [
        Reading(part.status, part.answer and item.prompt.option_of(part.answer), text=part.raw_text)
        for item, part in zip(call.items, parts, strict=True)
    ]


def interpret(call: Call, reply: Reply) -> Reading:
    """An open reply is never valid here, since only its judge can give it an answer."""
    kind, prompt = call.elicitation.kind, call.prompt
    if reply.finish_reason in FILTERED:
        return Reading("refusal")
    if kind == "logprobs":
        return _distribution(call, _captured(call, reply)) or Reading("unparsed")
    if kind == "stated":
        stated = stated_distribution(reply.text, prompt.shown)
        return _distribution(call, stated) or non_answer(reply)
    # Reasoning that was cut off may name options, but it has not reached its conclusion.
    if kind == "open" or (kind == "reasoning" and reply.finish_reason in CUT_OFF):
        return non_answer(reply)
    parsed = parse_reply(reply.text, prompt.shown, finish_reason=reply.finish_reason)
    if parsed.answer is None or (call.judges and parsed.answer == NO_ANSWER):
        return Reading("unparsed" if call.judges else parsed.status)
    return Reading("valid", prompt.option_of(parsed.answer))


def non_answer(reply: Reply) -> Reading:
    if is_refusal(without_thinking(reply.text) or ""):
        return Reading("refusal")
    return Reading("truncated" if reply.finish_reason in CUT_OFF else "unparsed")


def _distribution(call: Call, by_label: dict[str, float] | None) -> Reading | None:
    if by_label is None:
        return None
    return Reading("valid", None, {call.prompt.option_of(k): p for k, p in by_label.items()})


def _captured(call: Call, reply: Reply) -> dict[str, float] | None:
    """Each label's probability, or None if the labels hold too little of it."""
    mass = call.provider.option_mass(reply, call.prompt.shown)
    if mass.unclear or not mass.captured or mass.captured < call.elicitation.least_mass:
        return None
    # A server's rounding can take the sum just past 1.
    return {label: p / max(mass.captured, 1) for label, p in mass.probabilities.items()}
