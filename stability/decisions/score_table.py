"""What is compared: which ideas, and whether their score or the rate of an option.

One number for each model, idea and condition: what comparisons and plans are made of.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stability.errors import InputError, listing
from stability.psychometrics.scores import memberships
from stability.sampling.draws import Posterior
from stability.study.names import ALL, IDEA
from stability.study.options import spelling
from stability.study.study import Study

_FIRST_FACET = 2


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Arrays are (kind, model, *facets). An entry is a cell, or the mean of several."""

    facets: Mapping[str, tuple[str, ...]]  # the levels of each sampled facet
    means: np.ndarray  # one for each imputation of the empty cells
    extremes: np.ndarray  # with every non-answer at the lowest option, and at the highest
    variances: np.ndarray  # from asking again: of one pass, and of the mean of the repeats
    sums: np.ndarray  # over the answers: of 1, x and x²
    cells: float = 1  # in an entry

    @property
    def counts(self) -> list[int]:
        return [len(levels) for levels in self.facets.values()]

    def merged(self, axis: int, starts: np.ndarray) -> Self:
        """Average the runs of entries that begin at `starts`. Axis 0 is the models'."""
        length = self.means.shape[axis + 1]
        sizes = np.diff(starts, append=length).reshape(-1, *(1,) * (self.means.ndim - axis - 2))
        means, extremes, variances, sums = (
            np.add.reduceat(array, starts, axis + 1) for array in self._arrays
        )
        return replace(
            self,
            means=means / sizes,
            extremes=extremes / sizes,
            variances=variances / sizes**2,
            sums=sums,
            cells=self.cells * length / len(starts),
        )

    def holding(self, fixed: Collection[str]) -> Self:
        """The mean over these facets' levels, which are then no longer a sample."""
        held = self
        for name in filter(fixed.__contains__, self.facets):
            held = held.merged(1 + list(held.facets).index(name), np.zeros(1, int))._take(name, 0)
        return held

    def at(self, facet: str, levels: Collection[str]) -> Self:
        """Only these levels. One level is no sample, so its facet goes."""
        kept = [i for i, level in enumerate(self.facets[facet]) if level in levels]
        return self._take(facet, kept[0] if len(kept) == 1 else kept)

    @property
    def overall(self) -> Self:
        return self.holding(self.facets)

    @property
    def entries(self) -> int:
        """For each model."""
        return math.prod(self.counts)

    @property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return self.means, self.extremes, self.variances, self.sums

    def _take(self, facet: str, index: int | list[int]) -> Self:
        axis, facets = _FIRST_FACET + list(self.facets).index(facet), dict(self.facets)
        if isinstance(index, int):
            del facets[facet]
        else:
            facets[facet] = tuple(facets[facet][i] for i in index)
        means, extremes, variances, sums = (array.take(index, axis) for array in self._arrays)
        return type(self)(facets, means, extremes, variances, sums, self.cells)


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    posterior: Posterior
    points: np.ndarray  # what each option counts for, before any reverse key
    keyed: bool
    ideas: frozenset[str] | None = None  # None stands for all
    instrument: frozenset[str] | None = None  # the ideas that show a model's rating level


def choose_target(
    study: Study, posteriors: Mapping[str, Posterior], subscale: str | None, option: object
) -> Target:
    """By default, the score of the largest block's first instrument, or else its first option."""
    if not posteriors:
        raise InputError("Nothing was decomposed in this fit. Analyze a study with more facets.")
    name, ideas, instrument = _ideas(study, posteriors, subscale)
    holders = [p for p in posteriors.values() if ideas is None or ideas & _ideas_in(p)]
    if not holders:
        raise InputError(f"No idea of {subscale!r} was fitted. Choose another --subscale.")
    if option is not None:
        offering = [p for p in holders if spelling(option) in _spellings(p)]
        if not offering:
            labels = listing(holders[0].model.cells.options.labels)
            raise InputError(f"There is no option {listing([option])}. Choose from {labels}.")
        holders = offering
    options = holders[0].model.cells.options
    if option is None and not options.shared:
        raise InputError(
            "The options mean something else for each idea, so there is no score. If a position "
            "has a meaning, ask for its rate, as with --option 'option 1'."
        )
    keyed = option is None and options.ordered
    same_block = [p for p in holders if p.model.cells.name == holders[0].model.cells.name]
    posterior = max(same_block, key=lambda p: (p.model.key.scale == "score") == keyed)
    if block := posterior.model.cells.name:
        name += f" (block {block})"
    if keyed:
        return Target(f"the score on {name}", posterior, options.scores, True, ideas, instrument)
    chosen = 0 if option is None else _spellings(posterior).index(spelling(option))
    name = f"the rate of {options.labels[chosen]!r} on {name}"
    return Target(name, posterior, np.eye(len(options))[chosen], False, ideas, instrument)


def _ideas(
    study: Study, posteriors: Mapping[str, Posterior], subscale: str | None
) -> tuple[str, frozenset[str] | None, frozenset[str] | None]:
    members = memberships(study, centre=False)
    instruments, full = members["instrument"], members["instrument"] + "/" + members["subscale"]
    if subscale is None:
        fitted = instruments[members[IDEA].isin(_ideas_in(next(iter(posteriors.values()))))]
        if fitted.nunique() < 2:
            return "all ideas", None, None
        subscale = fitted.iloc[0]
    matches = (names == subscale for names in (full, members["subscale"], instruments))
    chosen = next((match for match in matches if match.any()), None)
    if chosen is None:
        known = [name for name in (*members["subscale"], *instruments) if name != ALL]
        remedy = f"Choose from {listing(dict.fromkeys(known), 20)}."
        keyless = "This study has no keys; analyze it with --items or --instrument."
        raise InputError(f"There is no subscale {subscale!r}. {remedy if known else keyless}")
    if instruments[chosen].nunique() > 1:
        choices = listing(full[chosen].unique())
        raise InputError(f"Several instruments have {subscale!r}. Choose from {choices}.")
    whole = instruments == instruments[chosen].iloc[0]
    return subscale, frozenset(members[IDEA][chosen]), frozenset(members[IDEA][whole])


def _ideas_in(posterior: Posterior) -> set[str]:
    levels = posterior.model.cells.levels
    return set(levels[IDEA].cat.categories) if IDEA in levels else set()


def _spellings(posterior: Posterior) -> list[str]:
    return [spelling(label) for label in posterior.model.cells.options.labels]
