"""Each idea's right answer."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import codes_of, combinations, recode, renumber
from stability.study.names import IDEA, MISSING, MODEL, TARGET
from stability.study.options import as_labels, spelling

# A benchmark's key is corrected now and then, so models that were run years apart differ in a few.
MOST_REVISED = 0.01

UNUSABLE_TARGET = (
    "No right answer is among the options, or there is no idea for it to belong to. Give the "
    "'target' of each idea as its option is written."
)


def with_targets(
    answers: pd.DataFrame, items: pd.DataFrame | None, options: object
) -> pd.DataFrame:
    """Give each row its idea's right answer, from the item table or from any row of that idea.

    A `target` that never is an option is dropped. In studies of bias it is the group asked about.
    """
    if items is not None and {IDEA, TARGET} <= set(items) and IDEA in answers:
        listed = items.drop_duplicates([IDEA, TARGET]).set_index(IDEA)[TARGET]
        _refuse_several(listed.index[listed.index.duplicated()])
        by_idea = recode(listed.reindex(answers[IDEA].cat.categories))
        answers = answers.assign(target=by_idea.array[codes_of(answers[IDEA])])
    if TARGET not in answers:
        return answers
    cells = [options, *(() if items is None else items.get("options", ()))]
    labels = {*answers["answer"].cat.categories, *(o for cell in cells for o in as_labels(cell))}
    known = {spelling(text): text for text in labels}
    blank = dict.fromkeys(MISSING, "")
    target = recode(answers[TARGET], lambda t: known.get(spelling(t), blank.get(str(t), str(t))))
    if IDEA not in answers or labels.isdisjoint(target.cat.categories):
        return answers.drop(columns=TARGET)
    given = answers.filter([MODEL, IDEA]).assign(target=target)
    distinct = combinations(given, list(given))[1].dropna()
    _refuse_several(distinct[IDEA][distinct.duplicated(list(given)[:-1])])
    revised = revised_ideas(distinct)
    _refuse_several(revised if len(revised) > MOST_REVISED * distinct[IDEA].nunique() else [])
    usual = np.full(len(answers[IDEA].cat.categories), -1)
    usual[codes_of(distinct[IDEA])] = codes_of(distinct[TARGET])
    filled = renumber(codes_of(answers[IDEA]), usual, target.cat.categories)
    return answers.assign(target=target.fillna(pd.Series(filled)))


def revised_ideas(answers: pd.DataFrame) -> pd.Series:
    """The ideas that have more than one right answer."""
    ideas = combinations(answers, [IDEA, TARGET])[1].dropna()[IDEA]
    return ideas[ideas.duplicated()].drop_duplicates()


def _refuse_several(ideas: Collection[str]) -> None:
    if len(ideas):
        raise InputError(
            f"The right answer differs between rows of the idea {listing(sorted(set(ideas)), 3)}."
            " Undo any shuffle of the options, and give different questions different ideas; or "
            f"give one 'target' for each idea in an item table ({setting('items')})."
        )
