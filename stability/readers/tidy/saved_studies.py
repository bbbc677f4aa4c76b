"""Saved studies that are read with other settings, or together."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from stability.errors import InputError
from stability.readers.read_settings import Request
from stability.study.item_table import replaces_keys, with_further_columns
from stability.study.names import IDEA, ROLES
from stability.study.study import Study


def with_saved_settings(request: Request, studies: Sequence[Study]) -> Request:
    """Fill in what the caller left unsaid from the studies' own settings."""
    first = studies[0]
    if any(dict(study.roles) != dict(first.roles) for study in studies):
        raise InputError("These saved studies have different facets. Read them one at a time.")
    new_name = {theirs: ours for ours, theirs in request.columns.items()}
    kept = {new_name.get(facet, facet): role for facet, role in first.roles.items()}
    facets = list(request.facets or kept)
    roles = {role: list(names) for role, names in request.roles.items()}
    for facet in facets:
        if kept.get(facet) in ROLES and facet not in (*ROLES, *request.facets_with_roles):
            roles.setdefault(kept[facet], []).append(facet)
    request = replace(
        request,
        facets=facets,
        roles=roles,
        deterministic=request.deterministic or all(study.deterministic for study in studies),
    )
    if not replaces_keys(request.items):
        by_name = {own.name: own for study in studies for own in study.instruments}
        request = replace(request, instruments=tuple(by_name.values()))
    option_sets = {options for study in studies for options in study.option_sets}
    tables = [with_further_columns(_keys(studies), request.items)]
    own_options = request.items is not None and "options" in request.items
    declared = any(options.declared for options in option_sets)
    if request.options is None and not own_options and len(option_sets) > 1 and declared:
        tables.append(_options_table(studies, request))
    elif request.options is None and not own_options:
        options = option_sets.pop()
        ordered = options.ordered or bool(request.off_scale)
        request = replace(
            request,
            options=options.declaration if options.declared else None,
            off_scale=(*options.off_scale, *request.off_scale),
            ordered=ordered if request.ordered is None else request.ordered,
            shared=options.shared if request.shared is None else request.shared,
        )
    return replace(request, items=_merged([table for table in tables if table is not None]))


def _keys(studies: Sequence[Study]) -> pd.DataFrame | None:
    """The item table that the studies kept."""
    kept = [[t for t in (study.keys, study.item_columns) if t is not None] for study in studies]
    tables = [pd.concat(own, axis=1).reset_index() for own in kept if own]
    return pd.concat(tables) if tables else None


def _options_table(studies: Sequence[Study], request: Request) -> pd.DataFrame:
    """Each level's options, by the one facet that decides them, or else by cell."""
    facets = list(studies[0].facets)
    tables = []
    for study in studies:
        rows = study.answers[[*facets, "option_set"]].drop_duplicates()
        own = [study.option_sets[which] for which in rows.pop("option_set")]
        tables.append(rows.astype("str").assign(own=own))
    table = pd.concat(tables)
    for scope in (*([name] for name in sorted(facets, key=lambda name: name != IDEA)), facets):
        rows = table[[*scope, "own"]].drop_duplicates()
        if not rows.duplicated(scope).any():
            break
    own = rows.pop("own")
    rows["options"] = [options.declaration for options in own]
    rows["off_scale"] = [options.off_scale for options in own]
    for flag in ("ordered", "shared"):
        if getattr(request, flag) is None:
            rows[flag] = [getattr(options, flag) for options in own]
    return rows


def _merged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame | None:
    if len(tables) < 2:
        return tables[0] if tables else None
    keys, options = tables
    return options.merge(keys, how="left" if set(keys) & set(options) else "cross")
