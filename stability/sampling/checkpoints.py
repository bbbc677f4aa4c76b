"""Checkpoints, from which an interrupted fit goes on with the same draws.

A fit is a fixed series of tasks, given its answers, spec and seed. Their results are kept in the
cache until the fit is safe, and a second attempt reads them in place of running the tasks again.
"""

import hashlib
import pickle
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from stability._files import code_digest, replacing
from stability.readers.download import cache_folder
from stability.sampling.workers import Workers
from stability.spec.bound_model import BoundModel

PATIENCE = 10  # seconds; a shorter fit writes nothing
_KEPT_FOR = 14 * 24 * 3600
_SAMPLING_CODE = ("spec/*.py", "decompose/*.py", "density/**/*.py", "sampling/*.py")


_in_use = ContextVar[list["Checkpointed"]]("checkpoints")


@contextmanager
def keeping_checkpoints() -> Iterator[list["Checkpointed"]]:
    """Those that are added to the list are deleted once the outermost such block has succeeded."""
    if (outer := _in_use.get(None)) is not None:
        yield outer
        return
    token = _in_use.set([])
    try:
        yield _in_use.get()
        for own in _in_use.get():
            own.discard()
    finally:
        _in_use.reset(token)


class Checkpointed:
    """`Workers` for the tasks of one posterior."""

    def __init__(self, workers: Workers, model: BoundModel, *settings: int, since: float) -> None:
        self._workers, self._since = workers, since
        self.slots, self.threads_per_task = workers.slots, workers.threads_per_task
        self._folder = cache_folder() / "checkpoints" / _key(model, settings)
        self._tasks, self._unwritten = 0, dict[Path, bytes]()

    def share(self, value: Any) -> Any:
        return self._workers.share(value)

    def map[R](self, task: Callable[..., R], arguments: Iterable[tuple]) -> list[R]:
        self._tasks += 1
        path = self._folder / str(self._tasks)
        with suppress(OSError):
            digest, _, content = path.read_bytes().partition(b"\n")
            if digest == _digest(content):  # A crash of the machine may have damaged it.
                return pickle.loads(content)
        results = self._workers.map(task, arguments)
        self._unwritten[path] = pickle.dumps(results, protocol=4)
        if time.monotonic() - self._since >= PATIENCE:
            self._write()
        return results

    def discard(self) -> None:
        """Delete these checkpoints, and any that nobody has come back to."""
        shutil.rmtree(self._folder, ignore_errors=True)
        with suppress(OSError):
            for folder in self._folder.parent.iterdir():
                if time.time() - folder.stat().st_mtime > _KEPT_FOR:
                    shutil.rmtree(folder)

    def _write(self) -> None:
        with suppress(OSError):  # A full or read-only disk must not end the fit.
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            for path, content in self._unwritten.items():
                with replacing(path) as draft:
                    draft.write_bytes(_digest(content) + b"\n" + content)
        self._unwritten.clear()


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _key(model: BoundModel, settings: tuple[int, ...]) -> str:
    """Of all that the draws depend on."""
    cells, factors = model.cells, model.design.factors
    shape = [(f.facets, f.roles, f.axis, f.bounds.tolist()) for f in factors]
    described = model.spec, model.key, cells.options, cells.deterministic, shape, settings
    digest = hashlib.sha256(repr([*described, *map(version, ("numpy", "scipy"))]).encode())
    arrays = model.design.positions, model.llm, cells.counts, cells.frequencies
    for array in (*arrays, *(cells.numbers or ())):
        digest.update(np.ascontiguousarray(array).tobytes())
    digest.update(code_digest(*_SAMPLING_CODE).encode())
    return digest.hexdigest()[:24]
