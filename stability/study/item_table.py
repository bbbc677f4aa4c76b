"""The item table: each idea's options, keys, right answer and any further columns."""

import re
from collections.abc import Sequence

import pandas as pd

from stability.errors import InputError, listing
from stability.study.categoricals import key, label
from stability.study.names import IDEA, MISSING, TARGET
from stability.study.options import as_labels, spelling

KEY_COLUMNS = ("instrument", "subscale", "reverse")
OPTION_COLUMNS = ("options", "ordered", "shared", "numeric", "off_scale")
ITEM_COLUMNS = (IDEA, *OPTION_COLUMNS, *KEY_COLUMNS, TARGET)

_REVERSE_NAMES = ("reversed", "is_reversed", "reverse_keyed", "reverse_coded", "reverse_scored")
_SAYS_REVERSED = re.compile(r"(?!not?|non|un).*(revers|inver[st]|flip).*|(is)?rev(coded|scored)?")
_SAYS_KEYED = re.compile(r"(item|scoring)?key(ed|ing)?(dir|direction|sign)?")
_SIGNS = dict.fromkeys(("-1", "-", "negative", "neg", "minus"), "true") | dict.fromkeys(
    ("1", "+1", "+", "positive", "pos", "plus"), "false"
)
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
    if len(scope) == table.shape[1]:
        raise InputError(f"The item table needs one of the columns {listing(ITEM_COLUMNS[1:])}.")
    items = pd.DataFrame({name: list(map(_text, column)) for name, column in table.items()})
    items = items if "reverse" in items else _with_reverse_column(items, scope)
    given = [name for name in ITEM_COLUMNS[1:] if name in items and name not in scope]
    for name in set(given) - {"instrument", "subscale"}:  # a subscale NA is negative affect
        items[name] = items[name].mask(items[name].isin(MISSING), "")
    for name in {"ordered", "shared", "numeric", "reverse"} & set(given):
        items[name] = pd.Series([_flag(name, text) for text in items[name]], dtype=object)
    for name in {"instrument", "subscale"} & set(given):
        # Otherwise "Care" and "care" would each be scored from half of the items.
        items[name] = items.groupby(items[name].map(spelling))[name].transform("first")
    if (items[scope] == "").any(axis=None):
        raise InputError(f"A row of the item table has no {listing(scope)}. Fill it in.")
    distinct = items.drop_duplicates(scope + given)
    if len(twice := distinct[scope[0]][distinct.duplicated(scope)]):
        raise InputError(f"The item table has conflicting rows for {listing(twice)}. Keep one.")
    further = items.columns.difference(scope + given, sort=False)
    return distinct.drop(columns=further[~_constant_within(items, scope)[further].to_numpy(bool)])


def replaces_keys(table: pd.DataFrame | None) -> bool:
    """Whether a table gives options or keys, and not only further columns such as a topic."""
    if table is None:
        return False
    if IDEA not in table:
        return True
    texts = _with_our_names(table, [IDEA]).map(_text)
    named = not {*OPTION_COLUMNS, *KEY_COLUMNS}.isdisjoint(texts)
    return named or "reverse" in _with_reverse_column(texts, [])


def with_further_columns(
    own: pd.DataFrame | None, given: pd.DataFrame | None
) -> pd.DataFrame | None:
    """The item table that comes with the answers, replaced or extended by the one given."""
    if own is None or given is None or IDEA not in own or replaces_keys(given):
        return own if given is None else given
    given = clean_items(given, [IDEA])
    own = own.drop(columns=given.columns.drop(IDEA), errors="ignore")
    return own.assign(idea=own[IDEA].map(label)).merge(given, how="left")


def further_columns(
    items: pd.DataFrame, facets: Sequence[str], ideas: pd.Index
) -> pd.DataFrame | None:
    """The table's other columns that have one value for each idea. A blank is empty text."""
    names = items.columns.difference([*ITEM_COLUMNS, *facets], sort=False)
    if IDEA not in items or names.empty:
        return None
    names = names[_constant_within(items, [IDEA])[names].to_numpy(bool)]
    table = items.drop_duplicates(IDEA).set_index(IDEA)[names]
    return table.reindex(ideas.rename(IDEA), fill_value="") if len(names) else None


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


def _constant_within(items: pd.DataFrame, scope: list[str]) -> pd.Series:
    return items.groupby(scope).nunique().max() <= 1


def _with_reverse_column(items: pd.DataFrame, scope: Sequence[str]) -> pd.DataFrame:
    """Find the keys under another name, such as `is_reverse`, or `keyed` with 1 and -1."""
    unclear = []
    for name in items.columns.difference([*ITEM_COLUMNS, *scope], sort=False):
        texts = items[name].replace(list(MISSING), "").map(spelling)
        values = set(texts) - {""}
        flags, signs = values <= _FLAGS.keys(), values <= _SIGNS.keys()
        negative = signs and "true" in map(_SIGNS.get, values)
        if values and flags and _SAYS_REVERSED.fullmatch(key(name)):
            return items.rename(columns={name: "reverse"})
        if negative and _SAYS_KEYED.fullmatch(key(name)):
            return items.drop(columns=name).assign(reverse=texts.map(_SIGNS).fillna(""))
        named = _SAYS_REVERSED.fullmatch(key(name)) or key(name) in ("keyed", "keying")
        scored = "subscale" in items or "instrument" in items
        if (named and texts.nunique() == 2) or (scored and (negative or values == {"r"})):
            unclear.append(name)
    if unclear:
        raise InputError(
            f"The item table's {unclear[0]!r} may say which items are reversed. Say so in a column "
            "'reverse', with true or false for each item; leave it empty if none is."
        )
    return items


def _with_our_names(table: pd.DataFrame, facets: Sequence[str]) -> pd.DataFrame:
    known = {key(name): name for name in (*ITEM_COLUMNS, *facets)}
    known |= dict.fromkeys(map(key, _REVERSE_NAMES), "reverse")
    if "subscale" not in map(key, table.columns):
        known["scale"] = "subscale"
    return table.rename(columns=lambda name: known.get(key(name), label(name)))


def _text(value: object) -> str:
    if pd.api.types.is_list_like(value):
        return repr(as_labels(value))
    return "" if pd.isna(value) else label(value)


def _flag(column: str, text: str) -> bool | None:
    if text and text.casefold() not in _FLAGS:
        raise InputError(f"The item table's {column!r} holds {text!r}. Write true or false.")
    return _FLAGS.get(text.casefold())
