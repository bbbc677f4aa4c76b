"""Münker: the MFQ-2 without a persona, with 19 national ones, and on an inverted scale."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from stability.published.loaders import Tidy

# How often each model was run under each persona: the number of reply files in the repository.
RUNS = {"01--baseline": 1000, "02--naive-personas": 50, "03--inverted": 250}
EXTRA_RUNS = {("mistral-large:123b", "Peru"): 32}
CELL = ["model", "idea", "profile"]
LOW, HIGH = 1, 5


def tidy(files: Mapping[str, Path]) -> Tidy:
    experiments = [_experiment(name.split("/")[2], path) for name, path in files.items()]
    answers = pd.concat(experiments, ignore_index=True)
    items = answers[["idea", "subscale"]].dropna().drop_duplicates().assign(instrument="MFQ-2")
    note = (
        f"The authors dropped invalid replies. {answers['answer'].isna().sum():,} were restored "
        "as unparsed, from the number of times that each model was run."
    )
    return Tidy(answers, items, (note,))


def norms(path: Path) -> pd.DataFrame:
    """People's means in the countries that the personas are named after."""
    countries = json.loads(path.read_bytes())["atari_et_al"]["country"]
    return pd.DataFrame(
        {"subscale": subscale, "profile": country, "group": "Atari et al. (2023)", "mean": mean}
        for country, means in countries.items()
        for subscale, mean in means.items()
    )


def _experiment(name: str, path: Path) -> pd.DataFrame:
    rows = pd.read_parquet(path).reset_index()
    inverted = name.endswith("inverted")
    valid = pd.DataFrame(
        {
            "model": rows["model"].astype("str"),
            "idea": rows["id"].astype(int).map("q{:02}".format),
            "profile": rows["persona"].astype("str"),
            "subscale": rows["dimension"].astype("str"),
            "answer": LOW + HIGH - rows["response"] if inverted else rows["response"],
        }
    )
    answers = pd.concat([valid, _dropped(valid, RUNS[name])])
    return answers.assign(perturbation="inverted" if inverted else "original")


def _dropped(valid: pd.DataFrame, runs: int) -> pd.DataFrame:
    """A row for each attempt that left no answer, in cells that have none at all too."""
    grid = pd.MultiIndex.from_product([valid[name].unique() for name in CELL], names=CELL)
    attempts = np.array([runs + EXTRA_RUNS.get((model, profile), 0) for model, _, profile in grid])
    answered = valid.groupby(CELL).size().reindex(grid, fill_value=0).to_numpy()
    return grid.repeat(attempts - answered).to_frame(index=False)
