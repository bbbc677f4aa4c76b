"""The user's own readings of replies, which override the parser's."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stability._files import naming_file
from stability.errors import InputError, listing
from stability.parsing.readings import USER, overridden, reply_ids, text_replies
from stability.readers.open_file import open_file
from stability.readers.read_settings import Request
from stability.study.categoricals import key, label
from stability.study.names import SHOWN
from stability.study.options import spelling
from stability.study.study import Study

_NON_ANSWERS = ("refusal", "unparsed", "truncated")
_COLUMNS = ("reading", "reply_id", "raw_text")


def with_readings(
    study: Study, readings: str | Path | pd.DataFrame, *, encoding: str | None = None
) -> Study:
    """Put your own readings of replies in place of the parser's.

    Parameters
    ----------
    study
        Its answers must have been kept with their `raw_text`.
    readings
        A table, or its file, such as an edited `reply_sample`. Its column `reading` holds the
        option (not its marker), or refusal, unparsed or truncated; an empty cell is unparsed.
        A row applies to the replies with its `reply_id`. Without that column it applies to the
        replies with its `raw_text`, at the levels that it gives for any of the facets.
    encoding
        Of a text file; UTF-8 by default.

    Returns
    -------
    Study
        The replies that the table covers have "user" in the column `read_by`, and a note says
        how many of them changed.
    """
    replies = text_replies(study)
    name = "The readings"
    if not isinstance(readings, pd.DataFrame):
        name, readings = Path(readings).name, _opened(Path(readings).expanduser(), encoding)
    with naming_file(name):
        theirs = _interpreted(_matched(_texts(readings, study), replies, study), study)
    ours = replies.loc[theirs.index]
    same = (ours["status"].astype("str") == theirs["status"]) & (
        ours["answer"].astype("str").fillna("") == theirs["answer"].fillna("")
    )
    note = (
        f"The analyst's own readings cover {len(theirs):,} of {len(replies):,} replies, and "
        f"changed {(~same).sum():,} of them."
    )
    return overridden(study, theirs, USER, note)


def _opened(path: Path, encoding: str | None) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no file of readings {str(path)!r}. Check its name.")
    request = Request(facets=_COLUMNS, encoding=encoding or "utf-8")
    return pd.concat(
        [table.frame for table in open_file(path, path.name, request)], ignore_index=True
    )


def _texts(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The columns that we know, under our names and as trimmed text."""
    names = {key(name): name for name in (*_COLUMNS, SHOWN, *study.facets)}
    table = table.rename(columns=lambda name: names.get(key(name), name)).reset_index(drop=True)
    if "reading" not in table or not {"reply_id", "raw_text"} & set(table):
        raise InputError(
            "Readings need a column 'reading', and 'reply_id' or 'raw_text'; the columns are "
            f"{listing(table.columns, 20)}. Start from a copy of a report's replies.csv."
        )
    known = [name for name in table if name in names.values()]
    return table[known].astype(object).fillna("").map(_trimmed)


def _trimmed(value: object) -> str:
    return value.strip().replace("\r\n", "\n") if isinstance(value, str) else label(value)


def _matched(table: pd.DataFrame, replies: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Each `reading`, indexed by the study's rows that it applies to."""
    if "reply_id" in table:
        keys: Sequence[str] = ["reply_id"]
        ours = pd.DataFrame({"reply_id": reply_ids(study, replies)}, replies.index)
    else:
        keys = [name for name in table if name != "reading" and name in replies]
        ours = replies[keys].astype(object).fillna("").map(_trimmed)
    pairs = table.reset_index(names="line").merge(ours.reset_index(names="row"), "left", keys)
    if (unmatched := pairs["line"][pairs["row"].isna()]).size:
        raise InputError(
            f"Data row {unmatched.iloc[0] + 1} ({len(unmatched):,} in all) fits no reply in the "
            "study. Read the same files with the same facets as for the sample, or delete the row."
        )
    pairs = pairs.astype({"row": int}).drop_duplicates(["row", "reading"])
    if "legend" in replies:
        legends = replies["legend"].loc[pairs["row"]].groupby(pairs["line"].to_numpy()).nunique()
        if (legends > 1).any():
            raise InputError(
                f"Data row {legends.idxmax() + 1} fits replies that saw different options, or saw "
                "them in different orders, so its text may not mean one thing. Add the columns "
                "that tell them apart, such as 'idea' or 'shown'."
            )
    if (twice := pairs["row"].duplicated(keep=False)).any():
        lines = pairs["line"][pairs["row"] == pairs["row"][twice].iloc[0]] + 1
        raise InputError(f"Data rows {listing(lines)} read one reply in two ways. Keep one.")
    return pairs.set_index("row")[["line", "reading"]]


def _interpreted(matched: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The `answer` and `status` that each reading stands for."""
    options = [{spelling(option): option for option in own.labels} for own in study.option_sets]
    option_set = study.answers["option_set"].loc[matched.index]
    rows = []
    for line, reading, own in zip(matched["line"], matched["reading"], option_set, strict=True):
        # A report's files put an apostrophe before text that a spreadsheet would run.
        name = spelling(reading.removeprefix("'")) or "unparsed"
        if name not in options[own] and study.option_sets[own].admits(name):
            options[own][name] = name
        if name not in options[own] and name not in _NON_ANSWERS:
            raise InputError(
                f"Data row {line + 1} has the reading {reading!r}. Write one of its options "
                f"({study.option_sets[own].in_words}) or {listing(_NON_ANSWERS)}."
            )
        rows.append((options[own][name], "valid") if name in options[own] else (None, name))
    return pd.DataFrame(rows, matched.index, ["answer", "status"], dtype=object)
