"""The noise that the answers of one run share, which no spread between ideas can show."""

import numpy as np
import pandas as pd

from stability.decisions.paired.cell_table import CellTable
from stability.decisions.paired.means import Groups
from stability.decisions.paired.pairs import Strata, moments
from stability.decisions.paired.points import Points
from stability.metrics.intervals import divide
from stability.metrics.run_dependence import RUN
from stability.study.categoricals import combinations
from stability.study.names import IDEA


def run_variance(
    strata: Strata, by_run: CellTable, points: Points, groups: Groups, against: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """What runs add to the variance of each group's effect, and its degrees of freedom.

    It is Σ (weight of a condition)² × (covariance of two of its cells' means), over both sides.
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
    return variance.clip(min=0), np.bincount(owner, found["freedom"]).clip(min=1)


def _covariances(by_run: CellTable, points: Points, keys: list[str]) -> pd.DataFrame:
    """For each condition, the mean covariance of two cells' means, from its runs' residuals."""
    means = moments(by_run, points.of(by_run))[0]
    kept = np.flatnonzero(np.isfinite(means + by_run.sizes))
    parts, means = by_run.take(kept), means[kept]
    condition, table = combinations(parts.levels, keys)
    cell = combinations(parts.levels, [name for name in parts.levels if name != RUN])[0]
    run = combinations(parts.levels, [*keys, RUN])[0]
    share = parts.sizes / np.bincount(cell, parts.sizes)[cell]
    residuals = means - np.bincount(cell, share * means)[cell]
    pull = np.nan_to_num(divide(share * residuals, np.sqrt(1 - share)))

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(condition, values, len(table))

    products = total(pull * (np.bincount(run, pull)[run] - pull))
    cells, runs = total(share), total(1 / np.bincount(run)[run])
    covariance = np.nan_to_num(divide(products, cells * (cells - 1)))
    return table.astype("str").assign(covariance=covariance, freedom=runs.round() - 1)
