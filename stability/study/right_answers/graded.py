"""A study's replies as right or wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stability.errors import InputError, setting
from stability.study.categoricals import codes_of, drop_unused
from stability.study.names import TARGET
from stability.study.options import Options
from stability.study.study import Study

ACCURACY = "accuracy"  # the name of this measure, and of its scale in a fit
GRADES = Options(("0", "1"), ordered=True)


def graded(study: Study, *, any_answer: bool = False) -> Study:
    """The study in which each answer is 1 if it is the `target`, and 0 if not.

    A non-answer is wrong. An error is not the model's doing, and is left out, as is a row with no
    target. Probabilities give the chance of the right answer, among the options. With
    `any_answer`, every answer counts as right.
    """
    if not study.has_target:
        raise InputError(
            "Accuracy needs the right answers. Give them in the item table, or name their column, "
            f"as with {setting('columns', {TARGET: 'YOUR_COLUMN'})}."
        )
    answers = study.answers
    valid = (answers["status"] == "valid").to_numpy()
    kept = (answers["status"] != "error").to_numpy() & answers[TARGET].notna().to_numpy()
    rows = answers[kept & (valid | (study.replies > 0))]
    if rows.empty:
        raise InputError("No reply has a target. Fill in the right answers.")
    targets = rows["answer"].cat.categories.get_indexer(rows[TARGET].cat.categories)
    given = codes_of(rows["answer"])
    right = (given >= 0) & (any_answer | (given == targets[codes_of(rows[TARGET])]))
    rows = rows.filter([*study.facets, "repeat", "run", "count", "probability"]).assign(
        answer=pd.Categorical.from_codes(right.astype(np.int8), GRADES.labels),
        status=pd.Categorical.from_codes(np.zeros(len(rows), np.int8), dtype=rows["status"].dtype),
        option_set=0,
    )
    keys = None if study.keys is None else study.keys.assign(reverse=False)
    return replace(study, answers=drop_unused(rows, study.facets), option_sets=(GRADES,), keys=keys)
