"""From a user's files to a study."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path

import pandas as pd

from stability._files import blaming
from stability.errors import InputError
from stability.readers.find_files import find_files
from stability.readers.formats.header import column_names
from stability.readers.formats.hub import SCHEME, load_splits
from stability.readers.instruments.item_table import read_items
from stability.readers.instruments.load import Named, load_instruments, with_items_of
from stability.readers.open_file import open_file, table_part
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import with_fields
from stability.readers.tidy.combine import assemble
from stability.readers.tools import edsl
from stability.readers.tools.mosaic import is_results_folder, read_results
from stability.study.categoricals import label
from stability.study.options import split_options
from stability.study.study import Provenance, Study


def read(
    source: str | Path | pd.DataFrame,
    *,
    options: Sequence[object] | None = None,
    ordered: bool | None = None,
    shared: bool | None = None,
    facets: Sequence[str] | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    columns: Mapping[str, str] | None = None,
    items: str | Path | pd.DataFrame | None = None,
    instruments: Named | Sequence[Named] | None = None,
    deterministic: bool = False,
    wide: Sequence[str] | None = None,
    parse: bool = False,
    markers: Sequence[str] | None = None,
    encoding: str | None = None,
) -> Study:
    """Read answers. Whatever was assumed or left out on the way is in `provenance.notes`.

    Parameters
    ----------
    source
        A file, a folder, a glob, a pattern such as ``runs/{model}/{perturbation}.csv``,
        ``hf://owner/name``, a frame, or the results folder of MOSAIC's script.
    options, ordered, shared, facets, roles, deterministic
        As in `Study.from_frame`.
    columns
        Your column for each of our names, as in ``{"profile": "agent"}``; usual names need none.
        A pattern splits a column, as in ``{"{idea}-{repeat}": "custom_id"}``.
    items
        The item table, or its file.
    instruments
        Built-in instruments or TOML files, which give the options and keys in place of `items`.
    wide
        The columns that each hold one item, by name or as in ``["bfi_*"]``.
    parse
        The answers are free text. A column `raw_text` is parsed anyway if there are no answers.
    markers
        What stood before each option in the prompt, as in ``["A", "B"]``.
    encoding
        Of text files; UTF-8 by default.
    """
    request = Request(
        options=_listed(options) or None,
        ordered=ordered,
        shared=shared,
        facets=_listed(facets) or None,
        roles={role: _listed(names) for role, names in (roles or {}).items()},
        columns=columns or {},
        deterministic=deterministic,
        wide=_listed(wide),
        parse=parse,
        markers=_listed(markers),
        encoding=encoding or "utf-8",
    )
    if items is not None:
        request = replace(request, items=read_items(items, request))
    chosen = load_instruments(instruments)
    if not isinstance(source, pd.DataFrame) and is_results_folder(source):
        if not _says_nothing(replace(request, deterministic=False)):
            raise InputError(
                "A MOSAIC results folder says itself how it is read. Drop the other settings, "
                "but for --instrument, --deterministic and --encoding."
            )
        return read_results(source, chosen, deterministic=deterministic, encoding=request.encoding)
    request = replace(request, items=with_items_of(chosen, request.items), instruments=chosen)
    if isinstance(source, pd.DataFrame):
        return assemble([_frame_part(source)], request, Provenance())
    if str(source).startswith(SCHEME):
        parts, provenance = _hub_parts(str(source), request)
        return assemble(parts, request, provenance)
    item_file = None if items is None or isinstance(items, pd.DataFrame) else Path(items)
    return _read_files(source, item_file, request)


def _listed(values: Iterable[object] | None) -> list[str]:
    if isinstance(values, str):
        return split_options(values) if values else []
    return [] if values is None else [label(value) for value in values]


def _says_nothing(request: Request) -> bool:
    given = (getattr(request, field.name) for field in fields(request) if field.name != "encoding")
    unset = request.items is None and request.ordered is None and request.shared is None
    return unset and not any(given)


def _unpacked(part: SourceTable) -> SourceTable:
    return edsl.melt_export(part) if edsl.is_export(part.frame) else part


def _frame_part(frame: pd.DataFrame) -> SourceTable:
    frame = frame.reset_index(drop=not any(frame.index.names))
    return _unpacked(SourceTable("the frame", frame.set_axis(column_names(frame.columns), axis=1)))


def _hub_parts(address: str, request: Request) -> tuple[list[SourceTable], Provenance]:
    splits = load_splits(address)
    parts = [table_part(f"split {name!r}", table, request) for name, table in splits.items()]
    if len(splits) > 1:
        parts = [
            replace(part, frame=part.frame.assign(split=part.frame.get("split", name)))
            for name, part in zip(splits, parts, strict=True)
        ]
    return parts, Provenance(address.removeprefix(SCHEME).removeprefix("datasets/"), address)


def _read_files(source: str | Path, item_file: Path | None, request: Request) -> Study:
    found = find_files(source, item_file and item_file.expanduser())
    parts = []
    for file in found.files:
        for part in open_file(file.path, file.name, request):
            with blaming(part.name):
                parts.append(with_fields(_unpacked(part), file.fields))
    if len(parts) == 1 and parts[0].saved and _says_nothing(request) and not parts[0].facets:
        return parts[0].saved
    # Parsing keeps every core busy and assembling only one, so the hash waits until now.
    with ThreadPoolExecutor(1) as background:
        sha256 = background.submit(found.sha256)
        study = assemble(parts, request, Provenance(found.name, found.source, notes=found.notes))
    origin = study.provenance  # a saved study keeps the hash of its own input
    return replace(study, provenance=replace(origin, sha256=origin.sha256 or sha256.result()))
