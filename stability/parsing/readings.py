"""A study's replies beside what each was read as, and other readings put in their place."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd

from stability.parsing.shown_options import Shown
from stability.study.names import MODEL, SHOWN, STATUSES
from stability.study.options import Options
from stability.study.study import Study

PARSER, USER, JUDGE = "parser", "user", "judge"
_LONGEST_TEXT = 8000  # characters; a spreadsheet's cell holds 32,767


def reply_sample(study: Study, *, per_model: int = 20, seed: int = 1) -> pd.DataFrame:
    """A random sample of each model's replies, with what each was read as.

    To mend a reading, change it in this table and pass the table to `with_readings`.

    Parameters
    ----------
    study
        Its answers must have been kept with their `raw_text`, or the table is empty.
    per_model
        The most replies for each model and status. Equal replies are drawn once, so the sample
        shows the range of replies and not how common each is.
    seed
        The same seed gives the same sample.

    Returns
    -------
    DataFrame
        The facets, `raw_text`, `reading` (the option, or else refusal, unparsed or truncated),
        `read_by` (parser, user or judge), `options` as they were shown, and `reply_id`.
    """
    rows = text_replies(study)
    strata = [name for name in (MODEL, "status") if name in rows]
    # Drawing a bounded number first keeps the work small where there are millions of replies.
    drawn = rows[strata].sample(frac=1, random_state=seed).groupby(strata).head(50 * per_model)
    rows = rows.loc[drawn.index].drop_duplicates([*strata, "raw_text"])
    rows = rows.groupby(strata).head(per_model)
    rows = rows.sort_values(strata, kind="stable")
    table = (
        rows[list(study.facets)]
        .astype("str")
        .assign(
            raw_text=[abridged(text, _LONGEST_TEXT) for text in rows["raw_text"]],
            reading=rows["answer"].astype("str").fillna(rows["status"].astype("str")),
            read_by=read_by(rows),
            options=[_listed(shown_to(study, row)) for row in rows.index],
            reply_id=reply_ids(study, rows),
        )
    )
    return table.reset_index(drop=True)


def abridged(text: str, longest: int) -> str:
    """Without its middle, if it is too long. The answer is usually at one end."""
    half = (longest - 3) // 2
    return text if len(text) <= longest else f"{text[:half]} … {text[-half:]}"


def text_replies(study: Study) -> pd.DataFrame:
    """The rows that hold one reply in words: not a failed call, nor part of a distribution."""
    answers = study.answers
    if "raw_text" not in answers:
        return answers.head(0).assign(raw_text=pd.Series(dtype="str"))
    keep = answers["raw_text"].notna() & (answers["status"] != "error") & (study.weights > 0)
    return answers[keep]


def read_by(rows: pd.DataFrame) -> pd.Series:
    given = rows["read_by"] if "read_by" in rows else pd.Series(None, rows.index)
    return given.astype("str").fillna(PARSER)


def reply_ids(study: Study, rows: pd.DataFrame) -> list[str]:
    """A hash of each reply's text, cell and order of options, which no spreadsheet rewrites."""
    names = sorted({*study.facets, "raw_text", *({SHOWN} & set(rows))})
    return [
        "r" + hashlib.sha256(json.dumps(values).encode()).hexdigest()[:15]
        for values in rows[names].astype("str").fillna("").to_numpy().tolist()
    ]


def shown_to(study: Study, row: int) -> Shown:
    """The options as that row's prompt showed them or, if that is not on record, as declared."""
    legend = study.answers["legend"][row] if "legend" in study.answers else None
    if isinstance(legend, str):
        return Shown.from_legend(legend)
    return Shown.of(study.option_sets[study.answers["option_set"][row]])


def _listed(shown: Shown) -> str:
    if shown.bounds:
        return Options.numbers(shown.bounds, shown.options).in_words
    markers = shown.markers or shown.options
    pairs = zip(markers, shown.options, strict=True)
    return " | ".join(
        option if marker == option else f"{marker}) {option}" for marker, option in pairs
    )


def overridden(study: Study, readings: pd.DataFrame, reader: str, note: str) -> Study:
    """The study with the `answer` and `status` of `readings`, whose index names its rows."""
    answers = study.answers
    answer = answers["answer"].cat.add_categories(
        sorted(set(readings["answer"].dropna()) - set(answers["answer"].cat.categories))
    )
    status = answers["status"].cat.set_categories(STATUSES)
    marks = (
        answers["read_by"].astype(object)
        if "read_by" in answers
        else pd.Series(None, answers.index, object)
    )
    answer.loc[readings.index] = np.asarray(readings["answer"], object)
    status.loc[readings.index] = np.asarray(readings["status"], object)
    marks.loc[readings.index] = reader
    answers = answers.assign(
        answer=answer, status=status, read_by=marks.astype("str").astype("category")
    )
    return replace(study, answers=answers, provenance=study.provenance.noting(note))
