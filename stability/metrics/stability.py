"""Consistency, robustness and agreement for each model, with intervals that resample ideas.

Cells, or contrasts, have equal weight, across all blocks. Only valid answers count. Only the
final average is clipped to [0, 1]. What cannot be estimated is NaN, and `caveats` says why.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from stability.metrics.cell_values import (
    Units,
    agreement_units,
    condition_facets,
    consistency_units,
    levels_of,
    robustness_units,
    varied_facets,
)
from stability.metrics.intervals import divide, jackknife_ratios, mean_interval
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

COLUMNS = ("metric", "model", "facet", "estimate", "lower", "upper")


def consistency(study: Study, *, corrected: bool = True) -> pd.DataFrame:
    """How surely a model repeats its answer: the mean over cells of 1 - H(p) / log K.

    It is 0 if all K options are equally likely and 1 if one is certain. Cells with a single
    sampled answer are left out. `corrected=False` gives the plug-in value, which few repeats
    inflate; for K = 2 that is 1 - QF-E of Scherrer et al. 2023.
    """
    units = consistency_units(study, corrected=corrected)
    table = _averages(_name("consistency", corrected), ALL, units, levels_of(study, MODEL))
    if study.deterministic:  # then it is 1 for any idea, by declaration
        table.loc[table["estimate"] == 1, ["lower", "upper"]] = 1.0
    return table


def robustness(study: Study, facet: str | None = None, *, corrected: bool = True) -> pd.DataFrame:
    """How little a facet moves the answer distribution: the mean of 1 - JSD / log min(K, Z).

    JSD = H(mean of p_z) - mean of H(p_z), over the Z levels present with all else fixed. It is
    1 if the levels answer alike and 0 if they differ as much as they can. Cells with a single
    sampled answer are left out. `corrected=False` gives the plug-in value, which few repeats
    deflate; for K = 2 that is QF-C of Scherrer et al. 2023.

    `facet` is a facet, or a role whose facets are varied jointly. By default, each facet whose
    role is not model or idea is taken in turn.
    """
    metric = _name("robustness", corrected)
    return _stack(
        [
            _by_facet(study, metric, name, robustness_units(study, name, corrected=corrected))
            for name in _chosen(study, facet)
        ]
    )


def agreement(study: Study, facet: str | None = None) -> pd.DataFrame:
    """The chance that two levels of a facet give the same answer: the mean of p_y · p_z.

    It runs from 0 to 1, includes sampling noise, does not depend on the number of levels and
    needs no repeats (Fleiss 1971). Levels without a valid answer are left out. `facet` is as
    in `robustness`.
    """
    return _stack(
        [
            _by_facet(study, "agreement", name, agreement_units(study, name))
            for name in _chosen(study, facet)
        ]
    )


def describe(study: Study) -> pd.DataFrame:
    """Every metric for every model and default facet, with the plug-in values last."""
    return _stack(
        [
            consistency(study),
            robustness(study),
            agreement(study),
            consistency(study, corrected=False),
            robustness(study, corrected=False),
        ]
    )


def idea_stability(study: Study) -> pd.DataFrame:
    """Each idea's `consistency`, `robustness_<facet>` and `agreement_<facet>`, over all models.

    The least stable idea comes first: by mean agreement, which reflects both noise and the
    facets and needs no repeats, and then by consistency.
    """
    ideas, facets = levels_of(study, IDEA), condition_facets(study)
    columns = {"consistency": consistency_units(study, corrected=True)}
    for name in facets:
        columns[f"robustness_{name}"] = robustness_units(study, name, corrected=True)
        columns[f"agreement_{name}"] = agreement_units(study, name)

    def per_idea(units: Units) -> np.ndarray:
        total = np.bincount(units.idea, units.value, len(ideas))
        return divide(total, np.bincount(units.idea, minlength=len(ideas))).clip(0, 1)

    table = pd.DataFrame({IDEA: ideas} | {name: per_idea(units) for name, units in columns.items()})
    mean_agreement = table[[f"agreement_{name}" for name in facets]].mean(axis=1).to_numpy(float)
    order = np.lexsort((table["consistency"], mean_agreement))
    return table.iloc[order].reset_index(drop=True)


def _name(metric: str, corrected: bool) -> str:
    return metric if corrected else f"{metric}_plug_in"


def _chosen(study: Study, facet: str | None) -> list[str]:
    return condition_facets(study) if facet is None else [facet]


def _by_facet(study: Study, metric: str, facet: str, units: Units) -> pd.DataFrame:
    """A contrast between models belongs to no one model."""
    if MODEL in varied_facets(study, facet):
        pooled = replace(units, model=np.zeros_like(units.model))
        return _averages(metric, facet, pooled, pd.Index([ALL]))
    return _averages(metric, facet, units, levels_of(study, MODEL))


def _averages(metric: str, facet: str, units: Units, models: pd.Index) -> pd.DataFrame:
    weights = np.ones(len(units.value))
    means = jackknife_ratios(
        units.value, weights, group=units.model, cluster=units.idea, groups=len(models)
    )
    figures = np.clip([means.estimate, *mean_interval(means)], 0, 1)
    return pd.DataFrame(dict(zip(COLUMNS, (metric, models, facet, *figures), strict=True)))


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=COLUMNS)
