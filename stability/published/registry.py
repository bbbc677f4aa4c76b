"""The published data sets, each described by a file `data/dataset-NAME.toml`."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

from stability._toml import read_toml, shipped
from stability.errors import InputError, listing


@dataclass(frozen=True)
class Entry:
    """Where a data set's files are, and what is known about its design."""

    name: str
    citation: str
    licence: str
    design: str
    size: int  # the number of replies
    repository: str  # OWNER/REPO on GitHub
    commit: str
    files: dict[str, str]  # path in the repository -> SHA-256
    norms: dict[str, str] = field(default_factory=dict)  # likewise, a file of people's means
    people: dict[str, str] = field(default_factory=dict)  # likewise, people's own answers
    instruments: list[str] = field(default_factory=list)  # built-in ones, which give the keys
    study: dict[str, Any] = field(default_factory=dict)  # keywords of `Study.from_frame`
    notes: list[str] = field(default_factory=list)
    validity_known: bool = True


@cache
def registry() -> dict[str, Entry]:
    return {name: Entry(name, **read_toml(file)) for name, file in shipped("dataset").items()}


def entry_of(name: str) -> Entry:
    if name not in registry():
        raise InputError(f"There is no data set {name!r}. Choose from {listing(registry(), 20)}.")
    return registry()[name]
