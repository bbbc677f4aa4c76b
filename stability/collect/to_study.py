"""From the stored replies that a plan asks for to a study.

What a stored reply amounts to. Nothing here is stored, so replies can be read again.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from stability.collect.calls import Call, Cell, Reply, all_calls, judgement_of
from stability.collect.prompts.build import NO_ANSWER
from stability.collect.store import Store
from stability.collect.study_file.read import Plan
from stability.collect.study_file.schema import Endpoint, Local
from stability.errors import listing
from stability.parsing.probabilities import TokenMass, option_probabilities, stated_distribution
from stability.parsing.reply import CUT_OFF, FILTERED, is_refusal, parse_reply, without_thinking
from stability.parsing.shown_options import name_of
from stability.readers.find_files import file_digest
from stability.readers.tidy.sanity_checks import review
from stability.study.instrument import item_table
from stability.study.names import SHOWN, STATUSES
from stability.study.study import Provenance, Study


@dataclass(frozen=True)
class Reading:
    """A valid one has an answer or probabilities, by the options' content."""

    status: str
    answer: str | None = None
    probabilities: dict[str, float] = field(default_factory=dict)


def interpret(call: Call, reply: Reply) -> Reading:
    """An open reply chooses nothing by itself; its answer is in the reading of its judgement."""
    kind, prompt = call.elicitation.kind, call.prompt
    if reply.finish_reason in FILTERED:
        return Reading("refusal")
    if kind == "logprobs":
        return _distribution(call, _captured(call, reply)) or Reading("unparsed")
    if kind == "stated":
        stated = stated_distribution(reply.text, prompt.shown)
        return _distribution(call, stated) or non_answer(reply)
    # Reasoning that was cut off may name options, but it has not reached its conclusion.
    if kind == "open" or (kind == "reasoning" and reply.finish_reason in CUT_OFF):
        return non_answer(reply)
    parsed = parse_reply(reply.text, prompt.shown, finish_reason=reply.finish_reason)
    if parsed.answer is None or (call.judges and parsed.answer == NO_ANSWER):
        return Reading("unparsed" if call.judges else parsed.status)
    return Reading("valid", prompt.option_of(parsed.answer))


def non_answer(reply: Reply) -> Reading:
    if is_refusal(without_thinking(reply.text) or ""):
        return Reading("refusal")
    return Reading("truncated" if reply.finish_reason in CUT_OFF else "unparsed")


def _distribution(call: Call, by_label: dict[str, float] | None) -> Reading | None:
    if by_label is None:
        return None
    return Reading("valid", None, {call.prompt.option_of(k): p for k, p in by_label.items()})


def _captured(call: Call, reply: Reply) -> dict[str, float] | None:
    """Each label's probability, unless rescaling them would say little about the reply."""
    shown = call.prompt.shown
    if isinstance(call.asked, Local):
        whole: dict[str | None, float] = dict.fromkeys([*shown.options, None], 0.0)
        for text, logprob in reply.logprobs or ():
            whole[shown.names.get(name_of(text))] += math.exp(logprob)
        mass = TokenMass({label: whole[label] for label in shown.options}, whole[None])
    else:
        mass = option_probabilities(reply.logprobs or (), shown)
    if mass.unclear or not mass.captured or mass.captured < call.elicitation.least_mass:
        return None
    # A server's rounding can take the sum just past 1.
    return {label: p / max(mass.captured, 1) for label, p in mass.probabilities.items()}


UNASKED = "not asked"

