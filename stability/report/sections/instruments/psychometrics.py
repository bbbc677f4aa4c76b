"""Whether an instrument works: its reliability, its structure, and its subscales' correlations."""

from collections.abc import Iterator

import pandas as pd

from stability.psychometrics.covariance.correlations import PAIR, both_ways
from stability.psychometrics.covariance.samples import BETWEEN, MIN_RESPONDENTS, TOO_FEW, WITHIN
from stability.psychometrics.covariance.structure import AGAINST, MISPLACED
from stability.psychometrics.people.human_norms import NOT_COMPARED
from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis
from stability.report.figures.palette import NEUTRAL
from stability.report.tables import Description
from stability.report.wording import (
    analyze_file,
    columns_of,
    counted,
    decimal,
    intervals,
    joined,
    part_of,
    probability,
    shortened,
)
from stability.study.names import ALL

COEFFICIENTS = {
    "pearson": "Observed (Pearson)",
    "spearman": "Observed (Spearman)",
    "corrected": "Corrected for measurement error",
}
_MOST_SUBSCALES = 16  # in a square heatmap
_FILE = "correlations.csv"
_RELATIONS = ("agrees", "absent", "reversed", "extra")


@section("Reliability")
def reliability(description: Description) -> Iterator[Element]:
    everything = description.reliability
    table = everything[everything["note"] != TOO_FEW]
    if table.empty:
        yield _too_few(everything)
        return
    yield (
        "Alpha and omega say whether a subscale's items rank respondents alike. "
        + _respondents(table)
    )
    for _, own in table.groupby("level", sort=False):
        if own["alpha"].notna().any():
            yield alphas(own)
    rows = columns_of(table, "instrument", "subscale", "level", "model", "respondents", "items")
    for name in ("alpha", "omega"):
        rows[name.capitalize()] = _with_limits(table, name)
    rows["Note"] = table["note"]
    yield Table("Reliability, with 95% intervals", rows, "reliability.csv", folded=True)
    if len(few := everything.drop(table.index)):
        yield f"Too few respondents for {counted(len(few), 'further estimate')}."


def alphas(table: pd.DataFrame) -> Figure:
    """The alphas at one level."""
    limits = {"alpha": "estimate", "alpha_lower": "lower", "alpha_upper": "upper"}
    rows, caption = _over_models(table.rename(columns=limits), _subscale_names(table))
    caption, shown = f"Alpha {table['level'].iloc[0]} models{caption}", rows.head(MOST_FIGURE_ROWS)
    low = shown[["estimate", "lower"]].fillna(0).clip(-1, 0).min(axis=None)  # Alpha has no floor.
    chart = from_tables.dots(shown, NEUTRAL, Axis("Cronbach's alpha", low, 1))
    return Figure(caption + part_of(shown, rows, "first", "subscales"), chart)


@section("Does the instrument's structure hold?")
def structure(description: Description) -> Iterator[Element]:
    if len(table := description.structure):
        yield (
            "An item holds if it correlates with the rest of its subscale, and more than with any "
            "other subscale. It is not distinct if another subscale fits it about as well, and "
            "weak if its correlation is clearly below 0.3. " + _respondents(table)
        )
        yield on_keys(description)
        counts = pd.crosstab([table["level"], table["model"]], table["verdict"])
        counts = counts.sort_index(ascending=[False, True])
        rows = counts.rename_axis(columns=None).reset_index().rename(columns=str.capitalize)
        yield Table("Items with each verdict", rows)
        yield item_figure(table[table["level"] == table["level"].iloc[0]])
        worst = table.sort_values(
            "verdict", key=lambda v: ~v.isin([AGAINST, MISPLACED]), kind="stable"
        )
        rows = columns_of(worst, "subscale", "idea", "model", "verdict", "rival")
        rows.insert(4, "With its subscale", intervals(worst, decimal, "estimate"))
        rows["With the rival"] = (
            worst["rival_correlation"].map(decimal).where(worst["rival"] != "", "")
        )
        yield Table("Every item, faults first", rows, "structure.csv", folded=True)
    if len(table := description.acquiescence):
        yield (
            "Agreeing is how far the mean of the forward and the reversed items lies above the "
            "scale's midpoint. It is 0 if a model answers opposite statements in opposite ways. "
            "Across respondents, the two kinds of item should also correlate negatively."
        )
        yield acquiescence_figure(table)
        rows = columns_of(table, "instrument", "subscale", "model")
        rows["Agreeing"] = intervals(table, decimal, "estimate")
        if table["correlation"].notna().any():
            rows = rows.assign(
                Correlation=_with_limits(table, "correlation"), Verdict=table["verdict"]
            )
        yield Table("Forward and reversed items", rows, "acquiescence.csv", folded=True)


