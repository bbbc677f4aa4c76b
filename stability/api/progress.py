"""The progress bars of a fit and of a fresh run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    Task,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from stability.collect.run_state import RunState, Watch
from stability.sampling.draws import TARGET_ESS, Diagnostics
from stability.sampling.sample import OnProgress

LOG_EVERY = 15  # seconds


@contextmanager
def asking_bar(*, visible: bool) -> Iterator[Watch]:
    columns = (
        "Asking",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        "{task.description}",
    )
    with Progress(
        *columns, console=Console(stderr=True), disable=not visible, refresh_per_second=2
    ) as bar:
        task = bar.add_task("", total=None, visible=False)

        def watch(state: RunState) -> None:
            replies = state.statuses.total()
            rate = f"{state.statuses['valid'] / replies:.0%} parsed" if replies else ""
            if waiting := state.in_batches.total():
                rate += f"; {waiting:,} in batches"
            if state.interrupted:
                rate = "Finishing the calls under way. Ctrl-C again stops at once."
            bar.update(
                task, completed=state.settled, total=state.due, description=rate, visible=True
            )

        yield watch


@contextmanager
def sampling_bars(*, visible: bool) -> Iterator[Callable[[str], OnProgress]]:
    """Yields a function that adds a labelled bar, and returns the callback that moves it.

    A log file cannot show bars, so it gets a line now and then.
    """
    label_column, console = TextColumn("{task.description}", markup=False), Console(stderr=True)
    columns = label_column, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    logged, next_line = not (console.is_terminal or console.is_jupyter), monotonic() + LOG_EVERY
    with Progress(
        *columns, "{task.fields[state]}", console=console, disable=not visible,
        refresh_per_second=4, speed_estimate_period=120,
    ) as bars:  # fmt: skip

        def add(label: str) -> OnProgress:
            task = bars.add_task(f"Sampling {label}", start=False, total=None, state="")

            def move(made: int, planned: int, verdict: Diagnostics | None) -> None:
                nonlocal next_line
                bars.start_task(task)  # its clock leaves out the wait for its turn
                state = _state(bars.tasks[task], planned - made, verdict)
                bars.update(task, completed=made, total=max(made, planned), state=state)
                if visible and logged and monotonic() >= next_line:
                    next_line = monotonic() + LOG_EVERY
                    waiting = sum(not own.started for own in bars.tasks)
                    parts = (
                        f"{made:,} of about {planned:,} draws",
                        state,
                        waiting and f"{waiting} more to fit",
                    )
                    console.out(f"Sampling {label}: {'; '.join(map(str, filter(None, parts)))}")

            return move

        yield add


def _state(task: Task, draws_left: int, verdict: Diagnostics | None) -> str:
    parts = [f"ESS {verdict.min_ess:.0f} of {TARGET_ESS}"] if verdict else []
    if task.speed and draws_left > 0:
        seconds = draws_left / task.speed
        left = f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s"
        parts.append(f"about {left} left")
    return "; ".join(parts)
