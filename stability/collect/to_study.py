"""The answer table of a run, built from its stored replies."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pandas as pd

from stability.collect.calls import Call, CellLevels, Item, Reply
from stability.collect.design.crossed import all_calls, judgement_of
from stability.collect.interpret import Reading, non_answer, readings_of
from stability.collect.run_notes import UNASKED, Tally, notes_on_run
from stability.collect.store import Store
from stability.collect.study_file.read import StudyFile
from stability.parsing.reply import CUT_OFF
from stability.parsing.shown_options import Shown
from stability.readers.find_files import file_digest
from stability.readers.tidy.sanity_checks import notes_on_replies
from stability.study.instrument import item_table
from stability.study.names import IDEA, MARKERS, SHOWN, TARGET
from stability.study.study import Provenance, Study

_COLUMNS = (
    *(*CellLevels._fields, "repeat", "run", SHOWN, MARKERS, "legend", TARGET),
    *("status", "raw_text", "response_id", "answer", "probability"),
)
_ONLY_IF_USED = ("run", SHOWN, MARKERS, TARGET, "probability")


def tabulate(file: StudyFile, store: Store) -> tuple[Study | None, Tally]:
    """The study, which is None until some reply is valid, and the count of each status."""
    tally = Tally()
    frame = pd.DataFrame(_rows(file, store, tally), columns=_COLUMNS)
    if not tally.count("valid"):
        return None, tally
    settings = file.settings
    declared = {
        "perturbation": settings.perturbations,
        "profile": settings.profiles or settings.demographics,
        "elicitation": settings.elicitations,
    }
    undeclared = [facet for facet, levels in declared.items() if not levels]
    empty = [name for name in _ONLY_IF_USED if frame[name].isna().all()]
    frame = frame.drop(columns=undeclared + empty)
    study = Study.from_frame(frame, items=_item_table(file))
    notes = (*settings.notes, *notes_on_run(file, tally), *notes_on_replies(study, frame))
    source = f"a fresh run of {file.path.name}, whose SHA-256 begins {file_digest(file.path)[:12]}"
    provenance = Provenance(settings.name, source, notes=notes)
    scored = tuple(i for i in file.instruments if i.ideas[0] not in file.choices)
    return replace(study, provenance=provenance, instruments=scored), tally


def _item_table(file: StudyFile) -> pd.DataFrame:
    """An item's own options are letters, which have no order and mean nothing across items."""
    items = item_table(file.instruments)
    own = items[IDEA].isin(list(file.choices))
    items.loc[own, ["ordered", "shared"]] = False
    pairs = zip(items[IDEA], items["options"], strict=True)
    return items.assign(options=[list(file.choices.get(idea, usual)) for idea, usual in pairs])


def _rows(file: StudyFile, store: Store, tally: Tally) -> Iterator[tuple[Any, ...]]:
    instrument_of = {idea: i for i in file.instruments for idea in i.ideas}
    has_runs = any(elicitation.asks_items_together for elicitation in file.elicitations.values())
    reorders = file.reorders
    for call in all_calls(file, store):
        cell, kind, reply = call.cell, call.elicitation.kind, store.reply_to(call)
        readings = _readings(file, store, call, reply, tally)
        if reply is None:
            tally.statuses[cell.model, UNASKED] += len(call.later_ideas)
        reply = reply or Reply("")
        items = call.items or [Item(cell.idea, call.prompt)]
        for (idea, prompt), reading in zip(items, readings, strict=True):
            tally.statuses[cell.model, reading.status] += 1
            if reading.status == UNASKED:
                continue
            instrument, run, shown, markers = instrument_of[idea], None, None, None
            if has_runs:  # an item that is asked alone is a run of its own
                asked = instrument.name if call.elicitation.asks_items_together else idea
                run = f"{asked} / {cell.perturbation} / {cell.elicitation} / {call.repeat}"
            if reorders and (kind != "open" or instrument.game):
                shown, markers = _joined(prompt.options), _joined(prompt.labels)
            row = (
                *(*cell._replace(idea=idea), call.repeat, run, shown, markers),
                *(
                    _legend(prompt.options, prompt.labels, prompt.descriptions, prompt.bounds),
                    file.targets.get(idea),
                ),
                *(reading.status, reading.text or reply.text, _unique_id(reply)),
            )
            # An unreadable distribution gets probability 0, so it is not counted as a sample.
            weight = 0.0 if kind in ("logprobs", "stated") else None
            for answer in reading.probabilities.items() or [(reading.answer, weight)]:
                yield (*row, *answer)


@lru_cache(maxsize=1024)
def _joined(names: tuple[str, ...]) -> str:
    return repr(list(names)) if any("|" in name for name in names) else "|".join(names)


@lru_cache(maxsize=1024)
def _legend(*fields: Any) -> str:
    return Shown(*fields).legend


def _unique_id(reply: Reply) -> str | None:
    """Ollama draws its ids from under a thousand, so two equal ones are no sign of a cache."""
    return None if re.fullmatch(r"(chatcmpl-\d{1,3})?", reply.response_id) else reply.response_id


def _readings(
    file: StudyFile, store: Store, call: Call, reply: Reply | None, tally: Tally
) -> list[Reading]:
    asked = f"{call.judges.elicitation.judge} (as judge)" if call.judges else call.cell.model
    if reply is None:
        if message := store.failure_of(call):
            tally.errors[asked] = message
        return [Reading("error" if message else UNASKED)] * (len(call.items) or 1)
    tally.add_reply(asked, call, reply)
    if judgement := judgement_of(file, call, reply):
        (judged,) = _readings(file, store, judgement, store.reply_to(judgement), tally)
        # That the judge declined or found no answer is not the model's refusal.
        return [judged if judged.status in ("valid", "error", UNASKED) else non_answer(reply)]
    readings = readings_of(call, reply)
    if call.judges and reply.finish_reason in CUT_OFF and readings[0].status != "valid":
        # Version 1 of the store kept such a judgement. A new limit makes it a new call.
        tally.errors[asked] = "Its reply was cut off. Raise its max_tokens."
        return [Reading("error")]
    return readings