def on_keys(description: Description) -> str:
    """A sentence on the items that run against their subscale in half of the samples or more."""
    table = description.structure
    against = (table["verdict"] == AGAINST).groupby(table["idea"], sort=False).mean()
    if not (against >= 0.5).any():
        return ""
    return (
        f"Answers to {joined(map(shortened, against.index[against >= 0.5]))} run against the rest "
        "of their subscale, which distorts its score and its alpha. Check the reverse keys; if "
        "they are right, the model may be agreeing whatever an item says."
    )


def item_figure(table: pd.DataFrame) -> Figure:
    """The item-rest correlations at one level. The lowest come first."""
    names = table["subscale"] + ": " + table["idea"]
    rows, caption = _over_models(table, names)
    shown = rows.sort_values("estimate", kind="stable").head(MOST_FIGURE_ROWS)
    axis = Axis("Correlation with the rest of its subscale", -1, 1, reference=0)
    caption = f"Items {table['level'].iloc[0]} models{caption}" + part_of(
        shown, rows, "lowest", "items"
    )
    return Figure(caption, from_tables.dots(shown, NEUTRAL, axis))


def acquiescence_figure(table: pd.DataFrame) -> Figure:
    table = table[table["level"] == WITHIN]
    rows, caption = _over_models(table, _subscale_names(table))
    shown = rows.head(MOST_FIGURE_ROWS)
    axis = Axis("Mean of forward and reversed items, less the midpoint", reference=0)
    caption = f"Agreeing with both sides{caption}" + part_of(shown, rows, "first", "subscales")
    return Figure(caption, from_tables.dots(shown, NEUTRAL, axis))


def _over_models(table: pd.DataFrame, names: pd.Series) -> tuple[pd.DataFrame, str]:
    """One row for each name, and what the caption must then add."""
    if table["model"].nunique() == 1:
        return table.set_index(names), ", with 95% intervals"
    rows = table.groupby(names, sort=False)["estimate"].agg(
        estimate="median", lower="min", upper="max"
    )
    return rows, ": median and range of the models"


def _subscale_names(table: pd.DataFrame) -> pd.Series:
    several = table["instrument"].nunique() > 1
    return table["instrument"] + ": " + table["subscale"] if several else table["subscale"]


def _with_limits(table: pd.DataFrame, name: str) -> pd.Series:
    limits = table.assign(lower=table[f"{name}_lower"], upper=table[f"{name}_upper"])
    return intervals(limits, decimal, name)


def _respondents(table: pd.DataFrame) -> str:
    within = table["facet"][table["level"] == WITHIN].str.replace("+", " × ")
    kinds = [f"a model's levels of {name} (within)" for name in within.unique()]
    if (table["level"] == BETWEEN).any():
        kinds.append("the models (between)")
    return f"The respondents are {', or '.join(kinds)}. Repeats are not respondents."


def _too_few(table: pd.DataFrame) -> str:
    if table.empty:
        return ""
    return (
        f"Too few respondents: n = {table['respondents'].max():,}, where {MIN_RESPONDENTS} "
        "independent ones are needed. More models, profiles or ways of asking would help; more "
        "repeats would not."
    )


@section("Correlations between subscales")
def correlations(description: Description) -> Iterator[Element]:
    table, human = description.correlations, description.against_humans
    if table.empty:
        return
    if (table["note"] == TOO_FEW).all():
        yield _too_few(table)
        return
    yield (
        "Corrected correlations allow for the error in each score, and come with 95% credible "
        "intervals. " + _respondents(table)
    )
    if len(human):
        yield (
            "People's correlations are uncorrected, and as MOSAIC reports them; ns was not "
            "significant. Differences among models need not resemble those among people."
        )
        yield Bullets([caveat for caveat in human["caveat"].unique() if caveat])
    yield _within(headline(table, WITHIN), headline(human, WITHIN))
    yield _between(headline(table, BETWEEN), headline(human, BETWEEN))


