"""What draws of the parameters say about cells' answer distributions.

Arrays are (coordinate, place), as `Family` describes them.
"""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from stability.decompose.shares import anova_of
from stability.density.density import Density
from stability.density.families.family import Draw, Observed
from stability.density.grid import Grid, Places
from stability.spec.bound_model import BoundModel
from stability.spec.effects import Effect
from stability.spec.terms import Term

OFFSET = "offset"  # in a draw: what a user's extension of the model adds to η, over the whole grid


@dataclass(frozen=True, eq=False)
class Prediction:
    density: Density
    draw: Draw
    places: Places
    rng: np.random.Generator
    known_eta: np.ndarray | None = None  # at these places, if another prediction has it

    @property
    def model(self) -> BoundModel:
        return self.density.model

    @cached_property
    def count(self) -> int:
        """The number of draws."""
        return math.prod(self.density.family.draw_axes(self.draw))

    @cached_property
    def eta(self) -> np.ndarray:
        if self.known_eta is not None:
            return self.known_eta
        family, axes = self.density.family, len(self.places.shape)
        addends = [np.zeros((family.width, self.count, *(1,) * axes))]
        positions = self.places.positions
        for term, effect, rows in zip(
            self.model.terms, family.effects, self.places.term_rows, strict=False
        ):
            table = self.draw[effect.name].reshape(self.count, family.width, -1).swapaxes(0, 1)
            values = table.take(rows.reshape(rows.shape or (1,) * axes), axis=2)
            if term.seen is not None and (unseen := rows < 0).any():
                new = np.zeros(values.shape)
                new[:, :, unseen] = self._new_effects(effect, term.combination(positions)[unseen])
                values = np.where(unseen, new * self._sensitivity(term.sensitive_to), values)
            addends.append(values * self._sensitivity(term) if term.scaled_by else values)
        shape = (family.width, self.count, *self.places.shape)
        eta = np.broadcast_to(_sum_by_margins(addends), shape).reshape(family.width, -1)
        return np.ascontiguousarray(eta + self.draw.get(OFFSET, 0))

    def mean(self) -> np.ndarray:
        return self.density.family.mean(self)

    def fresh(self) -> np.ndarray:
        return self.density.family.fresh(self)

    def replicate(self) -> np.ndarray:
        """The distributions (cell, coordinate) of new answers to the observed cells.

        Cells get fresh effects of their own. Conditioned on its own answers, a cell could hardly
        fail a check.
        """
        answers = self.density.family.sampled(self.fresh(), self.model.cells.sizes, self.rng)
        return np.ascontiguousarray(answers.T)

    def given_answers(self, at: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """What is decomposed: p_c, or μ_c without repeats. Places `at` are the observed `cells`."""
        if not self.model.separates_noise:
            return self.mean()
        return self.density.family.given_answers(self, Observed(at, cells))

    def _sensitivity(self, term: Term | None) -> np.ndarray | float:
        """(draw, *places): the factor by which each place's LLM multiplies a scaled term."""
        if term is None or (llms := term.scaled_by) is None:
            return 1.0
        row = self.model.scaled_terms.index(term)
        by_llm = self.density.family.sensitivities(self.draw)[..., row, :].reshape(self.count, -1)
        return by_llm[:, llms.level_at[self.places.positions[llms.axis]]]

    def _new_effects(self, effect: Effect, combination: np.ndarray) -> np.ndarray:
        """Effects from the prior, for combinations that a sparse design never had."""
        distinct, which = np.unique(combination, return_inverse=True)
        options = self.density.family.option_dimensions
        basis = options[0].basis if options else np.ones((1, 1))
        z = self.rng.standard_normal((basis.shape[1], self.count, len(distinct)))
        for sd_name, _, among in effect.contrasts:
            z[among] *= self.draw[sd_name].reshape(-1, 1)
        return np.tensordot(basis, z, 1)[:, :, which]


def _sum_by_margins(addends: list[np.ndarray]) -> np.ndarray:
    """Sum arrays that broadcast. Those without a long axis go first, so few sums fill the grid."""
    shape = np.broadcast_shapes(*(addend.shape for addend in addends))
    longest_first = sorted(range(len(shape)), key=lambda axis: -shape[axis])
    margins: dict[int | None, np.ndarray] = {}
    for addend in addends:
        lacking = next((axis for axis in longest_first if addend.shape[axis] < shape[axis]), None)
        margins[lacking] = margins[lacking] + addend if lacking in margins else addend
    return reduce(np.add, margins.values())


def variances(density: Density, draw: Draw, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """The variance components (..., scale, component) of each draw, on the model's `scales`.

    A partial grid is drawn anew at each call.
    """
    grid = grid if grid.whole else Grid(density.model, rng)
    p = Prediction(density, draw, grid.places, rng).given_answers(grid.at, grid.cells)
    p = p.reshape(-1, *density.family.draw_axes(draw), *grid.places.shape)
    lattices = (
        anova_of(density.model, p, own, grid.nests).components() for own in density.model.scales
    )
    return np.stack([grid.corrected(lattice).clip(min=0) for lattice in lattices], axis=-2)
