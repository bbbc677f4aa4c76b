"""What a run would send, without sending it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from stability.collect.calls import Call, Reply, all_calls, judgement_of
from stability.collect.runner import judgements_due
from stability.collect.store import Store
from stability.collect.study_file.read import Plan

_COLUMNS = ["calls", "stored", "due", "prompt_tokens", "most_reply_tokens"]
_MOST_PROFILES = 3


@dataclass(frozen=True, eq=False)
class Preview:
    """`costs` counts tokens for the calls that are `due`; a judge's row has only those."""

    costs: pd.DataFrame
    prompts: pd.DataFrame  # for each instrument, perturbation and elicitation, and some profiles


def preview(plan: Plan, store: Store) -> Preview:
    costs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    instrument_of = {idea: i.name for i in plan.instruments for idea in i.ideas}
    profiles = list(plan.profiles)[:_MOST_PROFILES]
    shown: set[tuple[str, str]] = set()
    prompts = []

    def charge(name: str, call: Call, more_tokens: int = 0) -> None:
        tokens = call.prompt_tokens + more_tokens
        costs[name].update(
            calls=1, due=1, prompt_tokens=tokens, most_reply_tokens=call.reply_tokens
        )

    for call in all_calls(plan):
        cell = call.cell
        if call in store:
            costs[cell.model].update(calls=1, stored=1)
        else:
            charge(cell.model, call)
            if judgement := judgement_of(plan, call, Reply("...")):
                charge(f"{call.elicitation.judge} (as judge)", judgement, call.reply_tokens)
        levels = {
            ("instrument", instrument_of[cell.idea]),
            ("perturbation", cell.perturbation),
            ("elicitation", cell.elicitation),
            ("profile", cell.profile if cell.profile in profiles else profiles[0]),
        }
        if levels - shown:
            shown |= levels
            prompts.append(cell._asdict() | {"messages": call.request["messages"]})
    for judge in plan.judges:
        for judgement in judgements_due(plan, store, judge):
            charge(f"{judge} (as judge)", judgement)
    rows = [[name, *(cost[column] for column in _COLUMNS)] for name, cost in costs.items()]
    return Preview(pd.DataFrame(rows, columns=["model", *_COLUMNS]), pd.DataFrame(prompts))
