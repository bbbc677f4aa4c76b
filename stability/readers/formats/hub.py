"""Data sets on the Hugging Face hub, through `datasets`."""

import re
from typing import Any

import pyarrow as pa

from stability.errors import InputError, import_extra

SCHEME = "hf://"
_ADDRESS = re.compile(
    r"hf://(?:datasets/)?(?P<path>[\w.-]+/[\w.-]+)"
    r"(?::(?P<name>[^@/]+))?(?:@(?P<revision>[^/]+))?(?:/(?P<data_files>.+)?)?"
)


def load_splits(address: str) -> dict[str, pa.Table]:
    """Each split of `hf://OWNER/NAME[:CONFIG][@REVISION][/FILES]`."""
    if not (match := _ADDRESS.fullmatch(address)):
        raise InputError(f"Write {address!r} as hf://OWNER/NAME[:CONFIG][@REVISION][/FILES].")
    datasets = import_extra("datasets", "hub", "Reading from the Hugging Face hub")
    where = match.groupdict()
    try:
        # Otherwise a persona called "None" or "NA" would be read as missing.
        is_csv = datasets.load_dataset_builder(**where).name == "csv"
        as_written = {"keep_default_na": False, "na_filter": False} if is_csv else {}
        splits = datasets.load_dataset(**where, **as_written)
    except (OSError, ValueError, datasets.exceptions.DatasetsError) as error:
        raise InputError(
            f"Could not load {address} ({str(error.__cause__ or error)[:300]}). Check the name and "
            "the connection, and choose files with the same columns, as in hf://OWNER/NAME/*.csv."
        ) from error
    return {name: _with_label_names(split) for name, split in splits.items()}


def _with_label_names(split: Any) -> pa.Table:
    """A `ClassLabel` is stored as its position, which would pass for a rating."""
    table = split.with_format("arrow")[:]
    for position, (name, feature) in enumerate(split.features.items()):
        if names := getattr(feature, "names", None):
            codes = table[name].to_pylist()
            labels = [None if code is None or code < 0 else names[code] for code in codes]
            table = table.set_column(position, name, pa.array(labels, pa.string()))
    return table
