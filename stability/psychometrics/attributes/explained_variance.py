"""The variance that predictors explain in many regressions at once, with jackknife intervals.

Each stratum is a regression of its own, over the levels that it has. The results have a column for
all predictors together, and then one for what each adds to the others.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from stability.metrics.intervals import ROUNDING, divide, sums, t_quantile
from stability.study.categoricals import numbered

LEAST_FREEDOM = 3  # Of a regression's residuals.


@dataclass(frozen=True, eq=False)
class Strata:
    """The first six fields have a row for each stratum, and the others for each cell."""

    names: pd.DataFrame
    variances: np.ndarray  # The total less noise, and then the explained ones.
    bias: np.ndarray  # What predictors explain by chance; it is already subtracted.
    alone: np.ndarray  # What is explained without adjusting for the other predictors.
    noise: np.ndarray  # The noise, and the sampling variance of the total if all were noise.
    rank: np.ndarray
    stratum: np.ndarray
    level: np.ndarray
    changes: np.ndarray  # In the stratum's `variances`, if the cell is left out.

    @classmethod
    def fitted(
        cls,
        names: pd.DataFrame,
        stratum: np.ndarray,
        level: np.ndarray,
        predictors: list[np.ndarray],
        y: np.ndarray,
        noise: np.ndarray,
    ) -> Self:
        """`predictors` are (level, column), `y` is (cell, coordinate), and `noise` its variance.

        Levels with a missing predictor are left out, and so are strata with too few levels.
        """
        design = [np.ones((len(predictors[0]), 1)), *predictors]
        complete = np.flatnonzero(~np.isnan(np.hstack(design)).any(axis=1)[level])
        width = len(design)
        results = [np.zeros((len(names), n)) for n in (width + 1, width, width, 2, 1)]
        changes = np.zeros((len(level), width + 1))
        for rows, levels in same_levels(stratum[complete], level[complete]):
            cells = complete[rows]
            if found := _regressions([x[levels] for x in design], y[cells], noise[cells]):
                changes[cells] = found[-1]
                for result, values in zip(results, found[:-1], strict=True):
                    result[stratum[cells[:, 0]]] = values
        kept = results[-1][:, 0] > 0
        cells = complete[kept[stratum[complete]]]
        by_cell = [(kept.cumsum() - 1)[stratum[cells]], level[cells], changes[cells]]
        return cls(names[kept], *[result[kept] for result in results] + by_cell)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.names) for part in parts[:-1])])
        fields = [vars(p) | {"stratum": p.stratum + n} for p, n in zip(parts, starts, strict=True)]
        arrays = {k: np.concatenate([own[k] for own in fields]) for k in fields[0] if k != "names"}
        return cls(pd.concat([part.names for part in parts], ignore_index=True), **arrays)

    def shares(self, group: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """For each group of strata: its number of levels and their SD; and its shares.

        Shares are NaN where the total may be all noise. Near 0 or 1 a share's standard error
        shrinks whatever the truth, so the interval is built on Fisher's z of the multiple
        correlation, which is the root of the share with its bias and the noise put back.
        """
        variances, count, (noise, null) = (
            sums(group, self.variances),
            np.bincount(group),
            sums(group, self.noise).T,
        )
        span = int(self.level.max()) + 1
        part, distinct = numbered(group[self.stratum] * span + self.level, len(count) * span)
        owner = distinct // span
        units = np.bincount(owner)
        total = np.where(variances[:, 0] > 2 * np.sqrt(null) + ROUNDING, variances[:, 0], np.nan)
        total, n = total[:, None], units[:, None]
        share, bias, ceiling = (
            variances[:, 1:] / total,
            sums(group, self.bias) / total,
            1 + noise[:, None] / total,
        )

        without = variances[owner] + sums(part, self.changes)
        shares = without[:, 1:] / without[:, :1].clip(min=ROUNDING)
        roots = np.sqrt(((shares + bias[owner]) / ceiling[owner]).clip(min=0))
        deviations = roots - (sums(owner, roots) / n)[owner]
        error = np.sqrt(sums(owner, deviations**2) * (n - 1) / n)
        r = np.sqrt((share + bias) / ceiling + ROUNDING).clip(max=1 - 1e-9)
        margin = (
            t_quantile(units - np.bincount(group, self.rank[:, 0]) / count)[:, None]
            * error
            / (1 - r**2)
        )
        lower, upper = (
            np.tanh(np.arctanh(r) + side).clip(min=0) ** 2 * ceiling - bias
            for side in (-margin, margin)
        )
        figures = {
            "estimate": share,
            "lower": lower,
            "upper": upper,
            "alone": sums(group, self.alone) / total,
        }
        sizes = {"units": units, "spread": np.sqrt(variances[:, 0].clip(min=0) / count)}
        return sizes, {name: values.round(9).clip(0, 1) for name, values in figures.items()}


def _regressions(
    design: list[np.ndarray], y: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, ...] | None:
    """`y` is (stratum, level, coordinate). `design` has the constant, and then each predictor."""
    (constant, *predictors), size = design, y.shape[1]
    full, freedom, full_changes = _mean_square(design, y)
    if freedom < LEAST_FREEDOM:
        return None
    # The first reduced model has no predictor, and each of the others lacks one.
    designs = [[constant], *([x for x in design if x is not own] for own in predictors)]
    fits = [_mean_square(own, y) for own in designs]
    reduced, freedoms, changes = map(np.array, zip(*fits, strict=True))
    alone = [reduced[0] - _mean_square([constant, own], y)[0] for own in predictors]
    mean_noise = noise.mean(axis=1)
    noise_changes = (mean_noise[:, None] - noise) / (size - 1)
    return (
        np.column_stack([reduced[0] - mean_noise, *(reduced - full)]),
        np.outer(full, 1 - freedom / freedoms),
        np.column_stack([reduced[0] - full, *alone]),
        np.column_stack([mean_noise, 2 * (noise**2).mean(axis=1) / (size - 1)]),
        np.array(size - freedom),
        np.dstack([changes[0] - noise_changes, *(changes - full_changes)]),
    )


def _mean_square(design: list[np.ndarray], y: np.ndarray) -> tuple[np.ndarray, int, np.ndarray]:
    """Each stratum's residual mean square, its degrees of freedom, and its jackknife changes.

    Leaving out a level with residual e and leverage h takes e² / (1 - h) from the sum of squares.
    A level that is alone in its group has h = 1, and changes nothing.
    """
    q, rows = basis(np.hstack(design)), y.mT.reshape(-1, y.shape[1])
    squares = ((rows - rows @ q @ q.T) ** 2).reshape(y.mT.shape).sum(axis=1)
    freedom = len(q) - q.shape[1]
    mean = squares.sum(axis=1) / max(freedom, 1)
    lost = divide(squares, (1 - (q**2).sum(axis=1)).round(9))
    return mean, freedom, np.nan_to_num(mean[:, None] - lost) / max(freedom - 1, 1)


def basis(predictors: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span the predictors, however many of those are redundant."""
    left, singular, _ = np.linalg.svd(predictors, full_matrices=False)
    return left[:, singular > 1e-9]


def same_levels(stratum: np.ndarray, level: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Strata with the same levels share a design. Yield their cells (stratum, level), and those."""
    order, alike = np.lexsort((level, stratum)), defaultdict(list)
    for cells in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1) if len(order) else ():
        alike[level[cells].tobytes()].append(cells)
    return ((np.array(cells), level[cells[0]]) for cells in alike.values())
