"""The tables behind a report."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from stability.metrics.caveats import caveats
from stability.metrics.non_answers import non_answers
from stability.metrics.run_dependence import run_dependence
from stability.metrics.stability import describe
from stability.psychometrics.scores import SUBSCALE, memberships, scores_with_margins
from stability.psychometrics.side_tables import TableSource
from stability.report.figures.palette import Palette
from stability.report.instrument_tables import Measures
from stability.study.study import Study

if TYPE_CHECKING:  # a report of metrics alone loads no sampler
    from stability.decisions.compare import Comparison
    from stability.decisions.plan import StudyPlan
    from stability.sampling.draws import Diagnostics
    from stability.spec.bound_model import ScaleKey
    from stability.spec.spec import Spec

MOST_SCALES = 6  # shown in full; the files hold them all
MOST_INSTRUMENTS = 12  # that get a figure


@dataclass(frozen=True, eq=False)
class Description:
    """What the answers say without a model. Each table is computed once, when first needed."""

    study: Study
    attributes: Sequence[TableSource] = ()
    norms: TableSource | None = None
    seed: int = 1

    @cached_property
    def measures(self) -> Measures:
        return Measures(self.study, self.attributes, self.norms, self.seed)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return describe(self.study)

    @cached_property
    def caveats(self) -> list[str]:
        return caveats(self.study)

    @cached_property
    def scores(self) -> pd.DataFrame:
        return scores_with_margins(self.study)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The scores, with subscales in their instrument's order."""
        table = self.scores
        if table.empty:
            return table
        order = memberships(self.study)[SUBSCALE].drop_duplicates().reset_index(names="place")
        return table.merge(order, "left").sort_values("place", kind="stable")

    @cached_property
    def non_answers(self) -> pd.DataFrame:
        return non_answers(self.study)

    @cached_property
    def run_dependence(self) -> pd.DataFrame:
        return run_dependence(self.study)

    @cached_property
    def palette(self) -> Palette:
        return Palette.of(self.study.roles)


@dataclass(frozen=True, eq=False)
class Estimates:
    """What was read from a fit. Its tables are those of `Fit`'s methods of the same names."""

    decomposition: pd.DataFrame
    checks: pd.DataFrame
    audit: pd.DataFrame
    by_role: pd.DataFrame
    total_effects: pd.DataFrame
    per_model: pd.DataFrame
    per_idea: pd.DataFrame
    per_level: pd.DataFrame
    generalised: pd.DataFrame
    answered: pd.DataFrame
    prior_sensitivity: pd.DataFrame
    triage: pd.DataFrame
    score_decomposition: pd.DataFrame
    choices: pd.DataFrame  # the preferences of the games' choice model
    across_games: pd.DataFrame
    asking: pd.DataFrame  # the share of all the ways of asking together, by scale
    comparison: "Comparison | str"  # or why there is none
    plan: "StudyPlan | str"
    block_of: Mapping[str, str]  # by scale, its block's name in `audit`
    keys: Mapping[str, "ScaleKey"]
    imputed: Mapping[str, float]  # by scale, the fraction of its grid without a valid answer
    diagnostics: Mapping[str, "Diagnostics"]
    spec: "Spec"
    seed: int
    versions: Mapping[str, str]
    truth: pd.DataFrame = field(default_factory=pd.DataFrame)  # of a simulation

    @property
    def unconverged(self) -> list[str]:
        return [label for label, verdict in self.diagnostics.items() if not verdict.converged]

    def kinds_of(self, label: str) -> set[str]:
        """What the audit found in a scale's block."""
        return set(self.audit["kind"][self.audit["block"] == self.block_of[label]])


def choice_label(game: str) -> str:
    """What a game's choice model is called among the diagnostics."""
    return f"choices[{game}]"


def by_scale(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for label in table["scale"].unique()[:MOST_SCALES]:
        yield label, table[table["scale"] == label]
