"""The registry of result tables.

Each `ResultTable` below is one table of a report. That single entry makes it an attribute that
sections read, a CSV file of the same name, and a line in the index of the report's files.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from stability.decisions.accuracy import accuracy
from stability.decisions.paired import overview
from stability.decompose.moments_intervals import share_intervals
from stability.decompose.moments_table import MomentShares, shares_and_reasons
from stability.decompose.shares import by_source
from stability.errors import InputError
from stability.games.design import designs_of
from stability.games.preferences import preferences
from stability.metrics.caveats import caveats
from stability.metrics.non_answers import non_answers
from stability.metrics.run_dependence import run_dependence
from stability.metrics.stability import describe
from stability.parsing.readings import reply_sample
from stability.psychometrics.attributes.contrasts import contrasts
from stability.psychometrics.attributes.shares import attribute_shares
from stability.psychometrics.covariance.correlations import correlations
from stability.psychometrics.covariance.reliability import reliability
from stability.psychometrics.covariance.samples import Respondents
from stability.psychometrics.covariance.structure import acquiescence, structure
from stability.psychometrics.people.alignment import alignment, by_level
from stability.psychometrics.people.human_norms import compare_with_humans, compare_with_norms
from stability.psychometrics.personality_types import personality_types
from stability.psychometrics.scores import GENERAL, NAMES, scores_with_margins
from stability.psychometrics.side_tables import TableSource
from stability.psychometrics.subscales import SUBSCALE, memberships
from stability.report.figures.palette import Palette
from stability.report.wording import trait_names
from stability.spec.bound_model import BoundModel
from stability.study.design.cells import Cells
from stability.study.design.pooled import ALL_QUESTIONS
from stability.study.study import Study

if TYPE_CHECKING:  # Importing these would load the sampler, which `describe` does without.
    from stability.decisions.compare import Comparison
    from stability.games.choice_fit import ChoiceFit
    from stability.results.fit import Fit
    from stability.sampling.draws import Diagnostics

MOST_SCALES = 6  # are shown on the page; the files hold them all
MOST_INSTRUMENTS = 12  # get a figure
_MOST_PAIRS = 300  # of models over all traits, which take a few seconds to compare

_SCALES = ("accuracy", "score", "category")  # in the order in which a report prefers them
_MEANING_OF_SCALE = {
    "category": "which option is chosen",
    "score": "how high the answer is",
    "accuracy": "whether the answer is right",
    "answered": "whether there is an answer",
}


@dataclass
class ResultTable:
    """A table that is computed once, when first read. If it has no rows, it has no file."""

    holds: str  # one line for the index of files
    compute: Callable[[Any], pd.DataFrame | None]  # None where the table does not apply
    columns: Sequence[str] | None = None  # of the file, if not all
    in_describe: bool = False  # `describe` writes the file too, and not only `analyze`

    def __set_name__(self, owner: type["_Results"], name: str) -> None:
        self.name, self.file = name, f"{name}.csv"
        owner.registry = (*owner.registry, self)

    def __get__(self, results: "_Results", owner: type) -> pd.DataFrame:
        return self.of(results)

    def of(self, results: "_Results") -> pd.DataFrame:
        known = vars(results)
        if self.name not in known:
            table = self.compute(results)
            known[self.name] = pd.DataFrame() if table is None else table
        return known[self.name]


class _Results:
    registry: tuple[ResultTable, ...] = ()
    study: Study

    @property
    def models(self) -> Mapping[str, BoundModel]:
        """What is behind each value of the column `scale`: its key, its cells and its design."""
        raise NotImplementedError

    def model(self, label: str) -> BoundModel:
        return self.models[label]

    @cached_property
    def palette(self) -> Palette:
        return Palette.of(self.study.roles, [model.design for model in self.models.values()])

    def title(self, label: str) -> str:
        return f"{in_full(label, self.models)}: {_MEANING_OF_SCALE[self.model(label).key.scale]}"

    def blocks_of(self, label: str) -> list[Cells]:
        """The study's blocks that a scale covers. That of all questions has several."""
        model = self.model(label)
        pooled = self.study.pooled[model.key.scale].blocks if is_whole(label) else [model.cells]
        names = {cells.name for cells in pooled}
        return [cells for cells in self.study.blocks if cells.name in names]

    @cached_property
    def main_scale(self) -> str:
        """Accuracy; else a mixed survey as a whole; else the largest block. Scores come first."""

        def rank(label: str) -> tuple[int, int]:
            scale, block = self.model(label).key
            if is_whole(label):
                covered = sum(map(len, self.blocks_of(label))) / sum(map(len, self.study.blocks))
                return 1 if covered > 0.5 else 3, _SCALES.index(scale)
            return 4 if block else 0 if scale == "accuracy" else 2, _SCALES.index(scale)

        return min((k for k, own in self.models.items() if own.key.scale in _SCALES), key=rank)

    def files(self, *, fitted: bool) -> dict[str, pd.DataFrame]:
        """The tables that `analyze` or else `describe` writes, by file name."""
        return {
            table.file: rows[list(table.columns or rows)]
            for table in self.registry
            if (fitted or table.in_describe) and len(rows := table.of(self))
        }


