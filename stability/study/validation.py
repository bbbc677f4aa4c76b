"""From a user's frame to clean columns, or to a message that names what is wrong."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import as_text, label, recode
from stability.study.names import (
    ALL,
    MARKERS,
    MAX_FACETS,
    MAX_LEVELS,
    MISSING,
    MODEL,
    OPTIONAL_COLUMNS,
    ROLES,
    SHOWN,
    STATUSES,
    TARGET,
)
from stability.study.options import as_labels, spelling

_RESERVED = {
    ALL,
    *OPTIONAL_COLUMNS,
    *("answer", "status", "option_set", "option", "cell", "chain", "draw", "term"),
    *("intercept", "noise", "residual", "higher_order", "share", "concentration", "gap", "within"),
}


class RowError(InputError):
    """A fault in one row. A reader that stacked or reshaped files can say where that row was."""

    def __init__(self, problem: str, rows: np.ndarray, remedy: str) -> None:
        self.problem, self.rows, self.remedy = problem, rows, remedy
        super().__init__(self.at(f"data row {rows[0] + 1}"))

    def at(self, place: str, count: int | None = None) -> str:
        return f"{self.problem} in {place} ({count or len(self.rows):,} in all). {self.remedy}"


def column_names(header: Iterable[object]) -> list[str]:
    names = pd.Index([label(cell) or f"(unnamed {n})" for n, cell in enumerate(header, start=1)])
    if names.has_duplicates:
        twice = names[names.duplicated()].unique()
        raise InputError(f"Two columns are named {listing(twice)}. Rename one.")
    return list(names)


def rename_columns(frame: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """Apply a mapping from our names to the frame's."""
    frame = frame.set_axis(column_names(frame.columns), axis=1)
    _require(frame, list(columns.values()))
    renamed = {ours: frame[theirs] for ours, theirs in columns.items()}
    return frame.drop(columns=list(columns.values())).assign(**renamed)


