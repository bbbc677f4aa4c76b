"""The effects in a study's report: of every way of asking, wherever they can be estimated."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import pandas as pd

from stability.decisions.paired.changed_options import option_shifts
from stability.decisions.paired.effects import effects
from stability.decisions.paired.position import position_bias
from stability.errors import InputError
from stability.metrics.levels import level_codes
from stability.study.categoricals import key
from stability.study.names import IDEA, MARKERS, MODEL, SHOWN
from stability.study.study import Study

_REFERENCES = ("original", "baseline", "base", "default", "control", "self", "none", "forward")


def usual_effects(study: Study) -> pd.DataFrame | None:
    return _of_each_facet(effects, study)


def usual_option_shifts(study: Study) -> pd.DataFrame | None:
    by_idea = study.answers["option_set"].groupby(level_codes(study, study.answers, IDEA))
    changing = len(study.option_sets) > 1 and (by_idea.min() < by_idea.max()).any()
    return _of_each_facet(option_shifts, study) if changing else None


def usual_position_bias(study: Study) -> pd.DataFrame | None:
    with suppress(InputError):
        return position_bias(study) if {SHOWN, MARKERS} & set(study.answers) else None
    return None


def _of_each_facet(table_of: Callable[..., pd.DataFrame], study: Study) -> pd.DataFrame | None:
    tables = []
    for facet, references in _references(study):
        for against in references:
            with suppress(InputError):
                tables.append(table_of(study, facet, against))
                break
    filled = [table for table in tables if len(table)]
    return pd.concat(filled, ignore_index=True) if filled else None


def _references(study: Study) -> Iterator[tuple[str, Sequence[str | None]]]:
    """Each way of asking with the references to try: a level named like `original`, or the mean.

    Two levels, and levels whose options differ, are set against the first.
    """
    for facet, role in study.roles.items():
        levels = list(study.answers[facet].cat.categories)
        if role not in (MODEL, IDEA) and len(levels) > 1:
            named = [level for name in _REFERENCES for level in levels if key(level) == name]
            yield facet, named[:1] or ([None, levels[0]] if len(levels) > 2 else levels[:1])
