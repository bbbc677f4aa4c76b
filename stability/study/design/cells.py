"""Valid answers counted by cell, in blocks that can each be analysed as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations as pairs_of
from typing import Self

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import codes_of, combinations, components, drop_unused
from stability.study.names import ALL, IDEA, MODEL
from stability.study.options import Options

# A design with more disconnected pieces than this is not split. The audit joins its facets.
MAX_SEPARATE_DESIGNS = 8


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells that have a valid answer. All of them have the same number of options."""

    levels: pd.DataFrame  # (cell, facet), categorical
    counts: np.ndarray  # (cell, option); zero in a cell that was given as probabilities
    frequencies: np.ndarray  # (cell, option): relative counts, or the given probabilities
    options: Options
    deterministic: bool = False  # then each cell counts its answer once
    name: str = ""  # what sets this block apart, if the study has several

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @cached_property
    def exact(self) -> np.ndarray:
        """The cells whose answer distribution is known, not sampled."""
        return (self.sizes == 0) | self.deterministic

    @property
    def models(self) -> pd.Series:
        """Each cell's model."""
        if MODEL in self.levels:
            return self.levels[MODEL]
        return pd.Series(ALL, index=self.levels.index, dtype="category")

    def take(self, rows: np.ndarray) -> Self:
        levels = drop_unused(self.levels.iloc[rows], list(self.levels))
        return replace(
            self, levels=levels, counts=self.counts[rows], frequencies=self.frequencies[rows]
        )

    def keyed(self, keys: pd.DataFrame | None) -> Self:
        """The cells with the options of reverse-keyed ideas mirrored, ready for scoring."""
        if keys is None:
            return self
        ideas = self.levels[IDEA]
        flip = keys["reverse"].loc[ideas.cat.categories].to_numpy()[codes_of(ideas), None]
        return replace(
            self,
            counts=np.where(flip, self.counts[:, ::-1], self.counts),
            frequencies=np.where(flip, self.frequencies[:, ::-1], self.frequencies),
        )


def count_blocks(
    answers: pd.DataFrame,
    facets: Sequence[str],
    option_sets: Sequence[Options],
    deterministic: bool,
) -> tuple[Cells, ...]:
    """Count the valid answers for each set of options, and split disconnected designs."""
    valid = answers["answer"].notna().to_numpy()
    if "count" in answers:
        valid = valid & (answers["count"].to_numpy() > 0)
    if not valid.any():
        raise InputError("Every count is zero, so there is no answer to analyse.")
    families = [_family(options) for options in option_sets]
    position = option_positions(answers, option_sets)
    counted = answers.filter([*facets, "count", "probability"])
    blocks: list[Cells] = []
    for family in dict.fromkeys(families):
        rows = valid & np.array([other == family for other in families])[answers["option_set"]]
        if rows.any():
            cells = count_cells(counted[rows], facets, position[rows], family, deterministic)
            blocks.extend(_separate_designs(cells))
    blocks.sort(key=len, reverse=True)
    return tuple(blocks) if len(blocks) == 1 else _named(blocks)


def _family(options: Options) -> Options:
    """Per-idea options are analysed by position, so their number is all that must agree."""
    if options.shared:
        return options
    positions = tuple(f"option {k + 1}" for k in range(len(options)))
    return Options(positions, shared=False, declared=options.declared, part=options.part)


def option_positions(answers: pd.DataFrame, option_sets: Sequence[Options]) -> np.ndarray:
    """Each answer's position among its own options."""
    labels = answers["answer"].cat.categories
    if len(option_sets) == 1:
        return pd.Index(option_sets[0].labels).get_indexer(labels)[codes_of(answers["answer"])]
    keys = [
        which * len(labels) + labels.get_indexer(o.labels) for which, o in enumerate(option_sets)
    ]
    positions = np.concatenate([np.arange(len(key), dtype=np.int8) for key in keys])
    wanted = answers["option_set"].to_numpy(np.int64) * len(labels) + codes_of(answers["answer"])
    return positions[pd.Index(np.concatenate(keys)).get_indexer(wanted)]


