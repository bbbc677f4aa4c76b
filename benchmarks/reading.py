"""Time and memory from a long file to a Study, against the fastest plain read of the same file."""

import json
import time
import timeit
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.markdown import header, heading, row, seconds
from benchmarks.processes import in_own_process, peak_gigabytes
from stability.readers.read import read

PLAIN_READERS = {
    ".csv": {"pyarrow": pyarrow.csv.read_csv, "pandas": pd.read_csv},
    ".parquet": {"pyarrow": pq.read_table, "pandas": pd.read_parquet},
}
IDEAS, PROFILES, REPEATS, OPTIONS = 250, 100, 10, 5


def write_files(folder: Path, rows: int) -> None:
    models = max(rows // (IDEAS * PROFILES * REPEATS), 1)
    shape = {"model": models, "idea": IDEAS, "profile": PROFILES, "repeat": REPEATS}
    columns = dict(zip(shape, np.indices(shape.values()).reshape(4, -1), strict=True))
    for name in ("model", "idea", "profile"):
        columns[name] = pa.array([f"{name}-{n}" for n in range(shape[name])]).take(columns[name])
    columns["answer"] = np.random.default_rng(1).integers(1, OPTIONS + 1, len(columns["repeat"]))
    table = pa.table(columns)
    plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    pyarrow.csv.write_csv(table, folder / "answers.csv", plain)
    pq.write_table(table, folder / "answers.parquet")


def measure(reader: str, path: Path, trials: int) -> dict[str, float]:
    """The best of a few reads; then, for a study, the counting of its cells."""
    function = read if reader == "study" else PLAIN_READERS[path.suffix][reader]
    seconds, processor = [], []
    for _ in range(trials):
        result = None  # frees the last one
        start, used = time.perf_counter(), time.process_time()
        result = function(path)
        seconds.append(time.perf_counter() - start)
        processor.append(time.process_time() - used)
    if reader == "study":
        assert result.blocks[0].counts.sum() == len(result.answers)
    return {"seconds": min(seconds), "processor": min(processor), "gigabytes": peak_gigabytes()}


def write_shapes(folder: Path) -> dict[str, dict[str, Any]]:
    """The same 200,000 answers in each shape, and the keywords that read it."""
    answers = np.random.default_rng(1).integers(1, OPTIONS + 1, (10_000, 20))
    wide = pd.DataFrame(answers).rename_axis(index="idea", columns="model").add_prefix("m")
    long = wide.stack().rename("answer").reset_index()
    long.to_csv(folder / "long.csv", index=False)
    wide.add_prefix("answer_").to_csv(folder / "wide.csv")
    with ZipFile(folder / "long.zip", "w", ZIP_DEFLATED) as archive:
        archive.write(folder / "long.csv", "long.csv")
    keyed = [
        {"model": model, "answers": {idea: {"choice": choice} for idea, choice in own.items()}}
        for model, own in wide.to_dict().items()
    ]
    (folder / "keyed.json").write_text(json.dumps(keyed))
    return {
        "long.csv": {},
        "long.zip": {},
        "wide.csv": {"wide": "answer_{model}"},
        "keyed.json": {},
    }


def shapes(trials: int) -> None:
    header("200,000 answers as", "Processor time")
    with TemporaryDirectory() as folder:
        for name, keywords in write_shapes(Path(folder)).items():
            task = partial(read, Path(folder, name), **keywords)
            times = timeit.repeat(task, timer=time.process_time, number=1, repeat=trials)
            row(name, seconds(min(times)))


def main(sizes: Sequence[int], trials: int) -> None:
    heading("Reading")
    header(
        "Rows",
        "File",
        "To a study",
        "pyarrow",
        "pandas",
        "Ratio",
        "Ratio of processor time",
        "Peak memory, with cell counts",
    )
    for rows in sizes:
        with TemporaryDirectory() as folder:
            in_own_process(write_files, Path(folder), rows)
            for suffix, readers in PLAIN_READERS.items():
                path = Path(folder, f"answers{suffix}")
                study, *plain = (
                    in_own_process(measure, name, path, trials) for name in ("study", *readers)
                )
                # Processor time still tells on a machine that is busy with other work.
                ratios = (
                    f"{study[clock] / min(result[clock] for result in plain):.1f}"
                    for clock in ("seconds", "processor")
                )
                times = (seconds(result["seconds"]) for result in (study, *plain))
                row(f"{rows:,}", suffix, *times, *ratios, f"{study['gigabytes']:.2f} GB")
    shapes(trials)
