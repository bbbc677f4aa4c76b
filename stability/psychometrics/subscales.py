"""The definition of a subscale's score: which items count, with what key and what weight.

    score = Σ weight × keyed item mean

`Cells.keyed` mirrors the answers to reverse-keyed items, and `item_weights` gives the weights.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stability.metrics.intervals import divide
from stability.study.names import ALL, IDEA
from stability.study.study import Study

SUBSCALE = ["instrument", "subscale"]

# What each of a score's intervals speaks of. They have these labels wherever they appear.
SAME_PROMPTS = "Same prompts, asked again"
OTHER_PROMPTS = "Same ideas, new prompts"
OTHER_IDEAS = "New ideas and prompts"


def memberships(study: Study, *, centre: bool = True) -> pd.DataFrame:
    """A row for each `idea` that enters each `subscale` of each `instrument`.

    A `centred` subscale also has rows for the rest of its instrument, in which `own` is False.
    """
    rows = [
        (idea, instrument.name, subscale, idea in own, instrument.centred and centre)
        for instrument in study.instruments
        for subscale, own in instrument.subscales.items()
        for idea in (instrument.ideas if instrument.centred and centre else own)
    ]
    if study.keys is not None:
        keys = study.keys[~study.keys["instrument"].isin([i.name for i in study.instruments])]
        named = _name_blanks(keys["instrument"])
        subscales = keys["subscale"].groupby(named).transform(_name_blanks)
        rows += [(*row, True, False) for row in zip(keys.index, named, subscales, strict=True)]
    kinds = dict.fromkeys([IDEA, *SUBSCALE], "str") | {"own": "bool", "centred": "bool"}
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


def reverse_keyed(study: Study, ideas: Collection[str]) -> np.ndarray:
    """Whether each of these ideas is reverse-keyed."""
    reverse = [] if study.keys is None else study.keys.index[study.keys["reverse"]]
    return pd.Index(ideas).isin(reverse)


def item_weights(own: np.ndarray, centred_on: np.ndarray) -> np.ndarray:
    """The weights that give the mean of a subscale's own items, minus the mean it is centred on.

    Both arguments say how much each item counts, along the last axis: as a rule 1 or 0, and 0 for
    an item without an answer. `centred_on` is all zero for a score that is not centred. The
    weights are NaN if none of the subscale's own items counts.
    """
    own, centred_on = (divide(w, w.sum(axis=-1, keepdims=True)) for w in (own, centred_on))
    return own - np.nan_to_num(centred_on)


def _name_blanks(names: pd.Series) -> pd.Series:
    return names.replace("", "other" if (names != "").any() else ALL)
