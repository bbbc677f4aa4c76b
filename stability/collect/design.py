"""The calls that a study file asks for. They are generated as needed, so memory stays flat."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from random import Random

from stability._files import naming_file
from stability.collect.calls import Call, CellLevels, Provider, Reply
from stability.collect.fractional_design import balanced_fraction
from stability.collect.prompts.build import Prompt, judging, question, with_persona
from stability.collect.study_file.read import StudyFile
from stability.collect.study_file.tables import Elicitation
from stability.parsing.reply import FILTERED, without_thinking

JUDGEMENT = Elicitation(kind="closed", temperature=0)


def calls_to(file: StudyFile, name: str) -> Iterator[Call]:
    """One model's calls, with a cell's repeats next to each other."""
    model: Provider = file.settings.models[name]
    for levels, asked in _questions(file):
        cell = CellLevels(name, *levels)
        elicitation = file.elicitations[cell.elicitation]
        prompt = with_persona(asked, file.profiles[cell.profile])
        with naming_file(f"{file.path.name}: models.{name}, {cell.idea}, {cell.perturbation}"):
            request = model.request(prompt, elicitation, file.settings.seed)
        repeats = 1 if elicitation.kind == "logprobs" else file.settings.repeats
        for repeat in range(1, repeats + 1):
            yield Call(cell, repeat, model, elicitation, prompt, asked, request)


def all_calls(file: StudyFile) -> Iterator[Call]:
    for name in file.settings.models:
        yield from calls_to(file, name)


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


def _questions(file: StudyFile) -> Iterator[tuple[tuple[str, str, str, str], Prompt]]:
    """Each instrument draws its own fraction, so adding one leaves the others' cells alone."""
    facets = [list(file.perturbations), list(file.profiles), list(file.elicitations)]
    for instrument in file.instruments:
        chance = Random(json.dumps([file.settings.seed, instrument.name]))
        sizes, ideas = list(map(len, facets)), list(instrument.texts)
        fractions = balanced_fraction(sizes, len(ideas), file.settings.fraction, chance)
        for idea, conditions in zip(ideas, fractions, strict=True):
            asking = cache(partial(question, file, instrument, idea))
            for condition in conditions.tolist():
                perturbation, profile, how = (f[n] for f, n in zip(facets, condition, strict=True))
                with naming_file(f"{file.path.name}: {instrument.name}, {perturbation}"):
                    prompt = asking(perturbation, how)
                yield (idea, perturbation, profile, how), prompt
