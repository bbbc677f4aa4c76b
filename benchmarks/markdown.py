"""Markdown that is printed as it is measured."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from benchmarks.processes import CORES

_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2"}
_PACKAGES = ("llm-stability", "numba", "nutpie", "pymc", "numpyro", "jax", "bambi", "pandas")


def heading(title: str) -> None:
    print(f"\n## {title}", flush=True)


def header(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|", flush=True)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def figure(value: float) -> str:
    """Three significant digits at most, with no exponent."""
    return f"{value:,.0f}" if value >= 99.5 else f"{float(f'{value:.3g}'):g}"


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value < 10 else f"{value:,.0f} s"


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    described = info.read_text() if info.exists() else ""
    names = re.findall(r"model name\s*: (.*)", described)
    # Processors of one name differ in their vector instructions, which the kernels' speed follows.
    vectors = [f" with {name}" for flag, name in _VECTORS.items() if flag in described]
    processor = "".join([names[0] if names else platform.machine(), *vectors[:1]])
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{CORES} cores of {processor}, {memory:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}; {', '.join(_versions())}."
    )


def _versions() -> Iterable[str]:
    for name in _PACKAGES:
        try:
            yield f"{name} {version(name)}"
        except PackageNotFoundError:
            continue
