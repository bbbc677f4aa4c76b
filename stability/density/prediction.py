"""Answers drawn from known distributions.

What draws of the parameters say about cells.

Arrays are (option, place). For several draws at once, the places are repeated for each in turn.
"""

import math
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from stability.decompose import anova
from stability.density.density import Density, Draw
from stability.density.grid import Grid, Places
from stability.density.kernels import cumulative_link, ordinal
from stability.density.kernels.dirichlet import add_counts, draw_dirichlet
from stability.density.kernels.multinomial import softmax
from stability.spec import ordinal_thresholds as latent
from stability.spec.bound_model import BoundModel

OFFSET = "offset"  # in a draw: what a user's extension of the model adds to η, over the whole grid


def draw_axes(model: BoundModel, draw: Draw) -> tuple[int, ...]:
    """() for one draw, and (n,) for n at once."""
    first = model.effects[0]
    return draw[first.name].shape[: draw[first.name].ndim - len(first.shape)]


def per_model(model: BoundModel, draw: Draw, name: str) -> np.ndarray:
    """A per-model parameter on its unconstrained scale, with the models last."""
    groups = len(model.group_names)
    if name not in model.per_model:
        return np.zeros((*draw_axes(model, draw), 0, groups))
    mean, *deviation = (draw[effect.name] for effect in model.per_model[name])
    return sum(deviation, start=np.asarray(mean)[..., None] + np.zeros(groups))


def latent_scales(model: BoundModel, draw: Draw) -> np.ndarray:
    """Each model's logistic scale between cells, and then within them."""
    within = per_model(model, draw, "within")
    return ordinal.all_scales(within.ravel(), latent.MIN_VARIANCE_SHARE).reshape(2, *within.shape)


def concentration(model: BoundModel, draw: Draw) -> np.ndarray:
    """Each model's κ."""
    parameter = per_model(model, draw, "concentration")
    if not model.ordinal:
        return np.exp(parameter)
    within = per_model(model, draw, "within").ravel()
    kappa = ordinal.concentrations(parameter.ravel(), within, latent.MIN_VARIANCE_SHARE)
    return kappa.reshape(parameter.shape)


