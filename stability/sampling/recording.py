"""What is kept of the draws: summaries of all, and the tables of an evenly spaced few."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from stability.density.density import Density
from stability.density.families.family import Draw
from stability.density.grid import Grid
from stability.density.prediction import variances
from stability.sampling.chains import CHAINS, Chains
from stability.sampling.draws import (
    Diagnostics,
    effects_group,
    posterior_group,
    stacked,
    stats_group,
    summarise,
)
from stability.sampling.hamiltonian import Stretch, Tuning

_KEPT_VALUES = 4_000_000  # float32 effects over all kept draws, within 120 to 1,000 draws
_MOST_TRANSITIONS = 4
_BATCH_CELLS = 20_000  # draws are summarised together up to here, which spreads Python's overhead


class _Kept(NamedTuple):
    """What is kept of one stretch of one chain."""

    summaries: list[dict[str, np.ndarray]]
    statistics: dict[str, np.ndarray]
    tables: Draw


class Recording:
    """The draws of one posterior, whose cells are decomposed on each of its model's scales."""

    def __init__(self, chains: Chains, grid: Grid) -> None:
        self._chains, self._grid = chains, chains.workers.share(grid)
        self._room = np.clip(_KEPT_VALUES / chains.density.size, 240, 1000) / CHAINS
        self._stride, self._indices = 1, list[np.ndarray]()
        self._kept: list[list[_Kept]] = []  # by stretch, then by chain
        self.draws = 0
        # In a sparse design a summary costs far more than a transition, so draws are thinned.
        sparsity = len(grid.places.llm) / len(chains.density.model.cells)
        self._transitions = int(np.clip(round(math.sqrt(1.5 * sparsity)), 1, _MOST_TRANSITIONS))

    def extend_to(self, draws: int, tuning: Tuning) -> None:
        tuning = replace(tuning, transitions=self._transitions)
        while draws / self._stride > self._room:
            self._thin()
        for length in self._chains.stretch_lengths(draws - self.draws, self._transitions):
            rows = np.arange(-self.draws % self._stride, length, self._stride)
            self._kept.append(self._chains.advance(tuning, length, _keep, self._grid, rows))
            self._indices.append(self.draws + rows)
            self.draws += length

    def summaries(self) -> list[xr.Dataset]:
        """One for each scale."""
        batches = [
            [batch for own in chain for batch in own.summaries] for chain in self._by_chain()
        ]
        family, found = self._chains.density.family, stacked(batches)
        by_scale = np.moveaxis(found["variance"], -2, 0)
        return [posterior_group(family, found | {"variance": own}) for own in by_scale]

    def statistics(self) -> dict[str, np.ndarray]:
        return stacked([[own.statistics for own in chain] for chain in self._by_chain()])

    def trees(self, verdict: Diagnostics) -> list[xr.DataTree]:
        """One for each scale."""
        tables = stacked([[own.tables for own in chain] for chain in self._by_chain()])
        indices = np.concatenate(self._indices).tolist()
        common = {
            "sample_stats": stats_group(self.statistics(), verdict),
            "effects": effects_group(self._chains.density.family, tables, indices),
        }
        groups = (
            {"posterior": own.drop_vars("log_prior"), "log_prior": own[["log_prior"]]} | common
            for own in self.summaries()
        )
        return list(map(xr.DataTree.from_dict, groups))

    def _by_chain(self) -> list[tuple[_Kept, ...]]:
        return list(zip(*self._kept, strict=True))

    def _thin(self) -> None:
        self._stride *= 2
        for number, stretches in enumerate(self._kept):
            stays = self._indices[number] % self._stride == 0
            self._indices[number] = self._indices[number][stays]
            for own in stretches:
                own.tables.update({name: table[stays] for name, table in own.tables.items()})


def _keep(
    density: Density,
    stretch: Stretch,
    rng: np.random.Generator,
    grid: Grid,
    rows: np.ndarray,
) -> _Kept:
    batch = max(1, _BATCH_CELLS // len(grid.places.llm)) if grid.whole else 1
    summaries = []
    for start in range(0, len(stretch.positions), batch):
        draws = density.draw(stretch.positions[start : start + batch])
        summaries.append(summarise(density.family, draws, variances(density, draws, grid, rng)))
    tables = density.draw(stretch.positions[rows])
    return _Kept(
        summaries, stretch.statistics, {name: t.astype(np.float32) for name, t in tables.items()}
    )
