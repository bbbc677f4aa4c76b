"""The item table: each idea's options, instrument, subscale and reverse key."""

from collections.abc import Sequence

import pandas as pd

from stability.errors import InputError, listing
from stability.study.categoricals import key, label
from stability.study.names import IDEA, MISSING
from stability.study.options import as_labels, spelling

KEY_COLUMNS = ("instrument", "subscale", "reverse")
ITEM_COLUMNS = (IDEA, "options", "ordered", "shared", *KEY_COLUMNS)

_REVERSE_NAMES = ("reversed", "is_reversed", "reverse_keyed", "reverse_coded", "reverse_scored")
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "r", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)


def clean_items(table: pd.DataFrame, facets: Sequence[str]) -> pd.DataFrame:
    """Validate an item table. A column named after a facet says where a row's options apply."""
    table = _with_our_names(table, facets)
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()]
        raise InputError(f"The item table has two columns for {listing(twice)}. Keep one.")
    scope = scope_of(table, facets)
    if not scope:
        raise InputError(
            f"The item table needs a column {IDEA!r}; it has {listing(table.columns)}."
        )
    given = [name for name in ITEM_COLUMNS[1:] if name in table]
    if not given:
        raise InputError(f"The item table needs one of the columns {listing(ITEM_COLUMNS[1:])}.")
    items = pd.DataFrame({name: [_text(value) for value in table[name]] for name in scope + given})
    for name in set(given) - {"instrument", "subscale"}:  # a subscale NA is negative affect
        items[name] = items[name].mask(items[name].isin(MISSING), "")
    for name in {"ordered", "shared", "reverse"} & set(given):
        items[name] = pd.Series([_flag(name, text) for text in items[name]], dtype=object)
    for name in {"instrument", "subscale"} & set(given):
        # Otherwise "Care" and "care" would each be scored from half of the items.
        items[name] = items.groupby(items[name].map(spelling))[name].transform("first")
    if (items[scope] == "").any(axis=None):
        raise InputError(f"A row of the item table has no {listing(scope)}. Fill it in.")
    items = items.drop_duplicates()
    if (twice := items.duplicated(scope)).any():
        raise InputError(
            f"The item table has conflicting rows for {listing(items[scope[0]][twice])}. Keep one."
        )
    return items


def unused_columns(table: pd.DataFrame, facets: Sequence[str]) -> list[str]:
    return [name for name in _with_our_names(table, facets) if name not in (*ITEM_COLUMNS, *facets)]


def scope_of(items: pd.DataFrame, facets: Sequence[str]) -> list[str]:
    """The facets that tell the table's rows apart."""
    return [name for name in facets if name in items and name not in KEY_COLUMNS]


def keys_of(items: pd.DataFrame, ideas: pd.Index) -> pd.DataFrame | None:
    """Instrument, subscale and reverse key by idea, where the table gives any."""
    given = [name for name in KEY_COLUMNS if name in items]
    if not given or IDEA not in items:
        return None
    keys = items[[IDEA, *given]].drop_duplicates().set_index(IDEA)
    if keys.index.has_duplicates:
        twice = keys.index[keys.index.duplicated()]
        raise InputError(f"The item table gives {listing(twice)} more than one key. Keep one.")
    if len(absent := ideas.difference(keys.index)):
        raise InputError(
            f"The instrument or item table has no row for {listing(absent)}. It lists "
            f"{listing(keys.index, 3)}. Use the same names, or add a row for each idea."
        )
    keys = keys.reindex(index=ideas.rename(IDEA), columns=KEY_COLUMNS)
    return pd.DataFrame(
        {
            "instrument": keys["instrument"].astype("str").fillna(""),
            "subscale": keys["subscale"].astype("str").fillna(""),
            "reverse": keys["reverse"].eq(True),
        }
    )


def _with_our_names(table: pd.DataFrame, facets: Sequence[str]) -> pd.DataFrame:
    known = {key(name): name for name in (*ITEM_COLUMNS, *facets)}
    known |= dict.fromkeys(map(key, _REVERSE_NAMES), "reverse")
    if "subscale" not in map(key, table.columns):
        known["scale"] = "subscale"
    return table.rename(columns=lambda name: known.get(key(name), name))


def _text(value: object) -> str:
    if pd.api.types.is_list_like(value):
        return repr(as_labels(value))
    return "" if pd.isna(value) else label(value)


def _flag(column: str, text: str) -> bool | None:
    if text and text.casefold() not in _FLAGS:
        raise InputError(f"The item table's {column!r} holds {text!r}. Write true or false.")
    return _FLAGS.get(text.casefold())
