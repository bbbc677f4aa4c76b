"""From files that outgrow memory to a study of counts, on threads or on a Dask cluster."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from stability._cluster import connect
from stability._threads import threads
from stability.errors import ON_COMMAND_LINE, listing
from stability.readers.find_files import File, Found, file_digest
from stability.readers.open_file import estimated_size
from stability.readers.read_settings import Request, SourceTable
from stability.readers.streaming.one_file import (
    RUN,
    TEXT,
    CountedFile,
    Job,
    NeedsSingleRows,
    anchor_of,
    count_file,
)
from stability.readers.streaming.tally import Counted, Tally, as_levels
from stability.readers.tidy.combine import assemble
from stability.readers.tidy.sanity_checks import SAMPLED_ROWS
from stability.study.study import Provenance, Study

# Past the first limit, rows are counted if that loses only the numbers of repeats. Past either of
# the others they are counted even if it loses runs or the text of replies.
ROWS_IN_MEMORY = 20_000_000
ROWS_WITH_DETAILS = 50_000_000
BYTES_WITH_DETAILS = 4_000_000_000

_MOST_THREADS = 4  # Each holds a few hundred MB.
_ROWS_OF_A_FILE = 1 << 40  # A row's place is its file's number times this, plus its own.

_NEEDS = {
    RUN: "so answers from one run count as independent: intervals of scores and effects do not "
    "allow for runs, and may be too narrow",
    TEXT: "so there is no sample of replies, and none can be read again or judged",
}


def counted_study(found: Found, request: Request) -> Study | None:
    """The study as counts, or None if its files fit in memory or need their single rows."""
    sizes = [estimated_size(file.path) for file in found.files]
    rows, size = map(sum, zip(*(own or (0, 0) for own in sizes), strict=True))
    may_lose = rows > ROWS_WITH_DETAILS or size > BYTES_WITH_DETAILS
    if None in sizes or not (rows > ROWS_IN_MEMORY or may_lose):
        return None
    most_sampled = SAMPLED_ROWS * max(10 // len(found.files), 1)
    job = Job(request, may_lose, SAMPLED_ROWS / max(rows, 1), most_sampled)
    files = [replace(file, path=file.path.resolve()) for file in found.files]
    try:
        job = replace(job, anchor=anchor_of(files[0], job))
        with _executor(request.scheduler, files) as (executor, slots, notes):
            counted, tables, digests = _count(files, job, executor, slots)
    except NeedsSingleRows:
        return None
    pa.default_memory_pool().release_unused()
    origin = Provenance(found.name, found.source, found.sha256(digests), notes=found.notes)
    study = assemble(tables, request, origin)
    lost = {ours: theirs for file in counted for ours, theirs in file.lost.items()}
    answers = study.answers.drop(columns=["repeat", *lost], errors="ignore")
    return replace(
        study, answers=answers, provenance=study.provenance.noting(*_notes(counted, lost), *notes)
    )


def _notes(counted: Sequence[CountedFile], lost: dict[str, str]) -> Iterator[str]:
    rows, kept = sum(f.rows for f in counted), sum(len(f.sample.frame) for f in counted)
    yield (
        f"The {rows:,} rows were counted by cell and answer as they were read, to save memory, "
        f"so a row of the study may stand for many. Copies and unnamed facets were looked for in "
        f"{kept:,} of them."
    )
    for ours, theirs in lost.items():
        yield (
            f"The column {listing([theirs])} needs single rows and was not kept, {_NEEDS[ours]}. "
            f"To keep it, read at most {ROWS_WITH_DETAILS:,} rows and "
            f"{BYTES_WITH_DETAILS / 1e9:g} GB at a time."
        )


@contextmanager
def _executor(
    scheduler: str | None, files: Sequence[File]
) -> Iterator[tuple[Executor, int, tuple[str, ...]]]:
    """Where to count, how many files at once, and what to note about that."""
    notes: tuple[str, ...] = ()
    if scheduler:
        paths = [file.path for file in files]
        with connect(scheduler) as client:
            seen = client.run(_sizes, paths, on_error="return").values()
            if seen and all(own == _sizes(paths) for own in seen):
                yield client.get_executor(pure=False), sum(client.nthreads().values()), ()
                return
        notes = ("Not every worker of the cluster can read the files, so they were counted here.",)
    slots = min(pa.cpu_count(), _MOST_THREADS)
    with threads(slots) as pool:
        yield pool, slots, notes


def _sizes(paths: Sequence[Path]) -> list[int]:
    return [path.stat().st_size if os.access(path, os.R_OK) else -1 for path in paths]


def _count(
    files: Sequence[File], job: Job, executor: Executor, slots: int
) -> tuple[list[CountedFile], list[SourceTable], list[str]]:
    """A few files at a time, so that their counts are merged before more are made."""
    tallies: dict[tuple[str, ...], Tally] = defaultdict(Tally)  # by their columns
    counted: list[CountedFile] = []
    digests = []
    for batch in batched(files, 2 * slots):
        futures = [executor.submit(_task, file, job, ON_COMMAND_LINE.get()) for file in batch]
        digests += [executor.submit(file_digest, file.path) for file in batch]
        while futures:
            own = futures.pop(0).result()
            tallies[tuple(own.rest.rows)].add(own.rest, len(counted) * _ROWS_OF_A_FILE)
            counted.append(replace(own, rest=own.rest.take(np.arange(0))))
    # Each different row goes back to the file where it first stood, for messages to name.
    rests = [file.rest for file in counted]
    while tallies:
        total = tallies.popitem()[1].total()
        order = np.argsort(total.first)
        starts = np.searchsorted(total.first[order], np.arange(1, len(files)) * _ROWS_OF_A_FILE)
        for number, rows in enumerate(np.split(order, starts)):
            rests[number] = total.take(rows) if len(rows) else rests[number]
    tables = [_table(file, rest) for file, rest in zip(counted, rests, strict=True)]
    return counted, [t for t in tables if len(t.frame)], [digest.result() for digest in digests]


def _task(file: File, job: Job, on_command_line: bool) -> CountedFile:
    """Another thread or process does not know how the user would type a setting."""
    ON_COMMAND_LINE.set(on_command_line)
    return count_file(file, job)


def _table(file: CountedFile, rest: Counted) -> SourceTable:
    """The sampled rows and the counted ones, in the file's order."""
    sample, places, columns = file.sample.frame, rest.first % _ROWS_OF_A_FILE, {}
    for name in sample:
        # A run may not be empty, though it is dropped once the study is checked.
        code = np.int8(0 if name == file.lost.get(RUN) else -1)
        stand_in = pd.Categorical.from_codes(np.full(len(rest), code), pd.Index(["-"], dtype="str"))
        columns[name] = union_categoricals([as_levels(sample[name]), rest.rows.get(name, stand_in)])
    frame = pd.DataFrame(columns, np.append(sample.index, places)).sort_index()
    return replace(file.sample, frame=frame, counts=pd.Series(rest.counts, places))
