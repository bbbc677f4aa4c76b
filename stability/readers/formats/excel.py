"""Excel workbooks."""

from collections.abc import Set
from pathlib import Path

import pandas as pd

from stability.errors import InputError, listing
from stability.readers.formats.header import (
    SEARCHED_ROWS,
    column_names,
    find_header,
    header_strength,
    title_note,
    without_filler,
)
from stability.readers.read_settings import SourceTable
from stability.study.categoricals import key


def read_sheets(path: Path, known: Set[str]) -> list[SourceTable]:
    """The sheet with the most known columns, and any with the same ones, named in `sheet`."""
    from python_calamine import CalamineError

    try:
        grids = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"This is no readable workbook ({error}). Save it again.") from error
    parts = [
        _sheet(name, grid, known) for name, grid in grids.items() if grid.ne("").any(axis=None)
    ]
    if not parts:
        raise InputError("The file is empty. Give a header and one row for each answer.")

    def names(part: SourceTable) -> set[str]:
        return known & set(map(key, part.frame))  # type: ignore[return-value]

    best = max(
        parts, key=lambda part: (header_strength(list(part.frame), known)[0], part.frame.size)
    )
    chosen = [part for part in parts if names(part) == names(best)]
    others = [part.name for part in parts if part not in chosen]
    notes = (f"Sheets with other columns were not read: {listing(others)}.",) if others else ()
    if len(chosen) == 1 and "sheet" not in known:
        return [SourceTable("", best.frame, best.notes + notes)]
    return [SourceTable(p.name, p.frame.assign(sheet=p.name), p.notes + notes) for p in chosen]


def _sheet(name: str, grid: pd.DataFrame, known: Set[str]) -> SourceTable:
    rows = grid.head(SEARCHED_ROWS).fillna("").to_numpy().tolist()
    at = find_header(rows, known)
    frame = grid.iloc[at + 1 :].set_axis(column_names(rows[at]), axis=1).reset_index(drop=True)
    return SourceTable(name, without_filler(frame), title_note(rows[:at]))
