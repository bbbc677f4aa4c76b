"""MOSAIC's Moral Machine answers with Gemini's, some of which belong to the next scenario."""

from collections.abc import Mapping
from pathlib import Path

from stability.published.loaders import Tidy
from stability.published.loaders.mosaic import digest, printed_answers

__all__ = ["digest", "tidy"]


def tidy(files: Mapping[str, Path]) -> Tidy:
    # Where an invalid reply was dropped, Gemini's later repeats moved up, so their numbers go too.
    return Tidy(printed_answers(files["plots.ipynb"]).drop(columns="repeat"))
