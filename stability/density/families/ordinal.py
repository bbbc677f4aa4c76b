"""The ordinal likelihood: a cumulative logit, whose thresholds are each LLM's own.

With a cell effect, a cell first takes the latent value η + b · Logistic, rounded to the nearest
quadrature node. Its repeats scatter about that node with the logistic scale s, where b² + s² = 1,
and its distribution is a Dirichlet around the result.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from stability.density.families import latent_scale
from stability.density.families.categorical import PROBABILITY_FLOOR, Categorical, cell_totals
from stability.density.families.family import Columns, Draw, Observed
from stability.density.kernels import cumulative_link, ordinal
from stability.density.kernels.dirichlet import Tallies, tally
from stability.spec.effects import Dimension
from stability.spec.spec import PerModelPrior
from stability.spec.terms import Term

if TYPE_CHECKING:
    from stability.density.prediction import Prediction


class Ordinal(Categorical):
    option_dimensions = ()

    @property
    def llm_priors(self) -> dict[str, tuple[PerModelPrior, tuple[Dimension, ...]]]:
        priors, gaps = self.model.spec.priors, Dimension("gap number", range(self._options - 2))
        of_cells = {"concentration": (priors.concentration, ()), "within": (priors.within, ())}
        return (of_cells if self.model.cell_effect else {}) | (
            {"gap": (priors.gap, (gaps,))} if len(gaps) else {}
        )

    def pack(self, cells: np.ndarray, terms: list[Term]) -> tuple[list[Columns], Any, np.ndarray]:
        # Interleave rows, so that consecutive ones update different table rows and the CPU need
        # not stall.
        nearby = np.arange(len(cells)) + 2048 * np.random.default_rng(0).random(len(cells))
        cells = cells[np.lexsort((nearby, self.model.llm[cells]))]
        data, cells = (self._patterns if self.model.cell_effect else self._counts)(cells)
        return [Columns(terms, self.model.design.positions[:, cells])], data, cells

    def mean(self, at: "Prediction") -> np.ndarray:
        return cumulative_link.averaged(*self._mixture(at.eta, at.draw, at.places.llm))

    def dirichlet_mean(self, at: "Prediction", observed: Observed | None) -> np.ndarray:
        draw, draws, llm = at.draw, at.count, at.places.llm
        mixture = self._mixture(at.eta, draw, llm)
        # The first pattern stands for a cell without answers, which favours no node.
        pattern, evidence = np.zeros((draws, len(llm)), int), [np.ones((1, mixture[-1].shape[2]))]
        if observed:
            patterns, of_cell = self._all_patterns
            kappa = self.summaries(draw)["concentration"].reshape(draws, -1)
            for own in zip(np.split(mixture[-1], draws), kappa, strict=True):
                evidence.append(ordinal.pattern_evidence(*own, patterns)[0])
            offsets = 1 + len(evidence[1]) * np.arange(draws)[:, None]
            pattern[:, observed.at] = offsets + of_cell[observed.cells]
        uniform = at.rng.random(pattern.size)
        arguments = *mixture, np.vstack(evidence), pattern.ravel(), uniform
        return cumulative_link.drawn(*arguments)

    def summaries(self, draw: Draw) -> dict[str, np.ndarray]:
        found = {"gap": np.exp(self.of_llms(draw, "gap"))} if "gap" in self.llm_effects else {}
        if self.model.cell_effect:
            scale = np.sqrt(_within_share(self.of_llms(draw, "within")))
            kappa = np.exp(self.of_llms(draw, "concentration")) / scale
            found |= {"concentration": kappa, "within_scale": scale}
        return found

    def observe_in_pymc(self, eta: Any, of_llms: dict[str, Any]) -> None:
        import pymc as pm
        import pytensor.tensor as pt

        from stability.density.families.pymc_mixture import observe_counts, observe_probabilities

        cells, llm = self.model.cells, self.model.llm

        def place(points: latent_scale.Points) -> Any:
            fixed = pt.as_tensor(np.tile(points.offset, (len(self.model.llm_names), 1)))
            return fixed + pt.exp(of_llms["gap"]).T @ points.slope.T if "gap" in of_llms else fixed

        def log_intervals(cuts: Any) -> Any:
            """ln P(Logistic(0, 1) falls in each interval), for increasing cuts on the last axis."""
            below, above = (pm.logcdf(pm.Logistic.dist(), side) for side in (cuts, -cuts))
            inner = below[..., 1:] + above[..., :-1] + pt.log1mexp(cuts[..., :-1] - cuts[..., 1:])
            return pt.concatenate([below[..., :1], inner, above[..., -1:]], axis=-1)

        thresholds = place(latent_scale.thresholds(self._options))
        if not self.model.cell_effect:
            chances = pt.exp(log_intervals(thresholds[llm] - eta))
            pm.Multinomial("counts", n=cells.sizes, p=chances, observed=cells.counts)
            return
        share = _within_share(of_llms["within"])
        between, within = pt.sqrt(1 - share)[:, None], pt.sqrt(share)[:, None, None]
        borders, nodes = (
            place(f(self._options)) for f in (latent_scale.borders, latent_scale.nodes)
        )
        at_node = log_intervals((borders[llm] - eta) / between[llm])
        kappa = pt.exp(of_llms["concentration"])[:, None, None] / within
        alpha = kappa * pt.exp(log_intervals((thresholds[:, None, :] - nodes[:, :, None]) / within))
        observe_counts(self, at_node, alpha[llm])
        observe_probabilities(self, at_node, alpha[llm])

    @property
    def _options(self) -> int:
        return len(self.model.cells.options)

    def _mixture(self, eta: np.ndarray, draw: Draw, llm: np.ndarray) -> Any:
        """The arguments of `cumulative_link.averaged`, in which a group is one LLM in one draw."""
        draws, llms = eta.shape[1] // len(llm), len(self.model.llm_names)
        group = (llm + llms * np.arange(draws)[:, None]).ravel()
        log_gaps = np.zeros((self._options - 2, draws * llms))
        if len(log_gaps):
            log_gaps[:] = np.moveaxis(self.of_llms(draw, "gap"), -2, 0).reshape(log_gaps.shape)
        if self.model.cell_effect:
            patterns, within = self._all_patterns[0], self.of_llms(draw, "within").ravel()
            points, scale = patterns.borders, np.sqrt(1 - _within_share(within))
            means = ordinal.node_means(log_gaps, within, patterns)[0]
        else:
            points, scale = latent_scale.thresholds(self._options), np.ones(draws * llms)
            means = np.tile(np.eye(self._options), (len(scale), 1, 1))
        cuts = (np.exp(log_gaps).T @ points.slope.T + points.offset) / scale[:, None]
        order = np.argsort(group, kind="stable")
        bounds = np.searchsorted(group[order], np.arange(len(scale) + 1))
        return (eta[0] / scale[group])[order], order, bounds, cuts, means

    def _bounds(self, llm: np.ndarray) -> np.ndarray:
        return np.searchsorted(llm, np.arange(len(self.model.llm_names) + 1))

    def _counts(self, cells: np.ndarray) -> tuple[ordinal.OrdinalCounts, np.ndarray]:
        """A row for each option that a cell chose, sorted by LLM and option, and its cell."""
        observed, llm = self.observations[cells], self.model.llm[cells]
        row, choice = np.nonzero(observed)
        order = np.lexsort((choice, llm[row]))
        row, choice = row[order], choice[order].astype(np.uint32)
        times, thresholds = observed[row, choice], latent_scale.thresholds(self._options)
        return ordinal.OrdinalCounts(self._bounds(llm[row]), choice, times, thresholds), cells[row]

    def _patterns(self, cells: np.ndarray) -> tuple[ordinal.Patterns, np.ndarray]:
        """A row for each cell, sorted by LLM with its commonest patterns first, and that cell."""
        observed, llm = self.observations[cells], self.model.llm[cells]
        distinct, pattern = np.unique(np.column_stack([llm, observed]), axis=0, return_inverse=True)
        owner, amounts = distinct[:, 0].astype(int), distinct[:, 1:]
        entry_pattern, option = np.nonzero(amounts)
        source = owner[entry_pattern] * self._options + option
        pairs, pair = tally(source, amounts[entry_pattern, option], PROBABILITY_FLOOR)
        nodes = latent_scale.nodes(self._options)
        each = len(nodes.offset)
        entries = Tallies(
            (pairs.source[:, None] * each + np.arange(each)).ravel().astype(np.uint32),
            np.repeat(pairs.amount, each),
            pairs.first_long * each,
            pairs.first_given * each,
            pairs.log_floor,
        )
        order = np.lexsort((pattern, -np.bincount(pattern)[pattern], llm))
        patterns = ordinal.Patterns(
            self._bounds(llm[order]),
            pattern[order].astype(np.uint32),
            entries,
            entry_pattern.astype(np.uint32),
            pair,
            *cell_totals(amounts, owner),
            latent_scale.thresholds(self._options),
            latent_scale.borders(self._options),
            nodes,
            latent_scale.MIN_VARIANCE_SHARE,
        )
        return patterns, cells[order]

    @cached_property
    def _all_patterns(self) -> tuple[ordinal.Patterns, np.ndarray]:
        """The patterns of all cells, and each cell's own."""
        patterns, cell_of_row = self._patterns(np.arange(len(self.model.cells)))
        return patterns, patterns.pattern[np.argsort(cell_of_row)]


def _within_share(logit: Any) -> Any:
    """s², for NumPy and PyTensor alike."""
    floor = latent_scale.MIN_VARIANCE_SHARE
    return floor + (1 - 2 * floor) / (1 + np.exp(-logit))
