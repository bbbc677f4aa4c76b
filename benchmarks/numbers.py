"""The CPU time of reading and describing numbers, beside the same study on five points.

python -m benchmarks.numbers
"""

import time

import numpy as np
import pandas as pd

import stability as st
from benchmarks.markdown import header, heading, row, seconds

SIZES = {"model": 10, "idea": 100, "profile": 100, "repeat": 10}


def main() -> None:
    heading("Numbers as answers")
    header("A million answers", "Distinct", "`st.read`", "`st.describe`", "`st.effects`")
    frame = pd.MultiIndex.from_product(map(range, SIZES.values()), names=list(SIZES))
    share = np.random.default_rng(1).random(len(frame))
    for name, answers, numeric in (
        ("1 to 5", 1 + (5 * share).astype(int), False),
        ("0 to 100", (101 * share).astype(int), False),
        ("Amounts", (1000 * share).round(2), True),
    ):
        table, times = frame.to_frame(index=False).assign(answer=answers), [time.process_time()]
        study = st.read(table, numeric=numeric)
        times.append(time.process_time())
        st.describe(study)
        times.append(time.process_time())
        st.effects(study, "profile", 0)
        times.append(time.process_time())
        row(name, f"{len(np.unique(answers)):,}", *map(seconds, np.diff(times)))


if __name__ == "__main__":
    main()
