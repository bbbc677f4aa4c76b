"""The chains of one fit, which advance side by side in short stretches."""

import ctypes
import platform
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stability.density.density import Density
from stability.sampling.nutpie_adapter import Evaluator, Tuning, run_nuts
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
