"""What the likelihoods of options share: counts, and a Dirichlet for each cell's own effect."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import gammaln

from stability.density.families.family import Draw, Family, Observed
from stability.density.kernels.dirichlet import Tallies, tally
from stability.density.kernels.drawing import add_counts, draw_dirichlet, draw_uniform

if TYPE_CHECKING:
    from stability.density.prediction import Prediction

# A given probability below this is read as "at most this", as stated zeros and top-k logprobs are.
PROBABILITY_FLOOR = 1e-4

_FEW = 12  # up to here, drawing each answer is quicker than NumPy's chain of binomials


class Categorical(Family):
    """A cell's distribution is described by the probability of each option."""

    cell_parameter = ("concentration", -1)

    @cached_property
    def answers(self) -> np.ndarray:
        return np.ascontiguousarray(self.model.cells.frequencies.T)

    @cached_property
    def log_constants(self) -> np.ndarray:
        cells = self.model.cells
        return gammaln(cells.sizes + 1) - gammaln(cells.counts + 1).sum(axis=1)

    @cached_property
    def observations(self) -> np.ndarray:
        """Each cell's counts or, where it has none, the logs of its floored probabilities."""
        cells = self.model.cells
        censored = cells.frequencies <= PROBABILITY_FLOOR
        uncensored = np.where(censored, 0, cells.frequencies)
        rest = uncensored * (1 - PROBABILITY_FLOOR * censored.sum(axis=1, keepdims=True))
        floored = np.maximum(rest / uncensored.sum(axis=1, keepdims=True), PROBABILITY_FLOOR)
        return np.where(cells.sizes[:, None] > 0, cells.counts, np.log(floored))

    def summaries(self, draw: Draw) -> dict[str, np.ndarray]:
        if not self.model.cell_effect:
            return {}
        return {"concentration": np.exp(self.of_llms(draw, "concentration"))}

    @abstractmethod
    def dirichlet_mean(self, at: "Prediction", observed: Observed | None) -> np.ndarray:
        """The mean of each cell's Dirichlet, with any latent variable drawn given the answers."""

    def fresh(self, at: "Prediction") -> np.ndarray:
        return draw_dirichlet(self._alpha(at), at.rng) if self.model.cell_effect else self.mean(at)

    def given_answers(self, at: "Prediction", observed: Observed) -> np.ndarray:
        cells, options = self.model.cells, len(self.model.cells.options)
        if cells.deterministic and not self.model.cell_effect:
            chances = self.mean(at)
            distributions = self.answers_from(chances, np.ones(chances.shape[1], int), at.rng)
        else:
            alpha = self._alpha(at, observed)
            in_place = alpha.reshape(options, at.count, -1, copy=False)
            add_counts(in_place, observed.at, cells.counts, observed.cells)
            distributions = draw_dirichlet(alpha, at.rng)
        exact = cells.exact[observed.cells]
        by_draw = distributions.reshape(options, at.count, -1)
        by_draw[:, :, observed.at[exact]] = self.answers[:, None, observed.cells[exact]]
        return by_draw.reshape(options, -1)

    def answers_from(
        self, distributions: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return draw_counts(sizes, distributions, rng) / sizes

    def study_again(self, at: "Prediction", means: np.ndarray, observed: Observed) -> np.ndarray:
        fresh, sizes = (
            self.fresh(at) if self.model.cell_effect else means,
            np.ones(means.shape[1], int),
        )
        sizes[observed.at] = self.model.cells.sizes[observed.cells]
        return self.sampled(fresh, sizes, at.rng)

    def _alpha(self, at: "Prediction", observed: Observed | None = None) -> np.ndarray:
        """The parameters of each cell's Dirichlet, before its counts are added."""
        alpha = self.dirichlet_mean(at, observed)
        alpha *= self.summaries(at.draw)["concentration"][..., at.places.llm].ravel()
        return alpha


def cell_totals(observed: np.ndarray, llm: np.ndarray) -> tuple[Tallies, np.ndarray]:
    """A cell's total is its number of answers or, for probabilities, ln 1."""
    return tally(llm, observed.sum(axis=1).clip(min=0), PROBABILITY_FLOOR)


def draw_counts(sizes: np.ndarray, p: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Multinomial counts (option, cell) of `sizes` answers to each column of `p`."""
    if (most := sizes.max(initial=0)) > _FEW:
        return rng.multinomial(sizes, p.T).T
    thresholds = p[:-1].copy()
    for option in range(1, len(thresholds)):
        thresholds[option] += thresholds[option - 1]
    at_most = np.zeros((len(p) + 1, len(sizes)), np.uint8)
    at_most[-1], fewest = sizes, sizes.min(initial=most)
    for repeat in range(most):
        uniform = draw_uniform(len(sizes), rng)
        if repeat >= fewest:
            uniform[sizes <= repeat] = np.inf
        at_most[1:-1] += (uniform < thresholds).view(np.uint8)
    return at_most[1:] - at_most[:-1]
