"""The CPU time of `effects` beside that of `describe`, on a million answers.

python -m benchmarks.effects
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import stability as st
from benchmarks.markdown import header, heading, row, seconds

# The first facet's effects are wanted.
DESIGNS = (
    {"profile": 100, "model": 10, "idea": 100, "repeat": 10},
    {"perturbation": 2, "model": 10, "idea": 500, "profile": 100, "repeat": 1},
    {"profile": 100, "model": 10, "idea": 50, "perturbation": 4, "repeat": 5},
    {"perturbation": 10, "model": 10, "idea": 100, "profile": 25, "elicitation": 2, "repeat": 2},
)


def main() -> None:
    heading("Effects")
    header("Design", "`st.describe`", "`st.effects`, against a level", "against the mean")
    for sizes in DESIGNS:
        frame = pd.MultiIndex.from_product(map(range, sizes.values()), names=list(sizes)).to_frame(
            index=False
        )
        study = st.read(frame.assign(answer=np.random.default_rng(1).integers(1, 6, len(frame))))
        effects = partial(st.effects, facet=next(iter(sizes)))
        times = (
            _timed(step, study) for step in (st.describe, partial(effects, against=0), effects)
        )
        row(" × ".join(f"{n} {name}" for name, n in sizes.items()), *map(seconds, times))


def _timed(step: Callable[[st.Study], object], study: st.Study) -> float:
    """The better of two runs, each on a study that has cached nothing."""
    times = []
    for _ in range(2):
        began = time.process_time()
        step(replace(study))
        times.append(time.process_time() - began)
    return min(times)


if __name__ == "__main__":
    main()
