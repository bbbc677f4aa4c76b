"""What a run would send, without sending it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from stability.collect.calls import Call, Reply
from stability.collect.design import all_calls, judgement_of
from stability.collect.runner import judgements_due
from stability.collect.store import Store
from stability.collect.study_file.read import StudyFile

_COLUMNS = ["calls", "stored", "due", "prompt_tokens", "most_reply_tokens"]
_MOST_PROFILES = 3


@dataclass(frozen=True, eq=False)
class Preview:
    """What a run would send.

    Attributes
    ----------
    costs
        By `model`: its `calls`, how many are `stored` and `due`, and the estimated `prompt_tokens`
        and `most_reply_tokens` of those due. A judge's row counts only the calls that are due.
    prompts
        Sample `messages` for each instrument, perturbation and elicitation, and three profiles.
    """

    costs: pd.DataFrame
    prompts: pd.DataFrame


def preview(file: StudyFile, store: Store) -> Preview:
    costs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    instrument_of = {idea: i.name for i in file.instruments for idea in i.ideas}
    profiles = list(file.profiles)[:_MOST_PROFILES]
    shown: set[tuple[str, str]] = set()
    prompts = []

    def charge(name: str, call: Call, more_tokens: int = 0) -> None:
        tokens = call.prompt_tokens + more_tokens
        costs[name].update(
            calls=1, due=1, prompt_tokens=tokens, most_reply_tokens=call.reply_tokens
        )

    for call in all_calls(file):
        cell = call.cell
        if call in store:
            costs[cell.model].update(calls=1, stored=1)
        else:
            charge(cell.model, call)
            if judgement := judgement_of(file, call, Reply("...")):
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
    for judge in file.judges:
        for judgement in judgements_due(file, store, judge):
            charge(f"{judge} (as judge)", judgement)
    rows = [[name, *(cost[column] for column in _COLUMNS)] for name, cost in costs.items()]
    return Preview(pd.DataFrame(rows, columns=["model", *_COLUMNS]), pd.DataFrame(prompts))
