"""The multinomial likelihood: p ~ Dirichlet(κ · softmax(η)), and counts ~ Multinomial(n, p)."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stability.density.families.categorical import Categorical, cell_totals
from stability.density.families.family import Columns, Observed
from stability.density.families.strips import EMPTY, strips_of
from stability.density.kernels.dirichlet import SHORT, kind_of
from stability.density.kernels.lanes import LANES
from stability.density.kernels.multinomial import STRIPS_PER_CHUNK, CellCounts, softmax
from stability.spec.effects import Dimension
from stability.spec.spec import PerModelPrior
from stability.spec.terms import Term

if TYPE_CHECKING:
    from stability.density.prediction import Prediction


class Multinomial(Categorical):
    @cached_property
    def option_dimensions(self) -> tuple[Dimension, ...]:
        options = self.model.cells.options
        if self.model.has_contrasts:
            return (Dimension("option", options.labels, scores=options.scores),)
        return (Dimension.zero_sum("option", options.labels),)

    @property
    def llm_priors(self) -> dict[str, tuple[PerModelPrior, tuple[Dimension, ...]]]:
        model = self.model
        return {"concentration": (model.spec.priors.concentration, ())} if model.cell_effect else {}

    def pack(
        self, cells: np.ndarray, terms: list[Term]
    ) -> tuple[list[Columns], CellCounts, np.ndarray]:
        strips = strips_of(self.model, cells, terms, self.model.llm)
        number = np.arange(len(strips.group))
        rank = number - np.searchsorted(strips.group, strips.group)
        firsts = np.flatnonzero(rank % STRIPS_PER_CHUNK == 0)
        ends = np.append(firsts[1:], len(number))

        cell, options = strips.cell.ravel(), len(self.model.cells.options)
        sizes = np.where(cell == EMPTY, -1, self.model.cells.sizes[cell])
        has_few, others = (
            (sizes > 0) & (sizes <= SHORT),
            np.flatnonzero((sizes == 0) | (sizes > SHORT)),
        )
        few = np.zeros((len(cell), options), np.uint8)
        few[has_few] = self.model.cells.counts[cell[has_few]]
        few = np.ascontiguousarray(few.reshape(-1, LANES, options).swapaxes(1, 2))
        most = np.maximum.reduceat(few.max(axis=(1, 2)), firsts)

        observed = self.observations[cell[others]]
        entry, option = np.nonzero(observed)
        amount, row = observed[entry, option], others[entry]
        chunk = np.searchsorted(firsts, row // LANES, "right") - 1
        row -= LANES * firsts[chunk]
        source = (row // LANES * options + option) * LANES + row % LANES
        section = 3 * chunk + kind_of(amount)
        order = np.argsort(section, kind="stable")
        bounds = np.searchsorted(section[order], 3 * np.arange(len(firsts))[:, None] + np.arange(4))

        with_total = cell[cell != EMPTY] if self.model.cell_effect else cell[:0]
        totals, which = cell_totals(self.observations[with_total], self.model.llm[with_total])
        counts = CellCounts(
            strips.runs.astype(np.uint32),
            few,
            np.column_stack([strips.group[firsts], firsts, ends, most, bounds]),
            source[order].astype(np.uint32),
            amount[order],
            totals,
            which,
            np.bincount(which),
        )
        cell_of_row = np.concatenate([cell.clip(min=0), cell[others[entry[order]]], with_total])
        return strips.columns, counts, cell_of_row

    def mean(self, at: "Prediction") -> np.ndarray:
        mu = at.eta.copy()
        softmax(mu)
        return mu

    def dirichlet_mean(self, at: "Prediction", observed: Observed | None) -> np.ndarray:
        return self.mean(at)

    def observe_in_pymc(self, eta: Any, of_llms: dict[str, Any]) -> None:
        import pymc as pm

        from stability.density.families.pymc_mixture import observe_probabilities

        cells, mu = self.model.cells, pm.math.softmax(eta, axis=-1)
        if not self.model.cell_effect:
            pm.Multinomial("counts", n=cells.sizes, p=mu, observed=cells.counts)
            return
        alpha = pm.math.exp(of_llms["concentration"])[self.model.llm, None] * mu
        if len(sampled := np.flatnonzero(cells.sizes)):
            pm.DirichletMultinomial(
                "counts", n=cells.sizes[sampled], a=alpha[sampled], observed=cells.counts[sampled]
            )
        observe_probabilities(self, np.zeros((len(cells), 1)), alpha[:, None])
