"""How scores and game preferences differ with the attributes of profiles or of models."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from stability.errors import InputError, either, listing, setting
from stability.games.preferences import preferences
from stability.metrics.intervals import divide, t_quantile
from stability.metrics.levels import RESPONDENT
from stability.psychometrics.scores import scores_with_margins
from stability.psychometrics.side_tables import TableSource, read_attributes
from stability.study.names import ALL, MODEL
from stability.study.study import Study

MEASURE = ["instrument", "measure"]
COLUMNS = (
    *(*MEASURE, MODEL, "facet", "attribute", "contrast", "units"),
    *("estimate", "lower", "upper", "general_lower", "general_upper"),
)


def contrasts(study: Study, attributes: TableSource) -> pd.DataFrame:
    """Each score and game preference against each attribute, one attribute at a time.

    Text gives each value's mean minus that of the others; a number gives the least-squares slope.
    Profiles are compared within each model, and models on the profiles that all of them have.

    Parameters
    ----------
    attributes
        A table or file with a column `profile` or `model`, and one for each attribute.

    Returns
    -------
    DataFrame
        `instrument`, `measure`, `model`, `facet`, `attribute`, `contrast`, the number of `units`
        and the `estimate`. `lower` and `upper` are 95% limits for these very profiles or models;
        `general_lower` and `general_upper` are for others like them.
    """
    described = read_attributes(attributes)
    facet, measures = str(described.index.name), _measures(study)
    if len(unknown := pd.Index(measures[facet].unique()).difference(described.index)):
        raise InputError(
            f"The attribute table has no row for the {facet} {listing(unknown)}. "
            "Add one; it may be empty but for the name."
        )
    units = _model_means(measures) if facet == MODEL else measures.assign(unit=measures[facet])
    wide = units.pivot(index=[*MEASURE, MODEL], columns="unit", values=["estimate", "margin"])
    values, margins = wide["estimate"].to_numpy(), wide["margin"].to_numpy()
    tables = [
        wide.index.to_frame(index=False)
        .assign(facet=facet, attribute=attribute, contrast=contrast)
        .join(_slopes(x.to_numpy(float), values, margins))
        for attribute, column in described.loc[wide["estimate"].columns].items()
        for contrast, x in _regressors(column)
    ]
    if not tables:
        raise InputError(f"No attribute differs between the study's levels of {facet}. Add one.")
    return pd.concat(tables, ignore_index=True)[list(COLUMNS)]


def _measures(study: Study) -> pd.DataFrame:
    """Each respondent's `estimate` of each measure, and half the width of its interval."""
    scores, games = scores_with_margins(study), preferences(study)
    shares = games.assign(
        instrument=games["game"],
        measure=games["preference"].astype("str") + ": " + games["towards"].astype("str"),
        estimate=games["balanced"],
        margin=(games["balanced_upper"] - games["balanced_lower"]) / 2,
    )
    columns = [*MEASURE, *RESPONDENT, "estimate", "margin"]
    table = pd.concat([scores.assign(measure=scores["subscale"])[columns], shares[columns]])
    if (table := table.dropna(subset="estimate")).empty:
        raise InputError(
            "The study has no scores or game preferences to contrast. "
            f"Give its keys with {setting('items')} or {setting('instruments')}."
        )
    return table.astype({"estimate": float, "margin": float}).reset_index(drop=True)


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


def _regressors(column: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    values = sorted(column.dropna().unique())
    if len(values) > 1 and column.dtype == float:
        yield "per unit", column
    elif len(values) > 1:
        for value in values[1:] if len(values) == 2 else values:
            rest = values[0] if len(values) == 2 else "the rest"
            yield f"{value} minus {rest}", (column == value).astype(float).where(column.notna())


def _slopes(x: np.ndarray, y: np.ndarray, margins: np.ndarray) -> pd.DataFrame:
    """Regress each row of y on x. The general error is HC2, which for two groups is Welch's."""
    seen = ~np.isnan(x + y)

    def total(values: np.ndarray) -> np.ndarray:
        return np.where(seen, values, 0).sum(axis=1, keepdims=True)

    n = total(seen)
    dx, dy = x - divide(total(x), n), y - divide(total(y), n)
    weights = divide(dx, total(dx**2).round(12))
    slope = np.where(n > 0, total(weights * dy), np.nan)
    margin = np.sqrt(total((weights * margins) ** 2))

    leverage = divide(np.ones(n.shape), n) + weights * dx
    spare = (1 - leverage).round(9)  # 0 for a group of one
    error = np.sqrt(total(divide((weights * (dy - slope * dx)) ** 2, spare)))
    freedom = np.minimum(divide(total(weights**2) ** 2, total(divide(weights**4, spare))), n - 2)
    general = t_quantile(freedom.ravel())[:, None] * error
    general = np.where(general < margin, margin, general)
    limits = [slope - margin, slope + margin, slope - general, slope + general]
    table = pd.DataFrame(np.hstack([slope, *limits]), columns=COLUMNS[-5:])
    return table.assign(units=n.ravel())
