"""Prompts that hold several items: a whole questionnaire, or the turns of a conversation."""

from collections.abc import Sequence
from dataclasses import replace

from stability.collect.prompts.build import Prompt, closing_request, paragraphs
from stability.collect.study_file.tables import Elicitation
from stability.parsing.text import without_thinking


def as_turns(prompts: Sequence[Prompt]) -> list[Prompt]:
    """There is one system message, so an instruction that differs by item moves to its item."""
    if len({prompt.system for prompt in prompts}) == 1:
        return list(prompts)
    return [replace(p, system="", user=paragraphs(p.system, p.user)) for p in prompts]


def with_exchange(asked: Prompt, reply: str) -> tuple[tuple[str, str], ...]:
    """The history for the next turn. An empty reply is left out, since servers reject one."""
    said = (without_thinking(reply) or "").strip()
    return (*asked.history, (asked.user, said)) if said else asked.history


def questionnaire(prompts: Sequence[Prompt], elicitation: Elicitation, labels: str) -> Prompt:
    """The items, numbered from 1, in one prompt."""
    items = as_turns(prompts)
    system = paragraphs(items[0].system, closing_request(items[0], elicitation, labels))
    user = paragraphs(*(f"{number}. {item.user}" for number, item in enumerate(items, start=1)))
    return Prompt(system, user, (), (), item_count=len(items))
