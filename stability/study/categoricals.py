"""Columns as categories of text, so that later work is on integer codes."""

import re
import unicodedata
from collections.abc import Callable, Container, Sequence

import numpy as np
import pandas as pd

_INVISIBLE = str.maketrans("\u00a0\u202f", "  ", "\ufeff\u200b\0")
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def as_text(value: object) -> str:
    """A value as trimmed text. The float 4.0 is written 4, but the text `4.0` stays."""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value)).translate(_INVISIBLE).strip()


def label(value: object) -> str:
    """A value as trimmed text, with `4.0` written 4."""
    text = as_text(value)
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def level_named(value: object, levels: Container[str]) -> str:
    """The level that a value names. `1.0` names `1` only if it is no level itself."""
    return as_text(value) if as_text(value) in levels else label(value)


def key(name: object) -> str:
    """A name without case or separators, so that `Question ID` equals `question_id`."""
    return re.sub(r"[\s_\"-]", "", label(name).casefold())


def natural_order(text: str) -> tuple[str, str]:
    """Sort key under which q2 comes before q10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text


def recode(column: pd.Series, rename: Callable[[object], str] = label) -> pd.Series:
    """The column as sorted categories, renaming each distinct value once. Blanks become missing."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = codes_of(column), column.cat.categories
        used = _occurring(codes, len(values))
    else:
        codes, values = pd.factorize(column)
        used = np.ones(len(values), bool)
    names = [rename(value) if occurs else "" for value, occurs in zip(values, used, strict=True)]
    categories = pd.Index(sorted(set(names) - {""}, key=natural_order), dtype="str")
    positions = np.append(categories.get_indexer(names), -1)
    return pd.Series(renumber(codes, positions, categories), index=column.index, copy=False)


def renumber(codes: np.ndarray, positions: np.ndarray, categories: pd.Index) -> pd.Categorical:
    """The categories at `positions[codes]`. One-byte codes use `translate`, which is faster."""
    if codes.dtype.itemsize == 1 and len(categories) < 127 and codes.flags.c_contiguous:
        table = np.full(256, -1, np.int8)
        table[: len(positions)], table[-1] = positions, positions[-1]
        codes = np.frombuffer(bytearray(codes.data).translate(table.tobytes()), np.int8)
    else:
        codes = positions.astype(np.min_scalar_type(-len(categories) - 2))[codes]
    return pd.Categorical.from_codes(codes, categories, validate=False)


def codes_of(column: pd.Series) -> np.ndarray:
    return column.array.codes


def _occurring(codes: np.ndarray, size: int) -> np.ndarray:
    """Which codes occur. Every 101st row usually has them all, which saves a full pass."""
    seen = np.zeros(size + 1, bool)
    for step in (101, 1):
        if not seen[:-1].all():
            seen[codes[::step]] = True
    return seen[:-1]


def numbered(keys: np.ndarray, span: int) -> tuple[np.ndarray, np.ndarray]:
    """A faster `pd.factorize(keys, sort=True)`, for integers from 0 to below `span`."""
    if span > 4 * len(keys):
        return pd.factorize(keys, sort=True)
    occurs = np.zeros(span, bool)
    occurs[keys] = True
    return (np.cumsum(occurs) - 1)[keys], np.flatnonzero(occurs)


def combinations(table: pd.DataFrame, columns: Sequence[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Number the distinct rows of categorical columns in sorted order, and list them."""
    index, distinct = numbered(*_row_keys(table, columns))
    example = np.empty(len(distinct), np.int64)
    example[index] = np.arange(len(table))
    return index, table[list(columns)].take(example).reset_index(drop=True)


def count_combinations(table: pd.DataFrame, columns: Sequence[str]) -> int:
    """How many distinct rows categorical columns have."""
    keys, span = _row_keys(table, columns)
    return (
        len(pd.unique(keys)) if span > 4 * len(keys) else int(np.count_nonzero(np.bincount(keys)))
    )


def _row_keys(table: pd.DataFrame, columns: Sequence[str]) -> tuple[np.ndarray, int]:
    """An integer for each row, in the rows' sorted order, and a bound on them."""
    keys, span = np.zeros(len(table), np.int64), 1
    for name in columns:
        column = table[name].array
        size = len(column.categories) + 1  # a missing value's code is -1
        if span * size >= 2**62:
            keys, span = pd.factorize(keys, sort=True)[0], len(table)
        keys *= size
        keys += column.codes
        keys += 1
        span *= size
    return keys, span


def drop_unused(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Forget the levels that no row has any more."""
    trimmed = {}
    for name in columns:
        codes, levels = codes_of(table[name]), table[name].cat.categories
        if not (used := _occurring(codes, len(levels))).all():
            trimmed[name] = renumber(codes, np.append(np.cumsum(used) - 1, -1), levels[used])
    return table.assign(**trimmed).reset_index(drop=True)


def components(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each (left, right) pair, its connected component in the graph of all the pairs."""
    # Imported here because SciPy's graph module is slow to load and seldom needed.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    left, right = left.astype(np.int64), right.astype(np.int64) + int(left.max()) + 1
    size = right.max() + 1
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(size, size))
    component = connected_components(graph, directed=False)[1]
    return np.unique(component[left], return_inverse=True)[1]
