"""Sampling from a loaded Hugging Face model, and scoring options with it. Needs PyTorch.

The decoding loop is our own because `generate` would read a prompt again for each repeat, and
draw from one random stream that a resumed run would start again.
"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from stability.collect.calls import Call, Failure, Reply
from stability.collect.providers.huggingface import HuggingFaceModel

type Tokens = tuple[int, ...]

LOADING_ERRORS = (OSError, ValueError, RuntimeError, AssertionError)  # torch asserts for CUDA


class Continuations:
    """`logprobs` is (row, vocabulary), for each row's next token."""

    logprobs: torch.Tensor

    def __init__(self, network: Any, prompts: Sequence[Tokens]) -> None:
        self._network, self._cache = network, None
        distinct = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
        width = max(map(len, distinct))
        tokens = self._tensor([(0,) * (width - len(p)) + p for p in distinct])
        self._mask = self._tensor([[0] * (width - len(p)) + [1] * len(p) for p in distinct])
        self._encoded = None
        if network.config.is_encoder_decoder:
            # Encoders count positions from the left edge, so their padding goes on the right.
            tokens = self._tensor([p + (0,) * (width - len(p)) for p in distinct])
            self._mask = self._mask.flip(1)
            self._encoded = network.get_encoder()(input_ids=tokens, attention_mask=self._mask)[0]
            start = network.generation_config.decoder_start_token_id
            tokens = self._tensor([[start]] * len(distinct))
        self._forward(tokens)
        self._select([distinct[prompt] for prompt in prompts])

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> None:
        """Keep these rows, which may repeat, and add one token to each."""
        self._select(rows)
        if self._encoded is None:
            self._mask = torch.nn.functional.pad(self._mask, (0, 1), value=1)
        self._forward(self._tensor(tokens)[:, None])

    def _select(self, rows: Sequence[int]) -> None:
        if list(rows) == list(range(len(self._mask))):
            return
        index = self._tensor(rows)
        self._cache.reorder_cache(index)  # type: ignore[attr-defined]
        self._mask, self.logprobs = self._mask[index], self.logprobs[index.cpu()]
        if self._encoded is not None:
            self._encoded = self._encoded[index]

    def _forward(self, tokens: torch.Tensor) -> None:
        inputs: dict[str, Any]
        if self._encoded is None:
            positions = (self._mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            inputs = {"input_ids": tokens, "position_ids": positions, "logits_to_keep": 1}
        else:
            inputs = {"decoder_input_ids": tokens, "encoder_outputs": (self._encoded,)}
        output = self._network(
            **inputs, attention_mask=self._mask, cache=self._cache, use_cache=True
        )
        self._cache = output.cache
        self.logprobs = output.logits[:, -1].cpu().double().log_softmax(-1)

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._network.device)


def draw_token(logprobs: torch.Tensor, temperature: float, uniform: float) -> int:
    """Sample from the whole vocabulary, by inverting its distribution function."""
    if temperature == 0:
        return int(logprobs.argmax())
    cumulative = (logprobs / temperature).softmax(-1).cumsum(-1)
    return int(torch.searchsorted(cumulative, (1 - uniform) * cumulative[-1]))


