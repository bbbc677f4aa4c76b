"""A measure's cell means, laid out as models by the facets that can be counted as sampled."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from stability.decisions.estimate import check_sampled
from stability.decisions.imputation import completed, unanswered_share
from stability.decisions.measure import SCORE, Measure
from stability.decisions.paired.cell_table import CellTable
from stability.decisions.paired.points import Points
from stability.decisions.paired.runs import run_noise
from stability.decisions.run_noise import RunNoise, note_on_few_runs
from stability.decisions.score_table import ScoreTable
from stability.density.grid import Grid
from stability.errors import InputError, listing
from stability.metrics.levels import profile_facets
from stability.metrics.run_dependence import RUN
from stability.psychometrics.subscales import reverse_keyed
from stability.study.design.factors import Design, Factor
from stability.study.design.pooled import ALL_QUESTIONS
from stability.study.names import ALL, IDEA, MODEL, ROLES
from stability.study.right_answers.graded import ACCURACY, graded
from stability.study.study import Study

NOT_TESTED = "not tested"
_MUCH_IMPUTED = 0.1


@dataclass(frozen=True, eq=False)
class Measurements:
    name: str
    models: list[str]
    table: ScoreTable
    levelled: ScoreTable | None  # less each model's rating level, if other ideas show that
    limits: tuple[float, float]  # the least and greatest value of the measure
    step: float  # between neighbouring options; 0 if no answer was sampled
    repeats: int  # of a typical cell
    separates_noise: bool
    imputed: np.ndarray  # each model's share of cells without an answer
    aliases: Mapping[str, list[str]]  # a facet's or a role's name -> the facets of `table`
    untested: Mapping[str, str]  # facet -> why

    @property
    def caveats(self) -> list[str]:
        models, runs, texts = np.array(self.models), self.table.runs, []
        if len(leaning := models[self.imputed > _MUCH_IMPUTED]):
            texts.append(
                f"Up to {self.imputed.max():.0%} of the cells of {listing(leaning, 4)} are "
                "imputed. The fit smooths them, so intervals may be too narrow."
            )
        if runs and len(alone := models[runs.unrepeated]):
            texts.append(
                f"No run of {listing(alone, 4)} was repeated, so the noise that a run's answers "
                "share is unknown. Intervals count it only if a sampled facet separates the runs."
            )
        if runs:
            texts += set(note_on_few_runs(runs.between_runs, runs.freedom).tolist()) - {""}
        return texts

    def sampling_all_but(self, fixed: Collection[str], table: ScoreTable) -> ScoreTable:
        if unknown := [name for name in fixed if name not in self.aliases]:
            raise InputError(
                f"{listing(unknown)} is not sampled here. Choose from {listing(self.aliases)}."
            )
        held = table.holding([facet for name in fixed for facet in self.aliases[name]])
        check_sampled(len(held.facets))
        return held


@dataclass(frozen=True, eq=False)
class _Axis:
    """The kept positions of one axis of the grid, in stretches that are the levels of `factor`."""

    factor: Factor
    kept: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return np.unique(self.factor.level_at[self.kept], return_index=True)[1]

    @property
    def levels(self) -> tuple[str, ...]:
        return tuple(self.factor.levels[i] for i in self.factor.level_at[self.kept][self.starts])


def measurements_of(
    study: Study, measure: Measure, models: Collection[str] | None, seed: int
) -> Measurements:
    model, grid = measure.posterior.model, Grid(measure.posterior.model)
    study = graded(study) if model.key.scale == ACCURACY else study
    study = study.on_scale() if model.key.scale == SCORE else study
    if not grid.whole:
        raise InputError(
            f"{model.design.imputed:.0%} of this large design's cells are empty, too many to fill "
            "in for a comparison or a plan. Analyze fewer facets or levels."
        )
    design, levels = model.design, grid.places.levels()
    by_model, idea = design.factor_of(MODEL), design.factor_of(IDEA)
    if by_model and idea and by_model.axis == idea.axis:
        raise InputError("The models were asked different ideas. Give them some in common.")
    own, wanted = _among(levels, IDEA, measure.ideas), _among(levels, MODEL, models)
    asked = (own & wanted)[grid.at]
    present = model.cells.models.iloc[grid.cells[own[grid.at]]].unique()
    if unknown := [name for name in models or () if name not in present]:
        raise InputError(f"{listing(unknown)} has no such answers. Choose from {listing(present)}.")

    reverse = reverse_keyed(study, levels.get(IDEA, levels.index))
    # The cells of the score scale are mirrored already, so a rate must undo that.
    mirrored = reverse & (measure.keyed != (model.key.scale == SCORE))
    points = None
    if not measure.of_numbers:
        points = np.where(mirrored[:, None], measure.points[::-1], measure.points)
    flat = completed(measure, grid, points, unanswered_share(study, levels), seed)
    flat = replace(flat, runs=_runs(study, measure, grid))

    # Levels that these ideas never met belong to another instrument, and are not imputed.
    axes = [
        _Axis(_sampling_unit(nest), np.unique(at[grid.cells[asked]]))
        for nest, at in zip(design.axes, design.positions, strict=True)
    ]
    axes.sort(key=lambda axis: (axis.factor != by_model, design.factors.index(axis.factor)))
    table, levelled = _arranged(flat, design, axes), None
    scope = _among(levels, IDEA, measure.instrument)
    if idea and (scope & ~own).any():
        signs = np.where(reverse & measure.keyed, -1, 1)
        level = _rating_level(flat.means, measure, signs, scope, design, idea)
        runs = flat.runs and _levelled_runs(flat.runs, signs, own, scope, design, idea)
        levelled = replace(flat, means=flat.means - signs * level, runs=runs)
        levelled = _arranged(levelled, design, axes)

    emptiness = replace(flat, means=flat.sums[:1] == 0, runs=None)
    names = list(axes[0].levels) if by_model else model.llm_names or [ALL]
    if by_model and len(by_model) == len(model.llm_names):  # not the joint facet's names
        first = np.arange(len(levels)).reshape(design.shape).swapaxes(0, by_model.axis)
        places = first.reshape(len(first), -1)[axes[0].kept[axes[0].starts], 0]
        names = list(levels[MODEL].iloc[places])
    aliases = _aliases(design, [axis.factor for axis in axes], table, study.roles)
    return Measurements(
        name=measure.name,
        models=names,
        table=table,
        levelled=levelled,
        limits=measure.limits,
        step=0.0 if model.cells.exact.all() else model.cells.step if measure.keyed else 1.0,
        repeats=int(np.median(flat.sums[0, grid.at[asked]])),
        separates_noise=model.separates_noise and not model.cells.exact.all(),
        imputed=_arranged(emptiness, design, axes).overall.means[0],
        aliases=aliases,
        untested=dict(_untested(study.roles, design, aliases, table, names)),
    )


def _among(levels: pd.DataFrame, facet: str, names: Collection[str] | None) -> np.ndarray:
    if names is None or facet not in levels:
        return np.ones(len(levels), bool)
    return levels[facet].isin(names).to_numpy()


def _runs(study: Study, measure: Measure, grid: Grid) -> RunNoise | None:
    """On the flattened grid. A run is one label under one model and profile, as for scores."""
    if RUN not in study.answers:
        return None
    cells, by_run = measure.posterior.model.cells, CellTable.of(study, keys=[RUN])
    option = None if measure.keyed else cells.options.labels[measure.points.argmax()]
    fitted = pd.MultiIndex.from_frame(cells.levels.iloc[grid.cells])

    def among_fitted(levels: pd.DataFrame) -> np.ndarray:
        return fitted.get_indexer(pd.MultiIndex.from_frame(levels[list(cells.levels)]))

    by_run = by_run.take(np.flatnonzero(among_fitted(by_run.levels) >= 0))
    points = Points(measure.name, study, option)
    noise, levels = run_noise(by_run, points, [MODEL, *profile_facets(study)])
    if np.bincount(noise.run).max(initial=0) < 2:
        return None
    entry = grid.at[among_fitted(levels)][noise.entry]
    if measure.keyed and cells.name == ALL_QUESTIONS:
        spans = np.array([np.ptp(options.ends or (0, 1)) for options in study.option_sets])
        of_place = np.ones(math.prod(grid.places.shape))
        of_place[grid.at[among_fitted(by_run.levels)]] = spans[by_run.option_set]
        noise = replace(noise, residuals=noise.residuals / of_place[entry])
    return replace(noise, shape=(math.prod(grid.places.shape),), entry=entry)


def _sampling_unit(nest: tuple[Factor, ...]) -> Factor:
    """The factor whose levels are independent draws: the outermost that is no mere grouping."""
    named = (factor for factor in nest if {MODEL, IDEA} & set(factor.facets))
    outermost = (outer for outer, inner in pairwise(nest) if outer.role != inner.role)
    return next(named, None) or next(outermost, nest[-1])


def _name(factor: Factor) -> str:
    return IDEA if IDEA in factor.facets else factor.name


def _arranged(flat: ScoreTable, design: Design, axes: list[_Axis]) -> ScoreTable:
    by_model = MODEL in axes[0].factor.facets
    places = np.arange(flat.means.shape[1]).reshape(design.shape)
    places = places.transpose([axis.factor.axis for axis in axes])[np.ix_(*(a.kept for a in axes))]
    places = places if by_model else places[None]
    table = ScoreTable(
        {_name(axis.factor): axis.levels for axis in axes[by_model:]},
        flat.means[:, places].astype(float),
        flat.extremes[:, places],
        flat.variances[:, places],
        flat.sums[:, places],
        runs=flat.runs and flat.runs.arranged(places),
    )
    for number, axis in enumerate(axes, start=not by_model):
        table = table.merged(number, axis.starts)
    return table.holding([name for name, levels in table.facets.items() if len(levels) == 1])


def _rating_level(
    means: np.ndarray,
    measure: Measure,
    signs: np.ndarray,
    scope: np.ndarray,
    design: Design,
    idea: Factor,
) -> np.ndarray:
    """For each cell, its model's mean rating of the instrument, unkeyed and less the midpoint."""
    # A scale without ends has no reverse keys, so any midpoint gives the same differences.
    midpoint = np.mean(measure.limits) if np.isfinite(measure.limits).all() else 0
    above = (signs * (means - midpoint)).reshape(-1, *design.shape)
    level = above.mean(idea.axis + 1, where=scope.reshape(design.shape), keepdims=True)
    return np.broadcast_to(level, above.shape).reshape(means.shape)


