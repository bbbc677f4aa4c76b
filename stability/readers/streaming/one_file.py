"""One pass over a file of single answers, which counts its rows by cell and answer.

The checks for copies and for unnamed facets need single rows. So the rows of a sample of whole
cells are kept as they are. A hash of a cell's levels chooses it, alike in every file.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from stability._files import naming_file
from stability.readers.find_files import File
from stability.readers.formats import qualtrics
from stability.readers.open_file import open_in_parts
from stability.readers.read_settings import Request, SourceTable
from stability.readers.streaming.tally import Counted, Tally, as_levels, count_rows, hashes
from stability.readers.tidy.columns import name_columns, with_fields, with_usual_facets
from stability.readers.tidy.wide_to_long import lengthen
from stability.readers.tools import edsl
from stability.study.names import IDEA, MARKERS, MODEL, ROLES, SHOWN, TARGET
from stability.study.validation import choose_facets

RUN, TEXT = "run", "raw_text"

_COUNTED_BY = ("answer", "status", TARGET, SHOWN, MARKERS, "read_by", "legend")
_WEIGHTS = {"count", "probability", "logprob", "top_logprobs"}


class NeedsSingleRows(Exception):
    """The file is no plain table of single answers, or counting would lose what may be kept."""


@dataclass(frozen=True)
class Job:
    """What every file of one input is counted with."""

    request: Request
    may_lose: bool  # whether runs and replies' text may be left out
    sampled: float  # the fraction of cells whose rows are kept
    most_sampled: int  # rows of one file; with few cells, even one of them is too large to keep
    anchor: int = 0  # the hash of one cell that is sure to be among them


@dataclass(frozen=True)
class Columns:
    """A file's columns, by its own names."""

    counted_by: list[str]
    sampled_by: list[str]
    lost: dict[str, str]  # by our name


@dataclass(frozen=True, eq=False)
class CountedFile:
    sample: SourceTable
    rest: Counted
    rows: int
    lost: dict[str, str]


def anchor_of(file: File, job: Job) -> int:
    """The hash of the first row's cell."""
    with naming_file(file.name):
        table = next(_parts(file, job.request)[0])
        names = _columns(table, job).sampled_by
        return int(hashes(_levels(table.frame.head(1), names), names)[0])


def count_file(file: File, job: Job) -> CountedFile:
    tally, rows, columns = Tally(), 0, None
    samples: list[pd.DataFrame] = []
    with naming_file(file.name):
        tables, finish = _parts(file, job.request)
        for table in tables:
            columns, frame = columns or _columns(table, job), table.frame
            room = job.most_sampled - sum(map(len, samples))
            kept, counted = _split(_levels(frame, columns.counted_by), columns, job, room)
            samples.append(_as_text(frame.take(kept), columns.counted_by))
            tally.add(counted)
            rows += len(frame)
        assert columns
        rest, sample = tally.total(), pd.concat(samples)
        rest = replace(rest, rows=_levels(finish(rest.rows), columns.counted_by))
        sample = finish(sample.astype("category"))
    return CountedFile(replace(table, frame=sample), rest, rows, columns.lost)


def _split(rows: pd.DataFrame, columns: Columns, job: Job, room: int) -> tuple[np.ndarray, Counted]:
    """The positions of the rows that stay single, and the counts of the others."""
    counted, which = count_rows(rows, rows.index.to_numpy())
    # Unsigned numbers wrap around, so the distance from the anchor is uniform.
    distance = hashes(counted.rows, columns.sampled_by) - np.uint64(job.anchor)
    sampled = distance <= job.sampled * 2.0**64
    if not (room and sampled.any()):
        return np.arange(0), counted
    kept = np.flatnonzero(sampled[which])
    if len(kept) <= room:
        return kept, counted.take(np.flatnonzero(~sampled))
    others = rows.take(np.delete(np.arange(len(rows)), kept[:room]))
    return kept[:room], count_rows(others, others.index.to_numpy())[0]


def _parts(
    file: File, request: Request
) -> tuple[Iterator[SourceTable], Callable[[pd.DataFrame], pd.DataFrame]]:
    if (opened := open_in_parts(file.path, request)) is None:
        raise NeedsSingleRows

    def tables() -> Iterator[SourceTable]:
        empty = True
        for table in (table for table in opened.tables if len(table.frame)):
            empty = False
            yield with_fields(replace(table, name=file.name), file.fields)
        if empty:  # Reading it whole says what is wrong.
            raise NeedsSingleRows

    return tables(), opened.finish


def _columns(table: SourceTable, job: Job) -> Columns:
    request, head = with_usual_facets(job.request), replace(table, frame=table.frame.head(1000))
    exported = qualtrics.is_export(head.frame) or edsl.is_export(head.frame)
    if exported or request.wide or any("{" in name for name in request.columns):
        raise NeedsSingleRows
    named = name_columns(head, request)
    has, parsed = set(named.frame), request.parse or "answer" not in named.frame
    if has & _WEIGHTS or lengthen(named, request).melted or (parsed and IDEA not in has):
        raise NeedsSingleRows
    facets = set(named.facets if request.facets is None else ())
    if request.named_facets or has & set(ROLES) or not facets:
        facets |= set(choose_facets(named.frame, request.facets, request.roles))
    replies = ("finish_reason", "answer" if "answer" in has else TEXT) if parsed else ()
    counted_by = has & {*facets, *_COUNTED_BY, *request.where, *replies}
    lost = (has & {RUN, TEXT}) - counted_by - ({TEXT} if parsed else set())
    if lost and not job.may_lose:
        raise NeedsSingleRows
    # A sampled cell is kept for every model, and whatever `where` goes on to select.
    sampled_by = sorted(facets - {MODEL, *request.where} or facets)

    def theirs(name: str) -> str:
        return named.origins.get(name, name)

    return Columns(
        sorted({*map(theirs, counted_by)}),
        [*map(theirs, sampled_by)],
        {name: theirs(name) for name in sorted(lost)},
    )


def _levels(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: as_levels(frame[name]) for name in names}, copy=False)


def _as_text(rows: pd.DataFrame, counted_by: list[str]) -> pd.DataFrame:
    """Spelled as the counted rows are, and without the categories of rows that were left behind."""
    return rows.assign(**_levels(rows, counted_by)).astype("str")
