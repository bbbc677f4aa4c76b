"""How often a model gives no usable answer, under which conditions, and what it says instead."""

import numpy as np
import pandas as pd

from stability.metrics.intervals import jackknife_ratios, rate_interval
from stability.metrics.levels import level_codes, levels_of
from stability.study.categoricals import combinations
from stability.study.names import ALL, IDEA, MODEL, STATUSES
from stability.study.study import Study

COLUMNS = ("status", "model", "facet", "level", "count", "total", "rate", "lower", "upper")
SHOWN_CHARACTERS = 300


def non_answers(study: Study) -> pd.DataFrame:
    """The share of replies that are not valid: rate = count / total, from 0 to 1.

    `total` includes errors, and a cell given as probabilities is one reply. The 95% intervals
    resample ideas (Korn and Graubard 1998).

    Parameters
    ----------
    study
        If its source dropped or retried invalid replies uncounted, every rate is NaN.

    Returns
    -------
    DataFrame
        `status`, `model`, `facet`, `level` (each "all" in the rows that pool over it), `count`,
        `total`, `rate`, `lower` and `upper`.
    """
    row, replies = combinations(study.answers, [*study.facets, "status"])
    replies["count"] = np.bincount(row, study.replies)
    replies = replies[replies["count"] > 0]
    models = [[], [MODEL]] if list(levels_of(study, MODEL)) != [ALL] else [[]]
    facets = [[], *([name] for name in study.facets if name != MODEL)]
    tables = [_rates(study, replies, [*model, *facet]) for facet in facets for model in models]
    table = pd.concat(tables, ignore_index=True)
    if not study.provenance.validity_known:
        table[["rate", "lower", "upper"]] = np.nan
    return table


def _rates(study: Study, replies: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    group, levels = combinations(replies, by)
    idea, count = level_codes(study, replies, IDEA), replies["count"].to_numpy()
    kinds = {ALL: replies["status"] != "valid"}
    kinds |= {name: hit for name in STATUSES[1:] if (hit := replies["status"] == name).any()}
    facet = next((name for name in by if name != MODEL), None)
    names = (
        levels[MODEL].astype("str") if MODEL in by else ALL,
        facet or ALL,
        levels[facet].astype("str") if facet else ALL,
    )
    tables = []
    for status, hit in kinds.items():
        rates = jackknife_ratios(
            count * hit.to_numpy(), count, group=group, cluster=idea, groups=len(levels)
        )
        counts = rates.numerator.astype(np.int64), rates.denominator.astype(np.int64)
        columns = (status, *names, *counts, rates.estimate, *rate_interval(rates))
        tables.append(pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))))
    return pd.concat(tables, ignore_index=True)


def parse_summary(study: Study, *, most: int = 5) -> pd.DataFrame:
    """The commonest replies that gave no answer.

    Parameters
    ----------
    study, most
        The answers, and how many replies to give for each model and status.

    Returns
    -------
    DataFrame
        `model`, `status`, `raw_text` and `count`. It is empty if the study kept no text.
    """
    columns = [MODEL, "status", "raw_text"]
    failed = np.flatnonzero((study.answers["status"] != "valid").to_numpy() & (study.weights > 0))
    rows = study.answers.iloc[failed].reindex(columns=columns).astype("str")
    rows = rows.assign(count=study.weights[failed]).dropna(subset="raw_text").fillna({MODEL: ALL})
    long = rows["raw_text"].str.len() > SHOWN_CHARACTERS
    rows.loc[long, "raw_text"] = rows.loc[long, "raw_text"].str[:SHOWN_CHARACTERS] + "…"
    counts = rows.groupby(columns, as_index=False)["count"].sum()
    counts = counts.sort_values([MODEL, "status", "count"], ascending=[True, True, False])
    return counts.groupby([MODEL, "status"]).head(most).reset_index(drop=True)
