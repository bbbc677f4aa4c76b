"""Each model's accuracy, and its spread over prompts, in words, tables and a figure."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stability.report.elements import MOST_FIGURE_ROWS, Element, Figure, Lead, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Chart, Interval, Row
from stability.report.figures.palette import INK, USUAL
from stability.report.sections.effects import row_names, sampling
from stability.report.wording import intervals, part_of, percent, with_interval

_FILE = "accuracy.csv"
_OF_PROMPTS = USUAL["perturbation"]


@section("Accuracy")
def accuracy(table: pd.DataFrame) -> Iterator[Element]:
    """From the table of `st.accuracy`, which may be empty."""
    if table.empty:
        return
    table = table.sort_values("estimate", ascending=False, kind="stable")
    keys, top = table[_keys(table)].rename(columns=str.capitalize), next(table.itertuples())
    names = row_names(table, _keys(table))
    which = f"The highest accuracy is that of {names.iloc[0]}:" if len(table) > 1 else "Accuracy is"
    yield Lead(f"{which} {with_interval(top, percent, 'estimate')}.")
    yield f"A reply without an answer counts as wrong. {_non_answers(table, names)}"
    yield " ".join([sampling(table), *filter(None, table["note"].unique())])
    yield figure(table)
    rows = keys.assign(Accuracy=intervals(table, percent, "estimate"))
    if table["non_answers"].any():
        rows["No answer"] = table["non_answers"].map(percent)
        rows["Accuracy if answered"] = table["if_answered"].map(percent)
    yield Table("Accuracy, with 95% intervals", rows, _FILE)
    if table["prompts"].max() > 1:
        yield from _over_prompts(table, keys)


def figure(table: pd.DataFrame) -> Figure:
    """The most accurate comes first. A second lane runs from its worst prompt to its best."""
    shown = table.sort_values("estimate", ascending=False, kind="stable").head(MOST_FIGURE_ROWS)
    legend, rows = {"Estimate, with 95% interval": Interval(0, colour=INK)}, []
    names = from_tables.labels(row_names(shown, _keys(table)))
    for name, row in zip(names, shown.itertuples(), strict=True):
        marks = [Interval(row.estimate, row.lower, row.upper)]
        if np.isfinite(row.best):
            marks.append(Interval(np.nan, row.worst, row.best, _OF_PROMPTS, lane=1))
            legend["Worst to best prompt"] = Interval(colour=_OF_PROMPTS)
        rows.append(Row(name, percent(row.estimate), (), marks))
    caption = "The share of right answers" + part_of(shown, table, "top", "rows")
    return Figure(caption, Chart(rows, Axis("Accuracy", as_percent=True), legend))


def _non_answers(table: pd.DataFrame, names: pd.Series) -> str:
    if not table["non_answers"].any():
        return "There were none."
    row = table.loc[(most := (table["if_answered"] - table["estimate"]).fillna(1).idxmax())]
    if np.isnan(row["if_answered"]):
        return f"Every reply of {names[most]} was such."
    return (
        f"That matters most for {names[most]}: without its {percent(row['non_answers'])} of such "
        f"replies, {percent(row['estimate'])} would be {percent(row['if_answered'])}."
    )


def _over_prompts(table: pd.DataFrame, keys: pd.DataFrame) -> Iterator[Element]:
    yield (
        "The best of many prompts owes part of its lead to luck. So the worst and best are scored "
        "on other questions than chose them; what they seemed to score is in parentheses."
    )
    always = table.filter(like="always_right").set_axis(["mean", "lower", "upper"], axis=1)
    rows = keys.assign(Prompts=table["prompts"], SD=table["sd"].map(percent))
    for end in ("worst", "best"):
        seen = table[f"{end}_seen"].map(percent) + ", " + table[f"{end}_prompt"].astype("str")
        rows[end.capitalize()] = (table[end].map(percent) + " (" + seen + ")").fillna("")
    rows["Right under every prompt"] = intervals(always)
    yield Table("Accuracy over prompts", rows, _FILE)


def _keys(table: pd.DataFrame) -> list[str]:
    return list(table.columns[: list(table).index("estimate")])
