"""A study as a versioned Parquet file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from stability.errors import InputError
from stability.study.instrument import Instrument
from stability.study.names import IDEA
from stability.study.options import Options
from stability.study.study import Provenance, Study

FORMAT_VERSION = 2  # version 1 had no right answers, further item columns or numbers
METADATA_KEY = b"stability.study"


def write_study(study: Study, file: BinaryIO) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "roles": list(study.roles.items()),
        "option_sets": [asdict(options) for options in study.option_sets],
        "keys": _as_lists(study.keys),
        "item_columns": _as_lists(study.item_columns),
        "deterministic": study.deterministic,
        "provenance": asdict(study.provenance),
        "instruments": [asdict(instrument) for instrument in study.instruments],
    }
    table = pa.Table.from_pandas(study.answers, preserve_index=False)
    metadata = table.schema.metadata | {METADATA_KEY: json.dumps(description)}
    pq.write_table(table.replace_schema_metadata(metadata), file, compression="zstd")


def read_study(file: Path | BinaryIO) -> Study:
    table = pq.read_table(file)
    stored = json.loads(table.schema.metadata[METADATA_KEY])
    if stored["format_version"] > FORMAT_VERSION:
        raise InputError("This study was saved by a newer llm-stability. Upgrade to open it.")
    provenance = stored["provenance"]
    return Study(
        answers=table.to_pandas(),
        roles=dict(stored["roles"]),
        option_sets=tuple(map(_options, stored["option_sets"])),
        keys=_by_idea(stored["keys"]),
        item_columns=_by_idea(stored.get("item_columns")),
        deterministic=stored["deterministic"],
        provenance=Provenance(**provenance | {"notes": tuple(provenance["notes"])}),
        instruments=tuple(Instrument(**fields) for fields in stored.get("instruments", ())),
    )


def _options(stored: dict[str, Any]) -> Options:
    fields: dict[str, Any] = {
        name: tuple(own) if isinstance(own, list) else own for name, own in stored.items()
    }
    return Options(**fields)


def _as_lists(table: pd.DataFrame | None) -> dict[str, list[object]] | None:
    return None if table is None else table.reset_index().to_dict("list")


def _by_idea(lists: dict[str, list[object]] | None) -> pd.DataFrame | None:
    return None if lists is None else pd.DataFrame(lists).set_index(IDEA)
