"""Numbers as text, and what their intervals allow to be said."""

from collections.abc import Callable, Iterable

import pandas as pd

NOUNS = {
    "idea": "question",
    "profile": "persona",
    "perturbation": "prompt variant",
    "elicitation": "answer format",
    "higher_order": "other interactions",
}


def term(name: str) -> str:
    """`model:idea` as `model × question`."""
    if ":" not in name:
        return " and ".join(NOUNS.get(facet, facet) for facet in name.split("+"))
    return " × ".join(f"({term(own)})" if "+" in own else term(own) for own in name.split(":"))


def share(row: pd.Series, value: str = "mean") -> str:
    if row["upper"] < 0.001:
        return "under 0.1%"
    return f"{row[value]:.1%} ({row['lower']:.1%} to {row['upper']:.1%})"


def estimate(row: pd.Series, value: str = "estimate") -> str:
    if pd.isna(row[value]):
        return ""
    if pd.isna(row["lower"]):
        return f"{row[value]:.2f}"
    return f"{row[value]:.2f} ({row['lower']:.2f} to {row['upper']:.2f})"


def excludes(table: pd.DataFrame, value: float = 0, prefix: str = "") -> pd.Series:
    """The rows whose interval lies wholly on one side of the value."""
    return (table[f"{prefix}lower"] > value) | (table[f"{prefix}upper"] < value)


def extent(values: pd.Series, form: str = ".0%") -> str:
    """From the lowest to the highest, or once if those read the same."""
    return " to ".join(dict.fromkeys(format(end, form) for end in (values.min(), values.max())))


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def leaders(shares: pd.DataFrame) -> list[str]:
    """The largest term, then any whose interval reaches that of the largest."""
    ranked = shares.sort_values("mean", ascending=False)
    return list(ranked["term"][ranked["upper"] >= ranked["lower"].iloc[0]])


def span(table: pd.DataFrame, written: Callable[[pd.Series, str], str] = estimate) -> str:
    """From the lowest model to the highest. They are named only if their intervals are apart."""
    ranked = table.dropna(subset="estimate").sort_values("estimate")
    low, high = ranked.iloc[0], ranked.iloc[-1]
    least, most = written(low, "estimate"), written(high, "estimate")
    if low["upper"] < high["lower"]:
        return f"from {least} for {low['model']} to {most} for {high['model']}"
    return f"from {least} to {most} over the models, whose intervals overlap"
