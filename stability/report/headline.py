"""Which scale a report opens with, and that scale's variance in a few plainly named sources."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations

import pandas as pd

from stability.decompose.shares import HIGHER_ORDER, name_of, source_of
from stability.psychometrics.subscales import SUBSCALE
from stability.report.elements import Figure
from stability.report.figures import from_tables
from stability.report.figures.chart import Axis, Bar, Chart, Interval, Row
from stability.report.figures.palette import USUAL
from stability.report.tables import Description, Estimates
from stability.report.wording import (
    capitalised,
    intervals,
    joined,
    noun_for,
    part_of,
    trait_names,
    whole_percent,
)
from stability.study.design.cells import Cells
from stability.study.design.factors import Design
from stability.study.names import IDEA, MODEL

ASKING, PERSONA = "asking", "profile"
_MOST_TRAITS = 15  # in the figure
LEFT_OVER = ("noise", "residual")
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
class Headline[Results: (Description, Estimates)]:
    """Accuracy for a benchmark, traits for an inventory, scores for ratings, else categories."""

    results: Results

    @cached_property
    def _traits(self) -> pd.DataFrame:
        """The shares of the traits' scores, which only a fit gives."""
        if isinstance(self.results, Description) or self.of_accuracy:
            return pd.DataFrame()
        table = self.results.score_decomposition
        return table.assign(trait=trait_names(table[SUBSCALE])).dropna(subset="mean")

    @property
    def of_traits(self) -> bool:
        return len(self._traits) > 0

    @property
    def of_accuracy(self) -> bool:
        return self.results.model(self.results.main_scale).key.scale == "accuracy"

    @cached_property
    def labels(self) -> list[str]:
        """The values of `scale` that it rests on. Only an inventory can have several."""
        return list(self._traits["scale"].unique()) if self.of_traits else [self.results.main_scale]

    @property
    def noun(self) -> str:
        if self.of_accuracy:
            return "right and wrong answers"
        model = self.results.model(self.labels[0])
        options = model.cells.options
        rated = model.key.scale == "score" and options.ends and len(options.scale) != 2
        return "trait scores" if self.of_traits else "ratings" if rated else "answers"

    @property
    def converged(self) -> bool:
        if isinstance(results := self.results, Description):
            return True
        fitted = {own for label in self.labels for own in results.fitted_for(label)}
        return fitted.isdisjoint(results.unconverged)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """Columns trait (empty for single answers), source, name, mean, lower and upper."""
        if self.of_traits:
            table = pd.concat(map(self._of_traits, self.labels))
        else:
            table = self.results.by_source.rename(columns={"term": "source"}).assign(trait="")
            table = self.rows_of(table).dropna(subset="mean")
        table = table.sort_values("source", key=lambda s: s.map([*_NAMES].index), kind="stable")
        return table.assign(name=table["source"].map(_NAMES))

    @cached_property
    def figure(self) -> Figure:
        of = "each trait's score" if self.of_traits else f"the {self.noun}"
        state = "" if self.converged else " (not converged)"
        caption = f"What accounts for the variation in {of}{state}"
        return self._stacked(caption) if self.of_traits else self._bars(caption)

    @property
    def imputed(self) -> float:
        """The fraction of cells without a valid answer, on the scale that has most."""
        return max(self.results.model(label).design.imputed for label in self.labels)

    @cached_property
    def blocks(self) -> list[Cells]:
        """Those that it rests on, where a study falls into several."""
        return [cells for label in self.labels for cells in self.results.blocks_of(label)]

    @property
    def coverage(self) -> float:
        """The fraction of the answered cells that are in its blocks."""
        blocks, whole = self.blocks, self.results.study.blocks
        if self.of_accuracy:
            blocks = [self.results.model(self.labels[0]).cells]
            models = self.results.models.values()
            whole = tuple(model.cells for model in models if model.key.scale == "accuracy")
        return sum(map(len, blocks)) / sum(map(len, whole))

    def rows_of(self, table: pd.DataFrame) -> pd.DataFrame:
        return table[table["scale"].isin(self.labels)]

    def described(self, source: str) -> str:
        """A source's name, with the facets that it stands for where the name does not say."""
        nouns: list[tuple[str, ...]] = self.nouns_of(source)
        if source == "confounded":
            return f"{_NAMES[source]} ({', '.join(map(' with '.join, nouns))})"
        return _NAMES[source] + f" ({joined(dict.fromkeys(chain(*nouns)))})" * (source == ASKING)

    def nouns_of(self, source: str) -> list[tuple[str, ...]]:
        """The everyday names of a source's facets, with those of a joint factor together."""
        return _nouns_of(source, self._designs)

    @property
    def of_prompt(self) -> list[str]:
        """The sources that are the prompt's doing alone, as a persona tied to a wording is."""
        return [PERSONA, ASKING, *["confounded"] * _only_prompts_are_joint(self._designs)]

    @property
    def _designs(self) -> list[Design]:
        return [self.results.model(label).design for label in self.labels]

    def _of_traits(self, label: str) -> pd.DataFrame:
        """Terms' limits are added, which errs on the wide side: see scripts/verdict_coverage.py."""
        factors = [f for f in self.results.model(label).design.factors if IDEA not in f.roles]
        sources = {name_of(t): source_of(t) for n in (1, 2) for t in combinations(factors, n)}
        sources |= {name: name for name in LEFT_OVER} | {HIGHER_ORDER: source_of(tuple(factors))}
        table = self._traits[self._traits["scale"] == label]
        table = table.assign(source=table["term"].map(sources).fillna(HIGHER_ORDER))
        by_source = table.groupby(["trait", "source"], sort=False, as_index=False)
        return by_source[["mean", "lower", "upper"]].sum()

    def _bars(self, caption: str) -> Figure:
        table: pd.DataFrame = self.shares
        names = [capitalised(self.described(source)) for source in table["source"]]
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
        numbers = shown.fillna(0).map(whole_percent).rename(columns=names).reset_index()
        caption += part_of(shown, shares, "first", "traits")
        return Figure(caption, chart, numbers.rename(columns=capitalised))

    def _colour(self, source: str) -> list[str]:
        usual = USUAL.get("perturbation" if source == ASKING else source)
        return [usual] if usual else self.results.palette.stripes(source)


def _nouns_of(source: str, designs: list[Design]) -> list[tuple[str, ...]]:
    factors = (own for design in designs for own in design.factors if source_of((own,)) == source)
    return list(dict.fromkeys(tuple(map(noun_for, factor.facets)) for factor in factors))


def _only_prompts_are_joint(designs: list[Design]) -> bool:
    joint = (own for design in designs for own in design.factors if len(own.roles) > 1)
    return all({MODEL, IDEA}.isdisjoint(factor.roles) for factor in joint)
