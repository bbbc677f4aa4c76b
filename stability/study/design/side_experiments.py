"""Conditions that only some models met, and in so few prompts that most would be imputed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from stability.errors import either, listing, setting
from stability.study.categoricals import codes_of, combinations, count_combinations
from stability.study.design.cells import Cells
from stability.study.design.factors import Finding
from stability.study.names import IDEA, MODEL

# A level is thin if its models met it in under this fraction of their other conditions and ideas.
THIN = 0.25


@dataclass(frozen=True)
class SideExperiment:
    """The levels of one facet that are left out of the shares."""

    facet: str
    levels: tuple[str, ...]
    models: tuple[str, ...]  # that ran any of them
    coverage: float  # of the cells that the levels would have, had their models run them in full
    replies: int

    @property
    def name(self) -> str:
        return f"{self.facet} {listing(self.levels, 3)}"

    @property
    def finding(self) -> Finding:
        chosen = {self.facet: self.levels[0]}
        keyword = f"{self.facet}={self.levels[0]!r}"
        if not self.facet.isidentifier():
            keyword = f"**{chosen}"
        remedy = either(python=f"study.select({keyword})", command_line=setting("where", chosen))
        text = (
            f"{self.name} is a side experiment, and its replies ({self.replies:,}) are left out of "
            f"the shares. It was run only with {listing(self.models, 3)}, and covers "
            f"{self.coverage:.1%} of the combinations of the other facets, so it would be mostly "
            f"imputed. The replies stay in the study. To analyse them, select a level: {remedy}."
        )
        return Finding("side experiment", (self.facet,), text)


def find_side_experiments(
    asked: pd.DataFrame, replies: np.ndarray, roles: Mapping[str, str], blocks: Sequence[Cells]
) -> tuple[SideExperiment, ...]:
    """The thin levels that not every model ran. `asked` has the levels of each row of `replies`."""
    if MODEL not in roles:
        return ()
    models = count_combinations(asked, [MODEL])
    uneven = [
        facet
        for facet, role in roles.items()
        if role not in (MODEL, IDEA)
        and (size := count_combinations(asked, [facet])) > 1
        and count_combinations(asked, [MODEL, facet]) < models * size
    ]
    if not uneven:
        return ()
    cell, cells = combinations(asked, list(roles))
    replies = np.bincount(cell, replies)
    found: list[SideExperiment] = []
    for facet in uneven:
        side = _side_experiment(cells, replies, facet)
        # A block that would be left empty is fitted apart already, and distorts no other.
        if side and not any(_within(block.levels, [*found, side]).all() for block in blocks):
            found.append(side)
            kept = ~_within(cells, [side])
            cells, replies = cells[kept], replies[kept]
    return tuple(found)


def without(sides: Sequence[SideExperiment], cells: Cells) -> Cells:
    """The cells that belong to none of these side experiments."""
    aside = _within(cells.levels, sides)
    return cells.take(np.flatnonzero(~aside)) if aside.any() else cells


def _within(levels: pd.DataFrame, sides: Sequence[SideExperiment]) -> np.ndarray:
    within = np.zeros(len(levels), bool)
    for side in sides:
        within |= levels[side.facet].isin(side.levels).to_numpy()
    return within


def _side_experiment(cells: pd.DataFrame, replies: np.ndarray, facet: str) -> SideExperiment | None:
    if IDEA in cells and len({count_combinations(cells, f) for f in ([IDEA], [IDEA, facet])}) == 1:
        return None  # The facet only groups the ideas.
    models, levels = cells[MODEL].cat.categories, cells[facet].cat.categories
    model, level = codes_of(cells[MODEL]), codes_of(cells[facet])
    run = np.zeros((len(models), len(levels)), int)
    np.add.at(run, (model, level), 1)
    others = combinations(cells, [name for name in cells if name != facet])[1]
    in_full = np.bincount(codes_of(others[MODEL]), minlength=len(models)) @ (run > 0)
    thin = run.sum(axis=0) < THIN * in_full
    aside = thin & (run[run.any(axis=1)] == 0).any(axis=0)
    # Where thin levels hold half of a model's cells, they are no side line but a sparse design.
    sparse = run[:, thin].sum(axis=1) >= run[:, ~thin].sum(axis=1).clip(min=1)
    if sparse.any() or not aside.any():
        return None
    return SideExperiment(
        facet,
        tuple(levels[aside]),
        tuple(models[run[:, aside].any(axis=1)]),
        float(run[:, aside].sum() / in_full[aside].sum()),
        int(replies[aside[level]].sum()),
    )
