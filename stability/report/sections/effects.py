"""Signed effects, changed options and position bias, in words, tables and figures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.decisions.paired.effects import DISTANCE, DISTANCES
from stability.report.elements import (
    MOST_FIGURE_ROWS,
    Bullets,
    Element,
    Figure,
    Lead,
    Section,
    Table,
    section,
)
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Chart, Interval, Row
from stability.report.figures.palette import INK, LIGHT
from stability.report.wording import (
    Format,
    counted,
    decimal,
    intervals,
    joined,
    part_of,
    percent,
    thousandths,
)

_MOST_COLUMNS = 10  # of a heatmap
_FEW_LEVELS = "Where such a facet has few levels and they are all that matter, name it in --fixed."
_VERDICTS = {
    "higher": "higher by at least that",
    "lower": "lower by at least that",
    "nonzero": "not zero but perhaps smaller",
    "negligible": "smaller either way",
    "inconclusive": "inconclusive",
}


def overview(table: pd.DataFrame, shifts: pd.DataFrame, positions: pd.DataFrame) -> Section:
    """For a study's report."""
    found = effects(table, shifts, positions, folded=True)
    further = "For another reference, measure or grouping, run: stability effects INPUT FACET"
    return replace(found, parts=[*found.parts, further] if found.parts else [])


@section("Which way, and how far")
def effects(
    table: pd.DataFrame, shifts: pd.DataFrame, positions: pd.DataFrame, *, folded: bool = False
) -> Iterator[Element]:
    """From the tables of `st.effects`, `st.option_shifts` and `st.position_bias`, if not empty."""
    for facet, own in table.groupby("facet", sort=False) if len(table) else ():
        yield Section(f"Effects of {facet}", list(_of_facet(own, folded)))
    if len(shifts):
        yield _changed_options(shifts, folded)
    if len(positions):
        yield _positions(positions, folded)


def forest(table: pd.DataFrame) -> Figure:
    """A row for each effect, or for the largest, with its plain and simultaneous intervals."""
    shown, written = _largest(table).head(MOST_FIGURE_ROWS), _format(table)
    shown = shown.sort_values("estimate", ascending=False)
    names = from_tables.labels(row_names(shown, _varying(table)))
    rows = [
        Row(name, written(row.estimate), (), [Interval(row.estimate, row.lower, row.upper)])
        for name, row in zip(names, shown.itertuples(), strict=True)
    ]
    # The axis fits the plain intervals, since simultaneous ones can be many times as wide.
    axis = Axis(_quantity(table), reference=0)
    low, high = Chart(rows, axis).limits
    wider = shown[["simultaneous_lower", "simultaneous_upper"]].clip(low, high).to_numpy()
    rows = [
        replace(row, intervals=[Interval(np.nan, lower, upper, LIGHT), *row.intervals])
        for row, (lower, upper) in zip(rows, wider, strict=True)
    ]
    legend = {"95% interval": Interval(colour=INK), "For all rows at once": Interval(colour=LIGHT)}
    caption = _caption(table) + part_of(shown, table, "largest", "effects")
    return Figure(caption, Chart(rows, replace(axis, low=low, high=high), legend))


def heatmap(table: pd.DataFrame) -> Figure:
    """Groups by levels, or those with the largest effects."""
    table = table[table["estimate"].notna()]
    across = [name for name in ("kind", "level") if name in table]
    down = [name for name in _keys(table) if name not in across]
    clear = (table["simultaneous_lower"] > 0) | (table["simultaneous_upper"] < 0)
    cells = pd.DataFrame({"row": row_names(table, down), "column": row_names(table, across)})
    cells = cells.assign(value=table["estimate"], size=table["estimate"].abs())
    cells["text"] = table["estimate"].map(_format(table)) + np.where(clear, "*", "")
    kept = {}
    for side, most in {"row": MOST_FIGURE_ROWS, "column": _MOST_COLUMNS}.items():
        sizes = cells.groupby(side, sort=False)["size"].mean()
        kept[side] = sizes.index[sizes.index.isin(sizes.nlargest(most).index)]
    values, texts = (
        cells.pivot_table(name, "row", "column", "first").loc[kept["row"], kept["column"]]
        for name in ("value", "text")
    )
    scaled = values / max(values.abs().max(axis=None), table["smallest"].max())
    caption = (
        _caption(table)
        + part_of(kept["column"], cells["column"].unique(), "largest", "levels")
        + part_of(kept["row"], cells["row"].unique(), "most moved", "groups")
        + ". * The simultaneous interval excludes zero"
    )
    return Figure(caption, from_tables.heatmap(scaled, texts.astype("str").fillna("")))


def _of_facet(table: pd.DataFrame, folded: bool) -> Iterator[Element]:
    yield Lead(_summary(table))
    yield f"Each effect compares answers that differ in this facet alone. {sampling(table)}"
    yield from _figures_and_table(table, "effects.csv", folded)


