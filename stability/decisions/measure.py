"""What is measured: on which ideas, and whether their score or the rate of an option."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from stability.errors import InputError, listing, setting
from stability.psychometrics.subscales import memberships
from stability.study.design.pooled import ALL_QUESTIONS
from stability.study.names import ALL, IDEA
from stability.study.options import spelling
from stability.study.right_answers.graded import ACCURACY
from stability.study.study import Study

if TYPE_CHECKING:  # effects load no sampler
    from stability.sampling.draws import Posterior

SCORE = "score"


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    posterior: "Posterior"
    points: np.ndarray  # what each option counts for, before any reverse key
    keyed: bool  # whether reverse-keyed ideas are mirrored
    ideas: frozenset[str] | None = None  # None stands for all
    instrument: frozenset[str] | None = None  # the ideas that show a model's rating level

    @property
    def of_numbers(self) -> bool:
        """Whether this is the score of a model of numbers, whose cells are mirrored already."""
        return self.posterior.model.of_numbers

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest value. Those of numbers may be infinite."""
        if self.keyed:
            return self.posterior.model.cells.options.limits
        return 0.0, 1.0


def measure_named(
    study: Study, measure: str | None, option: object, known: Sequence[str]
) -> str | None:
    """The measure that was asked for, checked. Right answers make accuracy the default."""
    if measure is not None and measure not in known:
        raise InputError(f"There is no measure {measure!r}. Choose from {listing(known)}.")
    if measure is not None and option is not None:
        raise InputError(f"An option's rate is a measure too. Drop {setting('measure', measure)}.")
    return measure or (ACCURACY if study.has_target and option is None else None)


def choose_measure(
    study: Study,
    posteriors: Mapping[str, "Posterior"],
    subscale: str | None,
    option: object,
    measure: str | None = None,
) -> Measure:
    """By default accuracy, or else the score of the first instrument, or else an option's rate."""
    graded = {label: p for label, p in posteriors.items() if p.model.key.scale == ACCURACY}
    accuracy = measure_named(study, measure, option, (SCORE, ACCURACY)) == ACCURACY
    if measure == ACCURACY and not graded:
        raise InputError("This fit has no accuracy. Fit a study that has a target.")
    accuracy = accuracy and bool(graded)
    posteriors = graded if accuracy else {k: p for k, p in posteriors.items() if k not in graded}
    if not posteriors:
        raise InputError("Nothing was decomposed in this fit. Analyze a study with more facets.")
    subscale = subscale or _first_instrument(study, next(iter(posteriors.values())))
    name = subscale or "all ideas"
    ideas, instrument = subscale_ideas(study, subscale) if subscale else (None, None)
    holders = [p for p in posteriors.values() if ideas is None or ideas & _ideas_in(p)]
    if not holders:
        raise InputError(f"No idea of {subscale!r} was fitted. Choose another subscale.")
    if accuracy:
        block = holders[0].model.cells.name
        name = f"the accuracy on {name}" + (f" (block {block})" if block else "")
        return Measure(name, holders[0], np.array([0.0, 1]), False, ideas, ideas)
    holders = _preferred(holders, ideas, option)
    if option is not None:
        if all(p.model.of_numbers for p in holders):
            raise InputError(
                f"These answers were fitted as numbers, so drop {setting('option')}. For the rates "
                f"of a long scale's options, fit it with {setting('scale', 'category')}."
            )
        offering = [p for p in holders if spelling(option) in _spellings(p)]
        if not offering:
            labels = listing(holders[0].model.cells.options.labels)
            raise InputError(f"There is no option {listing([option])}. Choose from {labels}.")
        holders = offering
    options = holders[0].model.cells.options
    if option is None and not options.shared:
        raise InputError(
            "The options mean something else for each idea, so there is no score. If a position "
            f"has a meaning, ask for its rate, as with {setting('option', 'option 1')}."
        )
    keyed = option is None and options.ordered
    if measure == SCORE and not keyed:
        raise InputError(f"Unordered options have no score. Give {setting('option')} instead.")
    same_block = [p for p in holders if p.model.cells.name == holders[0].model.cells.name]
    posterior = max(same_block, key=lambda p: (p.model.key.scale == "score") == keyed)
    options = posterior.model.cells.options
    if keyed and options.off_scale:
        raise InputError(
            f"{listing(options.off_scale)} has no score, so this needs a fit of the score scale. "
            f"Fit it with {setting('scale', 'score')}, or give {setting('option')}."
        )
    if _is_pooled(posterior):
        name += " (each scale put on 0 to 1)" if keyed else ""
    elif block := posterior.model.cells.title:
        name += f" (block {block})"
    if keyed:
        return Measure(f"the score on {name}", posterior, options.scores, True, ideas, instrument)
    option = (options.high_end or options.labels[0]) if option is None else option
    chosen = _spellings(posterior).index(spelling(option))
    name = f"the rate of {options.labels[chosen]!r} on {name}"
    return Measure(name, posterior, np.eye(len(options))[chosen], False, ideas, instrument)


def _is_pooled(posterior: "Posterior") -> bool:
    return posterior.model.cells.name == ALL_QUESTIONS


def _preferred(
    holders: list["Posterior"], ideas: frozenset[str] | None, option: object
) -> list["Posterior"]:
    """The score over mixed scales comes first, unless one block holds all the ideas wanted."""
    apart = [p for p in holders if not _is_pooled(p)]
    pooled = [p for p in holders if _is_pooled(p) and p.model.key.scale == SCORE]
    within_one = ideas is not None and len({p.model.cells.name for p in apart}) == 1
    return pooled if pooled and option is None and not within_one else apart or holders


def _first_instrument(study: Study, posterior: "Posterior") -> str | None:
    """None, unless several were fitted."""
    members = memberships(study, centre=False)
    fitted = members["instrument"][members[IDEA].isin(_ideas_in(posterior))]
    return fitted.iloc[0] if fitted.nunique() > 1 else None


def subscale_ideas(study: Study, subscale: str) -> tuple[frozenset[str], frozenset[str]]:
    """The ideas of a subscale, an instrument or "instrument/subscale", and of its instrument."""
    members = memberships(study, centre=False)
    instruments, full = members["instrument"], members["instrument"] + "/" + members["subscale"]
    matches = (names == subscale for names in (full, members["subscale"], instruments))
    chosen = next((match for match in matches if match.any()), None)
    if chosen is None:
        known = [name for name in (*members["subscale"], *instruments) if name != ALL]
        remedy = f"Choose from {listing(dict.fromkeys(known), 20)}."
        keyless = f"This study has no keys. Give {setting('items')} or {setting('instruments')}."
        raise InputError(f"There is no subscale {subscale!r}. {remedy if known else keyless}")
    if instruments[chosen].nunique() > 1:
        choices = listing(full[chosen].unique())
        raise InputError(f"Several instruments have {subscale!r}. Choose from {choices}.")
    whole = instruments == instruments[chosen].iloc[0]
    return frozenset(members[IDEA][chosen]), frozenset(members[IDEA][whole])


def _ideas_in(posterior: "Posterior") -> set[str]:
    levels = posterior.model.cells.levels
    return set(levels[IDEA].cat.categories) if IDEA in levels else set()


def _spellings(posterior: "Posterior") -> list[str]:
    return [spelling(label) for label in posterior.model.cells.options.labels]
