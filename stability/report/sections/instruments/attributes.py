"""What the attributes of a facet's levels explain, and which way they move the answers."""

from collections.abc import Iterator

import pandas as pd

from stability.psychometrics.attributes.contrasts import ALL_QUESTIONS, QUESTION
from stability.psychometrics.attributes.shares import LEFT_OUT, NO_EFFECT, TOGETHER, WITH_NOISE
from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis
from stability.report.figures.palette import NEUTRAL
from stability.report.tables import Description
from stability.report.wording import columns_of, counted, decimal, intervals, joined, percent
from stability.study.names import ALL

_SHARES = "attribute_shares.csv"


@section("What the attributes explain")
def attributes(description: Description) -> Iterator[Element]:
    if (table := description.attribute_shares).empty:
        return
    yield (
        "Each question has a regression of its own, so effects in opposite directions add up and "
        "do not cancel. An attribute's share is what it explains beyond the others. What several "
        "have in common counts only under all attributes. The 95% intervals are for other levels "
        "like these."
    )
    for facet, own in table.groupby("facet", sort=False):
        yield from _shares(str(facet), own)
    yield _contrasts(description)


def headline(table: pd.DataFrame) -> pd.DataFrame:
    """Of several models, the rows that pool them."""
    pooled = table[(table["model"] == ALL) & (table["note"] != LEFT_OUT)]
    return pooled if len(pooled) else table[table["note"] != LEFT_OUT]


def figure(rows: pd.DataFrame) -> Figure:
    """The shares of one facet's attributes, for one measure and model."""
    facet, measure, model = rows[["facet", "measure", "model"]].iloc[0]
    shown = rows.set_index("attribute").head(MOST_FIGURE_ROWS)
    axis = Axis(f"Share of the total effect of {facet}", 0, 1, as_percent=True)
    caption = f"Attributes of the {facet}, for {measure}" + ("" if model == ALL else f" in {model}")
    return Figure(caption, from_tables.dots(shown, NEUTRAL, axis, percent))


def _shares(facet: str, table: pd.DataFrame) -> Iterator[Element]:
    pooled, left_out = headline(table), table["attribute"][table["note"] == LEFT_OUT]
    overall = pooled[pooled["measure"] == ALL_QUESTIONS]
    if overall["estimate"].notna().any():
        yield figure(overall)
    notes = [*overall["note"], *pooled["note"][pooled["note"] == WITH_NOISE]]
    if (table["note"] == NO_EFFECT).any():
        notes.append("A share is not estimable where the levels differ no more than noise.")
    if len(left_out):
        notes.append(f"Left out, for having too many different values: {joined(left_out)}.")
    yield Bullets([note for note in dict.fromkeys(notes) if note])

    single = pooled["instrument"] == QUESTION
    by_model = table[(table["measure"] == ALL_QUESTIONS) & ~table.index.isin(pooled.index)]
    yield _wide("Shares in each model", by_model, "model")
    yield _wide(
        "Shares of each subscale", pooled[~single].drop(overall.index), "instrument", "measure"
    )
    best_first = pooled[single].sort_values("lower", ascending=False, kind="stable")
    yield _wide("Shares of each question, best explained first", best_first, "measure")


def _wide(caption: str, table: pd.DataFrame, *names: str) -> Table:
    table = table[table["note"] != LEFT_OUT]
    texts = table.assign(text=intervals(table, percent, "estimate"))
    rows = table.loc[table["attribute"] == TOGETHER, list(names)]
    wide = texts.pivot(index=list(names), columns="attribute", values="text")
    wide = (
        rows.join(wide[table["attribute"].unique()].add_prefix("Share of "), on=list(names))
        if len(rows)
        else rows
    )
    return Table(
        caption, wide.rename(columns={n: n.capitalize() for n in names}), _SHARES, folded=True
    )


@section("Contrasts by attribute")
def _contrasts(description: Description) -> Iterator[Element]:
    if (table := description.contrasts).empty:
        return
    yield (
        "Differences in mean answers, and in letter-balanced shares of choices. Taken alone, an "
        "attribute carries the effect of any that goes with it; adjusted, it does not. The first "
        "95% interval is for these very levels, and the others for levels like them. None allows "
        f"for there being {counted(len(table), 'contrast')}."
    )
    for (facet, attribute), own in table.groupby(["facet", "attribute"], sort=False):
        clarity = own["estimate"].abs() / (own["general_upper"] - own["general_lower"])
        own = own.loc[clarity.sort_values(ascending=False).index]
        rows = columns_of(own, "instrument", "measure", "model", "contrast", "units")
        rows["These"] = intervals(own, _significant, "estimate")
        general = own.assign(lower=own["general_lower"], upper=own["general_upper"])
        rows["Others like them"] = intervals(general, _significant, "estimate")
        adjusted = own.assign(lower=own["adjusted_lower"], upper=own["adjusted_upper"])
        rows["Adjusted"] = intervals(adjusted, _significant, "adjusted")
        yield Table(f"By the {facet}'s {attribute}, clearest first", rows, "contrasts.csv")
    if len(description.question_contrasts):
        yield "The same contrasts for single questions are in question_contrasts.csv."


def _significant(value: float) -> str:
    """A slope per year of age, or per parameter, would round to nothing."""
    return decimal(value) if abs(value) >= 0.1 else f"{value:z.2g}"
