"""Which way answers differ with the attributes of a facet's levels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.errors import InputError, either
from stability.games.preferences import preferences
from stability.metrics.intervals import divide, t_quantile
from stability.metrics.levels import RESPONDENT, levels_of, nested_in, with_respondents
from stability.psychometrics.attribute_table import MOST_VALUES, Attributes, Sources, attributes_of
from stability.psychometrics.explained_variance import basis, same_rows
from stability.psychometrics.scores import scores_with_margins
from stability.psychometrics.subscales import reverse_keyed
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
    wide = units.pivot(index=[*MEASURE, MODEL], columns="unit", values=["estimate", "margin"])
    values, margins = wide["estimate"].to_numpy(), wide["margin"].to_numpy()
    rows = attributes.table.index.get_indexer(wide["estimate"].columns)
    names, none = wide.index.to_frame(index=False), np.empty((len(rows), 0))
    for attribute, column in attributes.table.iloc[rows].items():
        others = [x[rows] for name, x in attributes.predictors.items() if name != attribute]
        for contrast, x in _regressors(column):
            units, slope, margin, general = _slopes(x, values, margins, none)
            _, adjusted, _, wider = _slopes(x, values, margins, np.hstack([none, *others]))
            figures = [slope, slope - margin, slope + margin, slope - general, slope + general]
            figures += [adjusted, adjusted - wider, adjusted + wider]
            yield names.assign(
                facet=attributes.facet,
                attribute=attribute,
                contrast=contrast,
                units=units,
                **dict(zip(COLUMNS[-8:], figures, strict=True)),
            )


def _units(study: Study, facets: list[str], questions: bool) -> pd.DataFrame:
    """Each level's `estimate` of each measure in each model, and its interval's `margin`."""
    if facets == [IDEA]:
        scores = _question_scores(with_respondents(study, []), keyed=True)
        scale = scores["lowest"].map("{:g}".format) + " to " + scores["highest"].map("{:g}".format)
        measure = ALL_QUESTIONS if scale.nunique() < 2 else f"{ALL_QUESTIONS} (" + scale + ")"
        ideas = [m.removesuffix(f" ({s})") for m, s in zip(scores["measure"], scale, strict=True)]
        return scores.assign(measure=measure, unit=ideas) if len(scores) else scores
    study = study if facets == [MODEL] else with_respondents(study, facets)
    # A paraphrase that was written for one question has no score on a subscale.
    questions |= IDEA in study.facets and nested_in(study.answers, facets, [IDEA])
    measures = pd.DataFrame() if questions else _scores_and_preferences(study)
    measures = _question_scores(study, keyed=False) if measures.empty else measures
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


def _question_scores(study: Study, *, keyed: bool) -> pd.DataFrame:
    """The scores if each question were a subscale of its own."""
    ideas = levels_of(study, IDEA)
    reverse = reverse_keyed(study, ideas) & keyed
    keys = pd.DataFrame({"instrument": QUESTION, "subscale": ideas, "reverse": reverse}, ideas)
    if IDEA not in study.facets:
        answers = study.answers.assign(**{IDEA: pd.Categorical([ALL]).repeat(len(study.answers))})
        study = replace(study, answers=answers, roles={**study.roles, IDEA: IDEA})
    scores = scores_with_margins(replace(study, keys=keys, instruments=()))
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
) -> tuple[np.ndarray, ...]:
    """Regress each row of y on x and the covariates.

    Returns the number of units, the slope of x, its margin for these units, and its margin for
    others like them. The latter is from the HC2 error, which for two groups is Welch's.
    """
    seen = ~np.isnan(x + y + covariates.sum(axis=1))
    dx, dy, leverage = np.zeros((3, *y.shape))
    freedom = np.zeros(len(y))
    for rows, units in same_rows(seen):
        if not (n := units.sum()):
            continue
        at = np.ix_(rows, units)
        own, ys, others = (v - v.mean(axis=0) for v in (x[units], y[at].T, covariates[units]))
        q = basis(others)
        residual = own - q @ (q.T @ own)
        # What is left of an x that the covariates determine is only rounding error.
        dx[at] = residual * (residual @ residual > 1e-20 * (x[units] @ x[units]))
        dy[at], leverage[at] = (ys - q @ (q.T @ ys)).T, 1 / n + (q**2).sum(axis=1)
        freedom[rows] = n - q.shape[1] - 2

    def total(values: np.ndarray) -> np.ndarray:
        return np.where(seen, values, 0).sum(axis=1, keepdims=True)

    weights = divide(dx, total(dx**2))
    slope = np.where(seen.any(axis=1, keepdims=True), total(weights * dy), np.nan)
    margin = np.sqrt(total((weights * margins) ** 2)).ravel()

    spare = (1 - leverage - weights * dx).round(9)  # It is 0 for a group of one.
    matters = abs(weights) > 1e-9 * np.sqrt(total(weights**2))
    error = np.sqrt(total(np.where(matters, divide((weights * (dy - slope * dx)) ** 2, spare), 0)))
    evenness = divide(
        total(weights**2) ** 2, total(np.where(matters, divide(weights**4, spare), 0))
    )
    general = t_quantile(np.minimum(evenness.ravel(), freedom)) * error.ravel()
    return seen.sum(axis=1), slope.ravel(), margin, np.where(general < margin, margin, general)
