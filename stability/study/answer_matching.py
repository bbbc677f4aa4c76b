"""Giving every row its options, and matching its answer and the right answer to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from string import ascii_lowercase

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.study.categoricals import codes_of, combinations, components, label, renumber
from stability.study.item_table import OPTION_COLUMNS, scope_of
from stability.study.names import IDEA, TARGET
from stability.study.options import (
    Options,
    as_labels,
    as_number,
    declare_options,
    infer_options,
    spelling,
    split_options,
)
from stability.study.validation import RowError


@dataclass(frozen=True)
class Declared:
    """What the user said about the options of the whole study."""

    labels: Sequence[object] | None
    ordered: bool | None
    shared: bool | None
    numeric: bool = False
    off_scale: Sequence[str] = ()

    def options(self) -> Options:
        return declare_options(
            () if self.labels is None else self.labels,
            ordered=self.ordered,
            shared=self.shared,
            numeric=self.numeric,
            off_scale=self.off_scale,
        )


def assign_options(
    answers: pd.DataFrame, facets: Sequence[str], items: pd.DataFrame | None, declared: Declared
) -> tuple[tuple[Options, ...], np.ndarray]:
    """The study's distinct option sets, and each row's position among them."""
    if items is None or not set(OPTION_COLUMNS) & set(items):
        answers = answers.drop(columns=TARGET) if TARGET in facets else answers
        options = _study_options(answers, declared)
        if not (options.declared or options.shared) and IDEA in answers:
            return _letters_by_idea(answers, options)
        return (options,), np.zeros(len(answers), np.int8)
    scope = scope_of(items, facets)
    scope_of_row, scopes = combinations(answers, scope)
    scopes = scopes.astype("str").merge(items, on=scope, how="left").astype(object)
    sets = []
    cells = items["options"].unique() if "options" in items and declared.off_scale else ()
    offered = {spelling(option) for cell in cells for option in as_labels(cell)}
    for entry in scopes.where(scopes.notna(), None).to_dict("records"):
        text = entry.get("options")
        labels = split_options(text) if text else declared.labels
        numeric = declared.numeric if entry.get("numeric") is None else entry["numeric"]
        if labels is None and not numeric:
            raise InputError(
                "The instrument or item table gives no options for "
                f"{listing(entry[name] for name in scope)}. "
                f"It lists {listing(items[scope[0]].unique(), 3)}. Use the same names, add the "
                f"options, or give the usual ones with {setting('options')}."
            )
        ordered = declared.ordered if entry.get("ordered") is None else entry["ordered"]
        shared = declared.shared if entry.get("shared") is None else entry["shared"]
        own = as_labels(entry.get("off_scale"))
        ordered = True if own and ordered is None else ordered
        listed = set(map(spelling, as_labels(labels)))
        # Where some ideas list "Don't know", the others did not offer it.
        off_scale = own + [w for w in declared.off_scale if spelling(w) not in offered - listed]
        sets.append(Declared(labels, ordered, shared, numeric, off_scale).options())
    if IDEA in scope and declared.shared is None and "shared" not in items:
        sets = _mark_own_options(sets, scopes[IDEA])
    sets = _in_one_order(sets)
    position = {options: index for index, options in enumerate(dict.fromkeys(sets))}
    return tuple(position), np.array([position[o] for o in sets], np.int32)[scope_of_row]


def match_answers(
    answer: pd.Series, option_set: np.ndarray, option_sets: Sequence[Options]
) -> pd.Series:
    """Each answer in its option's spelling. An answer outside its options is an error."""
    given = answer.cat.categories
    # Each distinct pair of an option set and an answer is matched once. Pair 0 is no answer.
    if len(option_sets) == 1:
        pair_of_row, pairs = codes_of(answer), np.roll(np.arange(len(given) + 1), -1)
    else:
        pair_of_row, pairs = pd.factorize(
            option_set.astype(np.int64) * (len(given) + 1) + codes_of(answer) + 1
        )
    known = [{spelling(text): text for text in options.labels} for options in option_sets]
    labels = {
        text: at for at, text in enumerate(dict.fromkeys(t for k in known for t in k.values()))
    }
    matched, values = np.full(len(pairs), -1, np.int32), given.to_list()
    for pair, (which, code) in enumerate(zip(*np.divmod(pairs, len(given) + 1), strict=True)):
        if code == 0:
            continue
        options, value = option_sets[which], values[code - 1]
        text = known[which].get(spelling(value)) if known[which] else None
        if text is None and options.admits(value):
            text = label(float(value))
        if text is None:
            raise RowError(
                f"The {answer.name} {listing([value])} is not "
                f"{'' if options.continuous else 'among the options '}{options.in_words}",
                np.flatnonzero(pair_of_row == pair),
                "Give the right answer as the option is written."
                if answer.name == TARGET
                else _remedy(value[:60], options),
            )
        matched[pair] = labels.setdefault(text, len(labels))
    categories = pd.Index(labels, dtype="str")
    return pd.Series(renumber(pair_of_row, matched, categories), index=answer.index, copy=False)


