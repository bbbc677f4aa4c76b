"""Writing a file safely, naming the file in which a fault lies, and hashing our own code."""

import csv
import hashlib
import os
import platform
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from stability.errors import InputError, setting

_PACKAGE = Path(__file__).parent


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yield a temporary folder in `parent`, after clearing those that killed processes left.

    Its name says which machine and process made it, so that no draft in use is cleared.
    """
    prefix = f".draft-{platform.node()}-pid"
    for folder in parent.glob(".draft-*"):
        if owner := re.fullmatch(rf"{re.escape(prefix)}(\d+)-\w+", folder.name):
            import psutil  # It is seldom needed, and would slow down every command.

            if not psutil.pid_exists(int(owner[1])):
                shutil.rmtree(folder, ignore_errors=True)
    with TemporaryDirectory(dir=parent, prefix=f"{prefix}{os.getpid()}-") as name:
        yield Path(name)


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a draft path, which takes the place of `path` once the block has succeeded."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with draft_folder(target.parent) as folder:
        draft = folder / target.name
        yield draft
        draft.replace(target)


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    """Say which file a fault is in."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is not UTF-8 text. Save it as 'CSV UTF-8', or name its encoding, as in "
            f"{setting('encoding', 'cp1252')} (Excel's CSV on Windows) or utf-16 (its 'Unicode "
            "Text')."
        ) from error
    except (OSError, pa.ArrowException, csv.Error, RecursionError) as error:
        raise InputError(
            f"{name} cannot be read ({str(error)[:200]}). Check that it is complete and that its "
            "name ends as its format does."
        ) from error


def code_digest(*patterns: str) -> str:
    """A hash of some of this package's files, since installs from git can share a version."""
    files = (file for pattern in patterns for file in sorted(_PACKAGE.glob(pattern)))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
