"""Putting a page and its files into a folder without losing anything that is there.

A page lists the files that were written with it, and their hashes. Only those are ever replaced or
removed, so a user's own `scores.csv`, or an edited copy of ours, is safe.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stability.errors import InputError, listing, setting
from stability.readers.find_files import file_digest

_MANIFEST = re.compile('<meta name="stability-files" content="([^"]*)">')


def manifest_of(draft: Path) -> str:
    return " ".join(_entry(file) for file in sorted(draft.iterdir()))


def own_files(out: Path, pages: Collection[str]) -> list[str]:
    """These pages, and the files that they list and that are unchanged."""
    with writing_to(out):
        return [name for page in pages for name in _listed_in(out, page)]


def check(out: Path, names: Collection[str], pages: Collection[str]) -> None:
    """Refuse unless files of these names can take the place of those of `pages`."""
    with writing_to(out), _temporary_folder(out):
        _refuse_loss(out, names, own_files(out, pages))


@contextmanager
def draft_for(out: Path, pages: Collection[str]) -> Iterator[Path]:
    """Yield a draft folder. Once the block has succeeded, its files replace those of `pages`."""
    with writing_to(out), _temporary_folder(out) as folder:
        draft = Path(folder)
        yield draft
        names, earlier = [file.name for file in draft.iterdir()], own_files(out, pages)
        _refuse_loss(out, names, earlier)
        out.mkdir(parents=True, exist_ok=True)
        for name in names:
            (draft / name).replace(out / name)
        for name in set(earlier) - set(names):
            (out / name).unlink()


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror or error}. "
            f"Give {setting('out')} a folder that you can write to."
        ) from error


def _refuse_loss(out: Path, names: Collection[str], own: Collection[str]) -> None:
    if foreign := [n for n in names if n not in own and (out / n).exists(follow_symlinks=False)]:
        raise InputError(
            f"Writing to {out} would overwrite {listing(sorted(foreign))}, which no report there "
            f"wrote, or which changed since. Move that away, or choose another {setting('out')}."
        )


def _listed_in(out: Path, page: str) -> list[str]:
    if not (out / page).is_file():
        return []
    if not (found := _MANIFEST.search((out / page).read_text("utf-8", errors="replace"))):
        return []
    entries = found[1].split()
    names = {entry.partition(":")[0] for entry in entries}
    listed = (file for file in sorted(out.iterdir()) if file.name in names and file.is_file())
    return [page, *(file.name for file in listed if _entry(file) in entries)]


def _entry(file: Path) -> str:
    return f"{file.name}:{file_digest(file)}"


def _temporary_folder(out: Path) -> TemporaryDirectory[str]:
    """On the file system of `out`, so that moving in is atomic, but without creating `out` yet."""
    nearest = next(path for path in (out, *out.parents) if path.exists(follow_symlinks=False))
    return TemporaryDirectory(dir=nearest, prefix=".draft-")
