"""What each option counts for in an effect: its score, or 1 for the option whose rate is wanted."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from stability.decisions.paired.cell_table import CellTable, item_columns
from stability.errors import InputError, listing, setting
from stability.psychometrics.subscales import reverse_keyed
from stability.study.categoricals import codes_of, label, numbered
from stability.study.names import IDEA
from stability.study.options import Options, spelling, split_options
from stability.study.study import Study


@dataclass(frozen=True, eq=False)
class Points:
    name: str
    study: Study  # for the score, it must be `on_scale`
    wanted: pd.Series | str | None = None  # an option, or one for each idea; None for the score

    @classmethod
    def of_option(cls, study: Study, option: object) -> "Points":
        """`option` is an option's label, a column of the item table, or a mapping from ideas."""
        items = item_columns(study)
        if isinstance(option, Mapping | pd.Series):
            named = {label(idea): label(own) for idea, own in option.items() if pd.notna(own)}
            return cls("rate of each idea's option", study, pd.Series(named, dtype="str"))
        if any(_positions(options, label(option)) for options in study.option_sets):
            return cls(f"rate of {label(option)!r}", study, label(option))
        if label(option) in items:
            return cls(f"rate of each idea's {option}", study, items[label(option)])
        known = [*study.option_sets[0].labels, *items]
        raise InputError(
            f"There is no option or item column {listing([option])}. Choose from {listing(known)}."
        )

    @property
    def step(self) -> float:
        """The least difference between two options' points."""
        if self.wanted is not None:
            return 1.0
        steps = [np.diff(o.scores).min() for o in self.study.option_sets if o.ordered and o.scale]
        if self.continuous:
            steps += [cells.step for cells in self.study.blocks if cells.options.continuous]
        return min(steps, default=1.0)

    @property
    def continuous(self) -> bool:
        """Whether this is a score, and some answers are any numbers."""
        return self.wanted is None and any(o.continuous for o in self.study.option_sets)

    def of(self, cells: CellTable) -> np.ndarray:
        """(cell, position). A cell that has no such measure has NaN. Continuous answers count
        for their cell's mean."""
        sets, ideas = self.study.option_sets, cells.levels[IDEA].cat.categories
        if self.wanted is None:
            of_idea, kinds = reverse_keyed(self.study, ideas).astype(int), [False, True]
        else:
            of_idea, kinds = pd.factorize(pd.Series(self.wanted, ideas).fillna(""))
        keys = of_idea[codes_of(cells.levels[IDEA])] * len(sets) + cells.option_set
        which, distinct = numbered(keys, len(kinds) * len(sets))
        table = np.full((len(distinct), cells.frequencies.shape[1]), np.nan)
        for row, key in zip(table, distinct.tolist(), strict=True):
            kind, options = kinds[key // len(sets)], sets[key % len(sets)]
            if self.wanted is None and options.continuous:
                row[:] = sum(options.bounds) if kind else 0
            elif self.wanted is None and options.ordered:
                row[:] = options.scores[0]
                row[: len(options)] = options.scores[::-1] if kind else options.scores
            elif self.wanted is not None and (chosen := _positions(options, str(kind))):
                row[:] = np.isin(np.arange(len(row)), chosen)
        if not self.continuous:
            return table[which]
        signs = 1 - 2 * of_idea[codes_of(cells.levels[IDEA])]
        return table[which] + (signs * cells.means)[:, None]

    def moments(self, cells: CellTable, worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's mean points, and the sampling variance of that mean."""
        means = np.einsum("ck,ck->c", cells.frequencies, worth)
        spread = np.einsum("ck,ck,ck->c", cells.frequencies, worth, worth) - means**2
        spread = np.where(spread > 1e-12 * means**2, spread, 0) + cells.variances * self.continuous
        return means, cells.sampling_variance(spread)

    def ends(self, cells: CellTable, worth: np.ndarray) -> np.ndarray:
        """(2, cell): the least and the most points that an answer can have."""
        ends = np.array([reduce(np.minimum, worth.T), reduce(np.maximum, worth.T)])
        if not self.continuous:
            return ends
        sets = self.study.option_sets
        free = np.array([options.continuous for options in sets])[cells.option_set]
        return np.where(free, np.array([o.bounds for o in sets])[cells.option_set].T, ends)

    def check(self, cells: CellTable) -> None:
        """Refuse a slip in an idea's option, which would silently leave that idea out."""
        measured = np.isfinite(self.of(cells)[:, 0])
        if isinstance(self.wanted, pd.Series):
            ideas = cells.levels[IDEA]
            named = self.wanted[self.wanted.fillna("") != ""]
            wrong = named[
                named.index.isin(ideas.unique()) & ~named.index.isin(ideas[measured].unique())
            ]
            if len(wrong):
                raise InputError(
                    f"The idea {listing(wrong.index[:1])} has no option {listing(wrong[:1])}. "
                    "Correct that, or leave it blank to leave the idea out."
                )
        if not measured.any():
            raise InputError(
                f"None of these ideas has a {self.name}. Name an option with {setting('option')}."
            )


def _positions(options: Options, text: str) -> list[int]:
    """Where an option is, or several as in `agree|strongly agree`; nowhere if one is absent."""
    known = {} if options.shared else {f"option {k + 1}": k for k in range(len(options))}
    known |= {spelling(own): k for k, own in enumerate(options.labels)}
    names = [spelling(text)] if spelling(text) in known else map(spelling, split_options(text))
    found = [known.get(name, -1) for name in names]
    return [] if -1 in found else found
