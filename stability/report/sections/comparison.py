"""The comparison of models, in words, tables and a figure."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from stability.psychometrics.subscales import OTHER_IDEAS, OTHER_PROMPTS, SAME_PROMPTS
from stability.report.elements import (
    MOST_FIGURE_ROWS,
    Alert,
    Bullets,
    Element,
    Figure,
    Lead,
    Table,
    section,
)
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Chart, Interval, Row
from stability.report.figures.palette import LIGHT, NEUTRAL, USUAL
from stability.report.wording import (
    Format,
    counted,
    decimal,
    intervals,
    joined,
    part_of,
    probability,
    thousandths,
)
from stability.study.names import IDEA, MODEL

if TYPE_CHECKING:
    from stability.decisions.compare import Comparison

MANY_MISSING = 0.05  # of the answers' range: from here on, worst-case bounds are shown
_MOST_PAIRED = 12  # in the report of a whole analysis, which should not wait for more
_COLOURS = {"": USUAL[MODEL], "fixed_": NEUTRAL, "naive_": LIGHT}
_KINDS = {"raw": "Differences", "levelled": "Differences without each model's rating level"}


def tables(comparison: "Comparison") -> dict[str, pd.DataFrame]:
    further = ("differences", "ranks", "signs")
    return {"comparison": comparison.scores} | {
        f"comparison_{name}": getattr(comparison, name) for name in further
    }


@section("Comparing models")
def overview(comparison: "Comparison") -> Iterator[Element]:
    paired = len(comparison.scores) <= _MOST_PAIRED
    if paired:
        yield Lead(_clear_differences(comparison))
    yield from _scores(comparison, folded=True)
    if paired:
        yield from _pairs(comparison, folded=True)
    yield "For other subscales, options or models, and every pair, run: stability compare DIR"


@section("Comparing models")
def in_full(comparison: "Comparison") -> Iterator[Element]:
    yield Lead(_clear_differences(comparison))
    yield from _scores(comparison, folded=False)
    yield from _pairs(comparison, folded=False)


def method(comparison: "Comparison") -> str:
    sampled = joined(f"{name} ({n:,} levels)" for name, n in comparison.sampled.items())
    counting = f"treat {sampled} as random samples" if sampled else "count repeats alone"
    at = joined(f"{facet} {level}" for facet, level in comparison.baseline.items())
    held = joined(comparison.fixed)
    models = counted(len(comparison.scores), "model") + (f" at {at}" if at else "")
    sentences = [
        f"We estimated {comparison.measurements.name} for {models}.",
        f"The 95% intervals {counting}, by a random-effects analysis of variance of the cell "
        "means that allows for the uncertainty of its components.",
        f"The levels of {held} were taken as fixed." if held else "",
    ]
    if (imputed := comparison.scores["imputed"].mean()) > 0:
        sentences.append(f"Empty cells ({probability(imputed)}) were multiply imputed.")
    if untested := comparison.untested:
        sentences.append(f"Not tested: {joined(untested)}.")
    return " ".join(filter(None, sentences))


def figure(comparison: "Comparison") -> Figure:
    """The highest model comes first. Its row has a lane for each kind of interval."""
    table, kinds, written = comparison.scores, _kinds(comparison), _format(comparison)
    shown = table.sort_values("estimate", ascending=False).head(MOST_FIGURE_ROWS)
    rows = []
    for name, row in zip(from_tables.labels(shown["model"]), shown.to_dict("records"), strict=True):
        marks = [
            Interval(np.nan, row[f"{kind}lower"], row[f"{kind}upper"], _COLOURS[kind], lane=lane)
            for lane, kind in enumerate(kinds)
        ]
        estimate = Interval(row["estimate"], colour=_COLOURS[""])
        rows.append(Row(name, written(row["estimate"]), (), [*marks, estimate]))
    legend = {label: Interval(colour=_COLOURS[kind]) for kind, label in kinds.items()}
    caption = f"Estimates of {comparison.measurements.name}" + part_of(
        shown, table, "top", "models"
    )
    return Figure(caption, Chart(rows, Axis("Estimate and 95% intervals"), legend))


def _clear_differences(comparison: "Comparison") -> str:
    if len(comparison.scores) < 2:
        return ""
    raw = comparison.differences[comparison.differences["kind"] == "raw"]
    clear, naive = (
        ((raw[f"{kind}lower"] > 0) | (raw[f"{kind}upper"] < 0)).sum() for kind in ("", "naive_")
    )
    return (
        f"The 95% interval excludes zero for {clear:,} of {counted(len(raw), 'difference')} "
        f"between models. Naive intervals would exclude it for {naive:,}."
    )


def _scores(comparison: "Comparison", *, folded: bool) -> Iterator[Element]:
    table = comparison.scores.sort_values("estimate", ascending=False)
    yield method(comparison)
    yield from map(Alert, comparison.measurements.caveats)
    yield "The naive interval takes every answer to be independent of the others."
    if not folded:
        yield (
            "In scores.csv, lower and upper are narrower than here, since they are for the same "
            "prompts, asked again."
        )
        yield Bullets([f"{n} is not tested: {why}." for n, why in comparison.untested.items()])
    yield figure(comparison)
    rows = _written(table, comparison, table[["model"]])
    yield Table(
        f"Each model, with 95% intervals: {comparison.measurements.name}",
        rows,
        "comparison.csv",
        folded,
    )
    if "Worst case" in rows:
        yield "Many replies hold no answer. The worst case puts them all at one end or the other."


def _pairs(comparison: "Comparison", *, folded: bool) -> Iterator[Element]:
    if len(comparison.scores) < 2:
        return
    for kind, table in comparison.differences.groupby("kind", sort=False):
        rows = _written(table, comparison, table[["model", "other"]])
        rows["P(higher)"] = table["probability"].map(probability)
        yield Table(
            f"{_KINDS[str(kind)]}: {comparison.measurements.name}",
            rows,
            "comparison_differences.csv",
            folded,
        )
    if comparison.measurements.levelled is None and not folded:
        yield "A model's rating level can be removed only from a subscale, by the other ideas."

    signs = comparison.signs
    texts = signs["note"].where(signs["note"] != "", signs["probability"].map(probability))
    rows = signs[["model", "other"]].drop_duplicates().rename(columns=str.capitalize)
    for facet, own in texts.groupby(signs["facet"], sort=False):
        if not (folded and facet in comparison.untested):
            rows[f"New {facet}"] = own.to_numpy()
    if rows.shape[1] > 2:
        caption = "The chance that a raw difference keeps its sign at one new level"
        yield Table(caption, rows, "comparison_signs.csv", folded)

    ranks = comparison.ranks
    likeliest = ranks.loc[ranks.groupby("model", sort=False)["probability"].idxmax()]
    rows = pd.DataFrame(
        {
            "Model": likeliest["model"],
            "Likeliest rank": likeliest["rank"],
            "Its probability": likeliest["probability"].map(probability),
            "P(highest)": ranks["probability"][ranks["rank"] == 1].map(probability).to_numpy(),
        }
    )
    yield Table("Ranks", rows.sort_values("Likeliest rank"), "comparison_ranks.csv", folded)


def _kinds(comparison: "Comparison") -> dict[str, str]:
    """Each interval's label, by the prefix of its columns."""
    same_ideas = OTHER_PROMPTS if set(comparison.sampled) - {IDEA} else SAME_PROMPTS
    if IDEA not in comparison.sampled:
        return {"": same_ideas, "naive_": "Naive"}
    return {"": OTHER_IDEAS, "fixed_": same_ideas, "naive_": "Naive"}


def _written(table: pd.DataFrame, comparison: "Comparison", names: pd.DataFrame) -> pd.DataFrame:
    rows, span = names.rename(columns=str.capitalize), np.ptp(comparison.measurements.limits)
    written = _format(comparison)

    def between(lower: str, upper: str) -> pd.Series:
        return table[lower].map(written) + " to " + table[upper].map(written)

    (_, headline), *others = _kinds(comparison).items()
    rows[headline] = intervals(table, written, "estimate")
    for prefix, label in others:
        if table[f"{prefix}lower"].notna().any():
            rows[label] = between(f"{prefix}lower", f"{prefix}upper")
    if np.isfinite(span) and (table["worst_high"] - table["worst_low"]).max() > MANY_MISSING * span:
        rows["Worst case"] = between("worst_low", "worst_high")
    return rows


def _format(comparison: "Comparison") -> Format:
    span = np.ptp(comparison.measurements.limits)
    if np.isinf(span):  # Amounts may be of any size.
        span = comparison.scores["estimate"].abs().max()
    return thousandths if span <= 1 else decimal
