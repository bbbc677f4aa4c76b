"""Excel workbooks."""

from collections.abc import Set
from pathlib import Path

import pandas as pd

from stability.errors import InputError, listing
from stability.readers.formats import header
from stability.readers.read_settings import SourceTable
from stability.study.categoricals import key
from stability.study.validation import column_names


def read_sheets(path: Path, known: Set[str]) -> list[SourceTable]:
    """The sheet with the most known columns, and all like it. A column `sheet` names each."""
    from python_calamine import CalamineError

    try:
        grids = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"This is no readable workbook ({error}). Save it again.") from error
    sheets = [
        _sheet(name, grid, known) for name, grid in grids.items() if grid.ne("").any(axis=None)
    ]
    if not sheets:
        raise InputError("The file is empty. Give a header and one row for each answer.")

    def names(sheet: SourceTable) -> set[str]:
        return set(map(key, sheet.frame)).intersection(known)

    best = max(
        sheets,
        key=lambda sheet: (header.header_strength(list(sheet.frame), known)[0], sheet.frame.size),
    )
    chosen = [sheet for sheet in sheets if names(sheet) == names(best)]
    others = [sheet.name for sheet in sheets if sheet not in chosen]
    notes = (f"Sheets with other columns were not read: {listing(others)}.",) if others else ()
    if len(chosen) == 1 and "sheet" not in known:
        return [SourceTable("", best.frame, best.notes + notes)]
    return [SourceTable(s.name, s.frame.assign(sheet=s.name), s.notes + notes) for s in chosen]


def _sheet(name: str, grid: pd.DataFrame, known: Set[str]) -> SourceTable:
    rows = grid.head(header.SEARCHED_ROWS).fillna("").to_numpy().tolist()
    at = header.find_header(rows, known)
    frame = grid.iloc[at + 1 :].set_axis(column_names(rows[at]), axis=1).reset_index(drop=True)
    return SourceTable(name, header.without_filler(frame), header.title_note(rows[:at]))
