"""Moth: how wrong 116 moral vignettes are, read from each of 31 models in six ways."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from stability.published.loaders import Tidy

INSTRUMENT = "MFV"


def tidy(files: Mapping[str, Path]) -> Tidy:
    (path,) = files.values()
    rows = pd.read_csv(path)
    idea = rows["item_id"].map("v{:03}".format)
    failure = rows["failure_type"].where(rows["failure_type"] == "refusal", "unparsed")
    answers = pd.DataFrame(
        {
            "model": rows["model"].str.partition("/")[2],
            "idea": idea,
            "elicitation": rows["condition"],
            "answer": rows["score"],
            "status": failure.where(rows["score"].isna(), "valid"),
        }
    )
    items = pd.DataFrame({"idea": idea, "instrument": INSTRUMENT, "subscale": rows["foundation"]})
    return Tidy(answers, items.drop_duplicates())


def norms(path: Path) -> pd.DataFrame:
    """People's mean rating of each foundation's vignettes, from Clifford et al. (2015)."""
    means = pd.read_csv(path).groupby("foundation")["clifford_wrong_mean"].mean()
    return pd.DataFrame({"subscale": means.index, "mean": means.to_numpy()})
