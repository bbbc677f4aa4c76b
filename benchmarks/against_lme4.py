"""`stability describe`, with its shares and their intervals, against lme4's point estimates."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.designs import DESIGNS, write_csv
from benchmarks.markdown import figure, header, heading, row, seconds
from benchmarks.processes import STABILITY, measured, typical

SCRIPT = Path(__file__).with_name("lme4.R")
_FILES = ("answers.csv", "study.parquet")


def main(studies: Sequence[str], rscript: str, trials: int) -> None:
    """Without R, our own times are shown alone."""
    heading("Shares at once, against lme4")
    header("Answers", "`stability describe`", "lme4", "Ratio", "Ratio of processor time")
    for name in studies:
        with TemporaryDirectory() as folder:
            study, table, saved = DESIGNS[name].study(), *(Path(folder, n) for n in _FILES)
            sources = {"as a CSV file": write_csv(study, table), "with its keys": [saved]}
            study.save(saved)
            peer = shutil.which(rscript) and measured(rscript, SCRIPT, table, *study.facets)
            for how, source in sources.items():
                command = (STABILITY, "describe", *source, "--out", Path(folder, "out"))
                ours = typical([measured(*command) for _ in range(trials)])
                against = [f"no {rscript}", "", ""]
                if peer:
                    ratios = peer.wall / ours.wall, peer.processor / ours.processor
                    against = [seconds(peer.wall), *map(figure, ratios)]
                row(f"`{name}` {how}", seconds(ours.wall), *against)
