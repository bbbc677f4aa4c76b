"""CSV files in which a spreadsheet finds no formula."""

from pathlib import Path

import pandas as pd

_FORMULA = r"\s*[=+\-@]"
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that starts like a formula gets a leading apostrophe; numbers such as -1 do not."""
    text = table.select_dtypes(exclude=["number", "bool"]).astype("str")
    defused = table.assign(**{name: _defused(column) for name, column in text.items()})
    # With CRLF row ends (RFC 4180), the writer quotes a bare CR inside a name.
    defused.to_csv(path, index=False, lineterminator="\r\n")


def _defused(column: pd.Series) -> pd.Series:
    texts = column.drop_duplicates()
    formulas = texts[texts.str.match(_FORMULA) & ~texts.str.fullmatch(_NUMBER)]
    return column.mask(column.isin(formulas), "'" + column) if len(formulas) else column
