"""A study file cut down to a planned design."""

from collections.abc import Mapping
from pathlib import Path
from random import Random

import tomli_w

from stability._toml import read_toml
from stability.collect.study_file.read import StudyFile
from stability.errors import InputError

_TABLES = {"perturbation": "perturbations", "profile": "profiles", "elicitation": "elicitations"}


def level_counts(file: StudyFile) -> dict[str, int]:
    return {facet: len(getattr(file, table)) for facet, table in _TABLES.items()}


def calls_per_condition(file: StudyFile) -> int:
    return len(file.settings.models) * sum(len(own.ideas) for own in file.instruments)


def write_resized(file: StudyFile, levels: Mapping[str, int], repeats: int) -> Path:
    """Write NAME-planned.toml beside NAME.toml, with a random choice of each facet's levels."""
    fields, rng = read_toml(file.path), Random(file.settings.seed)
    if fields.pop("demographics", None):
        fields["profiles"] = dict(file.profiles)
    for facet, table in _TABLES.items():
        if facet in levels and fields.get(table):
            kept = set(rng.sample(list(fields[table]), levels[facet]))
            fields[table] = {name: own for name, own in fields[table].items() if name in kept}
    fields |= {"repeats": repeats, "fraction": 1}
    path = file.path.with_stem(f"{file.path.stem}-planned")
    try:
        with path.open("x", encoding="utf-8") as planned:
            planned.write(f"# Written by `stability plan`.\n{tomli_w.dumps(fields)}")
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Move it, or copy the study file elsewhere."
        ) from error
    return path