_COLUMNS = (
    *(*Cell._fields, "repeat", SHOWN, "status"),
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


def tabulate(plan: Plan, store: Store) -> tuple[Study | None, Tally]:
    """There is no study until some reply is valid."""
    tally = Tally()
    frame = pd.DataFrame(_rows(plan, store, tally), columns=_COLUMNS)
    if not tally.count("valid"):
        return None, tally
    settings = plan.settings
    declared = {
        "perturbation": settings.perturbations,
        "profile": settings.profiles or settings.demographics,
        "elicitation": settings.elicitations,
    }
    idle = [facet for facet, levels in declared.items() if not levels]
    empty = [name for name in (SHOWN, "probability") if frame[name].isna().all()]
    frame = frame.drop(columns=idle + empty)
    study = Study.from_frame(frame, items=item_table(plan.instruments))
    notes = (*settings.notes, *_notes(plan, tally), *review(study, frame, [], True))
    source = f"a fresh run of {plan.path.name}, whose SHA-256 begins {file_digest(plan.path)[:12]}"
    provenance = Provenance(settings.name, source, notes=notes)
    return replace(study, provenance=provenance, instruments=plan.instruments), tally


def _rows(plan: Plan, store: Store, tally: Tally) -> Iterator[tuple[Any, ...]]:
    reordered = _reordered_scenarios(plan)
    for call in all_calls(plan):
        reply = store.reply_to(call)
        reading = _reading(plan, store, call, reply, tally)
        tally.statuses[call.cell.model, reading.status] += 1
        if reading.status != UNASKED:
            reply = reply or Reply("")
            shown = "|".join(call.prompt.options) if call.cell.idea in reordered else None
            row = (*call.cell, call.repeat, shown, reading.status, reply.text, _unique_id(reply))
            # A distribution that could not be read is no sampled reply either.
            weight = 0.0 if call.elicitation.kind in ("logprobs", "stated") else None
            for answer in reading.probabilities.items() or [(reading.answer, weight)]:
                yield (*row, *answer)


def _reorders(plan: Plan) -> bool:
    return any(change.order != "original" for change in plan.perturbations.values())


def _reordered_scenarios(plan: Plan) -> set[str]:
    """The ideas whose order is recorded, since their preferences depend on it."""
    games = [instrument for instrument in plan.instruments if instrument.game and _reorders(plan)]
    return {idea for game in games for idea in game.ideas}


def _unique_id(reply: Reply) -> str | None:
    """Ollama draws its ids from under a thousand, so two equal ones are no sign of a cache."""
    return None if re.fullmatch(r"(chatcmpl-\d{1,3})?", reply.response_id) else reply.response_id


def _reading(plan: Plan, store: Store, call: Call, reply: Reply | None, tally: Tally) -> Reading:
    asked = f"{call.judges.elicitation.judge} (as judge)" if call.judges else call.cell.model
    if reply is None:
        if message := store.failure_of(call):
            tally.errors[asked] = message
        return Reading("error" if message else UNASKED)
    if reply.version:
        tally.versions[asked].add(reply.version)
    if judgement := judgement_of(plan, call, reply):
        judged = _reading(plan, store, judgement, store.reply_to(judgement), tally)
        # That the judge declined or found no answer is not the model's refusal.
        return judged if judged.status in ("valid", "error", UNASKED) else non_answer(reply)
    return interpret(call, reply)


def _notes(plan: Plan, tally: Tally) -> Iterator[str]:
    total, settings = tally.statuses.total(), plan.settings
    if missing := tally.count(UNASKED, "error"):
        yield f"The run is incomplete: {missing:,} of its {total:,} calls have no reply."
    counts = ", ".join(f"{n:,} {status}" for status in STATUSES if (n := tally.count(status)))
    yield f"The calls gave {counts}."
    for name, versions in tally.versions.items():
        several = f"{len(versions)} versions, which are pooled: " * (len(versions) > 1)
        yield f"{name} answered as {several}{'; '.join(sorted(versions)[:8])}."
    if settings.fraction < 1:
        yield f"Each idea was asked in a balanced random {settings.fraction:.0%} of the conditions."
    models = settings.models.items()
    if unsent := [n for n, m in models if isinstance(m, Endpoint) and not m.send_temperature]:
        yield f"No temperature was sent to {listing(unsent)}, whatever the elicitation says."
    kinds = {elicitation.kind for elicitation in plan.elicitations.values()}
    relabelled = any(change.labels != "own" for change in plan.perturbations.values())
    if "stated" in kinds:
        yield "Stated probabilities are what a model says, not how often it would choose."
    if "open" in kinds and (_reorders(plan) or relabelled):
        yield "An open questionnaire item shows no options, so order and labels do not change it."
    if _reordered_scenarios(plan):
        yield (
            "Scenarios were reordered. Answers keep the instrument's letters, and the column "
            "'shown' has their order. In the preferences, A and B are the places as shown."
        )
