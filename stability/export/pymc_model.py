"""The same model from PyMC's own parts: for users to extend, and to test the kernel against."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pytensor.tensor import TensorLike, TensorVariable

from stability.density.families import family_of
from stability.density.families.family import Family
from stability.density.grid import Grid
from stability.density.prediction import OFFSET
from stability.errors import InputError
from stability.spec.bound_model import BoundModel
from stability.spec.effects import Effect

# Given every cell of the grid, one row each, returns what to add to η: (cell, option) or (cell,).
type Extension = Callable[[pd.DataFrame], TensorLike]


def build_pymc(model: BoundModel, extend: Extension | None = None) -> pm.Model:
    family, positions = family_of(model), list(model.design.positions)
    coords = {d.name: list(d.levels) for effect in family.effects for d in effect.dimensions}
    with pm.Model(coords=coords | {"option": model.cells.options.labels}) as built:
        tables = {effect.name: _table(effect) for effect in family.effects[len(model.terms) :]}
        by_term = family.sensitivities(tables) if model.scaled_terms else None
        sensitivity = {term: by_term[row] for row, term in enumerate(model.scaled_terms)}  # type: ignore[index]
        eta = pt.zeros((len(model.cells), family.width))
        for term, effect in zip(model.terms, family.effects, strict=False):
            factor = 1
            if term.sensitive_to:
                rows = np.arange(np.prod(term.shape)) if term.seen is None else term.seen
                llm = np.unravel_index(rows, term.shape)[0]
                of_rows = llm.reshape(effect.shape[len(family.option_dimensions) :])
                factor = sensitivity[term.sensitive_to][of_rows]
            values = _table(effect, factor).reshape((family.width, -1)).T[term.rows(positions)]
            if llms := term.scaled_by:
                values *= sensitivity[term][llms.level_at[positions[llms.axis]], None]
            eta += values
        if extend:
            grid = Grid(model, whole=True)
            eta += pm.Deterministic(OFFSET, _offset(family, grid, extend).T).T[grid.at]
        family.observe_in_pymc(eta, {n: family.of_llms(tables, n) for n in family.llm_effects})
    return built


def _table(effect: Effect, factor: TensorLike = 1) -> TensorVariable:
    """Non-centred. Nested, sparse and ordered tables have constraints that ZeroSumNormal lacks."""
    dims = [dimension.name for dimension in effect.dimensions]
    sds = [
        pm.HalfNormal(c.sd_name, c.scale) if effect.pooled else c.scale for c in effect.contrasts
    ]
    if dims and all(d.runs is not None and len(d.runs) == 2 for d in effect.dimensions):
        table = sds[0] * pm.ZeroSumNormal(f"{effect.name} z", dims=dims, n_zerosum_axes=len(dims))
    else:
        z = pm.Normal(f"{effect.name} z", shape=effect.free_shape)
        scaled = (sd * z[own.among] for sd, own in zip(sds, effect.contrasts, strict=True))
        table = pt.concatenate(list(scaled)) if len(sds) > 1 else sds[0] * z
        for axis, dimension in enumerate(effect.dimensions):
            if dimension.runs is not None and len(dimension.runs) == 2:
                table = ZeroSumTransform.extend_axis(table, axis)
            elif len(dimension.free) < len(dimension):
                table = pt.moveaxis(pt.tensordot(table, dimension.basis, [[axis], [1]]), -1, axis)
    return pm.Deterministic(effect.name, effect.mean + factor * table, dims=dims)


def _offset(family: Family, grid: Grid, extend: Extension) -> TensorVariable:
    """(cell, width). On the score scale, one value for each cell moves it along the options."""
    cells, scores = grid.places.levels(), family.model.scores
    added = pt.as_tensor(extend(cells))
    shape = tuple(map(int, added.shape.eval(mode="FAST_COMPILE")))
    if shape == (len(cells), family.width):
        return added
    if shape == (len(cells),) and family.width == 1:
        return added[:, None]
    if shape == (len(cells),) and scores is not None:
        return added[:, None] * (scores - scores.mean())
    wanted = (len(cells),) if family.width == 1 else (len(cells), family.width)
    raise InputError(
        f"extend returned the shape {shape}, but this model needs {wanted}: a value for each cell"
        + ("." if family.width == 1 else " and option.")
    )
