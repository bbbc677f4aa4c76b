"""A data set's tidy answers, kept beside its files so that replies are parsed only once."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stability._files import code_digest, replacing
from stability.published.loaders import Tidy
from stability.published.registry import Entry
from stability.readers.download import cache_folder

_READING_CODE = ("published/loaders/*.*", "parsing/*.*")
_METADATA_KEY = b"stability.tidy"


def cached(entry: Entry, make: Callable[[], Tidy]) -> Tidy:
    """What `make` returned last time, if the data set's files and our code are still the same."""
    path = cache_folder() / entry.repository / f"{entry.name}-{_key(entry)}.parquet"
    with suppress(OSError, pa.ArrowException):  # It is absent or damaged.
        return _read(path)
    tidy = make()
    with suppress(OSError), replacing(path) as draft:  # A shared cache may be read-only.
        _write(tidy, draft)
    return tidy


def _key(entry: Entry) -> str:
    described = [version("llm-stability"), entry.files, code_digest(*_READING_CODE)]
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def _write(tidy: Tidy, path: Path) -> None:
    items = None if tidy.items is None else tidy.items.to_dict("list")
    table = pa.Table.from_pandas(tidy.answers, preserve_index=False)
    metadata = table.schema.metadata | {_METADATA_KEY: json.dumps([items, tidy.notes])}
    table = table.replace_schema_metadata(metadata)
    pq.write_table(table, path, compression="zstd", write_page_checksum=True)


def _read(path: Path) -> Tidy:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        table = file.read()
    items, notes = json.loads(table.schema.metadata[_METADATA_KEY])
    return Tidy(table.to_pandas(), None if items is None else pd.DataFrame(items), tuple(notes))
