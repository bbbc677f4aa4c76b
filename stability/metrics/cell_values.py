"""A respondent is a model with a profile. Repeats and conditions make no new respondents.

Each metric's value for every cell or contrast of a study, before any averaging.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stability.errors import InputError, listing
from stability.metrics.entropy import (
    agreement_of,
    contrasts_of,
    corrected_consistency,
    corrected_robustness,
    plug_in_consistency,
    plug_in_robustness,
)
from stability.study.categoricals import codes_of, combinations
from stability.study.cells import Cells
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study


@dataclass(frozen=True, eq=False)
class Units:
    """One value for each cell or contrast, with the codes of its model and its idea."""

    value: np.ndarray
    model: np.ndarray
    idea: np.ndarray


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


def varied_facets(study: Study, name: str) -> list[str]:
    """The facet of this name or, failing that, all facets with this role."""
    with_role = [facet for facet, role in study.roles.items() if role == name]
    varied = [name] if name in study.facets else with_role
    if not varied:
        known = dict.fromkeys((*study.facets, *study.roles.values()))
        raise InputError(f"{name!r} is neither a facet nor a role. Choose from {listing(known)}.")
    if IDEA in varied or study.roles[varied[0]] == IDEA:
        raise InputError(
            f"Levels of {name!r} are different questions, whose answers need not agree. "
            "Choose a facet that changes how a question is asked, or the model."
        )
    return varied


def estimable(cells: Cells) -> np.ndarray:
    """One sampled answer says nothing about how answers vary."""
    return cells.exact | (cells.sizes > 1)


def consistency_units(study: Study, *, corrected: bool) -> Units:
    parts = []
    for cells in _estimable_blocks(study):
        if corrected:
            values = corrected_consistency(cells.frequencies, cells.sizes)
        else:
            values = plug_in_consistency(cells.frequencies)
        parts.append((values, cells.levels))
    return _pool(study, parts)


def robustness_units(study: Study, facet: str, *, corrected: bool) -> Units:
    parts = []
    for cells in _estimable_blocks(study):
        contrasts = contrasts_of(cells.levels, varied_facets(study, facet))
        if corrected:
            values = corrected_robustness(cells.frequencies, cells.sizes, contrasts)
        else:
            values = plug_in_robustness(cells.frequencies, contrasts)
        parts.append((values, cells.levels.iloc[contrasts.first_cell]))
    return _pool(study, parts)


def agreement_units(study: Study, facet: str) -> Units:
    parts = []
    for cells in study.blocks:
        contrasts = contrasts_of(cells.levels, varied_facets(study, facet))
        values = agreement_of(cells.frequencies, contrasts)
        parts.append((values, cells.levels.iloc[contrasts.first_cell]))
    return _pool(study, parts)


def _estimable_blocks(study: Study) -> Iterable[Cells]:
    for cells in study.blocks:
        usable = estimable(cells)
        yield cells if usable.all() else cells.take(np.flatnonzero(usable))


def _pool(study: Study, parts: list[tuple[np.ndarray, pd.DataFrame]]) -> Units:
    return Units(
        value=np.concatenate([values for values, _ in parts]),
        model=np.concatenate([level_codes(study, levels, MODEL) for _, levels in parts]),
        idea=np.concatenate([level_codes(study, levels, IDEA) for _, levels in parts]),
    )


RESPONDENT = ["model", "profile"]


def respondents_of(study: Study, levels: pd.DataFrame) -> pd.DataFrame:
    """Each cell's model and profile. Several profile facets are joined, as in `female|young`."""
    profile, profiles = combinations(levels, profile_facets(study))
    joined = pd.Index(["|".join(row) or ALL for row in profiles.to_numpy()])
    model = levels_of(study, MODEL)[level_codes(study, levels, MODEL)]
    return pd.DataFrame({"model": model, "profile": joined[profile]})
