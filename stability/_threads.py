"""A pool of threads for long tasks."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def threads(count: int) -> Iterator[Executor]:
    """A pool that is left at once after an error or Ctrl-C. Its running tasks end by themselves.

    Meanwhile BLAS has one thread. Its others would spin on the cores that the pool needs, and their
    number would change how sums are rounded.
    """
    pool = ThreadPoolExecutor(count)
    try:
        with threadpool_limits(1, "blas"):
            yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
