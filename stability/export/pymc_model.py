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

from stability.density.families import family_of
from stability.density.grid import Grid
from stability.density.prediction import OFFSET
from stability.spec.bound_model import BoundModel
from stability.spec.terms import Effect

# Given every cell of the grid, one row each, returns what to add to η: (cell, option) or (cell,).
type Extension = Callable[[pd.DataFrame], TensorLike]


def build_pymc(model: BoundModel, extend: Extension | None = None) -> pm.Model:
    family = family_of(model)
    coords = {d.name: list(d.levels) for effect in family.effects for d in effect.dimensions}
    with pm.Model(coords=coords | {"option": model.cells.options.labels}) as built:
        tables = {effect.name: _table(effect) for effect in family.effects}
        eta = pt.zeros((len(model.cells), family.width))
        for term, effect in zip(model.terms, family.effects, strict=False):
            rows = term.rows(list(model.design.positions))
            eta += tables[effect.name].reshape((family.width, -1)).T[rows]
        if extend:
            grid = Grid(model, whole=True)
            added = pt.as_tensor(extend(grid.places.levels())).reshape((-1, family.width))
            eta += pm.Deterministic(OFFSET, added.T).T[grid.at]
        family.observe_in_pymc(eta, {n: family.of_llms(tables, n) for n in family.llm_effects})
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
