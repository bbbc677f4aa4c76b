"""From a user's files to a study."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, setting
from stability.readers.find_files import find_files
from stability.readers.formats import qualtrics
from stability.readers.formats.archive import enclosing_archive, unpacked
from stability.readers.formats.hub import SCHEME, load_splits
from stability.readers.instruments.item_table import read_items
from stability.readers.instruments.load import Named, load_instruments, with_items_of
from stability.readers.open_file import from_arrow, open_file
from stability.readers.read_settings import Request, SourceTable
from stability.readers.readings import with_readings
from stability.readers.streaming.all_files import counted_study
from stability.readers.tidy.columns import with_fields
from stability.readers.tidy.combine import assemble
from stability.readers.tools import edsl
from stability.readers.tools.logs import reconciled
from stability.readers.tools.mosaic import is_results_folder, read_results
from stability.study.instrument import Instrument
from stability.study.names import IDEA, MODEL
from stability.study.options import as_labels
from stability.study.study import Provenance, Study
from stability.study.validation import column_names


def read(
    source: str | Path | pd.DataFrame,
    *,
    options: Sequence[object] | None = None,
    ordered: bool | None = None,
    shared: bool | None = None,
    numeric: bool = False,
    off_scale: Sequence[object] | None = None,
    facets: Sequence[str] | None = None,
    roles: Mapping[str, Sequence[str]] | None = None,
    columns: Mapping[str, str] | None = None,
    items: str | Path | pd.DataFrame | None = None,
    instruments: Named | Sequence[Named] | None = None,
    deterministic: bool = False,
    where: Mapping[str, object] | None = None,
    ignore: Sequence[str] | None = None,
    missing: Sequence[object] | None = None,
    records: str | None = None,
    wide: Sequence[str] | None = None,
    parse: bool = False,
    markers: Sequence[str] | None = None,
    readings: str | Path | pd.DataFrame | None = None,
    encoding: str | None = None,
    scheduler: str | None = None,
) -> Study:
    """Read answers from files, a frame or the Hugging Face hub.

    Parameters
    ----------
    source
        A file, a folder, a glob, a pattern such as ``runs/{model}/{perturbation}.csv``,
        a zip archive, ``hf://owner/name``, a frame, or the results folder of MOSAIC's script.
    options, ordered, shared, off_scale, facets, roles, missing, deterministic
        As in `Study.from_frame`.
    numeric
        The answers are any real numbers, between the ends of `options` if those are given. They
        may be typed as in ``$1,200``, ``45%`` or ``12,5``.
    columns
        Your column for each of our names, as in ``{"profile": "agent"}``; usual names need none.
        A pattern splits a column, as in ``{"{idea}-{repeat}": "custom_id"}``.
    items
        The item table, or its file.
    instruments
        Built-in instruments or TOML files, which give the options and keys in place of `items`.
    where
        Read only the rows with these values, as in ``{"language": ["en", "de"]}``.
    ignore
        Columns to set aside, whatever they are named and however they vary.
    records
        Where in nested JSON the records are, as in ``"results.data"``.
    wide
        The columns that each hold one item, by name or as in ``["bfi_*"]``. With a placeholder
        they hold the levels of that facet, as in ``["answer_{model}"]`` or ``["round_{repeat}"]``.
    parse
        The answers are free text. A column `raw_text` is parsed anyway if there are no answers.
    markers
        What stood before each option in the prompt, as in ``["A", "B"]``.
    readings
        Your own readings of replies, which override the parser's; see `with_readings`.
    encoding
        Of text files; UTF-8 by default.
    scheduler
        The address of a Dask scheduler, whose workers then count files that outgrow memory.

    Returns
    -------
    Study
        Its `provenance.notes` give the column mapping, and whatever was assumed or left out.
        Over 20 million rows of CSV or Parquet are counted as they are read, so that a row of its
        `answers` stands for `count` equal ones.
    """
    request = Request(
        options=as_labels(options) or None,
        ordered=ordered,
        shared=shared,
        numeric=numeric,
        off_scale=as_labels(off_scale),
        facets=as_labels(facets) or None,
        roles={role: list(dict.fromkeys(as_labels(own))) for role, own in (roles or {}).items()},
        columns=columns or {},
        deterministic=deterministic,
        where=where or {},
        ignore=as_labels(ignore),
        missing=as_labels(missing),
        records=records or "",
        wide=as_labels(wide),
        parse=parse,
        markers=as_labels(markers),
        encoding=encoding or "utf-8",
        scheduler=scheduler,
        single_rows=readings is not None,
    )
    if items is not None:
        request = replace(request, items=read_items(items, request))
    item_file = None if items is None or isinstance(items, pd.DataFrame) else Path(items)
    chosen = load_instruments(instruments)
    if readings is None:
        return _read(source, request, chosen, item_file)
    # One table of readings may serve several selections of models, ideas and profiles.
    later = {name: own for name, own in request.where.items() if name in (MODEL, IDEA, "profile")}
    first = {name: own for name, own in request.where.items() if name not in later}
    study = _read(source, replace(request, where=first), chosen, item_file)
    return with_readings(study, readings, encoding=encoding).select(**later)


def _read(
    source: str | Path | pd.DataFrame,
    request: Request,
    chosen: tuple[Instrument, ...],
    item_file: Path | None,
) -> Study:
    if not isinstance(source, pd.DataFrame) and is_results_folder(source):
        if not _all_defaults(replace(request, deterministic=False)):
            raise InputError(
                "A MOSAIC results folder says itself how it is read. Drop the other settings, "
                f"but for {', '.join(map(setting, ('instruments', 'deterministic', 'encoding')))}."
            )
        study = read_results(
            source, chosen, deterministic=request.deterministic, encoding=request.encoding
        )
        return study.select(**request.where)
    request = replace(request, items=with_items_of(chosen, request.items), instruments=chosen)
    if isinstance(source, pd.DataFrame):
        return assemble([_from_frame(source)], request, Provenance())
    if str(source).startswith(SCHEME):
        tables, provenance = _from_hub(str(source), request)
        return assemble(tables, request, provenance)
    path = Path(source).expanduser()
    if archive := enclosing_archive(path):
        with ExitStack() as stack:
            with naming_file(archive.name):
                folder = stack.enter_context(unpacked(archive))
            return _read_files(folder / path.relative_to(archive), item_file, request)
    return _read_files(source, item_file, request)


def _all_defaults(request: Request) -> bool:
    harmless = {"encoding", "where", "scheduler", "single_rows"}
    names = {field.name for field in fields(request)} - harmless
    unset = request.items is None and request.ordered is None and request.shared is None
    return unset and not any(getattr(request, name) for name in names)


def _as_plain_table(table: SourceTable) -> SourceTable:
    if qualtrics.is_export(table.frame):
        return qualtrics.responses(table)
    return edsl.melt_export(table) if edsl.is_export(table.frame) else table


def _from_frame(frame: pd.DataFrame) -> SourceTable:
    frame = frame.reset_index(drop=not any(frame.index.names))
    return _as_plain_table(
        SourceTable("the frame", frame.set_axis(column_names(frame.columns), axis=1))
    )


def _from_hub(address: str, request: Request) -> tuple[list[SourceTable], Provenance]:
    splits = load_splits(address)
    tables = [from_arrow(f"split {name!r}", split, request) for name, split in splits.items()]
    if len(splits) > 1:
        for name, table in zip(splits, tables, strict=True):
            table.frame["split"] = table.frame.get("split", name)
    return tables, Provenance(address.removeprefix(SCHEME).removeprefix("datasets/"), address)


def _read_files(source: str | Path, item_file: Path | None, request: Request) -> Study:
    found = find_files(source, item_file and item_file.expanduser())
    if not request.single_rows and (counted := counted_study(found, request)):
        return counted
    tables = []
    for file in found.files:
        for table in open_file(file.path, file.name, request):
            with naming_file(table.name):
                tables.append(with_fields(_as_plain_table(table), file.fields))
    tables = reconciled(tables, request)
    if len(tables) == 1 and tables[0].saved and _all_defaults(request) and not tables[0].facets:
        return tables[0].saved.select(**request.where)
    # Assembling uses one core, so the files are hashed meanwhile on another.
    with ThreadPoolExecutor(1) as background:
        sha256 = background.submit(found.sha256)
        study = assemble(tables, request, Provenance(found.name, found.source, notes=found.notes))
    origin = study.provenance  # a saved study keeps the hash of its own input
    return replace(study, provenance=replace(origin, sha256=origin.sha256 or sha256.result()))
