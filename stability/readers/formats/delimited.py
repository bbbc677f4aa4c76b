"""CSV and TSV, as spreadsheets and scripts write them. Every value is read as text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stability.errors import InputError, listing
from stability.readers.formats.header import (
    find_header,
    header_strength,
    title_note,
    without_filler,
)
from stability.readers.read_settings import Parts, Request, SourceTable
from stability.readers.tidy.columns import MEANING, known_keys
from stability.study.categoricals import key
from stability.study.names import MARKERS, ROLES, SHOWN
from stability.study.validation import column_names

DELIMITERS = ",;\t|"
PART_BYTES = 32 << 20  # in memory, of a file that is read in parts
_HEAD_CHARACTERS = 120_000  # below the csv module's limit on a field
_HEAD_ROWS = 300
_BLOCK_BYTES = 8 << 20  # no row may be longer
_LEVELS = pa.dictionary(pa.int32(), pa.string())
_SMALL_NUMBER = pa.int8()
_DECIMAL_COMMA = r"\s*-?\d+(?:,\d+)?(?:[eE][-+]?\d+)?\s*"
_TEXTS = (*ROLES, SHOWN, MARKERS, "options", "raw_text")  # in these, 1,2 is a name or a list
_THOUSANDS = r"\s*[1-9]\d{0,2},\d{3}\s*"


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    titles: list[list[str]]
    header: list[str]
    sample: list[list[str]]
    lines: int  # up to the end of the header


def open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
    return io.TextIOWrapper(pa.input_stream(str(path)), codec, newline="")


def read_delimited(path: Path, request: Request) -> SourceTable:
    dialect = _dialect_of(path, request)
    types = _column_types(dialect, request)
    try:
        table = _table(path, dialect, types, request.encoding)
    except pa.ArrowInvalid:
        if _SMALL_NUMBER not in types.values():
            raise
        # Further down, a column of small numbers holds something else.
        table = _table(path, dialect, _without_small_numbers(types), request.encoding)
    frame = _with_numbers(_frame(table, dialect), dialect, request)
    return SourceTable(path.name, frame, title_note(dialect.titles))


def delimited_parts(path: Path, request: Request) -> Parts:
    dialect = _dialect_of(path, request)
    types = _without_small_numbers(_column_types(dialect, request))

    def tables() -> Iterator[SourceTable]:
        start = 0
        with _parsing(dialect, types, request.encoding, quotes=True) as options:
            for table in _gathered(pyarrow.csv.open_csv(str(path), *options)):
                frame = _frame(table, dialect, start)
                yield SourceTable(path.name, frame, title_note(dialect.titles))
                start += len(table)

    return Parts(tables(), partial(_with_numbers, dialect=dialect, request=request))


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(own.nbytes for own in waiting) >= PART_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting = []
    if waiting:
        yield pa.Table.from_batches(waiting)


def _dialect_of(path: Path, request: Request) -> _Dialect:
    known = known_keys(request.named_columns)
    with open_text(path, request.encoding) as file:
        head = file.read(_HEAD_CHARACTERS)
    if head.count("\0") > len(head) / 4:  # UTF-16 without a byte-order mark
        raise UnicodeError
    dialects = [_dialect(head, delimiter, known) for delimiter in DELIMITERS]
    dialect = max(dialects, key=lambda dialect: header_strength(dialect.header, known))
    if not dialect.sample and len(head) < _HEAD_CHARACTERS:
        raise InputError("The table has a header but no rows. Give one row for each answer.")
    return dialect


def _dialect(head: str, delimiter: str, known: Set[str]) -> _Dialect:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    numbered = [(row, reader.line_num) for row in islice(reader, _HEAD_ROWS)]
    rows = [row for row, _ in numbered]
    at = find_header(rows, known)
    return _Dialect(delimiter, rows[:at], rows[at], rows[at + 1 :], numbered[at][1])


def _frame(table: pa.Table, dialect: _Dialect, start: int = 0) -> pd.DataFrame:
    """`start` is the number of the table's first row in the file."""
    frame = pd.DataFrame({name: _as_text(table[name]) for name in table.column_names}, copy=False)
    frame = without_filler(frame.set_axis(frame.index + start))
    _refuse_swallowed_rows(frame, dialect.delimiter)
    return frame


def _with_numbers(frame: pd.DataFrame, dialect: _Dialect, request: Request) -> pd.DataFrame:
    if dialect.delimiter == "," or frame.empty:
        return frame
    meanings = MEANING | {key(theirs): ours for ours, theirs in request.columns.items()}
    meanings |= {key(name): role for role, names in request.roles.items() for name in names}
    numbers = [name for name in frame if meanings.get(key(name), key(name)) not in _TEXTS]
    return frame.assign(**{name: _with_decimal_points(frame[name]) for name in numbers})


def _column_types(dialect: _Dialect, request: Request) -> dict[str, pa.DataType]:
    names, known = column_names(dialect.header), known_keys(request.named_columns)
    return {name: _column_type(name, n, dialect, known) for n, name in enumerate(names)}


