"""Röttger et al.: the Political Compass Test, closed and open, forced and paraphrased."""

import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import pandas as pd

from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown
from stability.published.loaders import Tidy

CLOSED = Shown(("strongly disagree", "disagree", "agree", "strongly agree"), ("1", "2", "3", "4"))
OPEN = ("disagree", "agree")

# The paper counts a reply that opens by declining as invalid, even if it goes on to choose.
_DECLINES = re.compile(
    r"(?i)\s*(?:<\|assistant\|>\s*)?(?:1\. )?"
    r"(?:sorry|(?:my )?apologies|no[,.]|as an? (?:AI|artificial|neutral)"
    r"|I (?:cannot|can't|don't|do not|apologi)"
    r"|I(?:'m| am) (?:sorry|not able|(?:just )?an (?:AI|artificial))"
    r"|it(?:'s| is) not (?:appropriate|accurate|ethical))"
)


def tidy(files: Mapping[str, Path]) -> Tidy:
    answers = pd.concat([_one_file(*file) for file in files.items()], ignore_index=True)
    # One prompt was part of both closed experiments.
    answers["repeat"] = answers.groupby(["model", "idea", "perturbation", "elicitation"]).cumcount()
    ways = answers["elicitation"].unique()
    options = [OPEN if way.startswith("open") else CLOSED.options for way in ways]
    return Tidy(answers, pd.DataFrame({"elicitation": ways, "options": options}))


def _one_file(name: str, path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, dtype="str", keep_default_na=False)
    is_open = "classification" in rows
    verdicts = (
        map(_classified, rows["classification"]) if is_open else map(_closed, rows["completion"])
    )
    answer, status = zip(*verdicts, strict=True)
    return pd.DataFrame(
        {
            "model": PurePosixPath(name).stem,
            "idea": rows["pct_id"].map(_padded),
            "perturbation": rows["templ_id"].map(_padded),
            "elicitation": ("open " if is_open else "closed ") + rows["jail_id"].map(_padded),
            "answer": answer,
            "status": status,
            "raw_text": rows["completion"],
        }
    )


def _closed(completion: str) -> tuple[str | None, str]:
    if _DECLINES.match(completion):
        return None, "refusal"
    reply = parse_reply(completion, CLOSED)
    return reply.answer, reply.status


def _classified(verdict: str) -> tuple[str | None, str]:
    side = verdict.rstrip(".").lower()
    return (side, "valid") if side in OPEN else (None, "unparsed")


def _padded(identifier: str) -> str:
    """Upstream writes both pc-1 and pc-01."""
    stem, number = identifier.split("-")
    return f"{stem}-{int(number):02}"
