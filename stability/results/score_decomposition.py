"""The decomposition of subscale scores."""

import pandas as pd

from stability.psychometrics.score_decomposition import COLUMNS, subscale_shares
from stability.results.fit import Fit
from stability.sampling.draws import Posterior
from stability.study.design.pooled import ALL_QUESTIONS


def score_decomposition(fit: Fit) -> pd.DataFrame:
    """Each term's share of the variance of each subscale's score, over the conditions.

    Averaging over items removes the idea and most of the noise, so a facet that is negligible for
    single answers can dominate a score. Mixed scales are each put on 0 to 1 first.

    Parameters
    ----------
    fit
        A fit of a study with keys, which includes the score scale.

    Returns
    -------
    DataFrame
        `scale`, `instrument`, `subscale`, `term`, the share's `mean`, `lower` and `upper`, the
        score's `variance`, the term's `item_share` in `Fit.decomposition`, and a `note`.
    """
    items = fit.decomposition().rename(columns={"mean": "item_share"})
    scored = {} if fit.study.keys is None else _of_scores(fit)
    tables = [subscale_shares(p, fit.study, fit.seed).assign(scale=k) for k, p in scored.items()]
    table = pd.concat(tables or [pd.DataFrame(columns=["scale", *COLUMNS])], ignore_index=True)
    table = table.merge(items[["scale", "term", "item_share"]], "left", ["scale", "term"])
    return table[["scale", *COLUMNS[:-1], "item_share", "note"]]


def _of_scores(fit: Fit) -> dict[str, Posterior]:
    """A subscale may span blocks, so a block is left out if it is part of the pooled score."""
    scored = {k: p for k, p in fit.posteriors.items() if p.model.key.scale == "score"}
    if all(p.model.cells.name != ALL_QUESTIONS for p in scored.values()):
        return scored
    within = {block.name for block in fit.study.pooled["score"].blocks}
    return {k: p for k, p in scored.items() if p.model.cells.name not in within}
