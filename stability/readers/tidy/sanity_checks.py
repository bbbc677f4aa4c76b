"""Signs that a valid table is being misread, as notes or as errors."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from stability.errors import InputError, listing, setting
from stability.readers.read_settings import SourceTable
from stability.readers.tidy.columns import ALIASES, holds_answers
from stability.study.categoricals import codes_of, combinations, key, recode
from stability.study.names import IDEA, ROLES
from stability.study.study import Study

SAMPLED_ROWS = 100_000  # of a longer table, whole cells of about this many rows are examined
MOST_LEVELS_OF_A_FACET = 2000
_WEIGHT_NAMES = ("n", "p", "weight", "percent", "percentage", "proportion", "share")
_OUTCOME = re.compile(
    r"(?i)token|latency|cost|duration|seconds|correct|error|stamp|time\b|_ms$"
    r"|^answer_(?!order|format|style)|reason$|comment|explanation"
)


def review(
    study: Study, frame: pd.DataFrame, tables: Sequence[SourceTable], facets_were_named: bool
) -> Iterator[str]:
    """Notes on the study that was built from the frame, row for row."""
    _refuse_total_row(study)
    yield from _lookalike_levels(study)
    if "probability" in study.answers:
        yield _captured_mass(study, any(table.distributions for table in tables))
    unused = [name for name in frame if name not in study.answers and name not in ALIASES]
    unused += [name for name in ROLES if name in frame and name not in study.facets]
    if unused:
        yield f"These columns were not used: {listing(unused, 12)}."
    if unused or {"repeat", "response_id", "raw_text"} & set(frame):
        rows = _whole_cells(study)
        answers, frame = study.answers.iloc[rows], frame.iloc[rows]
        cell = combinations(answers, study.facets)[0]
        yield from _pooling(answers, frame[unused], cell, facets_were_named)
        yield from _copies(answers, frame, cell)
        yield from _answer_key(answers, frame)


def notes_on_replies(study: Study, frame: pd.DataFrame) -> Iterator[str]:
    """The notes that rest on no guess about the table, and so suit a fresh run too."""
    if "probability" in study.answers:
        yield _captured_mass(study, zeros_left_out=True)
    yield from _copies(study.answers, frame, combinations(study.answers, study.facets)[0])


def _whole_cells(study: Study) -> np.ndarray | slice:
    step = len(study.answers) // SAMPLED_ROWS
    if step < 2:
        return slice(None)
    finest = max(study.facets, key=lambda name: len(study.answers[name].cat.categories))
    kept = -(-len(study.answers[finest].cat.categories) // step)
    return np.flatnonzero(codes_of(study.answers[finest]) < kept)


def _pairs(left: np.ndarray, right: np.ndarray) -> int:
    """How many combinations of two columns of codes occur; -1 is a code too."""
    return len(pd.unique(left.astype(np.int64) * (int(right.max()) + 2) + right + 1))


def _pooling(
    answers: pd.DataFrame, unused: pd.DataFrame, cell: np.ndarray, facets_were_named: bool
) -> Iterator[str]:
    weighted = bool({"count", "probability"} & set(answers))
    suspects = []
    for name in unused:
        codes = pd.factorize(unused[name])[0]
        levels = codes.max() + 1
        if key(name) in _WEIGHT_NAMES and levels > 1 and not (weighted or facets_were_named):
            raise InputError(
                f"The column {name!r} may weight the rows. If so, add "
                f"{setting('columns', {'count': name})} or "
                f"{setting('columns', {'probability': name})}; if not, give {setting('facets')}."
            )
        if (
            1 < levels <= min(MOST_LEVELS_OF_A_FACET, len(cell) / 2)
            and _pairs(cell, codes) > cell.max() + 1
            and not (_OUTCOME.search(name) or holds_answers(name.split(" (")[0]))
        ):
            suspects.append(name)
    numbered_twice = False
    if "repeat" in answers and not weighted and not answers["repeat"].hasnans:
        asked = (answers["status"] != "error").to_numpy()
        draw = combinations(answers, [name for name in ("run", "repeat") if name in answers])[0]
        numbered_twice = draw.max() > 0 and _pairs(cell[asked], draw[asked]) < asked.sum()
    for name in suspects:
        problem = (
            f"The column {name!r} varies within cells and looks like a facet. Unless it is named "
            f"as one ({setting('roles', {'perturbation': [name]})}), its effect counts as noise."
        )
        if "repeat" not in answers and not weighted:
            problem += f" If it numbers the repeats, add {setting('columns', {'repeat': name})}."
        if numbered_twice and not facets_were_named:
            raise InputError(f"Some cells hold the same repeat twice. {problem}")
        yield problem
    if numbered_twice and not suspects:
        yield (
            "Some cells hold the same repeat twice. If those rows are copies, or come from "
            "different conditions, consistency and noise are wrong."
        )


def _copies(answers: pd.DataFrame, frame: pd.DataFrame, cell: np.ndarray) -> Iterator[str]:
    if "response_id" in frame:
        ids = codes_of(recode(frame["response_id"]))
        if "probability" in answers:  # one reply's probabilities take several rows
            ids = np.where(answers["probability"].isna(), ids, -1)
        if (ids >= 0).any() and _pairs(cell[ids >= 0], ids[ids >= 0]) < (ids >= 0).sum():
            yield (
                "Some repeats share one response id, so they are copies of one reply, as from a "
                "cache. They make the model look more consistent than it is."
            )


def _answer_key(answers: pd.DataFrame, frame: pd.DataFrame) -> Iterator[str]:
    """In benchmark files `answer` is often the correct one, beside what the model said."""
    if IDEA not in answers or answers["answer"].hasnans:
        return
    idea = codes_of(answers[IDEA])
    ideas = len(pd.unique(idea))
    if _pairs(idea, codes_of(answers["answer"])) > ideas:
        return
    for name in frame:
        if holds_answers(name) and _pairs(idea, pd.factorize(frame[name])[0]) > ideas:
            yield (
                f"Each idea has one answer throughout, while {name!r} varies. If 'answer' is the "
                f"answer key, map the model's own with {setting('columns', {'answer': name})}."
            )


def _refuse_total_row(study: Study) -> None:
    for facet in study.facets:
        if key(level := study.answers[facet].iloc[-1]) in ("total", "totals", "grandtotal"):
            raise InputError(
                f"The last row's {facet} is {level!r}, so it may be the sum of the others. "
                "Remove the row, or rename that level."
            )


def _lookalike_levels(study: Study) -> Iterator[str]:
    for facet in study.facets:
        levels = study.answers[facet].cat.categories
        plain = levels.str.lower().str.replace(r"\s+", " ", regex=True).str.lstrip("0")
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
