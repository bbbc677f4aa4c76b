"""Sending one request through the OpenAI SDK. Only this module sees a key.

From an OpenAI-compatible server's response to a reply or a failure.
"""

import asyncio
import json
import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from stability.collect.calls import Failure, Reply
from stability.collect.study_file.schema import Endpoint
from stability.errors import InputError
from stability.parsing.reply import FILTERED

_LONGEST_MESSAGE = 300
_REMEDIES = {
    401: "The key was not accepted. Check key_variable and its value.",
    402: "Add credit to the account.",
    403: "Check that the key may use this model.",
    404: "Check url and model; a url usually ends in /v1.",
    405: "Check url; it usually ends in /v1.",
}
# How OpenRouter, vLLM and DeepSeek end a reply that the server itself broke off.
_BROKEN_OFF = ("error", "abort", "aborted", "insufficient_system_resource")


class _Token(BaseModel):
    token: str
    logprob: Annotated[float, Field(le=1e-3)] | None  # null is how llama.cpp writes -infinity


class _Position(BaseModel):
    top_logprobs: list[_Token]


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    error: Any = None


class _Completion(BaseModel):
    """The fields that are read. The SDK's own class takes whatever arrives, unchecked."""

    choices: Annotated[list[_Choice], Field(min_length=1)]
    id: str | None = None
    model: str | None = None
    system_fingerprint: str | None = None


def outcome_of(status: int, headers: Mapping[str, str], body: str) -> Reply | Failure:
    error = _error_in(body)
    if status < 300 and error is None:
        return _reply(body)
    error = error or {}
    code = error.get("code")
    if status < 300:  # OpenRouter reports a provider's failure under 200
        status = code if isinstance(code, int) and code >= 400 else 502
    moderated = status == 403 and "flagged_input" in str(error.get("metadata"))
    if moderated or code in ("content_filter", "content_policy_violation"):
        return Reply("", "content_filter", response=body)
    if status == 401:  # its text may quote part of the key
        return Failure(f"HTTP 401. {_REMEDIES[401]}", fatal=True)
    text = " ".join(str(error.get("message", body)).split())[:_LONGEST_MESSAGE]
    message = f"HTTP {status} ({text})."
    if status < 400:
        return Failure(f"{message} Redirects are not followed; correct url.", fatal=True)
    if remedy := _REMEDIES.get(402 if code == "insufficient_quota" else status):
        return Failure(f"{message} {remedy}", fatal=True)
    passing = status in (408, 409, 429) or status >= 500  # what the SDK itself would retry
    return Failure(message, retry=passing, wait=retry_after(headers) if passing else None)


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


def _error_in(body: str) -> dict[str, Any] | None:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if isinstance(fields, list) and fields:  # as Gemini wraps it
        fields = fields[0]
    error = fields.get("error") if isinstance(fields, dict) else None
    if not error:
        return None
    return error if isinstance(error, dict) else {"message": error}


def _reply(body: str) -> Reply | Failure:
    try:
        completion = _Completion.model_validate(json.loads(body))
    except (ValueError, RecursionError):
        return Failure("The response is cut off, or is no chat completion.", retry=True)
    choice = completion.choices[0]
    # Gemini appends its cause, as in "content_filter: OTHER".
    reason = (choice.finish_reason or "").casefold().partition(":")[0]
    if choice.error or reason in _BROKEN_OFF or not (choice.message or reason):
        return Failure("The server broke off its reply.", retry=True)
    message = choice.message or _Message()
    logprobs = None
    if choice.logprobs and choice.logprobs.content:
        top = choice.logprobs.content[0].top_logprobs
        logprobs = [(entry.token, entry.logprob) for entry in top if entry.logprob is not None]
    return Reply(
        text=message.refusal or message.content or "",
        finish_reason="refusal" if message.refusal else reason,
        logprobs=logprobs,
        version=" ".join(filter(None, (completion.model, completion.system_fingerprint))),
        response_id=completion.id or "",
        response=body,
    )


type Send = Callable[[dict[str, Any]], Awaitable[Reply | Failure]]

_HEADERS = {
    *("host", "accept", "accept-encoding", "connection"),
    *("content-type", "content-length", "user-agent"),
}
# A shorter key is a placeholder such as "none", and hiding it would damage replies.
_SHORTEST_SECRET = 8


def key_of(name: str, endpoint: Endpoint) -> str:
    if endpoint.key_variable is None:
        return ""
    key = os.environ.get(endpoint.key_variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise InputError(
            f"The key for {name!r} is missing or garbled. Set the environment variable that "
            "its key_variable names, to the key alone."
        )
    return key


@asynccontextmanager
async def connect(name: str, endpoint: Endpoint) -> AsyncIterator[Send]:
    import openai  # takes most of a second

    key = key_of(name, endpoint)

    async def sign(request: Any) -> None:
        # The SDK adds credentials from OPENAI_* variables, whichever server it talks to.
        for header in set(request.headers) - _HEADERS:
            del request.headers[header]
        if key:
            request.headers["authorization"] = f"Bearer {key}"

    async def send(request: dict[str, Any]) -> Reply | Failure:
        try:
            async with asyncio.timeout(endpoint.timeout):
                body = await client.post("/chat/completions", body=request, cast_to=str)
            outcome = outcome_of(200, {}, _hidden(key, body))
        except openai.APIStatusError as error:
            response = error.response
            return outcome_of(response.status_code, response.headers, _hidden(key, response.text))
        except TimeoutError:
            return Failure(f"No response in {endpoint.timeout:g} s; see timeout.", retry=True)
        except openai.APIConnectionError as error:
            cause = type(error.__cause__).__name__
            return Failure(f"The connection to {endpoint.url} failed ({cause}).", retry=True)
        if request.get("logprobs") and isinstance(outcome, Reply) and _lacks_logprobs(outcome):
            return Failure("It gives no logprobs. Drop it, or that elicitation.", fatal=True)
        return outcome

    transport = openai.DefaultAsyncHttpxClient(
        follow_redirects=False,
        event_hooks={"request": [sign]},
        trust_env=urlsplit(endpoint.url).scheme == "https",  # over http, a proxy would see the key
    )
    # Retries are ours, since they count towards the cap and make the other calls wait too.
    async with openai.AsyncOpenAI(
        base_url=endpoint.url, api_key="unused", max_retries=0, timeout=None, http_client=transport
    ) as client:
        yield send


def _lacks_logprobs(reply: Reply) -> bool:
    return bool(reply.text) and not reply.logprobs and reply.finish_reason not in FILTERED


def _hidden(key: str, body: str) -> str:
    if len(key) >= _SHORTEST_SECRET:
        in_json = json.dumps(key)[1:-1]
        for spelling in (key, in_json, in_json.replace("/", r"\/")):
            body = body.replace(spelling, "[key]")
    return body
