"""A study file cut down to a planned design."""

from collections.abc import Mapping
from pathlib import Path
from random import Random

import tomli_w

from stability._toml import read_toml
from stability.collect.study_file.read import Plan
from stability.errors import InputError

_TABLES = {"perturbation": "perturbations", "profile": "profiles", "elicitation": "elicitations"}


def levels_on_offer(plan: Plan) -> dict[str, int]:
    return {facet: len(getattr(plan, table)) for facet, table in _TABLES.items()}


def calls_per_condition(plan: Plan) -> int:
    return len(plan.settings.models) * sum(len(own.ideas) for own in plan.instruments)


def write_resized(plan: Plan, levels: Mapping[str, int], repeats: int) -> Path:
    """Write NAME-planned.toml beside NAME.toml, with a random choice of each facet's levels."""
    fields, rng = read_toml(plan.path), Random(plan.settings.seed)
    if fields.pop("demographics", None):
        fields["profiles"] = dict(plan.profiles)
    for facet, table in _TABLES.items():
        if facet in levels and fields.get(table):
            kept = set(rng.sample(list(fields[table]), levels[facet]))
            fields[table] = {name: own for name, own in fields[table].items() if name in kept}
    fields |= {"repeats": repeats, "fraction": 1}
    path = plan.path.with_stem(f"{plan.path.stem}-planned")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(f"# Written by `stability plan`.\n{tomli_w.dumps(fields)}")
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Move it, or copy the study file elsewhere."
        ) from error
    return path
