"""Sampling from a loaded Hugging Face model, and scoring options with it. Needs PyTorch."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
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
from stability.collect.providers.huggingface import HuggingFaceModel

type Tokens = tuple[int, ...]
type Requests = dict[Call, dict[str, Any]]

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
        self.is_recurrent = not (self.has_encoder or self._has_only_attention())
        # The hub's cache names a model's folder after its commit.
        cached = transformers.utils.cached_file(source, "config.json", revision=settings.revision)
        self.version = f"{settings.local} {Path(str(cached)).parent.name}"

    @torch.inference_mode()
    def _has_only_attention(self) -> bool:
        """Any other state, such as Mamba's, can be corrupted by padding or by resuming from it."""
        cache = self.network(input_ids=self._tensor([[0, 0]]), use_cache=True).get("cache")
        kinds = {type(layer) for layer in getattr(cache, "layers", ())}
        return bool(kinds) and kinds <= {DynamicLayer, DynamicSlidingWindowLayer}

    @torch.inference_mode()
    def answer(self, requests: Requests) -> dict[Call, Reply | Failure]:
        """The outcomes of the calls; fewer if the run is interrupted."""
        outcomes: dict[Call, Reply | Failure] = {}
        groups: defaultdict[tuple[int, int], dict[Call, _Prompt]] = defaultdict(dict)
        for call, request in requests.items():
            if self.interrupted():
                break
            if isinstance(prompt := self._prompt(call), Failure):
                outcomes[call] = prompt
            elif "score" in request:
                outcomes[call] = self._score(prompt, request["score"])
            else:
                groups[request["max_tokens"], len(prompt.tokens) * self.is_recurrent][call] = prompt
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
        inputs = self._padded(tokens, left=not self.has_encoder)
        width = inputs["input_ids"].shape[1]
        choices = [
            [
                (*self._in_context(prompt, json.dumps({"answer": label}))[1], *self.ends[:1])
                for label in request.get("choose", ())
            ]
            for request, prompt in zip(requests.values(), prompts, strict=True)
        ]
        if len(set(tokens)) < len(tokens) and (cache := self._read_once([t[:-1] for t in tokens])):
            inputs["cache"] = cache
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

    def _read_once(self, prompts: Sequence[Tokens]) -> Any:
        """The attention cache after these prompts, each distinct one being read only once.

        Reading the prompt is most of the work of a short reply, and a cell's repeats share it.
        None for a model that has no such cache.
        """
        if self.has_encoder or self.is_recurrent or not all(prompts):
            return None
        distinct = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
        inputs = self._padded(distinct, left=True)
        positions = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
        output = self.network(**inputs, position_ids=positions, use_cache=True, logits_to_keep=1)
        output.cache.reorder_cache(self._tensor([distinct[prompt] for prompt in prompts]))
        return output.cache

    def _score(self, prompt: _Prompt, strings: list[str]) -> Reply | Failure:
        """The chance that the reply begins with each string, and not with a longer one of them."""
        # Directly after a tag such as [/INST], a model may write a space first.
        spaces = [""] if self.has_encoder or prompt.text[-1].isspace() else ["", " "]
        owners: dict[tuple[Tokens, Tokens], str] = {}
        for string in strings:
            for spelled in (self._in_context(prompt, space + string) for space in spaces):
                if not spelled[1] or owners.setdefault(spelled, string) != string:
                    return Failure(
                        'The model cannot spell the options apart. Use labels = "numbers".'
                    )
        chances: dict[str, float] = dict.fromkeys(strings, 0)
        for context in {context for context, _ in owners}:
            endings = sorted((e for c, e in owners if c == context), key=len, reverse=True)
            own: dict[Tokens, float] = {}
            for ending, chance in zip(endings, self._chances(context, endings), strict=True):
                longer = sum(p for other, p in own.items() if other[: len(ending)] == ending)
                own[ending] = chance - longer  # so "10" does not count for "1"
                chances[owners[context, ending]] += own[ending]
        logprobs = [(string, math.log(chance)) for string, chance in chances.items() if chance > 0]
        return Reply("", logprobs=logprobs, version=self.version)

    def _chances(self, context: Tokens, endings: list[Tokens]) -> list[float]:
        """P(ending | context) for each. Padding on the right cannot affect earlier tokens."""
        stems = list(dict.fromkeys(ending[:-1] for ending in endings))
        longest = max(map(len, endings))
        if self.has_encoder:
            start = self.network.generation_config.decoder_start_token_id
            encoded = self.network.get_encoder()(input_ids=self._tensor([context]))[0]
            inputs = {
                "encoder_outputs": (encoded.expand(len(stems), -1, -1),),
                "decoder_input_ids": self._padded([(start, *s) for s in stems])["input_ids"],
            }
        else:
            cache = self._read_once([context[:-1]] * len(stems)) if len(stems) > 1 else None
            unread = context if cache is None else context[-1:]
            inputs = {"input_ids": self._padded([unread + s for s in stems])["input_ids"]}
            inputs |= {"logits_to_keep": longest} | ({"cache": cache} if cache else {})
        logits = self.network(**inputs).logits[:, -longest:]
        chances = []
        for ending in endings:
            steps = logits[stems.index(ending[:-1]), : len(ending)].cpu().double().log_softmax(-1)
            chances.append(math.exp(steps[range(len(ending)), list(ending)].sum()))
        return chances

    def _padded(self, rows: Iterable[Tokens], *, left: bool = False) -> dict[str, Any]:
        rows = list(rows)
        width = max(map(len, rows))

        def pad(row: Tokens) -> Tokens:
            return (0,) * (width - len(row)) + row if left else row + (0,) * (width - len(row))

        return {
            "input_ids": self._tensor([pad(row) for row in rows]),
            "attention_mask": self._tensor([pad((1,) * len(row)) for row in rows]),
        }

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self.network.device)
