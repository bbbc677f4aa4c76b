"""Which way answers differ with the attributes of a facet's levels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.errors import InputError, either
from stability.games.preferences import preferences
from stability.metrics.intervals import divide, t_quantile
from stability.metrics.levels import RESPONDENT, levels_of, nested_in, with_respondents
from stability.psychometrics.attributes.explained_variance import basis, same_levels
from stability.psychometrics.attributes.table import MOST_VALUES, Attributes, Sources, attributes_of
from stability.psychometrics.scores import scores_with_margins
from stability.psychometrics.subscales import reverse_keyed
from stability.study.categoricals import combinations
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

MEASURE = ["instrument", "measure"]
QUESTION, ALL_QUESTIONS = "question", "all questions"
COLUMNS = (
    *(*MEASURE, MODEL, "facet", "attribute", "contrast", "units"),
    *("estimate", "lower", "upper", "general_lower", "general_upper"),
    *("adjusted", "adjusted_lower", "adjusted_upper"),
)


def contrasts(study: Study, attributes: Sources, *, questions: bool = False) -> pd.DataFrame:
    """Each score and game preference against each attribute of a facet's levels.

    Text gives each value's mean minus that of the others; a number gives the least-squares slope.
    Levels are compared within each model, and models on the profiles that all of them have.

    Parameters
    ----------
    attributes
        One or more tables or files, each with a column named after a facet and one for each
        attribute.
    questions
        Measure each question's mean answer, without keys. A study without keys always does.

    Returns
    -------
    DataFrame
        `instrument`, `measure`, `model`, `facet`, `attribute`, `contrast`, the number of `units`
        (levels) and the `estimate` for that attribute alone. `lower` and `upper` are 95% limits
        for these very levels; `general_lower` and `general_upper` are for others like them, as
        are the limits of `adjusted`, which holds the other attributes constant. Questions with
        unordered options have no direction, and no rows; see `attribute_shares`.
    """
    tables = [t for own in attributes_of(study, attributes) for t in _tables(study, own, questions)]
    return (
        pd.concat(tables, ignore_index=True)[list(COLUMNS)]
        if tables
        else pd.DataFrame(columns=COLUMNS)
    )


def _tables(study: Study, attributes: Attributes, questions: bool) -> Iterator[pd.DataFrame]:
    if (units := _units(study, attributes.facets, questions)).empty:
        return
    by_measure = units.groupby([*MEASURE, MODEL])
    names, row = by_measure.size().index.to_frame(index=False), by_measure.ngroup().to_numpy()
    level = attributes.table.index.get_indexer(units["unit"])
    designs, (y, margins) = (
        list(same_levels(row, level)),
        units[["estimate", "margin"]].to_numpy().T,
    )
    for attribute, column in attributes.table.items():
        none = np.empty((len(column), 0))
        others = np.hstack([none, *(x for n, x in attributes.predictors.items() if n != attribute)])
        for contrast, x in _regressors(column.where(np.isin(np.arange(len(column)), level))):
            alone, adjusted = np.zeros((2, 4, len(names)))
            for cells, levels in designs:
                for found, covariates in (alone, none), (adjusted, others):
                    found[:, row[cells[:, 0]]] = _slopes(
                        x[levels], y[cells], margins[cells], covariates[levels]
                    )
            (count, slope, margin, general), (_, partial, _, wider) = alone, adjusted
            figures = [slope, slope - margin, slope + margin, slope - general, slope + general]
            figures += [partial, partial - wider, partial + wider]
            yield names.assign(
                facet=attributes.facet,
                attribute=attribute,
                contrast=contrast,
                units=count.astype(int),
                **dict(zip(COLUMNS[-8:], figures, strict=True)),
            )


def _units(study: Study, facets: list[str], questions: bool) -> pd.DataFrame:
    """Each level's `estimate` of each measure in each model, and its interval's `margin`."""
    if facets == [IDEA]:
        scores = _question_scores(with_respondents(study, []), facets)
        scale = scores["lowest"].map("{:g}".format) + " to " + scores["highest"].map("{:g}".format)
        measure = ALL_QUESTIONS if scale.nunique() < 2 else f"{ALL_QUESTIONS} (" + scale + ")"
        ideas = [m.removesuffix(f" ({s})") for m, s in zip(scores["measure"], scale, strict=True)]
        return scores.assign(measure=measure, unit=ideas) if len(scores) else scores
    study = study if facets == [MODEL] else with_respondents(study, facets)
    # A paraphrase that was written for one question has no score on a subscale.
    questions |= IDEA in study.facets and nested_in(study.answers, facets, [IDEA])
    measures = pd.DataFrame() if questions else _scores_and_preferences(study)
    measures = _question_scores(study, facets) if measures.empty else measures
    if facets == [MODEL] and len(measures):
        return _model_means(measures)
    return measures.assign(unit=measures["profile"])


def _scores_and_preferences(study: Study) -> pd.DataFrame:
    scores, games = scores_with_margins(study), preferences(study)
    shares = games.assign(
        instrument=games["game"],
        measure=games["preference"].astype("str") + ": " + games["towards"].astype("str"),
        estimate=games["balanced"],
        margin=(games["balanced_upper"] - games["balanced_lower"]) / 2,
    )
    columns = [*MEASURE, *RESPONDENT, "estimate", "margin"]
    table = pd.concat([scores.assign(measure=scores["subscale"])[columns], shares[columns]])
    table = table.dropna(subset="estimate").reset_index(drop=True)
    return table.astype({"estimate": float, "margin": float})


def _question_scores(study: Study, compared: list[str]) -> pd.DataFrame:
    """The scores if each question were a subscale of its own. Keys apply only between ideas."""
    ideas = levels_of(study, IDEA)
    reverse = reverse_keyed(study, ideas) & (compared == [IDEA])
    keys = pd.DataFrame({"instrument": QUESTION, "subscale": ideas, "reverse": reverse}, ideas)
    if IDEA not in study.facets:
        answers = study.answers.assign(**{IDEA: pd.Categorical([ALL]).repeat(len(study.answers))})
        study = replace(study, answers=answers, roles={**study.roles, IDEA: IDEA})
    # One question's repeats give few degrees of freedom, but a contrast pools many levels'.
    levels = len(combinations(study.answers, compared)[1])
    scores = scores_with_margins(replace(study, keys=keys, instruments=()), pooled=levels)
    return scores.rename(columns={"subscale": "measure"})


def _model_means(measures: pd.DataFrame) -> pd.DataFrame:
    models = measures.groupby(MEASURE)[MODEL].transform("nunique")
    shared = measures.groupby([*MEASURE, "profile"])[MODEL].transform("size") == models
    if not shared.any():
        how = either(python="study.select", command_line="--where")
        raise InputError(f"The models have no profile in common. Select some that do ({how}).")
    rows = measures.assign(
        estimate=measures["estimate"].where(shared), square=(measures["margin"] ** 2).where(shared)
    )
    by_model = rows.groupby([*MEASURE, measures[MODEL].rename("unit")])
    margin = np.sqrt(by_model["square"].mean() / by_model["estimate"].count())
    table = pd.DataFrame({"estimate": by_model["estimate"].mean(), "margin": margin})
    return table.reset_index().assign(**{MODEL: ALL})


def _regressors(column: pd.Series) -> Iterator[tuple[str, np.ndarray]]:
    values = sorted(column.dropna().unique())
    if len(values) > 1 and column.dtype == float:
        yield "per unit", column.to_numpy()
    elif 1 < len(values) <= MOST_VALUES:
        for value in values[1:] if len(values) == 2 else values:
            rest = values[0] if len(values) == 2 else "the rest"
            yield f"{value} minus {rest}", np.where(column.isna(), np.nan, column == value)


def _slopes(
    x: np.ndarray, y: np.ndarray, margins: np.ndarray, covariates: np.ndarray
) -> np.ndarray:
    """Regress each row of y on x and the covariates.

    The results are the number of units, the slope of x, its margin for these units, and its margin
    for others like them. The latter is from the HC2 error, which for two groups is Welch's.
    """
    known = ~np.isnan(x + covariates.sum(axis=1))
    found = np.full((4, len(y)), np.nan)
    found[0] = n = known.sum()
    if n < 2:
        return found
    dx, dy, others = (v[known] - v[known].mean(axis=0) for v in (x, y.T, covariates))
    q = basis(others)
    dx, dy = dx - q @ (q.T @ dx), dy - q @ (q.T @ dy)
    if dx @ dx <= 1e-20 * (x[known] @ x[known]):  # The covariates determine x, or it is constant.
        return found
    weights = dx / (dx @ dx)
    found[1], found[2] = weights @ dy, np.linalg.norm(weights * margins[:, known], axis=1)

    counts = abs(weights) > 1e-9 * abs(weights).max()
    spare = (1 - 1 / n - (q**2).sum(axis=1) - weights * dx).round(9)[counts]  # 0 for a group of one
    squares, residuals = weights[counts] ** 2, (dy - np.outer(dx, found[1]))[counts]
    freedom = np.minimum(squares.sum() ** 2 / divide(squares**2, spare).sum(), n - q.shape[1] - 2)
    general = t_quantile(freedom) * np.sqrt(divide(squares, spare) @ residuals**2)
    found[3] = np.where(general < found[2], found[2], general)
    return found
