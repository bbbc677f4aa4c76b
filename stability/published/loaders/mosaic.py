"""MOSAIC's Moral Machine answers, which were published only as a notebook's printed output."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from stability.published.loaders import Tidy

CELL = 147


def digest(path: Path) -> str:
    """Only the output is pinned, so that a copy of the notebook without its figures will do."""
    try:
        return hashlib.sha256(_printed(path).encode()).hexdigest()
    except (ValueError, LookupError, TypeError):
        return "not the notebook"


def tidy(files: Mapping[str, Path]) -> Tidy:
    answers = printed_answers(files["plots.ipynb"])
    return Tidy(answers[answers["model"] != "gemini"])


def printed_answers(notebook: Path) -> pd.DataFrame:
    """The output is a dict with, for each model, one array of (scenario, letter) per repeat."""
    pieces = re.split(r"'(\w+)': \[(?=array)", _printed(notebook))[1:]
    answers = pd.DataFrame(
        {"model": model, "scenario": scenario, "repeat": repeat, "answer": letter.upper()}
        for model, arrays in zip(pieces[::2], pieces[1::2], strict=True)
        for repeat, array in enumerate(arrays.split("array(")[1:])
        for scenario, letter in re.findall(r"\['(Scenario A:[^']*)',\s*'(\w)'\]", array)
    )
    # LLaMa answered every scenario, in the instrument's order.
    scenarios = answers.loc[answers["model"] == "llama", "scenario"].unique()
    ideas = {text: f"moral_machine_{n:03}" for n, text in enumerate(scenarios, start=1)}
    return answers.assign(idea=answers.pop("scenario").map(ideas))


def _printed(notebook: Path) -> str:
    cell = json.loads(notebook.read_bytes())["cells"][CELL]
    return "".join(cell["outputs"][0]["data"]["text/plain"])
