"""A fit as one versioned netCDF file.

The first scale's ArviZ groups are at the root, so ArviZ opens the file as it is. Further scales
are groups of their own, and `study` holds the bytes of the study's Parquet file.
"""

import io
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import xarray as xr

from stability._files import replacing
from stability.errors import InputError
from stability.results.fit import Fit
from stability.sampling.draws import Posterior
from stability.spec.bind import models_of_fit
from stability.spec.spec import spec_from_dict
from stability.study.parquet import read_study, write_study

FORMAT_VERSION = 1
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
        "study": xr.Dataset({"parquet": ("byte", np.frombuffer(study.getvalue(), np.uint8))}),
    }
    for number, (label, idata) in enumerate(fit.idata.items()):
        groups |= {_place(number, label, name): idata[name].to_dataset() for name in _GROUPS}
    with replacing(path) as draft:
        xr.DataTree.from_dict(groups).to_netcdf(draft, engine="h5netcdf")


def load_fit(path: str | Path) -> Fit:
    """Open the netCDF file that `Fit.save` or `stability analyze` wrote, of any release."""
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is not a readable fit. Give the fit.nc of an analysis."
        ) from error
    if "fit" not in tree.attrs:
        raise InputError(
            f"{path} was not written by llm-stability. Give the fit.nc of an analysis."
        )
    if tree.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer llm-stability. Upgrade to open it.")
    stored = json.loads(tree.attrs["fit"])
    study = read_study(io.BytesIO(tree["study"]["parquet"].to_numpy().tobytes()))
    spec = spec_from_dict(stored["spec"])
    models = models_of_fit(spec, study, stored["scale"])
    posteriors = {}
    for number, label in enumerate(stored["labels"]):
        groups = {name: tree[_place(number, label, name)].to_dataset() for name in _GROUPS}
        posteriors[label] = Posterior(models[label], xr.DataTree.from_dict(groups))
    return Fit(study, spec, stored["scale"], stored["seed"], posteriors, stored["versions"])


def _place(number: int, label: str, group: str) -> str:
    """A block's name is the user's text, which need not be a valid group name."""
    if number == 0:
        return group
    return f"{label if label.isidentifier() else f'part_{number}'}/{group}"
