"""Subscale scores, with intervals for the same prompts and for new ones."""

import numpy as np
import pandas as pd

from stability.metrics.levels import condition_facets, nested_in, respondents_of
from stability.metrics.run_dependence import RUN, blocks_by_run
from stability.psychometrics import score_margins as margins
from stability.psychometrics.subscales import SUBSCALE, item_weights, memberships
from stability.study.categoricals import codes_of, combinations, recode
from stability.study.design.cells import Cells, scored_blocks
from stability.study.names import IDEA
from stability.study.study import Study

NAMES = (*SUBSCALE, "model", "profile")
GENERAL = ("general_lower", "general_upper")
COLUMNS = (*NAMES, "estimate", "lower", "upper", "basis", "items", "centred", *GENERAL)

_SCORE = "score:"  # No facet can have this name.


def scores(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """Each model's and profile's mean item score on each subscale, on the options' scale.

    It needs ordered options with keys. Reverse-keyed items are mirrored, conditions weigh equally
    within an item, and neither non-answers nor answers off the scale are scored.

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
        `general_lower` and `general_upper` are for new ideas and prompts like the study's, with
        the same model and profile. Quote those for a claim about the model, not about the items.
    """
    return scores_with_margins(study, centre=centre)[list(COLUMNS)]


def scores_with_margins(study: Study, *, centre: bool = True, pooled: int = 1) -> pd.DataFrame:
    """The scores with the `margin` of their intervals.

    `lowest` and `highest` are the range of the options; `least` and `most`, that of the score.
    Margins that will be `pooled` over so many scores have that many times the degrees of freedom.
    """
    if not _is_scored(study):
        return pd.DataFrame(columns=[*COLUMNS, "margin", "lowest", "highest", "least", "most"])
    parts, levels, names = _weighted_parts(study, centre)
    means = _means(parts, names, pooled)
    table = means[means["own"]].reset_index(drop=True)
    others = table[list(NAMES)].merge(means[~means["own"]], "left", list(NAMES))

    # A centred score combines two means: of its own items, and of the others.
    centred = table["centred"]
    items, estimates, *own_margins = (
        np.column_stack([table[name], others[name].where(centred, 0)])
        for name in ("items", "estimate", "margin", "item_margin")
    )
    weights = item_weights(items * [1, 0], items * centred.to_numpy()[:, None])
    estimate = (weights * estimates).sum(axis=1)
    margin, general = (np.hypot(*(weights * own).T) for own in own_margins)
    if facets := _sampled_facets(study, levels):
        own, both = (pd.MultiIndex.from_frame(rows[list(NAMES)]) for rows in (table, names))
        row, side = np.array([own.get_indexer(both), ~names["own"]])[:, parts["score"]]
        effects = parts["weight"] * (parts["mean"] - margins.weighted_mean(parts, "item"))
        signed = parts[["item"]].assign(score=row, effect=effects * weights[row, side])[row >= 0]
        for name in facets:
            general = np.hypot(
                general, margins.from_facet(signed, codes_of(levels[name])[row >= 0])
            )
    general = np.maximum(general, margin)
    span = table["highest"] - table["lowest"]
    least, most = table["lowest"].mask(centred, -span), table["highest"].mask(centred, span)
    return table.drop(columns=["own", "item_margin"]).assign(
        estimate=estimate,
        lower=np.maximum(estimate - margin, least),
        upper=np.minimum(estimate + margin, most),
        general_lower=np.maximum(estimate - general, least),
        general_upper=np.minimum(estimate + general, most),
        margin=margin,
        least=least,
        most=most,
    )


def item_scores(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """Each respondent's keyed `mean` for each idea that enters each subscale."""
    columns = [*NAMES, "own", "centred", IDEA, "mean"]
    if not _is_scored(study):
        return pd.DataFrame(columns=columns)
    parts, _, table = _weighted_parts(study, centre)
    items = parts.assign(mean=margins.weighted_mean(parts, "item")).drop_duplicates("item")
    return items.sort_values("item").join(table, on="score")[columns].astype({IDEA: "str"})


def _is_scored(study: Study) -> bool:
    scored = memberships(study)[IDEA]
    ordered = scored_blocks(study.blocks if len(scored) else (), None)
    return any(cells.levels[IDEA].cat.categories.isin(scored).any() for cells in ordered)


def _sampled_facets(study: Study, levels: pd.DataFrame) -> list[str]:
    """The ways of asking that a score averages over. One nested in ideas is sampled with them."""
    averaged = (name for name in condition_facets(study) if study.roles[name] != "profile")
    return [name for name in averaged if not nested_in(levels, [name], [IDEA])]


def _means(parts: pd.DataFrame, table: pd.DataFrame, pooled: int) -> pd.DataFrame:
    by_score = parts.groupby("score")
    margin, basis = margins.for_same_prompts(parts, pooled)
    return table.assign(
        estimate=margins.total(parts, parts["weight"] * parts["mean"]),
        margin=margin,
        item_margin=margins.for_new_items(parts),
        lowest=by_score["lowest"].min().to_numpy(),
        highest=by_score["highest"].max().to_numpy(),
        basis=basis,
        items=margins.number_of(parts, "item", within="score"),
    )


def _weighted_parts(study: Study, centre: bool) -> tuple[pd.DataFrame, ...]:
    """A row for each cell, or each run's part of a cell; the rows' levels; and the scores' names.

    `score`, `item` and `cell` number the nested groups. Weights add up to 1 within a score. A
    cell has a row for each subscale that its idea counts towards.
    """
    blocks = blocks_by_run(study) if RUN in study.answers else study.blocks
    ordered = scored_blocks(blocks, study.keys)
    levels = pd.concat([cells.levels for cells in ordered], ignore_index=True).apply(recode)
    parts = pd.concat([_moments(cells) for cells in ordered], ignore_index=True)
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
        / margins.number_of(parts, "cell", within="item")[parts["item"]]
        / margins.number_of(parts, "item", within="score")[parts["score"]]
    )
    return parts, levels, table.astype(dict.fromkeys(NAMES, "str") | {"own": bool, "centred": bool})


def _moments(cells: Cells) -> pd.DataFrame:
    lowest, highest = cells.options.limits
    return pd.DataFrame(
        {
            "mean": cells.means,
            "squares": cells.sizes * cells.variances,
            "size": np.maximum(cells.sizes, 1),
            "exact": cells.exact,
            "lowest": lowest,
            "highest": highest,
            "step": cells.step,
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
