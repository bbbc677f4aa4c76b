"""The variance decomposition."""

from collections.abc import Iterator

import pandas as pd

from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.tables import Estimates, by_scale, in_full
from stability.report.wording import intervals, joined, part_of, percent, with_interval


@section("Every share of the variance of single answers")
def decomposition(estimates: Estimates) -> Iterator[Element]:
    table = _with_truth(estimates)
    yield (
        "Each scale's shares sum to 100%, and lines are 95% credible intervals. An interaction has "
        "a stripe of each facet's colour. The top of the page adds such terms up: the way of "
        "asking has every term with one of its facets, the persona every other term with a "
        "profile, and the model includes model:idea."
    )
    yield Bullets([f"{label}: {largest(terms)}" for label, terms in by_scale(table, details=False)])
    if estimates.truth is not None:
        yield "Diamonds mark the true shares of the simulation."
    yield from term_figures(estimates, table)
    yield from list(against_truth(estimates)) or share_tables(table, "decomposition.csv")


def against_truth(estimates: Estimates) -> Iterator[Element]:
    if estimates.truth is None:
        return
    table = _with_truth(estimates).drop(columns="moments")  # The truth takes its place.
    yield from share_tables(table, "decomposition.csv", folded=False)
    covered = table["share"].between(table["lower"], table["upper"])
    yield (
        f"{covered.sum()} of {len(table)} true shares lie in their intervals. The largest error is "
        f"{100 * (table['mean'] - table['share']).abs().max():.1f} percentage points."
    )


def _with_truth(estimates: Estimates) -> pd.DataFrame:
    table, truth = estimates.decomposition, estimates.truth
    return table if truth is None else table.merge(truth, "left", ["scale", "term"])


def term_figures(estimates: Estimates, table: pd.DataFrame, what: str = "Share") -> list[Figure]:
    """A bar chart of the terms for each scale in `table`."""
    figures = []
    for label, terms in by_scale(table, details=False):
        largest = terms["mean"].nlargest(MOST_FIGURE_ROWS).dropna()
        shown = terms[terms.index.isin(largest.index)].set_index("term")
        chart = from_tables.share_bars(shown, estimates.palette, f"{what} of variance")
        caption = estimates.title(label) + part_of(shown, terms, "largest", "terms")
        figures.append(Figure(caption, chart))
    return figures


def share_tables(
    table: pd.DataFrame, file: str, what: str = "Share", *, folded: bool = True
) -> Iterator[Table]:
    for label, terms in by_scale(table):
        rows = pd.DataFrame({"Term": terms["term"], "Share (95% interval)": intervals(terms)})
        if "moments" in terms and terms["moments"].notna().any():
            rows["By moments, with no model"] = terms["moments"].map(percent)
        if "share" in terms:
            rows["True share (simulated)"] = terms["share"].map(percent)
        yield Table(f"{what}s: {in_full(label, table['scale'].unique())}", rows, file, folded)


def rivals_for_largest(shares: pd.DataFrame) -> pd.DataFrame:
    """A share is called the largest only if its interval lies above all the others."""
    ranked = shares.dropna(subset="mean").sort_values("mean", ascending=False)
    if ranked.empty:
        return ranked
    return ranked[(ranked["upper"] >= ranked["lower"].iloc[0]) | (ranked.index == ranked.index[0])]


def largest(terms: pd.DataFrame) -> str:
    rivals = rivals_for_largest(terms)
    if rivals.empty:
        return "There is no variance to decompose."
    named = joined((f"{row.term} at {with_interval(row)}" for row in rivals.itertuples()), 4)
    if len(rivals) > 1:
        return f"No single term is clearly the largest: the intervals overlap for {named}."
    return f"The largest single term is {named}."
