"""The groups that ArviZ's predictive checks and LOO read, added when first wanted."""

import numpy as np
import xarray as xr

from stability.density.grid import Places
from stability.density.prediction import Prediction, draw_counts
from stability.sampling.draws import Posterior

_MOST_ANSWERS, _PREDICTIVE_DRAWS = 20_000, 200
_UNASKED_VALUES, _MOST_VALUES = 4_000_000, 120_000_000  # of the log likelihood, over its draws


def with_arviz_groups(posterior: Posterior, seed: int) -> xr.DataTree:
    """A large study has the answers of a random part of its cells, and no log likelihood yet."""
    if "observed_data" not in posterior.idata:
        _add_predictive(posterior, np.random.default_rng(seed))
    if len(posterior.model.cells) * posterior.kept_draws <= _UNASKED_VALUES:
        add_log_likelihood(posterior)
    return posterior.idata


def add_log_likelihood(posterior: Posterior) -> None:
    """Of each cell, with its own effect integrated out."""
    if "log_likelihood" not in posterior.idata:
        draws = posterior.draws(_MOST_VALUES // len(posterior.model.cells))
        values = np.array([posterior.density.cell_log_likelihood(draw) for draw in draws])
        posterior.idata["log_likelihood"] = _by_chain(posterior, values, "cell")


def _add_predictive(posterior: Posterior, rng: np.random.Generator) -> None:
    """An answer is the position of its option, from 0. A cell of probabilities gives one answer."""
    model, cells = posterior.model, posterior.model.cells
    order = rng.permutation(len(cells))
    count = np.searchsorted(cells.sizes.clip(min=1)[order].cumsum(), _MOST_ANSWERS, "right")
    chosen = np.sort(order[: max(count, 1)])
    sizes, places = cells.sizes[chosen], Places(model, list(model.design.positions[:, chosen]))
    observed = np.where(sizes > 0, cells.counts[chosen].T, 0)
    observed[:, sizes == 0] = rng.multinomial(1, cells.frequencies[chosen[sizes == 0]]).T
    options = np.tile(np.arange(len(cells.options), dtype=np.int16), len(chosen))
    replicated = [
        draw_counts(
            sizes.clip(min=1), Prediction(posterior.density, draw, places, rng).fresh(), rng
        )
        for draw in posterior.draws(_PREDICTIVE_DRAWS)
    ]
    first, *others = (options.repeat(counts.T.ravel()) for counts in (observed, *replicated))
    labels = {"cell": ("reply", chosen.repeat(sizes.clip(min=1)))}
    posterior.idata["observed_data"] = xr.Dataset({"answer": ("reply", first)}, labels)
    predictive = _by_chain(posterior, np.array(others), "reply")
    posterior.idata["posterior_predictive"] = predictive.assign_coords(labels)


def _by_chain(posterior: Posterior, values: np.ndarray, dimension: str) -> xr.Dataset:
    values = values.reshape(posterior.idata["effects"].sizes["chain"], -1, values.shape[1])
    found = xr.Dataset({"answer": (["chain", "draw", dimension], values)})
    return found.assign_coords({name: range(size) for name, size in found.sizes.items()})
