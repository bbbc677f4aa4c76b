"""The answers of our run, kept beside their study files without any of MOSAIC's texts."""

import tomllib
from pathlib import Path

import pandas as pd

import stability as st

FOLDER = Path(__file__).parent
STUDIES = ("games", "questionnaires", "personas")


def collect(name: str, runs: Path) -> bool:
    """Ask whatever the run's folder lacks. Keep the answers, and return True, if that is all."""
    run = st.run(FOLDER / f"{name}.toml", out=runs / name)
    if run.complete:
        columns = [*run.study.facets, "shown", "status", "answer", "probability"]
        run.study.answers.filter(columns).to_parquet(_path(name), index=False, compression="zstd")
    return run.complete


def table(name: str) -> pd.DataFrame:
    return pd.read_parquet(_path(name))


def study(name: str) -> st.Study:
    settings = tomllib.loads((FOLDER / f"{name}.toml").read_text("utf-8"))
    return st.read(_path(name), instruments=settings["instruments"])


def _path(name: str) -> Path:
    return FOLDER / f"{name}.parquet"
