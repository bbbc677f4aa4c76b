"""Opening one file, by its kind."""

import codecs
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from stability._files import naming_file
from stability.errors import InputError
from stability.readers.find_files import suffix_of
from stability.readers.formats.delimited import read_delimited
from stability.readers.formats.excel import read_sheets
from stability.readers.formats.json_records import flatten, load_json, records_of
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import known_keys
from stability.readers.tools import edsl, inspect_log, lm_eval, openai_batch
from stability.study.parquet import METADATA_KEY, read_study
from stability.study.validation import column_names


def open_file(path: Path, name: str, request: Request) -> list[SourceTable]:
    try:
        codecs.lookup(request.encoding)
    except LookupError as error:
        raise InputError(f"{request.encoding!r} is no encoding. Try cp1252 or utf-16.") from error
    known = known_keys(request.named_columns)
    with naming_file(name):
        match suffix_of(path):
            case ".xlsx" | ".xlsm" | ".xls" | ".ods":
                sheets = read_sheets(path, known)
                return [replace(p, name=f"{name} {p.name}".strip()) for p in sheets]
            case ".eval":
                table = inspect_log.read_log(path)
            case ".parquet" | ".pq":
                table = _parquet(path, request)
            case ".json" | ".jsonl" | ".ndjson":
                table = _json(path, request)
            case _:
                table = read_delimited(path, known, request.encoding)
        return [replace(table, name=name)]


def from_arrow(name: str, table: pa.Table, request: Request) -> SourceTable:
    table = table.rename_columns(column_names(table.column_names))
    if any(pa.types.is_nested(field.type) for field in table.schema):
        return SourceTable(name, flatten(table.to_pylist(), request.columns))
    frame = table.to_pandas(ignore_metadata=True, split_blocks=True)
    return SourceTable(name, frame.drop(columns="__index_level_0__", errors="ignore"))


def _parquet(path: Path, request: Request) -> SourceTable:
    schema = pq.read_schema(path)
    if METADATA_KEY in (schema.metadata or {}):
        study = read_study(path)
        return SourceTable(path.name, study.answers.drop(columns="option_set"), saved=study)
    texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    return from_arrow(path.name, pq.ParquetFile(path, read_dictionary=texts).read(), request)


def _json(path: Path, request: Request) -> SourceTable:
    values = load_json(path, request.encoding)
    first = values[0] if values and isinstance(values[0], dict) else {}
    if inspect_log.recognises(first):
        return inspect_log.read_log(path)
    if edsl.recognises(first):
        return SourceTable(path.name, edsl.as_table(values))
    records = records_of(values)
    if openai_batch.recognises(first):
        return SourceTable(path.name, openai_batch.replies(records, request))
    if lm_eval.recognises(first):
        lm_eval.require_recipe(records, request)
    return SourceTable(path.name, flatten(records, request.columns))
