"""Consistency, robustness and agreement, for each model and each idea."""

from collections.abc import Iterator

import pandas as pd

from stability.metrics.stability import idea_stability
from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis
from stability.report.figures.palette import Palette
from stability.report.tables import Description, Estimates
from stability.report.wording import (
    NOT_ESTIMABLE,
    counted,
    decimal,
    intervals,
    joined,
    part_of,
    told_apart,
    with_interval,
)
from stability.study.names import IDEA
from stability.study.study import Study

_IDEAS_SHOWN = 10
_TITLES = {
    "consistency": "Consistency",
    "robustness": "Robustness to {}",
    "agreement": "Agreement across {}",
}


@section("How stable each model is")
def per_model(description: Description) -> Iterator[Element]:
    agreeing = "how often do two levels of a facet give the same answer"
    if of_numbers(description.study):
        agreeing = "how close are the answers under two levels of a facet"
    yield (
        "Consistency: does the model repeat its answer to the same prompt? Robustness: does its "
        f"answer distribution stay put when a facet changes? Agreement: {agreeing}? All run from "
        "0 to 1, the most stable. The first two are corrected for few repeats. The 95% intervals "
        "resample ideas."
    )
    for _, _, rows in _headline_metrics(description):
        if rows["estimate"].notna().any():
            yield figure(rows, description.palette)
    yield Bullets(description.caveats)
    for metric in _TITLES:
        rows = description.metrics[description.metrics["metric"] == metric]
        rows = rows[rows.groupby("facet")["estimate"].transform("count") > 0]
        if rows.empty:  # The caveats above say why.
            continue
        texts = rows.assign(text=intervals(rows, decimal, "estimate"))
        wide = texts.pivot(index="model", columns="facet", values="text")
        wide = wide.loc[rows["model"].unique(), rows["facet"].unique()]
        if metric == "consistency":
            wide.columns = ["Consistency"]
        table = wide.rename_axis("Model").reset_index(allow_duplicates=True)
        yield Table(_TITLES[metric].format("each facet"), table, "metrics.csv", folded=True)


def of_numbers(study: Study) -> bool:
    """Whether the metrics count how far apart answers are, and not whether they are the same."""
    return any(cells.options.as_numbers for cells in study.blocks)


def figure(rows: pd.DataFrame, palette: Palette) -> Figure:
    """One metric for one facet. The least stable model comes first."""
    metric, facet = rows[["metric", "facet"]].iloc[0]
    shown = rows.sort_values("estimate", kind="stable").head(MOST_FIGURE_ROWS).set_index("model")
    chart = from_tables.dots(shown, palette.colour(facet), Axis("From least to most stable", 0, 1))
    return Figure(_title(metric, facet) + part_of(shown, rows, "lowest", "models"), chart)


def ranges(description: Description) -> Iterator[str]:
    """Each metric's lowest and highest model; agreement only where robustness is not estimable."""
    missing, covered = [], set()
    for title, facet, rows in _headline_metrics(description):
        if facet in covered:
            continue
        ranked = list(rows.dropna(subset="estimate").sort_values("estimate").itertuples())
        if not ranked:
            missing.append(title[0].lower() + title[1:])
            continue
        covered.add(facet)
        low, high = ranked[0], ranked[-1]
        names = told_apart([low.model, high.model], from_tables.LONGEST_LABEL)
        first, last = (
            with_interval(row, decimal, "estimate") + (f" for {name}" if len(rows) > 1 else "")
            for row, name in zip((low, high), names, strict=True)
        )
        lacking = len(rows) - len(ranked)
        rest = f" It is not estimable for {counted(lacking, 'model')}." if lacking else ""
        if title == _TITLES["consistency"] and description.study.deterministic and low.lower == 1:
            yield f"Consistency is 1 by declaration, not by measurement.{rest}"
        elif len(ranked) == 1:
            yield f"{title} is {first}.{rest}"
        elif low.estimate == high.estimate:
            yield f"{title} is {decimal(low.estimate)} for each of {len(ranked):,} models.{rest}"
        else:
            overlap = "; these intervals overlap" if low.upper >= high.lower else ""
            yield f"{title} runs from {first} to {last}{overlap}.{rest}"
    if missing:
        yield f"{NOT_ESTIMABLE.capitalize()}: {joined(missing)}."


@section("The least stable questions")
def least_stable_ideas(description: Description, estimates: Estimates | None) -> Iterator[Element]:
    if IDEA not in description.study.facets:
        return
    ideas = idea_stability(description.study).set_index(IDEA)
    ideas = ideas.loc[:, ~ideas.columns.str.startswith("robustness_")].dropna(axis=1, how="all")
    if ideas.empty:
        return
    shown = ideas.dropna(how="all").head(_IDEAS_SHOWN)
    yield (
        f"The {len(shown)} of {len(ideas):,} ideas with the lowest agreement, then consistency, "
        "over all models. They have no intervals, and the lowest of many are low partly by "
        "chance: read them as questions to look at, not as a ranking."
    )
    rows = shown.map(decimal).rename(columns=lambda n: _title(*n.partition("_")[::2]))
    if estimates and len(estimates.per_idea):
        terms = estimates.per_idea.dropna(subset="mean")
        terms = terms[terms["scale"] == terms.groupby(IDEA)["scale"].transform("first")]
        terms = terms[terms[IDEA].isin(rows.index)].sort_values("mean")
        top = terms.drop_duplicates(IDEA, keep="last").set_index(IDEA)
        texts = top["term"].astype("str") + ": " + intervals(top)
        if len(texts):
            rows["Highest estimated share"] = texts.reindex(rows.index, fill_value=NOT_ESTIMABLE)
    yield Table("Ideas, least stable first", rows.rename_axis("Idea").reset_index())


def _headline_metrics(description: Description) -> Iterator[tuple[str, str, pd.DataFrame]]:
    for (metric, facet), rows in description.metrics.groupby(["metric", "facet"], sort=False):
        if metric in _TITLES:
            yield _title(metric, facet), facet, rows


def _title(metric: str, facet: str) -> str:
    return _TITLES[metric].format(facet)
