"""Consistency, robustness and agreement for each model, with intervals that resample ideas.

Cells, or contrasts, have equal weight, across all blocks. Only valid answers count. Only the
final average is clipped to [0, 1]. What cannot be estimated is NaN, and `caveats` says why.
Categories are measured by `entropy`, and numbers by `dispersion`.
"""

from typing import Literal

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.metrics import dispersion, entropy
from stability.metrics.intervals import divide, jackknife_ratios, mean_interval
from stability.metrics.levels import condition_facets, level_codes, levels_of
from stability.study.design.cells import Cells
from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

COLUMNS = ("metric", "model", "facet", "estimate", "lower", "upper")

type Scale = Literal["category", "score"] | None


def consistency(study: Study, *, corrected: bool = True, scale: Scale = None) -> pd.DataFrame:
    """How surely a model repeats its answer: the mean over cells of 1 - H(p) / log K.

    It is 0 if all K options are equally likely and 1 if one is certain. Cells with a single
    sampled answer are left out. For numbers it is 1 - 2 G / R, where G is the mean absolute
    difference between two repeats and R the scale's range.

    Parameters
    ----------
    corrected
        False gives the plug-in value, which few repeats inflate. For K = 2 that is 1 - QF-E of
        Scherrer et al. 2023.
    scale
        "score" treats ordered options as numbers, and "category" as categories. By default,
        continuous answers and scales of more than 11 points are numbers.

    Returns
    -------
    DataFrame
        `metric`, `model`, `facet`, `estimate`, and 95% limits `lower` and `upper` over ideas.
    """
    table = _averages(study, "consistency" if corrected else "consistency_plug_in", ALL, scale)
    if study.deterministic:  # Then it is 1 for any idea, by declaration.
        table.loc[table["estimate"] == 1, ["lower", "upper"]] = 1.0
    return table


def robustness(
    study: Study, facet: str | None = None, *, corrected: bool = True, scale: Scale = None
) -> pd.DataFrame:
    """How little a facet moves the answer distribution: the mean of 1 - JSD / log min(K, Z).

    JSD = H(mean of p_z) - mean of H(p_z), over the Z levels present with all else fixed. It is
    1 if the levels answer alike and 0 if they differ as much as they can. Cells with a single
    sampled answer are left out. For numbers, the mean absolute difference takes the place of H.

    Parameters
    ----------
    facet
        A facet, or a role whose facets are varied jointly. By default, each way of asking in turn.
    corrected
        False gives the plug-in value, which few repeats deflate. For K = 2 that is QF-C of
        Scherrer et al. 2023.
    scale
        As in `consistency`.

    Returns
    -------
    DataFrame
        The columns of `consistency`.
    """
    return _for_facets(study, "robustness" if corrected else "robustness_plug_in", facet, scale)


def agreement(study: Study, facet: str | None = None, *, scale: Scale = None) -> pd.DataFrame:
    """The chance that two levels of a facet give the same answer: the mean of p_y · p_z.

    It runs from 0 to 1, includes sampling noise and needs no repeats (Fleiss 1971). Levels without
    a valid answer are left out. For numbers it is 1 - the mean absolute difference between two
    levels' answers / the scale's range. The arguments and columns are as in `robustness`.
    """
    return _for_facets(study, "agreement", facet, scale)


def describe(study: Study, *, scale: Scale = None) -> pd.DataFrame:
    """Every model's consistency, and its robustness and agreement across each facet.

    `scale` is as in `consistency`.

    Returns
    -------
    DataFrame
        The rows and columns of `consistency`, `robustness` and `agreement`, and then the plug-in
        values.
    """
    corrected = [metric(study, scale=scale) for metric in (consistency, robustness, agreement)]
    plug_in = [metric(study, corrected=False, scale=scale) for metric in (consistency, robustness)]
    return _stack(corrected + plug_in)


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
        value, _, idea = _values(study, metric, facet, None)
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


def measured_blocks(study: Study, scale: Scale = None) -> list[tuple[Cells, bool]]:
    """Each block, with whether it counts as numbers. If so, its cells are `scored`."""
    if scale not in (None, "category", "score"):
        raise InputError(f"{scale!r} is not a scale. Choose category or score.")
    blocks = []
    for cells in study.blocks:
        options = cells.options
        numbers = options.as_numbers if scale is None else scale == "score"
        if not options.ordered if numbers else options.continuous:
            kind = "Unordered options have no score" if numbers else "Numbers have no categories"
            raise InputError(f"{kind}. Drop {setting('scale', scale)}, or select other ideas.")
        blocks.append((cells.scored(None) if numbers else cells, numbers))
    if not any(len(cells) for cells, _ in blocks):
        raise InputError("Every answer is off the scale, so there is no number to analyse.")
    return [(cells, numbers) for cells, numbers in blocks if len(cells)]


def _values(study: Study, metric: str, facet: str, scale: Scale) -> tuple[np.ndarray, ...]:
    """The metric of every cell or contrast, with the codes of its model and its idea."""
    parts = []
    for cells, numbers in measured_blocks(study, scale):
        spans = dispersion.ranges(cells) if numbers else None
        if metric != "agreement" and not estimable(cells).all():
            kept = np.flatnonzero(estimable(cells))
            cells, spans = cells.take(kept), None if spans is None else spans[kept]
        levels, corrected = cells.levels, not metric.endswith("plug_in")
        if metric.startswith("consistency"):
            values = _consistency(cells, spans, corrected)
        else:
            contrasts = entropy.contrasts_of(levels, _varied_facets(study, facet))
            levels = levels.iloc[contrasts.first_cell]
            if metric == "agreement":
                values = _agreement(cells, spans, contrasts)
            else:
                values = _robustness(cells, spans, contrasts, corrected)
        parts.append((values, level_codes(study, levels, MODEL), level_codes(study, levels, IDEA)))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _consistency(cells: Cells, spans: np.ndarray | None, corrected: bool) -> np.ndarray:
    if spans is not None:
        return dispersion.consistency(cells, spans, corrected=corrected)
    if corrected:
        return entropy.corrected_consistency(cells.frequencies, cells.sizes)
    return entropy.plug_in_consistency(cells.frequencies)


def _robustness(
    cells: Cells, spans: np.ndarray | None, contrasts: entropy.Contrasts, corrected: bool
) -> np.ndarray:
    if spans is not None:
        return dispersion.robustness(cells, spans, contrasts, corrected=corrected)
    if corrected:
        return entropy.corrected_robustness(cells.frequencies, cells.sizes, contrasts)
    return entropy.plug_in_robustness(cells.frequencies, contrasts)


def _agreement(cells: Cells, spans: np.ndarray | None, contrasts: entropy.Contrasts) -> np.ndarray:
    if spans is not None:
        return dispersion.agreement(cells, spans, contrasts)
    return entropy.agreement_of(cells.frequencies, contrasts)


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


def _for_facets(study: Study, metric: str, facet: str | None, scale: Scale) -> pd.DataFrame:
    facets = condition_facets(study) if facet is None else [facet]
    return _stack([_averages(study, metric, name, scale) for name in facets])


def _averages(study: Study, metric: str, facet: str, scale: Scale) -> pd.DataFrame:
    (value, model, idea), models = _values(study, metric, facet, scale), levels_of(study, MODEL)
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
