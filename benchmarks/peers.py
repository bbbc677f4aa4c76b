"""Effective samples per second, beside PyMC, NumPyro and Bambi on the same counts."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from statistics import median

import numpy as np

import stability as st
from benchmarks.designs import DESIGNS, PEERS, Design, load_kernels
from benchmarks.markdown import figure, header, heading, row, seconds
from benchmarks.processes import CORES
from benchmarks.runs import Run
from benchmarks.samplers.problem import SPEC
from benchmarks.workers import Worker

OURS = "llm-stability"
BAD_RHAT = 1.05
_CONTENDING = 0.5  # of the fastest peer's rate; a slower peer runs with the first seed alone


@dataclass(frozen=True)
class Result:
    """One sampler on one design, with a run for each seed. One that failed has no runs."""

    sampler: str
    runs: list[Run]
    compile_seconds: float = 0.0

    @property
    def rate(self) -> float:
        return median(run.rate for run in self.runs) if self.runs else 0.0

    @property
    def bounded(self) -> bool:
        return any(run.bounded for run in self.runs)


def main(
    designs: Sequence[str], peers: Sequence[str], caps: Mapping[str, float], seeds: int
) -> dict[str, dict[str, Result]]:
    """`caps` are by design, and replace the design's own for every peer."""
    heading("Against the peers")
    header("Design", "Sampler", "Seed", "Compiling", "Sampling", "ESS", "ESS/s", "R-hat", "Notes")
    load_kernels()
    results, described = {}, {}
    for name in designs:
        design = DESIGNS[name]
        study = design.study()
        limits = {
            p: caps.get(name, c) for p, c in zip(PEERS, design.caps, strict=True) if p in peers
        }
        measured = [_ours(name, study, design, seeds), *_peers(name, study, design, limits, seeds)]
        results[name] = {result.sampler: result for result in measured}
        described[name] = _described(study, design)
    header(
        "Design",
        "Levels",
        "Cells",
        "Options",
        "Repeats",
        "Model",
        "Our ESS/s",
        "Fastest peer",
        "Its ESS/s",
        "Ratio",
        "Ratio, its warm-up left out",
    )
    for name, (ours, *others) in ((name, own.values()) for name, own in results.items()):
        row(name, *described[name], figure(ours.rate), *_against_fastest(ours, others))
    return results


def _ours(name: str, study: st.Study, design: Design, seeds: int) -> Result:
    runs = []
    for seed in range(1, seeds + 1):
        fit = st.fit(study, SPEC, scale=design.scale, seed=seed, progress=False)
        posterior, verdict = fit.idata[design.scale]["posterior"], fit.diagnostics[design.scale]
        kept = [posterior[v] for v in ("sd", "concentration", "within_scale") if v in posterior]
        runs.append(Run(np.dstack(kept), verdict.sampling_seconds))
        note = "" if verdict.converged else "not converged"
        row(name, OURS, seed, "cached", *_cells(runs[-1], note))
    return Result(OURS, runs)


def _peers(
    name: str, study: st.Study, design: Design, caps: Mapping[str, float], seeds: int
) -> list[Result]:
    """All compile first, one to a core, so that each then samples on an idle machine."""
    libraries = {peer: peer.partition("-")[0] for peer in caps}
    with ExitStack() as stack:
        workers = {
            library: stack.enter_context(closing(Worker(library)))
            for library in dict.fromkeys(libraries.values())
        }
        with ThreadPoolExecutor(CORES) as pool:
            list(
                pool.map(lambda w: w.compile(study, design.scale, design.warmup), workers.values())
            )
        results: dict[str, Result] = {}
        for peer in caps:
            label = f"numpyro-{_better_form(results)}" if peer == "numpyro" else peer
            results[peer] = Result(label, [], workers[libraries[peer]].compile_seconds)
            _add_run(name, results[peer], workers[libraries[peer]], caps[peer], 1)
        fastest = max((result.rate for result in results.values()), default=0)
        for peer in [peer for peer in caps if results[peer].rate >= _CONTENDING * fastest]:
            for seed in range(2, seeds + 1):
                _add_run(name, results[peer], workers[libraries[peer]], caps[peer], seed)
    return list(results.values())


def _better_form(results: Mapping[str, Result]) -> str:
    """The form that served PyMC better, by its ESS or else by how far it came."""

    def pace(form: str) -> tuple[float, float]:
        result = results.get(f"pymc-{form}", Result("", []))
        return result.rate, sum(run.iterations / run.seconds for run in result.runs)

    return max(("non-centred", "centred"), key=pace)


def _add_run(name: str, result: Result, worker: Worker, cap: float, seed: int) -> None:
    if run := worker.sample(result.sampler.partition("-")[2] == "centred", cap, seed):
        result.runs.append(run)
        row(name, result.sampler, seed, seconds(worker.compile_seconds), *_cells(run, worker.note))
    else:
        row(name, result.sampler, seed, *[""] * 5, worker.failure)


def _cells(run: Run, note: str) -> list[str]:
    notes = [note, "capped" if run.capped else "", "**bad R-hat**" if run.rhat > BAD_RHAT else ""]
    if run.bounded:
        made = f"only {run.made} draws" if run.made else "no draws"
        notes.append(f"{made} in {run.seconds:.0f} s, at iteration {run.iterations}")
    bound = "≤ " if run.bounded else ""
    figures = [bound + figure(value) if run.ess else "" for value in (run.ess, run.rate)]
    rhat = "" if np.isnan(run.rhat) else f"{run.rhat:.2f}"
    return [seconds(run.seconds), *figures, rhat, "; ".join(filter(None, notes))]


def _against_fastest(ours: Result, others: Sequence[Result]) -> list[str]:
    if not (drawing := [other for other in others if other.rate]):
        return ["none made a draw", "", "", ""]
    fastest = max(drawing, key=lambda other: other.rate)
    at_most, at_least = ("≤ ", "≥ ") if fastest.bounded else ("", "")
    steady = [
        median(run.rate_after_warmup for run in other.runs)
        for other in drawing
        if not other.bounded
    ]
    return [
        fastest.sampler + (", bad R-hat" if any(r.rhat > BAD_RHAT for r in fastest.runs) else ""),
        at_most + figure(fastest.rate),
        at_least + figure(ours.rate / fastest.rate),
        figure(ours.rate / max(steady)) if steady else "",
    ]


def _described(study: st.Study, design: Design) -> list[object]:
    cells = study.blocks[0]
    repeats = dict.fromkeys(f"{n:,}" for n in (cells.sizes.min(), cells.sizes.max()))
    return [
        " × ".join(str(cells.levels[facet].nunique()) for facet in study.facets),
        f"{len(cells):,}",
        len(cells.options),
        " to ".join(repeats),
        "ordinal" if design.scale == "score" else "multinomial",
    ]
