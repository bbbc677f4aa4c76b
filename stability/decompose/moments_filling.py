"""Empty cells, filled in by least squares (Yates 1933), and what that does to the components.

A filled cell has no effect of its own and carries the error of its prediction, which biases every
sum of squares. The bias and the added variance are measured by emptying the same cells in complete
tables that are drawn from the study's own residuals.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from stability.decompose.anova import Nest, Tiers, freedom, nests_of
from stability.decompose.projection import Margins, Projection, groups, read
from stability.errors import InputError
from stability.spec.bound_model import BoundModel
from stability.spec.terms import choose_terms
from stability.study.categoricals import numbered
from stability.study.names import MODEL

type Statistic = Callable[[np.ndarray], np.ndarray]  # (column, draw, *grid) to (draw, *lattice)

# Time and memory grow with the grid, so a large one must have answers in one cell of so many.
SMALL_GRID = 250_000
CELLS_PER_OBSERVED = 20

# The fit to the observed cells must leave this many degrees of freedom, and each cell this part
# of those that it would have on a complete grid.
_LEAST_FREEDOM = 4
_LEAST_PART_OF_FREEDOM = 0.3

_CELLS_TO_FILL = 4  # for each combination of an LLM's own table, in `Filling._own_pairs`
_CELLS_TO_PREDICT = 50  # for each combination of an interaction, in `Filling.predicted`

_TRIALS = (2, 8, 64)  # where under 1% of a large grid is empty; in other large grids; at most
_VALUES_IN_TRIALS = 600_000
_TOLERANCE = 1e-4


class TooSparse(InputError):
    """The method of moments has no estimate. The message says why."""


class LeastSquares:
    """Replaces cells by the values that make the residual from some components least."""

    def __init__(self, members: np.ndarray, nests: Sequence[Nest], empty: np.ndarray) -> None:
        from scipy.sparse import csr_array  # It is slow to load, and complete studies do without.

        self._projection, self._nests = Projection(members, nests), nests
        self._places, self._flat, self._size = np.nonzero(empty), np.flatnonzero(empty), empty.size
        columns, weights, width = [], [], 0
        for tiers, sign in self._projection.signs.items():
            number, count = groups(nests, tiers, self._places)
            columns.append(number + width)
            weights.append(sign / read(self._projection.group_sizes(tiers), self._places))
            width += count
        # The projection among the empty cells is `_spread @ _gather`, one column for each margin.
        column, used = numbered(np.column_stack(columns).ravel(), width)
        layout = column, np.arange(0, len(column) + 1, len(columns))
        shape = len(self._places[0]), len(used)
        self._spread = csr_array((np.column_stack(weights).ravel(), *layout), shape, np.float32)
        self._gather = csr_array((np.ones(len(column)), *layout), shape, np.float32).T

    def fill(self, table: np.ndarray) -> None:
        """In place. What the other cells do not determine is kept."""
        assert table.flags.c_contiguous  # or `rows` would be a copy
        margins, rows = Margins(table, self._nests), table.reshape(-1, self._size)
        fitted = sum(s * read(margins[t], self._places) for t, s in self._projection.signs.items())
        values = rows.take(self._flat, axis=1)
        # Rows may be in different units, and each should be solved as precisely as the others.
        units = np.sqrt(np.einsum("rc,rc->r", rows, rows))[:, None]
        gap = (np.reshape(fitted, values.shape) - values) / np.where(units > 0, units, 1)
        change = self._solved(np.ascontiguousarray(gap.T, np.float32))
        for row, filled in zip(rows, values + units * change.T, strict=True):
            row[self._flat] = filled

    def _solved(self, residual: np.ndarray) -> np.ndarray:
        """By conjugate gradients. They stop long before single precision would matter."""
        change, direction = np.zeros_like(residual), residual.copy()
        size = np.vdot(residual, residual)
        enough = max(_TOLERANCE**2 * size, 1e-24)
        for _ in range(len(residual)):
            if size <= enough:
                break
            image = self._spread @ (self._gather @ direction)
            np.subtract(direction, image, out=image)
            step = size / np.vdot(direction, image)
            change += step * direction
            residual -= step * image
            size, before = np.vdot(residual, residual), size
            direction *= size / before
            direction += residual
        return change


def _filled(table: np.ndarray, empty: np.ndarray, stages: Sequence[LeastSquares]) -> np.ndarray:
    """In place. The empty cells start from the mean of the others."""
    rows, known = table.reshape(-1, empty.size), ~empty.ravel()
    np.copyto(rows, (rows @ (known / known.sum()))[:, None], where=~known)
    for stage in stages:
        stage.fill(table)
    return table


def within(terms: Sequence[Tiers], nests: Sequence[Nest]) -> np.ndarray:
    """The lattice of the components that these terms span."""
    members = np.zeros([len(nest) + 1 for nest in nests], bool)
    for tiers in terms:
        members[tuple(slice(tier + 1) for tier in tiers)] = True
    return members


class Filling:
    """How one block's grid is completed. Tables are (column, *grid), and random draws are fixed.

    The grid's axes are sorted by length, since NumPy is slow over short rows. Lattices follow them,
    and a flattened one is put in the design's order by `[..., design_order]`.
    """

    def __init__(self, model: BoundModel) -> None:
        design = model.design
        axes = sorted(range(len(design.shape)), key=design.shape.__getitem__)
        self.nests = [nests_of(design)[axis] for axis in axes]
        self.shape = tuple(design.shape[axis] for axis in axes)
        self.observed = tuple(design.positions[axes])
        lattice = freedom(self.nests).shape
        entries = np.arange(math.prod(lattice)).reshape(lattice)
        self.design_order = entries.transpose(np.argsort(axes)).ravel()
        cells, grid = len(model.cells), math.prod(self.shape)
        self._occupancy = f"Only {cells:,} of the grid's {grid:,} cells have a valid answer"
        if grid > max(SMALL_GRID, CELLS_PER_OBSERVED * cells):
            raise TooSparse(
                f"{self._occupancy}. Without a model, a grid of over {SMALL_GRID:,} cells needs "
                f"one in {CELLS_PER_OBSERVED}."
            )
        self.complete = cells == grid
        self.empty = np.ones(self.shape, bool)
        self.empty[self.observed] = False
        self._cell_at = np.zeros(self.shape, int)
        self._cell_at[self.observed] = np.arange(cells)
        terms = model.stated_terms
        if model.spec.order < 2 or model.spec.drop:
            spec = replace(model.spec, order=max(model.spec.order, 2), drop=())
            terms = choose_terms(spec, design, model.cells.options.shared)[0]
        self._terms = [tuple(t.depths.get(a, 0) for a in axes) for t in terms]
        self._llm = np.zeros((1,) * len(self.shape), int)
        if llms := design.factor_of(MODEL):
            self._llm = llms.level_at.reshape([-1 if axis == llms.axis else 1 for axis in axes])
            if not self.complete:
                self._terms += self._own_pairs(axes.index(llms.axis), llms.depth)
        self.fit = Projection(within(self._terms, self.nests), self.nests)
        self.llm = read(self._llm, self.observed)
        self.cells_of_llm = np.bincount(self._llm.ravel()) * (grid // self._llm.size)

    def table(self, values: np.ndarray) -> np.ndarray:
        """The complete table, from the observed cells' values (..., cell)."""
        table = self._on_grid(values)
        return table if self.complete else _filled(table, self.empty, self._stages)

    def predicted(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The observed cells' values, with those that are not `known` predicted from the rest.

        That is by the main effects, and then by those interactions that rest on many known cells.
        """
        most = known.sum() / _CELLS_TO_PREDICT
        firm = [t for t in self._terms if groups(self.nests, t, self.observed)[1] <= most]
        main, unknown = self._of_order(1), self.empty | ~self._on_grid(known)
        more = main | within(firm, self.nests)
        members = [main, more] if (more != main).any() else [main]
        stages = [LeastSquares(own, self.nests, unknown) for own in members]
        return read(_filled(self._on_grid(values), unknown, stages), self.observed)

    def residuals(self, table: np.ndarray) -> np.ndarray:
        """The observed cells' residuals, enlarged by what the fit takes out of each LLM's."""
        kept = self._freedom_of_llm / np.bincount(self.llm)
        kept = np.where(self._reliable, kept, self.freedom / len(self.llm))
        return self._residuals(table) / np.sqrt(kept)[self.llm]

    @property
    def freedom(self) -> float:
        """The degrees of freedom of the residuals."""
        return float(self._freedom_of_llm.sum())

    def trials(
        self, table: np.ndarray, statistic: Statistic, coordinates: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lattice's bias from filling, and draws of its remaining error (draw, *lattice).

        The statistic is quadratic in the table's first `coordinates` columns, linear in the rest.
        """
        df = freedom(self.nests)
        if self.complete:
            return np.zeros(df.shape), np.zeros((1, *df.shape))
        in_full = df[~self.fit.members].sum()
        part = self.freedom / len(self.llm) / (in_full / self.empty.size)
        if self.freedom < _LEAST_FREEDOM or part < _LEAST_PART_OF_FREEDOM:
            raise TooSparse(
                f"{self._occupancy}, too few to estimate the interactions without a model."
            )
        at_once = int(np.clip(_VALUES_IN_TRIALS // table.size, 1, _TRIALS[2]))
        batches = [at_once] * math.ceil(_TRIALS[bool(self.empty.mean() >= 0.01)] / at_once)
        # A variance that is estimated from few cells and then scaled up errs by that much more.
        scaled_up = np.where(self.fit.members, 1, in_full / self.freedom)
        scaled_up.flat[0] = in_full / self.freedom
        variances = {}
        if self._unseen:  # Their terms are drawn too, with variances for which one batch will do.
            bias = self._tried(table, statistic, coordinates, {}, batches[:1])[0]
            lattice = statistic(table[:, None])[0] - bias
            for tiers, (unseen, combinations) in self._unseen.items():
                seen = max(df[tiers] - unseen, 1)
                variances[tiers] = max(lattice[tiers], 0) * combinations / seen
                scaled_up[tiers] = df[tiers] / seen
        bias, errors = self._tried(table, statistic, coordinates, variances, batches)
        return bias, (errors - bias) * np.sqrt(scaled_up * (1 + 1 / len(errors)))

    def _tried(
        self,
        table: np.ndarray,
        statistic: Statistic,
        coordinates: int,
        terms: dict[Tiers, float],
        batches: Sequence[int],
    ) -> tuple[np.ndarray, np.ndarray]:
        """`terms` has the variance of each term that is drawn afresh, beside the residuals."""
        rng, margins = np.random.default_rng(0), Margins(table, self.nests)
        fitted, residuals = self.fit(margins)[:, None], self.residuals(table)
        effects = {tiers: self._effects(margins, tiers, coordinates) for tiers in terms}
        biases, errors = [], []
        for at_once in batches:
            whole = self._drawn_residuals(residuals, at_once, rng)
            for tiers, variance in terms.items():
                whole += np.sqrt(variance) * self._drawn_term(effects[tiers], tiers, at_once, rng)
            filled = _filled(whole.copy(), self.empty, self._stages)
            errors.append(statistic(fitted + filled) - statistic(fitted + whole))
            whole[coordinates:] = filled[coordinates:] = 0
            biases.append(statistic(filled) - statistic(whole))
        return np.concatenate(biases).mean(axis=0), np.concatenate(errors)

    def _drawn_residuals(
        self, residuals: np.ndarray, draws: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Each cell takes one of its LLM's, or anyone's if those are too few, with either sign."""
        lending = np.flatnonzero(self._reliable[self.llm] | ~self._reliable.any())
        lending = lending[np.argsort(self.llm[lending], kind="stable")]
        counts = np.bincount(self.llm[lending], minlength=len(self._reliable))
        starts = np.where(self._reliable, np.cumsum(counts) - counts, 0)[self._llm]
        counts = np.where(self._reliable, counts, len(lending))[self._llm]
        shape = draws, *self.shape
        chosen = lending[starts + (rng.random(shape) * counts).astype(int)]
        drawn = residuals.take(chosen, axis=1)
        drawn *= rng.choice([-1.0, 1.0], shape)
        return drawn

    def _effects(self, margins: Margins, tiers: Tiers, coordinates: int) -> np.ndarray:
        """A term's effects at the observed cells, scaled to a variance of 1."""
        alone = np.zeros_like(self.fit.members)
        alone[tiers] = True
        effects = read(Projection(alone, self.nests)(margins), self.observed)
        return effects / (np.sqrt((effects[:coordinates] ** 2).sum(axis=0).mean()) or 1)

    def _drawn_term(
        self, effects: np.ndarray, tiers: Tiers, draws: int, rng: np.random.Generator
    ) -> np.ndarray:
        sizes = [size if tier else 1 for size, tier in zip(self.shape, tiers, strict=True)]
        number, count = groups(self.nests, tiers, np.ix_(*map(np.arange, sizes)))
        drawn = rng.choice(effects, (draws, count), axis=1) * rng.choice([-1, 1], (draws, count))
        return drawn[..., number]

    @cached_property
    def _unseen(self) -> dict[Tiers, tuple[int, int]]:
        """The terms with combinations that never occur: how many, and of how many."""
        numbered = {tiers: groups(self.nests, tiers, self.observed) for tiers in self._terms}
        return {
            tiers: (unseen, count)
            for tiers, (number, count) in numbered.items()
            if (unseen := count - int(np.count_nonzero(np.bincount(number))))
        }

    @cached_property
    def _stages(self) -> list[LeastSquares]:
        """Lower orders go first if a combination never occurs, which then gets no interaction."""
        highest = max(map(np.count_nonzero, self._terms))
        lower = [self._of_order(order) for order in range(1, highest) if self._unseen]
        return [LeastSquares(own, self.nests, self.empty) for own in (*lower, self.fit.members)]

    def _own_pairs(self, axis: int, depth: int) -> list[Tiers]:
        """Each LLM's own version of the two-way terms, where enough cells share a combination.

        Without them, an LLM with many empty cells would be filled in as if it were like the others.
        That bias does not shrink as the study grows, but the intervals do.
        """
        pairs = [t for t in self._terms if not t[axis] and np.count_nonzero(t) == 2]
        own = [(*t[:axis], depth, *t[axis + 1 :]) for t in pairs]
        most = len(self.observed[0]) / _CELLS_TO_FILL
        firm = [t for t in own if groups(self.nests, t, self.observed)[1] <= most]
        return [t for t in firm if t not in self._terms]

    def _of_order(self, order: int) -> np.ndarray:
        axes = np.count_nonzero(np.indices(self.fit.members.shape), axis=0)
        return self.fit.members & (axes <= order)

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        """The empty cells get an arbitrary value."""
        return values.take(self._cell_at, axis=-1)

    def _residuals(self, table: np.ndarray) -> np.ndarray:
        return read(table - self.fit(Margins(table, self.nests)), self.observed)

    @cached_property
    def _freedom_of_llm(self) -> np.ndarray:
        """Σ (1 - leverage) over each LLM's cells, found from what the fit leaves of white noise."""
        if self.complete:
            return np.bincount(self.llm, 1 - read(self.fit.leverage(), self.observed))
        draws = int(np.clip(SMALL_GRID // self.empty.size, 1, 256))
        white = np.random.default_rng(0).choice([-1.0, 1.0], (draws, len(self.llm)))
        return np.bincount(self.llm, (self._residuals(self.table(white)) ** 2).mean(axis=0))

    @property
    def _reliable(self) -> np.ndarray:
        """The LLMs whose residuals are enough to show their own variance."""
        return self._freedom_of_llm >= _LEAST_FREEDOM
