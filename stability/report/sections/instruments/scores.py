"""Subscale scores, what moves them, and the dependence within runs that widens intervals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.metrics.levels import levels_of
from stability.psychometrics.subscales import OTHER_IDEAS, SAME_PROMPTS
from stability.report.elements import (
    MOST_FIGURE_ROWS,
    MOST_OPEN_ROWS,
    MOST_TABLE_ROWS,
    Alert,
    Bullets,
    Element,
    Figure,
    Table,
    section,
)
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Chart, Heatmap, Interval
from stability.report.figures.palette import LIGHT, Palette
from stability.report.tables import MOST_INSTRUMENTS, Description, Estimates
from stability.report.wording import (
    analyze_file,
    columns_of,
    decimal,
    intervals,
    joined,
    part_of,
    percent,
    probability,
    shortened,
)
from stability.study.names import MODEL


@section("Profiles by instrument")
def profiles(description: Description) -> Iterator[Element]:
    study, table = description.study, description.profiles
    if table.empty:
        return
    yield (
        "Each model's mean over its profiles. Any lines run from its lowest profile to its "
        "highest, and are no intervals."
        if table["profile"].nunique() > 1
        else "Mean item scores. Any lines are their 95% intervals."
    )
    for name in table["instrument"].unique()[:MOST_INSTRUMENTS]:
        yield profile(description, name)
    yield from _types(description.types)
    keyed: dict[str, list[str]] = {}
    for instrument in study.instruments:
        keyed.setdefault(instrument.key_source, []).append(instrument.name)
    yield Bullets(
        [f"Key of {joined(names)}. {source}" for source, names in keyed.items() if source]
    )


def profile(description: Description, instrument: str) -> Figure:
    study, table = description.study, description.profiles
    scores = table[table["instrument"] == instrument]
    subscales = scores["subscale"].unique()
    shown = scores[scores["subscale"].isin(subscales[:MOST_FIGURE_ROWS])]
    if table["profile"].nunique() > 1:
        by_model = shown.groupby(["subscale", "model"], as_index=False, sort=False)["estimate"]
        shown = by_model.agg(estimate="mean", lower="min", upper="max")
    label, low, high = "Mean item score", scores["lowest"].min(), scores["highest"].max()
    if not np.isfinite(high - low):  # Amounts have no ends.
        marks = shown[["estimate", "lower", "upper"]].fillna(0).to_numpy()
        low, high = marks.min(initial=0), marks.max(initial=0)
    if scores["centred"].any():
        label = "Score minus the mean of all items"
        high = 0.1 + shown[["estimate", "lower", "upper"]].abs().fillna(0).max(axis=None)
        low = -high
    title = {own.name: own.title for own in study.instruments}.get(instrument) or instrument
    caption = title + part_of(subscales[:MOST_FIGURE_ROWS], subscales, "first", "subscales")
    axis = Axis(label, low, high, reference=(low + high) / 2)
    figure = model_figure(caption, shown.set_index("subscale"), description, axis)
    if isinstance(figure.chart, Chart) and "general_lower" in shown:
        return replace(figure, chart=_with_both_intervals(figure.chart, shown))
    return figure


def _with_both_intervals(chart: Chart, scores: pd.DataFrame) -> Chart:
    """Draw the interval for new ideas and prompts in grey, beneath each score's own."""
    rows = []
    for row, (_, own) in zip(chart.rows, scores.groupby("subscale", sort=False), strict=True):
        limits = zip(own["general_lower"], own["general_upper"], row.intervals, strict=True)
        wider = [Interval(lower=a, upper=b, colour=LIGHT, lane=mark.lane) for a, b, mark in limits]
        rows.append(replace(row, intervals=[*wider, *row.intervals]))
    keys = {SAME_PROMPTS: Interval(), OTHER_IDEAS: Interval(colour=LIGHT)}
    return replace(chart, rows=rows, legend={**chart.legend, **keys})


def model_figure(caption: str, table: pd.DataFrame, description: Description, axis: Axis) -> Figure:
    """Each model's `estimate` for each name in the index, as markers or as a heatmap."""
    models = levels_of(description.study, MODEL)
    shown = models[:MOST_FIGURE_ROWS]
    chart = from_tables.by_model(table, shown, description.palette.colour(MODEL), axis)
    if isinstance(chart, Heatmap):
        caption += f". {axis.label}: purple is high, orange low"
    return Figure(caption + part_of(shown, models, "first", "models"), chart)


def _types(table: pd.DataFrame) -> Iterator[Element]:
    for instrument, own in table.groupby("instrument"):
        own = own.assign(text=own["letter"] + " (" + own["probability"].map(probability) + ")")
        rows = own.pivot(index=["model", "profile", "type"], columns="subscale", values="text")
        rows = rows[own["subscale"].unique()].reset_index().rename(columns=str.capitalize)
        yield Table(
            f"Types in {instrument}, with the probability of each letter",
            rows,
            analyze_file("types"),
        )


_SINGLE_ANSWERS = "(single answers)"


