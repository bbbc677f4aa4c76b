"""Variance components of a score: a weighted sum of items, in each of several conditions.

Arrays are (item, condition). Each method of `Score` gives one posterior draw of all components.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammainc, gammaincinv, hyp1f1

from stability.decompose import anova
from stability.decompose.shares import HIGHER_ORDER, Grouping, components_of, name_of, named_sums
from stability.study.design.cells import Cells
from stability.study.design.factors import Design

_ODDS_OF_NO_EFFECT = 0.2


def signal_fractions(
    observed: np.ndarray, freedom: np.ndarray, error: float, rng: np.random.Generator
) -> np.ndarray:
    """One posterior draw of 1 - B for each component, when noise adds `error` for each df.

    A component's effects are normal about zero, and are shrunk by a factor B whose prior is
    uniform (Daniels 1999), but for a chance that there is no effect at all. Otherwise, with d
    degrees of freedom and x = observed / error, B ~ Gamma(d / 2 + 1, rate x / 2), below 1.
    """
    if error <= 0:
        return np.ones(len(observed))
    x = np.maximum(observed / error, 1e-12)
    shape, uniform = freedom / 2 + 1, rng.random(len(x))
    mass = gammainc(shape, x / 2)
    # Where x is far below d the mass underflows, and the density is B^(shape - 1).
    shrinkage = np.where(
        mass > 0, gammaincinv(shape, uniform * mass) / (x / 2), uniform ** (1 / shape)
    )
    # The Bayes factor of B = 1 against the uniform prior is the density of B at 1.
    odds = _ODDS_OF_NO_EFFECT * shape / hyp1f1(1, shape + 1, np.minimum(x / 2, 20 * shape + 50))
    return (1 - shrinkage).clip(0, 1) * (rng.random(len(x)) > odds / (1 + odds))


def within_variances(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's unbiased variance, from two or more answers, and that estimate's own variance.

    The latter is the jackknife's. Two answers allow none, and get an upper bound.
    """
    n, second, fourth = cells.sizes, cells.variances, cells.central_moments(4)
    variance = second * n / (n - 1)
    jackknife = n**2 * (fourth - second**2) / ((n - 1) * np.maximum(n - 2, 1) ** 2)
    return variance, np.where(n > 2, jackknife.clip(min=0), variance**2)


@dataclass(frozen=True, eq=False)
class Score:
    items: np.ndarray  # the rows that count
    weights: np.ndarray  # of those
    own: np.ndarray  # the rows of the subscale, without those that it is merely centred on
    design: Design  # of the conditions in which the items were asked
    conditions: np.ndarray  # each one's column, laid out on that design's grid

    def with_repeats(
        self, means: np.ndarray, variances: Sequence[np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Noise is the variance of the score of one pass, in which each item is asked afresh.

        `variances` are those of one answer, and of the `means`.
        """
        of_one_pass, of_the_means = (self._weighted(v, self.weights**2) for v in variances)
        return np.append(of_one_pass.mean(), self._effects(means, of_the_means, rng))

    def without_repeats(self, answers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Items stand in for repeats. The residual is their interaction with all facets at once."""
        own = answers[self.own][:, self.conditions]
        nests = [*anova.crossed([len(own)]), *self._nests]
        squares = anova.components(own[None], np.zeros(own.shape), nests).flat[-1] * own.size
        of_an_item = squares / rng.chisquare((len(own) - 1) * self._freedom[-1])
        residual = of_an_item * (self.weights @ self.weights)
        return np.append(
            residual, self._effects(answers, np.full(self.conditions.shape, residual), rng)
        )

    def grouping(self, left_over: str) -> Grouping:
        """Main effects, two-way interactions, the higher ones, and then what is `left_over`."""
        components = components_of(self.design)
        names = [[name_of(c) if len(c) <= 2 else HIGHER_ORDER] for c in components[1:]]
        return named_sums(self.design, components, [[left_over], *names])

    def _effects(
        self, means: np.ndarray, error: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Every component but the noise, from scores whose error variances are `error`.

        Given its fraction f, a component's effects are drawn as f · observed + √f · new errors.
        Those have each condition's own variance, since one LLM can be far noisier than another.
        """
        scores, new = self._weighted(means, self.weights), rng.normal(0, np.sqrt(error))
        tables = np.array([scores, new, scores + new])
        lattices = anova.components(tables[None], np.zeros(tables.shape), self._nests)
        observed, of_errors, of_sum = lattices.reshape(3, -1)[:, 1:]
        # Unequal errors leave fewer degrees of freedom (Satterthwaite 1946).
        even = error.mean() ** 2 / (error**2).mean() if error.any() else 1
        f = signal_fractions(
            even * observed, even * self._freedom[1:], error.mean() / error.size, rng
        )
        crossed = of_sum - observed - of_errors
        return (f**2 * observed + f**1.5 * crossed + f * of_errors).clip(min=0)

    def _weighted(self, table: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.einsum("i,ic->c", weights, table[self.items])[self.conditions]

    @cached_property
    def _nests(self) -> list[anova.Nest]:
        return anova.nests_of(self.design)

    @cached_property
    def _freedom(self) -> np.ndarray:
        return anova.freedom(self._nests).ravel()
