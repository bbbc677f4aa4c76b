"""The options that each row of a file was shown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.parsing.shown_options import Shown
from stability.readers.read_settings import Request
from stability.study.answer_matching import Declared, assign_options
from stability.study.categoricals import combinations, label, natural_order, recode
from stability.study.item_table import OPTION_COLUMNS, clean_items
from stability.study.names import IDEA, MAX_CATEGORIES
from stability.study.options import Options, as_labels, declare_options, spelling, split_options
from stability.study.validation import levels_of, refuse_rows


def declares_options(request: Request) -> bool:
    by_item = request.items is not None and not {"options", "numeric"}.isdisjoint(request.items)
    return request.options is not None or request.numeric or by_item


def number_limits(request: Request, facets: Sequence[str]) -> tuple[float, float] | None:
    """The widest limits of the answers that are declared to be numbers, if any are."""
    if not declares_options(request):
        return None
    rows = [{}] if request.items is None else _option_rows(request.items, facets)
    limits: list[float] = []
    for row in rows:
        labels = as_labels(row.get("options") or request.options)
        numeric = request.numeric if row.get("numeric") is None else row["numeric"]
        if numeric or len(labels) > MAX_CATEGORIES or any(".." in text for text in labels):
            off_scale = [*request.off_scale, *as_labels(row.get("off_scale"))]
            options = declare_options(labels, numeric=numeric, off_scale=off_scale)
            limits += options.limits if options.as_numbers else ()
    return (min(limits), max(limits)) if limits else None


def _option_rows(items: pd.DataFrame, facets: Sequence[str]) -> list[dict[Any, Any]]:
    table = clean_items(items, [*dict.fromkeys([*facets, IDEA])]).filter(OPTION_COLUMNS)
    return table.drop_duplicates().to_dict("records") or [{}]


def declared_spellings(request: Request) -> set[str]:
    """Every option that the caller or the item table names."""
    cells = [request.options, request.off_scale]
    for name in ("options", "off_scale"):
        cells.extend(() if request.items is None else request.items.get(name, ()))
    return {spelling(option) for cell in cells for option in as_labels(cell)}


def shown_to_rows(
    frame: pd.DataFrame, facets: Sequence[str], request: Request
) -> tuple[np.ndarray, list[Shown]]:
    """The distinct ways in which options were shown, and which one each row saw."""
    bounds: dict[int, tuple[float, float]] = {}
    if "shown" in frame:
        order = recode(frame["shown"])
        refuse_rows(order.isna(), "'shown' is empty", "List the options as in 'agree|disagree'.")
        orders = [tuple(split_options(text)) for text in order.cat.categories]
    elif declares_options(request):
        items = None if request.items is None else clean_items(request.items, facets)
        scope = [name for name in facets if items is not None and name in items]
        levels = pd.DataFrame({name: levels_of(frame[name]) for name in scope}, index=frame.index)
        declared = Declared(
            request.options, request.ordered, request.shared, request.numeric, request.off_scale
        )
        option_sets, option_set = assign_options(levels, facets, items, declared)
        orders = [options.labels for options in option_sets]
        bounds = {n: options.bounds for n, options in enumerate(option_sets) if options.continuous}
        if len(orders) == 1 and request.options and len(request.options) == len(orders[0]):
            given = tuple(as_labels(request.options))  # markers follow the order that was typed
            orders = [given] if set(given) == set(orders[0]) else orders
        order = pd.Series(pd.Categorical.from_codes(option_set, range(len(orders))), frame.index)
    else:
        raise InputError(
            "Replies in free text can only be read against their options. Give them with "
            f"{setting('options')}, in an item table, or in a column 'shown'. For amounts or "
            f"ratings, add {setting('numeric', True)}."
        )
    marks = frame["markers"] if "markers" in frame else pd.Series("", frame.index)
    marks = recode(marks, lambda text: label(text) or "|").cat.add_categories("").fillna("")
    ways = pd.DataFrame({"order": order.cat.codes.astype("category"), "marks": marks})
    way_of_row, distinct = combinations(ways, ["order", "marks"])
    shown = []
    for code, text in distinct.itertuples(index=False):
        markers = tuple(split_options(text) if text.strip("|") else request.markers)
        lettered = not markers and "shown" in frame
        if code in bounds:
            shown.append(Shown(orders[code], bounds=bounds[code]))
        else:
            shown.append(Shown.lettered(orders[code]) if lettered else Shown(orders[code], markers))
    return way_of_row, shown


def with_shown_options(request: Request, frame: pd.DataFrame) -> Request:
    """Where nobody declared the options, take them from the column `shown`."""
    if declares_options(request) or "shown" not in frame or frame["shown"].isna().any():
        return request
    pairs = frame[[IDEA, "shown"] if IDEA in frame else ["shown"]].drop_duplicates()
    listed = [tuple(as_labels(text)) for text in pairs["shown"]]
    orders: dict[frozenset[str], tuple[str, ...]] = {}
    for labels in listed:
        if orders.setdefault(frozenset(labels), labels) != labels:
            if request.ordered and not Options(labels).numeric:
                raise InputError(
                    f"{listing(labels)} were shown in several orders. "
                    f"List them from lowest to highest ({setting('options')})."
                )
            orders[frozenset(labels)] = tuple(sorted(labels, key=natural_order))
    if len(orders) == 1:
        return replace(request, options=next(iter(orders.values())))
    table = pd.DataFrame({"options": [orders[frozenset(labels)] for labels in listed]})
    table[IDEA] = pairs[IDEA].map(label).to_numpy() if IDEA in pairs else ""
    table = table.drop_duplicates()
    if (twice := table[IDEA].duplicated()).any():
        raise InputError(
            f"The idea {listing(table[IDEA][twice], 1)} was shown with different options. Give "
            "each question an idea of its own, or list the options in an item table."
        )
    if request.items is not None:
        table = table.merge(request.items.assign(idea=request.items[IDEA].map(label)), how="left")
    return replace(request, items=table)