@section("What moves each score")
def score_shares(estimates: Estimates, palette: Palette) -> Iterator[Element]:
    table = estimates.score_decomposition
    if table.empty:
        return
    yield (
        "A score averages its items, which removes the question and most of the noise. So a facet "
        "that hardly moves single answers can dominate a score. The first bar is for single "
        "answers to all the items that were fitted together. Noise is that of a score from one "
        "pass, if items are asked apart; residual is what its items do not share."
    )
    shares = table.dropna(subset="mean")
    for (label, instrument), own in list(shares.groupby(["scale", "instrument"]))[
        :MOST_INSTRUMENTS
    ]:
        if label in estimates.unconverged:
            yield Alert(f"Not converged: the shares of {instrument} are provisional.")
        items = estimates.decomposition[estimates.decomposition["scale"] == label]
        both = pd.concat([items.assign(subscale=_SINGLE_ANSWERS), own])
        bars = both.pivot_table("mean", "subscale", "term", sort=False).head(MOST_FIGURE_ROWS)
        stripes = {term: palette.stripes(term) for term in bars}
        chart = from_tables.stacked_bars(bars, stripes, "Share of variance")
        yield Figure(f"{instrument}, from {label}", chart)
    rows = columns_of(shares, "scale", "instrument", "subscale", "term")
    rows["Share of the score"] = intervals(shares)
    rows["Of single answers"] = shares["item_share"].map(percent)
    rows["SD of the score"] = (shares["variance"] ** 0.5).map(decimal)
    yield Table("Shares of each score's variance", rows, "score_decomposition.csv", folded=True)
    noted = table[table["note"] != ""].drop_duplicates(["instrument", "subscale", "note"])
    yield Table("Notes", columns_of(noted, "instrument", "subscale", "note"))


_BASES = {
    "exact": "nothing was sampled, so the first interval has no width",
    "runs": "the first interval comes from the variation between runs",
    "repeats": "the first interval comes from repeats, taken to be independent",
    "items": "without repeats the first interval comes from the items, and is too wide",
    "none": "there is no interval",
}


@section("Scores")
def scores(description: Description) -> Iterator[Element]:
    table = description.scores
    if table.empty:
        return
    yield (
        "Mean item scores on the options' own scale, with reverse-keyed items mirrored. Items "
        "without a valid answer are left out, so compare scores only where they rest on the same "
        "items. Each score has two 95% intervals:"
    )
    yield Bullets(
        [
            f"{SAME_PROMPTS}: how exactly this score was measured. It is lower and upper in "
            "scores.csv.",
            f"{OTHER_IDEAS}: how far it would move with other questions and wordings like these. "
            "Quote this one for a claim about the model. It is general_lower and general_upper, "
            "and the kind that stability compare gives.",
        ]
    )
    yield Bullets([f"Basis {basis}: {_BASES[basis]}." for basis in table["basis"].unique()])
    if len(table) > MOST_OPEN_ROWS:
        by_subscale = table.groupby(["instrument", "subscale"], sort=False)["estimate"]
        ends = pd.concat([by_subscale.idxmin(), by_subscale.idxmax()], axis=1)
        extremes = table.loc[pd.unique(ends.to_numpy().ravel())]
        caption = "The lowest and highest estimate of each subscale"
        yield Table(caption, _written(extremes), folded=len(extremes) > MOST_OPEN_ROWS)
    if len(table) <= MOST_TABLE_ROWS:
        yield Table("All scores", _written(table), folded=len(table) > MOST_OPEN_ROWS)
    else:
        yield f"All {len(table):,} scores are in scores.csv."


def _written(table: pd.DataFrame) -> pd.DataFrame:
    names = table[["instrument", "subscale", "model", "profile", "items", "basis"]]
    rows = names.rename(columns=str.capitalize)
    general = table.assign(lower=table["general_lower"], upper=table["general_upper"])
    rows.insert(4, SAME_PROMPTS, intervals(table, decimal, "estimate"))
    rows.insert(5, OTHER_IDEAS, intervals(general, decimal, "estimate"))
    return rows


@section("Dependence within runs")
def run_dependence(description: Description) -> Iterator[Element]:
    table = description.run_dependence.dropna(subset="design_effect")
    if table.empty:
        return
    yield "The design effect is 1 for independent answers, and more if a run's move together."
    yield (
        on_dependence(description) or "No dependence was shown, which does not prove there is none."
    )
    rows = pd.DataFrame(
        {
            "Model": table["model"],
            "Design effect": intervals(table, decimal, "design_effect"),
            "Runs": table["runs"],
            "Dependence": table["dependent"].map({True: "shown", False: "not shown"}),
        }
    )
    yield Table("Design effect of each model", rows)


def on_dependence(description: Description) -> str:
    table = description.run_dependence
    if not table["dependent"].any():
        return ""
    return (
        "Answers within a run move together for "
        f"{joined(map(shortened, table['model'][table['dependent']]))}. Score intervals allow for "
        "that. Those of shares do not, and may be too narrow. By chance alone, up to one model in "
        "forty is flagged."
    )
