"""Cells whose distribution is a mixture of Dirichlets, as observed variables of a PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from stability.density.families.categorical import PROBABILITY_FLOOR, Categorical
from stability.density.kernels.drawing import draw_dirichlet


def observe_counts(family: Categorical, log_weights: Any, alpha: Any) -> None:
    """The cells with sampled answers. `alpha` is (cell, component, option)."""
    cells = family.model.cells

    def logp(value: Any, log_weights: Any, alpha: Any, sizes: Any) -> Any:
        components = pm.DirichletMultinomial.dist(sizes[:, None], alpha)
        return pt.logsumexp(log_weights + pm.logp(components, value[:, None]), axis=-1)

    def random(log_weights: Any, alpha: Any, sizes: Any, rng: Any, size: Any) -> np.ndarray:
        return rng.multinomial(sizes, _draw(log_weights, alpha, rng))

    if len(own := np.flatnonzero(cells.sizes)):
        pm.CustomDist(
            "counts", log_weights[own], alpha[own], cells.sizes[own], logp=logp, random=random,
            signature="(g),(g,k),()->(k)", dtype="int64", observed=cells.counts[own],
        )  # fmt: skip


def observe_probabilities(family: Categorical, log_weights: Any, alpha: Any) -> None:
    """The cells that are given as probabilities. One at the floor is left-censored."""

    def logp(value: Any, log_weights: Any, alpha: Any) -> Any:
        shape = alpha + (value[:, None] <= PROBABILITY_FLOOR * (1 + 1e-12))
        terms = (shape - 1) * pt.log(value[:, None]) - pt.gammaln(shape)
        return pt.logsumexp(log_weights + pt.gammaln(alpha.sum(-1)) + terms.sum(-1), axis=-1)

    def random(log_weights: Any, alpha: Any, rng: Any, size: Any) -> np.ndarray:
        return _draw(log_weights, alpha, rng).clip(min=PROBABILITY_FLOOR)

    if len(own := np.flatnonzero(family.model.cells.sizes == 0)):
        pm.CustomDist(
            "probabilities", log_weights[own], alpha[own], logp=logp, random=random,
            signature="(g),(g,k)->(k)", observed=np.exp(family.observations[own]),
        )  # fmt: skip


def _draw(log_weights: np.ndarray, alpha: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    component = np.argmax(log_weights + rng.gumbel(size=log_weights.shape), axis=-1)
    return draw_dirichlet(alpha[np.arange(len(alpha)), component].T.copy(), rng).T
