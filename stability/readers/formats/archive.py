"""Zip archives, which are read as the folders that they hold."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile

from stability.errors import InputError
from stability.readers.find_files import SUFFIXES, suffix_of

MOST_BYTES = 8 << 30  # of an archive's tables, unpacked


def enclosing_archive(path: Path) -> Path | None:
    """The archive that a path such as `results.zip/{model}/*.csv` leads into."""
    return next((p for p in path.parents if suffix_of(p) == ".zip" and p.is_file()), None)


@contextmanager
def unpacked(archive: Path) -> Iterator[Path]:
    """A temporary folder, named as the archive is, that holds its tables."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary, archive.name)
        try:
            with ZipFile(archive) as file:
                tables = [m for m in file.infolist() if suffix_of(Path(m.filename)) in SUFFIXES]
                if not tables:
                    raise InputError(f"It holds no table. Add files such as {' '.join(SUFFIXES)}.")
                if sum(member.file_size for member in tables) > MOST_BYTES:
                    raise InputError(
                        f"It unpacks to over {MOST_BYTES >> 30} GB, which is the limit. "
                        "Unpack it yourself, and read the folder."
                    )
                file.extractall(folder, tables)
        except (BadZipFile, RuntimeError, EOFError, zlib.error) as error:
            raise InputError(
                f"It cannot be unpacked ({str(error)[:200]}). Copy it again, or unpack it yourself."
            ) from error
        yield folder
