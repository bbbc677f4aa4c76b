"""The CPU time of each part of a report, from a saved fit.

python -m benchmarks.result_tables DIR/fit.nc
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import stability as st
from benchmarks.markdown import header, row, seconds
from stability.report.first_screen import first_screen
from stability.report.output.folder import write_files
from stability.report.tables import Description, Estimates

SHORTEST = 0.1  # Quicker parts are not listed.


def main(file: str) -> None:
    fit = st.load_fit(file)
    description, estimates = Description(fit.study), Estimates(fit)
    steps = {"Drawing the cells": fit.precompute}
    for results in (description, estimates):
        steps |= {table.file: partial(table.of, results) for table in results.registry}
    steps["The first screen"] = partial(first_screen, description, estimates)
    header("Part", "CPU time")
    with TemporaryDirectory() as out:
        steps["Sections and files"] = partial(write_files, Path(out), description, estimates)
        for name, step in steps.items():
            began = time.process_time()
            step()
            if (taken := time.process_time() - began) >= SHORTEST:
                row(name, seconds(taken))


if __name__ == "__main__":
    main(sys.argv[1])
