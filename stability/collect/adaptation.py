"""How a run changes its requests to suit a model, and what it learns from each outcome.

A call's key comes from the request that the study file declares, so adapting never makes a stored
reply due again. The store keeps the request that was really sent.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from stability.collect.calls import Call, Failure, Reply
from stability.collect.interpret import readings_of
from stability.parsing.reply import CUT_OFF, FILTERED
from stability.parsing.text import without_thinking

THINKING_TOKENS = 8000  # with a closed question's 64, this stays under the common cap of 8,192

_PROMPT_FIELDS = ("model", "messages", "system")
_OBJECTION = re.compile(
    r"(?i)unsupported|(?:not|n't)(?: \w+)? (?:support|permit|allow|enabled|available)|unrecogni"
    r"|unknown|unexpected|deprecated|extra|must be|invalid|cannot|only|range"
)
# The setting to change when a server rejects a field that the run cannot do without.
_REMEDIES = {
    "temperature": "Set send_temperature = false to use the server's own temperature.",
    "top_logprobs": "Lower top_logprobs, or drop the logprobs elicitation.",
    "logprobs": "Drop the model, or the logprobs elicitation.",
    "response_format": "Drop the model, or the json elicitation.",
    "max_completion_tokens": "Set max_tokens or max_tokens_field.",
    "max_tokens": "Set max_tokens or max_tokens_field.",
}


@dataclass
class Adaptation:
    """What has been learned about one model. It is stored, so a resumed run asks the same way."""

    neutral: bool = True  # False for a model that was first asked without neutral sampling
    omitted: list[str] = field(default_factory=list)
    top_k_off: int = 0  # the value that turns top-k off; SGLang wants -1
    renames_limit: bool = False
    thinks: bool = False
    route: str = ""  # the provider behind a router, such as OpenRouter, that answered first

    def request(self, call: Call) -> dict[str, Any]:
        """The request to send. Whatever the study file sets takes precedence."""
        neutral = call.provider.neutral_fields if self.neutral else {}
        request = {
            name: self.top_k_off if name == "top_k" else value
            for name, value in neutral.items()
            if name not in self.omitted
        }
        if self.route and "provider" not in self.omitted:
            request["provider"] = {"order": [self.route], "allow_fallbacks": False}
        request |= call.request
        if "temperature" in self.omitted and _may_omit_temperature(call):
            request.pop("temperature", None)
        if self.thinks and _may_raise_limit(call):
            request[_limit_field(request)] += THINKING_TOKENS
        if self.renames_limit and "max_tokens" in request:
            request["max_completion_tokens"] = request.pop("max_tokens")
        return request

    def review(self, call: Call, sent: dict[str, Any], outcome: Reply | Failure) -> Reply | Failure:
        """Learn from an outcome. A reply that must not count is returned as a failure."""
        if isinstance(outcome, Reply):
            outcome = self._review_reply(call, sent, outcome)
        elif outcome.rejected:
            outcome = self._review_rejection(call, sent, outcome)
        if isinstance(outcome, Failure) and not outcome.fatal and self.request(call) != sent:
            return replace(outcome, adapted=True)
        return outcome

    def _review_reply(self, call: Call, sent: dict[str, Any], reply: Reply) -> Reply | Failure:
        if "provider" not in call.request:
            self.route = self.route or reply.route
        if reply.finish_reason in FILTERED:
            return reply
        cut_off = reply.finish_reason in CUT_OFF
        if sent.get("logprobs") and not reply.logprobs and (reply.text or cut_off):
            return Failure(f"It gives no logprobs. {_REMEDIES['logprobs']}", fatal=True)
        if not cut_off or not (call.judges or ran_out_thinking(reply)):
            return reply
        if all(reading.status == "valid" for reading in readings_of(call, reply)):
            return reply
        self.thinks |= _may_raise_limit(call)
        if call.judges or token_limit_of(self.request(call)) > token_limit_of(sent):
            return Failure(
                f"The reply was cut off at {token_limit_of(sent):,} tokens. Raise max_tokens."
            )
        return reply

    def _review_rejection(self, call: Call, sent: dict[str, Any], failure: Failure) -> Failure:
        words = set(re.findall(r"\w+", failure.rejected))
        named = [name for name in sent if name in words and name not in _PROMPT_FIELDS]
        if "output limit was reached" in failure.rejected:  # OpenAI's, for a model still thinking
            self.thinks |= _may_raise_limit(call)
            return failure
        if not named or not _OBJECTION.search(failure.rejected):
            if {*sent} & {*call.provider.neutral_fields} - {*call.request}:
                hint = "If it rejects every call, try neutral_sampling = false."
                return replace(failure, message=f"{failure.message} {hint}")
            return failure
        ours = [name for name in named if name not in call.request]
        if sent.get("top_k") == 0 and ours == ["top_k"] and "-1" in failure.rejected:
            self.top_k_off = -1
        elif unwanted := [name for name in ours if name != "max_completion_tokens"]:
            self.omitted = sorted({*self.omitted, *unwanted})
        elif "max_tokens" in named and "max_completion_tokens" in words:
            self.renames_limit = True
        elif "temperature" in named and _may_omit_temperature(call):
            self.omitted = sorted({*self.omitted, "temperature"})
        else:
            remedy = next((text for name, text in _REMEDIES.items() if name in named), None)
            remedy = remedy or f"Change or drop {named[0]} under parameters."
            # A token limit may be too high for one long prompt alone.
            fatal = named != [_limit_field(sent)]
            return replace(failure, message=f"{failure.message} {remedy}", fatal=fatal)
        return failure


def ran_out_thinking(reply: Reply) -> bool:
    """Whether a reply hit its limit during or after the model's reasoning."""
    tagged = without_thinking(reply.text) != reply.text
    return reply.finish_reason in CUT_OFF and (reply.thought or tagged)


def _may_omit_temperature(call: Call) -> bool:
    """1 is these servers' default. Dropping any other would change what the study measures."""
    return call.judges is not None or call.elicitation.temperature == 1


def _may_raise_limit(call: Call) -> bool:
    return call.provider.max_tokens is None and call.elicitation.kind != "logprobs"


def _limit_field(request: dict[str, Any]) -> str:
    return "max_completion_tokens" if "max_completion_tokens" in request else "max_tokens"


def token_limit_of(request: dict[str, Any]) -> int:
    return request[_limit_field(request)]
