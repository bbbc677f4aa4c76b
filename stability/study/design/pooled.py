"""The questions of a survey with mixed scales, as one block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stability.study.categoricals import count_combinations, recode
from stability.study.design.cells import Cells, by_position, scored_blocks
from stability.study.design.values import Values
from stability.study.names import IDEA, ROLES
from stability.study.options import Options

ALL_QUESTIONS = "all questions"
UNIT_SCALE = Options.numbers((0.0, 1.0))


@dataclass(frozen=True, eq=False)
class Pooled:
    """Several blocks on one scale. `cells` has those of `blocks`, one block after another."""

    cells: Cells
    blocks: tuple[Cells, ...]
    left_out: tuple[Cells, ...]

    @property
    def table(self) -> pd.DataFrame:
        """Each `block`, its `title`, its number of `ideas`, and its `treatment` in words."""
        return pd.DataFrame(
            {
                "block": block.name,
                "title": block.title,
                "ideas": len(block.levels[IDEA].cat.categories),
                "treatment": self._treatment(block),
            }
            for block in (*self.blocks, *self.left_out)
        )

    def _treatment(self, block: Cells) -> str:
        options = block.options
        if not self.cells.options.continuous:
            return "left out: numbers" if options.as_numbers else "options compared within ideas"
        if options.ends is None:
            return "left out: " + ("the scale has no ends" if options.ordered else "no order")
        low, high = options.ends
        return f"{low:g} to {high:g} rescaled as 0 to 1"


def pool(
    blocks: Sequence[Cells], roles: Mapping[str, str], keys: pd.DataFrame | None
) -> dict[str, Pooled]:
    """The blocks as one, on each scale (`category`, `score`) that at least two of them have."""
    if len(blocks) < 2 or IDEA not in roles or not _one_survey(blocks, roles):
        return {}
    pooled = {}
    nominal = tuple(block for block in blocks if not block.options.as_numbers)
    if len(nominal) > 1:
        others = tuple(block for block in blocks if block.options.as_numbers)
        pooled["category"] = Pooled(_categories(nominal), nominal, others)
    scored = tuple(block for block in scored_blocks(blocks, keys) if block.options.ends)
    if len(scored) > 1:
        others = tuple(b for b in blocks if all(b.name != own.name for own in scored))
        pooled["score"] = Pooled(_scores(scored), scored, others)
    return pooled


def _one_survey(blocks: Sequence[Cells], roles: Mapping[str, str]) -> bool:
    """Whether the blocks have different ideas, asked of the same models in the same ways."""
    levels = _levels(blocks)

    def size(*facets: str) -> int:
        return count_combinations(levels, facets)

    def sizes(facet: str) -> list[int]:
        return [len(block.levels[facet].cat.categories) for block in blocks]

    def same_design(facet: str) -> bool:
        groups_ideas = roles[facet] == IDEA or roles[facet] not in ROLES
        nested = size(facet, IDEA) == size(facet) > size(IDEA)
        encloses = groups_ideas and size(facet, IDEA) == size(IDEA)
        # A block may lack up to half of the levels, if it must share one with the fullest block.
        fewest, most = min(sizes(facet)), max(sizes(facet))
        return nested or encloses or (2 * fewest >= size(facet) and fewest + most > size(facet))

    apart = any(block.options.part for block in blocks)
    return not apart and sum(sizes(IDEA)) == size(IDEA) and all(map(same_design, roles))


def _levels(blocks: Sequence[Cells]) -> pd.DataFrame:
    facets = {
        name: pd.api.types.union_categoricals([block.levels[name] for block in blocks])
        for name in blocks[0].levels
    }
    return pd.DataFrame({name: recode(pd.Series(own), str) for name, own in facets.items()})


def _categories(blocks: Sequence[Cells]) -> Cells:
    """Options by position. An idea with fewer than the most has zeros for the rest."""
    widest = max((block.options for block in blocks), key=len)

    def stacked(tables: Sequence[np.ndarray]) -> np.ndarray:
        return np.vstack([np.pad(t, [(0, 0), (0, len(widest) - t.shape[1])]) for t in tables])

    return Cells(
        _levels(blocks),
        stacked([block.counts for block in blocks]),
        stacked([block.frequencies for block in blocks]),
        by_position(widest),
        blocks[0].deterministic,
        ALL_QUESTIONS,
    )


def _scores(blocks: Sequence[Cells]) -> Cells:
    parts, start = [], 0
    for block in blocks:
        assert block.options.ends
        (low, high), own = block.options.ends, block.values
        parts.append(own._replace(cell=own.cell + start, value=(own.value - low) / (high - low)))
        start += len(block)
    values = Values(*map(np.concatenate, zip(*parts, strict=True)))
    cells = Cells.of_numbers(_levels(blocks), values, UNIT_SCALE, blocks[0].deterministic)
    return replace(cells, name=ALL_QUESTIONS, mirrored=True)
