"""What a run's replies add up to, and what its report must say about how they were collected."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from stability.collect.calls import Call, Reply
from stability.collect.study_file.read import StudyFile
from stability.errors import listing
from stability.study.names import STATUSES

UNASKED, NOT_SENT = "not asked", "not sent"

# What changes an answer's distribution, and the request fields that can set each.
_SAMPLING = {
    "top-p": {"top_p"},
    "top-k": {"top_k"},
    "reasoning effort": {"reasoning_effort", "reasoning", "thinking", "output_config.effort"},
}


@dataclass
class Tally:
    statuses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by model and status
    errors: dict[str, str] = field(default_factory=dict)  # each model's last
    versions: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    caveats: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    sent: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # see `add_reply`
    served: set[str] = field(default_factory=set)  # the models that a server sampled from

    def add_reply(self, asked: str, call: Call, reply: Reply) -> None:
        self.sent[asked, call.cell.elicitation, reply.settings] += 1
        if reply.version:
            self.versions[asked].add(reply.version)
        if caveat := call.provider.caveat(reply):
            self.caveats[asked].add(caveat)
        if call.provider.address != "local" and call.elicitation.kind != "logprobs":
            self.served.add(asked)

    def count(self, *statuses: str) -> int:
        return sum(n for (_, status), n in self.statuses.items() if status in statuses)

    def table(self) -> pd.DataFrame:
        """Answers by model and status. `parse_rate` is the valid share of those with a reply."""
        table = pd.Series(self.statuses).unstack(fill_value=0, sort=False)
        table = table.reindex(columns=[*STATUSES, UNASKED], fill_value=0)
        replies = table.drop(columns=["error", UNASKED]).sum(axis=1)
        return table.assign(parse_rate=table["valid"] / replies).rename_axis("model").reset_index()

    def settings(self) -> pd.DataFrame:
        """How many replies each value of each request field gave, by model and elicitation."""
        flat = {text: _flattened(json.loads(text)) for _, _, text in self.sent}
        names: defaultdict[str, dict[str, object]] = defaultdict(dict)
        for model, _, text in self.sent:
            names[model] |= flat[text]
        replies: Counter[tuple[str, ...]] = Counter()
        for (model, elicitation, text), count in self.sent.items():
            for name in names[model]:
                replies[model, elicitation, name, flat[text].get(name, NOT_SENT)] += count
        columns = ["model", "elicitation", "setting", "value", "replies"]
        return pd.DataFrame([(*row, count) for row, count in replies.items()], columns=columns)


def notes_on_run(file: StudyFile, tally: Tally) -> Iterator[str]:
    total, settings = tally.statuses.total(), file.settings
    kinds = {elicitation.kind for elicitation in file.elicitations.values()}
    unit = "answers" if "questionnaire" in kinds else "calls"
    if missing := tally.count(UNASKED, "error"):
        yield f"The run is incomplete: {missing:,} of its {total:,} {unit} have no reply."
    counts = ", ".join(f"{n:,} {status}" for status in STATUSES if (n := tally.count(status)))
    yield f"The calls gave {counts}."
    for name, versions in tally.versions.items():
        several = f"{len(versions)} versions, which are pooled: " * (len(versions) > 1)
        yield f"{name} answered as {several}{'; '.join(sorted(versions)[:8])}."
    for name, own in tally.settings().groupby("model", sort=False):
        yield " ".join([*_settings_in_force(name, own, tally), *sorted(tally.caveats[name])])
    if settings.fraction < 1:
        yield f"Each idea was asked in a balanced random {settings.fraction:.0%} of the conditions."
    relabelled = any(change.labels != "own" for change in file.perturbations.values())
    if "stated" in kinds:
        yield "Stated probabilities are what a model says, not how often it would choose."
    if "open" in kinds and (file.reorders or relabelled):
        yield "An open questionnaire item shows no options, so order and labels do not change it."
    if together := [name for name, e in file.elicitations.items() if e.asks_items_together]:
        yield f"Under {listing(together)}, an instrument's items were asked together, as one run."
    if file.reorders and any(instrument.game for instrument in file.instruments):
        yield (
            "Scenarios were reordered. Answers keep the instrument's letters, and the column "
            "'shown' has their order. In the preferences, A and B are the places as shown."
        )


def _settings_in_force(model: str, settings: pd.DataFrame, tally: Tally) -> Iterator[str]:
    parts = []
    for name, rows in settings.groupby("setting", sort=False):
        values = [
            f"{value} ({own['replies'].sum():,} under {', '.join(own['elicitation'])})"
            for value, own in rows.groupby("value", sort=False)
        ]
        parts.append(f"{name} {' or '.join(values) if len(values) > 1 else rows['value'].iloc[0]}")
    yield f"Settings in force for {model}: {'; '.join(parts)}."
    if model in tally.served:
        sent = {*settings["setting"], *settings["setting"].str.partition(".")[0]}
        if "temperature" not in sent:
            yield "No temperature was sent, so the server's applied, whatever the elicitation says."
        if unset := [name for name, fields in _SAMPLING.items() if not fields & sent]:
            yield f"Left to the server: {', '.join(unset)}."


def _flattened(fields: dict[str, object], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= _flattened(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value if isinstance(value, str) else json.dumps(value)
    return flat
