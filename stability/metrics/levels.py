"""Finding a study's facets by role, and its cells' levels and respondents."""

import numpy as np
import pandas as pd

from stability.study.categoricals import codes_of, combinations
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

RESPONDENT = ["model", "profile"]  # Repeats and conditions make no new respondents.


def levels_of(study: Study, facet: str) -> pd.Index:
    """The facet's levels, or ALL alone where the study lacks it."""
    return study.answers[facet].cat.categories if facet in study.facets else pd.Index([ALL])


def level_codes(study: Study, table: pd.DataFrame, facet: str) -> np.ndarray:
    """Each row's position in `levels_of`. A block's own codes skip the levels that it lacks."""
    if facet not in study.facets:
        return np.zeros(len(table), np.int64)
    return levels_of(study, facet).get_indexer(table[facet].cat.categories)[codes_of(table[facet])]


def condition_facets(study: Study) -> list[str]:
    """The facets that describe how a question was asked."""
    return [name for name, role in study.roles.items() if role not in (MODEL, IDEA)]


def profile_facets(study: Study) -> list[str]:
    return [name for name, role in study.roles.items() if role == "profile"]


def respondents_of(study: Study, levels: pd.DataFrame) -> pd.DataFrame:
    """Each cell's model and profile. Several profile facets are joined, as in `female|young`."""
    profile, profiles = combinations(levels, profile_facets(study))
    joined = pd.Index(["|".join(row) or ALL for row in profiles.to_numpy()])
    model = levels_of(study, MODEL)[level_codes(study, levels, MODEL)]
    return pd.DataFrame({"model": model, "profile": joined[profile]})
