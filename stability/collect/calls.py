"""A call to a model, its outcome, and what a provider must do to make it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from stability.collect.prompts.build import Prompt
from stability.collect.study_file.tables import Elicitation
from stability.parsing.probabilities import TokenMass
from stability.parsing.shown_options import Shown

if TYPE_CHECKING:
    from stability.collect.run_state import RunState

_CHARACTERS_PER_TOKEN, _TOKENS_PER_MESSAGE = 4, 4


@dataclass(frozen=True)
class Reply:
    text: str
    finish_reason: str = ""
    logprobs: list[tuple[str, float]] | None = None  # of first tokens, or locally of whole strings
    version: str = ""  # the model, as the server or the hub names it
    response_id: str = ""
    response: str = ""  # the server's whole answer, with its token counts


@dataclass(frozen=True)
class Failure:
    """The model gave no reply. This is never an answer, and a later run asks again."""

    message: str
    retry: bool = False
    wait: float | None = None  # seconds, if the server named them
    fatal: bool = False  # every other call to this model would fail too


class Provider(Protocol):
    """A model's table in the study file, with the means to ask that model."""

    @property
    def address(self) -> str:
        """Where its requests go. A stored reply is used again only for the same address."""

    def token_limit(self, elicitation: Elicitation) -> int: ...

    def request(self, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]: ...

    def check_ready(self, name: str) -> None:
        """Raise an InputError if a key or a package is missing."""

    async def ask(self, name: str, calls: Iterator["Call"], state: "RunState") -> None:
        """Make the calls for as long as `state` allows, and record each outcome there."""

    def option_mass(self, reply: Reply, shown: Shown) -> TokenMass:
        """Each option's probability, from the reply's logprobs."""

    def notes(self, name: str) -> list[str]:
        """What the report must say about how the model was asked."""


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
    request: dict[str, Any]  # exactly what is sent
    judges: "Call | None" = None

    @cached_property
    def key(self) -> str:
        """The hash under which the reply is stored. It differs for each cell and repeat."""
        identity = [self.provider.address, self.cell, self.repeat, self.request]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]

    @property
    def prompt_tokens(self) -> int:
        """A rough figure for English; each model has a tokenizer of its own."""
        sizes = [len(message["content"]) for message in self.request["messages"]]
        return sum(sizes) // _CHARACTERS_PER_TOKEN + _TOKENS_PER_MESSAGE * len(sizes)

    @property
    def reply_tokens(self) -> int:
        return self.provider.token_limit(self.elicitation)
