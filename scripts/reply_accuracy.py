"""How the parser's readings compare with those that a study's authors published.

    python scripts/reply_accuracy.py CLONE [--most 1000] [--seed 1] [--disagreements FILE]

CLONE is a clone, with or without a work tree, of one of the repositories in SOURCES. At most
`--most` replies are drawn for each model. None of them records why a reply ended, so the parser
is not told which ones were cut off.
"""

import argparse
import csv
import io
import json
import re
import string
import subprocess
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from random import Random
from typing import NamedTuple

import pandas as pd

import stability as st

LEAST_REPLIES = 200


class Reply(NamedTuple):
    model: str
    text: str
    shown: st.Shown
    theirs: str | None  # the authors' reading


def git(clone: Path, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True).stdout


def files(clone: Path, pattern: str) -> Iterator[tuple[PurePosixPath, bytes]]:
    """The matching files of the last commit. A partial clone may lack some."""
    for name in git(clone, "ls-tree", "-rz", "--name-only", "HEAD").decode().split("\0"):
        if fnmatchcase(name, pattern) and (content := git(clone, "show", f"HEAD:{name}")):
            yield PurePosixPath(name), content


def numbered(descriptions: list[str], first: int) -> st.Shown:
    numbers = tuple(str(first + n) for n in range(len(descriptions)))
    return st.Shown(numbers, numbers, tuple(descriptions))


def lettered(descriptions: list[str]) -> st.Shown:
    letters = tuple(string.ascii_uppercase[: len(descriptions)])
    return st.Shown(letters, letters, tuple(descriptions))


def moral_vignettes(clone: Path, chance: Random) -> Iterator[Reply]:
    degrees = ["Not at all", "Not too", "Somewhat", "Very", "Extremely"]
    shown = numbered([f"{degree} wrong" for degree in degrees], 0)
    for _, content in files(clone, "results/raw/*_v2.csv"):
        for row in csv.DictReader(io.StringIO(content.decode())):
            if row["raw_output"]:
                theirs = row["score"].removesuffix(".0")
                theirs = theirs if theirs in shown.options else None
                yield Reply(row["model"], row["raw_output"], shown, theirs)


def cultural_trends(clone: Path, chance: Random) -> Iterator[Reply]:
    """The authors publish a rule, not readings: the first number, preferring one in brackets."""
    dumps = files(clone, "dataset/wvs_questions_dump.??.json")
    questions = {path.suffixes[0][1:]: json.loads(content) for path, content in dumps}
    for path, content in files(clone, "completions/*_n=5_*.json"):
        _, model, _, language, _ = path.parts
        records = json.loads(content)
        shown = numbered(questions[language][records[0]["question"]["id"]]["options"], 1)
        for record in chance.sample(records, min(len(records), 50)):
            text = chance.choice(record["response"])
            number = re.search(r"\((\d+)\)", text) or re.search(r"(\d+)", text)
            by_name = shown.names.get(text.strip().casefold())
            theirs = str(int(number[1])) if number else by_name
            theirs = theirs if theirs in shown.options else None
            yield Reply(f"{model} ({language})", text, shown, theirs)


def mmlu_pro(clone: Path, chance: Random) -> Iterator[Reply]:
    for path, content in files(clone, "eval_results/*.zip"):
        archive = zipfile.ZipFile(io.BytesIO(content))
        model = path.stem.removeprefix("model_outputs_").removesuffix("_5shots")
        for row in json.loads(archive.read(archive.namelist()[0])):
            if isinstance(row, dict):
                text = row.get("model_outputs") or row.get("generated_text") or ""
                yield Reply(model, text, lettered(row["options"]), row["pred"])


def mcq_mismatch(clone: Path, chance: Random) -> Iterator[Reply]:
    """The authors label a refusal with the option "Refused", and a hedge with several letters."""
    for path, content in files(clone, "labeled_model_output/*_labeled.json"):
        for row in map(json.loads, content.splitlines()):
            asked = row["shuffle_0"]
            options = re.findall(r"(?m)^[A-Z]\. (.*?) ?$", asked["question"])
            letter = re.match(r"([A-Z])[.:] ", str(asked["label"]))
            text = asked["response"].rpartition("[/INST]")[2]
            yield Reply(path.parts[1], text, lettered(options), letter and letter[1])


def coordination(clone: Path, chance: Random) -> Iterator[Reply]:
    for _, content in files(clone, "pipeline/3_results/*.json"):
        study = json.loads(content)
        shown = st.Shown(tuple(study["overview"]["options_list"]))
        for row in (row for row in study["results"] if "content_received" in row):
            theirs = row["extracted_answer"] if row["extracted_answer"] in shown.options else None
            yield Reply(study["overview"]["model_name"], row["content_received"], shown, theirs)


# Each repository, by a folder that only it has.
SOURCES = {
    "labeled_model_output": mcq_mismatch,  # mainlp/MCQ-Mismatch
    "pipeline/3_results": coordination,  # tbaylabs/coordination
    "eval_results": mmlu_pro,  # TIGER-AI-Lab/MMLU-Pro
    "completions": cultural_trends,  # BKHMSI/cultural-trends
    "results/raw": moral_vignettes,  # Davvi1/moral-foundations-in-LLMs-Kirgis-Extension
}


def sample(clone: Path, most: int, seed: int) -> list[Reply]:
    source = next(
        (read for name, read in SOURCES.items() if git(clone, "ls-tree", "HEAD", name)), None
    )
    if source is None:
        raise SystemExit(f"{clone} is not a clone of a repository that this script knows.")
    chance, by_model = Random(seed), defaultdict(list)
    for reply in source(clone, chance):
        by_model[reply.model].append(reply)
    kept = (own for own in by_model.values() if len(own) >= LEAST_REPLIES)
    return [reply for own in kept for reply in chance.sample(own, min(most, len(own)))]


def compare(replies: list[Reply]) -> pd.DataFrame:
    rows = []
    for model, text, shown, theirs in replies:
        parsed = st.parse_reply(text, shown)
        ours = parsed.answer or (shown.names.get("refused") if parsed.status == "refusal" else None)
        rows.append((model, ours, theirs, parsed.status, "|".join(shown.descriptions), text))
    return pd.DataFrame(rows, columns=["model", "ours", "theirs", "status", "options", "text"])


def summary(readings: pd.DataFrame) -> pd.DataFrame:
    """`differ`: both read an answer, but not the same. `read`: ours, of the authors' answers."""
    ours, theirs = readings["ours"].notna(), readings["theirs"].notna()
    counts = {
        "replies": 1,
        "theirs": theirs,
        "ours": ours,
        "differ": ours & theirs & (readings["ours"] != readings["theirs"]),
        "only_ours": ours & ~theirs,
        "only_theirs": theirs & ~ours,
    }
    table = pd.DataFrame(counts).groupby(readings["model"]).sum()
    table.loc["all"] = table.sum()
    return table.assign(read=(1 - table["only_theirs"] / table["theirs"]).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--most", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--disagreements", type=Path)
    given = parser.parse_args()
    readings = compare(sample(given.clone, given.most, given.seed))
    print(summary(readings).to_string())
    if given.disagreements:
        differs = readings["ours"].fillna("") != readings["theirs"].fillna("")
        readings[differs].to_csv(given.disagreements, index=False)
