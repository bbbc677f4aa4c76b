"""Tables that users bring beside their answers: attributes of levels, and norms."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, listing
from stability.published.load import loader_of
from stability.published.registry import registry
from stability.readers.download import fetch_files
from stability.readers.open_file import open_file
from stability.readers.read_settings import Request
from stability.readers.tidy.columns import MEANING
from stability.study.categoricals import key, label
from stability.study.names import MISSING, MODEL, ROLES
from stability.study.options import as_number, spelling

type TableSource = str | Path | pd.DataFrame

_NORM_NAMES = ("instrument", "subscale", "profile", "group")
_NORM_NUMBERS = ("mean", "sd", "n", "lowest", "highest")


def read_attributes(
    source: TableSource, facets: Sequence[str] = (), *, encoding: str | None = None
) -> pd.DataFrame:
    """A column for each attribute, indexed by the levels of one facet. Blanks are missing.

    The facet's column names a role or one of `facets`, and has no level twice. Of several, it is
    the model's or profile's, or else the first. A column of three or more different numbers is
    numeric, and any other is text.
    """
    known = [*dict.fromkeys([*facets, *ROLES])]
    table, name = _texts(source, known, encoding)
    with naming_file(name):
        meanings = {k: role for k, role in MEANING.items() if role in ROLES}
        meanings |= {key(facet): facet for facet in known}
        named = [column for column in table if key(column) in meanings]
        named.sort(key=lambda column: meanings[key(column)] not in (MODEL, "profile"))
        if not named or table.shape[1] < 2:
            raise InputError(
                "An attribute table needs one column 'model' or 'profile', or one named after "
                f"another facet, and one for each attribute; this has {listing(table.columns)}."
            )
        column = next((own for own in named if table.drop_duplicates()[own].is_unique), named[0])
        facet = meanings[key(column)]
        table = table.drop_duplicates().set_index(column).rename_axis(facet)
        if len(faulty := table.index[table.index.duplicated() | (table.index == "")]):
            raise InputError(f"Give each {facet} one row, with its name; see {listing(faulty)}.")
        return pd.DataFrame({name: _attribute(values) for name, values in table.items()})


def read_norms(source: TableSource, *, encoding: str | None = None) -> pd.DataFrame:
    """People's mean item scores, from a table or from the data set of this name."""
    if files := published_files(source, "norms"):
        source = loader_of(str(source)).norms(*files.values())
    columns = (*_NORM_NAMES, *_NORM_NUMBERS)
    table, name = _texts(source, columns, encoding)
    with naming_file(name):
        table = table.rename(columns=key)
        if not {"subscale", "mean"} <= set(table) <= set(columns) or table.columns.has_duplicates:
            raise InputError(
                f"Norms need the columns 'subscale' and 'mean', and may have any other of "
                f"{listing(columns, 9)}, each once. These have {listing(table.columns)}."
            )
        table = table.reindex(columns=columns, fill_value="").drop_duplicates()
        table = table.assign(**{name: _numbers(table[name]) for name in _NORM_NUMBERS})
        faults = {
            "has no subscale or no mean": (table["subscale"] == "") | table["mean"].isna(),
            "has an sd that is not positive": table["sd"] <= 0,
            "needs a whole n above 1, as in 1250": (table["n"] < 2) | (table["n"] % 1 > 0),
            "needs both lowest and highest, in that order, or neither": (
                table[["lowest", "highest"]].notna().any(axis=1)
                & ~(table["lowest"] < table["highest"])
            ),
            "is given twice for one profile and group": table.duplicated(list(_NORM_NAMES)),
        }
        for fault, rows in faults.items():
            if rows.any():
                raise InputError(
                    f"The norm {listing(table['subscale'][rows])} {fault}. Correct it."
                )
        return table.reset_index(drop=True)


def published_files(source: TableSource, kind: Literal["norms", "people"]) -> dict[str, Path]:
    """If the source is a data set's name, its files of this kind."""
    if not isinstance(source, str) or source not in registry() or Path(source).is_file():
        return {}
    entry = registry()[source]
    if not (files := getattr(entry, kind)):
        raise InputError(f"The data set {source} has no {kind}. Give a file of them.")
    return dict(fetch_files(source, entry.repository, entry.commit, files))


def open_table(
    source: TableSource, known: Sequence[str], encoding: str | None
) -> tuple[pd.DataFrame, str]:
    """The table, and what to call it. The `known` columns of a file are read as text."""
    if isinstance(source, pd.DataFrame):
        frame, name = source.reset_index(drop=not any(source.index.names)), "The table"
    elif (path := Path(source).expanduser()).is_file():
        parts = open_file(path, path.name, Request(facets=known, encoding=encoding or "utf-8"))
        frame, name = pd.concat([part.frame for part in parts], ignore_index=True), path.name
    else:
        raise InputError(f"There is no file {str(source)!r}. Check its name.")
    return frame, name


def _texts(
    source: TableSource, known: Sequence[str], encoding: str | None
) -> tuple[pd.DataFrame, str]:
    """The table with every cell as trimmed text."""
    frame, name = open_table(source, known, encoding)
    texts = frame.astype(object).map(lambda cell: "" if pd.isna(cell) else label(cell))
    return texts.rename(columns=label).astype("str"), name


def _attribute(column: pd.Series) -> pd.Series:
    if len({as_number(text) for text in column} - {None}) > 2:
        return _numbers(column)
    first_spelling = column.groupby(column.map(spelling)).transform("first")
    return first_spelling.mask(column == "")


def _numbers(column: pd.Series) -> pd.Series:
    numbers = column.map(as_number).astype(float)
    if len(words := column[numbers.isna() & ~column.isin(["", *MISSING])]):
        raise InputError(
            f"{column.name!r} mixes numbers with {listing(words.unique())}. "
            "Write plain numbers such as 3.5, and leave unknown values empty."
        )
    return numbers
