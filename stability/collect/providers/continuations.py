"""The chance that a local model continues a prompt with given tokens, for many prompts at once.

The three functions agree to rounding error. They differ in the models that they suit, and in how
much they avoid reading twice.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

import torch

type Tokens = tuple[int, ...]
type Endings = Mapping[Tokens, Sequence[Tokens]]  # what may follow each prompt
type Chances = dict[tuple[Tokens, Tokens], float]  # by prompt and ending

# Enough rows for matrix products to run at full speed, and few enough for attention to stay cheap.
TOKENS_PER_PASS = 768


def chances_by_tree(network: Any, endings: Endings) -> Iterator[Chances]:
    """For a decoder that takes any attention mask. A beginning that prompts share is read once.

    The texts form a tree of tokens, which goes in as one row. Each token sees only its ancestors,
    and its position is its depth.
    """
    tree, paths = _Tree(), {}
    for count, prompt in enumerate(sorted(endings), 1):
        for ending in endings[prompt]:
            paths[prompt, ending] = tree.add(prompt + ending[:-1])[-len(ending) :]
        if len(tree.nodes) - len(prompt) >= TOKENS_PER_PASS or count == len(endings):
            wanted = sorted({node for path in paths.values() for node in path})
            keep = torch.tensor(wanted, device=network.device)
            output = network(**tree.inputs(network), logits_to_keep=keep, use_cache=False)
            logits = output.logits[0]
            yield {
                (own, ending): _chance(logits[[wanted.index(node) for node in path]], ending)
                for (own, ending), path in paths.items()
            }
            tree, paths = _Tree(), {}


def chances_by_encoder(network: Any, endings: Endings) -> Iterator[Chances]:
    """For an encoder and decoder. A prompt is encoded once, with others of about its length."""
    start = network.generation_config.decoder_start_token_id
    for prompts in _of_like_length(endings):
        inputs = padded(prompts, network.device)
        encoded, cache = network.get_encoder()(**inputs), None
        chances: Chances = {}
        # Each pass takes one stem of every prompt.
        for stems in zip_longest(*(_stems(endings[prompt]) for prompt in prompts), fillvalue=()):
            written = padded([(start, *stem) for stem in stems], network.device)["input_ids"]
            output = network(
                encoder_outputs=encoded,
                attention_mask=inputs["attention_mask"],
                decoder_input_ids=written,
                cache=cache,
                use_cache=True,
            )
            cache = output.cache  # it keeps the prompts' keys and values for the next pass
            cache.self_attention_cache.crop(-written.shape[1])
            for prompt, stem, logits in zip(prompts, stems, output.logits, strict=True):
                chances |= _along(prompt, stem, endings[prompt], logits)
        yield chances


def chances_by_row(network: Any, endings: Endings, *, resume: bool) -> Iterator[Chances]:
    """For any decoder. With `resume`, a prompt's stems go on from one cached reading of it."""
    for prompt, own in endings.items():
        stems, unread, inputs = _stems(own), prompt, {}
        if resume and len(stems) > 1 and len(prompt) > 1:
            inputs["cache"] = read_once(network, [prompt[:-1]] * len(stems))
            unread = prompt[-1:]
        # Padding on the right cannot affect earlier tokens.
        rows = padded([unread + stem for stem in stems], network.device)["input_ids"]
        longest = max(map(len, own))
        output = network(input_ids=rows, logits_to_keep=longest, **inputs)
        for stem, logits in zip(stems, output.logits[:, -longest:], strict=True):
            yield _along(prompt, stem, own, logits)


def read_once(network: Any, prompts: Sequence[Tokens]) -> Any:
    """The attention cache after these prompts, each distinct one being read only once."""
    distinct = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
    inputs = padded(distinct, network.device, left=True)
    positions = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
    cache = network(**inputs, position_ids=positions, use_cache=True, logits_to_keep=1).cache
    cache.reorder_cache(torch.tensor([distinct[p] for p in prompts], device=network.device))
    return cache


def padded(rows: Iterable[Tokens], device: Any, *, left: bool = False) -> dict[str, Any]:
    rows = list(rows)
    width = max(map(len, rows))

    def pad(row: Tokens) -> Tokens:
        return (0,) * (width - len(row)) + row if left else row + (0,) * (width - len(row))

    return {
        "input_ids": torch.tensor([pad(row) for row in rows], device=device),
        "attention_mask": torch.tensor([pad((1,) * len(row)) for row in rows], device=device),
    }


class _Tree:
    def __init__(self) -> None:
        self.nodes: dict[tuple[int, int], int] = {}  # numbered as added, by parent and token

    def add(self, tokens: Tokens) -> list[int]:
        """The node of each token."""
        path = [-1]
        for token in tokens:
            path.append(self.nodes.setdefault((path[-1], token), len(self.nodes)))
        return path[1:]

    def inputs(self, network: Any) -> dict[str, torch.Tensor]:
        sees = torch.eye(len(self.nodes), dtype=torch.bool)
        for (parent, _), node in self.nodes.items():
            if parent >= 0:
                sees[node] |= sees[parent]
        mask = torch.zeros_like(sees, dtype=network.dtype)
        inputs = {
            "input_ids": torch.tensor([token for _, token in self.nodes]),
            "position_ids": sees.sum(1) - 1,
            "attention_mask": mask.masked_fill_(~sees, torch.finfo(network.dtype).min)[None],
        }
        return {name: values[None].to(network.device) for name, values in inputs.items()}


def _of_like_length(prompts: Iterable[Tokens]) -> Iterator[list[Tokens]]:
    group: list[Tokens] = []
    for prompt in sorted(prompts, key=len):
        if group and (len(group) + 1) * len(prompt) > TOKENS_PER_PASS:
            yield group
            group = []
        group.append(prompt)
    if group:
        yield group


def _stems(endings: Sequence[Tokens]) -> list[Tokens]:
    """The fewest texts to read so that every token of every ending is predicted on the way."""
    stems: list[Tokens] = []
    for ending in sorted(endings, key=len, reverse=True):
        if not any(_is_along(ending, stem) for stem in stems):
            stems.append(ending[:-1])
    return stems


def _is_along(ending: Tokens, stem: Tokens) -> bool:
    return stem[: len(ending) - 1] == ending[:-1]


def _along(prompt: Tokens, stem: Tokens, endings: Sequence[Tokens], logits: Any) -> Chances:
    return {(prompt, e): _chance(logits[: len(e)], e) for e in endings if _is_along(e, stem)}


def _chance(logits: torch.Tensor, ending: Tokens) -> float:
    steps = logits.cpu().double().log_softmax(-1)
    return math.exp(steps[range(len(ending)), list(ending)].sum())