def headline(table: pd.DataFrame, level: str) -> pd.DataFrame:
    """Of several models, the rows that pool them."""
    rows = table[table["level"] == level]
    return rows[rows["model"] == ALL] if rows["model"].nunique() > 1 else rows


@section("Within models")
def _within(table: pd.DataFrame, human: pd.DataFrame) -> Iterator[Element]:
    if len(table):
        yield f"Scores are taken about each model's mean. For each model alone, see {_FILE}."
        yield from _sample(table, human)


@section("Between models")
def _between(table: pd.DataFrame, human: pd.DataFrame) -> Iterator[Element]:
    if len(table):
        yield from _sample(table, human)


def _sample(table: pd.DataFrame, human: pd.DataFrame) -> Iterator[Element]:
    n = f"n = {table['respondents'].max():,}"
    if (table["note"] == TOO_FEW).all():
        yield _too_few(table)
        return
    if len(human):
        yield from _beside_people(human, n)
    if len(_names(both_ways(table), "a").unique()) <= _MOST_SUBSCALES:
        yield matrix(table, "pearson")
        yield matrix(table, "corrected")
    notes = table["note"][table["note"] != ""].value_counts()
    yield Bullets([f"{counted(k, 'pair')} not corrected: {note}." for note, k in notes.items()])
    strongest = table.sort_values("pearson", key=abs, ascending=False)
    yield Table("All pairs, strongest first", _written(strongest), _FILE, folded=True)


def matrix(table: pd.DataFrame, column: str) -> Figure:
    """Every pair of one sample's subscales."""
    caption = f"{COEFFICIENTS[column]}, n = {table['respondents'].max():,}"
    return _heatmap(caption, both_ways(table), column, square=True)


def _beside_people(human: pd.DataFrame, n: str) -> Iterator[Element]:
    yield _heatmap("People", human, "human", blank="ns")
    yield _heatmap(f"LLMs, corrected, {n}", human, "corrected")
    if (human["verdict"] == NOT_COMPARED).all():
        return
    verdicts = ", ".join(f"{name} {k}" for name, k in human["verdict"].value_counts().items())
    yield (
        f"Of {counted(len(human), 'pair')}: {verdicts}. A verdict needs a probability of 90%. "
        "Absent is within 0.1 of zero, and extra is a correlation that people do not show."
    )
    rows = _written(human)
    rows.insert(2, "People", human["human"].map(decimal).mask(human["human"].isna(), "ns"))
    for name in _RELATIONS:
        rows[name.capitalize()] = human[f"p_{name}"].map(probability)
    yield Table(
        "Against people", rows.assign(Verdict=human["verdict"]), analyze_file("against_humans")
    )


def _names(table: pd.DataFrame, side: str) -> pd.Series:
    instrument, subscale = table[f"instrument_{side}"], table[f"subscale_{side}"]
    return subscale if instrument.nunique() == 1 else instrument + ": " + subscale


def _heatmap(
    caption: str, pairs: pd.DataFrame, column: str, *, blank: str = "", square: bool = False
) -> Figure:
    pairs = pairs.sort_values(PAIR) if square else pairs
    names = pd.MultiIndex.from_arrays([_names(pairs, "a"), _names(pairs, "b")])
    rows, columns = names.unique(0), names.unique(0 if square else 1)
    values = (
        pd.Series(pairs[column].to_numpy(float), names).unstack().reindex(rows, columns=columns)
    )
    texts = values.map(lambda r: blank if pd.isna(r) else decimal(r).replace("0.", "."))
    return Figure(caption, from_tables.heatmap(values, texts))


def _written(table: pd.DataFrame) -> pd.DataFrame:
    rows = pd.DataFrame({"Subscale": _names(table, "a"), "With": _names(table, "b")})
    rows = rows.join(columns_of(table, "respondents"))
    rows["Pearson"], rows["Spearman"] = (
        table["pearson"].map(decimal),
        table["spearman"].map(decimal),
    )
    return rows.assign(Corrected=intervals(table, decimal, "corrected"))
