"""Which scale a report opens with, and that scale's variance in a few plainly named sources."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import pandas as pd

from stability.psychometrics.subscales import SUBSCALE
from stability.report.elements import Figure
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Bar, Chart, Interval, Row
from stability.report.figures.palette import USUAL
from stability.report.tables import Estimates
from stability.report.wording import (
    intervals,
    joined,
    noun_for,
    part_of,
    trait_names,
    whole_percent,
)
from stability.study.names import IDEA, MODEL

ASKING, PERSONA = "asking", "profile"
_MOST_TRAITS = 15  # in the figure
LEFT_OVER = ("noise", "residual")
_LIMITS = ["lower", "upper"]
_NAMES = {  # in the order shown
    MODEL: "the model",
    PERSONA: "the persona",
    ASKING: "the way of asking",
    "confounded": "factors that were varied together",
    IDEA: "the question",
    "higher_order": "other interactions",
    "noise": "chance between repeats",
    "residual": "unexplained",
}


@dataclass(frozen=True, eq=False)
class Headline:
    """Accuracy for a benchmark, traits for an inventory, scores for ratings, else categories."""

    estimates: Estimates

    @cached_property
    def of_traits(self) -> bool:
        return not self.of_accuracy and self.estimates.score_decomposition["mean"].notna().any()

    @property
    def of_accuracy(self) -> bool:
        return self.estimates.model(self.estimates.main_scale).key.scale == "accuracy"

    @cached_property
    def labels(self) -> list[str]:
        """The values of `scale` that it rests on. Only an inventory can have several."""
        if self.of_traits:
            return list(self.estimates.score_decomposition.dropna(subset="mean")["scale"].unique())
        return [self.estimates.main_scale]

    @property
    def noun(self) -> str:
        if self.of_accuracy:
            return "right and wrong answers"
        model = self.estimates.model(self.labels[0])
        rated = model.key.scale == "score" and len(model.cells.options) != 2
        return "trait scores" if self.of_traits else "ratings" if rated else "answers"

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Columns trait (empty for single answers), source, name, mean, lower and upper."""
        if self.of_traits:
            table = pd.concat(map(self._of_traits, self.labels))
        else:
            table = self.estimates.by_source.rename(columns={"term": "source"}).assign(trait="")
            table = self.rows_of(table).dropna(subset="mean")
        table = table.sort_values("source", key=lambda s: s.map([*_NAMES].index), kind="stable")
        return table.assign(name=table["source"].map(_NAMES))

    @cached_property
    def figure(self) -> Figure:
        of = "each trait's score" if self.of_traits else f"the {self.noun}"
        state = " (not converged)" if set(self.labels) & set(self.estimates.unconverged) else ""
        caption = f"What accounts for the variation in {of}{state}"
        return self._stacked(caption) if self.of_traits else self._bars(caption)

    @property
    def imputed(self) -> float:
        """The fraction of cells without a valid answer, on the scale that has most."""
        return max(self.estimates.model(label).design.imputed for label in self.labels)

    @property
    def coverage(self) -> float:
        """The fraction of the answered cells that it rests on, where a study falls into blocks."""
        fit = self.estimates.fit
        blocks = fit.study.blocks
        if self.of_accuracy:
            models = (posterior.model for posterior in fit.posteriors.values())
            blocks = tuple(model.cells for model in models if model.key.scale == "accuracy")
        return sum(len(self.estimates.model(n).cells) for n in self.labels) / sum(map(len, blocks))

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["scale"].isin(self.labels)]

    def described(self, source: str) -> str:
        """A source's name, with the facets that it stands for where the name does not say."""
        from stability.decompose.shares import source_of

        factors = (f for label in self.labels for f in self.estimates.model(label).design.factors)
        facets = [name for f in factors if source_of((f,)) == source for name in f.facets]
        nouns = joined(dict.fromkeys(map(noun_for, facets)))
        return _NAMES[source] + (f" ({nouns})" if source in (ASKING, "confounded") else "")

    def _of_traits(self, label: str) -> pd.DataFrame:
        """Terms' errors are taken to be independent. The rough limits only decide the wording."""
        from stability.decompose.shares import HIGHER_ORDER, name_of, source_of

        factors = [f for f in self.estimates.model(label).design.factors if IDEA not in f.roles]
        sources = {name_of(t): source_of(t) for n in (1, 2) for t in combinations(factors, n)}
        sources |= {name: name for name in LEFT_OVER} | {HIGHER_ORDER: source_of(tuple(factors))}
        table = self.estimates.score_decomposition
        table = table.assign(trait=trait_names(table[SUBSCALE]))
        table = table[table["scale"] == label].dropna(subset="mean")
        table["source"] = table["term"].map(sources).fillna(HIGHER_ORDER)
        table[_LIMITS] = table[_LIMITS].sub(table["mean"], axis=0) ** 2
        sums = table.groupby(["trait", "source"], sort=False)[["mean", *_LIMITS]].sum()
        sums[_LIMITS] = (sums[_LIMITS] ** 0.5 * [-1, 1]).add(sums["mean"], axis=0)
        return sums.reset_index()

    def _bars(self, caption: str) -> Figure:
        table = self.shares
        names = [_capitalised(self.described(source)) for source in table["source"]]
        rows = [
            Row(
                name,
                whole_percent(row.mean),
                [Bar(0, row.mean, self._colour(row.source))],
                [Interval(lower=row.lower, upper=row.upper)],
            )
            for name, row in zip(names, table.itertuples(), strict=True)
        ]
        chart = Chart(rows, Axis("Share of the variation, with 95% intervals", 0, as_percent=True))
        numbers = pd.DataFrame({"Source": names, "Share (95% interval)": [*intervals(table)]})
        return Figure(caption, chart, numbers)

    def _stacked(self, caption: str) -> Figure:
        shares = self.shares.pivot_table("mean", "trait", "source", sort=False)
        shown = shares.head(_MOST_TRAITS)
        names = {source: self.described(source) for source in shares}
        stripes = {name: self._colour(source) for source, name in names.items()}
        chart = from_tables.stacked_bars(
            shown.rename(columns=names), stripes, "Share of the variation", whole_percent
        )
        numbers = shown.fillna(0).map(whole_percent).rename(columns=_NAMES).reset_index()
        caption += part_of(shown, shares, "first", "traits")
        return Figure(caption, chart, numbers.rename(columns=_capitalised))

    def _colour(self, source: str) -> list[str]:
        usual = USUAL.get("perturbation" if source == ASKING else source)
        return [usual] if usual else self.estimates.palette.stripes(source)


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
