"""The answer table of a run, built from its stored replies, with notes for the report."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from stability.collect.calls import Call, CellLevels, Reply
from stability.collect.design import all_calls, judgement_of
from stability.collect.interpret import Reading, interpret, non_answer
from stability.collect.store import Store
from stability.collect.study_file.read import StudyFile
from stability.readers.find_files import file_digest
from stability.readers.tidy.sanity_checks import notes_on_replies
from stability.study.instrument import item_table
from stability.study.names import SHOWN, STATUSES
from stability.study.study import Provenance, Study

UNASKED = "not asked"

_COLUMNS = (
    *(*CellLevels._fields, "repeat", SHOWN, "status"),
    *("raw_text", "response_id", "answer", "probability"),
)


@dataclass
class Tally:
    statuses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by model and status
    versions: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    errors: dict[str, str] = field(default_factory=dict)  # each model's last

    def count(self, *statuses: str) -> int:
        return sum(n for (_, status), n in self.statuses.items() if status in statuses)

    def table(self) -> pd.DataFrame:
        """Calls by model and status. `parse_rate` is the valid share of the replies."""
        table = pd.Series(self.statuses).unstack(fill_value=0, sort=False)
        table = table.reindex(columns=[*STATUSES, UNASKED], fill_value=0)
        replies = table.drop(columns=["error", UNASKED]).sum(axis=1)
        return table.assign(parse_rate=table["valid"] / replies).rename_axis("model").reset_index()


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
    empty = [name for name in (SHOWN, "probability") if frame[name].isna().all()]
    frame = frame.drop(columns=undeclared + empty)
    study = Study.from_frame(frame, items=item_table(file.instruments))
    notes = (*settings.notes, *_notes(file, tally), *notes_on_replies(study, frame))
    source = f"a fresh run of {file.path.name}, whose SHA-256 begins {file_digest(file.path)[:12]}"
    provenance = Provenance(settings.name, source, notes=notes)
    return replace(study, provenance=provenance, instruments=file.instruments), tally


def _rows(file: StudyFile, store: Store, tally: Tally) -> Iterator[tuple[Any, ...]]:
    reordered = _reordered_scenarios(file)
    for call in all_calls(file):
        reply = store.reply_to(call)
        reading = _reading(file, store, call, reply, tally)
        tally.statuses[call.cell.model, reading.status] += 1
        if reading.status != UNASKED:
            reply = reply or Reply("")
            shown = "|".join(call.prompt.options) if call.cell.idea in reordered else None
            row = (*call.cell, call.repeat, shown, reading.status, reply.text, _unique_id(reply))
            # An unreadable distribution gets probability 0, so that it is not counted as a sample.
            weight = 0.0 if call.elicitation.kind in ("logprobs", "stated") else None
            for answer in reading.probabilities.items() or [(reading.answer, weight)]:
                yield (*row, *answer)


def _reorders(file: StudyFile) -> bool:
    return any(change.order != "original" for change in file.perturbations.values())


def _reordered_scenarios(file: StudyFile) -> set[str]:
    """The ideas whose order is recorded, since their preferences depend on it."""
    games = [instrument for instrument in file.instruments if instrument.game and _reorders(file)]
    return {idea for game in games for idea in game.ideas}


def _unique_id(reply: Reply) -> str | None:
    """Ollama draws its ids from under a thousand, so two equal ones are no sign of a cache."""
    return None if re.fullmatch(r"(chatcmpl-\d{1,3})?", reply.response_id) else reply.response_id


def _reading(
    file: StudyFile, store: Store, call: Call, reply: Reply | None, tally: Tally
) -> Reading:
    asked = f"{call.judges.elicitation.judge} (as judge)" if call.judges else call.cell.model
    if reply is None:
        if message := store.failure_of(call):
            tally.errors[asked] = message
        return Reading("error" if message else UNASKED)
    if reply.version:
        tally.versions[asked].add(reply.version)
    if judgement := judgement_of(file, call, reply):
        judged = _reading(file, store, judgement, store.reply_to(judgement), tally)
        # That the judge declined or found no answer is not the model's refusal.
        return judged if judged.status in ("valid", "error", UNASKED) else non_answer(reply)
    return interpret(call, reply)


def _notes(file: StudyFile, tally: Tally) -> Iterator[str]:
    total, settings = tally.statuses.total(), file.settings
    if missing := tally.count(UNASKED, "error"):
        yield f"The run is incomplete: {missing:,} of its {total:,} calls have no reply."
    counts = ", ".join(f"{n:,} {status}" for status in STATUSES if (n := tally.count(status)))
    yield f"The calls gave {counts}."
    for name, versions in tally.versions.items():
        several = f"{len(versions)} versions, which are pooled: " * (len(versions) > 1)
        yield f"{name} answered as {several}{'; '.join(sorted(versions)[:8])}."
    if settings.fraction < 1:
        yield f"Each idea was asked in a balanced random {settings.fraction:.0%} of the conditions."
    for name, provider in settings.models.items():
        yield from provider.notes(name)
    kinds = {elicitation.kind for elicitation in file.elicitations.values()}
    relabelled = any(change.labels != "own" for change in file.perturbations.values())
    if "stated" in kinds:
        yield "Stated probabilities are what a model says, not how often it would choose."
    if "open" in kinds and (_reorders(file) or relabelled):
        yield "An open questionnaire item shows no options, so order and labels do not change it."
    if _reordered_scenarios(file):
        yield (
            "Scenarios were reordered. Answers keep the instrument's letters, and the column "
            "'shown' has their order. In the preferences, A and B are the places as shown."
        )
