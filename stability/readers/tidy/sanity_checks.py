"""Signs that a valid table is being misread, as notes or as errors."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown
from stability.readers.read_settings import Request, SourceTable
from stability.readers.tidy.columns import ALIASES, holds_answers
from stability.readers.tidy.repeats import check_repeats, distinct, shared_response_ids
from stability.study.categoricals import codes_of, combinations, drop_unused, key, label
from stability.study.names import IDEA, MAX_CATEGORIES, ROLES, SHOWN, TARGET
from stability.study.options import as_labels, spelling
from stability.study.right_answers.targets import MOST_REVISED
from stability.study.study import Study

SAMPLED_ROWS = 100_000  # of a longer table, whole cells of about this many rows are examined
_SAMPLED_REPLIES = 200
_FEW_ANSWERS = 30  # a trial of fewer rows need not show the ends of its scale
_PREDICTION = re.compile(
    r"(model|llm)?(pred|prediction|predicted|guess)(answer|label|choice|option)?"
    r"|(model|llm|extracted|final)(answer|choice|output|outputs|response)|generatedtext"
)


def review(
    study: Study,
    frame: pd.DataFrame,
    tables: Sequence[SourceTable],
    request: Request,
    single: np.ndarray | None,
) -> Iterator[str]:
    """Notes on the study that was built from the frame, row for row, or an error.

    Where rows were counted as they were read, `single` has those that were not.
    """
    yield from _lookalike_levels(study)
    if "probability" in study.answers:
        yield _captured_mass(study, any(table.distributions for table in tables))
    kept = {*study.answers, *ALIASES} - ({*ROLES, TARGET} - set(study.answers))
    unused = [name for name in frame if name not in kept]
    if unused:
        yield f"These columns were not used: {listing(unused, 12)}."
    rows = _whole_cells(study) if single is None else single
    answers = study.answers if single is None else study.answers.drop(columns="count")
    sample, frame = replace(study, answers=answers.iloc[rows]), frame.iloc[rows]
    source = tables[0]
    if not ("answer" in request.columns or source.parsed or source.melted):
        _refuse_answer_key(sample, frame, unused, source.origins)
    yield from _on_inferred_options(study)
    first = np.ones(len(frame), bool)
    if any(table.melted for table in tables):
        first = np.concatenate([~table.frame.index.duplicated() for table in tables])[rows]
    yield from check_repeats(sample, frame, unused, first, source.origins, request)


def notes_on_replies(study: Study, frame: pd.DataFrame) -> Iterator[str]:
    """The notes that rest on no guess about the table, and so suit a fresh run too."""
    if "probability" in study.answers:
        yield _captured_mass(study, zeros_left_out=True)
    yield from shared_response_ids(study, frame)


def _whole_cells(study: Study) -> np.ndarray | slice:
    step = len(study.answers) // SAMPLED_ROWS
    if step < 2:
        return slice(None)
    finest = max(study.facets, key=lambda name: len(study.answers[name].cat.categories))
    kept = -(-len(study.answers[finest].cat.categories) // step)
    return np.flatnonzero(codes_of(study.answers[finest]) < kept)


def _refuse_answer_key(
    study: Study, frame: pd.DataFrame, unused: Sequence[str], origins: Mapping[str, str]
) -> None:
    """In a benchmark's files `answer` is the right one, and the model's is in another column."""
    valid = study.answers["answer"].notna().to_numpy()
    if IDEA not in study.facets or not valid.any():
        return
    answers = study.answers[valid]
    idea = codes_of(answers[IDEA])
    most = (1 + MOST_REVISED) * distinct(idea)
    if distinct(idea, codes_of(answers["answer"])) > most:
        return
    options, frame = max(study.option_sets, key=len), frame[valid]
    shown = Shown.of(options)
    rows = slice(None, None, -(-len(frame) // _SAMPLED_REPLIES))
    given = answers["answer"].iloc[rows].to_numpy(object)
    for name in [*unused, *(["raw_text"] if "raw_text" in frame and SHOWN not in frame else [])]:
        predicts = _PREDICTION.fullmatch(key(name.rpartition(".")[2]))
        named = predicts or holds_answers(name)
        varies = distinct(idea, pd.factorize(frame[name])[0]) > most
        if not (named or (varies and not options.numeric)):  # any count could pass for a rating
            continue
        texts = pd.Series(frame[name].iloc[rows].astype(object).fillna("").map(label).to_numpy())
        readings = texts.map(lambda text: parse_reply(text, shown).answer).dropna()
        if len(readings) >= len(texts) / 4:
            differs = (readings != given[readings.index]).mean() > 0.05
        else:
            differs = predicts or (named and varies)
        if differs:
            ours, theirs = origins.get("answer", "answer"), origins.get(name, name)
            bare = (texts[readings.index].map(spelling) == readings.map(spelling)).all()
            kind = "answer" if bare and len(readings) else "raw_text"
            remedy = setting("columns", {kind: theirs, TARGET: ours})
            if kind == "raw_text" and not study.option_sets[0].declared:
                remedy += f" and {setting('options', list(shown.options))}"
            raise InputError(
                f"The column {ours!r} has one value for each idea, and {theirs!r} says otherwise, "
                f"so it may be the answer key. If so, add {remedy}; if it is the model's answer, "
                f"add {setting('columns', {'answer': ours})}."
            )


def _on_inferred_options(study: Study) -> Iterator[str]:
    options = study.option_sets[-1]
    if options.declared:
        return
    if len(study.option_sets) > 1:
        ideas = study.answers.groupby("option_set")[IDEA].nunique()
        tally = ", ".join(f"{n:,} with {len(study.option_sets[k])}" for k, n in ideas.items())
        yield f"The letters chosen show that ideas differ in their number of options: {tally}."
    if options.numeric and options.ordered:
        _refuse_unclear_scale(study)


def _refuse_unclear_scale(study: Study) -> None:
    """Undeclared numbers must look like a whole scale: from 0 or 1, or symmetric, with no stray."""
    chosen = drop_unused(study.answers[["answer"]], ["answer"])["answer"].cat.categories
    values = np.sort(chosen.difference(study.option_sets[-1].off_scale).to_numpy(float))
    amounts = f" For amounts, add {setting('numeric', True)}." * (len(values) > MAX_CATEGORIES)
    if len(values) < 2:
        return
    lopsided = values[0] < 0 and values[0] != -values[-1]
    above = _far_above(values)
    strays = sorted([*-_far_above(np.sort(-np.setdiff1d(values, above))), *above])
    if codes := as_labels(strays or (values[:1] if lopsided and values[1] >= 0 else [])):
        raise InputError(
            f"The answers run from {label(values[0])} to {label(values[-1])}, and "
            f"{listing(codes)} may be a code for no answer. If so, add "
            f"{setting('missing', codes)}; if not, declare the options ({setting('options')})."
            + amounts
        )
    bottom_only = list(values) == [1, 2] and len(study.answers) >= _FEW_ANSWERS
    if lopsided or values[0] > 1 or bottom_only:
        end = int(max(abs(values[[0, -1]])))
        example = range(-end, end + 1) if lopsided else range(1, max(end, 5) + 1)
        remedy = setting("options", [*example] if end <= 10 and not (values % 1).any() else None)
        raise InputError(
            f"The answers run only from {label(values[0])} to {label(values[-1])}, so the ends of "
            f"the scale are unknown. Declare its options ({remedy}).{amounts}"
        )


def _far_above(values: np.ndarray) -> np.ndarray:
    """The last few of sorted values, if a gap sets them well apart from the rest."""
    gaps = np.diff(values)
    for n in range(max(2, -(-len(values) // 2)), len(values)):
        if gaps[n - 1] >= max(3, (values[n - 1] - values[0]) / 2, 2.5 * np.median(gaps[: n - 1])):
            return values[n:]
    return values[:0]


def refuse_total_row(frame: pd.DataFrame, facets: Sequence[str]) -> None:
    """A level named total is a level like any other, unless it has counts or just one row."""
    for facet in facets:
        if key(level := frame[facet].iloc[-1]) not in ("total", "totals", "grandtotal"):
            continue
        if "count" in frame or frame.index[frame[facet] == level].nunique() == 1:
            raise InputError(
                f"The last row's {facet} is {level!r}, so it may be the sum of the others. "
                "Remove the row, or rename that level."
            )


def _lookalike_levels(study: Study) -> Iterator[str]:
    for facet in study.facets:
        levels = study.answers[facet].cat.categories
        plain = levels.str.normalize("NFKC").str.lower().str.removesuffix(".")
        plain = plain.str.replace(r"\s+", " ", regex=True).str.lstrip("0")
        if facet == IDEA:  # other facets may have the versions 1 and 1.0
            plain = plain.str.replace(r"^(\d*)\.0+$", r"\1", regex=True)
        if not plain.has_duplicates:
            continue
        twins = listing(levels[plain == plain[plain.duplicated()][0]])
        problem = f"{facet!r} has the levels {twins}, which differ only in how they are typed."
        if study.roles[facet] == "perturbation":  # where typing may be the very point
            yield f"{problem} They were kept apart."
        else:
            raise InputError(f"{problem} Spell them alike, or give them distinct names.")


def _captured_mass(study: Study, zeros_left_out: bool) -> str:
    rows = study.answers[study.answers["probability"].notna()]
    names: Sequence[str] = [*study.facets, *(n for n in ("run", "repeat") if n in rows)]
    distribution, levels = combinations(rows, names)
    valid = rows["answer"].notna().to_numpy()
    mass = np.bincount(distribution, rows["probability"] * valid, len(levels))
    if len(rows) and mass.max() > 1.05:
        raise InputError(
            f"The probabilities of {listing(levels.iloc[mass.argmax()])} add up to "
            f"{mass.max():.2f}. Name the facet that tells its distributions apart, or number "
            "them in a column 'repeat'."
        )
    lone = not zeros_left_out and len(rows) and np.bincount(distribution, valid).max() == 1
    if lone and np.median(mass) < 0.99:
        raise InputError(
            "Every cell gives the probability of one answer only. Give a row for each option or, "
            "if these are sampled answers with their confidence, rename that column."
        )
    if not mass.any():
        return "No row has a probability."
    empty = f" {np.sum(mass == 0):,} with none were left out." if (mass == 0).any() else ""
    return (
        f"The options captured {mass[mass > 0].mean():.1%} of the probability on average and "
        f"{mass[mass > 0].min():.1%} at least; each distribution was rescaled to sum to one.{empty}"
    )
