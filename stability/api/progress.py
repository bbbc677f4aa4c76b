"""The progress bars of a fit and of a fresh run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from stability.collect.run_state import RunState, Watch
from stability.sampling.draws import TARGET_ESS, Diagnostics
from stability.sampling.sample import OnProgress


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
    """Yields a function that adds a labelled bar, and returns the callback that moves it."""
    label_column = TextColumn("{task.description}", markup=False)
    columns = label_column, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, "{task.fields[state]}", console=Console(stderr=True), disable=not visible,
        refresh_per_second=4,
    ) as bars:  # fmt: skip

        def add(label: str) -> OnProgress:
            task = bars.add_task(f"Sampling {label}", start=False, total=None, state="")

            def move(made: int, planned: int, verdict: Diagnostics | None) -> None:
                bars.start_task(task)  # its clock leaves out the wait for its turn
                state = f"ESS {verdict.min_ess:.0f} of {TARGET_ESS}" if verdict else ""
                bars.update(task, completed=made, total=planned, state=state)

            return move

        yield add
