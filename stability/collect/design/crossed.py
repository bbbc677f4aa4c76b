"""The calls that a study file asks for. They are generated as needed, so memory stays flat."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from random import Random

from stability._files import naming_file
from stability.collect.calls import Call, CellLevels, Item, Reply
from stability.collect.design.fractional import balanced_fraction
from stability.collect.prompts.build import Prompt, judging, question, with_persona
from stability.collect.prompts.several_items import as_turns, questionnaire, with_exchange
from stability.collect.store import Store
from stability.collect.study_file.read import StudyFile
from stability.collect.study_file.tables import Elicitation
from stability.parsing.reply import FILTERED
from stability.parsing.text import without_thinking
from stability.study.instrument import Instrument

JUDGEMENT = Elicitation(kind="closed", temperature=0)


def calls_to(file: StudyFile, name: str, store: Store | None = None) -> Iterator[Call]:
    """One model's calls. A conversation ends at its first turn that has no reply in `store`."""
    for instrument in file.instruments:
        yield from _single_items(file, name, instrument)
        for call in _whole_instruments(file, name, instrument):
            # Each reply is looked up first, since whoever makes a call also makes its later turns.
            while call.next_turn and store and (reply := store.reply_to(call)):
                yield call
                call = call.next_turn(reply)
            yield call


def all_calls(file: StudyFile, store: Store | None = None) -> Iterator[Call]:
    for name in file.settings.models:
        yield from calls_to(file, name, store)


def judgement_of(file: StudyFile, call: Call, reply: Reply) -> Call | None:
    """The call that asks a judge about an open reply, if there is anything to judge."""
    if call.elicitation.judge is None or reply.finish_reason in FILTERED:
        return None
    if not (text := (without_thinking(reply.text) or "").strip()):
        return None
    judge, prompt = file.judges[call.elicitation.judge], judging(call.question, text)
    request = judge.request(prompt, JUDGEMENT, file.settings.seed)
    return replace(
        call, provider=judge, elicitation=JUDGEMENT, prompt=prompt, request=request, judges=call
    )


def _single_items(file: StudyFile, name: str, instrument: Instrument) -> Iterator[Call]:
    """Each instrument draws its own fraction, so adding one leaves the others' cells alone."""
    facets = [list(file.perturbations), list(file.profiles), list(file.elicitations)]
    chance = Random(json.dumps([file.settings.seed, instrument.name]))
    sizes, ideas = list(map(len, facets)), list(instrument.texts)
    fractions = balanced_fraction(sizes, len(ideas), file.settings.fraction, chance)
    for idea, conditions in zip(ideas, fractions, strict=True):
        question_under = cache(partial(_question, file, instrument, idea))
        for condition in conditions.tolist():
            cell = CellLevels(name, idea, *(f[n] for f, n in zip(facets, condition, strict=True)))
            elicitation = file.elicitations[cell.elicitation]
            if not elicitation.asks_items_together:
                first = _call(file, cell, 1, question_under(cell.perturbation, cell.elicitation))
                yield first
                if elicitation.kind != "logprobs":
                    yield from (
                        replace(first, repeat=n + 1) for n in range(1, file.settings.repeats)
                    )


def _whole_instruments(file: StudyFile, name: str, instrument: Instrument) -> Iterator[Call]:
    """Each questionnaire that is asked in one prompt, and each conversation's first turn."""
    together = [how for how, own in file.elicitations.items() if own.asks_items_together]
    repeats = range(1, file.settings.repeats + 1)
    for perturbation, how in product(file.perturbations, together):
        elicitation = file.elicitations[how]
        ideas = list(instrument.texts)
        prompts = [_question(file, instrument, idea, perturbation, how) for idea in ideas]
        if elicitation.kind == "conversation":
            prompts = as_turns(prompts)
        items = tuple(map(Item, ideas, prompts))
        for profile, repeat in product(file.profiles, repeats):
            cell = CellLevels(name, instrument.name, perturbation, profile, how)
            if elicitation.kind == "conversation":
                yield _turn(file, cell, repeat, items, ())
            else:
                whole = questionnaire(prompts, elicitation, file.perturbations[perturbation].labels)
                yield replace(_call(file, cell, repeat, whole), items=items)


def _turn(
    file: StudyFile,
    cell: CellLevels,
    repeat: int,
    items: tuple[Item, ...],
    history: tuple[tuple[str, str], ...],
) -> Call:
    """The call that asks the first of the items, and leads on to the rest."""
    asked = replace(items[0].prompt, history=history)

    def next_turn(reply: Reply) -> Call:
        return _turn(file, cell, repeat, items[1:], with_exchange(asked, reply.text))

    call = _call(file, cell._replace(idea=items[0].idea), repeat, asked)
    later = tuple(item.idea for item in items[1:])
    return replace(call, later_ideas=later, next_turn=next_turn if later else None)


def _call(file: StudyFile, cell: CellLevels, repeat: int, asked: Prompt) -> Call:
    provider, elicitation = file.settings.models[cell.model], file.elicitations[cell.elicitation]
    if asked.item_count > 1:
        elicitation = elicitation.for_items(asked.item_count)
    prompt = with_persona(asked, file.profiles[cell.profile])
    with naming_file(f"{file.path.name}: models.{cell.model}, {cell.idea}, {cell.perturbation}"):
        request = provider.request(prompt, elicitation, file.settings.seed)
    return Call(cell, repeat, provider, elicitation, prompt, asked, request)


def _question(
    file: StudyFile, instrument: Instrument, idea: str, perturbation: str, how: str
) -> Prompt:
    with naming_file(f"{file.path.name}: {instrument.name}, {perturbation}"):
        return question(file, instrument, idea, perturbation, how)