@section("Where options were added or removed")
def _changed_options(table: pd.DataFrame, folded: bool) -> Iterator[Element]:
    yield (
        "The effects above are for the options that both levels have. Here an option's share is "
        "the part of an added option's answers that it lost, or of a removed one's that it gained."
    )
    rows = table[_keys(table)].rename(columns=str.capitalize)
    rows["Shift in its rate"] = intervals(table, thousandths, "estimate")
    rows["Share"] = table["share"].map(percent).where(table["share"].notna(), "")
    yield Table("Each option, with 95% intervals", rows, "option_shifts.csv", folded)


@section("Position and label bias")
def _positions(table: pd.DataFrame, folded: bool) -> Iterator[Element]:
    yield Lead(_summary(table))
    yield (
        "An effect is how much likelier an option is to be chosen in that place, or with that "
        f"label, than the same option on average. {sampling(table)}"
    )
    yield from _figures_and_table(table, "position_bias.csv", folded)


def _figures_and_table(table: pd.DataFrame, file: str, folded: bool) -> Iterator[Element]:
    notes = table["note"][table["note"] != ""].value_counts()
    if len(notes):
        yield Bullets([f"{counted(n, 'row')}: {note}" for note, n in notes.items()])
    yield forest(table)
    if 1 < table["level"].nunique() < len(table):
        yield heatmap(table)
    shown, written = _largest(table), _format(table)
    rows = shown[_keys(table)].rename(columns=str.capitalize)
    rows["Effect"] = intervals(shown, written, "estimate")
    lower, upper = (shown[f"simultaneous_{end}"].map(written) for end in ("lower", "upper"))
    rows["For all rows at once"] = (lower + " to " + upper).where(shown["lower"].notna(), "")
    rows["Verdict"] = shown["verdict"]
    if DISTANCE in shown and shown[DISTANCE].notna().any():
        distances = shown[list(DISTANCES)].set_axis(["mean", "lower", "upper"], axis=1)
        rows["Distance"] = intervals(distances, thousandths)
    yield Table(f"{_caption(table)}, largest first, with 95% intervals", rows, file, folded)


def _summary(table: pd.DataFrame) -> str:
    clear, jointly = (
        ((table[f"{kind}lower"] > 0) | (table[f"{kind}upper"] < 0)).sum()
        for kind in ("", "simultaneous_")
    )
    counts = table["verdict"].value_counts()
    verdicts = joined(
        f"{counts[name]:,} {text}" for name, text in _VERDICTS.items() if name in counts
    )
    smallest = " or ".join(f"{size:g}" for size in table["smallest"].dropna().unique())
    total = counted(table["lower"].count(), "effect")
    return (
        f"The 95% interval excludes zero for {clear:,} of {total}, and for {jointly:,} with all "
        f"taken at once. Beside a smallest effect of interest of {smallest}: {verdicts or 'none'}."
    )


def sampling(table: pd.DataFrame) -> str:
    sampled = list(
        dict.fromkeys(name for own in table["sampled"].unique() if own for name in own.split(", "))
    )
    if not sampled:
        return "The intervals are for the same prompts, asked again."
    hint = f" {_FEW_LEVELS}" if set(sampled) - {"idea"} else ""
    return f"The intervals count the levels of {joined(sampled)} as random samples.{hint}"


def _quantity(table: pd.DataFrame) -> str:
    if "measure" not in table:
        return "Shift in the chance of being chosen"
    measure = table["measure"].iloc[0]
    return f"Corrected {measure}" if measure.startswith(DISTANCE) else f"Shift in {measure}"


def _caption(table: pd.DataFrame) -> str:
    if "against" not in table:
        return _quantity(table)
    facet, against = table[["facet", "against"]].iloc[0]
    level = f" {table['level'].iloc[0]}" if table["level"].nunique() == 1 else ""
    return f"{_quantity(table)}: {facet}{level} against {against}"


def _keys(table: pd.DataFrame) -> list[str]:
    """The columns that name a row."""
    names = [*table.columns[: list(table).index("estimate")], *table.filter(["range", "options"])]
    return [n for n in dict.fromkeys(names) if table[n].nunique() > (n == "options")]


def _varying(table: pd.DataFrame) -> list[str]:
    named = [name for name in _keys(table) if table[name].nunique() > 1 or name == "kind"]
    return named or ["level"]


def row_names(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    rows = table[columns].astype("str").fillna("").to_numpy(str)
    return pd.Series([", ".join(row) or "all" for row in rows], table.index, "str")


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("estimate", key=abs, ascending=False, kind="stable")


def _format(table: pd.DataFrame) -> Format:
    return thousandths if table["smallest"].min() < 0.1 else decimal
