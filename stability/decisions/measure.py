"""What is measured: on which ideas, and whether their score or the rate of an option."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from stability.errors import InputError, listing, setting
from stability.psychometrics.subscales import memberships
from stability.sampling.draws import Posterior
from stability.study.names import ALL, IDEA
from stability.study.options import spelling
from stability.study.study import Study


@dataclass(frozen=True, eq=False)
class Measure:
    name: str
    posterior: Posterior
    points: np.ndarray  # what each option counts for, before any reverse key
    keyed: bool  # whether reverse-keyed ideas are mirrored
    ideas: frozenset[str] | None = None  # None stands for all
    instrument: frozenset[str] | None = None  # the ideas that show a model's rating level


def choose_measure(
    study: Study, posteriors: Mapping[str, Posterior], subscale: str | None, option: object
) -> Measure:
    """By default, the score of the largest block's first instrument, or else its first option."""
    if not posteriors:
        raise InputError("Nothing was decomposed in this fit. Analyze a study with more facets.")
    name, ideas, instrument = _ideas(study, posteriors, subscale)
    holders = [p for p in posteriors.values() if ideas is None or ideas & _ideas_in(p)]
    if not holders:
        raise InputError(f"No idea of {subscale!r} was fitted. Choose another subscale.")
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
            f"has a meaning, ask for its rate, as with {setting('option', 'option 1')}."
        )
    keyed = option is None and options.ordered
    same_block = [p for p in holders if p.model.cells.name == holders[0].model.cells.name]
    posterior = max(same_block, key=lambda p: (p.model.key.scale == "score") == keyed)
    if block := posterior.model.cells.name:
        name += f" (block {block})"
    if keyed:
        return Measure(f"the score on {name}", posterior, options.scores, True, ideas, instrument)
    chosen = 0 if option is None else _spellings(posterior).index(spelling(option))
    name = f"the rate of {options.labels[chosen]!r} on {name}"
    return Measure(name, posterior, np.eye(len(options))[chosen], False, ideas, instrument)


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
        keyless = f"This study has no keys. Give {setting('items')} or {setting('instruments')}."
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
