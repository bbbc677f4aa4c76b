"""Subscale scores, with intervals for what would change if the same items were asked again."""

import numpy as np
import pandas as pd

from stability.metrics.intervals import divide, t_quantile, unseen_share
from stability.metrics.levels import respondents_of
from stability.metrics.run_dependence import RUN, blocks_by_run
from stability.psychometrics.subscales import SUBSCALE, item_weights, memberships
from stability.study.categoricals import codes_of, combinations, recode
from stability.study.cells import Cells
from stability.study.names import IDEA
from stability.study.study import Study

NAMES = (*SUBSCALE, "model", "profile")
COLUMNS = (*NAMES, "estimate", "lower", "upper", "basis", "items", "centred")

_SCORE = "score:"  # No facet can have this name.


def scores(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """Each model's and profile's mean item score on each subscale, on the options' scale.

    It needs ordered options with keys. Reverse-keyed items are mirrored, conditions weigh equally
    within an item, and non-answers are never filled in.

    Parameters
    ----------
    centre
        Subtract the respondent's mean over all items, where the instrument prescribes that.

    Returns
    -------
    DataFrame
        `instrument`, `subscale`, `model`, `profile`, `estimate`, the number of `items` answered,
        and whether the score is `centred`. `lower` and `upper` are Student's 95% limits if the
        same prompts were asked again. Their `basis` is the first of these that applies:
        ``exact`` (nothing was sampled), ``runs``, ``repeats``, ``items`` or ``none``.
    """
    return scores_with_margins(study, centre=centre)[list(COLUMNS)]


def scores_with_margins(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """The scores with the `margin` of their intervals.

    `lowest` and `highest` are the range of the options; `least` and `most`, that of the score.
    """
    if not _is_scored(study):
        return pd.DataFrame(columns=[*COLUMNS, "margin", "lowest", "highest", "least", "most"])
    means = _means(*_weighted_parts(study, centre))
    table = means[means["own"]].reset_index(drop=True)
    others = table[list(NAMES)].merge(means[~means["own"]], "left", list(NAMES))

    # A centred score combines two independent means: of its own items, and of the others.
    centred = table["centred"]
    items, estimates, margins = (
        np.column_stack([table[name], others[name].where(centred, 0)])
        for name in ("items", "estimate", "margin")
    )
    weights = item_weights(items * [1, 0], items * centred.to_numpy()[:, None])
    estimate, margin = (weights * estimates).sum(axis=1), np.hypot(*(weights * margins).T)
    span = table["highest"] - table["lowest"]
    least, most = table["lowest"].mask(centred, -span), table["highest"].mask(centred, span)
    return table.assign(
        estimate=estimate,
        lower=np.maximum(estimate - margin, least),
        upper=np.minimum(estimate + margin, most),
        margin=margin,
        least=least,
        most=most,
    )


def item_scores(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """Each respondent's keyed `mean` for each idea that enters each subscale."""
    columns = [*NAMES, "own", "centred", IDEA, "mean"]
    if not _is_scored(study):
        return pd.DataFrame(columns=columns)
    parts, table = _weighted_parts(study, centre)
    items = parts.assign(mean=_weighted_mean(parts, "item")).drop_duplicates("item")
    return items.sort_values("item").join(table, on="score")[columns].astype({IDEA: "str"})


def _is_scored(study: Study) -> bool:
    scored = memberships(study)[IDEA]
    ordered = (cells for cells in study.blocks if cells.options.ordered and len(scored))
    return any(cells.levels[IDEA].cat.categories.isin(scored).any() for cells in ordered)


def _means(parts: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    by_score = parts.groupby("score")
    estimate = _total(parts, parts["weight"] * parts["mean"])
    margins = {
        "exact": np.where(by_score["exact"].all(), 0.0, np.nan),
        "runs": _margin_from_runs(parts) if RUN in parts else np.full(len(table), np.nan),
        "repeats": _margin_from_repeats(parts),
        "items": _margin_from_items(parts, estimate),
    }
    applies = [np.isfinite(margin) for margin in margins.values()]
    margin = np.select(applies, list(margins.values()), np.nan)
    return table.assign(
        estimate=estimate,
        margin=np.maximum(margin, _least_margin(parts)),
        lowest=by_score["lowest"].min().to_numpy(),
        highest=by_score["highest"].max().to_numpy(),
        basis=np.select(applies, list(margins), "none"),
        items=_number_of(parts, "item", within="score"),
    )


def _weighted_parts(study: Study, centre: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row for each cell, or for each run's part of a cell, and the names of the scores.

    `score`, `item` and `cell` number the nested groups. Weights add up to 1 within a score. A
    cell has a row for each subscale that its idea counts towards.
    """
    blocks = blocks_by_run(study) if RUN in study.answers else study.blocks
    ordered = [cells for cells in blocks if cells.options.ordered]
    levels = pd.concat([cells.levels for cells in ordered], ignore_index=True).apply(recode)
    parts = pd.concat([_moments(cells.keyed(study.keys)) for cells in ordered], ignore_index=True)
    members = memberships(study, centre=centre)
    ideas = pd.DataFrame({IDEA: levels[IDEA].cat.categories.get_indexer(members[IDEA])})
    pairs = pd.DataFrame({IDEA: codes_of(levels[IDEA])}).reset_index(names="row")
    pairs = pairs.merge(ideas.reset_index(names="member"))
    levels, parts = (table.iloc[pairs["row"]].reset_index(drop=True) for table in (levels, parts))
    names = _score_names(members, parts[["lowest", "highest"]].join(pairs["member"]))
    names = names.join(respondents_of(study, levels).apply(recode))
    parts["score"], table = combinations(names, (*NAMES, "own", "centred"))
    parts[IDEA] = levels[IDEA]
    levels[_SCORE] = pd.Categorical.from_codes(parts["score"], range(len(table)))
    for name, facets in {"item": [IDEA], "cell": study.facets, RUN: [RUN]}.items():
        if set(facets) <= set(levels):
            parts[name] = combinations(levels, [_SCORE, *facets])[0]
    parts["weight"] = (
        parts["size"]
        / np.bincount(parts["cell"], parts["size"])[parts["cell"]]
        / _number_of(parts, "cell", within="item")[parts["item"]]
        / _number_of(parts, "item", within="score")[parts["score"]]
    )
    return parts, table.astype(dict.fromkeys(NAMES, "str") | {"own": bool, "centred": bool})


def _number_of(parts: pd.DataFrame, inner: str, *, within: str) -> np.ndarray:
    """How many of the inner groups each outer one holds."""
    outer = np.empty(parts[inner].max() + 1, np.int64)
    outer[parts[inner]] = parts[within]
    return np.bincount(outer)


def _moments(cells: Cells) -> pd.DataFrame:
    values = cells.options.scores
    mean = cells.frequencies @ values
    return pd.DataFrame(
        {
            "mean": mean,
            "squares": (cells.counts * (values - mean[:, None]) ** 2).sum(axis=1),
            "size": np.maximum(cells.sizes, 1),
            "exact": cells.exact,
            "lowest": values[0],
            "highest": values[-1],
            "step": np.diff(values).min(),
        }
    )


def _score_names(members: pd.DataFrame, parts: pd.DataFrame) -> pd.DataFrame:
    """The score that each part counts towards, given its `member` row."""
    kind, kinds = combinations(parts.astype("category"), list(parts))
    names = members.loc[kinds["member"], SUBSCALE].reset_index(drop=True)

    # Answers from 1 to 5 and from 1 to 7 have no common mean, so each range is its own score.
    ranges = recode(kinds["lowest"]).astype("str") + " to " + recode(kinds["highest"]).astype("str")
    mixed = ranges.groupby([names["instrument"], names["subscale"]]).transform("nunique") > 1
    names["subscale"] = names["subscale"].mask(mixed, names["subscale"] + " (" + ranges + ")")
    flags = members.loc[kinds["member"], ["own", "centred"]].reset_index(drop=True)
    return names.apply(recode).join(flags.astype("category")).iloc[kind].reset_index(drop=True)


def _total(rows: pd.DataFrame, values: pd.Series) -> np.ndarray:
    """Add up over each score's rows."""
    return np.bincount(rows["score"], values)


def _weighted_mean(parts: pd.DataFrame, within: str) -> pd.Series:
    """For each part, the mean of its cell, item or score."""
    group, weight = parts[within].to_numpy(), parts["weight"]
    means = np.bincount(group, weight * parts["mean"]) / np.bincount(group, weight)
    return pd.Series(means[group], parts.index)


def _margin_from_runs(parts: pd.DataFrame) -> np.ndarray:
    """t × √Σ_r (Σ weight × residual / √(1 - leverage))², after Bell and McCaffrey 2002.

    With complete runs this is the t interval of the runs' own scores. Residuals are about the
    cell's mean or, where only one run saw that cell, the item's or else the score's.
    """
    residual = leverage = pd.Series(np.nan, parts.index)
    for within in ("cell", "item", "score"):
        takes = residual.isna() & (parts.groupby(within)[RUN].transform("nunique") > 1)
        own = parts.groupby([within, RUN])["weight"].transform("sum")
        leverage = leverage.mask(takes, own / parts.groupby(within)["weight"].transform("sum"))
        residual = residual.mask(takes, parts["mean"] - _weighted_mean(parts, within))
    weight = parts["weight"] * ~parts["exact"]
    influence = np.bincount(parts[RUN], weight * residual / np.sqrt(1 - leverage))
    # Each run adds 1 - leverage degrees of freedom: R - 1 in all, or fewer if runs are nested.
    freedom = divide(
        np.bincount(parts[RUN], weight * (1 - leverage)), np.bincount(parts[RUN], weight)
    )
    score = parts.groupby(RUN)["score"].first()
    freedom = np.bincount(score, np.nan_to_num(freedom))
    return t_quantile(freedom) * np.sqrt(np.bincount(score, influence**2))


def _margin_from_repeats(parts: pd.DataFrame) -> np.ndarray:
    """t × √Σ_c weight² s² / n. A cell with one answer borrows the others' pooled s²."""
    between = parts["size"] * (parts["mean"] - _weighted_mean(parts, "cell")) ** 2
    by_cell = parts.assign(squares=parts["squares"] + between).groupby("cell")
    cells = by_cell[["weight", "size", "squares"]].sum().join(by_cell[["score", "exact"]].first())
    sampled = ~cells["exact"]
    df = (cells["size"] - 1) * sampled
    pooled = divide(_total(cells, cells["squares"] * sampled), _total(cells, df))
    variance = (cells["squares"] / df).where(df > 0, pooled[cells["score"]])
    share = sampled * cells["weight"] ** 2 / cells["size"]
    # Satterthwaite's rule, for equal variances.
    freedom = divide(_total(cells, share) ** 2, _total(cells, share**2 / df.clip(lower=1)))
    freedom = np.minimum(freedom, _total(cells, df))
    margin = t_quantile(freedom) * np.sqrt(_total(cells, share * variance))
    return np.where(2 * _total(cells, df > 0) >= _total(cells, sampled), margin, np.nan)


def _margin_from_items(parts: pd.DataFrame, estimate: np.ndarray) -> np.ndarray:
    """t × SD of the item scores / √items."""
    items = _number_of(parts, "item", within="score")
    deviation = _weighted_mean(parts, "item") - estimate[parts["score"]]
    variance = divide(_total(parts, parts["weight"] * deviation**2), items - 1)
    return t_quantile(items - 1) * np.sqrt(variance)


def _least_margin(parts: pd.DataFrame) -> np.ndarray:
    """How far the score could be off if answers one option away were merely not seen."""
    weight = parts["weight"] * ~parts["exact"]
    answers = divide(_total(parts, weight) ** 2, _total(parts, weight**2 / parts["size"]))
    return np.nan_to_num(unseen_share(answers)) * _total(parts, weight * parts["step"])
