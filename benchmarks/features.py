"""Every step other than sampling, through the command and the API, beside the time of sampling."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import stability as st
from benchmarks.designs import DESIGNS, SMALL, load_kernels
from benchmarks.markdown import header, heading, row, seconds
from benchmarks.processes import STABILITY, wall_time
from benchmarks.release import sampling_seconds

STUDIES = (SMALL, "costa-mfq")
GAMES = ("moral_machine", "my_goodness", "last_haven", "tinker_tots")

_OF_STUDY = (
    "audit",
    "moment_shares",
    "consistency",
    "robustness",
    "agreement",
    "non_answers",
    "scores",
    "reliability",
    "correlations",
)
_OF_FIT = (
    "decomposition",
    "generalised",
    "per_level",
    "checks",
    "prior_sensitivity",
    "loo",
    "triage",
)


def main(studies: Sequence[str]) -> None:
    heading("Features")
    header("Study", "Step", "Time", "Of sampling")
    load_kernels()
    for name in studies:
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            _study(name, Path(folder))
    header("Answers to games", "`st.preferences`", "`st.fit_choices`", "Converged")
    _games("mosaic", st.load("mosaic"))
    if set(studies) != {SMALL}:
        _games("12 simulated models in four games", _random_choices(models=12, repeats=5))


def _study(name: str, folder: Path) -> None:
    """`analyze` makes the only fit, of both scales, and the other steps read it."""
    source, out = folder / "study.parquet", folder / "report"
    DESIGNS[name].study().save(source)
    whole = wall_time(STABILITY, "analyze", source, "--out", out)
    sampling = sampling_seconds(out)

    def show(step: str, taken: float) -> None:
        share = f"{taken / sampling:.0%}"
        row(name, step, seconds(taken), f"**{share}**" if taken > sampling else share)

    show("sampling", sampling)
    show("`stability analyze`, less sampling", whole - sampling)
    described = wall_time(STABILITY, "describe", source, "--out", folder / "described")
    show("`stability describe`", described)
    for command in ("compare", "plan"):
        show(f"`stability {command}`", wall_time(STABILITY, command, out))
    for step, taken in _api_steps(source, out / "fit.nc", folder):
        show(f"`{step}`", taken)


def _api_steps(source: Path, saved: Path, folder: Path) -> Iterator[tuple[str, float]]:
    """Each step gets a new Study or Fit, so that it finds nothing that another has computed."""
    study, fit = st.read(source), st.load_fit(saved)
    yield "st.load", _timed(st.load, study.provenance.name)
    yield "st.read", _timed(st.read, source)
    for name in _OF_STUDY:
        yield f"st.{name}", _timed(getattr(st, name), replace(study))
    yield "st.load_fit", _timed(st.load_fit, saved)
    for name in _OF_FIT:
        yield f"fit.{name}", _timed(getattr(replace(fit), name))
    yield "st.score_decomposition", _timed(st.score_decomposition, replace(fit))

    def decide(name: str) -> None:  # a decision computes its tables when they are read
        st.write_decision(getattr(replace(fit), name)(), fit, saved.parent)

    for name in ("compare", "plan"):
        yield f"fit.{name}", _timed(decide, name)
    yield "fit.save", _timed(fit.save, folder / "copy.nc")
    yield "st.write_report", _timed(st.write_report, st.load_fit(saved), folder / "again")


def _games(name: str, study: st.Study) -> None:
    shares, fit_choices = _timed(st.preferences, study), st.fit_choices
    began = time.perf_counter()
    converged = fit_choices(study).converged
    row(name, seconds(shares), seconds(time.perf_counter() - began), "yes" if converged else "no")


def _random_choices(models: int, repeats: int) -> st.Study:
    rng = np.random.default_rng(1)
    ideas = [idea for game in GAMES for idea in st.items(game)["idea"]]
    levels = {
        "model": [f"model {n}" for n in range(models)],
        "idea": ideas,
        "repeat": range(repeats),
    }
    rows = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    return st.read(rows.assign(answer=rng.choice(["A", "B"], len(rows))), instruments=GAMES)


def _timed(function: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began
