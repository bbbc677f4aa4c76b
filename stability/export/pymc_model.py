"""The same model from PyMC's own parts: for users to extend, and to test the kernel against."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pytensor.tensor import TensorLike, TensorVariable
from scipy.linalg import block_diag

from stability.density.grid import Grid
from stability.density.prediction import OFFSET
from stability.spec import ordinal_thresholds
from stability.spec.bound_model import PROBABILITY_FLOOR, BoundModel
from stability.spec.terms import Effect

# Given every cell of the grid, one row each, returns what to add to η: (cell, option) or (cell,).
type Extension = Callable[[pd.DataFrame], TensorLike]


def build_pymc(model: BoundModel, extend: Extension | None = None) -> pm.Model:
    coords = {d.name: list(d.levels) for effect in model.effects for d in effect.dimensions}
    with pm.Model(coords=coords | {"option": model.cells.options.labels}) as built:
        tables = {effect.name: _table(effect) for effect in model.effects}
        eta = pt.zeros((len(model.cells), model.width))
        for term, effect in zip(model.terms, model.effects, strict=False):
            rows = term.rows(list(model.design.positions))
            eta += tables[effect.name].reshape((model.width, -1)).T[rows]
        if extend:
            grid = Grid(model, whole=True)
            added = pt.as_tensor(extend(grid.places.levels())).reshape((-1, model.width))
            eta += pm.Deterministic(OFFSET, added.T).T[grid.at]
        own = {
            name: sum(
                (tables[deviation.name] for deviation in deviations),
                start=tables[mean.name][..., None] + pt.zeros(len(model.group_names)),
            )
            for name, (mean, *deviations) in model.per_model.items()
        }
        (_ordinal if model.ordinal else _multinomial)(model, eta, own)
    return built


def _table(effect: Effect) -> TensorVariable:
    """Non-centred. Nested and sparse tables are zero-sum in ways that ZeroSumNormal is not."""
    dims = [dimension.name for dimension in effect.dimensions]
    sd = pm.HalfNormal(effect.sd_name, effect.scale) if effect.pooled else effect.scale
    if dims and all(d.runs is not None and len(d.runs) == 2 for d in effect.dimensions):
        z = pm.ZeroSumNormal(f"{effect.name} z", dims=dims, n_zerosum_axes=len(dims))
    else:
        z = pm.Normal(f"{effect.name} z", shape=effect.free_shape)
        for axis, dimension in enumerate(effect.dimensions):
            if dimension.runs is None:
                continue
            if len(dimension.runs) == 2:
                z = ZeroSumTransform.extend_axis(z, axis)
            else:
                basis = block_diag(*map(_zero_sum_basis, np.diff(dimension.runs)))
                z = pt.moveaxis(pt.tensordot(z, basis, axes=[[axis], [0]]), -1, axis)
    return pm.Deterministic(effect.name, effect.mean + sd * z, dims=dims)


@cache
def _zero_sum_basis(size: int) -> np.ndarray:
    if size == 1:
        return np.zeros((0, 1))
    return ZeroSumTransform.extend_axis(pt.as_tensor(np.eye(size - 1)), 1).eval(mode="FAST_COMPILE")


def _multinomial(model: BoundModel, eta: TensorVariable, own: dict[str, TensorVariable]) -> None:
    cells, mu = model.cells, pt.special.softmax(eta, axis=-1)
    if not model.cell_effect:
        pm.Multinomial("counts", n=cells.sizes, p=mu, observed=cells.counts)
        return
    alpha = pt.exp(own["concentration"])[model.group, None] * mu
    sampled, given = np.flatnonzero(cells.sizes), np.flatnonzero(cells.sizes == 0)
    if len(sampled):
        pm.DirichletMultinomial(
            "counts", n=cells.sizes[sampled], a=alpha[sampled], observed=cells.counts[sampled]
        )
    if len(given):
        pm.Potential("probabilities", _censored_dirichlet(alpha[given], model.observations[given]))


def _ordinal(model: BoundModel, eta: TensorVariable, own: dict[str, TensorVariable]) -> None:
    cells, group, options = model.cells, model.group, len(model.cells.options)

    def place(line: ordinal_thresholds.Line) -> TensorVariable:
        points = pt.as_tensor(np.tile(line.offset, (len(model.group_names), 1)))
        return points + pt.exp(own["gap"]).T @ line.slope.T if "gap" in own else points

    thresholds = place(ordinal_thresholds.thresholds(options))
    if not model.cell_effect:
        chances = pt.exp(_log_intervals(thresholds[group] - eta))
        pm.Multinomial("counts", n=cells.sizes, p=chances, observed=cells.counts)
        return
    floor = ordinal_thresholds.MIN_VARIANCE_SHARE
    share = floor + (1 - 2 * floor) * pt.sigmoid(own["within"])
    between, within = pt.sqrt(1 - share)[:, None], pt.sqrt(share)[:, None, None]
    at_station = _log_intervals(
        (place(ordinal_thresholds.borders(options))[group] - eta) / between[group]
    )
    from_station = thresholds[:, None, :] - place(ordinal_thresholds.stations(options))[:, :, None]
    kappa = pt.exp(own["concentration"])[:, None, None] / within
    alpha = kappa * pt.exp(_log_intervals(from_station / within))
    sampled, given = np.flatnonzero(cells.sizes), np.flatnonzero(cells.sizes == 0)
    if len(sampled):
        repeats = pm.DirichletMultinomial.dist(cells.sizes[sampled, None], alpha[group[sampled]])
        evidence = pm.logp(repeats, cells.counts[sampled, None])
        pm.Potential("counts", pt.logsumexp(at_station[sampled] + evidence, axis=-1))
    if len(given):
        evidence = _censored_dirichlet(alpha[group[given]], model.observations[given, None])
        pm.Potential("probabilities", pt.logsumexp(at_station[given] + evidence, axis=-1))


def _log_intervals(cuts: TensorVariable) -> TensorVariable:
    """ln P(Logistic(0, 1) falls in each interval), for increasing cuts on the last axis."""
    logistic = pm.Logistic.dist()
    below, above = pm.logcdf(logistic, cuts), pm.logcdf(logistic, -cuts)
    inner = below[..., 1:] + above[..., :-1] + pt.log1mexp(cuts[..., :-1] - cuts[..., 1:])
    return pt.concatenate([below[..., :1], inner, above[..., -1:]], axis=-1)


def _censored_dirichlet(alpha: TensorVariable, log_p: np.ndarray) -> TensorVariable:
    """The Dirichlet's log density, with a probability at the floor read as at most the floor."""
    shape = alpha + (log_p <= np.log(PROBABILITY_FLOOR))
    return pt.gammaln(alpha.sum(axis=-1)) + ((shape - 1) * log_p - pt.gammaln(shape)).sum(axis=-1)
