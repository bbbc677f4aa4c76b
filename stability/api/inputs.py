"""What the command line's INPUT stands for."""

from pathlib import Path
from typing import Any

from stability.errors import InputError
from stability.published.load import load
from stability.published.registry import registry
from stability.readers.read import read
from stability.study.study import Study

_FOR_FILES = ("wide", "parse", "markers", "encoding")


def open_input(text: str, **keywords: Any) -> Study:
    """Open a data set's name, or anything that `read` takes, with the keywords of `read`."""
    if text in registry() and not Path(text).is_file():
        for_files = {name: keywords.pop(name, None) for name in _FOR_FILES}
        if given := [f"--{name}" for name, value in for_files.items() if value]:
            raise InputError(
                f"{given[0]} is for your own files, and {text} is a data set. Drop it."
            )
        return load(text, **keywords)
    return read(text, **keywords)