@dataclass(frozen=True, eq=False)
class Description(_Results):
    """The results that need no fit."""

    study: Study
    attributes: Sequence[TableSource] = ()
    norms: TableSource | None = None
    seed: int = 1
    respondents: Respondents = None
    people: TableSource | None = None

    metrics = ResultTable(
        "Each model's consistency, robustness and agreement",
        lambda d: describe(d.study),
        in_describe=True,
    )
    moment_shares = ResultTable(
        "Each term's share of the variance, by the method of moments",
        lambda d: d.moments.table,
        in_describe=True,
    )
    scores = ResultTable(
        "Subscale scores, with intervals for the same prompts and (general) for new ones",
        lambda d: scores_with_margins(d.study),
        columns=[*NAMES, "estimate", "lower", "upper", *GENERAL],
        in_describe=True,
    )
    accuracy = ResultTable(
        "Each model's share of right answers",
        lambda d: accuracy(d.study) if d.study.has_target else None,
        in_describe=True,
    )
    effects = ResultTable(
        "Which way each way of asking moves each model", lambda d: overview.usual_effects(d.study)
    )
    option_shifts = ResultTable(
        "Where answers go when options are added", lambda d: overview.usual_option_shifts(d.study)
    )
    position_bias = ResultTable(
        "Each model's liking for a place or label", lambda d: overview.usual_position_bias(d.study)
    )
    types = ResultTable("Personality types", lambda d: personality_types(d.study))
    reliability = ResultTable(
        "Alpha and omega of each subscale",
        lambda d: reliability(d.study, respondents=d.respondents, seed=d.seed),
        in_describe=True,
    )
    structure = ResultTable(
        "Whether each item goes with its own subscale",
        lambda d: structure(d.study, respondents=d.respondents),
        in_describe=True,
    )
    acquiescence = ResultTable(
        "Whether models agree with statements and with their opposites",
        lambda d: acquiescence(d.study, respondents=d.respondents),
        in_describe=True,
    )
    correlations = ResultTable(
        "Correlations between subscales",
        lambda d: correlations(d.study, respondents=d.respondents, seed=d.seed),
        in_describe=True,
    )
    against_humans = ResultTable(
        "Correlations beside people's", lambda d: compare_with_humans(d.correlations)
    )
    against_norms = ResultTable(
        "Scores beside people's norms",
        lambda d: None if d.norms is None else compare_with_norms(d.study, d.norms),
    )
    alignment = ResultTable(
        "Each model's distance from people's answers",
        lambda d: None if d.people is None else alignment(d.study, d.people, seed=d.seed),
        in_describe=True,
    )
    alignment_per_idea = ResultTable(
        "The distance from people on each question",
        lambda d: (
            None if d.people is None else alignment(d.study, d.people, per_idea=True, seed=d.seed)
        ),
        in_describe=True,
    )
    alignment_by_level = ResultTable(
        "The distance from people under each way of asking",
        lambda d: None if d.people is None else by_level(d.study, d.people, d.seed),
        in_describe=True,
    )
    attribute_shares = ResultTable(
        "What part of a facet's effect each attribute explains",
        lambda d: attribute_shares(d.study, d.attributes),
        in_describe=True,
    )
    contrasts = ResultTable(
        "Differences by the attributes of levels",
        lambda d: contrasts(d.study, d.attributes),
        in_describe=True,
    )
    question_contrasts = ResultTable(
        "The same differences for single questions",
        lambda d: contrasts(d.study, d.attributes, questions=True) if len(d.scores) else None,
        in_describe=True,
    )
    preferences = ResultTable(
        "Choices in matched scenarios of dilemma games", lambda d: preferences(d.study)
    )
    non_answers = ResultTable("Rates of replies with no answer", lambda d: non_answers(d.study))
    replies = ResultTable(
        "A sample of each model's replies, with what each was read as",
        lambda d: reply_sample(d.study, seed=d.seed),
        in_describe=True,
    )
    run_dependence = ResultTable(
        "Whether the answers of one conversation move together", lambda d: run_dependence(d.study)
    )

    @cached_property
    def moments(self) -> MomentShares:
        return shares_and_reasons(self.study)

    @property
    def models(self) -> Mapping[str, BoundModel]:
        return self.moments.models

    @cached_property
    def by_source(self) -> pd.DataFrame:
        """The main scale's rows of `Fit.by_source`, by the method of moments."""
        grouping = by_source(self.model(self.main_scale))
        ends = share_intervals(self.moments.estimates[self.main_scale], grouping).clip(0, 1)
        table = pd.DataFrame(ends.T, columns=["mean", "lower", "upper"])
        return table.assign(scale=self.main_scale, term=grouping.names)

    @cached_property
    def caveats(self) -> list[str]:
        return caveats(self.study)

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The scores, with subscales in their instrument's order."""
        if self.scores.empty:
            return self.scores
        order = memberships(self.study)[SUBSCALE].drop_duplicates().reset_index(names="place")
        return self.scores.merge(order, "left").sort_values("place", kind="stable")


