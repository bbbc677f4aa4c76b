"""Replies that hold no valid answer."""

from collections.abc import Iterator

import pandas as pd

from stability.metrics.non_answers import SHOWN_CHARACTERS, parse_summary
from stability.report.elements import MOST_FIGURE_ROWS, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis
from stability.report.figures.palette import NEUTRAL
from stability.report.sections.shares import largest, share_figures, share_tables
from stability.report.tables import Description, Estimates, by_scale
from stability.report.wording import counted, intervals, part_of, percent, with_interval
from stability.study.names import ALL

_LEVELS_PER_FACET = 5


def overall(description: Description) -> str:
    total = next(description.non_answers.itertuples())
    if not description.study.provenance.validity_known:
        return (
            "The share of replies that held a valid answer is unknown: the source dropped or "
            "retried invalid ones without counting them."
        )
    if not total.count:
        return f"All {total.total:,} replies in the input hold a valid answer."
    return (
        f"{total.count:,} of {total.total:,} replies, {with_interval(total, centre='rate')}, hold "
        "no valid answer. Every metric, score and share of the answers rests on the others alone."
    )


@section("Non-answers")
def non_answers(description: Description, estimates: Estimates | None) -> Iterator[Element]:
    yield overall(description)
    table = description.non_answers
    if description.study.provenance.validity_known and table["count"].any():
        yield from _by_model(table[table["facet"] == ALL])
        yield _by_instrument(table[(table["facet"] == "instrument") & (table["status"] == ALL)])
        yield _by_level(table[(table["facet"] != ALL) & (table["model"] == ALL)])
    samples = parse_summary(description.study).sort_values("count", ascending=False)
    samples.columns = ["Model", "Status", "Reply", "Count"]
    caption = "The commonest replies that gave no answer"
    yield Table(caption, samples, longest=SHOWN_CHARACTERS + 1)
    if estimates and len(estimates.answered):
        yield _answered(description, estimates)


def _by_model(rates: pd.DataFrame) -> Iterator[Element]:
    rates = rates.drop_duplicates(["status", "model"])
    pooled = rates[rates["status"] == ALL].set_index("model")
    shown = pooled.assign(estimate=pooled["rate"]).nlargest(MOST_FIGURE_ROWS, "estimate")
    chart = from_tables.dots(
        shown, NEUTRAL, Axis("Share of replies", low=0, as_percent=True), percent
    )
    yield Figure("Non-answers" + part_of(shown, pooled, "highest", "rows"), chart)
    rows = pd.DataFrame(
        {"Replies": pooled["total"].map("{:,}".format), "Valid": (1 - pooled["rate"]).map(percent)}
    )
    for status, own in rates[rates["status"] != ALL].groupby("status", sort=False):
        rows[status.capitalize()] = intervals(own.set_index("model"), centre="rate")
    yield Table(
        "Parse rates, by model and status", rows.rename_axis("Model").reset_index(), folded=True
    )


def _by_instrument(rates: pd.DataFrame) -> Table:
    valid = (1 - rates.pivot_table("rate", "level", "model", sort=False)).map(percent)
    rows = valid.rename_axis("Instrument").reset_index(allow_duplicates=True)
    return Table("Valid answers, by instrument", rows)


def _by_level(rates: pd.DataFrame) -> Table:
    """Ranked by the lower limit, so that a level with few replies does not lead by chance."""
    rates = rates[(rates["status"] == ALL) & (rates["count"] > 0)]
    top = rates.sort_values(["facet", "lower"], ascending=[True, False])
    top = top.groupby("facet").head(_LEVELS_PER_FACET)
    rows = top[["facet", "level"]].rename(columns=str.capitalize)
    rows["Replies"] = top["total"].map("{:,}".format)
    rows["Non-answers"] = intervals(top, centre="rate")
    caption = f"Where they are commonest: up to {counted(_LEVELS_PER_FACET, 'level')} of each facet"
    return Table(caption, rows)


@section("What decides whether there is an answer")
def _answered(description: Description, estimates: Estimates) -> Iterator[Element]:
    yield "The same decomposition, of whether a reply holds an answer. Failed calls are left out."
    for label, terms in by_scale(estimates.answered):
        state = " (not converged)" if label in estimates.unconverged else ""
        yield f"{label}{state}: {largest(terms)}"
    yield from share_figures(estimates.answered, description.palette)
    yield from share_tables(estimates.answered, "answered.csv", folded=True)
