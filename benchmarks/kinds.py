"""Each kind of study and of question that needs no fit, through the API and the command line."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import stability as st
from benchmarks.markdown import header, heading, row, seconds
from benchmarks.processes import STABILITY, in_own_process, measured

SIZES = {
    "small": {"model": 4, "idea": 24, "perturbation": 3, "profile": 10, "repeat": 3},
    "large": {"model": 10, "idea": 100, "perturbation": 4, "profile": 50, "repeat": 5},
}
NAMES = ("shares", "effects", "accuracy", "alignment", "numbers", "mixed")
OPTIONS, PEOPLE, MISSING = (2, 4, 5, 7), 2000, 0.02  # Mixed scales take the options in turn.


@dataclass(frozen=True)
class Case:
    file: str
    step: Callable[[st.Study], object]
    command: Sequence[object]  # its name, then what follows the input
    reading: Mapping[str, Any] = field(default_factory=dict)
    fitted: bool = False  # whether it has a model of its own, whose fit can be timed too


def cases(folder: Path) -> dict[str, Case]:
    items, people = folder / "items.csv", folder / "people.csv"
    return {
        "shares": Case("ratings", st.moment_shares, ["describe"], fitted=True),
        "effects": Case(
            "ratings", partial(st.effects, facet="perturbation"), ["effects", "perturbation"]
        ),
        "accuracy": Case("benchmark", st.accuracy, ["accuracy"], fitted=True),
        "alignment": Case(
            "ratings", partial(st.alignment, people=people), ["describe", "--people", people]
        ),
        "numbers": Case("amounts", _described, ["describe", "--numeric"], {"numeric": True}, True),
        "mixed": Case("mixed", _described, ["describe", "--items", items], {"items": items}, True),
    }


def _described(study: st.Study) -> None:
    st.describe(study)
    st.moment_shares(study)


def write_files(folder: Path, levels: Mapping[str, int]) -> None:
    """One latent table of main effects and noise, turned into each kind of answer."""
    rng, shape = np.random.default_rng(1), tuple(levels.values())
    effects = np.ix_(*(0.5 * rng.standard_normal(size) for size in shape[:-1]))
    latent = (sum(effects)[..., None] + rng.standard_normal(shape)).ravel()
    frame = pd.MultiIndex.from_product(map(range, shape), names=list(levels)).to_frame(index=False)
    unit, ideas = 1 / (1 + np.exp(-latent)), np.arange(levels["idea"])
    options, letters = np.resize(OPTIONS, len(ideas)), np.array(list("ABCD"))
    target = rng.integers(4, size=len(ideas))[frame["idea"]]
    chosen = np.where(latent > 0, target, rng.integers(4, size=len(frame)))
    answers = {
        "ratings": {"answer": np.ceil(5 * unit)},
        "benchmark": {"answer": letters[chosen], "target": letters[target]},
        "amounts": {"answer": (100 * np.exp(latent / 2)).round(2)},
        "mixed": {"answer": np.ceil(options[frame["idea"]] * unit)},
    }
    given = rng.random(len(frame)) > MISSING
    for name, columns in answers.items():
        table = frame.assign(**columns)
        table.assign(answer=table["answer"].where(given)).to_parquet(folder / f"{name}.parquet")
    scales = ["|".join(map(str, range(1, count + 1))) for count in options]
    pd.DataFrame({"idea": ideas, "options": scales}).to_csv(folder / "items.csv", index=False)
    pd.DataFrame(rng.integers(1, 6, (PEOPLE, len(ideas)))).to_csv(
        folder / "people.csv", index=False
    )


def main(names: Sequence[str], sizes: Sequence[str], fits: bool) -> None:
    """With `fits`, `stability analyze` is timed too, on the small studies."""
    heading("Kinds of study")
    columns = ("`st.read`", "The step", "The command", "Its processor time", "Its peak memory")
    header("Case", "Answers", *columns, *["`stability analyze`"] * fits)
    for size in sizes:
        with TemporaryDirectory() as name:
            in_own_process(write_files, folder := Path(name), SIZES[size])
            for label in names:
                case = cases(folder)[label]
                source, (command, *flags) = folder / f"{case.file}.parquet", case.command
                given = (source, *flags, "--out")
                run = measured(STABILITY, command, *given, folder / label)
                fit = ""
                if fits and case.fitted and size == "small":
                    analysis = measured(STABILITY, "analyze", *given, folder / f"{label}-fit")
                    fit = f"{seconds(analysis.wall)} {analysis.ending}".strip()
                times = map(
                    seconds, (*in_own_process(_in_api, label, folder), run.wall, run.processor)
                )
                answers = f"{math.prod(SIZES[size].values()):,}"
                row(label, answers, *times, run.memory, *[fit] * fits)


def _in_api(label: str, folder: Path) -> tuple[float, float]:
    case, reader = cases(folder)[label], st.read  # Naming a function imports its module.
    began = time.perf_counter()
    study = reader(folder / f"{case.file}.parquet", **case.reading)
    read = time.perf_counter()
    case.step(study)
    return read - began, time.perf_counter() - read
