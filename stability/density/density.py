"""A model's posterior as a function of the sampler's vector."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from stability.density.bundles import Bundle, bundles_of
from stability.density.families import family_of
from stability.density.families.family import Draw, Family
from stability.density.kernels.centring import PLANES, SPARE_COLUMNS, Rows
from stability.density.kernels.effects import ParameterLayout, fill_effects
from stability.density.kernels.lanes import LANES
from stability.density.kernels.log_likelihood import Work, log_likelihood
from stability.density.kernels.simd import aligned_full
from stability.density.kernels.sums import Sums
from stability.density.parameter_layout import build_layout
from stability.density.summation import build_sums, outermost_terms
from stability.density.tiling import scale_sources
from stability.spec.bound_model import BoundModel
from stability.spec.effects import Effect

# Spare cores can share the batches of cells. Their number depends on the study alone, so that the
# order of sums, and with it the fit, does not depend on the machine.
CELLS_PER_BATCH, _MOST_BATCHES = 300_000, 4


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
    bundles: tuple[Bundle, ...]

    @classmethod
    def of(cls, model: BoundModel, cells_per_batch: int = CELLS_PER_BATCH) -> Self:
        family, batches = family_of(model), []
        count = np.clip(len(model.cells) // cells_per_batch, 1, _MOST_BATCHES)
        for cells in np.array_split(np.argsort(model.llm, kind="stable"), count):
            columns, data, cell_of_row = family.pack(cells, outermost_terms(model))
            batches.append(CellBatch(build_sums(family, columns), data, cell_of_row))
        of_llms, of_terms = bundles_of(family)
        return cls(
            family, build_layout(family, of_llms, of_terms), tuple(batches), (*of_llms, *of_terms)
        )

    @property
    def model(self) -> BoundModel:
        return self.family.model

    @property
    def size(self) -> int:
        return len(self.layout.slot)

    @property
    def sd_count(self) -> int:
        """The vector starts with this many SDs."""
        return len(self.layout.sd_scale)

    @property
    def is_large(self) -> bool:
        """Whether one evaluation takes long enough to be worth handing to another thread."""
        return len(self.model.cells) + self.size > 5000

    @cached_property
    def multipliers(self) -> np.ndarray:
        """Which parameters multiply effects: the SDs, and those behind the sensitivities."""
        chosen = np.arange(self.size) < self.sd_count
        for effect in self.family.sensitivity_effects:
            self.by_effect(chosen)[effect][...] = True
        return chosen

    @cached_property
    def top_level(self) -> np.ndarray:
        """Where the `multipliers` and the LLMs' own parameters are in the vector."""
        chosen = self.multipliers.copy()
        for effects in self.family.llm_effects.values():
            for effect in effects:
                self.by_effect(chosen)[effect][...] = True
        return np.flatnonzero(chosen)

    def by_effect(self, vector: np.ndarray) -> dict[Effect, np.ndarray]:
        """Views of a value for each parameter, in the shape of each effect's free parameters."""
        effects = self.family.effects
        parts = np.split(
            vector, np.cumsum([self.sd_count, *(math.prod(e.free_shape) for e in effects)])
        )[1:]
        return {e: own.reshape(e.free_shape) for e, own in zip(effects, parts, strict=False)}

    def rows(self) -> Rows:
        """Space for one evaluation at a time."""
        (_, pull, precision), bundles = self.layout.tiling, self.layout.bundles
        spare = LANES * (SPARE_COLUMNS * bundles["width"] + bundles["entries"]).max()
        planes = aligned_full(PLANES * len(pull), 0.0).reshape(PLANES, -1)
        sizes = *(len(precision),) * 2, *(len(self.layout.scales),) * 2, spare
        root, determined, scales, on_log_scales, spare = (aligned_full(n, 0.0) for n in sizes)
        return Rows(planes, root, determined, scales, on_log_scales, spare, inverse=0)

    @cached_property
    def scale_sources(self) -> np.ndarray:
        return scale_sources(self.family)

    def sum_by_sd(self, values: np.ndarray) -> np.ndarray:
        """For each SD, the sum of its effects' values."""
        sums = np.bincount(self.scale_sources["sd_at"] + 1, values, 1 + self.sd_count)
        return sums[1 : 1 + self.sd_count]

    def scales(self, position: np.ndarray, tables: np.ndarray) -> np.ndarray:
        """Each parameter's d = g·σ, with its sign."""
        sds, sources = np.append(self.sds(position), self.layout.fixed_sds), self.scale_sources
        return sds[sources["sd_at"]] * np.append(tables, 1)[sources["sensitivity_at"]]

    def sds(self, positions: np.ndarray) -> np.ndarray:
        """Each σ, with its sign."""
        scale, unit = self.layout.sd_scale, self.layout.sd_unit
        return scale * np.arcsinh(np.sinh(positions[..., : self.sd_count]) * unit / scale)

    def coordinates_of(self, sds: np.ndarray) -> np.ndarray:
        """The inverse of `sds`."""
        scale, unit = self.layout.sd_scale, self.layout.sd_unit
        return np.arcsinh(np.sinh(sds / scale) * scale / unit)

    def draw(self, positions: np.ndarray) -> Draw:
        """The parameters at one position, or at each row of positions."""
        lead, family, rows = positions.shape[:-1], self.family, self.rows()
        flat = np.empty((math.prod(lead), self.layout.size))
        for position, own in zip(positions.reshape(-1, self.size), flat, strict=True):
            fill_effects(np.array(position), self.layout, rows, own)
        tables = np.split(
            flat, [*family.table_starts.values(), family.sensitivities_start], axis=1
        )[1:]
        sds = np.moveaxis(np.abs(self.sds(positions)), -1, 0)
        return {
            effect.name: table.reshape((*lead, *effect.shape))
            for effect, table in zip(family.effects, tables, strict=False)
        } | {name: np.asarray(sd) for name, sd in zip(family.sd_names, sds, strict=True)}

    def prior_draw(self, rng: np.random.Generator, sds: Mapping[str, float] | None = None) -> Draw:
        """A draw from the prior, given the SDs of any effects by name. For an untuned density."""
        theta, scales = rng.standard_normal(self.size), self.layout.sd_scale
        owners = [e.name for e in self.family.effects if e.pooled for _ in e.contrasts]
        for at, (name, scale) in enumerate(zip(owners, scales, strict=True)):
            theta[at] = (sds or {}).get(name, abs(theta[at]) * scale) / scale
        return self.draw(theta)

    def cell_log_likelihood(self, draw: Draw) -> np.ndarray:
        """Each cell's log likelihood, with its own effect integrated out."""
        tables = np.concatenate([np.ravel(draw[effect.name]) for effect in self.family.effects])
        if self.model.scaled_terms:
            tables = np.append(tables, self.family.sensitivities(draw))
        total = self.family.log_constants.copy()
        for batch in self.batches:
            work = batch.work()
            work.flat[: len(tables)] = tables
            total += np.bincount(batch.cell_of_row, log_likelihood(work), len(total))
        return total