def _remedy(answer: str, options: Options) -> str:
    if options.as_numbers and as_number(answer) is None:
        first = f"Give {setting('off_scale', [answer])} if it is an option that has no score"
    elif options.as_numbers and options.limits[0] < (as_number(answer) or 0) < options.limits[1]:
        first = f"Add {setting('numeric', True)} to allow any number in that range"
    else:
        first = "Widen the range" if options.continuous else "Add it to the options"
    return (
        f"{first}, or give {setting('missing', [answer])} if it is a non-answer, or "
        f"{setting('parse', True)} if the answers are free text."
    )


def _chosen(answers: pd.DataFrame) -> list[pd.Series]:
    """The columns that show what the options were."""
    return [answers[name] for name in ("answer", TARGET) if name in answers]


def _letters_by_idea(
    answers: pd.DataFrame, options: Options
) -> tuple[tuple[Options, ...], np.ndarray]:
    """Each idea's undeclared letters, where the answers show that some ideas have fewer.

    That an idea's last letter was never chosen proves little. But if an idea has all K letters
    and d were chosen, those lie among the first j with probability C(j, d) / C(K, d). Where far
    more ideas stop by letter j than that allows, they are taken to have j options.
    """
    letters, most = [text.lower() for text in options.labels], len(options)
    if letters != list(ascii_lowercase[:most]):
        return (options,), np.zeros(len(answers), np.int8)
    idea = codes_of(answers[IDEA])
    chosen = np.zeros((len(answers[IDEA].cat.categories), most + 1), bool)
    for column in _chosen(answers):
        position = pd.Index(letters).get_indexer(column.cat.categories.map(spelling))
        chosen[idea, np.append(position, most)[codes_of(column)]] = True
    distinct = chosen[:, :most].sum(axis=1)
    highest = (chosen[:, :most] * np.arange(1, most + 1)).max(axis=1)
    sizes, unplaced = [], distinct > 0
    for size in range(2, most):
        chances = np.array([comb(size, d) / comb(most, d) for d in range(most + 1)])
        chance = chances[distinct[unplaced]]
        excess = (highest[unplaced] <= size).sum() - chance.sum()
        if excess > max((1 - chance).sum() / 3, 3 * np.sqrt(chance @ (1 - chance))):
            sizes.append(size)
            unplaced &= highest > size
    sets = tuple(replace(options, labels=options.labels[:size]) for size in (*sizes, most))
    return sets, np.searchsorted(sizes, highest).astype(np.int8)[idea]


def _study_options(answers: pd.DataFrame, declared: Declared) -> Options:
    if declared.off_scale and declared.ordered is None:  # The other options then form a scale.
        declared = replace(declared, ordered=True)
    if declared.labels is not None or declared.numeric:
        return declared.options()
    seen = [text for column in _chosen(answers) for text in column.cat.categories]
    options = infer_options(
        seen, ordered=declared.ordered, shared=declared.shared, off_scale=declared.off_scale
    )
    if IDEA in answers and not options.numeric:
        _, pairs = combinations(answers[[IDEA, "answer"]].dropna(), [IDEA, "answer"])
        family = components(codes_of(pairs[IDEA]), codes_of(pairs["answer"]))
        if (pairs.groupby(family)["answer"].nunique() > 1).sum() > 1:
            raise InputError(
                f"Different ideas have unrelated answers ({listing(options.labels)}). Give each "
                f"idea's options with {setting('items')}, or shared ones with {setting('options')}."
            )
    return options


def _in_one_order(sets: list[Options]) -> list[Options]:
    """Shared options without an order are the same set however they were listed."""
    first: dict[frozenset[str], Options] = {}
    return [
        first.setdefault(frozenset(o.labels), o) if o.shared and not o.ordered else o for o in sets
    ]


def _mark_own_options(sets: list[Options], ideas: pd.Series) -> list[Options]:
    """Treat unordered options as specific to each idea, if most ideas share theirs with none."""
    nominal = np.array([not options.ordered for options in sets])
    which = pd.Series([hash(options) for options in sets])[nominal]
    own = ideas[nominal].groupby(which).transform("nunique") == 1
    if which.nunique() < 2 or own.mean() <= 0.5:
        return sets
    return [options if options.ordered else replace(options, shared=False) for options in sets]
