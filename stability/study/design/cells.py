"""Valid answers counted by cell, in blocks that can each be analysed as one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from itertools import combinations as pairs_of
from typing import Self

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import (
    codes_of,
    combinations,
    components,
    count_combinations,
    drop_unused,
)
from stability.study.design.values import Values
from stability.study.names import ALL, IDEA, MODEL
from stability.study.options import Options, as_number

# A design with more disconnected pieces than this is not split. The audit joins its facets.
MAX_SEPARATE_DESIGNS = 8


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells that have a valid answer. All of them have the same number of options.

    Continuous answers have no options, so `counts` and `frequencies` have no columns.
    """

    levels: pd.DataFrame  # (cell, facet), categorical
    counts: np.ndarray  # (cell, option); zero in a cell that was given as probabilities
    frequencies: np.ndarray  # (cell, option): relative counts, or the given probabilities
    options: Options
    deterministic: bool = False  # then each cell counts its answer once
    name: str = ""  # what sets this block apart, if the study has several
    numbers: Values | None = None  # continuous answers; read them as `values`
    mirrored: bool = False  # whether the reverse keys have been applied
    heading: str = ""  # a plainer name, where the options set the block apart

    @classmethod
    def of_numbers(
        cls, levels: pd.DataFrame, values: Values, options: Options, deterministic: bool = False
    ) -> Self:
        """Cells with continuous answers."""
        none = np.zeros((len(levels), 0))
        return cls(levels, none.astype(np.int64), none, options, deterministic, numbers=values)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def title(self) -> str:
        """What to call the block in a report. Stored fits go by its `name`."""
        return self.heading or self.name

    @cached_property
    def sizes(self) -> np.ndarray:
        """Each cell's number of sampled answers."""
        if self.numbers is None:
            return self.counts.sum(axis=1)
        return self.numbers.total(self.numbers.repeats).astype(np.int64)

    @cached_property
    def values(self) -> Values:
        """Each cell's distinct scores. With options off the scale, take `scored` cells first."""
        if self.numbers is not None:
            return self.numbers
        assert not self.options.off_scale
        at = np.nonzero(self.frequencies)
        return Values(at[0], self.options.scores[at[1]], self.frequencies[at], self.counts[at])

    @cached_property
    def means(self) -> np.ndarray:
        """Each cell's mean score."""
        if self.numbers is None:
            return self.frequencies @ self.options.scores
        return self.numbers.total(self.numbers.weight * self.numbers.value)

    @cached_property
    def variances(self) -> np.ndarray:
        """The variance of the score in each cell, with divisor n and not n - 1."""
        return self.central_moments(2)

    def central_moments(self, order: int) -> np.ndarray:
        cell, value, weight, _ = self.values
        return self.values.total(weight * (value - self.means[cell]) ** order)

    @cached_property
    def step(self) -> float:
        """The least difference between two scores: of the options, or of continuous answers."""
        scores = self.options.scores if self.numbers is None else np.unique(self.numbers.value)
        return float(np.diff(scores).min()) if len(scores) > 1 else 1.0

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
            self,
            levels=levels,
            counts=self.counts[rows],
            frequencies=self.frequencies[rows],
            numbers=None if self.numbers is None else self.numbers.take(rows),
        )

    def scored(self, keys: pd.DataFrame | None) -> Self:
        """The cells ready for scoring. Scoring them again changes nothing.

        Answers off the scale are dropped, and so are the cells that had no other; none may be
        left. The answers to reverse-keyed ideas are mirrored about the middle of the scale.
        """
        cells = self._on_scale() if self.options.off_scale else self
        if keys is None or cells.mirrored:
            return cells
        ideas = cells.levels[IDEA]
        flip = keys["reverse"].loc[ideas.cat.categories].to_numpy()[codes_of(ideas)]
        return cells._mirror(flip) if flip.any() else cells

    def _on_scale(self) -> Self:
        points = len(self.options.scale)
        cells = self.take(np.flatnonzero(self.frequencies[:, :points].any(axis=1)))
        kept = cells.frequencies[:, :points]
        return replace(
            cells,
            counts=np.ascontiguousarray(cells.counts[:, :points]),
            frequencies=kept / kept.sum(axis=1, keepdims=True),
            options=self.options.on_scale,
        )

    def _mirror(self, flip: np.ndarray) -> Self:
        if self.numbers is not None:
            cell, value, *weights = self.numbers
            value = np.where(flip[cell], sum(self.options.bounds) - value, value)
            return replace(self, numbers=Values.tally(cell, value, *weights), mirrored=True)
        return replace(
            self,
            counts=np.where(flip[:, None], self.counts[:, ::-1], self.counts),
            frequencies=np.where(flip[:, None], self.frequencies[:, ::-1], self.frequencies),
            mirrored=True,
        )


