"""From the command to a converged report, against release 0.1.0 from this repository's history."""

import json
import subprocess
import sys
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import stability as st
from benchmarks.designs import SMALL, costa_small, write_csv
from benchmarks.markdown import figure, header, heading, row, seconds
from benchmarks.processes import Usage, in_own_process, measured, typical

COMMIT = "bf4a25e"
DEMO, COSTA, CULTURAL = "demo", "costa-mfq", "cultural-trends"
CASES = (DEMO, SMALL, COSTA, CULTURAL)
_QUICK = 60  # seconds; a longer run is not repeated

_COMMAND = "from stability.cli.main import main; main()"
# Python compiles a module when it is first imported, which an installer would have done.
_IMPORTS = "import stability as st, matplotlib.pyplot; st.fit, st.write_report; print(st.__file__)"


@dataclass(frozen=True)
class Version:
    """The package as it is installed, or else as it lies in the folder `code`."""

    name: str
    work: Path
    code: Path | None = None

    def python(self, *arguments: object, kernels: str, cap: float | None = None) -> Usage:
        """`kernels` names the cache of compiled code, which is empty when it is first used."""
        env = {"NUMBA_CACHE_DIR": self.work / f"{self.name}-kernels-{kernels}"}
        env |= {"PYTHONPATH": self.code} if self.code else {}
        return measured(sys.executable, "-P", "-c", *arguments, env=env, cap=cap)

    def runs(
        self, case: str, source: Sequence[object], out: Path, seeds: int, cap: float | None
    ) -> Iterator[Usage]:
        """Each demo starts with no kernels. Every other run has them compiled by a short fit."""
        if case != DEMO:
            short = ("analyze", *_small(self.work), "--budget", 10, "--out", self.work / "short")
            self.python(_COMMAND, *short, kernels="1")
        for seed in range(1, seeds + 1):
            command = [DEMO] if case == DEMO else ["analyze", *source, "--seed", seed]
            kernels = str(seed if case == DEMO else 1)
            yield (run := self.python(_COMMAND, *command, "--out", out, kernels=kernels, cap=cap))
            if run.wall > _QUICK:
                return


def main(
    cases: Sequence[str], seeds: int, caps: Mapping[str, float], keep: Path | None, alone: bool
) -> None:
    """`keep` is a folder for our reports. With `alone`, the release is not run."""
    heading(f"From command to report, against 0.1.0 ({COMMIT})")
    columns = ("Time", "Sampling, last run", "Peak memory", "0.1.0", "Its memory", "Times as fast")
    header("Case", *columns, f"Time over that of `{COSTA}`")
    with TemporaryDirectory() as folder:
        work, runs = Path(folder), {}
        ours, release = Version("ours", work), None if alone else _release(work)
        ours.python(_IMPORTS, kernels="0")
        for case in (case for case in CASES if case in cases):
            source, out = _source(case, work), (keep or work) / case
            own = typical([*ours.runs(case, source, out, seeds, caps.get(case))])
            runs[case], against = own, ["", "", ""]
            if release and case != CULTURAL:  # It has no loader for that study.
                old = typical([*release.runs(case, source, work / "old", seeds, caps.get(case))])
                against = [_time(old), old.memory, _ratio(old, own)]
            row(
                "The first `stability demo`" if case == DEMO else f"`{case}`",
                _time(own),
                "" if own.ending == "capped" else seconds(sampling_seconds(out)),
                own.memory,
                *against,
                _ratio(own, runs[COSTA]) if case == CULTURAL and COSTA in runs else "",
            )


def _release(work: Path) -> Version:
    code, repository = work / COMMIT, Path(__file__).parents[1]
    git = ["git", "-C", repository, "archive", COMMIT, "stability", "data", "models"]
    archive = subprocess.run(git, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(code, filter="data")
    for name in ("data", "models"):  # as installing does
        (code / name).rename(code / "stability" / name)
    release = Version("release", work, code)
    if str(code) not in release.python(_IMPORTS, kernels="0").output:
        raise RuntimeError(f"The installed package was imported in place of {code}.")
    return release


def _source(case: str, work: Path) -> Sequence[object]:
    """The arguments that name a case's answers, which are downloaded before any clock starts."""
    if case in (COSTA, CULTURAL):
        in_own_process(_download, case)
    return _small(work) if case == SMALL else [case]


def _download(name: str) -> None:
    st.load(name)


def _small(work: Path) -> Sequence[object]:
    return in_own_process(_write_small, work / "small.csv")


def _write_small(path: Path) -> Sequence[object]:
    return write_csv(costa_small(), path)


def _time(run: Usage) -> str:
    return seconds(run.wall) + (f", **{run.ending}**" if run.ending else "")


def _ratio(run: Usage, other: Usage) -> str:
    if other.ending == "capped":
        return ""
    return "over " * (run.ending == "capped") + figure(run.wall / other.wall)


def sampling_seconds(out: Path) -> float:
    """Of the report in this folder. The time of scales that share one posterior counts once."""
    verdicts = json.loads((out / "diagnostics.json").read_text()).values()
    return sum({verdict["sampling_seconds"] for verdict in verdicts})
