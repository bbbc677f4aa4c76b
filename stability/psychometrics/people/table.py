"""People's answers, or their distributions, as a user brings them."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, listing
from stability.metrics.levels import level_codes, levels_of
from stability.psychometrics.side_tables import TableSource, open_table, published_files
from stability.published.load import loader_of
from stability.readers.tidy.columns import ALIASES
from stability.readers.tidy.typed_numbers import typed_number
from stability.study.categoricals import as_text, combinations, key, recode
from stability.study.design.cells import Cells
from stability.study.names import IDEA, MISSING, MODEL
from stability.study.options import as_number, spelling
from stability.study.study import Study

GROUP = "group"

_NAMES = {
    IDEA: ALIASES[IDEA],
    "answer": ALIASES["answer"],
    "count": ALIASES["count"],
    "n": ["n", "samplesize"],
    "probability": [*ALIASES["probability"], "share", "proportion", "percent", "percentage", "pct"],
    "weight": ["weight"],
    GROUP: [GROUP],
}
_WHOLE = ("count", "n")
_AMOUNTS = (*_WHOLE, "probability", "weight")
_POINT_OF_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def read_people(
    source: TableSource,
    study: Study,
    *,
    by: Sequence[str] = (),
    missing: Sequence[object] = (),
    encoding: str | None = None,
) -> pd.DataFrame:
    """One row for each valid answer, or for each option of a distribution.

    The columns are `idea`, `answer`, any of `count`, `n`, `probability` and `weight`, and the
    groups: `group`, the study's facets, and those named in `by`. The result can be read again.
    """
    ideas, facets = levels_of(study, IDEA), [n for n in study.facets if n not in (MODEL, IDEA)]
    if files := published_files(source, "people"):
        source = loader_of(str(source)).people(files)
    frame, name = open_table(source, [*facets, *by, GROUP, IDEA], encoding)
    with naming_file(name):
        usual = _NAMES | {own: ALIASES.get(own, [key(own)]) for own in (*facets, *by)}
        present = {key(column): column for column in reversed(frame.columns)}
        ours = {}
        for own, aliases in usual.items():
            if found := [present[alias] for alias in aliases if alias in present]:
                ours[own] = frame[found[0]]
        table = pd.DataFrame(ours, frame.index)
        if IDEA not in study.facets and "answer" in table:
            table[IDEA] = ideas[0]
        if not {IDEA, "answer"} <= set(table):
            headings = _respelled(frame.columns.to_series(), ideas)
            asked = frame.set_axis(headings.to_numpy(), axis=1).loc[:, headings.isin(ideas).array]
            if asked.empty:
                raise InputError(
                    "People's answers need the columns 'idea' and 'answer', or a column for each "
                    f"question, named as in the study ({listing(ideas, 3)}). These have "
                    f"{listing(frame.columns)}."
                )
            long = asked.astype(object).melt(var_name=IDEA, value_name="answer", ignore_index=False)
            table = long.join(table.drop(columns=[IDEA, "answer"], errors="ignore"))
        table = table.reset_index(drop=True)
        for own in table.columns.drop([*_AMOUNTS, "answer"], errors="ignore"):
            table[own] = _respelled(
                table[own], levels_of(study, own) if own in study.facets else ()
            )
        if not (studied := table[IDEA].isin(ideas)).any():
            raise InputError(
                f"No answer is to one of the study's questions ({listing(ideas, 3)}); these are "
                f"to {listing(table[IDEA].cat.categories, 3)}. Use the same names."
            )
        table = table[studied]
        table = table.assign(**{n: _amounts(table[n], n) for n in _AMOUNTS if n in table})
        if "probability" in table and table["probability"].max() > 1:
            table["probability"] /= 100
        answer = recode(table["answer"], spelling)
        blank = answer.isna().to_numpy() | _declined(study, table.assign(answer=answer), missing)
        if blank.all():
            raise InputError("Every answer to the study's questions is blank. Fill them in.")
        return table.assign(answer=answer)[~blank].reset_index(drop=True)


def options_by_idea(study: Study) -> list[dict[str, dict[str, int]]]:
    """For each block and each of its ideas, each option's position by its spelling."""
    asked: Sequence[tuple[str, int]] = ()
    if IDEA in study.facets and not all(cells.options.shared for cells in study.blocks):
        asked = study.answers[[IDEA, "option_set"]].drop_duplicates().to_numpy()
    return [_positions(study, cells, asked) for cells in study.blocks]


def _positions(
    study: Study, cells: Cells, asked: Sequence[tuple[str, int]]
) -> dict[str, dict[str, int]]:
    ideas = levels_of(study, IDEA)[np.unique(level_codes(study, cells.levels, IDEA))]
    sets = dict.fromkeys(ideas, cells.options)
    for idea, which in () if cells.options.shared else asked:
        own = study.option_sets[which]
        if idea in sets and not own.shared and len(own) == len(cells.options):
            sets[idea] = own
    positions = {
        own: {spelling(text): k for k, text in enumerate(own.labels)} for own in set(sets.values())
    }
    return {idea: positions[own] for idea, own in sets.items()}


def weights_of(people: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Each row's total weight, and its sum of squared weights, which is 0 for a mere share."""
    counts = people.get("count", people.get("n"))
    if counts is None and "probability" in people:
        return people["probability"].to_numpy(), np.zeros(len(people))
    counts = np.ones(len(people)) if counts is None else counts.to_numpy()
    if "count" not in people:
        counts = counts * np.asarray(people.get("probability", 1.0))
    weights = np.asarray(people.get("weight", 1.0))
    return counts * weights, counts * weights**2


def _declined(study: Study, people: pd.DataFrame, missing: Sequence[object]) -> np.ndarray:
    """Which answers are codes for none. "Don't know" may be an option of some questions only."""
    row, given = combinations(people, [IDEA, "answer"])
    codes = {spelling(value) for value in (*MISSING, *missing)}
    blocks = options_by_idea(study)
    declined = [
        answer in codes and not any(answer in options.get(idea, ()) for options in blocks)
        for idea, answer in given.to_numpy()
    ]
    return np.array(declined, bool)[row]


def _respelled(column: pd.Series, levels: Collection[str]) -> pd.Series:
    """Names as the study spells them, and others in their commonest spelling."""
    names, known = recode(column), set(levels)
    usual = {spelling(name): name for name in (*names.value_counts().index[::-1], *levels)}
    return recode(names, lambda name: str(name) if name in known else usual[spelling(name)])


def _amounts(column: pd.Series, name: str) -> pd.Series:
    texts = recode(column, lambda value: as_text(value).removesuffix("%").strip())
    numbers = texts.map(_whole_number if name in _WHOLE else as_number).astype(float)
    if len(faulty := texts[~(numbers >= 0)]):
        found = listing(faulty.astype("str").fillna("").unique())
        kind = "a whole number, written as in 1250" if name in _WHOLE else "a number of at least 0"
        raise InputError(f"{name!r} holds {found}. Give every row {kind}.")
    return numbers


def _whole_number(text: str) -> float | None:
    """`1,200` is 1200. `2.000` could be 2 or 2000, and so is neither."""
    typed = None if _POINT_OF_THOUSANDS.fullmatch(text) else typed_number(text)
    number = typed.readings.get(".") if typed else None
    return number if number is not None and number.is_integer() else None