@dataclass(frozen=True, eq=False)
class Prediction:
    density: Density
    draw: Draw
    places: Places
    rng: np.random.Generator

    @property
    def model(self) -> BoundModel:
        return self.density.model

    @cached_property
    def count(self) -> int:
        """Of draws."""
        return math.prod(draw_axes(self.model, self.draw))

    @cached_property
    def eta(self) -> np.ndarray:
        model, axes = self.model, len(self.places.shape)
        addends = [np.zeros((model.width, self.count, *(1,) * axes))]
        for term, effect, rows in zip(
            model.terms, model.effects, self.places.term_rows, strict=False
        ):
            table = self.draw[effect.name].reshape(self.count, model.width, -1).swapaxes(0, 1)
            values = table.take(rows.reshape(rows.shape or (1,) * axes), axis=2)
            if term.seen is not None and (unseen := rows < 0).any():
                combination = term.combination(self.places.positions)[unseen]
                sd = self.draw[effect.sd_name].reshape(-1, 1)
                values[:, :, unseen] = self._new_effects(combination) * sd
            addends.append(values)
        shape = (model.width, self.count, *self.places.shape)
        eta = np.broadcast_to(_sum_by_margins(addends), shape).reshape(model.width, -1)
        return np.ascontiguousarray(eta + self.draw.get(OFFSET, 0))

    def mean(self) -> np.ndarray:
        """μ: the answer distribution averaged over the cell's own effect."""
        if self.model.ordinal:
            return self._in_place_order(cumulative_link.averaged(*self._latent_line))
        mu = self.eta.copy()
        softmax(mu)
        return mu

    def fresh(self) -> np.ndarray:
        """Each cell's distribution with a new effect of its own, whatever it answered."""
        if not self.model.cell_effect:
            return self.mean()
        return draw_dirichlet(self._alpha(), self.rng)

    def given_answers(self, at: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """What is decomposed: p_c, or μ_c without repeats. Places `at` are the observed `cells`."""
        observed, options = self.model.cells, len(self.model.cells.options)
        if not self.model.separates_noise:
            return self.mean()
        if observed.deterministic and not self.model.cell_effect:
            distributions = np.eye(options)[:, self._choose(self.mean())]
        else:
            alpha = self._alpha(at, cells)
            in_place = alpha.reshape(options, self.count, -1, copy=False)
            add_counts(in_place, at, observed.counts, cells)
            distributions = draw_dirichlet(alpha, self.rng)
        exact = observed.exact[cells]
        by_draw = distributions.reshape(options, self.count, -1)
        by_draw[:, :, at[exact]] = observed.frequencies[cells[exact]].T[:, None]
        return by_draw.reshape(options, -1)

    def _alpha(self, at: np.ndarray | None = None, cells: np.ndarray | None = None) -> np.ndarray:
        by_group = concentration(self.model, self.draw).reshape(self.count, -1)
        means = self._drawn_means(by_group, at, cells) if self.model.ordinal else self.mean()
        means *= by_group[:, self.places.group].ravel()
        return means

    def _drawn_means(
        self, kappa: np.ndarray, at: np.ndarray | None, cells: np.ndarray | None
    ) -> np.ndarray:
        """The mean of a station that is drawn for each place, given any answers there."""
        *_, means = self._latent_line
        # The first pattern stands for a cell without answers, which favours no station.
        pattern = np.zeros((self.count, len(self.places.group)), int)
        evidence = [np.ones((1, means.shape[2]))]
        if at is not None:
            patterns, of_cell = self.density.patterns
            for own in zip(np.split(means, self.count), kappa, strict=True):
                evidence.append(ordinal.pattern_evidence(*own, patterns)[0])
            pattern[:, at] = 1 + of_cell[cells] + len(evidence[1]) * np.arange(self.count)[:, None]
        in_order, uniform = pattern[:, self._order].ravel(), self.rng.random(pattern.size)
        return self._in_place_order(
            cumulative_link.drawn(*self._latent_line, np.vstack(evidence), in_order, uniform)
        )

    @cached_property
    def _order(self) -> np.ndarray:
        """The places, model by model."""
        return np.concatenate(self.places.members)

    def _in_place_order(self, values: np.ndarray) -> np.ndarray:
        by_draw = values.reshape(len(values), self.count, -1)
        placed = np.empty_like(by_draw)
        placed[:, :, self._order] = by_draw
        return placed.reshape(values.shape)

    @cached_property
    def _latent_line(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Locations, bounds, cuts and means for `stations`. A group is one model in one draw."""
        model, options = self.model, len(self.model.cells.options)
        sizes = np.tile([len(own) for own in self.places.members], self.count)
        log_gaps = np.moveaxis(per_model(model, self.draw, "gap"), -2, 0)
        log_gaps = log_gaps.reshape(options - 2, len(sizes)).copy()
        if model.cell_effect:
            patterns, within = self.density.patterns[0], per_model(model, self.draw, "within")
            line, scale = patterns.borders, latent_scales(model, self.draw)[0].ravel()
            means = ordinal.station_means(log_gaps, within.ravel(), patterns)[0]
        else:
            line, scale = latent.thresholds(options), np.ones(len(sizes))
            means = np.tile(np.eye(options), (len(sizes), 1, 1))
        location = self.eta.reshape(self.count, -1)[:, self._order].ravel() / scale.repeat(sizes)
        cuts = ordinal.place_each(line, log_gaps, scale)
        return location, np.append(0, sizes.cumsum()), cuts, means

    def _choose(self, weights: np.ndarray) -> np.ndarray:
        """A row for each column, in proportion to the weights."""
        cumulative = weights.cumsum(axis=0)
        return (cumulative < self.rng.random(weights.shape[1]) * cumulative[-1]).sum(axis=0)

    def _new_effects(self, combination: np.ndarray) -> np.ndarray:
        """Standard effects from the prior, for combinations that a sparse design never had."""
        distinct, which = np.unique(combination, return_inverse=True)
        effects = self.rng.standard_normal((self.model.width, self.count, len(distinct)))
        return (effects if self.model.ordinal else effects - effects.mean(axis=0))[:, :, which]


def _sum_by_margins(addends: list[np.ndarray]) -> np.ndarray:
    """Those that lack a long axis are added up first, so that few sums are as large as the grid."""
    shape = np.broadcast_shapes(*(addend.shape for addend in addends))
    longest_first = sorted(range(len(shape)), key=lambda axis: -shape[axis])
    margins: dict[int | None, np.ndarray] = {}
    for addend in addends:
        lacking = next((axis for axis in longest_first if addend.shape[axis] < shape[axis]), None)
        margins[lacking] = margins[lacking] + addend if lacking in margins else addend
    return reduce(np.add, margins.values())


def embedded(
    density: Density, draw: Draw, grid: Grid, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean (coordinate, *draws, *grid) and noise, on the model's scale."""
    distributions = Prediction(density, draw, grid.places, rng).given_answers(grid.at, grid.cells)
    shape = (-1, *draw_axes(density.model, draw), *grid.places.shape)
    return anova.embed(distributions.reshape(shape), density.model.scores)


def variances(density: Density, draw: Draw, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """The flattened lattice of each draw. A partial grid is drawn anew at each call."""
    grid = grid if grid.whole else Grid(density.model, rng)
    return grid.corrected(anova.components(*embedded(density, draw, grid, rng), grid.nests))


_FEW = 12  # up to here, drawing each answer is quicker than NumPy's chain of binomials


def draw_counts(sizes: np.ndarray, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Multinomial counts (option, cell) of `sizes` answers to each column of `p`."""
    if (most := sizes.max()) > _FEW:
        return rng.multinomial(sizes, p.T).T
    thresholds = p[:-1].copy()
    for option in range(1, len(thresholds)):
        thresholds[option] += thresholds[option - 1]
    at_most = np.zeros((len(p) + 1, len(sizes)), np.uint8)
    at_most[-1], fewest = sizes, sizes.min()
    for repeat in range(most):
        uniform = rng.random(len(sizes))
        if repeat >= fewest:
            uniform[sizes <= repeat] = np.inf
        at_most[1:-1] += (uniform < thresholds).view(np.uint8)
    return at_most[1:] - at_most[:-1]
