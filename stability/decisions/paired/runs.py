"""A study's runs, and what their noise adds to the variance of an effect."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stability.decisions.estimate import Z
from stability.decisions.paired.cell_table import CellTable
from stability.decisions.paired.means import Groups
from stability.decisions.paired.pairs import Strata
from stability.decisions.paired.points import Points
from stability.decisions.run_noise import RunNoise
from stability.metrics.intervals import t_quantile
from stability.metrics.levels import nested_in, profile_facets
from stability.metrics.run_dependence import RUN
from stability.study.categoricals import combinations
from stability.study.names import IDEA, MODEL


def run_variance(
    strata: Strata, by_run: CellTable, points: Points, groups: Groups, against: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """What runs add to the variance of each group's effect, and its degrees of freedom.

    It is Σ (weight of a condition)² × (covariance of two of its cells' means), over both sides.
    A sampled way of asking includes that already.
    """
    facet, roles = strata.facet, strata.study.roles
    asking = [name for name, role in roles.items() if role != IDEA and name not in strata.averaged]
    keys = list(dict.fromkeys([*asking, *strata.by]))
    others = [name for name in keys if name != facet]
    table = _covariances(by_run, points, [*keys, *strata.averaged])
    table = (
        table.groupby(keys, as_index=False).agg(
            covariance=("covariance", lambda own: own.mean() / len(own)), freedom=("freedom", "sum")
        )
        if strata.averaged
        else table
    )
    siblings = [table[name] for name in others] or np.zeros(len(table))
    if against is None:
        levels = table["covariance"].groupby(siblings).transform("size")
        total = table["covariance"].groupby(siblings).transform("sum")
        table["covariance"] = (1 - 2 / levels) * table["covariance"] + total / levels**2
    else:
        reference = table[["covariance", "freedom"]].mul(table[facet] == against, axis=0)
        reference = reference.groupby(siblings).transform("sum")
        table["covariance"] += reference["covariance"]
        table["freedom"] += reference["freedom"]

    cluster, owner = groups.clusters(others)
    first = np.unique(cluster, return_index=True)[1]
    found = groups.levels[keys].iloc[first].astype("str").merge(table, "left", keys).fillna(0)
    variance = np.bincount(owner, np.bincount(cluster, groups.weights) ** 2 * found["covariance"])
    unseen = (groups.counts[:, [name != IDEA for name in groups.sampled]] == 1).all(axis=1)
    return variance.clip(min=0) * unseen, np.bincount(owner, found["freedom"]).clip(min=1)


def run_variance_of_means(
    by_run: CellTable, points: Points, groups: Groups
) -> tuple[np.ndarray, np.ndarray]:
    """What runs add to the variance of each group's mean, and its degrees of freedom.

    A run is one label under one model and profile, as for scores. A sampled facet includes the
    runs' noise already if no run spans two of its levels. As in `compare`, it is the whole spread
    of the runs that is uncertain, so with no sampled facet the interval is Student's over runs.
    """
    keys = list(groups.names)
    within = list(dict.fromkeys([*keys, MODEL, *profile_facets(points.study)]))
    table = _covariances(by_run, points, keys, within)
    table = groups.names.astype("str").merge(table, "left", keys) if keys else table
    unseen = np.ones(len(groups), bool)
    for name, counts in zip(groups.sampled, groups.counts.T, strict=True):
        if nested_in(by_run.levels, [*within, RUN], [name]):
            unseen &= counts == 1
    covariance, whole, freedom = table[["covariance", "whole", "freedom"]].fillna(0).to_numpy().T
    freedom = freedom.clip(min=1)
    counted_elsewhere = (whole - covariance) * (Z / t_quantile(freedom)) ** 2
    return (whole - counted_elsewhere).clip(min=0) * unseen, freedom


def run_noise(by_run: CellTable, points: Points, keys: list[str]) -> tuple[RunNoise, pd.DataFrame]:
    """A flat table of the cells with sampled answers, and their levels.

    A run is one label under one combination of the `keys`.
    """
    means = points.moments(by_run, points.of(by_run))[0]
    kept = np.flatnonzero(np.isfinite(means + by_run.sizes))
    parts = by_run.take(kept)
    cell, levels = combinations(parts.levels, [name for name in parts.levels if name != RUN])
    run = combinations(parts.levels, [*keys, RUN])[0]
    return RunNoise.of_cells(cell, run, means[kept], parts.sizes), levels


def _covariances(
    by_run: CellTable, points: Points, keys: list[str], within: list[str] | None = None
) -> pd.DataFrame:
    """For each condition, the mean covariance of two cells' means. Runs lie `within` or in it."""
    noise, cells = run_noise(by_run, points, within or keys)
    condition, table = combinations(cells, keys)
    place = cells.groupby(condition).cumcount().to_numpy()
    shape = len(table), place.max(initial=0) + 1
    noise = replace(noise, shape=shape, entry=(condition * shape[1] + place)[noise.entry])
    return table.astype("str").assign(
        covariance=noise.covariances[:, 0], whole=noise.between_runs, freedom=noise.freedom
    )
