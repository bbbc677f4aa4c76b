"""Opening one file, by its kind."""

import codecs
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from stability._files import naming_file
from stability.errors import InputError, either, listing
from stability.readers.find_files import find_files, suffix_of
from stability.readers.formats.archive import unpacked
from stability.readers.formats.delimited import read_delimited
from stability.readers.formats.excel import read_sheets
from stability.readers.formats.json_records import flatten, load_json, records_of, require_path
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import known_keys
from stability.readers.tools import inspect_log
from stability.readers.tools.logs import read_json_log
from stability.study.parquet import METADATA_KEY, read_study
from stability.study.validation import column_names

_OTHER_FORMATS = (
    *(".sav", ".dta", ".rds", ".rdata", ".pkl", ".pickle", ".npy", ".npz", ".feather", ".arrow"),
    *(".h5", ".db", ".sqlite", ".pdf", ".docx", ".tar", ".tgz", ".7z", ".rar"),
)


def open_file(path: Path, name: str, request: Request) -> list[SourceTable]:
    try:
        codecs.lookup(request.encoding)
    except LookupError as error:
        raise InputError(f"{request.encoding!r} is no encoding. Try cp1252 or utf-16.") from error
    with naming_file(name):
        match suffix_of(path):
            case ".xlsx" | ".xlsm" | ".xls" | ".ods":
                sheets = read_sheets(path, known_keys(request.named_columns))
                return [replace(p, name=f"{name} {p.name}".strip()) for p in sheets]
            case ".zip":
                return _archive(path, name, request)
            case ".nc":
                raise InputError(
                    "This is a saved fit, not a table of answers. "
                    + either(
                        python="Open it with load_fit, whose result has the study.",
                        command_line="Give its folder to 'stability compare' or 'stability plan', "
                        "or give this command the answers.",
                    )
                )
            case suffix if suffix in _OTHER_FORMATS:
                raise InputError(f"Files of type {suffix} are not read. Save it as CSV or Parquet.")
            case ".eval":
                table = inspect_log.read_log(path)
            case ".parquet" | ".pq":
                table = _parquet(path, request)
            case ".json" | ".jsonl" | ".ndjson":
                table = _json(path, request)
            case _:
                table = read_delimited(path, request)
        return [replace(table, name=name)]


def from_arrow(name: str, table: pa.Table, request: Request) -> SourceTable:
    table = table.rename_columns(column_names(table.column_names))
    if any(pa.types.is_nested(field.type) for field in table.schema):
        return SourceTable(name, flatten(table.to_pylist(), request.columns))
    frame = table.to_pandas(ignore_metadata=True, split_blocks=True)
    return SourceTable(name, frame.drop(columns="__index_level_0__", errors="ignore"))


def _archive(path: Path, name: str, request: Request) -> list[SourceTable]:
    with unpacked(path) as folder:
        files = find_files(folder).files
        tables = [table for file in files for table in open_file(file.path, file.name, request)]
    return [replace(table, name=f"{name}/{table.name}") for table in tables]


def _parquet(path: Path, request: Request) -> SourceTable:
    schema = pq.read_schema(path)
    if METADATA_KEY in (schema.metadata or {}):
        study = read_study(path)
        return SourceTable(path.name, study.answers.drop(columns="option_set"), saved=study)
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    return from_arrow(path.name, pq.ParquetFile(path, read_dictionary=texts).read(), request)


def _json(path: Path, request: Request) -> SourceTable:
    values = load_json(path, request.encoding)
    if log := read_json_log(path, values, request):
        return log
    records = records_of(values, request.records)
    if len(records) == 1 and not request.records:
        require_path(records[0], request.columns)
    others = [record for record in records if not isinstance(record, dict)]
    note = (
        f"{len(others):,} entries such as {listing(others[:1])} are no records and were not read."
    )
    frame = flatten(records, request.columns, keyed=not request.wide)
    return SourceTable(path.name, frame, (note,) if others else ())
