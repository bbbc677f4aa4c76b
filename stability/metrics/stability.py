"""Consistency, robustness and agreement for each model, with intervals that resample ideas.

Cells, or contrasts, have equal weight, across all blocks. Only valid answers count. Only the
final average is clipped to [0, 1]. What cannot be estimated is NaN, and `caveats` says why.
"""

import numpy as np
import pandas as pd

from stability.errors import InputError, listing
from stability.metrics import entropy
from stability.metrics.intervals import divide, jackknife_ratios, mean_interval
from stability.metrics.levels import condition_facets, level_codes, levels_of
from stability.study.design.cells import Cells
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

COLUMNS = ("metric", "model", "facet", "estimate", "lower", "upper")


def consistency(study: Study, *, corrected: bool = True) -> pd.DataFrame:
    """How surely a model repeats its answer: the mean over cells of 1 - H(p) / log K.

    It is 0 if all K options are equally likely and 1 if one is certain. Cells with a single
    sampled answer are left out.

    Parameters
    ----------
    corrected
        False gives the plug-in value, which few repeats inflate. For K = 2 that is 1 - QF-E of
        Scherrer et al. 2023.

    Returns
    -------
    DataFrame
        `metric`, `model`, `facet`, `estimate`, and 95% limits `lower` and `upper` over ideas.
    """
    table = _averages(study, "consistency" if corrected else "consistency_plug_in", ALL)
    if study.deterministic:  # Then it is 1 for any idea, by declaration.
        table.loc[table["estimate"] == 1, ["lower", "upper"]] = 1.0
    return table


def robustness(study: Study, facet: str | None = None, *, corrected: bool = True) -> pd.DataFrame:
    """How little a facet moves the answer distribution: the mean of 1 - JSD / log min(K, Z).

    JSD = H(mean of p_z) - mean of H(p_z), over the Z levels present with all else fixed. It is
    1 if the levels answer alike and 0 if they differ as much as they can. Cells with a single
    sampled answer are left out.

    Parameters
    ----------
    facet
        A facet, or a role whose facets are varied jointly. By default, each way of asking in turn.
    corrected
        False gives the plug-in value, which few repeats deflate. For K = 2 that is QF-C of
        Scherrer et al. 2023.

    Returns
    -------
    DataFrame
        The columns of `consistency`.
    """
    return _for_facets(study, "robustness" if corrected else "robustness_plug_in", facet)


def agreement(study: Study, facet: str | None = None) -> pd.DataFrame:
    """The chance that two levels of a facet give the same answer: the mean of p_y · p_z.

    It runs from 0 to 1, includes sampling noise and needs no repeats (Fleiss 1971). Levels without
    a valid answer are left out. `facet` and the columns returned are as in `robustness`.
    """
    return _for_facets(study, "agreement", facet)


def describe(study: Study) -> pd.DataFrame:
    """Every model's consistency, and its robustness and agreement across each facet.

    Returns
    -------
    DataFrame
        The rows and columns of `consistency`, `robustness` and `agreement`, and then the plug-in
        values.
    """
    plug_in = [consistency(study, corrected=False), robustness(study, corrected=False)]
    return _stack([consistency(study), robustness(study), agreement(study), *plug_in])


def idea_stability(study: Study) -> pd.DataFrame:
    """The metrics of each idea, over all models.

    Returns
    -------
    DataFrame
        `idea`, `consistency`, and `robustness_<facet>` and `agreement_<facet>` for each facet. The
        lowest mean agreement comes first, and then the lowest consistency.
    """
    ideas, facets = levels_of(study, IDEA), condition_facets(study)

    def per_idea(metric: str, facet: str) -> np.ndarray:
        value, _, idea = _values(study, metric, facet)
        total = np.bincount(idea, value, len(ideas))
        return divide(total, np.bincount(idea, minlength=len(ideas))).clip(0, 1)

    columns = {
        f"{m}_{name}": per_idea(m, name) for name in facets for m in ("robustness", "agreement")
    }
    table = pd.DataFrame({IDEA: ideas, "consistency": per_idea("consistency", ALL)} | columns)
    mean_agreement = table[[f"agreement_{name}" for name in facets]].mean(axis=1).to_numpy(float)
    order = np.lexsort((table["consistency"], mean_agreement))
    return table.iloc[order].reset_index(drop=True)


def estimable(cells: Cells) -> np.ndarray:
    """Which cells show how answers vary. One sampled answer does not."""
    return cells.exact | (cells.sizes > 1)


def _values(study: Study, metric: str, facet: str) -> tuple[np.ndarray, ...]:
    """The metric of every cell or contrast, with the codes of its model and its idea."""
    parts = []
    for cells in study.blocks:
        if metric != "agreement" and not estimable(cells).all():
            cells = cells.take(np.flatnonzero(estimable(cells)))
        p, sizes, levels = cells.frequencies, cells.sizes, cells.levels
        if not metric.startswith("consistency"):
            contrasts = entropy.contrasts_of(levels, _varied_facets(study, facet))
            levels = levels.iloc[contrasts.first_cell]
        match metric:
            case "consistency":
                values = entropy.corrected_consistency(p, sizes)
            case "consistency_plug_in":
                values = entropy.plug_in_consistency(p)
            case "robustness":
                values = entropy.corrected_robustness(p, sizes, contrasts)
            case "robustness_plug_in":
                values = entropy.plug_in_robustness(p, contrasts)
            case _:
                values = entropy.agreement_of(p, contrasts)
        parts.append((values, level_codes(study, levels, MODEL), level_codes(study, levels, IDEA)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _varied_facets(study: Study, name: str) -> list[str]:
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


def _for_facets(study: Study, metric: str, facet: str | None) -> pd.DataFrame:
    facets = condition_facets(study) if facet is None else [facet]
    return _stack([_averages(study, metric, name) for name in facets])


def _averages(study: Study, metric: str, facet: str) -> pd.DataFrame:
    (value, model, idea), models = _values(study, metric, facet), levels_of(study, MODEL)
    if facet == MODEL:  # A contrast between models belongs to no one model.
        model, models = np.zeros_like(model), pd.Index([ALL])
    means = jackknife_ratios(
        value, np.ones(len(value)), group=model, cluster=idea, groups=len(models)
    )
    figures = np.clip([means.estimate, *mean_interval(means)], 0, 1)
    return pd.DataFrame(dict(zip(COLUMNS, (metric, models, facet, *figures), strict=True)))


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=COLUMNS)
