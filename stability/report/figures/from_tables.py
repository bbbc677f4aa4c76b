"""From tables to charts. Each takes its rows' labels from the table's index."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from stability.report.figures.chart import Axis, Bar, Cell, Chart, Heatmap, Interval, Marker, Row
from stability.report.figures.palette import INK, NEUTRAL, PALE, Palette, shade
from stability.report.wording import (
    LONGEST_NAME,
    NOT_ESTIMABLE,
    Format,
    decimal,
    percent,
    told_apart,
)

LONGEST_LABEL = 40
OTHER_TERMS = "all other terms"  # as a column of stacked bars, it needs no stripes
MARKERS: tuple[Marker, ...] = ("dot", "square", "triangle", "diamond")
_ROOM_FOR_TEXT = 0.12


def labels(names: pd.Index | pd.Series) -> list[str]:
    return told_apart(names, LONGEST_LABEL)


def share_bars(table: pd.DataFrame, palette: Palette, label: str) -> Chart:
    """Each term's `mean` and interval; and a diamond at its true `share`, if that is known."""
    rows = []
    for name, row in zip(labels(table.index), table.itertuples(), strict=True):
        marks = [Interval(lower=row.lower, upper=row.upper)]
        if "share" in table:
            marks.append(Interval(row.share, marker="diamond"))
        bar = Bar(0, row.mean, palette.stripes(row.Index))
        rows.append(Row(name, percent(row.mean), [bar], marks))
    return Chart(rows, Axis(label, low=0, as_percent=True))


def stacked_bars(
    shares: pd.DataFrame,
    stripes: Mapping[str, Sequence[str]],
    label: str,
    written: Format | None = None,
) -> Chart:
    """One bar for each row of `shares`, with a segment for each column.

    If `written` is given, each segment that has the room shows its share.
    """
    colours = [stripes.get(term, [PALE]) for term in shares.columns]
    rows = []
    for name, own in zip(labels(shares.index), shares.fillna(0).to_numpy(float), strict=True):
        ends = own.cumsum().tolist()
        texts = [written(share) if written and share >= _ROOM_FOR_TEXT else "" for share in own]
        bars = list(map(Bar, [0, *ends], ends, colours, texts))
        rows.append(Row(name, "", bars) if ends[-1] else Row(name, NOT_ESTIMABLE))
    terms = told_apart(shares.columns, LONGEST_NAME)
    legend = {term: Bar(0, 1, own) for term, own in zip(terms, colours, strict=True)}
    return Chart(rows, Axis(label, 0, 1, as_percent=True), legend)


def dots(
    table: pd.DataFrame, colours: str | Sequence[str], axis: Axis, written: Format = decimal
) -> Chart:
    """Each row's `estimate` and interval."""
    each = [colours] * len(table) if isinstance(colours, str) else colours
    rows = [
        Row(name, written(row.estimate), (), [Interval(row.estimate, row.lower, row.upper, colour)])
        for name, row, colour in zip(labels(table.index), table.itertuples(), each, strict=True)
    ]
    return Chart(rows, axis)


def by_model(table: pd.DataFrame, models: pd.Index, colour: str, axis: Axis) -> Chart | Heatmap:
    """Each `model`'s `estimate` for each name in the index.

    A few models get a marker each, with limits. More get a row each of a heatmap, which is shaded
    by the distance from the axis' reference line.
    """
    names = table.index.unique()
    if len(models) > len(MARKERS):
        values = table.pivot(columns="model", values="estimate").T
        values = values.loc[models.intersection(values.index, sort=False), names]
        low, high = Chart([], axis).limits
        written = "{:.0%}".format if axis.as_percent else decimal
        texts = values.map(lambda value: "" if math.isnan(value) else written(value))
        return heatmap(2 * (values - low) / (high - low) - 1, texts)
    lanes = {model: lane for lane, model in enumerate(models) if model in set(table["model"])}
    colours, rows = (colour, INK, NEUTRAL, colour), []
    for name, label in zip(names, labels(names), strict=True):
        own = table.loc[[name]]
        marks = [
            Interval(row.estimate, row.lower, row.upper, colours[lane], MARKERS[lane], lane)
            for row, lane in zip(own.itertuples(), own["model"].map(lanes), strict=True)
        ]
        rows.append(Row(label, "" if own["estimate"].count() else NOT_ESTIMABLE, (), marks))
    keys = (Interval(0, colour=colours[lane], marker=MARKERS[lane]) for lane in lanes.values())
    return Chart(rows, axis, dict(zip(labels(pd.Index(lanes)), keys, strict=True)))


def heatmap(values: pd.DataFrame, texts: pd.DataFrame) -> Heatmap:
    """`values` run from -1 to 1."""
    cells = [
        [Cell(text, shade(value)) for text, value in zip(words, numbers, strict=True)]
        for words, numbers in zip(texts.to_numpy(), values.to_numpy(float), strict=True)
    ]
    return Heatmap(labels(values.index), labels(values.columns), cells)
