"""Compiling a likelihood in a second process, while the first reads and compiles the rest.

Numba holds the GIL, so a thread would gain nothing. The processes meet in Numba's cache on disk.
If the second fails, the first compiles everything itself.
"""

import atexit
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Lock

_DEFAULT_FAMILIES = ("multinomial", "normal")  # each has a kernel of its own name

_lock, _running = Lock(), dict[str, subprocess.Popen]()


def begin(family: str) -> None:
    """Nothing happens if the family was compiled before, or if there is only one core."""
    from stability.sampling.workers import CORES

    if family not in _DEFAULT_FAMILIES:
        return
    kernel = getattr(import_module(f"stability.density.kernels.{family}"), family)
    with _lock, suppress(OSError):
        compiled = any(Path(kernel.stats.cache_path).glob(f"*.{kernel.__qualname__}-*.nbi"))
        if compiled or family in _running or CORES == 1:
            return
        _stop()  # Two processes must not write the cache of one function at once.
        command = [sys.executable, "-P", "-m", __name__, family]
        silent = subprocess.DEVNULL
        _running[family] = subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent)


def finish(family: str) -> None:
    """Wait for this family, and give up any other."""
    with _lock:
        if family in _running:
            _running[family].wait()
        _stop()


@atexit.register
def _stop() -> None:
    while _running:
        process = _running.popitem()[1]
        process.kill()
        process.wait()


def _compile(family: str) -> None:
    """One compiled function serves every design, so the smallest study will do."""
    import pandas as pd

    from stability.density.density import Density
    from stability.density.kernels.log_likelihood import log_likelihood
    from stability.spec.bind import bind
    from stability.spec.spec import spec_from_dict
    from stability.study.study import Study

    study = Study.from_frame(pd.DataFrame({"idea": list("aabb"), "answer": [1, 2, 2, 3]}))
    model = bind(spec_from_dict({"family": family}), study, "score").models["score"]
    log_likelihood(Density.of(model).batches[0].work())


if __name__ == "__main__":
    _compile(sys.argv[1])
