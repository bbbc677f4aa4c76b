"""Whether the rows of a cell are repeats, and not other conditions, copies or counts."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from stability.errors import InputError, setting
from stability.readers.read_settings import Request
from stability.readers.tidy.columns import (
    DISPLACED,
    IGNORED,
    MEANING,
    holds_answers,
    numbers_repeats,
)
from stability.study.categoricals import codes_of, combinations, key, recode
from stability.study.names import IDEA, ROLES
from stability.study.study import Study

MOST_LEVELS_OF_A_FACET = 2000
_ENOUGH_ROWS = 12  # fewer different rows may all occur twice by chance

_WEIGHT_NAME = re.compile(r"n|p|weight|percent(age)?|proportion|share|freq(uency)?")
_ROW_NUMBER = re.compile(r"(?i)\(?unnamed.*|index|row|\.\.\.1|x")

# These are searched for in a column's name, written as lower-case words with spaces between.
_BOOKKEEPING = re.compile(
    r"\b((?<!max )tokens?|latency|cost|duration|elapsed|seconds|sec|ms|time|timestamp|date"
    r"|datetime|created|at|cached?|fingerprint|worker|retries)\b"
)
_OUTCOME = re.compile(
    r"^(is|has|answer|response|reply|output) (?!order|format|style)|\b(correct|error|valid|ok"
    r"|reason|comment|explanation|score|confidence|length|len|chars|words|detected|follows)\b"
)
_CONDITIONS = {
    "profile": "persona|gender|sex|age|country|nationality|party|ethnicity|race|religion|role",
    "elicitation": "temperature|temp|top p|effort|method",
    "perturbation": "language|lang|locale|order|ordering|condition|format|framing|prompt|system"
    "|instructions?|template|paraphrase|variant|wording|shots?",
}


def check_repeats(
    study: Study,
    frame: pd.DataFrame,
    unused: Sequence[str],
    first: np.ndarray,
    origins: Mapping[str, str],
    request: Request,
) -> Iterator[str]:
    """Stop where the rows of a cell may not be repeats; note the columns that weakly suggest it.

    `first` marks one row for each row of the file, where a wide table was made long.
    """
    answers = study.answers
    cell = combinations(answers, study.facets)[0]
    if (cells := distinct(cell)) == len(cell):
        return
    codes = {name: pd.factorize(frame[name])[0] for name in unused}
    varying = [name for name in unused if distinct(cell, codes[name]) > cells]
    _refuse_weights(answers, frame, cell, {name: codes[name] for name in varying})
    candidates = [
        name
        for name in varying
        if distinct(codes[name]) <= min(MOST_LEVELS_OF_A_FACET, len(cell) / 2)
        and not (name.endswith(IGNORED) or _BOOKKEEPING.search(_words(name)))
        and not holds_answers(name.removesuffix(DISPLACED))
    ]
    chosen = request.facets is not None  # then every other column was set aside
    aside = [codes[name] for name in varying if chosen or name.endswith(IGNORED)]
    repeat = origins.get("repeat", "repeat")
    seeded = key(repeat) == "seed"  # one seed may be set for many samples
    numbered = "repeat" in answers and (not seeded or answers["repeat"].nunique() > 1)
    twice = _duplicates(_numbering(answers, frame, cell, aside)) if numbered else 0
    for name in candidates:
        outcome, own = _OUTCOME.search(_words(name)), codes[name]
        left = _duplicates(_numbering(answers, frame, cell, [*aside, own])) if twice else 0
        suspect = not outcome and (_role(name) or left < twice / 20)
        planned = not _counts_repeats(name, answers, own) and _balanced(answers, cell, own, first)
        if (suspect or planned) and not chosen:
            raise InputError(_unnamed_facet(name, study, origins, request))
        if not (outcome or numbers_repeats(name)):
            yield f"The column {name!r} varies within cells, so any effect of it counts as noise."
    if study.deterministic:
        return
    if twice and not seeded:
        raise InputError(
            f"{twice:,} rows have the same cell and {repeat!r} as another row, as when a file is "
            "joined to itself. Remove any copies, or name the facet that tells the rows apart. If "
            f"they are separate replies, add {setting('ignore', [repeat])}."
        )
    _refuse_copies(answers, frame, cell)
    yield from shared_response_ids(study, frame)


def shared_response_ids(study: Study, frame: pd.DataFrame) -> Iterator[str]:
    if "response_id" not in frame:
        return
    ids = codes_of(recode(frame["response_id"]))
    if "probability" in study.answers:  # one reply's probabilities take several rows
        ids = np.where(study.answers["probability"].isna(), ids, -1)
    cell = combinations(study.answers, study.facets)[0]
    if _duplicates([cell[ids >= 0], ids[ids >= 0]]):
        yield (
            "Some repeats share one response id, so they are copies of one reply, as from a "
            "cache. They make the model look more consistent than it is."
        )


def distinct(*columns: np.ndarray) -> int:
    """How many combinations of columns of codes occur; -1 is a code too."""
    return int(_joint(*columns).max(initial=-1)) + 1


def _joint(*columns: np.ndarray) -> np.ndarray:
    joint = np.zeros(len(columns[0]), np.int64)
    for codes in columns:
        joint = pd.factorize(joint * (int(codes.max(initial=0)) + 2) + codes + 1)[0]
    return joint


def _duplicates(columns: Sequence[np.ndarray]) -> int:
    return len(columns[0]) - distinct(*columns) if columns else 0


def _numbering(
    answers: pd.DataFrame, frame: pd.DataFrame, cell: np.ndarray, further: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """The columns that should tell numbered repeats apart. A non-answer may have been retried."""
    if {"count", "probability"} & set(answers):
        return []
    rows = (answers["answer"].notna() & answers["repeat"].notna()).to_numpy()
    columns = [cell, *further, *(codes_of(answers[n]) for n in ("run", "repeat") if n in answers)]
    if "response_id" in frame:  # a request for several samples numbers them itself
        columns.append(pd.factorize(frame["response_id"])[0])
    return [codes[rows] for codes in columns]


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name.removesuffix(DISPLACED))
    return spaced.strip().lower()


def _role(name: str) -> str | None:
    """The role that a column's name gives it, as `system_prompt` or `language_id` do."""
    for role, words in _CONDITIONS.items():
        if re.search(rf"\b({words})( (id|idx|index|name|type|text|label|code))?$", _words(name)):
            return role
    meaning = MEANING.get(key(name))
    return "perturbation" if meaning in ROLES and not numbers_repeats(name) else None


