"""Putting a page and its files into a folder without losing anything that is there.

A page records its own hash, and those of the files that were written with it. Only a file that
still has its hash is ever replaced or removed, so a user's own `scores.csv`, or an edited copy of
ours, is safe.
"""

import errno
import hashlib
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from stability._files import draft_folder
from stability.errors import InputError, listing, setting
from stability.readers.find_files import file_digest

_CHARSET = b'<meta charset="utf-8">'
_MANIFEST = re.compile(rb'<meta name="stability-files" content="([^"]*)">')
_PAGE_HASH = re.compile(rb'<meta name="stability-page" content="([^"]*)">')


def write_page(file: Path, html: str) -> None:
    """Write the page into a draft folder that already holds all its files."""
    entries = " ".join(_entry(other) for other in sorted(file.parent.iterdir()))
    page = _with_meta(html.encode(errors="replace"), "stability-files", entries)
    file.write_bytes(_with_meta(page, "stability-page", hashlib.sha256(page).hexdigest()))


def own_files(out: Path, pages: Collection[str]) -> list[str]:
    """Those of these pages, and of the files that they list, that nobody has changed."""
    with writing_to(out):
        return [name for page in pages for name in _listed_in(out, page)]


def check(out: Path, names: Collection[str], pages: Collection[str]) -> None:
    """Refuse unless files of these names can take the place of those of `pages`."""
    with writing_to(out), _temporary_folder(out):
        _refuse_loss(out, names, own_files(out, pages))


@contextmanager
def draft_for(out: Path, pages: Collection[str]) -> Iterator[Path]:
    """Yield a draft folder. Once the block has succeeded, its files replace those of `pages`."""
    with writing_to(out), _temporary_folder(out) as draft:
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
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "with more room, or free some space" if full else "that you can write to"
        raise InputError(
            f"Cannot write to {out}: {error.strerror or error}. "
            f"Give {setting('out')} a folder {remedy}."
        ) from error


def _refuse_loss(out: Path, names: Collection[str], own: Collection[str]) -> None:
    if foreign := [n for n in names if n not in own and (out / n).exists(follow_symlinks=False)]:
        # Without its page, a report's other files would count as the user's and be in the way.
        moved = f"the folder {out}" if any(n.endswith(".html") for n in foreign) else "that"
        raise InputError(
            f"Writing to {out} would overwrite {listing(sorted(foreign))}, which no report there "
            f"wrote, or which changed since. Choose another {setting('out')}, or move {moved} away."
        )


def _listed_in(out: Path, name: str) -> list[str]:
    page = (out / name).read_bytes() if (out / name).is_file() else b""
    if not (manifest := _MANIFEST.search(page)):
        return []
    entries = manifest[1].decode(errors="replace").split()
    names = {entry.partition(":")[0] for entry in entries}
    listed = (file for file in sorted(out.iterdir()) if file.name in names and file.is_file())
    return [name] * _unchanged(page) + [file.name for file in listed if _entry(file) in entries]


def _unchanged(page: bytes) -> bool:
    """A page of the first release has no hash of its own, and is taken to be unchanged."""
    stated = _PAGE_HASH.search(page)
    actual = hashlib.sha256(_PAGE_HASH.sub(b"", page, count=1)).hexdigest()
    return not stated or stated[1] == actual.encode()


def _with_meta(page: bytes, name: str, content: str) -> bytes:
    meta = f'<meta name="{name}" content="{content}">'
    return page.replace(_CHARSET, _CHARSET + meta.encode(), 1)


def _entry(file: Path) -> str:
    return f"{file.name}:{file_digest(file)}"


def _temporary_folder(out: Path) -> AbstractContextManager[Path]:
    """On the file system of `out`, so that moving in is atomic, but without creating `out` yet."""
    return draft_folder(next(p for p in (out, *out.parents) if p.exists(follow_symlinks=False)))
