"""From the name of a published data set to its study."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from stability.errors import listing
from stability.published.loaders import Tidy
from stability.published.registry import Entry, entry_of, registry
from stability.published.tidy_cache import cached
from stability.readers.download import fetch_files
from stability.readers.find_files import file_digest
from stability.readers.instruments.item_table import read_items
from stability.readers.instruments.load import Named, load_instruments, with_items_of
from stability.readers.read_settings import Request
from stability.study.item_table import replaces_keys, with_further_columns
from stability.study.study import Provenance, Study
from stability.study.validation import choose_facets


def datasets() -> pd.DataFrame:
    """The published data sets that `load` knows.

    Returns
    -------
    DataFrame
        `name`, `citation`, `licence`, `design`, and `size`, the number of replies.
    """
    columns = ["name", "citation", "licence", "design", "size"]
    rows = [[getattr(entry, name) for name in columns] for entry in registry().values()]
    return pd.DataFrame(rows, columns=columns)


def load(
    name: str,
    *,
    options: Sequence[object] | None = None,
    ordered: bool | None = None,
    shared: bool | None = None,
    numeric: bool = False,
    off_scale: Sequence[object] = (),
    facets: Sequence[str] | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    columns: Mapping[str, str] | None = None,
    items: str | Path | pd.DataFrame | None = None,
    instruments: Named | Sequence[Named] | None = None,
    deterministic: bool = False,
) -> Study:
    """Download a published data set, or take it from the cache.

    Parameters
    ----------
    name
        One of those in `datasets`.
    options, ordered, shared, numeric, off_scale, facets, roles, columns, items, instruments
        As in `read`. Each replaces the data set's own setting.
    deterministic
        As in `read`.

    Returns
    -------
    Study
        Its `provenance` has the citation, and notes on what the authors did to their replies.
    """
    entry = entry_of(name)
    tidy = cached(entry, lambda: _from_github(entry, loader_of(name)))
    given: dict[str, Any]
    given = {"options": options, "ordered": ordered, "shared": shared, "facets": facets or None}
    given |= {"numeric": numeric or None, "off_scale": off_scale or None}
    keywords: dict[str, Any] = entry.study | {
        key: value for key, value in given.items() if value is not None
    }
    keywords["roles"] = _roles(entry.study.get("roles", {}), roles or {}, facets)
    hashes = "".join(sorted(entry.files.values()))
    provenance = Provenance(
        name=name,
        source=entry.citation,
        sha256=hashlib.sha256(hashes.encode()).hexdigest(),
        notes=(*entry.notes, *tidy.notes),
        validity_known=entry.validity_known,
    )
    given_items = None if items is None else read_items(items, Request())
    built_in = () if replaces_keys(given_items) else entry.instruments
    chosen = load_instruments(instruments or built_in)
    study = Study.from_frame(
        tidy.answers,
        columns=columns,
        items=with_further_columns(tidy.items, with_items_of(chosen, given_items)),
        deterministic=deterministic,
        provenance=provenance,
        **keywords,
    )
    usual = choose_facets(tidy.answers, None, entry.study.get("roles", {}))
    if pooled := [f for f in usual if f not in (*study.facets, *(columns or {}).values())]:
        note = f"{listing(pooled)} was left out as a facet, so its effect counts as noise."
        study = replace(study, provenance=replace(provenance, notes=(*provenance.notes, note)))
    return replace(study, instruments=chosen)


def loader_of(name: str) -> ModuleType:
    return import_module(f"stability.published.loaders.{name.replace('-', '_')}")


def _from_github(entry: Entry, loader: ModuleType) -> Tidy:
    digest = getattr(loader, "digest", file_digest)
    return loader.tidy(fetch_files(entry.name, entry.repository, entry.commit, entry.files, digest))


def _roles(
    usual: Mapping[str, Sequence[str]],
    given: Mapping[str, Sequence[str]],
    facets: Sequence[str] | None,
) -> dict[str, Sequence[str]]:
    """The data set's roles for the facets that remain, unless the caller gives others."""
    taken = {name for names in given.values() for name in names}
    kept = {
        role: [name for name in names if name not in taken and (not facets or name in facets)]
        for role, names in usual.items()
    }
    return {role: names for role, names in kept.items() if names} | dict(given)