def scored_blocks(blocks: Sequence[Cells], keys: pd.DataFrame | None) -> list[Cells]:
    """The `scored` cells of each block that has any."""
    return [own for cells in blocks if cells.options.ordered and len(own := cells.scored(keys))]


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
        if family.continuous:
            rows &= position < 0  # With no categories, answers off the scale have no place.
        if not rows.any():
            continue
        if family.continuous:
            numbers = numbers_of(answers["answer"][rows])
            cells = count_numbers(counted[rows], facets, numbers, family, deterministic)
        else:
            cells = count_cells(counted[rows], facets, position[rows], family, deterministic)
        blocks.extend(_separate_designs(cells))
    if not blocks:
        raise InputError("Every answer is off the scale, so there is no number to analyse.")
    blocks.sort(key=len, reverse=True)
    return tuple(blocks) if len(blocks) == 1 else _named(blocks)


def _family(options: Options) -> Options:
    """Per-idea options are analysed by position, so their number is all that must agree."""
    if options.continuous:
        return options.on_scale
    return options if options.shared else by_position(options)


def by_position(options: Options) -> Options:
    """As many options, which mean something else for each idea."""
    positions = tuple(f"option {k + 1}" for k in range(len(options)))
    return Options(positions, shared=False, declared=options.declared, part=options.part)


def option_positions(answers: pd.DataFrame, option_sets: Sequence[Options]) -> np.ndarray:
    """Each answer's position among its own options; -1 for a continuous answer."""
    labels = answers["answer"].cat.categories
    if len(option_sets) == 1:
        return pd.Index(option_sets[0].labels).get_indexer(labels)[codes_of(answers["answer"])]
    keys = [
        which * len(labels) + labels.get_indexer(o.labels) for which, o in enumerate(option_sets)
    ]
    positions = np.concatenate([np.arange(len(key), dtype=np.int16) for key in keys] + [[-1]])
    wanted = answers["option_set"].to_numpy(np.int64) * len(labels) + codes_of(answers["answer"])
    return positions[pd.Index(np.concatenate(keys)).get_indexer(wanted)]


def numbers_of(answer: pd.Series) -> np.ndarray:
    """Each answer as a number; NaN where it is none."""
    numbers = [*map(as_number, answer.cat.categories), None]
    return np.array(numbers, float)[codes_of(answer)]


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

    sampled, chances = _row_weights(rows)
    counts = tally(sampled).astype(np.int64)
    given = np.zeros(shape) if chances is None else tally(chances)
    counts = np.minimum(counts, 1) if deterministic else counts
    _check_cells(levels, counts.sum(axis=1), given.sum(axis=1), deterministic)
    frequencies = (counts + given) / (counts + given).sum(axis=1, keepdims=True)
    return Cells(drop_unused(levels, facets), counts, frequencies, options, deterministic)


