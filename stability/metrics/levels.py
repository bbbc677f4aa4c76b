"""Finding a study's facets by role, and its cells' levels and respondents."""

from collections.abc import Collection
from dataclasses import replace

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


def joined_levels(levels: pd.DataFrame, facets: list[str]) -> tuple[np.ndarray, pd.Index]:
    """Each row's code, and the names of the facets' combined levels, as in `female|young`."""
    codes, distinct = combinations(levels, facets)
    return codes, pd.Index(["|".join(row) or ALL for row in distinct.to_numpy()])


def respondents_of(study: Study, levels: pd.DataFrame) -> pd.DataFrame:
    """Each cell's model and profile."""
    profile, joined = joined_levels(levels, profile_facets(study))
    model = levels_of(study, MODEL)[level_codes(study, levels, MODEL)]
    return pd.DataFrame({"model": model, "profile": joined[profile]})


def with_respondents(study: Study, facets: Collection[str]) -> Study:
    """The study with these facets as its profile. Its own profiles become mere conditions."""
    if set(facets) == set(profile_facets(study)):
        return study
    others = dict.fromkeys(profile_facets(study), "perturbation")
    return replace(study, roles={**study.roles, **others, **dict.fromkeys(facets, "profile")})


def nested_in(levels: pd.DataFrame, inner: list[str], outer: list[str]) -> bool:
    """Whether each level of the inner facets occurs with only one level of the outer ones."""
    return len(combinations(levels, inner)[1]) == len(combinations(levels, [*{*inner, *outer}])[1])
