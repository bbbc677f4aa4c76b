"""Qualtrics exports: a column for each question, under two or three header rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.readers.read_settings import SourceTable
from stability.study.categoricals import key, label, recode

_BOOKKEEPING = re.compile(
    r"(start|end|recorded)date|status|ipaddress|duration\(inseconds\)|recipient\w+|"
    r"externalreference|locationl\w+|distributionchannel"
)
_RESPONSES = ("", "0", "4", "16", "ipaddress", "imported", "offline")  # not previews, tests or spam
_QUESTION_ID = re.compile(r'\{"ImportId":\s*"QID\d+(#\d+)?(_\d+)*"\}')
_QUESTION_NAME = re.compile(r"Q\d+([._#]\d+)*")


def is_export(frame: pd.DataFrame) -> bool:
    if frame.empty:
        return False
    dates = {"startdate", "enddate", "recordeddate"} & set(map(key, frame))
    return bool(dates & set(map(key, frame.iloc[0]))) or _header_rows(frame) > 0


def responses(table: SourceTable) -> SourceTable:
    """The rows of real responses, each of which is a run. Text entries and timings are no items."""
    frame = table.frame
    if below := _header_rows(frame):
        items = [n for n, cell in frame.iloc[below - 1].items() if _QUESTION_ID.match(label(cell))]
    else:  # only the questions' texts stand below the names
        below, items = 1, list(filter(_QUESTION_NAME.fullmatch, frame))
    frame, notes = frame.iloc[below:], table.notes
    names = {key(name): name for name in frame}
    if "status" in names:
        status = recode(frame[names["status"]], key)
        real = np.asarray(status.isin(_RESPONSES) | status.isna())
        if not real.all():
            notes += (f"{(~real).sum():,} previews, tests or spam were not read.",)
        frame = frame[real]
    frame = frame.drop(columns=[names[k] for k in names if _BOOKKEEPING.fullmatch(k)])
    if "responseid" in names and not {"run", "runid"} & set(names):
        frame = frame.rename(columns={names["responseid"]: "run"})
    unused = {
        n: c.cat.remove_unused_categories() for n, c in frame.items() if c.dtype == "category"
    }
    return replace(table, frame=frame.assign(**unused), items=tuple(items), notes=notes)


def _header_rows(frame: pd.DataFrame) -> int:
    """How many rows lie down to the one of import ids; none if there is no such row."""
    marked = [
        any('{"ImportId"' in str(cell)[:20] for cell in row) for row in frame.head(2).to_numpy()
    ]
    return marked.index(True) + 1 if any(marked) else 0
