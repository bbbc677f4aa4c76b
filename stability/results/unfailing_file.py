"""A file whose errors wait until it is closed, since HDF5 can crash when a write fails.

Writing to memory first would be as safe, but a large fit would then need room for a second copy.
"""

import io
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


class _Unfailing(io.RawIOBase):
    """After an error on the disk, it carries on in memory."""

    def __init__(self, file: io.FileIO) -> None:
        self._file: io.FileIO | io.BytesIO = file
        self.error: OSError | None = None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Buffer) -> int | None:
        return self._file.readinto(buffer)

    def write(self, data: Buffer) -> int:
        with memoryview(data).cast("B") as view:
            done = 0
            while done < len(view):
                done += self._somehow(lambda part: self._file.write(part), view[done:])
        return done

    def truncate(self, size: int | None = None) -> int:
        return self._somehow(lambda size: self._file.truncate(size), size)

    def _somehow[T](self, change: Callable[[T], int], argument: T) -> int:
        try:
            return change(argument)
        except OSError as error:
            # The traceback would hold a view of HDF5's buffer after that is freed.
            self.error, place = error.with_traceback(None), self._file.tell()
        self._file.seek(0)
        self._file = io.BytesIO(self._file.read())
        self._file.seek(place)
        return change(argument)


@contextmanager
def unfailing(path: Path) -> Iterator[io.RawIOBase]:
    """Yield a new binary file. An error in writing to it is raised once the block has ended."""
    with io.FileIO(path, "w+") as on_disk:
        yield (file := _Unfailing(on_disk))
    if file.error:
        raise file.error
