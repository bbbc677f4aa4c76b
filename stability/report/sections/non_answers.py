"""Replies that hold no valid answer, and a sample that shows how replies were read."""

from collections.abc import Iterator

import pandas as pd

from stability.metrics.non_answers import SHOWN_CHARACTERS, parse_summary
from stability.parsing.readings import abridged, reply_sample
from stability.report.elements import MOST_FIGURE_ROWS, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis
from stability.report.figures.palette import NEUTRAL
from stability.report.sections.shares import largest, share_tables, term_figures
from stability.report.tables import Description, Estimates, by_scale
from stability.report.wording import counted, intervals, part_of, percent, shortened, with_interval
from stability.study.names import ALL, MODEL

_LEVELS_PER_FACET = 5
_LARGE_GAP = 0.1  # between two models' shares of valid answers
_SAMPLED = 3  # replies on the page for each model and status
_CAUSES = {
    "unparsed": "replies in which no option was recognised",
    "truncated": "replies that were cut off",
    "refusal": "refusals",
    "error": "failed calls",
}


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


def unequal_parse_rates(description: Description) -> str:
    """A warning where two models' shares of valid answers differ by much, and not by chance."""
    table = description.non_answers
    rates = table[(table["facet"] == ALL) & (table[MODEL] != ALL)].dropna(subset="rate")
    pooled = rates[rates["status"] == ALL].set_index(MODEL)
    if len(pooled) < 2:
        return ""
    best, worst = pooled.loc[pooled["upper"].idxmin()], pooled.loc[pooled["lower"].idxmax()]
    if worst["rate"] - best["rate"] < _LARGE_GAP or worst["lower"] <= best["upper"]:
        return ""
    own = rates[(rates[MODEL] == worst.name) & (rates["status"] != ALL)]
    cause = own["status"][own["count"].idxmax()]
    can_check = cause == "unparsed" and "raw_text" in description.study.answers
    few = "None" if worst["rate"] == 1 else f"Only {percent(1 - worst['rate'])}"
    return (
        f"{few} of the replies of {shortened(worst.name)} gave an "
        f"answer, against {percent(1 - best['rate'])} for {shortened(best.name)}, mostly because "
        f"of {_CAUSES[cause]}, so differences between the models may come from which replies are "
        f"missing{' (check replies.csv)' * can_check}."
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
    yield _readings(description)
    if estimates and len(estimates.answered):
        yield _answered(estimates)


@section("How the replies were read")
def _readings(description: Description) -> Iterator[Element]:
    sample = reply_sample(description.study, per_model=_SAMPLED, seed=description.seed)
    if sample.empty:
        return
    yield (
        "A random sample of each model's replies, with the option that each was read as. There are "
        "more in replies.csv. To mend a reading, edit the column 'reading' in a copy of that file, "
        "and give the copy back with --readings (in Python, readings=)."
    )
    sample["raw_text"] = [abridged(text, SHOWN_CHARACTERS) for text in sample["raw_text"]]
    titles = {MODEL: "Model", "raw_text": "Reply", "reading": "Read as", "read_by": "By"}
    rows = sample.filter(titles).rename(columns=titles)
    yield Table("Replies and their readings", rows, folded=True, longest=SHOWN_CHARACTERS)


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
def _answered(estimates: Estimates) -> Iterator[Element]:
    yield "The same decomposition, of whether a reply holds an answer. Failed calls are left out."
    for label, terms in by_scale(estimates.answered):
        state = " (not converged)" if label in estimates.unconverged else ""
        yield f"{label}{state}: {largest(terms)}"
    yield from term_figures(estimates, estimates.answered)
    yield from share_tables(estimates.answered, "answered.csv")
