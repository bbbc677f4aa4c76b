"""The provider for OpenAI-compatible endpoints, through the OpenAI SDK."""

import asyncio
import json
import math
import os
import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from itertools import permutations
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from stability.collect.calls import Call, Failure, Reply
from stability.collect.prompts.build import Prompt
from stability.collect.providers.rate_limits import Dispatcher, RateLimits, Send
from stability.collect.run_state import RunState
from stability.collect.study_file.tables import Elicitation
from stability.errors import InputError, listing
from stability.parsing.api_response import openai_completions
from stability.parsing.probabilities import TokenMass, option_probabilities
from stability.parsing.reply import FILTERED
from stability.parsing.shown_options import Shown

# These have settings of their own, or would make repeats copies of one reply.
_NOT_PARAMETERS = (
    *("model", "messages", "temperature", "max_tokens", "max_completion_tokens"),
    *("logprobs", "top_logprobs", "seed", "n", "stream", "api_key"),
)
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
_HEADERS = {
    *("host", "accept", "accept-encoding", "connection"),
    *("content-type", "content-length", "user-agent"),
}
# A shorter key is a placeholder such as "none", and hiding it would damage replies.
_SHORTEST_SECRET = 8


class OpenAIEndpoint(RateLimits):
    url: str
    model: str
    key_variable: str | None = None
    allow_http: bool = False
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    send_temperature: bool = True
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    top_logprobs: Annotated[int, Field(ge=1, le=20)] = 20

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        spaced = re.search(r"\s", url) or not url.isprintable()
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or spaced:
            raise ValueError("give an address such as http://localhost:8080/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("leave out the password or query, and name a key in key_variable")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_variable")
    @classmethod
    def _name_not_key(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable in capitals, never the key")
        return name

    @field_validator("parameters")
    @classmethod
    def _only_further_fields(cls, parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := [name for name in parameters if name in _NOT_PARAMETERS]:
            raise ValueError(
                f"drop {taken[0]!r}; each repeat must be one fresh sample, and temperature, "
                "max_tokens, logprobs and the key have settings of their own"
            )
        return parameters

    @model_validator(mode="after")
    def _key_is_encrypted(self) -> Self:
        parts = urlsplit(self.url)
        exposed = parts.scheme == "http" and not _is_loopback(parts.hostname or "")
        if self.key_variable and exposed and not self.allow_http:
            raise ValueError("the key would travel unencrypted; use https or set allow_http = true")
        return self

    @property
    def address(self) -> str:
        return self.url

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]:
        # OpenAI's reasoning models reject max_tokens, and Ollama knows no other name.
        at_openai = (urlsplit(self.url).hostname or "").endswith(".openai.com")
        field = self.max_tokens_field or ("max_completion_tokens" if at_openai else "max_tokens")
        request: dict[str, Any] = {"messages": prompt.messages(system_role=self.system_role)}
        request |= {"model": self.model, field: self.token_limit(elicitation)} | self.parameters
        if self.send_temperature:
            request["temperature"] = float(elicitation.temperature)
        if elicitation.kind == "logprobs":
            _refuse_unreadable(prompt.labels)
            request |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        return request

    def check_ready(self, name: str) -> None:
        key_of(name, self)

    async def ask(self, name: str, calls: Iterator[Call], state: RunState) -> None:
        async with connect(name, self) as send:
            await Dispatcher(name, self, send, state).ask(calls)

    def option_mass(self, reply: Reply, shown: Shown) -> TokenMass:
        return option_probabilities(reply.logprobs or (), shown)

    def notes(self, name: str) -> list[str]:
        note = f"No temperature was sent to {name!r}, whatever the elicitation says."
        return [] if self.send_temperature else [note]


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _refuse_unreadable(labels: tuple[str, ...]) -> None:
    """An option that a first token cannot name would silently get no probability."""
    words = [label.casefold().split()[0] for label in labels]
    unclear = [first for first, other in permutations(words, 2) if other.startswith(first)]
    unclear += [word for word in words if not word[0].isalnum()]
    if unclear:
        raise InputError(
            f"An endpoint gives logprobs of the first token, which cannot tell "
            f'{listing(unclear[:1])} from other replies. Use labels = "letters", or a local model.'
        )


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
        fields = json.loads(body)
        first = openai_completions(fields)[0]
    except (ValueError, IndexError, RecursionError):
        return Failure("The response is cut off, or is no chat completion.", retry=True)
    if first.finish_reason in _BROKEN_OFF:
        return Failure("The server broke off its reply.", retry=True)
    version = " ".join(str(fields[k]) for k in ("model", "system_fingerprint") if fields.get(k))
    return Reply(*first[:3], version, str(fields.get("id") or ""), body)


def key_of(name: str, endpoint: OpenAIEndpoint) -> str:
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
async def connect(name: str, endpoint: OpenAIEndpoint) -> AsyncIterator[Send]:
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
