"""The groups that ArviZ's predictive checks and LOO read, added when first wanted."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from stability.density.families.categorical import draw_counts
from stability.density.grid import Places
from stability.density.prediction import Prediction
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
    model, cells = posterior.model, posterior.model.cells
    order, replies = (
        rng.permutation(len(cells)),
        cells.sizes.clip(1, 1 if model.of_numbers else None),
    )
    chosen = np.sort(
        order[: max(np.searchsorted(replies[order].cumsum(), _MOST_ANSWERS, "right"), 1)]
    )
    places = Places(model, list(model.design.positions[:, chosen]))
    fresh = (
        Prediction(posterior.density, draw, places, rng).fresh()
        for draw in posterior.draws(_PREDICTIVE_DRAWS)
    )
    as_answers = _cell_means if model.of_numbers else _option_positions
    first, *others = as_answers(posterior, chosen, fresh, rng)
    labels = {"cell": ("reply", chosen.repeat(replies[chosen]))}
    posterior.idata["observed_data"] = xr.Dataset({"answer": ("reply", first)}, labels)
    predictive = _by_chain(posterior, np.array(others), "reply")
    posterior.idata["posterior_predictive"] = predictive.assign_coords(labels)


def _cell_means(
    posterior: Posterior, chosen: np.ndarray, fresh: Iterable[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """Observed, and then replicated. For numbers, the model describes each cell's mean answer."""
    family, cells = posterior.density.family, posterior.model.cells
    return [cells.means[chosen], *(family.sampled(p, cells.sizes[chosen], rng)[0] for p in fresh)]


def _option_positions(
    posterior: Posterior, chosen: np.ndarray, fresh: Iterable[np.ndarray], rng: np.random.Generator
) -> list[np.ndarray]:
    """An answer is the position of its option, from 0. A cell of probabilities gives one answer."""
    cells = posterior.model.cells
    sizes = cells.sizes[chosen]
    observed = np.where(sizes > 0, cells.counts[chosen].T, 0)
    observed[:, sizes == 0] = rng.multinomial(1, cells.frequencies[chosen[sizes == 0]]).T
    options = np.tile(np.arange(len(cells.options), dtype=np.int16), len(chosen))
    replicated = (draw_counts(sizes.clip(min=1), p, rng) for p in fresh)
    return [options.repeat(counts.T.ravel()) for counts in (observed, *replicated)]


def _by_chain(posterior: Posterior, values: np.ndarray, dimension: str) -> xr.Dataset:
    values = values.reshape(posterior.idata["effects"].sizes["chain"], -1, values.shape[1])
    found = xr.Dataset({"answer": (["chain", "draw", dimension], values)})
    return found.assign_coords({name: range(size) for name, size in found.sizes.items()})
