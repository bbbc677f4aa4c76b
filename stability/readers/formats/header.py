"""Finding the header below any title rows, and dropping rows that hold no data."""

from collections.abc import Sequence, Set

import numpy as np
import pandas as pd

from stability.errors import InputError, listing
from stability.study.categoricals import key, label

SEARCHED_ROWS = 50


def header_strength(row: Sequence[object], known: Set[str]) -> tuple[int, int]:
    """How many of a row's cells are known column names, and how many are filled."""
    cells = [key(cell) for cell in row]
    return len(known & set(cells)), sum(map(bool, cells))


def find_header(rows: Sequence[Sequence[object]], known: Set[str]) -> int:
    """The first row with the most known names, among those about as full as the table."""
    strengths = [header_strength(row, known) for row in rows[:SEARCHED_ROWS]]
    filled = sorted(count for _, count in strengths if count)
    if not filled:
        raise InputError("The file is empty. Give a header and one row for each answer.")
    usual = filled[len(filled) // 2]
    scores = [(names > 1, count > usual / 2, names) for names, count in strengths]
    return scores.index(max(scores))


def title_note(rows: Sequence[Sequence[object]]) -> tuple[str, ...]:
    texts = [text for row in rows if (text := " ".join(map(label, row)).strip())]
    return (f"Rows above the header were not read: {listing(texts, 3)}.",) if texts else ()


def without_filler(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, empty unnamed columns, and the header where joined files repeat it."""
    unnamed = [name for name in frame if name.startswith("(unnamed")]
    frame = frame.drop(columns=[name for name in unnamed if _equals(frame[name], "").all()])
    for is_header in (False, True):
        filler = np.ones(len(frame), bool)
        for name in frame.columns.difference(unnamed if is_header else [], sort=False):
            filler &= _equals(frame[name], name if is_header else "")
            if not filler.any():
                break
        else:
            frame = frame[~filler]
    return frame


def _equals(column: pd.Series, text: str) -> np.ndarray:
    if column.dtype != "category":
        return (column.fillna("").astype("str").str.strip(" \t\ufeff") == text).to_numpy()
    equal = np.asarray(column.cat.categories.astype("str").str.strip(" \t\ufeff") == text)
    if not equal.any() and (text or not column.hasnans):
        return np.zeros(len(column), bool)
    return np.append(equal, not text)[column.array.codes]
