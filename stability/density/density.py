"""A model's posterior as a function of the sampler's vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from stability.density.families import family_of
from stability.density.families.family import Draw, Family
from stability.density.kernels.effects import ParameterLayout
from stability.density.kernels.log_posterior import Whitening, Work, log_likelihood, tables_at
from stability.density.kernels.simd import aligned_full
from stability.density.kernels.sums import Sums
from stability.density.parameter_layout import build_layout, table_starts
from stability.density.summation import build_sums, outermost_terms
from stability.spec.bound_model import BoundModel

NO_WHITENING = Whitening(np.zeros(0, np.int64), np.zeros((0, 0)))

# Spare cores can share the batches of cells. Their number depends on the study alone, so that the
# order of sums, and with it the fit, does not depend on the machine.
CELLS_PER_BATCH, _MOST_BATCHES = 100_000, 4


class CellBatch(NamedTuple):
    """Some of a model's cells, ready for its likelihood."""

    sums: Sums
    data: Any
    cell_of_row: np.ndarray  # for each term of the log likelihood

    def work(self) -> Work:
        eta, *_, end = self.sums.starts
        return Work(self.sums, self.data, aligned_full(end, 0.0, eta), aligned_full(end, 0.0, eta))


@dataclass(frozen=True, eq=False)
class Density:
    family: Family
    layout: ParameterLayout
    batches: tuple[CellBatch, ...]
    whitening: Whitening = NO_WHITENING

    @classmethod
    def of(cls, model: BoundModel, cells_per_batch: int = CELLS_PER_BATCH) -> Self:
        family, batches = family_of(model), []
        count = np.clip(len(model.cells) // cells_per_batch, 1, _MOST_BATCHES)
        for cells in np.array_split(np.argsort(model.llm, kind="stable"), count):
            columns, data, cell_of_row = family.pack(cells, outermost_terms(model))
            batches.append(CellBatch(build_sums(family, columns), data, cell_of_row))
        return cls(family, build_layout(family.effects), tuple(batches))

    @property
    def model(self) -> BoundModel:
        return self.family.model

    @property
    def size(self) -> int:
        return len(self.layout.slot)

    def parameters_of(self, effect: int) -> slice:
        return slice(*self.layout.bounds[effect : effect + 2])

    def draw(self, positions: np.ndarray) -> Draw:
        """The parameters at one position, or at each row of positions."""
        lead, starts = positions.shape[:-1], table_starts(self.family.effects)
        flat = tables_at(positions.reshape(-1, self.size), self.whitening, self.layout)
        draw = {}
        for e, effect in enumerate(self.family.effects):
            draw[effect.name] = flat[:, starts[e] : starts[e + 1]].reshape((*lead, *effect.shape))
            if effect.pooled:
                draw[effect.sd_name] = flat[:, starts[-1] + e].reshape(lead)
        return draw

    def prior_draw(self, rng: np.random.Generator, sds: Mapping[str, float] | None = None) -> Draw:
        """A draw from the prior, given any of the SDs by name. For an untuned density."""
        theta = rng.standard_normal(self.size)
        for effect, at in zip(self.family.effects, self.layout.sd_at, strict=True):
            if effect.pooled:
                sd = (sds or {}).get(effect.sd_name, abs(theta[at]) * effect.scale)
                theta[at] = np.arcsinh(sd / effect.scale)
        return self.draw(theta)

    def cell_log_likelihood(self, draw: Draw) -> np.ndarray:
        """Each cell's log likelihood, with its own effect integrated out."""
        tables = np.concatenate([np.ravel(draw[effect.name]) for effect in self.family.effects])
        total = self.log_coefficients.copy()
        for batch in self.batches:
            work = batch.work()
            work.flat[: len(tables)] = tables
            total += np.bincount(batch.cell_of_row, log_likelihood(work), len(total))
        return total

    @cached_property
    def log_coefficients(self) -> np.ndarray:
        """Each cell's multinomial coefficient, which the kernel leaves out."""
        cells = self.model.cells
        return gammaln(cells.sizes + 1) - gammaln(cells.counts + 1).sum(axis=1)
