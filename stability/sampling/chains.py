"""What is kept of the draws: summaries of all, and the tables of an evenly spaced few.

The chains of one fit, which advance side by side in short stretches.
"""

import ctypes
import math
import platform
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from stability.density.density import Density, Draw
from stability.density.grid import Grid
from stability.density.prediction import variances
from stability.sampling.draws import (
    Diagnostics,
    effects_group,
    posterior_group,
    stacked,
    stats_group,
    summarise,
)
from stability.sampling.nutpie_adapter import Evaluator, Stretch, Tuning, run_nuts
from stability.sampling.workers import Workers

CHAINS = 4

# A stretch takes a few seconds at most and holds a few million numbers, however large the study.
_CELL_DRAWS, _PARAMETER_DRAWS, _FEWEST_DRAWS = 1_500_000, 2_000_000, 5
_MANY_PARAMETERS = 50_000


class Chains:
    def __init__(
        self,
        density: Density,
        positions: np.ndarray,
        workers: Workers,
        rng: np.random.Generator,
        on_draws: Callable[[int], None],
    ) -> None:
        self.workers, self._rng, self._on_draws = workers, rng, on_draws
        self.move_to(density, positions)

    def move_to(self, density: Density, positions: np.ndarray) -> None:
        """Go on in other coordinates."""
        self.density, self.positions = density, positions
        self.shared_density = self.workers.share(density)

    def seed(self) -> int:
        return int(self._rng.integers(2**62))

    def stretch_lengths(self, draws: int, transitions: int) -> Iterator[int]:
        cells, size = len(self.density.model.cells), self.density.size
        most = max(
            _FEWEST_DRAWS, min(_CELL_DRAWS // cells, _PARAMETER_DRAWS // size) // transitions
        )
        return map(len, np.array_split(range(draws), -(-draws // most)))

    def advance[R](
        self, tuning: Tuning, draws: int, keep: Callable[..., R], *given: Any
    ) -> list[R]:
        """For each chain, `keep(density, stretch, rng, *given)`, run where the chain runs."""
        common = self.shared_density, self.workers.threads_per_task, tuning, draws, keep, *given
        ends = self.workers.map(_advance, [(at, self.seed(), *common) for at in self.positions])
        self.positions = np.array([position for position, _ in ends])
        if self.density.size > _MANY_PARAMETERS:
            _return_freed_memory()
        self._on_draws(CHAINS * draws)
        return [kept for _, kept in ends]


def _advance[R](
    start: np.ndarray,
    seed: int,
    density: Density,
    threads: int,
    tuning: Tuning,
    draws: int,
    keep: Callable[..., R],
    *given: Any,
) -> tuple[np.ndarray, R]:
    stretch = run_nuts(Evaluator(density, threads), start, tuning, draws, seed)
    return stretch.positions[-1].copy(), keep(density, stretch, np.random.default_rng(seed), *given)


def _return_freed_memory() -> None:
    """nutpie starts new threads for every stretch, and glibc keeps what each of them has freed."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


_KEPT_VALUES = 4_000_000  # float32 effects over all kept draws, within 120 to 1,000 draws
_MOST_TRANSITIONS = 4
_BATCH_CELLS = 20_000  # draws are summarised together up to here, which spreads Python's overhead


class _Kept(NamedTuple):
    """Of one stretch."""

    summaries: list[dict[str, np.ndarray]]
    statistics: dict[str, np.ndarray]
    tables: Draw


class Recording:
    def __init__(self, chains: Chains, grid: Grid) -> None:
        self._chains, self._grid = chains, chains.workers.share(grid)
        self._room = np.clip(_KEPT_VALUES / chains.density.size, 240, 1000) / CHAINS
        self._stride, self._indices = 1, list[np.ndarray]()
        self._kept: list[list[_Kept]] = []  # by stretch, then by chain
        self.draws = 0
        # A sparse design has many more cells to summarise than to sample, so it does so less often.
        sparsity = len(grid.places.group) / len(chains.density.model.cells)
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

    def summaries(self) -> xr.Dataset:
        batches = [
            [batch for own in chain for batch in own.summaries] for chain in self._by_chain()
        ]
        return posterior_group(self._chains.density.model, stacked(batches))

    def statistics(self) -> dict[str, np.ndarray]:
        return stacked([[own.statistics for own in chain] for chain in self._by_chain()])

    def tree(self, summaries: xr.Dataset, verdict: Diagnostics) -> xr.DataTree:
        tables = stacked([[own.tables for own in chain] for chain in self._by_chain()])
        indices = np.concatenate(self._indices).tolist()
        groups = {
            "posterior": summaries.drop_vars("log_prior"),
            "log_prior": summaries[["log_prior"]],
            "sample_stats": stats_group(self.statistics(), verdict),
            "effects": effects_group(self._chains.density.model, tables, indices),
        }
        return xr.DataTree.from_dict(groups)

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
    density: Density, stretch: Stretch, rng: np.random.Generator, grid: Grid, rows: np.ndarray
) -> _Kept:
    batch = max(1, _BATCH_CELLS // len(grid.places.group)) if grid.whole else 1
    summaries = []
    for start in range(0, len(stretch.positions), batch):
        draws = density.draw(stretch.positions[start : start + batch])
        summaries.append(summarise(density.model, draws, variances(density, draws, grid, rng)))
    tables = density.draw(stretch.positions[rows])
    return _Kept(
        summaries, stretch.statistics, {name: t.astype(np.float32) for name, t in tables.items()}
    )
