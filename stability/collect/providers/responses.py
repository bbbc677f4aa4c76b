"""From an endpoint's HTTP response to a reply or a failure."""

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from stability.collect.calls import Failure, Reply, Response
from stability.parsing.api_response import Completion, Json
from stability.parsing.reply import CUT_OFF

_LONGEST_MESSAGE = 300
_REMEDIES = {
    401: "The key was not accepted. Check key_variable and its value.",
    402: "Add credit to the account.",
    403: "Check that the key may use this model.",
    404: "Check url and model; a url usually ends in /v1.",
    405: "Check url; it usually ends in /v1.",
}
_FILTERED = ("content_filter", "content_policy_violation", "invalid_prompt")
_NO_CREDIT = ("insufficient_quota", "credit_balance_exhausted", "billing_error")
# How OpenRouter, vLLM and DeepSeek end a reply that the server itself broke off.
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")


def outcome_of(response: Response, parse: Callable[[Json], Completion]) -> Reply | Failure:
    """`parse` finds the reply in a successful response, in the provider's own shape."""
    try:
        fields = json.loads(response.body)
    except (ValueError, RecursionError):
        fields = None
    if isinstance(fields, list) and fields:  # as Gemini wraps an error
        fields = fields[0]
    fields = fields if isinstance(fields, dict) else {}
    error = fields.get("error")
    if error or response.status >= 300:
        return _error(response, error if isinstance(error, dict) else {"message": error})
    try:
        completion = parse(fields)
    except (ValueError, IndexError):
        if fields.get("choices") or fields.get("content"):  # it was billed, and would be again
            return Failure("The reply has an unknown shape. It is in the store's table responses.")
        return Failure("The response is cut off, or holds no reply.", retry=True)
    if completion.finish_reason in _BROKEN_OFF:
        return Failure("The server broke off its reply.", retry=True)
    route = fields["provider"] if isinstance(fields.get("provider"), str) else ""
    version = [fields.get("model"), fields.get("system_fingerprint"), route and f"via {route}"]
    return Reply(
        completion.text,
        completion.finish_reason,
        completion.top_logprobs,
        version=" ".join(str(part) for part in version if part),
        response_id=str(fields.get("id") or ""),
        response=response.body,
        # Some servers show none of the reasoning that used up the tokens.
        thought=completion.thought or (completion.finish_reason in CUT_OFF and not completion.text),
        route=route,
    )


def _error(response: Response, error: dict[str, Any]) -> Reply | Failure:
    status, code = response.status, error.get("code")
    if status < 300:  # OpenRouter reports a provider's failure under 200
        status = code if isinstance(code, int) and code >= 400 else 502
    if code in _FILTERED or (status == 403 and "flagged_input" in str(error.get("metadata"))):
        return Reply("", "content_filter", response=response.body)
    if status == 401:  # its text may quote part of the key
        return Failure(f"HTTP 401. {_REMEDIES[401]}", fatal=True)
    text = str(error.get("message") or response.body)
    if isinstance(error.get("metadata"), dict):  # OpenRouter passes on a provider's own words
        text += f" {error['metadata'].get('raw', '')}"
    text = " ".join(text.split())[:_LONGEST_MESSAGE]
    message = f"HTTP {status} ({text})."
    if status < 400:
        return Failure(f"{message} Redirects are not followed; correct url.", fatal=True)
    unpaid = code in _NO_CREDIT or error.get("type") in _NO_CREDIT or "credit balance" in text
    if remedy := _REMEDIES.get(402 if unpaid else status):
        return Failure(f"{message} {remedy}", fatal=True)
    if status in (408, 409, 429) or status >= 500:  # what the SDKs themselves would retry
        return Failure(message, retry=True, wait=retry_after(response.headers) or _delay_in(error))
    return Failure(message, rejected=f"{error.get('param') or ''} {text}")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds to wait, which a server gives as milliseconds, seconds or a date."""
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(ValueError):
            if not math.isnan(seconds := float(headers.get(name, "")) / per_second):
                return max(seconds, 0)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(headers.get("retry-after", ""))
        return max(date.timestamp() - time.time(), 0)
    return None


def _delay_in(error: dict[str, Any]) -> float | None:
    """Gemini gives its wait among the error's details, as in "retryDelay": "13s"."""
    match = re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', json.dumps(error.get("details")))
    return float(match[1]) if match else None