def _levelled_runs(
    runs: RunNoise,
    signs: np.ndarray,
    own: np.ndarray,
    scope: np.ndarray,
    design: Design,
    idea: Factor,
) -> RunNoise:
    """A run's part in the rating level is taken from each of the subscale's `own` cells."""
    places = np.moveaxis(np.arange(len(own)).reshape(design.shape), idea.axis, -1)
    places = places.reshape(-1, design.shape[idea.axis])  # (condition, idea)
    condition = places.ravel().argsort()[runs.entry] // places.shape[1]
    which, keys = pd.factorize(runs.run * len(places) + condition)
    run, condition = np.divmod(keys, len(places))
    level = np.bincount(which, (signs * scope)[runs.entry] * runs.residuals)
    entries = places[:, own[places[0]]][condition]
    residuals = -signs[entries] * level[:, None] / scope[places[0]].sum()
    return runs.plus(entries.ravel(), run.repeat(entries.shape[1]), residuals.ravel())


def _aliases(
    design: Design, units: list[Factor], table: ScoreTable, roles: Mapping[str, str]
) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for unit in (unit for unit in units if _name(unit) in table.facets):
        facets = [facet for factor in design.axes[unit.axis] for facet in factor.facets]
        names = [IDEA] if IDEA in facets else [unit.name, *facets, *map(roles.__getitem__, facets)]
        for name in dict.fromkeys(names):
            aliases.setdefault(name, []).append(_name(unit))
    return aliases


def _untested(
    roles: Mapping[str, str],
    design: Design,
    aliases: Mapping[str, list[str]],
    table: ScoreTable,
    models: list[str],
) -> Iterator[tuple[str, str]]:
    asking = [facet for facet, role in roles.items() if role not in (MODEL, IDEA)]
    for facet in (IDEA, *asking, *(role for role in ROLES[2:] if role not in roles.values())):
        factor = design.factor_of(facet)
        beside = [f for own in design.axes[factor.axis] for f in own.facets] if factor else []
        others = ", ".join(name for name in beside if name != facet)
        if facet not in aliases:
            tied = facet != IDEA and {MODEL, IDEA} & set(beside)
            lacking = (
                "these answers have one level of it"
                if facet in roles
                else "the study does not have it"
            )
            yield facet, f"it was never crossed with {others}" if tied else lacking
        elif facet not in table.facets:
            yield facet, f"it was never crossed with {others}, so only their joint effect counts"
        else:
            answers = table.holding(set(table.facets) - {facet}).sums[0]
            if alone := [m for m, own in zip(models, answers, strict=True) if (own > 0).sum() < 2]:
                yield facet, f"{listing(alone)} answered at one level only; the rest is imputed"
