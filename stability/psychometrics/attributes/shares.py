"""What part of a facet's total effect the attributes of its levels explain.

A *stratum* is one combination of all the other facets, such as one model and one question. Each has
a regression of its own over the facet's levels, and only variances are added up. So nothing needs
a key, and questions that lean in opposite directions do not cancel.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from stability.errors import InputError
from stability.metrics.dispersion import ranges
from stability.metrics.intervals import sums
from stability.metrics.levels import joined_levels, level_codes, levels_of, nested_in
from stability.psychometrics.attributes.contrasts import ALL_QUESTIONS, MEASURE, QUESTION
from stability.psychometrics.attributes.explained_variance import Strata
from stability.psychometrics.attributes.table import Attributes, Sources, attributes_of
from stability.psychometrics.subscales import SUBSCALE, item_weights, memberships
from stability.study.categoricals import combinations
from stability.study.design.cells import Cells, scored_blocks
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

COLUMNS = (
    *(*MEASURE, MODEL, "facet", "attribute", "units", "spread"),
    *("estimate", "lower", "upper", "alone", "note"),
)
TOGETHER = "all attributes"
NO_EFFECT = "The levels differ no more than noise."
WITH_NOISE = "A lower bound: without repeats, noise counts as unexplained effect."
TOO_FEW = "Too few levels for these attributes."
LEFT_OUT = "Left out: it has too many different values for so few levels."

_MOSTLY_SINGLE = 0.05  # With a greater share of cells that have one answer, the note says so.


def attribute_shares(study: Study, attributes: Sources) -> pd.DataFrame:
    """The share of a facet's total effect that each attribute explains, beyond the others.

    The total effect is the variance among the facet's levels with all else fixed, less noise.
    With MS the residual mean square of a regression over levels, summed over those strata,

        share = (MS without the attribute - MS with all attributes) / (MS with none - noise)

    Numbers enter linearly. Ordered options count by their score, and others by their frequencies.
    Levels with a blank attribute are left out.

    Parameters
    ----------
    attributes
        As in `contrasts`.

    Returns
    -------
    DataFrame
        Rows for the `measure` ``all questions``, each subscale, and each question (`instrument` is
        ``question``), in each `model` and in ``all``. `units` counts the levels of `facet`, and
        `spread` is their SD as a fraction of the scale. Each `attribute`, and ``all attributes``,
        has an `estimate`, 95% limits `lower` and `upper` for other levels like these, its share
        `alone`, and a `note`.
    """
    tables = [_of_facet(study, own) for own in attributes_of(study, attributes)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)


@dataclass(frozen=True, eq=False)
class _Means:
    """Cell means, or averages of them, as fractions of the scale."""

    levels: pd.DataFrame
    values: np.ndarray  # (cell, coordinate)
    noise: np.ndarray  # Their sampling variance, summed over coordinates; 0 where it is unknown.
    single: np.ndarray  # How much of the mean is from cells with one sampled answer.

    @classmethod
    def of(cls, cells: Cells) -> Self:
        if cells.options.ordered:
            span = ranges(cells).mean()
            values, variance = cells.means[:, None] / span, cells.variances / span**2
        else:
            values = cells.frequencies / np.sqrt(2)
            variance = (1 - (cells.frequencies**2).sum(axis=1)).clip(min=0) / 2
        noise = np.where(cells.exact, 0, variance / np.maximum(cells.sizes - 1, 1))
        return cls(cells.levels, values, noise, 1.0 * (~cells.exact & (cells.sizes == 1)))

    def averaged(self, kept: list[str]) -> Self:
        """Over all facets but these."""
        group, levels = combinations(self.levels, kept)
        n = np.bincount(group)
        values, noise, single = (
            sums(group, v).T / n for v in (self.values, self.noise, self.single)
        )
        return type(self)(levels, values.T, noise.ravel() / n, single.ravel())


def _of_facet(study: Study, attributes: Attributes) -> pd.DataFrame:
    facets, predictors = attributes.facets, attributes.predictors
    blocks = [cells for cells in study.blocks if cells.options.shared or IDEA not in facets]
    if not blocks:
        raise InputError(
            "The options mean something else for each idea, so ideas cannot be compared. "
            "Give the attributes of another facet."
        )
    # Keys change no variance within a question.
    blocks = scored_blocks(blocks, study.keys) + [b for b in blocks if not b.options.ordered]
    tables = []
    for strata, names in _views(study, attributes, blocks) if predictors and blocks else ():
        pooled = [names.assign(model=ALL)] if names[MODEL].nunique() > 1 else []
        tables += [_table(strata, own, list(predictors)) for own in (*pooled, names) if len(own)]
    notes = {name: LEFT_OUT for name in attributes.table if name not in predictors}
    notes |= {} if tables else {TOGETHER: TOO_FEW}
    lacking = {
        "instrument": ALL,
        "measure": ALL_QUESTIONS,
        MODEL: ALL,
        "units": len(attributes.table),
    }
    tables += [pd.DataFrame([lacking | {"attribute": a, "note": n}]) for a, n in notes.items()]
    table = pd.concat(tables, ignore_index=True).assign(facet=attributes.facet)
    return table.reindex(columns=COLUMNS)


def _views(
    study: Study, attributes: Attributes, blocks: list[Cells]
) -> Iterator[tuple[Strata, pd.DataFrame]]:
    """The strata of all questions together, of subscales and of single questions, with names."""
    questions, subscales, facets = [], [], attributes.facets
    for cells in blocks:
        fixed = _fixed_facets(study, cells.levels, facets)
        means = _Means.of(cells)
        questions.append(_strata(study, attributes, means.averaged([*fixed, *facets])))
        if cells.options.ordered and IDEA in fixed and not nested_in(cells.levels, facets, [IDEA]):
            for names, scores in _subscale_scores(study, means, fixed, facets):
                subscales.append(_strata(study, attributes, scores, **names))
    by_question = Strata.joined(questions)
    yield by_question, by_question.names.assign(instrument=ALL, measure=ALL_QUESTIONS)
    if subscales:
        yield (by_subscale := Strata.joined(subscales)), by_subscale.names
    if by_question.names["measure"].nunique() > 1:
        yield by_question, by_question.names


def _fixed_facets(study: Study, levels: pd.DataFrame, varied: list[str]) -> list[str]:
    """The facets that make the strata.

    One whose levels are nested in the varied ones cannot be held fixed, and is averaged. One that
    merely groups them, as an instrument groups ideas, is part of their effect.
    """
    roles = {study.roles[name] for name in varied}

    def is_fixed(name: str) -> bool:
        grouping = study.roles[name] in roles and nested_in(levels, varied, [name])
        return name == MODEL or not (grouping or nested_in(levels, [name], varied))

    return [name for name in study.facets if name not in varied and is_fixed(name)]


def _subscale_scores(
    study: Study, means: _Means, fixed: list[str], varied: list[str]
) -> Iterator[tuple[dict[str, str], _Means]]:
    """Each subscale's score in each stratum and level, from its items' deviations."""
    crossed = [
        name
        for name in fixed
        if name == MODEL
        or not (study.roles[name] == IDEA or nested_in(means.levels, [name], [IDEA]))
    ]
    items = means.averaged([*crossed, *varied, IDEA])
    stratum = combinations(items.levels, [*crossed, IDEA])[0]
    # Otherwise a level would score high merely by skipping an item that scores low.
    deviations = (
        items.values - (sums(stratum, items.values) / np.bincount(stratum)[:, None])[stratum]
    )
    for names, members in memberships(study).groupby(SUBSCALE, sort=False):
        item = pd.Index(members[IDEA]).get_indexer(items.levels[IDEA])
        if not len(rows := np.flatnonzero(item >= 0)):
            continue
        score, levels = combinations(items.levels.iloc[rows], [*crossed, *varied])
        tables = np.zeros((4, len(levels), len(members)))
        columns = deviations[rows, 0], items.noise[rows], items.single[rows], np.ones(len(rows))
        tables[:, score, item[rows]] = columns
        values, noise, single, seen = tables
        weights = item_weights(*(seen * members[name].to_numpy() for name in ("own", "centred")))
        if (scored := np.isfinite(weights[:, 0])).any():
            figures = (
                (weights * values).sum(axis=1, keepdims=True),
                (weights**2 * noise).sum(axis=1),
            )
            single = single.sum(axis=1) / seen.sum(axis=1)
            kept = (own[scored] for own in (*figures, single))
            yield dict(zip(MEASURE, names, strict=True)), _Means(levels[scored], *kept)


def _strata(study: Study, attributes: Attributes, means: _Means, **measure: str) -> Strata:
    """Each stratum is named after its model and, unless `measure` says otherwise, its question."""
    codes, labels = joined_levels(means.levels, attributes.facets)
    fixed = [name for name in means.levels if name not in attributes.facets]
    stratum, levels = combinations(means.levels, fixed)
    idea, model = (
        levels_of(study, name)[level_codes(study, levels, name)] if name in fixed else ALL
        for name in (IDEA, MODEL)
    )
    names = {"instrument": QUESTION, "measure": idea, MODEL: model} | measure
    single = np.bincount(stratum, means.single) / np.bincount(stratum)
    return Strata.fitted(
        pd.DataFrame(names | {"single": single}),
        stratum,
        attributes.table.index.get_indexer(labels)[codes],
        list(attributes.predictors.values()),
        means.values,
        means.noise,
    )


def _table(strata: Strata, names: pd.DataFrame, attributes: list[str]) -> pd.DataFrame:
    """A row for each attribute in each group of strata that have the same names."""
    groups = names.groupby([*MEASURE, MODEL], sort=False)
    sizes, shares = strata.shares(groups.ngroup().to_numpy())
    table = groups["single"].mean().reset_index().assign(**sizes)
    cases = [np.isnan(shares["estimate"][:, 0]), table["single"] > _MOSTLY_SINGLE]
    table["note"] = np.select(cases, [NO_EFFECT, WITH_NOISE], "")
    table = table.merge(pd.DataFrame({"attribute": [TOGETHER, *attributes]}), "cross")
    return table.assign(**{name: values.ravel() for name, values in shares.items()})
