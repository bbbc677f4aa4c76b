"""Collect our answers to MOSAIC again, or resume. It needs pip install ".[local]"."""

import sys

from analyses.mosaic_run.answers import FOLDER, STUDIES, collect

RUNS = FOLDER.parents[1] / ".analyses_cache" / "mosaic-run"
INCOMPLETE = 4

if __name__ == "__main__":
    sys.exit(0 if all(collect(name, RUNS) for name in STUDIES) else INCOMPLETE)
