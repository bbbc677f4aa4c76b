"""Making every call that has no stored reply: first the questions, then the judgements."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from functools import partial

from anyio.from_thread import start_blocking_portal

from stability.collect.calls import Call, Provider
from stability.collect.design.crossed import all_calls, calls_to, judgement_of
from stability.collect.pilot import choose_pilot, run_pilot
from stability.collect.run_state import ModelRun, RunState
from stability.collect.store import Store
from stability.collect.study_file.read import StudyFile

SECONDS_AFTER_CTRL_C = 10

type Due = Callable[[str], Iterator[Call]]  # a model's calls that have no reply, by its name


def ask(file: StudyFile, state: RunState) -> None:
    questions = partial(questions_due, file, state.store)
    if file.judges and any(any(questions(name)) for name in file.settings.models):
        for name, judge in file.judges.items():
            judge.check_ready(name)
    ask_models(file.settings.models, questions, state)
    ask_models(file.judges, partial(judgements_due, file, state.store), state)


def recover(file: StudyFile, store: Store) -> None:
    """Read the stored responses that have not become replies yet. Asks nothing."""
    state = RunState(store, None, lambda state: None)
    for models, due in ((file.settings.models, questions_due), (file.judges, judgements_due)):
        for name, provider in models.items():
            run = ModelRun(name, provider, state)
            for call in due(file, store, name):
                run.recover(call)


def questions_due(file: StudyFile, store: Store, model: str) -> Iterator[Call]:
    return (call for call in calls_to(file, model, store) if call not in store)


def judgements_due(file: StudyFile, store: Store, judge: str) -> Iterator[Call]:
    for call in all_calls(file):
        if call.elicitation.judge == judge and (reply := store.reply_to(call)):
            judgement = judgement_of(file, call, reply)
            if judgement and judgement not in store:
                yield judgement


def ask_models(models: Mapping[str, Provider], due: Due, state: RunState) -> None:
    """Make the calls that are due, to all the models side by side."""
    pilots = {}
    for name, provider in models.items():
        run, before = ModelRun(name, provider, state), state.due
        # This builds every prompt, so a fault in any shows before the first call is paid for.
        pilot = choose_pilot(_count_unsent(due(name), run))
        if state.due > before:
            provider.check_ready(name)
            pilots[run] = pilot
    if not pilots:
        return
    state.watch(state)
    state.memory = asyncio.Lock()  # a lock belongs to one event loop

    async def ask_one(run: ModelRun) -> None:
        async with run.provider.connect(run) as session:
            await run_pilot(pilots[run], session, run)
            await session.finish(lambda: (c for c in due(run.name) if c.key not in run.failed))

    async def ask_all() -> None:
        async with asyncio.TaskGroup() as group:
            for run in pilots:
                group.create_task(ask_one(run))

    # In a thread of its own, since a notebook's thread has an event loop already.
    with start_blocking_portal() as portal:
        asking = portal.start_task_soon(ask_all)
        try:
            asking.result()
        except ExceptionGroup as group:
            raise _first(group) from None
        except KeyboardInterrupt:  # the calls under way are paid for, so they may finish
            state.interrupted = True
            state.watch(state)
            wait([asking], SECONDS_AFTER_CTRL_C)
            raise


def _count_unsent(calls: Iterator[Call], run: ModelRun) -> Iterator[Call]:
    """Add the calls to the number due, and yield those that are not in a batch already."""
    for call in calls:
        run.state.due += len(call.later_ideas)
        if not run.recover(call):
            run.state.due += 1
            if not run.store.is_in_batch(call):
                yield call


def _first(error: Exception) -> Exception:
    """A full disk should be reported as such, not as a group of failed tasks."""
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
