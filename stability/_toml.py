"""TOML files, shipped or the user's, and what is wrong with their fields."""

import tomllib
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import TYPE_CHECKING, Any

from stability.errors import InputError

if TYPE_CHECKING:  # pydantic is slow to import
    from pydantic import ValidationError

_PLAINER = {
    "extra_forbidden": "there is no such setting",
    "missing": "this is required",
    "model_type": "give a table of settings",
    "dict_type": "give a table",
}


def shipped(kind: str) -> dict[str, Traversable]:
    """The files `data/KIND-NAME.toml`, by name and in order."""
    found = {
        file.name.removeprefix(f"{kind}-").removesuffix(".toml"): file
        for file in files("stability.data").iterdir()
        if file.name.startswith(f"{kind}-")
    }
    return dict(sorted(found.items()))


def read_toml(file: Traversable) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"This is not TOML in UTF-8 ({error}). Correct it.") from error


def faults_of(error: "ValidationError") -> str:
    """Each faulty field and its fault. The value is left out, since it may be a secret."""
    return "; ".join(
        ".".join(part for part in map(str, fault["loc"]) if not part.startswith("<"))
        + f": {_PLAINER.get(fault['type'], fault['msg'].removeprefix('Value error, '))}"
        for fault in error.errors()
    )
