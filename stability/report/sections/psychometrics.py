"""Reliability, correlations between subscales, attributes and human norms."""

from collections.abc import Iterator

import pandas as pd

from stability.psychometrics.correlations import PAIR, both_ways
from stability.psychometrics.human_norms import NOT_COMPARED, UNMATCHED
from stability.psychometrics.samples import BETWEEN, MIN_RESPONDENTS, TOO_FEW, WITHIN
from stability.psychometrics.subscales import SUBSCALE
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
)
from stability.study.names import ALL


@section("Contrasts by attribute")
def contrasts(description: Description) -> Iterator[Element]:
    table = description.contrasts
    if table.empty:
        return
    yield (
        "Differences in mean item scores, and in letter-balanced shares of choices. Each attribute "
        "is taken alone, so it carries the effect of any that goes with it. The first 95% interval "
        "is for these very profiles or models, and the second for others like them. Neither allows "
        f"for there being {counted(len(table), 'contrast')}."
    )
    for (facet, attribute), own in table.groupby(["facet", "attribute"], sort=False):
        clarity = own["estimate"].abs() / (own["upper"] - own["lower"])
        own = own.loc[clarity.sort_values(ascending=False).index]
        general = own.assign(lower=own["general_lower"], upper=own["general_upper"])
        rows = columns_of(own, "instrument", "measure", "model", "contrast", "units")
        rows["These"] = intervals(own, _significant, "estimate")
        rows["Others like them"] = intervals(general, _significant, "estimate")
        yield Table(
            f"By the {facet}'s {attribute}, clearest first", rows, analyze_file("contrasts")
        )


def _significant(value: float) -> str:
    """A slope per year of age, or per parameter, would round to nothing."""
    return decimal(value) if abs(value) >= 0.1 else f"{value:z.2g}"


@section("Against human norms")
def norms(description: Description) -> Iterator[Element]:
    table = description.against_norms
    if table.empty:
        return
    unmatched, table = table[table["note"] == UNMATCHED], table[table["note"] != UNMATCHED]
    yield "Each score minus people's mean item score, with its 95% interval."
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


COEFFICIENTS = {
    "pearson": "Observed (Pearson)",
    "spearman": "Observed (Spearman)",
    "corrected": "Corrected for measurement error",
}
_MOST_SUBSCALES = 16  # in a square heatmap
_FILE = analyze_file("correlations")
_RELATIONS = ("agrees", "absent", "reversed", "extra")


@section("Correlations between subscales")
def correlations(description: Description) -> Iterator[Element]:
    table, human = description.correlations, description.against_humans
    if table.empty:
        return
    yield (
        "A respondent is a model with a profile; repeats are not respondents. Corrected "
        "correlations allow for the error in each score, and come with 95% credible intervals."
    )
    if len(human):
        yield (
            "People's correlations are uncorrected, and as MOSAIC reports them; ns was not "
            "significant. Differences among models need not resemble those among people."
        )
        yield Bullets([caveat for caveat in human["caveat"].unique() if caveat])
    # An empty heatmap is shown only where there is no other.
    compared = human["level"][human["verdict"] != NOT_COMPARED]
    human = human[human["level"].isin(compared if len(compared) else human["level"][:1])]
    yield _within(headline(table, WITHIN), headline(human, WITHIN))
    yield _between(headline(table, BETWEEN), headline(human, BETWEEN))


def headline(table: pd.DataFrame, level: str) -> pd.DataFrame:
    """Of several models, the rows that pool them."""
    rows = table[table["level"] == level]
    return rows[rows["model"] == ALL] if rows["model"].nunique() > 1 else rows


@section("Within models, across their profiles")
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
    if too_few := (table["note"] == TOO_FEW).all():
        yield (
            f"Too few respondents: {n}. No correlation is estimated from fewer than "
            f"{MIN_RESPONDENTS} independent ones. More models or profiles would help; more repeats "
            "would not."
        )
    if len(human):
        yield from _beside_people(human, n, too_few)
    if too_few:
        return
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


def _beside_people(human: pd.DataFrame, n: str, too_few: bool) -> Iterator[Element]:
    yield _heatmap("People", human, "human", blank="ns")
    caption = f"LLMs: too few respondents, {n}" if too_few else f"LLMs, corrected, {n}"
    yield _heatmap(caption, human, "corrected")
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


@section("Reliability")
def reliability(description: Description) -> Iterator[Element]:
    table = description.reliability
    if table.empty:
        return
    yield (
        "Alpha and omega say whether a subscale's items rank respondents alike: a model's profiles "
        "(within), or the models (between). Repeats are not respondents."
    )
    for level, few in table[table["note"] == TOO_FEW].groupby("level"):
        yield (
            f"Too few respondents for {counted(len(few), 'estimate')} {level} models: at most "
            f"{few['respondents'].max()}, where {MIN_RESPONDENTS} are needed."
        )
    table = table[table["note"] != TOO_FEW]
    for level, own in table.groupby("level", sort=False):
        yield _alphas(str(level), own)
    rows = columns_of(table, "instrument", "subscale", "level", "model", "respondents", "items")
    for name in ("alpha", "omega"):
        limits = table.assign(lower=table[f"{name}_lower"], upper=table[f"{name}_upper"])
        rows[name.capitalize()] = intervals(limits, decimal, name)
    yield Table(
        "Reliability, with 95% intervals",
        rows.assign(Note=table["note"]),
        analyze_file("reliability"),
        folded=True,
    )


def _alphas(level: str, table: pd.DataFrame) -> Figure:
    caption, by_subscale = f"Alpha {level} models", table.groupby(SUBSCALE, sort=False)
    rows = by_subscale.agg(
        estimate=("alpha", "first"), lower=("alpha_lower", "first"), upper=("alpha_upper", "first")
    )
    if table["model"].nunique() > 1:
        caption += ": median and range of the models"
        rows = by_subscale["alpha"].agg(estimate="median", lower="min", upper="max")
    several = table["instrument"].nunique() > 1
    shown = rows.set_axis([": ".join(n) if several else n[1] for n in rows.index])
    shown = shown.head(MOST_FIGURE_ROWS)
    low = shown[["estimate", "lower"]].fillna(0).clip(-1, 0).min(axis=None)  # alpha has no floor
    chart = from_tables.dots(shown, NEUTRAL, Axis("Cronbach's alpha", low, 1))
    return Figure(caption + part_of(shown, rows, "first", "subscales"), chart)
