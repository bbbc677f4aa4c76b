"""Migrating a fit of format version 1, whose model had neither sensitivities nor contrasts."""

from dataclasses import replace
from typing import Any

import xarray as xr

from stability.decompose.shares import by_term
from stability.posterior.safeguard import safeguarded, with_variances
from stability.sampling.draws import Posterior
from stability.spec.bound_model import BoundModel
from stability.spec.spec import load_spec
from stability.study.study import Study

_RAKINGS = 200


def spec_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """Its audit kept side experiments, and joined conditions for a single missing combination."""
    return stored | {"sensitivities": False, "contrasts": False, "literal_design": True}


def models(bound: dict[str, BoundModel], study: Study) -> dict[str, BoundModel]:
    """Long scales were fitted like short ones, and non-answers with `two-way` whatever the spec."""
    two_way = replace(load_spec("two-way"), literal_design=True)
    blocks = {cells.name: cells for cells in study.blocks}
    migrated = {}
    for label, model in bound.items():
        if model.of_numbers and not model.cells.options.continuous:
            category = replace(
                model, key=model.key._replace(scale="category"), cells=blocks[model.cells.name]
            )
            migrated[category.key.label] = category
            model = replace(model, spec=replace(model.spec, family="ordinal"))
        migrated[label] = replace(model, spec=two_way) if model.key.scale == "answered" else model
    return migrated


def labelled(effects: xr.Dataset, model: BoundModel) -> xr.Dataset:
    """The rows of a sparse table had their positions for labels."""
    sparse = {
        f"{term.name} combination": term.seen for term in model.terms if term.seen is not None
    }
    return effects.assign_coords(
        {name: seen for name, seen in sparse.items() if effects.sizes.get(name) == len(seen)}
    )


def widened(posterior: Posterior, seed: int) -> Posterior:
    """Draws whose spread allows for misfit, and whose shares have the means that were stored.

    Version 1 stretched its tables' intervals and left its draws alone. Here the corrected draws are
    mirrored about the stored means, and then raked until they have those means exactly.
    """
    guarded, counted = next(safeguarded([posterior], seed)), by_term(posterior.model).counted > 0
    stored, variances = posterior.variances, guarded.variances.copy()
    variances[::2] = (2 * stored.mean(axis=0) - variances[::2]).clip(min=0)
    totals = stored[:, counted].sum(axis=1, keepdims=True)
    wanted = (stored[:, counted] / totals).mean(axis=0)
    shares = variances[:, counted] + 1e-3 * stored[:, counted]  # Raking cannot move a zero.
    for _ in range(_RAKINGS):
        shares *= wanted / shares.mean(axis=0).clip(min=1e-300)
        shares /= shares.sum(axis=1, keepdims=True)
    variances[:, counted] = shares * totals
    return with_variances(guarded, variances)
