"""Using a spec in another study: exporting it, criticising it, and reading a posterior back."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from stability.decompose.moments import moment_components
from stability.decompose.shares import by_term
from stability.density.density import Density
from stability.density.grid import Grid
from stability.density.prediction import OFFSET, variances
from stability.errors import InputError, listing
from stability.export.bambi_model import build_bambi
from stability.posterior import model_criticism
from stability.posterior.predictive_checks import check_table
from stability.posterior.safeguard import safeguarded
from stability.posterior.shares import share_table
from stability.results.fit import Fit
from stability.sampling.draws import Posterior, posterior_group, summarise
from stability.spec.bind import bind
from stability.spec.bound_model import BoundModel
from stability.spec.spec import Spec, as_spec
from stability.study.study import Study

if TYPE_CHECKING:
    import pymc as pm

    from stability.export.pymc_model import Extension


def to_pymc(
    spec: Spec | str, study: Study, *, scale: str | None = None, extend: "Extension | None" = None
) -> "pm.Model":
    """The model that `fit` samples, as a PyMC model.

    Parameters
    ----------
    scale
        A label, as in `Fit.idata`. It is needed where the study has several blocks.
    extend
        Called inside the model with a table of all the grid's cells. What it returns is added to
        their predictor: an array (cell, option). On the score scale it may be (cell,), which moves
        answers along the scale; in the ordinal model it must be.
    """
    from stability.export.pymc_model import build_pymc  # PyMC takes seconds to import

    return build_pymc(_model(spec, study, scale)[1], extend)


def to_bambi(spec: Spec | str, study: Study, *, scale: str | None = None) -> Any:
    """The nearest Bambi model, for the arguments of `to_pymc`. A warning says how it differs."""
    built, differences = build_bambi(_model(spec, study, scale)[1])
    warnings.warn(f"The Bambi model differs from the spec. {' '.join(differences)}", stacklevel=2)
    return built


def decomposition_of(
    trace: xr.DataTree, spec: Spec | str, study: Study, *, scale: str | None = None, seed: int = 1
) -> pd.DataFrame:
    """The table of `Fit.decomposition`, from your own posterior.

    Parameters
    ----------
    trace
        What `pm.sample` returned for the model of `to_pymc`.
    spec, study, scale
        As they were given to `to_pymc`.
    """
    label, model = _model(spec, study, scale)
    sampled = trace["posterior"].to_dataset().transpose("chain", "draw", ...)
    density, rng = Density.of(model), np.random.default_rng(seed)
    family = density.family
    shapes = {effect.name: effect.shape for effect in family.effects}
    if wrong := [n for n, s in shapes.items() if n not in sampled or sampled[n].shape[2:] != s]:
        raise InputError(
            f"The posterior lacks {listing(wrong)}, or has it in another shape. "
            "Give the spec, study and scale that to_pymc was given."
        )
    tables = sampled[[name for name in (*shapes, OFFSET, *family.sd_names) if name in sampled]]
    grid = Grid(model, rng, whole=OFFSET in tables)
    posterior = Posterior(model, xr.DataTree.from_dict({"effects": tables}))
    summaries = [
        summarise(family, draw, variances(density, draw, grid, rng)[model.scale_number])
        for draw in posterior.draws()
    ]
    by_chain = {
        name: np.reshape([own[name] for own in summaries], (sampled.sizes["chain"], -1, *v.shape))
        for name, v in summaries[0].items()
    }
    posterior.idata["posterior"] = posterior_group(family, by_chain)
    guarded = next(safeguarded([posterior], seed, grid)).variances
    shares = share_table(guarded, by_term(model), moment_components(model))
    shares.insert(0, "scale", label)
    return shares


def prior_predictive(
    spec: Spec | str, study: Study, *, scale: str | None = None, draws: int = 400, seed: int = 1
) -> xr.DataTree:
    """Studies drawn from the priors alone, for the arguments of `to_pymc`.

    Returns
    -------
    DataTree
        `prior` has shares and SDs. `prior_predictive` and `observed_data` have the checks' values.
    """
    return model_criticism.prior_predictive(_model(spec, study, scale)[1], draws, seed)


def prior_checks(
    spec: Spec | str, study: Study, *, scale: str | None = None, draws: int = 400, seed: int = 1
) -> pd.DataFrame:
    """Predictive checks against studies drawn from the priors, for the arguments of `to_pymc`.

    Returns
    -------
    DataFrame
        statistic, group (the model), observed, the central 95% from lower to upper, and passed
    """
    tree = prior_predictive(spec, study, scale=scale, draws=draws, seed=seed)
    observed = tree["observed_data"].to_dataset().to_dataframe().set_index(["statistic", "group"])
    return check_table(observed["value"], tree["prior_predictive"]["value"].to_numpy()[0])


def compare_specs(fits: Mapping[str, Fit], *, scale: str | None = None) -> pd.DataFrame:
    """Rank fits of one study by how well they predict a cell that was left out (PSIS-LOO).

    Parameters
    ----------
    fits
        By a name of your choice.
    scale
        By default, the first.

    Returns
    -------
    DataFrame
        The table of `arviz.compare`.
    """
    first, *others = fits.values()
    if not all(_same_cells(first.study, other.study) for other in others):
        raise InputError("These fits are of different answers. Fit every spec to the same study.")
    if len({fit.posterior(scale).model.cells.name for fit in fits.values()}) > 1:
        raise InputError("These fits begin with different blocks. Name the one to compare: scale=.")
    return az.compare({name: fit.loo(scale) for name, fit in fits.items()})


def _same_cells(one: Study, other: Study) -> bool:
    return len(one.blocks) == len(other.blocks) and all(
        a.levels.equals(b.levels)
        and np.array_equal(a.frequencies, b.frequencies)
        and np.array_equal(a.counts, b.counts)
        and np.array_equal(a.numbers or (), b.numbers or ())
        for a, b in zip(one.blocks, other.blocks, strict=True)
    )


def _model(spec: Spec | str, study: Study, label: str | None) -> tuple[str, BoundModel]:
    spec = as_spec(spec)
    models = bind(spec, study).models
    if label is not None and label not in models:  # a scale that the spec leaves out by default
        models = bind(spec, study, "both").models
    if label is None and len(study.blocks) == 1:
        label = next(iter(models), None)
    if label not in models:
        raise InputError(
            f"Say which model of this study you mean: scale= one of {listing(models)}."
        )
    return label, models[label]
