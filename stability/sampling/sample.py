"""Sampling until the draws are good enough. Decisions count draws, so a seed fixes the fit."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stability._threads import threads
from stability.density.density import Density
from stability.density.grid import Grid
from stability.errors import InputError
from stability.sampling import compile_ahead
from stability.sampling.chains import CHAINS, Chains
from stability.sampling.checkpoints import Checkpointed, keeping_checkpoints
from stability.sampling.draws import TARGET_ESS, Diagnostics, Posterior, diagnose
from stability.sampling.hamiltonian import Tuning, compile_for
from stability.sampling.recording import Recording
from stability.sampling.step_policy import USUAL_DRAWS, StepPolicy, draws_needed
from stability.sampling.tuning import roughly_centred
from stability.sampling.warmup import find_bulk, tune, warmup_draws
from stability.sampling.workers import Workers, open_workers
from stability.spec.bound_model import BoundModel

BUDGET = 5000  # draws per chain

_SMALLEST_BUDGET, _FIRST_ROUND = 10, 100

# Called with the draws made so far over all chains, those now expected, and the latest verdict.
type OnProgress = Callable[[int, int, Diagnostics | None], None]
type Job = tuple[Sequence[BoundModel], OnProgress]  # the scales that one posterior serves


def check_settings(seed: int, budget: int) -> None:
    if budget < _SMALLEST_BUDGET or seed < 0:
        raise InputError(f"Give a budget of at least {_SMALLEST_BUDGET}, and a seed of 0 or more.")


def sample_all(
    jobs: Sequence[Job],
    *,
    seed: int,
    budget: int,
    scheduler: str | None,
) -> list[list[Posterior]]:
    """Sample each job's posterior, several side by side if there are more cores than chains.

    Cores that are still spare share the cells of a large study.
    """
    began = time.monotonic()
    with open_workers(scheduler) as workers, keeping_checkpoints() as in_use:
        at_once = max(1, min(len(jobs), math.ceil(workers.slots / CHAINS)))
        if scheduler is None:
            workers.threads_per_task = math.ceil(workers.slots / (CHAINS * at_once))
        saving = [Checkpointed(workers, scales[0], seed, budget, since=began) for scales, _ in jobs]
        in_use += saving
        with threads(at_once) as drivers:
            return list(drivers.map(partial(_sample, seed=seed, budget=budget), jobs, saving))


def _sample(job: Job, workers: Workers, seed: int, budget: int) -> list[Posterior]:
    """Warm up, then sample until converged or `budget` is spent."""
    (scales, progress), rng = job, np.random.default_rng(seed)
    model = scales[0]
    compile_ahead.begin(model.family)
    density, grid = roughly_centred(Density.of(model)), Grid(model, rng)
    compile_for(density)  # before the clock starts
    meter = _Meter(progress)
    chains = Chains(density, workers, rng, meter.add)
    steps, tuning = StepPolicy.of(model, density.size), None
    while True:
        if tuning is None or tuning.length != steps.length:
            meter.plan(warmup_draws(steps) + min(USUAL_DRAWS, budget))
            tuning = tune(chains, tuning or find_bulk(chains, steps), steps)
        recording = Recording(chains, grid)
        shortened = replace(tuning, step_size=steps.step_factor * tuning.step_size)
        run = partial(_extend, recording, shortened, meter, budget)
        verdict = until_converged(run, _FIRST_ROUND, budget, steps.must_change)
        # A budget too small to judge by is not spent twice.
        tried, steps = steps, steps.after(verdict) if budget > _FIRST_ROUND else steps
        if steps == tried:
            meter.plan(0)
            trees = recording.trees(verdict)
            return [Posterior(own, trees[own.scale_number]) for own in scales]


@dataclass
class _Meter:
    """Counts draws for the progress bar."""

    show: OnProgress
    made: int = 0
    planned: int = 0
    verdict: Diagnostics | None = None

    def __post_init__(self) -> None:
        self.began = time.perf_counter()

    def plan(self, per_chain: int) -> None:
        self.planned = self.made + CHAINS * per_chain
        self.add(0)

    def add(self, draws: int) -> None:
        self.made += draws
        self.show(self.made, self.planned, self.verdict)


def until_converged(
    run: Callable[[int], Diagnostics],
    first: int,
    budget: int,
    give_up: Callable[[Diagnostics], bool] = lambda verdict: False,
) -> Diagnostics:
    """Call `run` with growing numbers of draws per chain, until it converges or spends `budget`."""
    draws = min(first, budget)
    while True:
        verdict = run(draws)
        if verdict.converged or draws == budget or give_up(verdict):
            return verdict
        growth = np.clip(1.1 * TARGET_ESS / verdict.min_ess, 1.25, 2.5)
        draws = min(budget, math.ceil(draws * np.nan_to_num(growth, nan=2)))


def _extend(
    recording: Recording, tuning: Tuning, meter: _Meter, budget: int, draws: int
) -> Diagnostics:
    expected = draws_needed(meter.verdict) if recording.draws and meter.verdict else USUAL_DRAWS
    meter.plan(max(draws, int(np.fmin(expected, budget))) - recording.draws)
    recording.extend_to(draws, tuning)
    divergences = int(recording.statistics()["diverging"].sum())
    summaries = recording.summaries()
    shares = np.concatenate([own["share"] for own in summaries], axis=-1)
    judged = summaries[0].drop_dims("term").assign(share=(["chain", "draw", "term"], shares))
    meter.verdict = diagnose(judged, divergences, time.perf_counter() - meter.began)
    meter.add(0)
    return meter.verdict
