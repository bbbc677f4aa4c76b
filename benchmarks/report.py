"""From the command to a converged report, against the time that hand-written PyMC would need."""

import json
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.designs import costa_small, load_kernels, write_csv
from benchmarks.markdown import figure, header, heading, row, seconds
from benchmarks.peers import Result
from benchmarks.processes import STABILITY, wall_time
from benchmarks.samplers.problem import SPEC

BASELINES = ("pymc-non-centred", "pymc-centred")


def main(peers: Mapping[str, Result]) -> None:
    """`peers` are the results on the same study."""
    heading("From command to report")
    load_kernels()
    with TemporaryDirectory() as folder:
        source, out = write_csv(costa_small(), Path(folder, "answers.csv")), Path(folder, "out")
        ours = wall_time(
            STABILITY, "analyze", *source, "--spec", SPEC, "--scale", "category", "--out", out
        )
        verdict = json.loads((out / "diagnostics.json").read_text())["category"]
    ess = verdict["min_ess"]
    header("Route", "Compiling", f"Sampling to an ESS of {ess:.0f}", "In all", "Ratio")
    route = "`stability analyze`" + ("" if verdict["converged"] else ", **not converged**")
    row(route, "cached", seconds(verdict["sampling_seconds"]), seconds(ours), "")
    for peer in (peers[name] for name in BASELINES if name in peers):
        if peer.bounded or not peer.runs:
            row(peer.sampler, "", "too few draws to tell", "", "")
            continue
        sampling = median(run.warmup_seconds + ess / run.rate_after_warmup for run in peer.runs)
        total = peer.compile_seconds + sampling
        times = map(seconds, (peer.compile_seconds, sampling, total))
        row(f"{peer.sampler}, extrapolated", *times, figure(total / ours))