def count_numbers(
    rows: pd.DataFrame,
    facets: Sequence[str],
    numbers: np.ndarray,
    options: Options,
    deterministic: bool,
) -> Cells:
    cell, levels = combinations(rows, facets)
    sampled, chances = _row_weights(rows)
    sampled = np.ones(len(rows)) if sampled is None else sampled
    chances = np.zeros(len(rows)) if chances is None else chances
    values = Values.tally(cell, numbers, sampled + chances, sampled)
    if deterministic:
        values = values._replace(repeats=np.minimum(values.repeats, 1))
    sizes = np.bincount(values.cell, values.repeats, len(levels))
    _check_cells(levels, sizes, np.bincount(cell, chances), deterministic)
    return Cells.of_numbers(drop_unused(levels, facets), values, options, deterministic)


def _row_weights(rows: pd.DataFrame) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Each row's number of sampled answers (None for one each), and its probability."""
    counts = rows["count"].to_numpy() if "count" in rows else None
    if "probability" not in rows:
        return counts, None
    sampled = rows["probability"].isna().to_numpy()
    return sampled * (1 if counts is None else counts), rows["probability"].fillna(0).to_numpy()


def _check_cells(
    levels: pd.DataFrame, sizes: np.ndarray, chances: np.ndarray, deterministic: bool
) -> None:
    def refuse(faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            first = listing(levels.iloc[np.argmax(faulty)])
            raise InputError(f"The cell {first} ({faulty.sum()} in all) {problem}")

    refuse(
        (sizes > 0) & (chances > 0),
        "has both sampled answers and probabilities. Tell them apart in an 'elicitation' column.",
    )
    refuse(sizes + chances == 0, "gives no option any probability. Mark it as unparsed.")
    if deterministic:
        refuse(sizes > 1, f"has repeats that disagree. Drop {setting('deterministic')}.")


def _separate_designs(cells: Cells) -> Iterator[Cells]:
    """Split cells into sets that share no level of two facets, unless those are nested."""
    for pair in pairs_of(cells.levels, 2):
        sizes = [len(cells.levels[name].cat.categories) for name in pair]
        if count_combinations(cells.levels, pair) in (*sizes, sizes[0] * sizes[1]):
            continue
        pair_of_cell, seen = combinations(cells.levels, pair)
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
    if cells.options.declared or cells.options.numeric or cells.options.off_scale:
        return cells
    if chosen.sum() < 2:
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
    by_ideas = [
        facet == IDEA and len(block.levels[IDEA].cat.categories) > 1
        for block, (facet, _) in zip(blocks, found, strict=True)
    ]
    headings = _headings([block.options for block in blocks]).where(by_ideas, "")
    return tuple(
        replace(block, name=name, heading=heading)
        for block, name, heading in zip(blocks, names, headings, strict=True)
    )


def _headings(option_sets: Sequence[Options]) -> pd.Series:
    """Each set's size, with its ends where that is needed; nothing if it is still ambiguous."""
    short = pd.Series([o.in_words if o.continuous else f"{len(o)} options" for o in option_sets])
    ends = [
        f" ({o.scale[0]} to {o.scale[-1]})" if o.scale and o.ordered else "" for o in option_sets
    ]
    full = short.mask(short.duplicated(keep=False), short + pd.Series(ends))
    return full.mask(full.duplicated(keep=False), "")


def _distinction(block: Cells, blocks: Sequence[Cells]) -> tuple[str, str]:
    """The name in the block's options, or else a facet and its levels that no other block has."""
    others = [other for other in blocks if other is not block]
    if block.options.part and all(other.options.part != block.options.part for other in others):
        return "", block.options.part
    own = {
        facet: levels
        for facet, column in block.levels.items()
        if set(levels := column.cat.categories.tolist()).isdisjoint(
            chain.from_iterable(o.levels[facet].cat.categories.tolist() for o in others)
        )
    }
    if not own:
        return "", ""
    facet, (first, *more) = min(own.items(), key=lambda pair: len(pair[1]))
    return facet, first + (f" and {len(more)} more" if more else "")