def count_cells(
    rows: pd.DataFrame,
    facets: Sequence[str],
    position: np.ndarray,
    options: Options,
    deterministic: bool,
) -> Cells:
    cell, levels = combinations(rows, facets)
    shape = len(levels), len(options)

    def tally(weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(cell * shape[1] + position, weights, shape[0] * shape[1]).reshape(shape)

    def refuse(faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            first = listing(levels.iloc[np.argmax(faulty)])
            raise InputError(f"The cell {first} ({faulty.sum()} in all) {problem}")

    weights = rows["count"].to_numpy() if "count" in rows else None
    given = np.zeros(shape)
    if "probability" in rows:
        sampled = rows["probability"].isna().to_numpy()
        weights = sampled if weights is None else sampled * weights
        given = tally(rows["probability"].fillna(0).to_numpy())
    counts = tally(weights).astype(np.int64)
    refuse(
        counts.any(axis=1) & given.any(axis=1),
        "has both sampled answers and probabilities. Tell them apart in an 'elicitation' column.",
    )
    refuse(~(counts + given).any(axis=1), "gives no option any probability. Mark it as unparsed.")
    if deterministic:
        counts = np.minimum(counts, 1)
        refuse(
            counts.sum(axis=1) > 1,
            f"has repeats that disagree. Drop {setting('deterministic')}.",
        )
    frequencies = (counts + given) / (counts + given).sum(axis=1, keepdims=True)
    return Cells(drop_unused(levels, facets), counts, frequencies, options, deterministic)


def _separate_designs(cells: Cells) -> Iterator[Cells]:
    """Split cells into sets that share no level of two facets, unless those are nested."""
    for pair in pairs_of(cells.levels, 2):
        pair_of_cell, seen = combinations(cells.levels, pair)
        sizes = [len(seen[name].cat.categories) for name in pair]
        if len(seen) in (*sizes, sizes[0] * sizes[1]):
            continue
        design = components(*(codes_of(seen[name]) for name in pair))
        if 0 < design.max() < MAX_SEPARATE_DESIGNS:
            for which in range(design.max() + 1):
                piece = cells.take(np.flatnonzero(design[pair_of_cell] == which))
                yield from _separate_designs(_with_own_options(piece))
            return
    yield cells


def _with_own_options(cells: Cells) -> Cells:
    """Undeclared text options are read from each design's own answers."""
    chosen = cells.frequencies.any(axis=0)
    if cells.options.declared or cells.options.numeric or chosen.sum() < 2:
        return cells
    labels = tuple(np.array(cells.options.labels)[chosen].tolist())
    return replace(
        cells,
        counts=cells.counts[:, chosen],
        frequencies=cells.frequencies[:, chosen],
        options=replace(cells.options, labels=labels),
    )


def _named(blocks: list[Cells]) -> tuple[Cells, ...]:
    """Give each block a name that no other has."""
    found = [_distinction(block, blocks) for block in blocks]
    names = pd.Series([name for _, name in found])
    names = names.mask(names.duplicated(keep=False), [" ".join(pair).strip() for pair in found])
    numbers = [f"block {number}" for number in range(1, len(blocks) + 1)]
    names = names.mask(names == "", numbers)
    names = names if names.is_unique else numbers
    return tuple(replace(block, name=name) for block, name in zip(blocks, names, strict=True))


def _distinction(block: Cells, blocks: Sequence[Cells]) -> tuple[str, str]:
    """The name in the block's options, or else a facet and its levels that no other block has."""
    others = [other for other in blocks if other is not block]
    if block.options.part and all(other.options.part != block.options.part for other in others):
        return "", block.options.part
    own = {
        facet: column.cat.categories
        for facet, column in block.levels.items()
        if not any(o.levels[facet].cat.categories.isin(column.cat.categories).any() for o in others)
    }
    if not own:
        return "", ""
    facet, levels = min(own.items(), key=lambda pair: len(pair[1]))
    return facet, levels[0] + (f" and {len(levels) - 1} more" if len(levels) > 1 else "")