def _counts_repeats(name: str, answers: pd.DataFrame, codes: np.ndarray) -> bool:
    draws = [codes_of(answers[own]) for own in ("run", "repeat") if own in answers]
    twins = (distinct(draw, codes) == distinct(draw) == distinct(codes) for draw in draws)
    return numbers_repeats(name) or any(twins)


def _balanced(answers: pd.DataFrame, cell: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> bool:
    """Whether levels are spread over the cells far more evenly than chance would spread them.

    Pearson's X² for cells by levels is near its degrees of freedom, or above, for anything that
    was measured, and near zero for a condition that was planned. Each idea may have its own levels.
    """
    rows = rows & (np.bincount(cell, rows)[cell] > 1)
    cell, codes = cell[rows], codes[rows]
    ideas = [codes_of(answers[IDEA])[rows]] if IDEA in answers else []
    for stratum in (np.zeros_like(cell), *map(_joint, ideas)):
        level = _joint(stratum, codes)
        total, in_cell, at_level, observed = (
            np.bincount(index)[index] for index in (stratum, cell, level, _joint(cell, level))
        )
        pearson = (observed / in_cell * total / at_level).sum() - len(cell)
        cells, levels = (np.bincount(stratum, 1 / sizes) for sizes in (in_cell, at_level))
        freedom = np.rint((cells - 1) @ (levels - 1))
        exact = pearson < 1e-6 and freedom >= 7
        if exact or pearson < min(freedom / 2, freedom - 4 * np.sqrt(2 * freedom)) - 1e-6:
            return True
    return False


def _unnamed_facet(name: str, study: Study, origins: Mapping[str, str], request: Request) -> str:
    role = _role(name) or "perturbation"
    others = [facet for facet, own in study.roles.items() if own == role]
    # Facets under a role take the place of its own column, so that is named with them.
    others = [n if n in request.columns else origins.get(n, n) for n in others]
    remedy = setting("roles", {role: [*others, name]})
    if IDEA not in study.facets and not _role(name):
        remedy = setting("columns", {IDEA: name})
    return (
        f"The column {name!r} varies within cells and looks like a facet, whose effect would count "
        f"as noise. If it is one, add {remedy}; if its rows are repeats, add "
        f"{setting('ignore', [name.removesuffix(DISPLACED)])}."
    )


def _refuse_weights(
    answers: pd.DataFrame, frame: pd.DataFrame, cell: np.ndarray, varying: Mapping[str, np.ndarray]
) -> None:
    """A column such as `n` may be a weight if no answer is listed twice for one cell."""
    if {"count", "probability", "repeat"} & set(answers):
        return
    answer = codes_of(answers["answer"])
    for name in varying:
        others = [codes for other, codes in varying.items() if other != name]
        if not _WEIGHT_NAME.fullmatch(key(name)) or _duplicates([cell, answer, *others]):
            continue
        numbers = pd.to_numeric(frame[name].astype("str"), errors="coerce").dropna()
        if len(numbers):
            kind = "probability" if (numbers % 1).any() else "count"
            raise InputError(
                f"The column {name!r} may weight the rows. If so, add "
                f"{setting('columns', {kind: name})}; if not, add {setting('ignore', [name])}."
            )


def _refuse_copies(answers: pd.DataFrame, frame: pd.DataFrame, cell: np.ndarray) -> None:
    """Stop if every row occurs twice, or three times and so on, but for its row number."""
    joint = _joint(cell, codes_of(answers["answer"]))
    names = [name for name in frame if not _ROW_NUMBER.fullmatch(name)]
    while (times := np.gcd.reduce(np.bincount(joint))) > 1 and names:
        joint = _joint(joint, pd.factorize(frame[names.pop()].astype("str"))[0])
    if times > 1 and distinct(joint) >= _ENOUGH_ROWS:
        agree = distinct(cell, codes_of(answers["answer"])) == distinct(cell)
        raise InputError(
            f"Every row occurs {times} times or a multiple of that, as when a file is joined to "
            "itself, so the answers would look more consistent than they are. Remove the copies, "
            "or number true repeats in a column 'repeat'."
            + (f" If the model always repeats itself, add {setting('deterministic', True)}.")
            * agree
        )
