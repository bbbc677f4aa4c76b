"""People's answers, or their distributions, as a user brings them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, listing
from stability.metrics.levels import level_codes, levels_of
from stability.psychometrics.side_tables import TableSource, open_table, published_files
from stability.published.load import loader_of
from stability.readers.tidy.columns import ALIASES
from stability.study.categoricals import combinations, key, label, recode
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
_AMOUNTS = ("count", "n", "probability", "weight")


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
            asked = frame.rename(columns=label).filter(ideas)
            if asked.empty:
                raise InputError(
                    "People's answers need the columns 'idea' and 'answer', or a column for each "
                    f"question, named as in the study ({listing(ideas, 3)}). These have "
                    f"{listing(frame.columns)}."
                )
            long = asked.astype(object).melt(var_name=IDEA, value_name="answer", ignore_index=False)
            table = long.join(table.drop(columns=[IDEA, "answer"], errors="ignore"))
        table = table.reset_index(drop=True)
        table = table.assign(
            **{n: _amounts(c) if n in _AMOUNTS else recode(c) for n, c in table.items()}
        )
        if "probability" in table and table["probability"].max() > 1:
            table["probability"] /= 100
        answer = recode(table["answer"], spelling)
        blank = answer.isna().to_numpy() | _declined(study, table.assign(answer=answer), missing)
        if not (valid := table[IDEA].isin(ideas) & ~blank).any():
            raise InputError(
                f"No answer is to one of the study's questions ({listing(ideas, 3)}); these are "
                f"to {listing(table[IDEA].cat.categories, 3)}. Use the same names."
            )
        if "probability" in table and "n" in table and "count" not in table:
            table["count"] = table.pop("probability") * table.pop("n")
        return table.assign(answer=answer)[valid].reset_index(drop=True)


def options_by_idea(study: Study, cells: Cells) -> dict[str, dict[str, int]]:
    """Each option's position, by its spelling."""
    ideas = levels_of(study, IDEA)[np.unique(level_codes(study, cells.levels, IDEA))]
    sets = dict.fromkeys(ideas, cells.options)
    if not cells.options.shared and IDEA in study.facets:
        for idea, which in study.answers[[IDEA, "option_set"]].drop_duplicates().to_numpy():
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
    weights = np.asarray(people.get("weight", 1.0))
    return counts * weights, counts * weights**2


def _declined(study: Study, people: pd.DataFrame, missing: Sequence[object]) -> np.ndarray:
    """Which answers are codes for none. "Don't know" may be an option of some questions only."""
    row, given = combinations(people, [IDEA, "answer"])
    codes = {spelling(value) for value in (*MISSING, *missing)}
    blocks = [options_by_idea(study, cells) for cells in study.blocks]
    declined = [
        answer in codes and not any(answer in options.get(idea, ()) for options in blocks)
        for idea, answer in given.to_numpy()
    ]
    return np.array(declined, bool)[row]


def _amounts(column: pd.Series) -> pd.Series:
    texts = recode(column, lambda value: label(value).removesuffix("%").strip())
    numbers = texts.map(as_number).astype(float)
    if len(faulty := texts[~(numbers >= 0)]):
        found = listing(faulty.astype("str").fillna("").unique())
        raise InputError(f"{column.name!r} holds {found}. Give every row a number of at least 0.")
    return numbers
