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
from stability.density.kernels.log_posterior import (
    Whitening,
    Work,
    log_likelihood,
    tables_at,
    unwhiten,
)
from stability.density.kernels.simd import aligned_full
from stability.density.kernels.sums import Sums
from stability.density.parameter_layout import build_layout, table_starts
from stability.density.summation import build_sums, outermost_terms
from stability.spec.bound_model import BoundModel

NO_WHITENING = Whitening(np.zeros(1, np.uint64), np.zeros(0, np.uint32), np.zeros(0), np.eye(0))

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
        return cls(family, build_layout(family), tuple(batches))

    @property
    def model(self) -> BoundModel:
        return self.family.model

    @property
    def size(self) -> int:
        return len(self.layout.slot)

    def parameters_of(self, segment: int) -> slice:
        return slice(*self.layout.bounds[segment : segment + 2])

    def unwhitened(self, positions: np.ndarray) -> np.ndarray:
        theta = positions.copy()
        for row in theta.reshape(-1, self.size):
            unwhiten(row, self.whitening)
        return theta

    def segment_scales(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each segment's SD s, with its sign, and its sensitivity g, at each row of positions."""
        scales = tables_at(positions, self.whitening, self.layout)[:, self.layout.size :].copy()
        return scales[:, ::2], scales[:, 1::2]

    def draw(self, positions: np.ndarray) -> Draw:
        """The parameters at one position, or at each row of positions."""
        lead, family, layout = positions.shape[:-1], self.family, self.layout
        flat = tables_at(positions.reshape(-1, self.size), self.whitening, layout)
        tables = np.split(flat, table_starts(family.effects)[1:], axis=1)
        sds = np.abs(flat[:, layout.size :: 2] / flat[:, layout.size + 1 :: 2])
        segment_of_sd = {at: e for e, at in enumerate(layout.sd_at)}
        return {
            effect.name: table.reshape((*lead, *effect.shape))
            for effect, table in zip(family.effects, tables, strict=False)
        } | {
            name: sds[:, segment_of_sd[at]].reshape(lead) for at, name in enumerate(family.sd_names)
        }

    def prior_draw(self, rng: np.random.Generator, sds: Mapping[str, float] | None = None) -> Draw:
        """A draw from the prior, given the SDs of any effects by name. For an untuned density."""
        theta, scales = rng.standard_normal(self.size), self.layout.sd_scale
        owners = [e.name for e in self.family.effects if e.pooled for _ in e.contrasts]
        for at, (name, scale) in enumerate(zip(owners, scales, strict=True)):
            theta[at] = np.arcsinh((sds or {}).get(name, abs(theta[at]) * scale) / scale)
        return self.draw(theta)

    def cell_log_likelihood(self, draw: Draw) -> np.ndarray:
        """Each cell's log likelihood, with its own effect integrated out."""
        tables = np.concatenate([np.ravel(draw[effect.name]) for effect in self.family.effects])
        if self.model.scaled_terms:
            tables = np.append(tables, self.family.sensitivities(draw))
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
