"""Where tasks run: on this machine's cores, or on a Dask cluster.

Tasks are functions of their arguments and seeds alone. So it makes no difference where one runs, or
whether it has to run again because its worker died.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numba

from stability._cluster import connect
from stability._threads import threads
from stability.density.kernels.compile import REVISION
from stability.errors import InputError

CORES: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


class Workers(Protocol):
    slots: int  # tasks that can run at once
    threads_per_task: int

    def share(self, value: Any) -> Any:
        """A reference to a large argument of many tasks, so that it is sent only once."""

    def map[R](self, task: Callable[..., R], arguments: Iterable[tuple]) -> list[R]: ...


@dataclass
class Threads:
    executor: Executor
    slots: int
    threads_per_task: int = 1

    def share(self, value: Any) -> Any:
        return value

    def map[R](self, task: Callable[..., R], arguments: Iterable[tuple]) -> list[R]:
        return list(self.executor.map(task, *zip(*arguments, strict=True)))


class Cluster:
    threads_per_task = 1

    def __init__(self, client: Any) -> None:
        if set(client.run(_revision, on_error="return").values()) - {REVISION}:
            raise InputError("Install this version of llm-stability on every worker.")
        self._client, self.slots = client, sum(client.nthreads().values())

    def share(self, value: Any) -> Any:
        # As a task's result it can be made again if its worker dies, which scattered data cannot.
        return _Shared(self._submit(_same, value))

    def map[R](self, task: Callable[..., R], arguments: Iterable[tuple]) -> list[R]:
        parcels = self._client.gather([self._submit(task, *own) for own in arguments])
        return [parcel.value for parcel in parcels]

    def _submit(self, task: Callable, *arguments: Any) -> Any:
        parcels = [own.future if isinstance(own, _Shared) else _Parcel(own) for own in arguments]
        return self._client.submit(_run_on_parcels, task, *parcels, pure=False)


@contextmanager
def open_workers(scheduler: str | None = None) -> Iterator[Workers]:
    """`scheduler` is the address of a Dask scheduler. Without one, threads do the work."""
    if scheduler is None:
        with threads(CORES) as pool:
            yield Threads(pool, CORES)
        return
    with connect(scheduler) as client:
        yield Cluster(client)


@dataclass
class _Shared:
    future: Any


class _Parcel:
    """A value sent as plain bytes, since Dask would make arrays read-only or misaligned."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __getstate__(self) -> bytes:
        return pickle.dumps(self.value, protocol=4)

    def __setstate__(self, state: bytes) -> None:
        self.value = pickle.loads(state)


def _run_on_parcels(task: Callable, *parcels: _Parcel) -> _Parcel:
    return _Parcel(task(*(parcel.value for parcel in parcels)))


def _same[T](value: T) -> T:
    return value


def _revision() -> int:
    return REVISION
