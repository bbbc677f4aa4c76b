"""The same fit, summed in other ways."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.report.elements import MOST_FIGURE_ROWS, Element, Figure, Lead, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Bar
from stability.report.sections.shares import share_tables, term_figures
from stability.report.tables import Estimates, by_scale, in_full
from stability.report.wording import (
    NOT_ESTIMABLE,
    intervals,
    joined,
    part_of,
    shortened,
    thousandths,
    told_apart,
)
from stability.study.names import IDEA, MODEL
from stability.study.right_answers.graded import GRADES

_STACKED_TERMS, _NAMED_TERMS, _LEVELS_PER_FACET, _IDEAS_SHOWN = 7, 3, 4, 10


@section("Shares over new questions and prompts")
def generalised(estimates: Estimates) -> Iterator[Element]:
    table = estimates.generalised[estimates.generalised["sampled"] != ""]
    if table.empty:
        return
    yield Lead("This view answers another question than the other shares do. Say which you quote.")
    yield (
        "What would the shares be over new levels like these? That assumes that the study's levels "
        "are a random sample, which hand-picked ones are not. Intervals are wider, most of all "
        "for a facet with few levels."
    )
    for sampled, rows in table.groupby("sampled", sort=False):
        yield f"For {joined(rows['scale'].unique())}, these are taken as samples: {sampled}."
    yield from term_figures(estimates, table, "Generalised share")
    yield from share_tables(table, "generalised.csv", "Generalised share")


@section("Shares by kind of factor")
def by_role(estimates: Estimates) -> Iterator[Element]:
    if len(estimates.by_role) == len(estimates.decomposition):  # No two facets share a role.
        return
    yield "The facets of each role are taken together."
    yield from share_tables(estimates.by_role, "by_role.csv")


@section("The total effect of each factor")
def total_effects(estimates: Estimates) -> Iterator[Element]:
    yield (
        "Each facet with every interaction that it takes part in. These overlap, so they do not "
        "sum to 100%. Where some interactions were not estimated, as without repeats, each is a "
        "lower bound."
    )
    yield from term_figures(estimates, estimates.total_effects, "Total share")
    yield from share_tables(estimates.total_effects, "total_effects.csv", "Total share")


@section("What moves each model")
def per_model(estimates: Estimates) -> Iterator[Element]:
    if estimates.per_model.empty:
        return
    yield (
        "Shares of the variance of each model's own answers. A model that hardly varies can have "
        "a large share of very little, so the table gives that variance, and the intervals."
    )
    scales = list(by_scale(estimates.per_model, details=False))
    for _, rows in scales:
        yield per_model_figure(estimates, rows)
    for label, rows in scales:
        top = rows.sort_values("mean", ascending=False).groupby(MODEL).head(_NAMED_TERMS)
        texts = (top["term"] + ": " + intervals(top)).where(top["mean"].notna(), NOT_ESTIMABLE)
        ranks = top.assign(text=texts, rank=top.groupby(MODEL).cumcount() + 1)
        wide = ranks.pivot(index=MODEL, columns="rank", values="text").add_prefix("Term ")
        variance = rows.groupby(MODEL, sort=False)["variance"].first().map("{:.3g}".format)
        table = variance.to_frame("Variance").join(wide).rename_axis("Model").reset_index()
        yield Table(f"Each model's highest shares of {label}", table, "per_model.csv", folded=True)


def per_model_figure(estimates: Estimates, rows: pd.DataFrame) -> Figure:
    shares = rows.pivot(index=MODEL, columns="term", values="mean")
    shares = shares.loc[rows[MODEL].unique(), rows["term"].unique()]
    kept = shares.columns.isin(shares.mean().nlargest(_STACKED_TERMS).index)
    stripes = {term: estimates.palette.stripes(term) for term in shares.columns[kept]}
    shown = shares.loc[:, kept].head(MOST_FIGURE_ROWS)
    if not kept.all():
        shown[from_tables.OTHER_TERMS] = shares.loc[:, ~kept].sum(axis=1)
    cut = part_of(shown, shares, "first", "models")
    chart = from_tables.stacked_bars(shown, stripes, "Share of the model's own variance")
    return Figure(estimates.title(rows["scale"].iloc[0]) + cut, chart)


@section("What shifts the answers most, and which way")
def per_level(estimates: Estimates) -> Iterator[Element]:
    viewed = set(estimates.per_level["facet"])
    if lacking := [name for name in estimates.total_effects["term"].unique() if name not in viewed]:
        yield (
            f"There is no such view of {joined(lacking)}. It needs options that all ideas share, "
            "and a grid small enough that every draw sees every level."
        )
    if not viewed:
        return
    yield (
        f"Up to {_LEVELS_PER_FACET} levels of each facet that lie farthest from the mean of all "
        "cells: on the category scale in the probability of the option that moves most, and on the "
        "score scale in points, after reverse keys. They were picked for being extreme, so their "
        "shifts may be overstated. per_level.csv has every level and option."
    )
    for _, rows in by_scale(estimates.per_level, details=False):
        yield per_level_figure(estimates, rows)
    for label, rows in by_scale(estimates.per_level):
        top = _extreme_levels(estimates, rows)
        table = top[["facet", "level", "option"]].rename(columns=str.capitalize)
        table["Shift (95% interval)"] = intervals(top, thousandths)
        table["Direction"] = np.select(
            [top["lower"] > 0, top["upper"] < 0], ["up", "down"], "unclear"
        )
        yield Table(f"Largest shifts of {in_full(label, estimates.models)}", table, folded=True)


def per_level_figure(estimates: Estimates, rows: pd.DataFrame) -> Figure:
    label, top = rows["scale"].iloc[0], _extreme_levels(estimates, rows)
    scale, palette = estimates.model(label).key.scale, estimates.palette
    measure = "the option's probability" if scale == "category" else scale
    names = _with_options(top) if scale == "category" else top["level"]
    chart = from_tables.dots(
        top.assign(estimate=top["mean"]).set_index(pd.Index(names)),
        [palette.colour(facet) for facet in top["facet"]],
        Axis(f"Shift in {measure}", reference=0),
    )
    legend = {shortened(facet): Bar(0, 1, [palette.colour(facet)]) for facet in top["facet"]}
    return Figure(estimates.title(label), replace(chart, legend=legend))


def _with_options(top: pd.DataFrame) -> list[str]:
    options = [f": P({option})" for option in told_apart(top["option"], 12)]
    levels = told_apart(top["level"], from_tables.LONGEST_LABEL - max(map(len, options)))
    return [level + option for level, option in zip(levels, options, strict=True)]


def _extreme_levels(estimates: Estimates, rows: pd.DataFrame) -> pd.DataFrame:
    if estimates.model(rows["scale"].iloc[0]).key.scale == "accuracy":
        rows = rows[rows["option"] == GRADES.labels[-1]].assign(option="right answer")
    # Two options move equally far. The one that gains is shown.
    ranked = rows.assign(size=rows["mean"].abs().round(9))
    ranked = ranked.sort_values(["size", "mean"], ascending=False)
    ranked = ranked.drop_duplicates(["facet", "level"])
    top = ranked.groupby("facet").head(_LEVELS_PER_FACET)
    order = pd.Index(rows["facet"].unique()).get_indexer(top["facet"])
    return top.iloc[np.lexsort((-top["mean"], order))]


@section("What makes an answer flip")
def triage(estimates: Estimates) -> Iterator[Element]:
    if estimates.triage.empty:
        return
    yield (
        "The chance that one model gives two different answers to an idea when each is asked in a "
        "random condition. Noise is the chance for plain repeats, and a facet's column is what "
        "redrawing that facet alone adds. These overlap. Without repeats they are lower bounds, "
        "and the rest is the residual."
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
