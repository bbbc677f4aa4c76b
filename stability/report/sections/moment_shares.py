"""The shares that need no fit."""

from collections.abc import Iterator

import pandas as pd

from stability.report.elements import MOST_FIGURE_ROWS, Bullets, Element, Figure, Table, section
from stability.report.figures import from_tables
from stability.report.figures.palette import Palette
from stability.report.tables import Description, by_scale, in_full
from stability.report.wording import intervals, part_of, whole_percent

_WORTH_SAYING = 0.05  # of a grid's cells are empty
_SCALES_PRINTED = 3


@section("Every share of the variation, estimated without a fit")
def on_page(description: Description) -> Iterator[Element]:
    table = description.moment_shares
    if len(table):
        yield (
            "Each scale's shares sum to 100%, and lines are 95% confidence intervals for the "
            "levels in this study. They come from the method of moments, by which a share near "
            "zero can be negative. For shares within each model and question, run “stability "
            "analyze”."
        )
    yield Bullets([*_cautions(description)])
    yield from figures(table, description.palette)
    for label, terms in by_scale(table):
        rows = pd.DataFrame({"Term": terms["term"], "Share (95% interval)": _written(terms)})
        caption = f"Shares: {in_full(label, description.models)}"
        yield Table(caption, rows, "moment_shares.csv", folded=True)


@section("Shares of the variance, by the method of moments")
def in_terminal(description: Description) -> Iterator[Element]:
    """The first block's scales, side by side."""
    if models := description.moments.models:
        first = next(iter(models.values())).key.block
        labels = [label for label, model in models.items() if model.key.block == first]
        table = description.moment_shares.set_index("term", drop=False)
        columns = {
            in_full(label, models): _written(table[table["scale"] == label])
            for label in labels[:_SCALES_PRINTED]
        }
        rows = pd.concat(columns, axis=1).fillna("").reset_index(names="Term")
        others = "; moment_shares.csv has the other scales" * (len(columns) < len(models))
        yield Table(f"Share (95% interval){others}", rows, "moment_shares.csv")
    yield Bullets([*_cautions(description)])


def figures(table: pd.DataFrame, palette: Palette) -> Iterator[Figure]:
    """A bar chart for each scale. A negative estimate is drawn as zero."""
    for label, terms in by_scale(table, details=False):
        largest = terms.nlargest(MOST_FIGURE_ROWS, "estimate").sort_index().set_index("term")
        shown = largest.rename(columns={"estimate": "mean"})[["mean", "lower", "upper"]]
        chart = from_tables.share_bars(shown.clip(lower=0), palette, "Share of variance")
        yield Figure(label + part_of(shown, terms, "largest", "terms"), chart)


def _written(terms: pd.DataFrame) -> pd.Series:
    return intervals(terms, centre="estimate")


def _cautions(description: Description) -> Iterator[str]:
    yield from description.moments.reasons
    empty = [model.design.imputed for model in description.moments.models.values()]
    if max(empty, default=0) >= _WORTH_SAYING:
        yield (
            f"Up to {whole_percent(max(empty))} of a scale's cells have no valid answer. The "
            "shares take those cells to be like the others."
        )
