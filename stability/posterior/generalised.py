"""Shares over new levels of the sampled facets."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stability.decompose.random_effects import generalised, noise_error, sampled_factors
from stability.decompose.shares import by_term, embedded
from stability.density.grid import Grid
from stability.metrics.intervals import summary
from stability.posterior.cell_draws import DrawnCells
from stability.sampling.draws import Posterior
from stability.study.names import IDEA

_NOISE_DRAWS = 8


def generalised_shares(posterior: Posterior, roles: Collection[str], seed: int) -> pd.DataFrame:
    """Shares in the populations of the facets with these roles. `sampled` names those."""
    model, rng = posterior.model, np.random.default_rng(seed)
    grid, grouping, sampled = Grid(model, rng), by_term(model), sampled_factors(model.design, roles)
    outermost = {factor.axis: grid.nests[factor.axis][factor.depth - 1] for factor in sampled}
    drawn = (
        DrawnCells(posterior.density, draw, (seed, number), grid)
        for number, draw in enumerate(posterior.draws(_NOISE_DRAWS))
    )
    noises = (embedded(model, own.distributions, model.scores)[1] for own in drawn)
    draws = generalised(
        posterior.variances,
        model.design,
        sampled,
        rng,
        noise_error=float(np.mean([noise_error(noise, outermost) for noise in noises])),
        own_options=None if model.cells.options.shared else model.design.factor_of(IDEA),
    )
    names = ", ".join(factor.name for factor in model.design.factors if factor in sampled)
    return summary(grouping.shares(draws), term=grouping.names).assign(sampled=names)
