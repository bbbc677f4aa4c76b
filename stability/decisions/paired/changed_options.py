"""Where the answers go when a perturbation adds or removes an option."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from stability.decisions.paired.cell_table import CellTable
from stability.decisions.paired.effects import LIMITS, Comparisons, limits_of
from stability.decisions.paired.means import Means, Noise
from stability.decisions.paired.pairs import changes, shared_positions
from stability.errors import InputError
from stability.metrics.intervals import divide
from stability.study.study import Study

KEPT, ADDED, REMOVED = "kept", "added", "removed"


def option_shifts(
    study: Study,
    facet: str,
    against: object,
    by: str | Collection[str] | None = None,
    *,
    subscale: str | None = None,
    fixed: str | Collection[str] = (),
) -> pd.DataFrame:
    """How each option's rate moves at the levels that change the options, such as by a midpoint.

    An option that is not offered has the rate 0. These are net flows: no single answer is traced.

    Parameters
    ----------
    facet, against, by, subscale, fixed
        As in `effects`.

    Returns
    -------
    DataFrame
        `level`, the columns of `by`, `option`, its `change` (`kept`, `added` or `removed`), and the
        shift in its rate: `estimate`, `lower` and `upper`. `share` is the part of the added
        options' answers that an option lost or, if none was added, the part of the removed ones'
        that it gained. `ideas` and `sampled` are as in `effects`. It is empty if no options change.
    """
    if against is None:
        raise InputError("Options are added to those of a reference level. Name that level.")
    design = Comparisons.of(study, facet, against, by, subscale, fixed)
    columns = ["level", *design.by, "option", "change", *LIMITS[:3], "share", "ideas", "sampled"]
    cells, (rows, partners) = design.strata.cells, design.strata.paired_with(str(design.against))
    if not (parts := list(_shifts(study, cells.take(rows), cells.take(partners)))):
        return pd.DataFrame(columns=columns)
    shifts = pd.concat(parts, ignore_index=True)
    levels = cells.levels.iloc[rows[shifts["pair"]]].reset_index(drop=True)
    for name in ("option", "change"):
        levels[name] = pd.Categorical(shifts[name], shifts[name].unique())
    noise = Noise(*(shifts[name].to_numpy() for name in ("variance", "freedom", "answers")))
    means = Means(design.groups(levels, ["option", "change"]), shifts["shift"].to_numpy(), 1, noise)
    table = limits_of(means, 1).rename(columns={facet: "level"})

    keys = [table[name] for name in ("level", *design.by)]
    mass, added = table["estimate"] * table["ideas"], table["change"] == ADDED
    moved = added | ((table["change"] == REMOVED) & ~added.groupby(keys).transform("any"))
    total = (mass * moved).groupby(keys).transform("sum")
    table["share"] = (-mass / total.where(total != 0)).mask(moved)
    table["lower"] = table["lower"].mask(added, table["lower"].clip(lower=0))
    table["upper"] = table["upper"].mask(table["change"] == REMOVED, table["upper"].clip(upper=0))
    return table[columns]


def _shifts(study: Study, own: CellTable, other: CellTable) -> Iterator[pd.DataFrame]:
    """For each option of each change of options, a row for each pair of cells."""
    for pairs, mine, theirs in changes(study, own, other):
        here, there = shared_positions(mine, theirs)
        if not here or len(here) == len(mine) == len(theirs):
            continue
        partner = dict(zip(here, there, strict=True))
        options = [(text, k, partner.get(k)) for k, text in enumerate(mine.labels)]
        gone = [(text, None, k) for k, text in enumerate(theirs.labels) if k not in there]
        sizes = np.array([own.sizes[pairs], other.sizes[pairs]])
        for text, *positions in (*options, *gone):
            p, q = rates = np.array(
                [
                    np.zeros(len(pairs)) if k is None else cells.frequencies[pairs, k]
                    for cells, k in zip((own, other), positions, strict=True)
                ]
            )
            change = REMOVED if positions[0] is None else ADDED if positions[1] is None else KEPT
            found = {"pair": pairs, "option": text, "change": change, "shift": p - q}
            noise = Noise.of_difference(divide(rates * (1 - rates), sizes - 1), sizes)
            yield pd.DataFrame(found | vars(noise))