def choose_facets(
    frame: pd.DataFrame, facets: Sequence[str] | None, roles: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """Each facet, in order, with its role. A facet without a role stands for itself."""
    if unknown := set(roles) - set(ROLES):
        raise InputError(f"{listing(unknown)} is not a role. The roles are {listing(ROLES)}.")
    members = {role: [names] if isinstance(names, str) else names for role, names in roles.items()}
    role_of = {name: role for role, names in members.items() for name in names}
    if len(role_of) < sum(map(len, members.values())):
        raise InputError("A facet is given more than one role. Give each facet one.")
    if facets is None:
        facets = []
        for role in ROLES:
            # Facets given under a role replace the column of that name, except model and idea.
            if role in frame and (role in ROLES[:2] or role not in members):
                facets.append(role)
            facets.extend(members.get(role, ()))
    chosen = {name: role_of.get(name, name) for name in (*facets, *role_of)}
    _require(frame, list(chosen))
    if not chosen:
        raise InputError(
            f"None of the columns {listing(frame.columns)} is a facet ({', '.join(ROLES)}). "
            f"Name yours with {setting('facets')}, or as in {setting('columns', {MODEL: 'llm'})}."
        )
    if len(chosen) > MAX_FACETS:
        raise InputError(f"{len(chosen)} facets; the limit is {MAX_FACETS}. Merge or drop some.")
    if unfit := [name for name in chosen if name in _RESERVED or set(name) & set(":+/")]:
        raise InputError(
            f"A facet cannot be named {listing(unfit)}. "
            f"Rename it with {setting('columns', {'NEW': unfit[0]})}."
        )
    return chosen


def clean_columns(
    frame: pd.DataFrame, facets: Sequence[str], missing: Sequence[str]
) -> pd.DataFrame:
    """Facets, `answer`, `status` and the optional columns, each in its own type."""
    _require(frame, ["answer"])
    if frame.empty:
        raise InputError("The table has no rows. Give one row for each answer.")
    frame = frame.reset_index(drop=True)
    for name in (*facets, "run", "repeat", "answer"):
        if name in frame:
            refuse_too_many_levels(frame[name])
    clean = {name: levels_of(frame[name]) for name in (*facets, "run") if name in frame}
    if MODEL in clean:
        refuse_pooled_name(clean[MODEL].cat.categories)
    clean["answer"] = recode(frame["answer"])
    clean["status"] = _statuses(frame.get("status"), clean["answer"])
    codes = set(map(spelling, missing))
    if coded := [text for text in clean["answer"].cat.categories if spelling(text) in codes]:
        unanswered = clean["answer"].isin(coded) & (clean["status"] == "valid")
        clean["status"] = clean["status"].mask(unanswered, "unparsed")
        clean["answer"] = clean["answer"].cat.remove_categories(coded)
    valid = clean["status"] == "valid"
    if not valid.any():
        raise InputError("No row has a valid answer. Check the columns 'answer' and 'status'.")
    if "status" in frame:
        clean["answer"] = clean["answer"].where(valid).cat.remove_unused_categories()
    for name in ("repeat", "read_by", "legend"):
        if name in frame:
            clean[name] = recode(frame[name])
    if "raw_text" in frame:
        clean["raw_text"] = frame["raw_text"].astype("str")
    for name in (SHOWN, MARKERS, TARGET):
        if name in frame and name not in facets:
            clean[name] = _recode_lists(frame[name])
    return pd.DataFrame(clean | _weights(frame), copy=False)


def _recode_lists(column: pd.Series) -> pd.Series:
    """A frame's cells may be lists, which cannot be categories."""

    def text(cell: Any) -> object:
        several = pd.api.types.is_list_like(cell)
        return json.dumps(as_labels(cell), ensure_ascii=False) if several else cell

    return recode(column.map(text) if column.dtype == object else column)


def _require(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if missing := [name for name in names if name not in frame]:
        raise InputError(
            f"There is no column {listing(missing)}; the columns are {listing(frame.columns, 20)}. "
            f"Rename yours, or map it with {setting('columns', {missing[0]: 'YOUR_COLUMN'})}."
        )


def refuse_rows(faulty: pd.Series | np.ndarray, problem: str, remedy: str) -> None:
    if faulty.any():
        raise RowError(problem, np.flatnonzero(faulty), remedy)


def refuse_pooled_name(models: Collection[str]) -> None:
    """Result tables use the name ALL for the models pooled, so no model may have it."""
    if ALL in models and len(models) > 1:
        raise InputError(
            f"A model is named {ALL!r}, which in the results stands for the models together. "
            "Rename it or, if its rows pool the other models' answers, remove them."
        )


def refuse_too_many_levels(column: pd.Series) -> None:
    most = len(column.cat.categories if column.dtype == "category" else column)
    if most > MAX_LEVELS and column.dtype in (np.int32, np.int64):
        most = int(column.max()) - int(column.min()) + 1
    if most > MAX_LEVELS and column.nunique() > MAX_LEVELS:
        raise InputError(
            f"{column.name!r} has over {MAX_LEVELS:,} levels, which is the limit. Is it a row id?"
        )


def plain_levels(texts: list[str]) -> list[str]:
    """A facet's levels with `1.0` written 1, unless that would merge two of them."""
    plain = [label(text) if text.endswith("0") and "." in text else text for text in texts]
    return plain if len(set(plain)) == len(plain) else texts


def levels_of(column: pd.Series) -> pd.Series:
    levels = recode(column, as_text)
    if plain_levels(texts := list(levels.cat.categories)) != texts:
        levels = recode(levels)
    refuse_rows(levels.isna(), f"{column.name!r} is empty", "Give it a name, such as 'none'.")
    return levels


def _statuses(column: pd.Series | None, answer: pd.Series) -> pd.Series:
    codes = answer.isna().to_numpy() * np.int8(STATUSES.index("unparsed"))
    implied = pd.Series(pd.Categorical.from_codes(codes, STATUSES, validate=False))
    if column is None:
        return implied
    given = recode(column, lambda value: label(value).casefold())
    if unknown := set(given.cat.categories) - set(STATUSES):
        raise InputError(
            f"'status' holds {listing(sorted(unknown))}. Use {listing(STATUSES)}, or rename "
            "the column if it means something else."
        )
    status = given.cat.set_categories(STATUSES).fillna(implied)
    refuse_rows(
        (status == "valid") & answer.isna(),
        "The status is 'valid' but the answer is empty",
        "Fill in the answer or correct the status.",
    )
    return status


def _weights(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """A row stands for `count` equal answers, or gives its answer's `probability`."""
    weights = {}
    if "probability" in frame:
        chance = weights["probability"] = as_numbers(frame["probability"])
        refuse_rows(
            (chance < 0) | (chance > 1 + 1e-6),
            "'probability' is outside 0 to 1",
            "Divide percentages by 100, and exponentiate logprobs.",
        )
    if "count" in frame:
        count = as_numbers(frame["count"])
        if "probability" in weights:
            count = count.mask(weights["probability"].notna(), 1)
        refuse_rows(
            (count < 0) | (count % 1 != 0) | (count > 2**53),
            "'count' is not a whole number",
            "Put fractions in a column named 'probability'.",
        )
        weights["count"] = count.astype(np.int64)
    return weights


def as_numbers(column: pd.Series) -> pd.Series:
    """The column as floats. A blank, or R's `NA`, is missing; other text is an error."""
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(float)
    codes, values = pd.factorize(column)
    texts = pd.Series([*values, ""], dtype="str").fillna("").str.strip()
    numbers = pd.to_numeric(texts, errors="coerce").to_numpy(float)
    unread = np.isnan(numbers) & ~texts.isin(["", *MISSING]).to_numpy()
    if str(column.name).startswith(("count", "n_")):  # 1.000 is a thousand in much of the world
        unread |= texts.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").to_numpy()
    if unread.any():
        refuse_rows(
            unread[codes],
            f"{column.name!r} holds {listing(texts[unread][:1])}, which is not a plain number,",
            "Write it with digits and a decimal point, without thousands separators or units.",
        )
    return pd.Series(numbers[codes], index=column.index, name=column.name)
