"""Half the width of a score's 95% interval, from each source of variation.

`parts` has a row for each cell, or for each run's part of a cell, with its `mean` and its `weight`
in the score. Its columns `score`, `item`, `cell` and `run` number the groups that the row is in.
"""

import numpy as np
import pandas as pd

from stability.metrics.intervals import divide, t_quantile, unseen_share
from stability.metrics.run_dependence import RUN
from stability.study.categoricals import numbered


def for_same_prompts(parts: pd.DataFrame, pooled: int) -> tuple[np.ndarray, np.ndarray]:
    """Each score's margin if the same prompts were asked again, and the name of its basis."""
    exact = parts.groupby("score")["exact"].all()
    margins = {
        "exact": np.where(exact, 0.0, np.nan),
        "runs": _from_runs(parts, pooled) if RUN in parts else np.full(len(exact), np.nan),
        "repeats": _from_repeats(parts, pooled),
        "items": _from_items(parts),
    }
    applies = [np.isfinite(margin) for margin in margins.values()]
    margin = np.select(applies, list(margins.values()), np.nan)
    return np.maximum(margin, _least(parts)), np.select(applies, list(margins), "none")


def for_new_items(parts: pd.DataFrame) -> np.ndarray:
    """Items that all agree still leave room for a rarer kind whose answer is one option away."""
    unseen = unseen_share(number_of(parts, "item", within="score"))
    return np.maximum(_from_items(parts), unseen * total(parts, parts["weight"] * parts["step"]))


def from_facet(parts: pd.DataFrame, level: np.ndarray) -> np.ndarray:
    """What sampling a facet's levels adds, in squares, to the margin from sampling items.

    `effect` is each part's weighted deviation from its item's mean. With V the variance of the
    score over levels, and I the part of V that is their interaction with items, which the items'
    margin holds already, the result is √(t² V - t² I), each t with its own degrees of freedom.
    """
    span, score, squares, counts = int(level.max()) + 1, parts["score"].to_numpy(), [], []
    for within in (score, parts["item"].to_numpy()):
        group, distinct = numbered(within * span + level, (within.max() + 1) * span)
        owner = np.empty(len(distinct), np.int64)
        owner[group] = score
        squares.append(np.bincount(owner, np.bincount(group, parts["effect"]) ** 2))
        counts.append(np.bincount(owner))
    levels, items = counts[0], parts.groupby("score")["item"].nunique().to_numpy()
    by_level, by_item_and_level = divide(np.array(squares) * levels, levels - 1)
    interaction = divide(items * by_item_and_level - by_level, items - 1).clip(min=0)
    main = t_quantile(levels - 1) ** 2 * by_level
    return np.sqrt(np.fmax(main - t_quantile((items - 1) * (levels - 1)) ** 2 * interaction, 0))


def _from_runs(parts: pd.DataFrame, pooled: int) -> np.ndarray:
    """t × √Σ_r (Σ weight × residual / √(1 - leverage))², after Bell and McCaffrey 2002.

    With complete runs this is the t interval of the runs' own scores. Residuals are about the
    cell's mean or, where only one run saw that cell, the item's or else the score's.
    """
    residual = leverage = pd.Series(np.nan, parts.index)
    for within in ("cell", "item", "score"):
        takes = residual.isna() & (parts.groupby(within)[RUN].transform("nunique") > 1)
        own = parts.groupby([within, RUN])["weight"].transform("sum")
        leverage = leverage.mask(takes, own / parts.groupby(within)["weight"].transform("sum"))
        residual = residual.mask(takes, parts["mean"] - weighted_mean(parts, within))
    weight = parts["weight"] * ~parts["exact"]
    influence = np.bincount(parts[RUN], weight * residual / np.sqrt(1 - leverage))
    # Each run adds 1 - leverage degrees of freedom: R - 1 in all, or fewer if runs are nested.
    freedom = divide(
        np.bincount(parts[RUN], weight * (1 - leverage)), np.bincount(parts[RUN], weight)
    )
    score = parts.groupby(RUN)["score"].first()
    freedom = np.bincount(score, np.nan_to_num(freedom))
    return t_quantile(freedom * pooled) * np.sqrt(np.bincount(score, influence**2))


def _from_repeats(parts: pd.DataFrame, pooled: int) -> np.ndarray:
    """t × √Σ_c weight² s² / n. A cell with one answer borrows the others' pooled s²."""
    between = parts["size"] * (parts["mean"] - weighted_mean(parts, "cell")) ** 2
    by_cell = parts.assign(squares=parts["squares"] + between).groupby("cell")
    cells = by_cell[["weight", "size", "squares"]].sum().join(by_cell[["score", "exact"]].first())
    sampled = ~cells["exact"]
    df = (cells["size"] - 1) * sampled
    typical = divide(total(cells, cells["squares"] * sampled), total(cells, df))
    variance = (cells["squares"] / df).where(df > 0, typical[cells["score"]])
    share = sampled * cells["weight"] ** 2 / cells["size"]
    # Satterthwaite's rule, for equal variances.
    freedom = divide(total(cells, share) ** 2, total(cells, share**2 / df.clip(lower=1)))
    freedom = np.minimum(freedom, total(cells, df))
    margin = t_quantile(freedom * pooled) * np.sqrt(total(cells, share * variance))
    return np.where(2 * total(cells, df > 0) >= total(cells, sampled), margin, np.nan)


def _from_items(parts: pd.DataFrame) -> np.ndarray:
    """t × SD of the item scores / √items."""
    items = number_of(parts, "item", within="score")
    deviation = weighted_mean(parts, "item") - weighted_mean(parts, "score")
    variance = divide(total(parts, parts["weight"] * deviation**2), items - 1)
    return t_quantile(items - 1) * np.sqrt(variance)


def _least(parts: pd.DataFrame) -> np.ndarray:
    """How far the score could be off if answers one option away were merely not seen."""
    weight = parts["weight"] * ~parts["exact"]
    answers = divide(total(parts, weight) ** 2, total(parts, weight**2 / parts["size"]))
    return np.nan_to_num(unseen_share(answers)) * total(parts, weight * parts["step"])


def total(rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
    """Add up over each score's rows."""
    return np.bincount(rows["score"], values)


def weighted_mean(parts: pd.DataFrame, within: str) -> pd.Series:
    """For each part, the mean of its cell, item or score."""
    group, weight = parts[within].to_numpy(), parts["weight"]
    means = np.bincount(group, weight * parts["mean"]) / np.bincount(group, weight)
    return pd.Series(means[group], parts.index)


def number_of(parts: pd.DataFrame, inner: str, *, within: str) -> np.ndarray:
    """How many of the inner groups each outer one holds."""
    outer = np.empty(parts[inner].max() + 1, np.int64)
    outer[parts[inner]] = parts[within]
    return np.bincount(outer)
