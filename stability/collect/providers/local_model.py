"""Sampling from a loaded Hugging Face model, and scoring options with it. Needs PyTorch."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import takewhile
from operator import eq
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import torch
import transformers
from jinja2 import TemplateError
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from stability.collect.calls import Call, Failure, Reply
from stability.collect.providers.continuations import (
    Chances,
    Tokens,
    chances_by_encoder,
    chances_by_row,
    chances_by_tree,
    padded,
    read_once,
)
from stability.collect.providers.huggingface import HuggingFaceModel

type Requests = dict[Call, dict[str, Any]]
type Spellings = dict[tuple[Tokens, Tokens], str]  # each string, by its prompt's tokens and its own

LOADING_ERRORS = (OSError, ValueError, RuntimeError, AssertionError)  # torch asserts for CUDA
_OPEN_THOUGHT = re.compile(r"(?i)<(?:think|thinking|reasoning)>\s*\Z")


class _Prompt(NamedTuple):
    text: str
    tokens: Tokens
    opened: str  # the tag with which the chat template begins the model's thinking, if it does


def draw_token(logprobs: torch.Tensor, temperature: float, uniform: float) -> int:
    """Sample from the whole vocabulary, by inverting its distribution function."""
    if temperature == 0:
        return int(logprobs.argmax())
    cumulative = (logprobs / temperature).softmax(-1).cumsum(-1)
    return int(torch.searchsorted(cumulative, (1 - uniform) * cumulative[-1]))


class _SeededDraws(transformers.LogitsProcessor):
    """Draws each row's token from its call's own random stream, and leaves `generate` no other.

    A reply then does not depend on the batch it is in, so a resumed run equals an unbroken one.
    """

    def __init__(
        self, requests: Requests, choices: list[list[Tokens]], interrupted: Callable[[], bool]
    ) -> None:
        self.chances = [Random(call.key) for call in requests]
        self.temperatures = [request["temperature"] for request in requests.values()]
        self.choices, self.interrupted = choices, interrupted

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self.interrupted():
            raise InterruptedError
        forced = torch.full_like(scores, -math.inf)
        for row, logits in enumerate(scores.cpu().double()):
            allowed = sorted({tokens[0] for tokens in self.choices[row]})
            uniform = self.chances[row].random()
            token = draw_token(logits[allowed or slice(None)], self.temperatures[row], uniform)
            token = allowed[token] if allowed else token
            self.choices[row] = [t[1:] for t in self.choices[row] if t[0] == token and t[1:]]
            forced[row, token] = 0
        return forced


class LoadedModel:
    def __init__(
        self, source: str, settings: HuggingFaceModel, interrupted: Callable[[], bool]
    ) -> None:
        transformers.logging.disable_progress_bar()  # it would garble ours
        files: dict[str, Any] = {"revision": settings.revision, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(source, **files)
        self.has_encoder, self.interrupted = config.is_encoder_decoder, interrupted
        family: Any = transformers.AutoModelForCausalLM
        if self.has_encoder:
            family = transformers.AutoModelForSeq2SeqLM
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **files)
        self.network = family.from_pretrained(source, dtype=settings.dtype, **files)
        self.network.to(settings.device)
        own = self.network.generation_config
        ends = own.eos_token_id if isinstance(own.eos_token_id, list) else [own.eos_token_id]
        self.ends = sorted({self.tokenizer.eos_token_id, *ends} - {None})
        # The checkpoint's own sampling settings and penalties are left behind.
        self.network.generation_config = transformers.GenerationConfig(
            eos_token_id=self.ends or None,
            pad_token_id=self.ends[0] if self.ends else 0,
            bos_token_id=own.bos_token_id,
            decoder_start_token_id=own.decoder_start_token_id,
        )
        self.context = getattr(config.get_text_config(), "max_position_embeddings", math.inf)
        layers = [] if self.has_encoder else self._attention_layers()
        self.is_recurrent = not (self.has_encoder or layers)
        # A tree's mask replaces the model's own, so it suits only texts within any sliding window.
        windows = [getattr(layer, "sliding_window", math.inf) for layer in layers]
        self.deepest_tree = min(windows) if layers and self.network.is_backend_compatible() else 0
        # The hub's cache names a model's folder after its commit.
        cached = transformers.utils.cached_file(source, "config.json", revision=settings.revision)
        self.version = f"{settings.local} {Path(str(cached)).parent.name}"

    @torch.inference_mode()
    def _attention_layers(self) -> list[Any]:
        """Empty if it has other state, such as Mamba's, which padding or resuming can corrupt."""
        inputs = padded([(0, 0)], self.network.device)
        cache = self.network(input_ids=inputs["input_ids"], use_cache=True).get("cache")
        layers = list(getattr(cache, "layers", ()))
        return layers if set(map(type, layers)) <= {DynamicLayer, DynamicSlidingWindowLayer} else []

    @torch.inference_mode()
    def answer(self, requests: Requests) -> dict[Call, Reply | Failure]:
        """The outcomes of the calls; fewer if the run is interrupted."""
        outcomes: dict[Call, Reply | Failure] = {}
        groups: defaultdict[tuple[int, int], dict[Call, _Prompt]] = defaultdict(dict)
        to_score: dict[Call, Spellings] = {}
        for call, request in requests.items():
            if isinstance(prompt := self._prompt(call), Failure):
                outcomes[call] = prompt
            elif "score" not in request:
                groups[request["max_tokens"], len(prompt.tokens) * self.is_recurrent][call] = prompt
            elif isinstance(spellings := self._spellings(prompt, request["score"]), Failure):
                outcomes[call] = spellings
            else:
                to_score[call] = spellings
        chances = self._chances([pair for spellings in to_score.values() for pair in spellings])
        for call, spellings in to_score.items():
            if spellings.keys() <= chances.keys():
                outcomes[call] = self._score(spellings, chances)
        try:
            for (limit, _), prompts in groups.items():
                replies = self._sample(
                    {c: requests[c] for c in prompts}, [*prompts.values()], limit
                )
                outcomes |= zip(prompts, replies, strict=True)
        except InterruptedError:
            pass
        return {call: outcomes[call] for call in requests if call in outcomes}

    def _prompt(self, call: Call) -> _Prompt | Failure:
        messages = call.request["messages"]
        text = "\n\n".join(message["content"] for message in messages)
        if control := [token for token in self.tokenizer.all_special_tokens if token in text]:
            return Failure(f"The prompt holds the model's control token {control[0]}. Reword it.")
        opened = None
        if self.tokenizer.chat_template:
            try:
                text = self.tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, tokenize=False
                )
            except TemplateError as error:
                return Failure(f"The chat template says: {error}. Try system_role = false.")
            opened = _OPEN_THOUGHT.search(text)
        elif not self.has_encoder:
            text += "\n\n"
        if opened and ("score" in call.request or "choose" in call.request):
            kind = call.elicitation.kind
            return Failure(f"It thinks before it answers. Drop it, or {kind!r}.", fatal=True)
        tokens = self._encode(text)
        if len(tokens) + call.reply_tokens > self.context:
            return Failure(f"Prompt and reply exceed {self.context} tokens. Lower max_tokens.")
        return _Prompt(text, tokens, opened[0] if opened else "")

    def _encode(self, text: str) -> Tokens:
        special = not self.tokenizer.chat_template
        return tuple(self.tokenizer.encode(text, add_special_tokens=special, verbose=False))

    def _in_context(self, prompt: _Prompt, text: str) -> tuple[Tokens, Tokens]:
        """The tokens of the prompt and of the text that follows it, when they are spelled as one.

        Alone, SentencePiece spells "4" with a leading space, which no model writes after a newline.
        """
        if self.has_encoder:
            return prompt.tokens, tuple(self.tokenizer.encode(text, add_special_tokens=False))
        whole = self._encode(prompt.text + text)
        end = sum(takewhile(bool, map(eq, prompt.tokens, whole)))  # the tokens that they share
        if end < len(prompt.tokens):  # the prompt's last characters are spelled another way now
            before = self.tokenizer.decode(prompt.tokens)
            while end < len(whole) and before.startswith(self.tokenizer.decode(whole[: end + 1])):
                end += 1
        return whole[:end], whole[end:]

    def _sample(self, requests: Requests, prompts: list[_Prompt], limit: int) -> list[Reply]:
        tokens = [prompt.tokens for prompt in prompts]
        inputs = padded(tokens, self.network.device, left=not self.has_encoder)
        width = inputs["input_ids"].shape[1]
        choices = [
            [
                (*self._in_context(prompt, json.dumps({"answer": label}))[1], *self.ends[:1])
                for label in request.get("choose", ())
            ]
            for request, prompt in zip(requests.values(), prompts, strict=True)
        ]
        # Reading the prompt is most of the work of a short reply, and a cell's repeats share it.
        can_resume = not (self.has_encoder or self.is_recurrent) and min(map(len, tokens)) > 1
        if can_resume and len(set(tokens)) < len(tokens):
            inputs["cache"] = read_once(self.network, [t[:-1] for t in tokens])
        written = self.network.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=min(limit, self.context - width),
            logits_processor=[_SeededDraws(requests, choices, self.interrupted)],
        )
        replies = []
        rows = written[:, 1 if self.has_encoder else width :].tolist()
        for prompt, row in zip(prompts, rows, strict=True):
            end = next((n for n, token in enumerate(row) if token in self.ends), None)
            text = prompt.opened + self.tokenizer.decode(row[:end], skip_special_tokens=True)
            replies.append(Reply(text, "length" if end is None else "stop", version=self.version))
        return replies

    def _spellings(self, prompt: _Prompt, strings: list[str]) -> Spellings | Failure:
        # Directly after a tag such as [/INST], a model may write a space first.
        spaces = [""] if self.has_encoder or prompt.text[-1].isspace() else ["", " "]
        spellings: Spellings = {}
        for string in strings:
            for spelled in (self._in_context(prompt, space + string) for space in spaces):
                if not spelled[1] or spellings.setdefault(spelled, string) != string:
                    return Failure(
                        'The model cannot spell the options apart. Use labels = "numbers".'
                    )
        return spellings

    def _chances(self, pairs: list[tuple[Tokens, Tokens]]) -> Chances:
        """P(ending | prompt) for each pair; for fewer if the run is interrupted."""
        endings: defaultdict[Tokens, list[Tokens]] = defaultdict(list)
        for prompt, ending in dict.fromkeys(pairs):
            endings[prompt].append(ending)
        if self.has_encoder:
            passes = chances_by_encoder(self.network, endings)
        elif all(len(prompt + ending) <= self.deepest_tree for prompt, ending in pairs):
            passes = chances_by_tree(self.network, endings)
        else:
            passes = chances_by_row(self.network, endings, resume=not self.is_recurrent)
        chances: Chances = {}
        while not self.interrupted() and (found := next(passes, None)):
            chances |= found
        return chances

    def _score(self, spellings: Spellings, chances: Chances) -> Reply:
        """The chance that the reply begins with each string, and not with a longer one of them."""
        totals: dict[str, float] = dict.fromkeys(spellings.values(), 0)
        own: Chances = {}
        for prompt, ending in sorted(spellings, key=lambda pair: -len(pair[1])):
            longer = sum(
                p for (c, e), p in own.items() if (c, e[: len(ending)]) == (prompt, ending)
            )
            own[prompt, ending] = chances[prompt, ending] - longer  # so "10" does not count for "1"
            totals[spellings[prompt, ending]] += own[prompt, ending]
        logprobs = [(string, math.log(chance)) for string, chance in totals.items() if chance > 0]
        return Reply("", logprobs=logprobs, version=self.version)
