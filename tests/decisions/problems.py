"""Random planning problems that are small enough to search exhaustively."""

import numpy as np

from stability.decisions import design_search
from stability.decisions.g_study import Components


def shortfalls(seed, most):
    """How much dearer the cheapest design is than the best, and how much wider the most precise."""
    rng, shape = np.random.default_rng(seed), (1, *(2,) * len(most))
    lattice = rng.lognormal(0, 2, shape) * (rng.random(shape) < 0.8)
    lattice.flat[0] = 0
    error = Components(lattice, rng.lognormal(0, 2, 1)).absolute_error
    prices = rng.lognormal(3, 2, len(most)) * (rng.random(len(most)) < 0.6)

    def cost(designs):
        return designs.prod(axis=0) + prices @ (designs - 4).clip(min=0)

    ranges = np.column_stack([np.ones(len(most), int), most])
    every = np.indices(most).reshape(len(most), -1) + 1
    costs, errors = cost(every), error(every)
    limit, budget = (np.exp(rng.uniform(*np.log([v.min(), v.max()]))) for v in (errors, costs))
    cheap = design_search.cheapest(cost, error, limit, ranges)[:, None]
    precise = design_search.most_precise(cost, error, budget, ranges)[:, None]
    assert error(cheap)[0] <= limit and cost(precise)[0] <= budget
    return (
        cost(cheap)[0] / costs[errors <= limit].min() - 1,
        np.sqrt(error(precise)[0] / errors[costs <= budget].min()) - 1,
    )