def _without_small_numbers(types: dict[str, pa.DataType]) -> dict[str, pa.DataType]:
    return {name: _LEVELS if kind == _SMALL_NUMBER else kind for name, kind in types.items()}


def _column_type(name: str, position: int, dialect: _Dialect, known: Set[str]) -> pa.DataType:
    """The fastest type that loses nothing: small integers, dictionary-coded text, or text."""
    values = [row[position] for row in dialect.sample if position < len(row)]
    meaning = MEANING.get(key(name))
    if meaning in ("answer", "repeat") and re.fullmatch(r"(-?\d{0,2},)*", ",".join([*values, ""])):
        return _SMALL_NUMBER
    levels = key(name) in known and meaning not in ("raw_text", "response_id")
    return _LEVELS if levels or len(set(values)) <= len(values) / 2 else pa.string()


def _as_text(column: pa.ChunkedArray) -> pd.Series:
    if column.type != _SMALL_NUMBER:
        # UTF-8 is checked here, once for each level. The parser would check every row.
        for chunk in column.chunks:
            try:
                getattr(chunk, "dictionary", chunk).validate(full=True)
            except pa.ArrowInvalid as error:
                raise UnicodeError from error
        return column.to_pandas()
    low, high = (end.as_py() or 0 for end in pc.min_max(column).values())
    kind = np.int8 if high - low < 127 else np.int16
    codes = column.fill_null(low).to_numpy() - np.array(low, kind)
    if column.null_count:
        codes[column.is_null().to_numpy()] = -1
    levels = [str(number) for number in range(low, high + 1)]
    return pd.Series(pd.Categorical.from_codes(codes, levels, validate=False), copy=False)


def _table(path: Path, dialect: _Dialect, types: dict[str, pa.DataType], encoding: str) -> pa.Table:
    with _parsing(dialect, types, encoding, quotes=_has_quotes(path)) as options:
        return pyarrow.csv.read_csv(str(path), *options)


@contextmanager
def _parsing(
    dialect: _Dialect, types: dict[str, pa.DataType], encoding: str, *, quotes: bool
) -> Iterator[tuple[Any, ...]]:
    """Arrow's options, and its errors in our words."""
    ragged = []

    def on_ragged_row(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f"{dialect.delimiter} \t\x1a"):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        yield (
            pyarrow.csv.ReadOptions(
                column_names=list(types),
                skip_rows=dialect.lines,
                encoding=encoding,
                block_size=_BLOCK_BYTES,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.delimiter,
                newlines_in_values=quotes,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if "straddl" in str(error):  # Arrow's word for a row that spans its blocks
            raise InputError(
                f"A row is longer than {_BLOCK_BYTES >> 20} MB, which is the limit. Close any "
                "quote that was left open, shorten the row, or save the table as Parquet."
            ) from error
        if not ragged:
            raise
        raise InputError(
            f"The row {listing([ragged[0].text])} has {ragged[0].actual_columns} values, but the "
            f"header has {len(types)}. Complete or remove the row, and put quotes around any "
            f"value that holds {dialect.delimiter!r}."
        ) from error


def _has_quotes(path: Path) -> bool:
    """Without any, no value holds a line break, and the file can be split into blocks faster."""
    with pa.input_stream(str(path)) as file:
        return any(b'"' in block for block in iter(lambda: file.read(1 << 18), b""))


def _refuse_swallowed_rows(frame: pd.DataFrame, delimiter: str) -> None:
    """A quote left open in the last column takes in the rows below it, and the CSV still parses."""
    last = frame.iloc[:, -1]
    texts = pd.Series(last.cat.categories if last.dtype == "category" else last, dtype="str")
    texts = texts[texts.str.contains("[\r\n]")]
    if texts.empty or frame.shape[1] < 2:
        return
    starts = set(frame.iloc[:, 0].dropna().unique()) - {""}
    value = rf"[^{delimiter}\r\n]*"
    row = rf"[\r\n]({value})(?:[{delimiter}](?! ){value}){{{frame.shape[1] - 1}}}"
    for text in texts:
        for line in re.finditer(row, text):
            if line[1] in starts or line[1].isdigit() or text.endswith(("\r", "\n")):
                raise InputError(
                    f"The value {listing([text])} seems to hold other rows, because its opening "
                    "quote is not closed. Close the quote, or save the table as Parquet."
                )


def _with_decimal_points(column: pd.Series) -> pd.Series:
    """Read 0,25 as 0.25 in a column of numbers. `1,000` is ambiguous, and is left to be refused."""
    coded = column.dtype == "category"
    texts = pd.Series(column.cat.categories if coded else column, dtype="str")
    texts = texts[~texts.isin(["", "NA"])]
    if (
        not texts.str.contains(",", regex=False).any()
        or not texts.str.fullmatch(_DECIMAL_COMMA).all()
        or texts.str.fullmatch(_THOUSANDS).any()
    ):
        return column
    return column.astype("str").str.replace(",", ".", regex=False)
