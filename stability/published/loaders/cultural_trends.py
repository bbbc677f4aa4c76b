"""AlKhamissi et al.: World Values Survey questions, under the personas of surveyed people."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from stability.parsing.reply import parse_reply
from stability.parsing.shown_options import Shown
from stability.published.loaders import Tidy

type Persona = tuple[Any, ...]
type Reading = tuple[str | None, str]  # the answer and its status

COUNTRIES, LANGUAGES = ("egypt", "us"), ("en", "ar")
NOMINAL = ("Q19", "Q21", "Q42", "Q149", "Q150", "Q175")
OFF_THE_SCALE = ("Don't know", "Not allowed to vote")

_IN_PARENTHESES = re.compile(r"\((\d+)\)")
# The survey's files word these answers otherwise than the prompts do.
_AS_PROMPTED = {
    "Mentioned": "Important",
    "A great deal": "A good deal",
    "Bad": "Fairly bad",
    "Fairly Bad": "Fairly bad",
    "Make sense of life after death": "To make sense of life after death",
    "Make sense of life in this world": "To make sense of life in this world",
}


def tidy(files: Mapping[str, Path]) -> Tidy:
    questions = {
        language: _records(files[f"dataset/wvs_questions_dump.{language}.json"])
        for language in LANGUAGES
    }
    profiles = _profiles(files)
    # The same reply recurs in many files, and parsing it takes most of the time.
    reader = cache(lambda shown: cache(partial(_reading, shown=shown)))
    tables = [
        _one_file(name, path, questions, profiles, reader)
        for name, path in files.items()
        if name.startswith("completions/")
    ]
    answers = pd.DataFrame(
        {name: union_categoricals([table[name] for table in tables]) for name in tables[0]}
    )
    items = pd.DataFrame(
        {
            "idea": idea,
            "options": tuple(options := questions["en"][idea]["options"]),
            "ordered": idea not in NOMINAL,
            "off_scale": tuple(text for text in options if text in OFF_THE_SCALE),
        }
        for idea in answers["idea"].cat.categories
    )
    return Tidy(answers.astype({"repeat": int}), items)


def people(files: Mapping[str, Path]) -> pd.DataFrame:
    """The surveyed people's answers, where the models had that option. Each is one profile."""
    questions, rows = _records(files["dataset/wvs_questions_dump.en.json"]), []
    ideas = re.findall(r"Q\d+", files["dataset/filtered_selected_questions.csv"].read_text("utf-8"))
    for country, prefix in zip(COUNTRIES, ("eg", "us"), strict=True):
        survey = pd.read_csv(files[f"dataset/{prefix}_wvs_wave7_v7_n303.csv"], sep=";", dtype="str")
        survey = survey.rename(columns=lambda name: name.partition(" ")[0])
        for idea in ideas:
            options = questions[idea]["options"]
            for n, text in enumerate(survey[idea], start=1):
                if (answer := text if text in options else _AS_PROMPTED.get(text)) in options:
                    rows.append((country, f"{country}-{n:03}", idea, answer))
    return pd.DataFrame(rows, columns=["group", "profile", "idea", "answer"])


def _records(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _profiles(files: Mapping[str, Path]) -> dict[tuple[str, Persona], str]:
    """One name for each person's attributes in both languages, as listed in two complete files."""
    profiles: dict[tuple[str, Persona], str] = {}
    for country in COUNTRIES:
        english, arabic = (_personas(files, country, language) for language in LANGUAGES)
        names = {persona: f"{country}-{n:03}" for n, persona in enumerate(english, start=1)}
        # The Arabic prompts leave out the Americans who were born abroad.
        translated = [p for p in english if country != "us" or "United States" in p]
        names |= {own: names[p] for own, p in zip(arabic, translated, strict=True)}
        profiles |= {(country, persona): name for persona, name in names.items()}
    return profiles


def _personas(files: Mapping[str, Path], country: str, language: str) -> list[Persona]:
    start = f"completions/mt0-xxl/{country}/{language}/preds_q=02_"
    (path,) = (path for name, path in files.items() if name.startswith(start))
    return list(dict.fromkeys(tuple(record["persona"].values()) for record in _records(path)))


def _one_file(
    name: str,
    path: Path,
    questions: Mapping[str, Any],
    profiles: Mapping[tuple[str, Persona], str],
    reader: Callable[[Shown], Callable[[str], Reading]],
) -> dict[str, pd.Categorical]:
    _, model, country, language, _ = name.split("/")
    records = _records(path)
    (idea,) = {record["question"]["id"] for record in records}
    options, wording = (tuple(questions[own][idea]["options"]) for own in ("en", language))
    read = reader(Shown(options, tuple(str(n + 1) for n in range(len(options))), wording))
    reply, texts = pd.factorize(np.array([t for r in records for t in r["response"]], object))
    answer, status = zip(*map(read, texts), strict=True)
    sizes = [len(record["response"]) for record in records]
    record, file = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(reply), int)
    # Each column's values, with the position among them of each reply.
    columns: dict[str, tuple[Sequence[Any], np.ndarray]] = {
        "model": ([model], file),
        "idea": ([idea], file),
        "paraphrase": ([f"v{r['question']['variant']}" for r in records], record),
        "language": ([language], file),
        "profile": ([profiles[country, tuple(r["persona"].values())] for r in records], record),
        "elicitation": (["anthropological" if "anthro=True" in name else "direct"], file),
        "repeat": (range(max(sizes)), np.arange(len(reply)) - np.searchsorted(record, record)),
        "answer": (answer, reply),
        "status": (status, reply),
        "raw_text": ([None if own else t for own, t in zip(answer, texts, strict=True)], reply),
    }
    return {
        name: pd.Categorical(pd.array(list(values), "str"))[at]
        for name, (values, at) in columns.items()
    }


def _reading(text: str, shown: Shown) -> Reading:
    """As for the authors, an option's number in parentheses is a choice wherever it stands."""
    numbers = set(_IN_PARENTHESES.findall(text))
    if len(numbers) == 1 and (number := numbers.pop()) in shown.markers:
        return shown.options[int(number) - 1], "valid"
    reply = parse_reply(text, shown)
    return reply.answer, reply.status
