"""Measuring in fresh processes, so that each has its own imports and its own peak memory."""

import multiprocessing
import os
import re
import resource
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
SPAWN = multiprocessing.get_context("spawn")
STABILITY = Path(sysconfig.get_path("scripts"), "stability")

_NOT_CONVERGED = 3  # an exit code of `stability` that still leaves a report


def in_own_process[Result](function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(function, *arguments).result()


def peak_gigabytes() -> float:
    """Of this process. On Linux, `getrusage` would count the memory of the one that started it."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


class Usage(NamedTuple):
    """What a command took, from its start to its exit."""

    wall: float
    processor: float
    memory: str  # at its peak, with the unit
    ending: str = ""  # "capped" or "not converged", if it did not end well
    output: str = ""


def measured(
    *command: object, cap: float | None = None, env: Mapping[str, object] | None = None
) -> Usage:
    """Run a command, and stop it after `cap` seconds. `env` adds to the environment."""
    environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile its imports
    with TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env=environment
        )
        timer = threading.Timer(cap or threading.TIMEOUT_MAX, process.kill)
        timer.start()
        try:
            _, status, used = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        wall, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    endings = {0: "", _NOT_CONVERGED: "not converged"}
    ending = "capped" if cap and wall >= cap else endings.get(process.returncode)
    if ending is None:
        raise RuntimeError(f"{process.args} exited with {process.returncode}:\n{text}")
    peak = used.ru_maxrss * (1024 if sys.platform == "linux" else 1) / 1e9
    # A child's peak starts at that of its parent.
    memory = f"{'at most ' * (peak <= peak_gigabytes())}{peak:.2f} GB"
    return Usage(wall, used.ru_utime + used.ru_stime, memory, ending, text)


def typical(runs: Sequence[Usage]) -> Usage:
    """The run with the median wall time; of two, the slower."""
    return sorted(runs)[len(runs) // 2]


def wall_time(*command: object, trials: int = 1) -> float:
    """The best of a few runs of a command."""
    return min(measured(*command).wall for _ in range(trials))
