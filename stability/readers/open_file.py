"""Opening one file, by its kind."""

import codecs
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from stability._files import naming_file
from stability.errors import InputError, either, listing
from stability.readers.find_files import find_files, suffix_of
from stability.readers.formats.archive import unpacked
from stability.readers.formats.delimited import PART_BYTES, delimited_parts, read_delimited
from stability.readers.formats.excel import read_sheets
from stability.readers.formats.json_records import flatten, load_json, records_of, require_path
from stability.readers.read_settings import Parts, Request, SourceTable
from stability.readers.tidy.columns import known_keys
from stability.readers.tools import inspect_log
from stability.readers.tools.logs import read_json_log
from stability.study.parquet import METADATA_KEY, read_study
from stability.study.validation import column_names

_OTHER_FORMATS = (
    *(".sav", ".dta", ".rds", ".rdata", ".pkl", ".pickle", ".npy", ".npz", ".feather", ".arrow"),
    *(".h5", ".db", ".sqlite", ".pdf", ".docx", ".tar", ".tgz", ".7z", ".rar"),
)
_PARQUET, _DELIMITED = (".parquet", ".pq"), (".csv", ".tsv")
_PART_ROWS = 1 << 20
_HEAD_BYTES = 1 << 16
_USUAL_COMPRESSION = 10  # of a table of answers, by gzip


def open_file(path: Path, name: str, request: Request) -> list[SourceTable]:
    _check_encoding(request.encoding)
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
            case suffix if suffix in _PARQUET:
                table = _parquet(path, request)
            case ".json" | ".jsonl" | ".ndjson":
                table = _json(path, request)
            case _:
                table = read_delimited(path, request)
        return [replace(table, name=name)]


def estimated_size(path: Path) -> tuple[int, int] | None:
    """About how many rows and bytes a CSV or Parquet file holds; None for any other file."""
    try:
        if suffix_of(path) in _PARQUET:
            return _parquet_size(pq.read_metadata(path))
        if suffix_of(path) not in _DELIMITED:
            return None
        size = path.stat().st_size * (_USUAL_COMPRESSION if path.suffix == ".gz" else 1)
        with pa.input_stream(str(path)) as file:
            head = file.read(_HEAD_BYTES)
    except (OSError, pa.ArrowException):  # `open_file` says what is wrong with it.
        return None
    return size * max(head.count(b"\n"), head.count(b"\r")) // max(len(head), 1), size


def open_in_parts(path: Path, request: Request) -> Parts | None:
    """A CSV or Parquet file in bounded memory; None for a saved study or for nested columns."""
    _check_encoding(request.encoding)
    if suffix_of(path) in _DELIMITED:
        return delimited_parts(path, request)
    schema = pq.read_schema(path)
    if METADATA_KEY in (schema.metadata or {}) or any(map(pa.types.is_nested, schema.types)):
        return None
    return Parts(_parquet_parts(path, schema, request))


def _check_encoding(encoding: str) -> None:
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise InputError(f"{encoding!r} is no encoding. Try cp1252 or utf-16.") from error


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
    return from_arrow(path.name, _parquet_file(path, schema).read(), request)


def _parquet_file(path: Path, schema: pa.Schema) -> pq.ParquetFile:
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    return pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 20)


def _parquet_size(metadata: pq.FileMetaData) -> tuple[int, int]:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return metadata.num_rows, sum(group.total_byte_size for group in groups)


def _parquet_parts(path: Path, schema: pa.Schema, request: Request) -> Iterator[SourceTable]:
    with _parquet_file(path, schema) as file:
        (rows, size), start = _parquet_size(file.metadata), 0
        for batch in file.iter_batches(min(_PART_ROWS, 1 + PART_BYTES * rows // max(size, 1))):
            table = from_arrow(path.name, pa.table(batch), request)
            table.frame.index += start
            start += len(batch)
            yield table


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
