"""The ideas whose answer flips most, and what flips them.

The variance decomposition.
"""

from collections.abc import Iterator

import pandas as pd

from stability.report.elements import MOST_FIGURE_ROWS, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.palette import Palette
from stability.report.tables import Estimates, by_scale
from stability.report.wording import intervals, joined, part_of, percent, scale_title, with_interval
from stability.study.names import IDEA


@section("Variance decomposition")
def decomposition(estimates: Estimates, palette: Palette) -> Iterator[Element]:
    table = estimates.decomposition
    yield (
        "Each scale's shares sum to 100%, and lines are 95% credible intervals. A term such as "
        "model:idea is an interaction: how much the effect of one facet depends on the other. "
        "It has a stripe of each facet's colour."
    )
    yield _on_left_over(set(table["term"]))
    if len(estimates.truth):
        yield "Diamonds mark the true shares of the simulation."
        yield from share_figures(_with_truth(estimates), palette)
        yield from against_truth(estimates)
    else:
        yield from share_figures(table, palette)
        yield from share_tables(table, "decomposition.csv", folded=True)


def against_truth(estimates: Estimates) -> Iterator[Element]:
    table = _with_truth(estimates)
    yield from share_tables(table, "decomposition.csv", folded=False)
    covered = table["share"].between(table["lower"], table["upper"])
    yield (
        f"{covered.sum()} of {len(table)} true shares lie in their intervals. The largest error is "
        f"{100 * (table['mean'] - table['share']).abs().max():.1f} percentage points."
    )


def _with_truth(estimates: Estimates) -> pd.DataFrame:
    return estimates.decomposition.merge(estimates.truth, "left", ["scale", "term"])


def share_figures(table: pd.DataFrame, palette: Palette, what: str = "Share") -> Iterator[Figure]:
    return (share_figure(terms, palette, what) for _, terms in by_scale(table))


def share_figure(terms: pd.DataFrame, palette: Palette, what: str = "Share") -> Figure:
    """Of one scale."""
    largest = terms["mean"].nlargest(MOST_FIGURE_ROWS).dropna()
    shown = terms[terms.index.isin(largest.index)].set_index("term")
    caption = scale_title(terms["scale"].iloc[0]) + part_of(shown, terms, "largest", "terms")
    return Figure(caption, from_tables.share_bars(shown, palette, f"{what} of variance"))


def share_tables(
    table: pd.DataFrame, file: str, what: str = "Share", *, folded: bool
) -> Iterator[Table]:
    for label, terms in by_scale(table):
        rows = pd.DataFrame({"Term": terms["term"], "Share (95% interval)": intervals(terms)})
        if "share" in terms:
            rows["True share (simulated)"] = terms["share"].map(percent)
        yield Table(f"{what}s: {label}", rows, file, folded)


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
    verdict = f"The largest single term is {named}."
    if len(rivals) > 1:
        verdict = f"No single term is clearly the largest: the intervals overlap for {named}."
    return f"{verdict} {_on_left_over(set(rivals['term']) - {'noise'})}".strip()


def _on_left_over(terms: set[str]) -> str:
    meanings = {
        "higher_order": "the interactions that have no row of their own",
        "noise": "the variation between repeats of the same prompt",
        "residual": "noise together with the interactions that have no row of their own",
    }
    return " ".join(f"The term {n} is {text}." for n, text in meanings.items() if n in terms)


_IDEAS_SHOWN = 10


@section("Item triage")
def triage(estimates: Estimates) -> Iterator[Element]:
    if estimates.triage.empty:
        return
    yield (
        "The chance that one model gives two different answers to an idea when each is asked in a "
        "random condition. Noise is the chance for plain repeats, and a facet's column is what "
        "redrawing that facet alone adds. These overlap. Without repeats they are floors, and the "
        "rest is the residual."
    )
    for label, table in by_scale(estimates.triage):
        top = table[table[IDEA].isin(table[IDEA].unique()[:_IDEAS_SHOWN])]
        (_, overall), *causes = top.groupby("cause", sort=False)
        largest = top.drop(overall.index).groupby(IDEA, sort=False)["mean"].idxmax()
        columns = {
            "Idea": overall[IDEA],
            "Flips": intervals(overall),
            "Largest cause": top["cause"][largest],
            **{f"From {cause}": intervals(rows) for cause, rows in causes},
        }
        rows = pd.DataFrame({name: column.to_numpy() for name, column in columns.items()})
        yield Table(f"The ideas that flip most ({label})", rows, "triage.csv")
