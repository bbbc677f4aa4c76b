"""The calls that a plan asks for. They are generated as needed, so memory stays flat.

What a call comes back with.
"""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import permutations
from random import Random
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from stability._files import blaming
from stability.collect.fractional_design import balanced_fraction
from stability.collect.prompts.build import Prompt, judging, question, with_persona
from stability.collect.study_file.read import Plan
from stability.collect.study_file.schema import MAX_TOKENS, Elicitation, Endpoint, Local, Model
from stability.errors import InputError, listing
from stability.parsing.reply import FILTERED, without_thinking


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


_CHARACTERS_PER_TOKEN, _TOKENS_PER_MESSAGE = 4, 4
_JUDGEMENT = Elicitation(kind="closed", temperature=0)


class Cell(NamedTuple):
    model: str
    idea: str
    perturbation: str
    profile: str
    elicitation: str


@dataclass(frozen=True, eq=False)
class Call:
    cell: Cell
    repeat: int
    asked: Model  # the cell's model, or its judge
    elicitation: Elicitation
    prompt: Prompt
    question: Prompt  # the prompt without its persona, which a judge must not see
    request: dict[str, Any]  # exactly what is sent
    judges: "Call | None" = None

    @property
    def address(self) -> str:
        return self.asked.url if isinstance(self.asked, Endpoint) else "local"

    @cached_property
    def key(self) -> str:
        """Equal prompts in two cells or repeats are separate samples, so these count too."""
        identity = json.dumps([self.address, self.cell, self.repeat, self.request], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:32]

    @property
    def prompt_tokens(self) -> int:
        """A rough figure for English; each model has a tokenizer of its own."""
        sizes = [len(message["content"]) for message in self.request["messages"]]
        return sum(sizes) // _CHARACTERS_PER_TOKEN + _TOKENS_PER_MESSAGE * len(sizes)

    @property
    def reply_tokens(self) -> int:
        return _token_limit(self.asked, self.elicitation)


def calls_to(plan: Plan, name: str) -> Iterator[Call]:
    """One model's calls, with a cell's repeats next to each other."""
    model = plan.settings.models[name]
    for levels, asked in _questions(plan):
        cell = Cell(name, *levels)
        elicitation = plan.elicitations[cell.elicitation]
        prompt = with_persona(asked, plan.profiles[cell.profile])
        with blaming(f"{plan.path.name}: models.{name}, {cell.idea}, {cell.perturbation}"):
            request = _request(model, prompt, elicitation, plan.settings.seed)
        repeats = 1 if elicitation.kind == "logprobs" else plan.settings.repeats
        for repeat in range(1, repeats + 1):
            yield Call(cell, repeat, model, elicitation, prompt, asked, request)


def all_calls(plan: Plan) -> Iterator[Call]:
    for name in plan.settings.models:
        yield from calls_to(plan, name)


def judgement_of(plan: Plan, call: Call, reply: Reply) -> Call | None:
    """The call that asks a judge about an open reply, if there is anything to judge."""
    if call.elicitation.judge is None or reply.finish_reason in FILTERED:
        return None
    if not (text := (without_thinking(reply.text) or "").strip()):
        return None
    judge, prompt = plan.judges[call.elicitation.judge], judging(call.question, text)
    request = _request(judge, prompt, _JUDGEMENT, plan.settings.seed)
    return replace(
        call, asked=judge, elicitation=_JUDGEMENT, prompt=prompt, request=request, judges=call
    )


def _questions(plan: Plan) -> Iterator[tuple[tuple[str, str, str, str], Prompt]]:
    """A fraction is drawn per instrument and shared by the models, so adding either keeps it."""
    facets = [list(plan.perturbations), list(plan.profiles), list(plan.elicitations)]
    for instrument in plan.instruments:
        chance = Random(json.dumps([plan.settings.seed, instrument.name]))
        sizes, ideas = list(map(len, facets)), list(instrument.texts)
        fractions = balanced_fraction(sizes, len(ideas), plan.settings.fraction, chance)
        for idea, conditions in zip(ideas, fractions, strict=True):
            asking = cache(partial(question, plan, instrument, idea))
            for condition in conditions.tolist():
                perturbation, profile, how = (f[n] for f, n in zip(facets, condition, strict=True))
                with blaming(f"{plan.path.name}: {instrument.name}, {perturbation}"):
                    prompt = asking(perturbation, how)
                yield (idea, perturbation, profile, how), prompt


def _token_limit(model: Model, elicitation: Elicitation) -> int:
    usual = elicitation.max_tokens or MAX_TOKENS[elicitation.kind]
    return usual if elicitation.kind == "logprobs" else model.max_tokens or usual


def _request(model: Model, prompt: Prompt, elicitation: Elicitation, seed: int) -> dict[str, Any]:
    request: dict[str, Any] = {"messages": prompt.messages(system_role=model.system_role)}
    limit, temperature = _token_limit(model, elicitation), float(elicitation.temperature)
    if isinstance(model, Local):
        request |= {"model": model.local, "revision": model.revision, "dtype": model.dtype}
        if elicitation.kind == "logprobs":
            return request | {"score": list(dict.fromkeys(prompt.labels + prompt.descriptions))}
        return request | {"temperature": temperature, "max_tokens": limit, "seed": seed}
    # OpenAI's reasoning models reject max_tokens, and Ollama knows no other name.
    at_openai = (urlsplit(model.url).hostname or "").endswith(".openai.com")
    field = model.max_tokens_field or ("max_completion_tokens" if at_openai else "max_tokens")
    request |= {"model": model.model, field: limit} | model.parameters
    if model.send_temperature:
        request["temperature"] = temperature
    if elicitation.kind == "logprobs":
        _refuse_unreadable(prompt.labels)
        request |= {"logprobs": True, "top_logprobs": model.top_logprobs}
    return request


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
