"""A fitted scale: its draws as an ArviZ DataTree, and the verdict on their convergence."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property

import numpy as np
import xarray as xr

from stability.decompose.shares import by_term, components_of, name_of
from stability.density.density import Density
from stability.density.families.family import Draw, Family
from stability.spec.bound_model import BoundModel

TARGET_ESS = 400
MAX_RHAT_OF_SHARES = 1.01
MAX_RHAT = 1.05
MAX_DIVERGENT_FRACTION = 0.01

_DIMENSIONS = {
    "share": ["term"],
    "variance": ["component"],
    "log_prior": [],
    "sd": ["effect"],
    "concentration": ["model"],
    "within_scale": ["model"],
    "gap": ["gap number", "model"],
}


@dataclass(frozen=True)
class Diagnostics:
    """The verdict on one scale's convergence, and the figures that it rests on."""

    converged: bool
    min_ess: float  # bulk, over every SD, concentration, scale and share
    max_rhat: float
    divergences: int
    sampling_seconds: float  # with pilot and warm-up
    draws: int  # per chain
    chains: int


@dataclass(frozen=True, eq=False)
class Posterior:
    """`idata` has every draw's summaries in `posterior`, and thinned tables in `effects`."""

    model: BoundModel
    idata: xr.DataTree

    @cached_property
    def density(self) -> Density:
        return Density.of(self.model)

    @property
    def diagnostics(self) -> Diagnostics:
        stored = self.idata["sample_stats"].attrs
        return Diagnostics(**{f.name: f.type(stored[f.name]) for f in fields(Diagnostics)})  # type: ignore[operator]

    @property
    def variances(self) -> np.ndarray:
        """(draw, component), with the chains end to end."""
        values = self.idata["posterior"]["variance"].to_numpy()
        return values.reshape(-1, values.shape[-1])

    def draws(self, most: int | None = None) -> Iterator[Draw]:
        """The thinned draws of all parameters, chain by chain; at most about `most` of them."""
        effects = self.idata["effects"]
        tables = {str(name): table.to_numpy() for name, table in effects.data_vars.items()}
        chains, each = effects.sizes["chain"], effects.sizes["draw"]
        count = each if most is None else min(each, -(-most // chains))
        for chain in range(chains):
            for index in np.arange(count) * each // count:
                yield {name: np.array(table[chain, index], float) for name, table in tables.items()}


def summarise(family: Family, draw: Draw, variances: np.ndarray) -> dict[str, np.ndarray]:
    """What is kept of every draw, for one or for several at once."""
    summary = {"variance": variances, "log_prior": _log_top_level_prior(family, draw)}
    if sds := [draw[effect.sd_name] for effect in family.effects if effect.pooled]:
        summary["sd"] = np.stack(sds, axis=-1)
    return summary | family.summaries(draw)


def _log_top_level_prior(family: Family, draw: Draw) -> np.ndarray:
    """The priors that a spec states, up to a constant: what a sensitivity analysis reweights."""
    standardised = (
        (draw[effect.sd_name] if effect.pooled else draw[effect.name] - effect.mean) / effect.scale
        for effect in family.effects
    )
    draws = family.draw_axes(draw)
    squares = [np.square(values).reshape(*draws, -1).sum(axis=-1) for values in standardised]
    return np.array(-sum(squares) / 2)


def stacked(chains: Sequence[Sequence[dict[str, np.ndarray]]]) -> dict[str, np.ndarray]:
    """Each variable as (chain, draw, ...), from each chain's batches of draws."""
    return {
        name: np.array([np.concatenate([batch[name] for batch in chain]) for chain in chains])
        for name in sorted(chains[0][0])
    }


def posterior_group(family: Family, summaries: dict[str, np.ndarray]) -> xr.Dataset:
    model = family.model
    grouping = by_term(model)
    values = {"share": grouping.shares(summaries["variance"])} | summaries
    labels = {
        "term": grouping.names,
        "component": [name_of(component) for component in components_of(model.design)],
        "effect": [
            effect.sd_name.removesuffix(" sd") for effect in family.effects if effect.pooled
        ],
        "model": model.llm_names,
    }
    group = xr.Dataset(
        {name: (["chain", "draw", *_DIMENSIONS[name]], v) for name, v in values.items()}
    )
    return group.assign_coords({d: labels.get(str(d), range(n)) for d, n in group.sizes.items()})


def effects_group(
    family: Family, draws: dict[str, np.ndarray], indices: Sequence[int]
) -> xr.Dataset:
    dimensions = {effect.name: effect.dimensions for effect in family.effects}
    tables = {
        name: (["chain", "draw", *(d.name for d in dimensions.get(name, ()))], values)
        for name, values in draws.items()
    }
    labels = {d.name: list(d.levels) for own in dimensions.values() for d in own}
    return xr.Dataset(tables, coords=labels | {"draw": list(indices)})


def diagnose(posterior: xr.Dataset, divergences: int, seconds: float) -> Diagnostics:
    """Quantities that the data fix exactly, such as a deterministic study's shares, are skipped."""
    from arviz_stats.base import array_stats  # slow to import, and a saved fit does without it

    chains, draws = posterior.sizes["chain"], posterior.sizes["draw"]
    ess, rhat, mixed = [float(chains * draws)], [1.0], True
    for name, variable in posterior.drop_vars(["variance", "log_prior"], errors="ignore").items():
        values = variable.to_numpy().reshape(chains, draws, -1)
        values = values[..., ~(np.ptp(values, axis=(0, 1)) < 1e-12)]
        if values.size:
            worst = array_stats.rhat(values, chain_axis=0, draw_axis=1).max()
            mixed &= worst <= (MAX_RHAT_OF_SHARES if name == "share" else MAX_RHAT)
            rhat.append(worst)
            if name != "gap":
                ess.append(array_stats.ess(values, chain_axis=0, draw_axis=1).min())
    smooth = divergences <= MAX_DIVERGENT_FRACTION * chains * draws
    converged = bool(mixed and smooth and np.min(ess) >= TARGET_ESS)
    return Diagnostics(
        converged, float(np.min(ess)), float(np.max(rhat)), divergences, seconds, draws, chains
    )


def stats_group(statistics: dict[str, np.ndarray], verdict: Diagnostics) -> xr.Dataset:
    columns = {name: (["chain", "draw"], values) for name, values in statistics.items()}
    # netCDF has no boolean attributes.
    return xr.Dataset(columns, attrs=asdict(verdict) | {"converged": int(verdict.converged)})
