"""The choice model's preferences, in words and as a figure. The column `choice` names each."""

import pandas as pd
from matplotlib.axes import Axes

from analyses import plots, sections
from analyses.wording import excludes, listed


def leanings(choices: pd.DataFrame) -> str:
    sentences = []
    for model, own in choices.dropna(subset="mean").groupby("model", sort=False):
        found = [
            f"{'towards' if row['mean'] > 0.5 else 'away from'} {row['choice']} at {row['cell']}"
            for _, row in sections.estimates(own, "mean")[excludes(own, 0.5)].iterrows()
        ]
        sentences.append(
            f"Of {len(own)} choices, {model} leans clearly on {len(found) or 'none'}"
            + (f": {listed(found)}." if found else ".")
        )
    return " ".join(sentences)


def chances(choices: pd.DataFrame) -> Axes:
    axes = plots.intervals(choices.dropna(subset="mean"), "choice", "model")
    axes.axvline(0.5, color="#555555", linewidth=0.8)
    axes.set(xlim=(0, 1), xlabel="Chance of the choice with all else equal, with its 95% interval")
    return axes