@dataclass(frozen=True, eq=False)
class Estimates(_Results):
    """The results that are read from a fit."""

    fit: "Fit"
    budget: int | None = None  # of draws, for the choice model of any games
    truth: pd.DataFrame | None = None  # the true shares of a simulation

    by_source = ResultTable(
        "Shares of the model, the question, the persona, the way of asking and noise",
        lambda e: e.fit.by_source(),
    )
    decomposition = ResultTable(
        "Each term's share of the variance of single answers", lambda e: e.fit.decomposition()
    )
    score_decomposition = ResultTable(
        "Each term's share of the variance of subscale scores", lambda e: _score_shares(e.fit)
    )
    by_role = ResultTable("Shares, with the facets of a role pooled", lambda e: e.fit.by_role())
    total_effects = ResultTable(
        "Each facet's share with all its interactions", lambda e: e.fit.total_effects()
    )
    generalised = ResultTable(
        "Shares over new questions and prompts like these", lambda e: e.fit.generalised()
    )
    per_model = ResultTable("Shares within each model", lambda e: e.fit.per_model())
    per_idea = ResultTable("Shares within each question", lambda e: e.fit.per_idea())
    per_level = ResultTable("How far each level shifts the answers", lambda e: e.fit.per_level())
    triage = ResultTable("How often each question's answer flips", lambda e: e.fit.triage())
    answered = ResultTable("Shares of whether a reply has an answer", lambda e: e.fit.answered())
    choices = ResultTable(
        "Preferences in games, by the choice model",
        lambda e: e.choice_fit and e.choice_fit.preferences(),
    )
    across_games = ResultTable(
        "One preference in different games", lambda e: e.choice_fit and e.choice_fit.across_games()
    )
    audit = ResultTable("What the design allows to be estimated", lambda e: e.fit.audit())
    checks = ResultTable("Whether the fit reproduces the answers", lambda e: e.fit.checks())
    prior_sensitivity = ResultTable(
        "How far each share depends on the priors", lambda e: e.fit.prior_sensitivity()
    )

    @property
    def study(self) -> Study:  # type: ignore[override]
        return self.fit.study

    @cached_property
    def models(self) -> Mapping[str, BoundModel]:
        from stability.posterior.pooled_categories import pooled_categories

        fitted = self.fit.posteriors.values()
        whole = pooled_categories(self.study, fitted)
        return {own.model.key.label: own.model for own in (*fitted, whole) if own}

    @cached_property
    def comparisons(self) -> dict[str, "Comparison"]:
        """The models' scores on each trait; or else their score or accuracy, under the name "".

        Unrelated traits are never averaged, nor are the questions of a mixed survey. With many
        models, only the first trait is compared.
        """
        from stability.decisions.compare import MOST_MODELS

        main = self.model(self.main_scale)
        measure, models = main.key.scale, len(main.llm_names)
        if measure == "category" or models > MOST_MODELS:
            return {}
        chosen: list[tuple[str, str | None]] = [("", None)]
        if measure == "score" and len(traits := self.score_decomposition[SUBSCALE]):
            subscales = traits["instrument"] + "/" + traits["subscale"]
            chosen = list(dict.fromkeys(zip(trait_names(traits), subscales, strict=True)))
        elif is_whole(self.main_scale):
            return {}
        if len(chosen) * math.comb(models, 2) > _MOST_PAIRS:
            chosen = chosen[:1]
        comparisons = {}
        for trait, subscale in chosen:
            with suppress(InputError):  # `stability compare` says why this one is not possible.
                comparisons[trait] = self.fit.compare(subscale, measure=measure)
        return comparisons

    @cached_property
    def choice_fit(self) -> "ChoiceFit | None":
        if not designs_of(self.fit.study):
            return None
        from stability.games.choice_fit import fit_choices  # It takes seconds to import.
        from stability.sampling.sample import BUDGET

        return fit_choices(self.fit.study, seed=self.fit.seed, budget=self.budget or BUDGET)

    @cached_property
    def diagnostics(self) -> dict[str, "Diagnostics"]:
        games = self.choice_fit.diagnostics if self.choice_fit else {}
        return self.fit.diagnostics | {choice_label(name): own for name, own in games.items()}

    @property
    def unconverged(self) -> list[str]:
        return [label for label, verdict in self.diagnostics.items() if not verdict.converged]

    def fitted_for(self, label: str) -> list[str]:
        """The scales whose sampler's runs and checks lie behind a scale's shares."""
        if label in self.fit.posteriors:
            return [label]
        scale, names = self.model(label).key.scale, {own.name for own in self.blocks_of(label)}
        fitted = {name: self.model(name) for name in self.fit.posteriors}
        return [
            k for k, own in fitted.items() if own.key.scale == scale and own.cells.name in names
        ]

    def behind(self, table: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
        """The rows of a table of diagnostics that bear on these scales."""
        return table[table["scale"].isin([own for n in labels for own in self.fitted_for(n)])]


def choice_label(game: str) -> str:
    """What a game's choice model is called among the diagnostics."""
    return f"choices[{game}]"


def is_whole(label: str) -> bool:
    """Whether a scale takes a survey with mixed scales as one."""
    return label.endswith(f"[{ALL_QUESTIONS}]")


def in_full(label: str, labels: Iterable[str]) -> str:
    """Beside other blocks, the bare name of the largest one's scale would pass for the whole."""
    partial = any(other.startswith(f"{label}[") for other in labels)
    return label + " (largest block only)" * partial


def by_scale(table: pd.DataFrame, *, details: bool = True) -> Iterator[tuple[str, pd.DataFrame]]:
    """A mixed survey as a whole comes first. Its blocks are `details`, but its accuracy is not."""
    labels = sorted(
        table["scale"].unique(), key=lambda label: (label != "accuracy", not is_whole(label))
    )
    if not details and any(map(is_whole, labels)):
        labels = [label for label in labels if label == "accuracy" or is_whole(label)]
    for label in labels[:MOST_SCALES]:
        yield label, table[table["scale"] == label]


def _score_shares(fit: "Fit") -> pd.DataFrame:
    from stability.results.score_decomposition import score_decomposition

    return score_decomposition(fit)
