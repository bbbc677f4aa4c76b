"""The levels that a user's selection names."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from stability.errors import InputError, listing
from stability.study.categoricals import as_text, level_named


def choose_levels(facet: str, wanted: Any, levels: Collection[str]) -> list[str]:
    """The levels in a value, a list or `a,b`. Text that is itself a level is never split."""
    names = []
    for value in wanted if pd.api.types.is_list_like(wanted) else [wanted]:
        text = as_text(value)
        separator = next((mark for mark in "|;" if mark in text), ",")
        pieces = [text] if text in levels else text.split(separator)
        names += [level_named(piece, levels) for piece in pieces]
    if absent := [name for name in names if name not in levels]:
        raise InputError(f"{facet!r} has no {listing(absent)}; it has {listing(levels)}.")
    return names


def selection_note(facet: str, names: Collection[str]) -> str:
    return f"Only answers whose {facet} is {listing(names)} were selected."
