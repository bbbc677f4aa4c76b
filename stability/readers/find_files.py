"""The files that a path, folder, glob or pattern stands for."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stability._toml import shipped
from stability.errors import InputError, listing
from stability.readers.patterns import as_glob, fields_of

SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".eval")


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # its path below the folder that was searched
    fields: dict[str, str] = field(default_factory=dict)  # the text in each placeholder's place


@dataclass(frozen=True)
class Found:
    name: str
    source: str  # as it may be printed, so without the folders above it
    files: list[File]
    notes: tuple[str, ...] = ()

    def sha256(self, digests: Sequence[str] = ()) -> str:
        """A single file's own hash. That of several covers their names, which may be facets.

        `digests` has each file's, if they are known.
        """
        digests = digests or [file_digest(file.path) for file in self.files]
        if len(digests) == 1:
            return digests[0]
        lines = [f"{digest}  {f.name}\n" for digest, f in zip(digests, self.files, strict=True)]
        return hashlib.sha256("".join(lines).encode(errors="replace")).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_files(source: str | Path, leave_out: Path | None = None) -> Found:
    """`leave_out` is the item table, which often lies beside the answers."""
    path = Path(source).expanduser()
    if path.is_file():
        return Found(Path(path.name.removesuffix(".gz")).stem, path.name, [File(path, path.name)])
    root, pattern = (path, "**/*") if path.is_dir() else _split(path)
    files = []
    for match in sorted(root.glob(as_glob(pattern))) if pattern else ():
        name = match.relative_to(root).as_posix()
        hidden = re.search(r"(^|/)(\.|~\$|__MACOSX)", name)
        if match.is_file() and not hidden and not (leave_out and match.samefile(leave_out)):
            fields = fields_of(name, pattern, "[^/]") if "{" in pattern else {}
            files += [] if fields is None else [File(match, name, fields)]
    # An archive beside other tables is more likely their backup than further answers.
    kinds = SUFFIXES if any(suffix_of(file.path) in SUFFIXES for file in files) else (".zip",)
    others = {f.name for f in files if pattern.endswith("*") and suffix_of(f.path) not in kinds}
    note = f"These files are not tables and were not read: {listing(sorted(others))}."
    notes = (note,) if others else ()
    files = [file for file in files if file.name not in others]
    if not files:
        raise InputError(
            f"No file of answers was found at {str(source)!r}. Give a file, a folder with "
            f"{' '.join(SUFFIXES)} files, or a data set: {', '.join(shipped('dataset'))}."
        )
    folder = root.resolve().name
    return Found(folder, f"{folder}/{'' if path.is_dir() else pattern}", files, notes)


def _split(path: Path) -> tuple[Path, str]:
    """The folder that exists, and the pattern below it."""
    root = next(parent for parent in (*path.parents, Path()) if parent.is_dir())
    pattern = path.relative_to(root).as_posix()
    return root, pattern if re.search(r"[*?[{]", pattern) else ""
