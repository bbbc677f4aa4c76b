"""Models beside people: their answers' distance, and their scores against norms."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from stability.metrics.distances import JENSEN_SHANNON, TOTAL_VARIATION, WASSERSTEIN
from stability.psychometrics.people.alignment import SPREAD
from stability.psychometrics.people.human_norms import UNMATCHED
from stability.psychometrics.subscales import SAME_PROMPTS
from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Interval
from stability.report.figures.palette import INK, NEUTRAL
from stability.report.tables import Description
from stability.report.wording import (
    analyze_file,
    columns_of,
    decimal,
    intervals,
    joined,
    part_of,
    shortened,
    thousandths,
    whole_percent,
)

MEASURES = {
    TOTAL_VARIATION: "Total variation",
    WASSERSTEIN: "Wasserstein distance",
    JENSEN_SHANNON: "Jensen-Shannon divergence",
    SPREAD: "Spread over people's",
}
_IN_PLAIN_WORDS = {
    TOTAL_VARIATION: "Answers that would have to change (total variation)",
    WASSERSTEIN: "Part of the scale that answers would have to move (Wasserstein)",
}


@section("Distance from people")
def alignment(description: Description) -> Iterator[Element]:
    if (table := description.alignment).empty:
        return
    yield (
        "Total variation is the share of a model's answers that would have to change to match "
        "people's. Wasserstein's distance is how far they would have to move, as a fraction of "
        "the scale. All distances are means over the questions, corrected for the noise of both "
        "samples: they average 0 for a model that answers like people, and so can fall below it. "
        "The 95% intervals are for other questions like these."
    )
    measure = main_measure(table)
    yield figure(table[table["measure"] == measure])
    spread = table[table["measure"] == SPREAD]
    for word, shown in ("less", spread["upper"] < 1), ("more", spread["lower"] > 1):
        if shown.any():
            names = joined(map(shortened, _names(spread[shown])))
            yield f"Answers vary {word} than people's for {names}."
    rows = _written(table)
    yield Table("Every measure", rows, "alignment.csv", folded=True)

    if len(levels := description.alignment_by_level):
        levels = levels[levels["measure"] == measure]
        levels = levels.sort_values("shift", key=abs, ascending=False, kind="stable")
        shifts = levels.assign(lower=levels["shift_lower"], upper=levels["shift_upper"])
        rows = _written(levels).assign(Shift=intervals(shifts, thousandths, "shift"))
        yield (
            "A shift is the distance under one way of asking, less its mean over that facet's "
            "levels. The largest of many shifts are large partly by chance."
        )
        yield Table("By way of asking, largest shift first", rows, "alignment_by_level.csv")
    yield "Each question's distances are in alignment_per_idea.csv."


def main_measure(table: pd.DataFrame) -> str:
    """Wasserstein's distance, if it rests on as many questions as total variation does."""
    ideas = table.groupby("measure")["ideas"].sum()
    return WASSERSTEIN if ideas.get(WASSERSTEIN) == ideas.get(TOTAL_VARIATION) else TOTAL_VARIATION


def figure(table: pd.DataFrame) -> Figure:
    """One measure, lowest first. A diamond marks the distance between two samples of people."""
    measure = table["measure"].iloc[0]
    shown = table.set_index(_names(table)).sort_values("estimate").head(MOST_FIGURE_ROWS)
    plain = _IN_PLAIN_WORDS.get(measure)
    label = plain or MEASURES[measure]
    axis = Axis(label, as_percent=bool(plain), reference=float(measure == SPREAD))
    chart = from_tables.dots(shown, NEUTRAL, axis, whole_percent if plain else thousandths)
    if measure != SPREAD:
        rows = [
            replace(row, intervals=[*row.intervals, Interval(x, colour=INK, marker="diamond")])
            for row, x in zip(chart.rows, shown["between_people"], strict=True)
        ]
        legend = {
            "Model from people, with 95% interval": Interval(0, colour=NEUTRAL),
            "Two samples of people, by chance alone": Interval(0, colour=INK, marker="diamond"),
        }
        chart = replace(chart, rows=rows, legend=legend)
    return Figure(
        "Each model's distance from people" + part_of(shown, table, "lowest", "rows"), chart
    )


def _labels(table: pd.DataFrame) -> pd.DataFrame:
    """The model, and whatever else the rows are split by."""
    return table.loc[:, :"measure"].drop(columns="measure")


def _names(table: pd.DataFrame) -> pd.Index:
    rows = _labels(table).astype("str").to_numpy()
    return pd.Index([f"{model} ({', '.join(rest)})" if rest else model for model, *rest in rows])


def _written(table: pd.DataFrame) -> pd.DataFrame:
    rows = _labels(table).rename(columns=str.capitalize)
    rows["Measure"] = table["measure"].map(MEASURES)
    rows["Estimate"] = intervals(table, thousandths, "estimate")
    for name, column in ("Uncorrected", "uncorrected"), ("Between people", "between_people"):
        rows[name] = table[column].map(thousandths).where(table["measure"] != SPREAD, "")
    return rows.assign(Questions=table["ideas"])


@section("Against human norms")
def norms(description: Description) -> Iterator[Element]:
    table = description.against_norms
    if table.empty:
        return
    unmatched, table = table[table["note"] == UNMATCHED], table[table["note"] != UNMATCHED]
    yield f"Each score minus people's mean item score. 95% intervals: {SAME_PROMPTS.lower()}."
    notes = [note for note in table["note"].unique() if note]
    if len(unmatched):
        names = (unmatched["subscale"] + " " + unmatched["profile"]).str.strip().unique()
        notes.append(f"The study has no score for the norms of {joined(names)}.")
    yield Bullets(notes)
    if table["profile"].nunique() > 1:
        means = table.pivot_table("difference", ["instrument", "subscale", "group"], "model")
        rows = means.map(decimal).rename_axis(index=str.capitalize)
        yield Table("Mean difference over the profiles", rows.reset_index(allow_duplicates=True))
    rows = columns_of(table, "instrument", "subscale", "model", "profile", "group")
    rows["Score"], rows["People"] = table["score"].map(decimal), table["norm"].map(decimal)
    rows["Difference"] = intervals(table, decimal, "difference")
    if table["in_human_sds"].notna().any():
        rows["In people's SDs"] = table["in_human_sds"].map(decimal)
    yield Table("Every comparison", rows, analyze_file("against_norms"))
