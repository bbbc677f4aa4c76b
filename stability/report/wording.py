"""Numbers and names as a reader sees them."""

import math
from collections.abc import Callable, Iterable, Sized
from os.path import commonprefix
from typing import Any

import pandas as pd

from stability.study.names import ALL, IDEA, MODEL
from stability.study.study import Study

NOT_ESTIMABLE = "not estimable"
LONGEST_NAME = 100

type Format = Callable[[float], str]

_NOUNS = {
    "idea": "question",
    "perturbation": "prompt variant",
    "profile": "persona",
    "elicitation": "answer format",
}
_PLURAL_IN_S = (
    *("model", "instrument", "template", "order", "language", "temperature", "paraphrase"),
    *("wording", "prompt", "format", "persona", "question", "item", "variant", *_NOUNS),
)


def percent(value: float) -> str:
    """Rounding never turns a little into none, or most into all."""
    if math.isnan(value):
        return NOT_ESTIMABLE
    if 1e-12 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 - 1e-12 else f"{value:z.1%}"


def whole_percent(value: float) -> str:
    if 1e-12 < value < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= value < 1 - 1e-12 else f"{value:z.0%}"


def spanned(values: pd.Series, written: Format = whole_percent) -> str:
    """From the lowest to the highest, or once if those read the same."""
    return " to ".join(dict.fromkeys([written(values.min()), written(values.max())]))


def probability(value: float) -> str:
    """An estimated probability is never certain."""
    return percent(min(max(value, 1e-6), 1 - 1e-6))


def analyze_file(name: str) -> str:
    """How to name the file of a table that `describe` shows but does not write."""
    return f"the {name}.csv that analyze writes"


def decimal(value: float, digits: int = 2) -> str:
    return NOT_ESTIMABLE if math.isnan(value) else f"{value:z.{digits}f}"


def thousandths(value: float) -> str:
    return decimal(value, 3)


def with_interval(
    row: Any, written: Format = percent, centre: str = "mean", label: str = ""
) -> str:
    """A row's estimate, then its `lower` and `upper` limits."""
    estimate = getattr(row, centre)
    if math.isnan(estimate):
        return NOT_ESTIMABLE
    if math.isnan(row.lower):
        return f"{written(estimate)} (no interval)"
    if (
        max(estimate - row.lower, row.upper - estimate) < 1e-9
    ):  # Nothing was sampled, so the value is exact.
        return written(estimate)
    return f"{written(estimate)} ({label}{written(row.lower)} to {written(row.upper)})"


def intervals(table: pd.DataFrame, written: Format = percent, centre: str = "mean") -> pd.Series:
    texts = [with_interval(row, written, centre) for row in table.itertuples()]
    return pd.Series(texts, table.index, dtype="str")


def columns_of(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    return table[list(names)].rename(columns=str.capitalize)


def shortened(text: str, longest: int = LONGEST_NAME) -> str:
    """Cut from the middle, since names of one family often differ only at the end."""
    text = " ".join(text.split())
    if len(text) <= longest:
        return text
    head = (longest - 1) // 2
    return f"{text[:head]}…{text[head + 1 - longest :]}"


def told_apart(names: Iterable[object], longest: int) -> list[str]:
    """Shorten names. Those that would then look alike are shown from where they first differ."""
    texts = [str(name) for name in names]
    alike: dict[str, set[str]] = {}
    for text in texts:
        alike.setdefault(shortened(text, longest), set()).add(text)
    labels = {}
    for label, group in alike.items():
        start = len(commonprefix(list(group))) - longest // 4  # noqa: RUF071 (names, not paths)
        for text in group:
            late = len(group) > 1 and start > 0
            labels[text] = shortened(f"…{text[start:]}", longest) if late else label
    return [labels[text] for text in texts]


def joined(names: Iterable[str], most: int = 6) -> str:
    """As in `a, b and c`."""
    texts = list(names)
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the capitals of names alone."""
    return text[:1].upper() + text[1:]


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def noun_for(facet: str, *, plural: bool = False) -> str:
    """The everyday word for one of the usual facets. A user's own facet keeps its name."""
    noun = _NOUNS.get(facet, facet)
    return noun if not plural else f"{noun}s" if facet in _PLURAL_IN_S else f"levels of {noun}"


def design_of(study: Study) -> str:
    """As in `4 language models, 12 questions and 3 personas`."""
    sizes = {facet: len(study.answers[facet].cat.categories) for facet in study.facets}
    sizes = {facet: n for facet, n in sizes.items() if n > 1 or facet in (MODEL, IDEA)}
    # Here "model" could be taken for a statistical one.
    nouns = {f: "language " * (f == MODEL) + noun_for(f, plural=n > 1) for f, n in sizes.items()}
    return joined((f"{n:,} {nouns[facet]}" for facet, n in sizes.items()), len(sizes))


def trait_names(subscales: pd.DataFrame) -> pd.Series:
    """Each row's subscale, with its instrument where there are several."""
    instrument, subscale = subscales["instrument"], subscales["subscale"]
    names = subscale if instrument.nunique() == 1 else instrument + " " + subscale
    return names.mask(subscale.isin(["total", ALL]) & (instrument != ALL), instrument)


def part_of(shown: Sized, whole: Sized, which: str, plural: str) -> str:
    """For the caption of a figure that has no room for every row."""
    if len(shown) == len(whole):
        return ""
    return f" (the {which} {len(shown)} of {len(whole):,} {plural})"
