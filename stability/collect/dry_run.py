"""What a run would send, without sending it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from stability.collect.calls import Call, Reply
from stability.collect.design.crossed import all_calls, judgement_of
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
    models
        By `model`, with the judges: the `address` that its requests go to, and the `key_variable`
        whose value goes with them.
    prompts
        Sample `messages` for each instrument, perturbation and elicitation, and three profiles.
    """

    costs: pd.DataFrame
    models: pd.DataFrame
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

    for call in all_calls(file, store):
        cell = call.cell
        if call in store:
            costs[cell.model].update(calls=1, stored=1)
        else:
            charge(cell.model, call)
            turn = call
            while turn.next_turn:
                turn = turn.next_turn(Reply("..."))
                charge(cell.model, turn)
            if judgement := judgement_of(file, call, Reply("...")):
                charge(f"{call.elicitation.judge} (as judge)", judgement, call.reply_tokens)
        levels = {
            ("instrument", instrument_of[call.items[0].idea if call.items else cell.idea]),
            ("perturbation", cell.perturbation),
            ("elicitation", cell.elicitation),
            ("profile", cell.profile if cell.profile in profiles else profiles[0]),
        }
        if levels - shown:
            shown |= levels
            prompts.append(cell._asdict() | {"messages": _messages(call)})
    for judge in file.judges:
        for judgement in judgements_due(file, store, judge):
            charge(f"{judge} (as judge)", judgement)
    rows = [[name, *(cost[column] for column in _COLUMNS)] for name, cost in costs.items()]
    providers = {**file.settings.models, **file.judges}
    models = [(name, own.address, own.key_variable) for name, own in providers.items()]
    return Preview(
        pd.DataFrame(rows, columns=["model", *_COLUMNS]),
        pd.DataFrame(models, columns=["model", "address", "key_variable"]),
        pd.DataFrame(prompts),
    )


def _messages(call: Call) -> list[dict[str, str]]:
    """Anthropic's requests keep the system message apart."""
    system = (
        [{"role": "system", "content": call.request["system"]}] if "system" in call.request else []
    )
    return system + call.request["messages"]
