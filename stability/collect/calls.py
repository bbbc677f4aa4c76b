"""A call to a model, its outcome, and what a provider must do to make it."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from stability.collect.prompts.build import Prompt
from stability.collect.study_file.tables import Elicitation
from stability.parsing.probabilities import TokenMass
from stability.parsing.shown_options import Shown

if TYPE_CHECKING:
    from stability.collect.run_state import ModelRun

_CHARACTERS_PER_TOKEN, _TOKENS_PER_MESSAGE = 4, 4


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str = ""
    logprobs: list[tuple[str, float]] | None = None  # of first tokens, or locally of whole strings
    version: str = ""  # the model, as the server or the hub names it
    response_id: str = ""
    response: str = ""  # the server's whole answer, with its token counts
    thought: bool = False  # whether the server said that the model reasoned first
    route: str = ""  # the provider that a router chose
    settings: str = "{}"  # of a stored reply: the request as JSON, without its prompt


@dataclass(frozen=True)
class Failure:
    """The model gave no reply. This is never an answer, and a later run asks again."""

    message: str
    retry: bool = False
    wait: float | None = None  # seconds, if the server named them
    fatal: bool = False  # every other call to this model would fail too
    rejected: str = ""  # the server's words, if it objected to the request
    adapted: bool = False  # the request has changed since, so it is worth sending again


@dataclass(frozen=True)
class Response:
    """What a server returned, not yet read."""

    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)


class Session(Protocol):
    """An open connection to one model. It reports each outcome to its `ModelRun`."""

    @property
    def ask(self) -> Callable[[Iterator["Call"]], Awaitable[None]]:
        """Make these calls now."""

    async def finish(self, due: Callable[[], Iterator["Call"]]) -> None:
        """Make all the calls that are still due, in batches if the model is set to."""


class Provider(Protocol):
    """A model's table in the study file, with the means to ask that model."""

    max_tokens: int | None
    least_parse_rate: float

    @property
    def address(self) -> str:
        """Where its requests go. A stored reply is used again only for the same address."""

    @property
    def key_variable(self) -> str | None: ...

    @property
    def neutral_fields(self) -> dict[str, Any]:
        """The request fields that ask for sampling from the model's whole distribution."""

    def token_limit(self, elicitation: Elicitation) -> int: ...

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]: ...

    def check_ready(self, name: str) -> None:
        """Raise an InputError if a key or a package is missing."""

    def connect(self, run: "ModelRun") -> AbstractAsyncContextManager[Session]: ...

    def read(self, response: Response) -> Reply | Failure: ...

    def option_mass(self, reply: Reply, shown: Shown) -> TokenMass:
        """Each option's probability, from the reply's logprobs."""

    def caveat(self, reply: Reply) -> str:
        """What the report must add to the settings that were sent for this reply, if anything."""


class Item(NamedTuple):
    idea: str
    prompt: Prompt


class CellLevels(NamedTuple):
    model: str
    idea: str
    perturbation: str
    profile: str
    elicitation: str


@dataclass(frozen=True, eq=False)
class Call:
    cell: CellLevels
    repeat: int
    provider: Provider  # of the cell's model, or of its judge
    elicitation: Elicitation
    prompt: Prompt
    question: Prompt  # the prompt without its persona, which a judge must not see
    request: dict[str, Any]  # as the study file declares it; see `Adaptation`
    judges: "Call | None" = None
    items: tuple[Item, ...] = ()  # of a questionnaire in one prompt, whose name is the cell's idea
    later_ideas: tuple[str, ...] = ()  # of a conversation
    next_turn: "Callable[[Reply], Call] | None" = None

    @cached_property
    def key(self) -> str:
        """The hash under which the reply is stored. It differs for each cell and repeat."""
        identity = [self.provider.address, self.cell, self.repeat, self.request]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def prompt_tokens(self) -> int:
        """A rough figure for English; each model has a tokenizer of its own."""
        sizes = [len(message["content"]) for message in self.prompt.messages()]
        return sum(sizes) // _CHARACTERS_PER_TOKEN + _TOKENS_PER_MESSAGE * len(sizes)

    @property
    def reply_tokens(self) -> int:
        return self.provider.token_limit(self.elicitation)
