"""The chains of one fit, which advance side by side in short stretches."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stability.density.density import Density
from stability.sampling.evaluator import Evaluator
from stability.sampling.hamiltonian import Tuning, run_chain
from stability.sampling.workers import Workers

CHAINS = 4

# A stretch takes a few seconds at most and holds a few million numbers, however large the study.
_CELL_DRAWS, _PARAMETER_DRAWS, _FEWEST_DRAWS = 1_500_000, 2_000_000, 5


class Chains:
    def __init__(
        self,
        density: Density,
        workers: Workers,
        rng: np.random.Generator,
        on_draws: Callable[[int], None],
    ) -> None:
        self.workers, self._rng, self._on_draws = workers, rng, on_draws
        self.positions = np.empty((0, density.size))  # until warm-up has found some
        self.change_density(density)

    def change_density(self, density: Density) -> None:
        """Go on in other coordinates, to which the caller must move the `positions`."""
        self.density, self.shared_density = density, self.workers.share(density)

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
    stretch = run_chain(Evaluator(density, threads), start, tuning, draws, seed)
    return stretch.positions[-1].copy(), keep(density, stretch, np.random.default_rng(seed), *given)
