"""Subscale scores, with intervals for what would change if the same items were asked again.

Which ideas count towards which subscale.
"""

import numpy as np
import pandas as pd

from stability.metrics.cell_values import respondents_of
from stability.metrics.intervals import divide, t_quantile, unseen_share
from stability.metrics.run_dependence import RUN, blocks_by_run
from stability.study.categoricals import codes_of, combinations, recode
from stability.study.cells import Cells
from stability.study.names import ALL, IDEA
from stability.study.study import Study

SUBSCALE = ["instrument", "subscale"]
OWN, OTHER = "own", "other"


def memberships(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """A row for each idea of each subscale, from the study's instruments or else its keys.

    `side` is OWN. A centred subscale is also given the rest of its instrument's ideas, as OTHER.
    """
    rows = [
        (idea, instrument.name, subscale, OWN if idea in own else OTHER)
        for instrument in study.instruments
        for subscale, own in instrument.subscales.items()
        for idea in (instrument.ideas if instrument.centred and centre else own)
    ]
    if study.keys is not None:
        keys = study.keys[~study.keys["instrument"].isin([i.name for i in study.instruments])]
        named = _name_blanks(keys["instrument"])
        subscales = keys["subscale"].groupby(named).transform(_name_blanks)
        rows += [(*row, OWN) for row in zip(keys.index, named, subscales, strict=True)]
    return pd.DataFrame(rows, columns=[IDEA, *SUBSCALE, "side"], dtype="str")


def centred_instruments(study: Study, centre: bool = True) -> list[str]:
    return [instrument.name for instrument in study.instruments if instrument.centred and centre]


def _name_blanks(names: pd.Series) -> pd.Series:
    return names.replace("", "other" if (names != "").any() else ALL)


NAMES = ("instrument", "subscale", "model", "profile")
COLUMNS = (*NAMES, "estimate", "lower", "upper", "basis", "items", "centred")

_SCORE = "score:"  # no facet can have this name


def scores(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """The mean item score of each subscale, for each model and profile, on the options' scale.

    Reverse-keyed items are mirrored. An item's score is the mean of its cells' means, so that
    conditions weigh equally. Non-answers are never filled in: `items` counts the items that
    had an answer. Only ordered options with keys are scored. Where the instrument prescribes it,
    a score is `centred` on the respondent's mean over all its items, unless `centre` is False.

    Intervals are Student's, and `basis` names the first source of variation that applies:

    - ``exact``: every cell is a probability or deterministic, and the width is zero;
    - ``runs``: the answers come from two or more runs, which are the clusters;
    - ``repeats``: at least half the sampled cells have repeats, taken to be independent;
    - ``items``: the spread of the item scores, which overstates the error for fixed items;
    - ``none``: one item without repeats, and the limits are NaN.

    Sampled answers that all agree still leave room for a rare answer one option away.
    """
    return scores_with_margins(study, centre=centre)[list(COLUMNS)]


def scores_with_margins(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """The scores with their `margin`, and the range of the options and of possible scores.

    A centred score is a multiple of the gap between its own items and the others, whose margins
    add in squares.
    """
    if not _is_scored(study):
        return pd.DataFrame(columns=[*COLUMNS, "margin", "lowest", "highest", "least", "most"])
    means = _means(*_weighted_parts(study, centre))
    table = means[means["side"] == OWN].reset_index(drop=True)
    others = table[list(NAMES)].merge(means[means["side"] == OTHER], "left", list(NAMES))
    centred = table["instrument"].isin(centred_instruments(study, centre))
    share = others["items"] / (others["items"] + table["items"])
    estimate = table["estimate"].mask(centred, share * (table["estimate"] - others["estimate"]))
    margin = table["margin"].mask(centred, share * np.hypot(table["margin"], others["margin"]))
    span = table["highest"] - table["lowest"]
    least, most = table["lowest"].mask(centred, -span), table["highest"].mask(centred, span)
    return table.assign(
        estimate=estimate,
        lower=np.maximum(estimate - margin, least),
        upper=np.minimum(estimate + margin, most),
        centred=centred,
        margin=margin,
        least=least,
        most=most,
    )


def item_scores(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """Each respondent's keyed `mean` for each idea of each subscale, by its `side`."""
    if not _is_scored(study):
        return pd.DataFrame(columns=[*NAMES, "side", IDEA, "mean"])
    parts, table = _weighted_parts(study, centre)
    items = parts.assign(mean=_weighted_mean(parts, "item")).drop_duplicates("item")
    items = items.sort_values("item").join(table.astype("str"), on="score")
    return items[[*NAMES, "side", IDEA, "mean"]].astype({IDEA: "str"})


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
    return table.astype("str").assign(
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
    parts["score"], table = combinations(names, (*NAMES, "side"))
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
    return parts, table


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
    """The instrument, subscale and side that each part counts towards, given its `member` row."""
    kind, kinds = combinations(parts.astype("category"), list(parts))
    names = members.loc[kinds["member"], ["instrument", "subscale", "side"]].reset_index(drop=True)

    # Answers from 1 to 5 and from 1 to 7 have no common mean, so each range is its own score.
    ranges = recode(kinds["lowest"]).astype("str") + " to " + recode(kinds["highest"]).astype("str")
    mixed = ranges.groupby([names["instrument"], names["subscale"]]).transform("nunique") > 1
    names["subscale"] = names["subscale"].mask(mixed, names["subscale"] + " (" + ranges + ")")
    return names.apply(recode).iloc[kind].reset_index(drop=True)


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
    pull = np.bincount(parts[RUN], weight * residual / np.sqrt(1 - leverage))
    # Each run brings 1 - leverage: R - 1 in all if runs cross conditions, fewer if nested.
    freedom = divide(
        np.bincount(parts[RUN], weight * (1 - leverage)), np.bincount(parts[RUN], weight)
    )
    score = parts.groupby(RUN)["score"].first()
    freedom = np.bincount(score, np.nan_to_num(freedom))
    return t_quantile(freedom) * np.sqrt(np.bincount(score, pull**2))


def _margin_from_repeats(parts: pd.DataFrame) -> np.ndarray:
    """t × √Σ_c weight² s² / n. A cell with one answer borrows the others' pooled s²."""
    between = parts["size"] * (parts["mean"] - _weighted_mean(parts, "cell")) ** 2
    by_cell = parts.assign(squares=parts["squares"] + between).groupby("cell")
    cells = by_cell[["weight", "size", "squares"]].sum().join(by_cell[["score", "exact"]].first())
    sampled = ~cells["exact"]
    spare = (cells["size"] - 1) * sampled
    pooled = divide(_total(cells, cells["squares"] * sampled), _total(cells, spare))
    variance = (cells["squares"] / spare).where(spare > 0, pooled[cells["score"]])
    share = sampled * cells["weight"] ** 2 / cells["size"]
    # Satterthwaite's rule, for equal variances.
    freedom = divide(_total(cells, share) ** 2, _total(cells, share**2 / spare.clip(lower=1)))
    freedom = np.minimum(freedom, _total(cells, spare))
    margin = t_quantile(freedom) * np.sqrt(_total(cells, share * variance))
    return np.where(2 * _total(cells, spare > 0) >= _total(cells, sampled), margin, np.nan)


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
