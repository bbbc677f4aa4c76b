"""A study's cells in one table, whatever their options, and the groups that they fall into."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from stability.decisions.measure import subscale_ideas
from stability.errors import InputError, listing
from stability.metrics.intervals import divide
from stability.psychometrics.subscales import SUBSCALE, memberships
from stability.study.categoricals import codes_of, combinations, recode
from stability.study.design.cells import count_cells, count_numbers, numbers_of, option_positions
from stability.study.names import ALL, IDEA, MODEL
from stability.study.options import Options
from stability.study.study import Study

OPTION_SET = "option_set"


@dataclass(frozen=True, eq=False)
class CellTable:
    levels: pd.DataFrame  # categorical: the facets, and any grouping of ideas
    option_set: np.ndarray
    frequencies: np.ndarray  # (cell, position), padded with zeros
    sizes: np.ndarray  # infinite where the distribution is known
    # Continuous answers share one position, after any labels. These are their mean and variance.
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, study: Study, subscale: str | None = None, keys: Sequence[str] = ()) -> Self:
        """The cells with a valid answer, split further by any columns in `keys`."""
        answers, sets = study.answers, study.option_sets
        kept = answers["answer"].notna().to_numpy()
        if "count" in answers:
            kept = kept & (answers["count"].to_numpy() > 0)
        if subscale is not None:
            ideas = subscale_ideas(study, subscale)[0]
            kept = kept & answers[IDEA].isin(ideas).to_numpy()
        if not kept.any():
            raise InputError(f"No valid answer is left in {subscale or 'this study'}.")
        names = list(dict.fromkeys([*study.facets, *keys]))
        rows = answers.filter([*names, "count", "probability"])
        rows[OPTION_SET] = pd.Categorical.from_codes(answers[OPTION_SET], range(len(sets)))
        rows, split = rows[kept], [*names, OPTION_SET]
        positions, which = option_positions(answers, sets)[kept], codes_of(rows[OPTION_SET])
        if (free := positions < 0).any():
            positions = np.where(free, np.array(list(map(len, sets)))[which], positions)
        widest = Options(("",) * max(len(options) + options.continuous for options in sets))
        cells = count_cells(rows, split, positions, widest, study.deterministic)
        means, variances = np.zeros((2, len(cells)))
        if free.any():
            numbers = numbers_of(answers["answer"])[kept][free]
            found = count_numbers(
                rows[free], split, numbers, Options.numbers(), study.deterministic
            )
            at = np.unique(combinations(rows, split)[0][free])
            means[at], variances[at] = found.means, found.variances
        levels, own = cells.levels[names], cells.levels[OPTION_SET]
        for name in {MODEL, IDEA} - set(levels):
            levels[name] = pd.Categorical.from_codes(np.zeros(len(levels), int), [ALL])
        sizes = np.where(cells.exact, np.inf, cells.sizes)
        option_set = own.cat.categories.to_numpy()[codes_of(own)]
        return cls(levels, option_set, cells.frequencies, sizes, means, variances)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, rows: np.ndarray) -> Self:
        levels = self.levels.iloc[rows].reset_index(drop=True)
        arrays = self.option_set, self.frequencies, self.sizes, self.means, self.variances
        return type(self)(levels, *(own[rows] for own in arrays))

    def grouped(self, study: Study, by: Sequence[str]) -> Self:
        """With a column for each grouping of ideas. An idea counts in each of its subscales."""
        if not (names := [name for name in by if name not in self.levels]):
            return self
        groups = _idea_groups(study, names)
        ideas = self.levels[IDEA].cat.categories.get_indexer(groups[IDEA])
        rows = pd.DataFrame({IDEA: codes_of(self.levels[IDEA])}).reset_index(names="cell")
        rows = rows.merge(pd.DataFrame({IDEA: ideas}).reset_index(names="group"))
        if rows.empty:
            raise InputError(f"No idea with an answer has a {listing(names)}. Fill that in.")
        cells = self.take(rows["cell"].to_numpy())
        columns = {name: recode(groups[name]).array[rows["group"]] for name in names}
        return replace(cells, levels=cells.levels.assign(**columns))

    def sampling_variance(self, spread: np.ndarray) -> np.ndarray:
        """The unbiased variance of each cell's mean, from the plug-in one of its answers."""
        return divide(spread, self.sizes - 1)


def item_columns(study: Study) -> pd.DataFrame:
    """What the item table says of each idea beyond its options and keys."""
    return pd.DataFrame() if study.item_columns is None else study.item_columns


def listed_groups(
    study: Study, by: str | Collection[str] | None, reserved: Collection[str]
) -> list[str]:
    """The names in `by`, checked. None stands for the model."""
    names = [MODEL] if by is None else [by] if isinstance(by, str) else list(dict.fromkeys(by))
    keys = SUBSCALE if len(memberships(study)) else []
    known = list(dict.fromkeys([MODEL, *study.facets, *keys, *item_columns(study)]))
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"Nothing is grouped by {listing(unknown)}. Choose from {listing(known)}.")
    if taken := [name for name in names if name in reserved]:
        raise InputError(f"The result has its own column {listing(taken)}. Rename yours.")
    return names


def _idea_groups(study: Study, names: Sequence[str]) -> pd.DataFrame:
    """A row for each idea of each group. An idea with a blank is in none."""
    items = item_columns(study).filter([name for name in names if name not in SUBSCALE])
    groups = items.rename_axis(IDEA).reset_index()
    if set(names) & set(SUBSCALE):
        members = memberships(study, centre=False)
        groups = members.merge(groups) if len(items.columns) else members
    return groups[[IDEA, *names]].replace("", None).dropna().drop_duplicates(ignore_index=True)
