"""Types such as ENFJ-T, for instruments that give each end of a subscale a letter."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from stability.metrics.intervals import ROUNDING, TAIL
from stability.metrics.levels import RESPONDENT
from stability.psychometrics.scores import scores_with_margins
from stability.psychometrics.subscales import SUBSCALE
from stability.study.study import Study

COLUMNS = ("instrument", *RESPONDENT, "type", "subscale", "letter", "probability")
UNDECIDED = "X"

_BEFORE_HYPHEN = 4


def personality_types(study: Study) -> pd.DataFrame:
    """Each respondent's letter on each subscale, and the type that the letters spell.

    Returns
    -------
    DataFrame
        `instrument`, `model`, `profile`, `type` and `subscale`. `letter` names the side of the
        midpoint on which the score lies, or is X. `probability` is the chance that it would stay
        there with endless repeats, from the normal distribution with the score's 95% interval.
    """
    poles = pd.DataFrame(
        [(i.name, name, *pair) for i in study.instruments for name, pair in i.letters.items()],
        columns=[*SUBSCALE, "low", "high"],
    )
    if poles.empty:
        return pd.DataFrame(columns=COLUMNS)
    scores = scores_with_margins(study)
    respondents = scores[["instrument", *RESPONDENT]].drop_duplicates()
    table = respondents.merge(poles).merge(scores, "left", [*SUBSCALE, *RESPONDENT])
    lead = (table["estimate"] - (table["lowest"] + table["highest"]) / 2).round(9)
    error = table["margin"].clip(lower=ROUNDING) / ndtri(1 - TAIL)
    table["letter"] = np.select([lead > 0, lead < 0], [table["high"], table["low"]], UNDECIDED)
    table["probability"] = ndtr(lead.abs() / error)
    table["type"] = table.groupby(["instrument", *RESPONDENT])["letter"].transform(_spelled)
    return table[list(COLUMNS)]


def _spelled(letters: pd.Series) -> str:
    word = "".join(letters)
    return f"{word[:_BEFORE_HYPHEN]}-{word[_BEFORE_HYPHEN:]}".removesuffix("-")
