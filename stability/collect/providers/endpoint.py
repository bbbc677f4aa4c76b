"""What the HTTP providers share: their settings, their key, and a connection that guards it."""

import json
import os
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from ipaddress import ip_address
from types import ModuleType
from typing import Annotated, Any, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from stability.collect.calls import Call, Failure, Reply, Response
from stability.collect.providers.batches import Batcher, BatchInterface
from stability.collect.providers.rate_limits import Dispatcher, RateLimits
from stability.collect.providers.responses import outcome_of
from stability.collect.run_state import ModelRun
from stability.collect.study_file.tables import Positive
from stability.errors import InputError
from stability.parsing.api_response import Completion, Json
from stability.parsing.probabilities import TokenMass, option_probabilities
from stability.parsing.shown_options import Shown

# These have settings of their own, or would make repeats copies of one reply.
_NOT_PARAMETERS = (
    *("model", "messages", "temperature", "max_tokens", "max_completion_tokens"),
    *("logprobs", "top_logprobs", "seed", "n", "stream", "api_key", "system"),
)
_HEADERS = {
    *("host", "accept", "accept-encoding", "connection"),
    *("content-type", "content-length", "transfer-encoding", "user-agent", "anthropic-version"),
}
# A shorter key is a placeholder such as "none", and hiding it would damage replies.
_SHORTEST_SECRET = 8
_BATCH_TIMEOUT = 1800  # seconds, to move a file of up to 100 MB


class Endpoint(RateLimits):
    """A model behind an API. A subclass supplies the SDK and the shapes of its messages."""

    path: ClassVar[str]  # of a single request, below the url

    url: str
    model: str
    key_variable: str | None = None
    allow_http: bool = False
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    send_temperature: bool = True
    batch: bool = False
    batch_size: Annotated[int, Field(ge=1, le=50_000)] = 10_000
    poll_interval: Positive = 30

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str) -> str:
        parts = urlsplit(url)
        spaced = re.search(r"\s", url) or not url.isprintable()
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or spaced:
            raise ValueError("give an address such as http://localhost:8080/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("leave out the password or query, and name a key in key_variable")
        return url.rstrip("/").removesuffix(cls.path)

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

    @abstractmethod
    def sdk(self) -> ModuleType: ...

    @abstractmethod
    def client(self, **settings: Any) -> Any:
        """The SDK's asynchronous client."""

    @abstractmethod
    def key_header(self, key: str) -> dict[str, str]: ...

    @abstractmethod
    def completion(self, body: Json) -> Completion: ...

    @abstractmethod
    def batches(self, client: Any) -> BatchInterface: ...

    def check_ready(self, name: str) -> None:
        key = self._key()
        if self.key_variable and not (key and key.isascii() and key.isprintable()):
            raise InputError(
                f"The key for {name!r} is missing or garbled. Set the environment variable that "
                "its key_variable names, to the key alone."
            )
        self.sdk()

    @asynccontextmanager
    async def connect(self, run: ModelRun) -> AsyncIterator["_Session"]:
        own, key = urlsplit(self.url), self._key()

        async def sign(request: Any) -> None:
            # The SDKs add credentials from the environment, whichever server they talk to.
            for header in set(request.headers) - _HEADERS:
                del request.headers[header]
            # A batch's results are at an address that the server chooses.
            if key and _origin(request.url) == _origin(client.base_url):
                request.headers.update(self.key_header(key))

        transport = self.sdk().DefaultAsyncHttpxClient(
            follow_redirects=False,
            event_hooks={"request": [sign]},
            trust_env=own.scheme == "https",  # over http, a proxy would see the key
        )
        # Retries are ours, since they count towards the cap and make the other calls wait too.
        async with self.client(
            base_url=self.url, api_key="unused", max_retries=0, timeout=None, http_client=transport
        ) as client:
            yield _Session(self, client, run)

    def read(self, response: Response) -> Reply | Failure:
        return outcome_of(response, self.completion)

    def option_mass(self, reply: Reply, shown: Shown) -> TokenMass:
        return option_probabilities(reply.logprobs or (), shown)

    def without_key(self, body: str) -> str:
        if len(key := self._key()) >= _SHORTEST_SECRET:
            in_json = json.dumps(key)[1:-1]
            for spelling in (key, in_json, in_json.replace("/", r"\/")):
                body = body.replace(spelling, "[key]")
        return body

    def _key(self) -> str:
        return os.environ.get(self.key_variable, "").strip() if self.key_variable else ""


class _Session:
    def __init__(self, endpoint: Endpoint, client: Any, run: ModelRun) -> None:
        self.endpoint, self.client, self.run, self.sdk = endpoint, client, run, endpoint.sdk()
        self.ask = Dispatcher(run, endpoint, self._send).ask

    async def finish(self, due: Callable[[], Iterator[Call]]) -> None:
        """Batches of an earlier run are collected first, even if `batch` is now off."""
        endpoint, run = self.endpoint, self.run
        patient = self.client.with_options(max_retries=endpoint.retries, timeout=_BATCH_TIMEOUT)
        batcher = Batcher(run, endpoint.batches(patient), endpoint.poll_interval)
        try:
            while True:
                if endpoint.batch:
                    await batcher.submit(due(), endpoint.batch_size)
                if not await batcher.collect(due):
                    break
        except self.sdk.APIError as error:
            received = self._outcome_of(error)
            outcome = endpoint.read(received) if isinstance(received, Response) else received
            cause = outcome.message if isinstance(outcome, Failure) else "It was filtered."
            run.stop(f"The batch interface failed. {cause}")
        if not endpoint.batch:
            await self.ask(call for call in due() if not run.store.is_in_batch(call))

    async def _send(self, request: dict[str, Any]) -> Response | Failure:
        try:
            body = await self.client.post(self.endpoint.path, body=request, cast_to=str)
        except self.sdk.APIError as error:
            return self._outcome_of(error)
        return Response(200, self.endpoint.without_key(body))

    def _outcome_of(self, error: Any) -> Response | Failure:
        if isinstance(error, self.sdk.APIStatusError):
            body = self.endpoint.without_key(error.response.text)
            return Response(error.status_code, body, error.response.headers)
        cause = type(error.__cause__).__name__
        return Failure(f"The connection to {self.endpoint.url} failed ({cause}).", retry=True)


def _origin(url: Any) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