class LoadedModel:
    def __init__(self, source: str, settings: HuggingFaceModel) -> None:
        transformers.logging.disable_progress_bar()  # it would garble ours
        files: dict[str, Any] = {"revision": settings.revision, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(source, **files)
        family: Any = transformers.AutoModelForCausalLM
        if config.is_encoder_decoder:
            family = transformers.AutoModelForSeq2SeqLM
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source, **files)
        self.network = family.from_pretrained(source, dtype=settings.dtype, **files)
        self.network.to(settings.device)
        ends = self.network.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self.context = getattr(config.get_text_config(), "max_position_embeddings", math.inf)
        # The hub's cache names a model's folder after its commit.
        cached = transformers.utils.cached_file(source, "config.json", revision=settings.revision)
        self.version = f"{settings.local} {Path(str(cached)).parent.name}"

    @torch.inference_mode()
    def answer(self, calls: Sequence[Call]) -> list[tuple[Call, Reply | Failure]]:
        prompts = {call: self._prompt(call) for call in calls}
        outcomes: list[tuple[Call, Reply | Failure]]
        outcomes = [(call, p) for call, p in prompts.items() if isinstance(p, Failure)]
        for scored, method in ((True, self._score), (False, self._sample)):
            chosen = {
                call: prompt
                for call, prompt in prompts.items()
                if isinstance(prompt, tuple) and ("score" in call.request) == scored
            }
            if chosen:
                texts = Continuations(self.network, list(chosen.values()))
                outcomes += zip(chosen, method(list(chosen), texts), strict=True)
        return outcomes

    def _prompt(self, call: Call) -> Tokens | Failure:
        messages = call.request["messages"]
        text = "\n\n".join(message["content"] for message in messages)
        if control := [token for token in self.tokenizer.all_special_tokens if token in text]:
            return Failure(f"The prompt holds the model's control token {control[0]}. Reword it.")
        templated = bool(self.tokenizer.chat_template)
        if templated:
            try:
                text = self.tokenizer.apply_chat_template(
                    messages, add_generation_prompt=True, tokenize=False
                )
            except TemplateError as error:
                return Failure(f"The chat template says: {error}. Try system_role = false.")
        elif not self.network.config.is_encoder_decoder:
            text += "\n\n"
        tokens = self.tokenizer.encode(text, add_special_tokens=not templated, verbose=False)
        if len(tokens) + call.reply_tokens > self.context:
            return Failure(f"Prompt and reply exceed {self.context} tokens. Lower max_tokens.")
        return tuple(tokens)

    def _sample(self, calls: list[Call], texts: Continuations) -> Iterator[Reply]:
        """Each call has its own random stream, whatever batch it is in."""
        chances = [Random(call.key) for call in calls]
        written: list[list[int]] = [[] for _ in calls]
        going = list(range(len(calls)))
        while going:
            rows = []
            for row, n in enumerate(going):
                temperature = calls[n].request["temperature"]
                written[n].append(draw_token(texts.logprobs[row], temperature, chances[n].random()))
                if written[n][-1] not in self.ends and len(written[n]) < calls[n].reply_tokens:
                    rows.append(row)
            if going := [going[row] for row in rows]:
                texts.extend(rows, [written[n][-1] for n in going])
        for tokens in written:
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
            yield Reply(text, "stop" if tokens[-1] in self.ends else "length", version=self.version)

    def _score(self, calls: list[Call], texts: Continuations) -> Iterator[Reply | Failure]:
        """The chance that the reply begins with each string, and not with a longer one of them."""
        spelled = [
            {
                s: tuple(self.tokenizer.encode(s, add_special_tokens=False))
                for s in c.request["score"]
            }
            for c in calls
        ]
        chances = _prefix_probabilities([set(strings.values()) for strings in spelled], texts)
        for strings, chance in zip(spelled, chances, strict=True):
            if len(set(strings.values()) - {()}) < len(strings):
                yield Failure('The model cannot spell the options apart. Use labels = "numbers".')
                continue
            own: dict[Tokens, float] = {}
            for tokens in sorted(strings.values(), key=len, reverse=True):  # "10" before "1"
                longer = sum(p for other, p in own.items() if other[: len(tokens)] == tokens)
                own[tokens] = chance[tokens] - longer
            logprobs = [
                (s, math.log(own[tokens])) for s, tokens in strings.items() if own[tokens] > 0
            ]
            yield Reply("", logprobs=logprobs, version=self.version)


def _prefix_probabilities(
    wanted: list[set[Tokens]], texts: Continuations
) -> list[dict[Tokens, float]]:
    """For each row, the chance of every beginning of its sequences. Shared ones run once."""
    chances: list[dict[Tokens, float]] = [{(): 1.0} for _ in wanted]
    frontier: list[tuple[int, Tokens]] = [(n, ()) for n in range(len(wanted))]
    while frontier:
        branches = {}
        for row, (n, begun) in enumerate(frontier):
            for tokens in sorted(wanted[n]):
                if len(tokens) > len(begun) and tokens[: len(begun)] == begun:
                    step = tokens[: len(begun) + 1]
                    chances[n][step] = chances[n][begun] * math.exp(texts.logprobs[row, step[-1]])
                    if step != tokens:
                        branches[n, step] = row
        if frontier := list(branches):
            texts.extend(list(branches.values()), [step[-1] for _, step in frontier])
    return chances
