"""Drawing every cell's distribution again, for the tables that need more than the stored summaries.

That is slow, so the views of both scales share one pass over the draws, and each is computed once.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import batched
from typing import Any, Protocol

import numpy as np

from stability.decompose.anova import Anova
from stability.decompose.shares import anova_of
from stability.density.density import Density
from stability.density.families.family import Draw
from stability.density.grid import Grid
from stability.density.prediction import Prediction
from stability.posterior.moments import AnswersOnGrid, MomentInputs
from stability.sampling.draws import Posterior
from stability.sampling.workers import CORES
from stability.spec.bound_model import BoundModel
from stability.study.design.factors import Factor

DRAWS = 400

_CELLS_PER_THREAD = 2000  # with fewer, threads spend longer waiting for the GIL than computing
_CELLS_IN_MEMORY = 4_000_000  # over all threads
_DRAWS_PER_THREAD = 8  # at a time


@dataclass(frozen=True, eq=False)
class DrawnCells:
    """What follows from one draw of the parameters. Each part is computed when first read.

    Each use of chance has a stream of its own, so no view depends on what else is read.
    """

    density: Density
    draw: Draw
    seed: tuple[int, int]  # of the pass, and the draw's number
    fixed_grid: Grid | None  # without one, each draw takes a part of its own
    fixed_answers: Callable[[], AnswersOnGrid] | None = None  # on that grid
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def rng(self, use: str) -> np.random.Generator:
        return np.random.default_rng([*self.seed, *use.encode()])

    @cached_property
    def grid(self) -> Grid:
        return self.fixed_grid or Grid(self.density.model, self.rng("grid"))

    def once[R](self, key: Hashable, compute: Callable[[], R]) -> R:
        """A result that several views read."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    @cached_property
    def distributions(self) -> np.ndarray:
        """(option, *grid), given the answers."""
        grid = self.grid
        return self._on_grid.given_answers(grid.at, grid.cells).reshape(-1, *grid.places.shape)

    @cached_property
    def moment_inputs(self) -> MomentInputs:
        grid, family = self.grid, self.density.family
        answers = self.fixed_answers() if self.fixed_answers else AnswersOnGrid(family, grid)
        prediction = Prediction(self.density, self.draw, grid.places, self.rng("replicate"))
        return MomentInputs(answers, self.distributions, prediction)

    @cached_property
    def replicate(self) -> np.ndarray:
        """For the predictive checks."""
        places = self.density.family.observed_places
        eta = self._on_grid.eta.take(self.grid.at, axis=1) if self.grid.whole else None
        return Prediction(self.density, self.draw, places, self.rng("checks"), eta).replicate()

    @cached_property
    def _on_grid(self) -> Prediction:
        return Prediction(self.density, self.draw, self.grid.places, self.rng("cells"))

    def anovas(self, scores: np.ndarray | None) -> list[Anova]:
        """Of the drawn distributions, then by moments from the answers and from a replicate."""

        def all_three() -> list[Anova]:
            modelled = anova_of(self.density.model, self.distributions, scores, self.grid.nests)
            return [modelled, *self.moment_inputs.anovas(scores, modelled)]

        return self.once(("anovas", scores is None), all_three)

    def components(self, anova: Anova, within: Factor | None = None) -> np.ndarray:
        """The flattened lattice of the whole study, or one for each level of a factor."""
        read = partial(anova.within, within.axis, within.depth) if within else anova.components
        return self.grid.corrected(self.once((anova, within), read))

    def measured(
        self, measure: Callable[[Anova], np.ndarray], scores: np.ndarray | None
    ) -> list[np.ndarray]:
        """A measure of the drawn distributions, and its discrepancy, for `safeguard.corrected`.

        The discrepancy is the measure's moment estimate from the answers, less that from answers
        replicated under this draw.
        """
        value, observed, replicated = map(measure, self.anovas(scores))
        return [value, observed - replicated]


class View(Protocol):
    """A few arrays that are read from each of at most `draws` draws."""

    @property
    def draws(self) -> int: ...

    def read(self, drawn: DrawnCells) -> Sequence[np.ndarray]: ...


def read_posterior(
    posterior: Posterior, views: Iterable[View], grid: Grid, seed: int
) -> dict[View, list[np.ndarray]]:
    return read_draws(posterior.density, posterior.draws(), posterior.kept_draws, views, grid, seed)


def read_draws(
    density: Density,
    draws: Iterable[Draw],
    count: int,
    views: Iterable[View],
    grid: Grid,
    seed: int,
) -> dict[View, list[np.ndarray]]:
    """Each view's arrays, with the draws first. All views choose evenly from the same `DRAWS`."""
    shared = _evenly(range(count), DRAWS)
    rows = {view: {n: row for row, n in enumerate(_evenly(shared, view.draws))} for view in views}
    found: dict[View, list[np.ndarray]] = {view: [] for view in rows}
    answers = cache(partial(AnswersOnGrid, density.family, grid))  # Some views do without them.
    fixed = (grid, answers) if grid.whole else (None, None)

    def read(numbered: tuple[int, Draw]) -> tuple[int, Mapping[View, Sequence[np.ndarray]]]:
        number, draw = numbered
        drawn = DrawnCells(density, draw, (seed, number), *fixed)
        return number, {view: view.read(drawn) for view in rows if number in rows[view]}

    numbers = set().union(*rows.values())
    wanted = ((n, draw) for n, draw in enumerate(draws) if n in numbers) if numbers else ()
    for number, readings in _in_threads(read, wanted, math.prod(grid.places.shape)):
        for view, arrays in readings.items():
            found[view] = found[view] or [
                np.empty((len(rows[view]), *a.shape), a.dtype) for a in arrays
            ]
            for kept, array in zip(found[view], arrays, strict=True):
                kept[rows[view][number]] = array
    return found


def _evenly(numbers: Sequence[int], most: int) -> list[int]:
    count = min(len(numbers), most)
    return [numbers[i * len(numbers) // count] for i in range(count)]


def _in_threads[T, R](function: Callable[[T], R], tasks: Iterable[T], cells: int) -> Iterator[R]:
    """A few tasks at a time, which bounds their memory and the wait after Ctrl-C."""
    threads = min(CORES, cells // _CELLS_PER_THREAD, _CELLS_IN_MEMORY // cells)
    if threads < 2:
        yield from map(function, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        for batch in batched(tasks, threads * _DRAWS_PER_THREAD):
            yield from pool.map(function, batch)


class Summarised[R](View, Protocol):
    def result(self, arrays: list[np.ndarray]) -> R: ...


type ViewType[R] = Callable[[BoundModel, Grid], Summarised[R]]


class Views:
    """The tables of the scales that share one posterior's draws."""

    def __init__(self, posterior: Posterior, seed: int) -> None:
        self._posterior, self._seed = posterior, seed
        self._results: dict[tuple[BoundModel, ViewType], Any] = {}

    def __getitem__[R](self, wanted: tuple[BoundModel, ViewType[R]]) -> R:
        self.compute([wanted])
        return self._results[wanted]

    def compute(self, wanted: Iterable[tuple[BoundModel, ViewType]]) -> None:
        """Those that are still missing, in one pass."""
        missing = [own for own in wanted if own not in self._results]
        if views := {(model, kind): kind(model, self._grid) for model, kind in missing}:
            read = read_posterior(self._posterior, views.values(), self._grid, self._seed)
            self._results |= {own: view.result(read[view]) for own, view in views.items()}

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self._posterior.model, self._seed)
