"""The bundled real study, collected with `data/study-example.toml`."""

from importlib.resources import as_file, files

from stability.study.parquet import read_study
from stability.study.study import Study


def example() -> Study:
    """Three small open models' option probabilities for twelve model-written items.

    Each item was asked in three ways, under three profiles.

    Returns
    -------
    Study
    """
    with as_file(files("stability.data") / "example-answers.parquet") as path:
        return read_study(path)
