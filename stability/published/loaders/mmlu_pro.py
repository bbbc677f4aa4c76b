"""MMLU-Pro: the published choices of 29 models on about 12,000 questions with right answers."""

import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from zipfile import ZipFile

import pandas as pd

from stability.published.loaders import Tidy


def tidy(files: Mapping[str, Path]) -> Tidy:
    rows = pd.concat([_one_file(*file) for file in files.items()], ignore_index=True)
    # A few questions were revised between runs, and so differ in their number of options.
    items = rows.groupby("idea", as_index=False).agg({"options": "max", "category": "first"})
    items["options"] = [tuple(ascii_uppercase[:count]) for count in items["options"]]
    return Tidy(rows[["model", "idea", "answer", "target"]], items)


def _one_file(name: str, path: Path) -> pd.DataFrame:
    with ZipFile(path) as archive:
        (member,) = (own for own in archive.namelist() if not own.startswith("__MACOSX"))
        records = json.loads(archive.read(member))
    model = PurePosixPath(name).name.removeprefix("model_outputs_").removesuffix("_5shots.zip")
    return pd.DataFrame(
        {
            "model": model,
            "idea": f"q{record['question_id']:05}",
            "answer": record["pred"] if _is_an_option(record) else None,
            "target": record["answer"],
            "options": len(record["options"]),
            "category": record["category"],
        }
        for record in records
        if isinstance(record, dict)  # one file has stray entries that are no records
    )


def _is_an_option(record: dict) -> bool:
    """The authors take any letter up to J for a choice, however many options there were."""
    return record["pred"] in tuple(ascii_uppercase[: len(record["options"])])
