"""A model's posterior as a function of the sampler's vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from stability.density.data_layout import CellBatch, pack, patterns_of
from stability.density.kernels.effects import ParameterLayout
from stability.density.kernels.log_posterior import Whitening, log_likelihood, tables_at
from stability.density.kernels.ordinal import Patterns
from stability.density.parameter_layout import build_layout, table_starts
from stability.spec.bound_model import BoundModel

# One draw of the parameters: each effect's table and each pooled effect's SD, by name. Several
# draws at once have a further, first axis.
type Draw = dict[str, np.ndarray]

NO_WHITENING = Whitening(np.zeros(0, np.int64), np.zeros((0, 0)))

# Spare cores can share out the parts. How many there are depends on the study alone, so that the
# order of sums, and with it the fit, does not depend on the machine.
CELLS_PER_PART, _MOST_PARTS = 100_000, 4


@dataclass(frozen=True, eq=False)
class Density:
    model: BoundModel
    layout: ParameterLayout
    parts: tuple[CellBatch, ...]
    whitening: Whitening = NO_WHITENING

    @classmethod
    def of(cls, model: BoundModel, cells_per_part: int = CELLS_PER_PART) -> Self:
        by_group = np.argsort(model.group, kind="stable")
        count = np.clip(len(by_group) // cells_per_part, 1, _MOST_PARTS)
        parts = tuple(pack(model, cells) for cells in np.array_split(by_group, count))
        return cls(model, build_layout(model), parts)

    @property
    def size(self) -> int:
        return len(self.layout.slot)

    @cached_property
    def patterns(self) -> tuple[Patterns, np.ndarray]:
        """For the ordinal model with a cell effect: the patterns of all cells, and each cell's."""
        patterns, cell_of_row = patterns_of(self.model, np.arange(len(self.model.cells)))
        return patterns, patterns.pattern[np.argsort(cell_of_row)]

    def parameters_of(self, effect: int) -> slice:
        return slice(*self.layout.bounds[effect : effect + 2])

    def draw(self, positions: np.ndarray) -> Draw:
        """The parameters at one position, or at each row of positions."""
        lead, starts = positions.shape[:-1], table_starts(self.model)
        flat = tables_at(positions.reshape(-1, self.size), self.whitening, self.layout)
        draw = {}
        for e, effect in enumerate(self.model.effects):
            draw[effect.name] = flat[:, starts[e] : starts[e + 1]].reshape((*lead, *effect.shape))
            if effect.pooled:
                draw[effect.sd_name] = flat[:, starts[-1] + e].reshape(lead)
        return draw

    def prior_draw(self, rng: np.random.Generator, sds: Mapping[str, float] | None = None) -> Draw:
        """A draw from the prior, given any of the SDs by name. For an untuned density."""
        theta = rng.standard_normal(self.size)
        for effect, at in zip(self.model.effects, self.layout.sd_at, strict=True):
            if effect.pooled:
                sd = (sds or {}).get(effect.sd_name, abs(theta[at]) * effect.scale)
                theta[at] = np.arcsinh(sd / effect.scale)
        return self.draw(theta)

    def cell_log_likelihood(self, draw: Draw) -> np.ndarray:
        """Each cell's log likelihood, with its own effect integrated out."""
        tables = np.concatenate([np.ravel(draw[effect.name]) for effect in self.model.effects])
        total = self.log_arrangements.copy()
        for part in self.parts:
            work = part.work()
            work.flat[: len(tables)] = tables
            total += np.bincount(part.cell_of_row, log_likelihood(work), len(total))
        return total

    @cached_property
    def log_arrangements(self) -> np.ndarray:
        """Each cell's multinomial coefficient, which the kernel leaves out."""
        cells = self.model.cells
        return gammaln(cells.sizes + 1) - gammaln(cells.counts + 1).sum(axis=1)
