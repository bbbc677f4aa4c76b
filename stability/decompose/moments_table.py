"""Shares of variance at once, with no sampler."""

import os
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pandas as pd

from stability.decompose.moments import Moments, remembered
from stability.decompose.moments_filling import TooSparse
from stability.decompose.moments_intervals import share_intervals
from stability.decompose.shares import by_term
from stability.errors import InputError, listing
from stability.spec.bind import Scales, bind, bind_accuracy, bind_pooled, pooled_first
from stability.spec.bound_model import BoundModel
from stability.spec.spec import Spec, as_spec
from stability.study.study import Study

COLUMNS = ["scale", "term", "estimate", "lower", "upper"]
_MOST_THREADS = 4  # Each holds a few copies of its grid.


@dataclass(frozen=True, eq=False)
class MomentShares:
    """The table of `moment_shares`, with what a report needs to say beside it."""

    table: pd.DataFrame
    estimates: dict[str, Moments]  # by the table's `scale`
    reasons: list[str]  # a sentence or two for each scale or block that has no rows

    @property
    def models(self) -> dict[str, BoundModel]:
        return {label: moments.model for label, moments in self.estimates.items()}


def moment_shares(
    study: Study, spec: Spec | str | None = None, *, scale: Scales = None
) -> pd.DataFrame:
    """Each term's share of the variance by the method of moments, in a second and with no model.

    The terms, and what is estimated, are those of `Fit.decomposition`, whose column `moments`
    holds the same estimates. They are nearly unbiased, so a share near zero can be negative. The
    95% intervals are for the levels in the study.

    A scale whose cells are too sparse for an estimate has no rows, and a warning says why. If no
    scale has one, that is an `InputError`.

    Parameters
    ----------
    spec
        As in `fit`. It only decides which terms have a row of their own.
    scale
        "category", "score" or "both". By default, both if the options are ordered.

    Returns
    -------
    DataFrame
        scale, term, estimate, lower, upper. A survey with mixed scales is also taken as one, in
        the first rows: `score[all questions]` and `category[all questions]`.
    """
    found = shares_and_reasons(study, spec, scale)
    if found.table.empty:
        raise InputError(" ".join(found.reasons))
    for reason in found.reasons:
        warnings.warn(reason, stacklevel=2)
    return found.table


def shares_and_reasons(
    study: Study, spec: Spec | str | None = None, scale: Scales = None
) -> MomentShares:
    """Where nothing can be decomposed, the table is empty and `reasons` says why."""
    spec, tables, estimated = as_spec(spec), [], {}
    try:
        binding = bind(spec, study, scale)
    except InputError as error:
        return MomentShares(pd.DataFrame(columns=COLUMNS), {}, [str(error)])
    models = dict(binding.models)
    if "category" in study.pooled and any(m.key.scale == "category" for m in models.values()):
        whole = bind_pooled(spec, study, "category")
        models = {own.key.label: own for own in pooled_first([*models.values(), whole])}
    models |= bind_accuracy(spec, study)
    reasons = list(_skipped(binding.skipped))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for label, found in zip(models, pool.map(_estimate, models.values()), strict=True):
            if isinstance(found, TooSparse):
                reasons.append(
                    f"{label} has no shares by moments. {found} A fit can estimate them."
                )
            else:
                estimated[label] = found[0]
                tables.append(found[1].assign(scale=label))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
    return MomentShares(table[COLUMNS], estimated, reasons)


def _skipped(why_by_block: Mapping[str, str]) -> Iterator[str]:
    """Each reason once, with the blocks that it holds for."""
    for why in dict.fromkeys(why_by_block.values()):
        blocks = [block for block, own in why_by_block.items() if block and own == why]
        yield (
            f"There are no shares of the answers in {listing(blocks, 3)}. {why}" if blocks else why
        )


def _estimate(model: BoundModel) -> tuple[Moments, pd.DataFrame] | TooSparse:
    try:
        moments, grouping = remembered(Moments(model)), by_term(model)
    except TooSparse as error:
        return error
    ends = dict(zip(COLUMNS[2:], share_intervals(moments, grouping), strict=True))
    return moments, pd.DataFrame({"term": grouping.names, **ends})
