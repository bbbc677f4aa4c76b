"""A fit as one versioned netCDF file.

The first scale's ArviZ groups are at the root, so ArviZ opens the file as it is. Further scales
are groups of their own, and `study` holds the bytes of the study's Parquet file.
"""

import io
import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np
import xarray as xr

from stability._files import naming_file, replacing
from stability.density.families import family_of
from stability.errors import InputError, listing
from stability.results import version_1
from stability.results.fit import Fit
from stability.results.unfailing_file import unfailing
from stability.sampling.draws import Posterior, summary_labels
from stability.spec.bind import models_of_fit
from stability.spec.bound_model import BoundModel
from stability.spec.spec import spec_from_dict
from stability.study.parquet import read_study, write_study

FORMAT_VERSION = 2
_GROUPS = ("posterior", "log_prior", "sample_stats", "effects")


def save_fit(fit: Fit, path: str | Path) -> None:
    study = io.BytesIO()
    write_study(fit.study, study)
    description = {
        "spec": asdict(fit.spec),
        "scale": fit.scale,
        "seed": fit.seed,
        "labels": list(fit.posteriors),
        "versions": dict(fit.versions),
    }
    groups = {
        "/": xr.Dataset(attrs={"format_version": FORMAT_VERSION, "fit": json.dumps(description)}),
        "/study": xr.Dataset({"parquet": ("byte", np.frombuffer(study.getvalue(), np.uint8))}),
    }
    for number, (label, own) in enumerate(fit.posteriors.items()):
        groups |= {_place(number, label, name): own.idata[name].to_dataset() for name in _GROUPS}
    checksums = {
        place: {name: {"fletcher32": True} for name, v in group.data_vars.items() if v.size}
        for place, group in groups.items()
    }
    with replacing(path) as draft, unfailing(draft) as file:
        xr.DataTree.from_dict(groups).to_netcdf(file, engine="h5netcdf", encoding=checksums)


def load_fit(path: str | Path) -> Fit:
    """Open the netCDF file that `Fit.save` or `stability analyze` wrote, of any release."""
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError, RuntimeError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a readable fit: it is missing, damaged, or another kind of file. "
            "Give the fit.nc of an analysis."
        ) from error
    if "fit" not in tree.attrs:
        raise InputError(
            f"{path} was not written by llm-stability. Give the fit.nc of an analysis."
        )
    if (version := tree.attrs["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer llm-stability. Upgrade to open it.")
    stored = json.loads(tree.attrs["fit"])
    with naming_file(str(path)):
        study = read_study(io.BytesIO(tree["study"]["parquet"].to_numpy().tobytes()))
        spec = spec_from_dict(
            version_1.spec_fields(stored["spec"]) if version == 1 else stored["spec"]
        )
        models = models_of_fit(spec, study, stored["scale"])
        if version == 1:
            models = version_1.models(models, study)
        if missing := [label for label in stored["labels"] if label not in models]:
            raise InputError(f"Its study has no scale {listing(missing)}. Fit the study again.")
        posteriors = {}
        for number, label in enumerate(stored["labels"]):
            groups = {name: tree[_place(number, label, name)].to_dataset() for name in _GROUPS}
            if version == 1:
                groups["effects"] = version_1.labelled(groups["effects"], models[label])
            own = Posterior(models[label], xr.DataTree.from_dict(_by_label(groups, models[label])))
            posteriors[label] = version_1.widened(own, stored["seed"]) if version == 1 else own
    return Fit(study, spec, stored["scale"], stored["seed"], posteriors, stored["versions"])


def _by_label(groups: dict[str, xr.Dataset], model: BoundModel) -> dict[str, xr.Dataset]:
    """The groups with their levels in the model's order. Any other difference is refused."""
    family = family_of(model)
    effects = {d.name: list(d.levels) for effect in family.effects for d in effect.dimensions}
    if set(groups["effects"].data_vars) != {*(e.name for e in family.effects), *family.sd_names}:
        raise InputError("Its draws are of other terms than its spec has. Fit the study again.")
    ordered = {}
    for name, group in groups.items():
        labels = effects if name == "effects" else summary_labels(family)
        wanted = {dimension: labels[dimension] for dimension in labels if dimension in group.dims}
        for dimension, levels in wanted.items():
            if Counter(group[dimension].to_numpy().tolist()) != Counter(levels):
                raise InputError(
                    f"Its draws are for other levels of {dimension!r} than its study has. "
                    "Fit the study again."
                )
        moved = {d: own for d, own in wanted.items() if group[d].to_numpy().tolist() != own}
        ordered[name] = group.sel(moved)
    return ordered


def _place(number: int, label: str, group: str) -> str:
    """A block's name is the user's text, which need not be a valid group name."""
    if number == 0:
        return f"/{group}"
    return f"/{label if label.isidentifier() else f'part_{number}'}/{group}"
