"""Questions about a spec rather than about the answers, put through ArviZ."""

import warnings

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr

from stability.decompose.shares import anova_of
from stability.density.density import Density
from stability.density.grid import Grid, Places
from stability.density.prediction import Prediction
from stability.posterior.arviz_groups import add_log_likelihood
from stability.posterior.predictive_checks import Statistics
from stability.posterior.safeguard import with_variances
from stability.sampling.draws import Posterior, posterior_group, stacked, summarise
from stability.spec.bound_model import BoundModel

SENSITIVE = 0.05  # the threshold of Kallioinen et al. 2024, as in ArviZ


def prior_predictive(model: BoundModel, draws: int, seed: int) -> xr.DataTree:
    """The prior's shares and SDs, and the check statistics of studies drawn from it."""
    density, rng = Density.of(model), np.random.default_rng(seed)
    grid, no_cells = Grid(model, rng), np.zeros(0, int)
    statistics, cells, summaries, replicated = Statistics(model), Places.observed(model), [], []
    for _ in range(draws):
        draw = density.prior_draw(rng)
        p = Prediction(density, draw, grid.places, rng).given_answers(no_cells, no_cells)
        fitted = anova_of(model, p.reshape(-1, *grid.places.shape), model.scores, grid.nests)
        variances = grid.corrected(fitted.components()).clip(min=0)
        summary = summarise(density.family, draw, variances)
        summaries.append({name: value[None] for name, value in summary.items()})
        replicated.append(statistics(Prediction(density, draw, cells, rng).replicate()))
    observed = statistics.observed
    labels = {
        name: ("check", observed.index.get_level_values(name).to_numpy(str))
        for name in observed.index.names
    }
    return xr.DataTree.from_dict(
        {
            "prior": posterior_group(density.family, stacked([summaries])).drop_vars("log_prior"),
            "prior_predictive": xr.Dataset(
                {"value": (["chain", "draw", "check"], np.array([replicated]))}, labels
            ),
            "observed_data": xr.Dataset({"value": ("check", observed.to_numpy())}, labels),
        }
    )


def prior_sensitivity(posterior: Posterior) -> pd.DataFrame:
    """How far each share's posterior moves as the spec's priors are raised to a power near 1.

    It reads the model's own draws. The correction's randomness would hide their link to the priors.
    """
    posterior = with_variances(posterior, posterior.idata["posterior"]["uncorrected_variance"].data)
    share = posterior.idata["posterior"].to_dataset()["share"]
    varying = share["term"][share.std(["chain", "draw"]) > 1e-12].to_numpy()
    moved = pd.Series(0.0, share["term"].to_index(), name="sensitivity")
    if len(varying):
        # ArviZ 1.3 reads a deprecated attribute of xarray's.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            found = az.psense(posterior.idata, var_names=["share"], coords={"term": varying})
        moved[varying] = found["share"].to_numpy()
    return moved.reset_index().assign(sensitive=moved.to_numpy() > SENSITIVE)


def loo(posterior: Posterior) -> az.ELPDData:
    """Leave one cell out, by Pareto-smoothed importance sampling."""
    add_log_likelihood(posterior)
    pointwise = posterior.idata["log_likelihood"].to_dataset()
    tree = {"posterior": pointwise.sum("cell"), "log_likelihood": pointwise}
    return az.loo(xr.DataTree.from_dict(tree), pointwise=True)
