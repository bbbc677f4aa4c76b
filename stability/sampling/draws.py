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
_RHAT_ONLY = ("gap", "contrast_sd", "sensitivity")  # the many parts of what is held to an ESS
_TAILS = (0.05, 0.95)  # as in Vehtari et al. 2021
MAX_DIVERGENT_FRACTION = 0.01

_DIMENSIONS = {
    "share": ["term"],
    "variance": ["component"],
    "log_prior": [],
    "sd": ["effect"],
    "contrast_sd": ["contrast"],
    "concentration": ["model"],
    "within_scale": ["model"],
    "cell_sd": ["model"],
    "noise_sd": ["model"],
    "sensitivity": ["scaled term", "llm"],
    "gap": ["gap number", "model"],
}


@dataclass(frozen=True)
class Diagnostics:
    """The verdict on one scale's convergence, and the figures that it rests on."""

    converged: bool
    min_ess: float  # the bulk ESS of every SD, concentration, scale and share; shares' tail ESS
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

    @property
    def kept_draws(self) -> int:
        """How many draws of all parameters are kept, over all chains."""
        return self.idata["effects"].sizes["chain"] * self.idata["effects"].sizes["draw"]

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
    if pooled := [effect for effect in family.effects if effect.pooled]:
        summary["sd"] = np.stack([family.overall_sd(draw, effect) for effect in pooled], axis=-1)
    if len(family.sd_names) > len(pooled):
        summary["contrast_sd"] = np.stack([draw[name] for name in family.sd_names], axis=-1)
    if family.model.scaled_terms:
        summary["sensitivity"] = family.sensitivities(draw)
    return summary | family.summaries(draw)


def _log_top_level_prior(family: Family, draw: Draw) -> np.ndarray:
    """The priors that a spec states, up to a constant: what a sensitivity analysis reweights."""
    standardised = []
    for effect in family.effects:
        values, first = (
            draw[effect.name] - effect.mean if not effect.pooled else 0,
            effect.dimensions[:1],
        )
        if first and first[0].scores is not None and not effect.pooled:
            values = values @ first[0].basis
        for sd_name, scale, among in effect.contrasts:
            own = draw[sd_name] if effect.pooled else np.atleast_1d(values)[..., among]
            standardised.append(own / scale)
    draws = family.draw_axes(draw)
    squares = [np.square(values).reshape(*draws, -1).sum(axis=-1) for values in standardised]
    return np.array(-sum(squares) / 2)


def stacked(chains: Sequence[Sequence[dict[str, np.ndarray]]]) -> dict[str, np.ndarray]:
    """Each variable as (chain, draw, ...), from each chain's batches of draws."""
    return {
        name: np.array([np.concatenate([batch[name] for batch in chain]) for chain in chains])
        for name in sorted(chains[0][0])
    }


def summary_labels(family: Family) -> dict[str, list]:
    """The levels of each dimension of the `posterior` group."""
    model = family.model
    return {
        "term": by_term(model).names,
        "component": [name_of(component) for component in components_of(model.design)],
        "effect": [effect.stem for effect in family.effects if effect.pooled],
        "contrast": [name.removesuffix(" sd") for name in family.sd_names],
        "scaled term": [term.name for term in model.scaled_terms],
        "llm": [
            level for own in family.sensitivity_effects[:1] for level in own.dimensions[0].levels
        ],
        "model": model.llm_names,
    }


def posterior_group(family: Family, summaries: dict[str, np.ndarray]) -> xr.Dataset:
    values = {"share": by_term(family.model).shares(summaries["variance"])} | summaries
    labels = summary_labels(family)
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
            if name not in _RHAT_ONLY:
                ess.append(array_stats.ess(values, chain_axis=0, draw_axis=1).min())
            if name == "share":
                tails = array_stats.ess(values, 0, 1, method="tail", prob=_TAILS)
                ess.append(np.nanmin(tails, initial=chains * draws))
    smooth = divergences <= MAX_DIVERGENT_FRACTION * chains * draws
    converged = bool(mixed and smooth and np.min(ess) >= TARGET_ESS)
    return Diagnostics(
        converged, float(np.min(ess)), float(np.max(rhat)), divergences, seconds, draws, chains
    )


def stats_group(statistics: dict[str, np.ndarray], verdict: Diagnostics) -> xr.Dataset:
    columns = {name: (["chain", "draw"], values) for name, values in statistics.items()}
    # netCDF has no boolean attributes.
    stored = asdict(verdict) | {"converged": int(verdict.converged)}
    # ArviZ needs the chains' labels to mark divergences.
    return xr.Dataset(
        columns, {"chain": range(verdict.chains), "draw": range(verdict.draws)}, stored
    )
