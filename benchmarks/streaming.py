"""`stability describe` on a folder of answers that outgrow memory, against a plain scan of it."""

import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.markdown import header, heading, row, seconds
from benchmarks.processes import STABILITY, in_own_process, measured

FORMATS = ("parquet", "csv")
MODELS, PROFILES, OPTIONS = 20, 40, 5

# Every column of every row is decoded, on all cores, and nothing is kept.
_SCAN = """
import sys, pyarrow.dataset
print(sum(map(len, pyarrow.dataset.dataset(sys.argv[1], format=sys.argv[2]).to_batches())))
"""
# Parquet stores text as codes, and a scan that is told to keep them so is quicker.
_SCAN_OF_CODES = """
import sys, pyarrow.dataset
coded = pyarrow.dataset.ParquetFileFormat(dictionary_columns=["model", "idea", "profile"])
print(sum(map(len, pyarrow.dataset.dataset(sys.argv[1], format=coded).to_batches())))
"""


def write_files(folder: Path, rows: int, cells: int, kind: str, shuffled: bool) -> None:
    """A file for each model. Each cell has its own mean answer."""
    ideas, repeats = max(cells // (MODELS * PROFILES), 2), max(rows // cells, 2)
    rng, shape = np.random.default_rng(1), (ideas, PROFILES, repeats)
    order = (rng.permutation if shuffled else np.arange)(np.prod(shape))
    idea, profile, repeat = np.unravel_index(order, shape)
    usual = rng.integers(2, OPTIONS, (ideas, 1)) + 0.5 * rng.standard_normal(shape[:2])

    def named(facet: str, levels: np.ndarray) -> pa.Array:
        return pa.array([f"{facet}-{n}" for n in range(levels.max() + 1)]).take(levels)

    shared = {"idea": named("idea", idea), "profile": named("profile", profile), "repeat": repeat}
    plain = pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none")
    for model in range(MODELS):
        means = np.rint(usual + 0.5 * rng.standard_normal(shape[:2])).astype(int)
        answer = (means[idea, profile] + rng.integers(-1, 2, len(idea))).clip(1, OPTIONS)
        names = named("model", np.full(len(idea), model))
        table, path = (
            pa.table({"model": names, **shared, "answer": answer}),
            folder / f"{model}.{kind}",
        )
        if kind == "csv":
            pyarrow.csv.write_csv(table, path, plain)
        else:
            pq.write_table(table, path)


def main(rows: int, cells: int, formats: Sequence[str], shuffled: bool) -> None:
    heading(f"Answers that outgrow memory: {cells:,} cells, in {MODELS} files")
    columns = ("`describe`", "Plain scan", "Ratio", "Ratio of processor time", "Peak memory")
    header("Rows", "Files", *columns, "Scan of codes")
    for kind in formats:
        with TemporaryDirectory() as folder, TemporaryDirectory() as out:
            in_own_process(write_files, Path(folder), rows, cells, kind, shuffled)
            scan = measured(sys.executable, "-c", _SCAN, folder, kind)
            codes = kind == "parquet" and measured(sys.executable, "-c", _SCAN_OF_CODES, folder)
            ours = measured(STABILITY, "describe", folder, "--out", out)
            size = sum(path.stat().st_size for path in Path(folder).iterdir())
        row(
            f"{int(scan.output):,}",
            f"{size / 1e9:.2f} GB of {kind}" + ", shuffled" * shuffled,
            seconds(ours.wall),
            seconds(scan.wall),
            f"{ours.wall / scan.wall:.1f}",
            f"{ours.processor / scan.processor:.1f}",
            ours.memory,
            seconds(codes.wall) if codes else "",
        )
