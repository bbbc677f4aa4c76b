"""Making every call that has no stored reply: first the questions, then the judgements."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from anyio.from_thread import start_blocking_portal

from stability.collect.calls import Call, Provider
from stability.collect.design import all_calls, calls_to, judgement_of
from stability.collect.run_state import RunState
from stability.collect.store import Store
from stability.collect.study_file.read import StudyFile

type Due = Callable[[str], Iterator[Call]]  # a model's calls that have no reply, by its name


def ask(file: StudyFile, state: RunState) -> None:
    questions = partial(questions_due, file, state.store)
    if any(any(questions(name)) for name in file.settings.models):
        for name, judge in file.judges.items():
            judge.check_ready(name)
    ask_models(file.settings.models, questions, state)
    ask_models(file.judges, partial(judgements_due, file, state.store), state)


def questions_due(file: StudyFile, store: Store, model: str) -> Iterator[Call]:
    return (call for call in calls_to(file, model) if call not in store)


def judgements_due(file: StudyFile, store: Store, judge: str) -> Iterator[Call]:
    for call in all_calls(file):
        if call.elicitation.judge == judge and (reply := store.reply_to(call)):
            judgement = judgement_of(file, call, reply)
            if judgement and judgement not in store:
                yield judgement


def ask_models(models: Mapping[str, Provider], due: Due, state: RunState) -> None:
    """Make the calls that are due, to all the models side by side."""
    # Counting builds every prompt, so a fault in any shows before the first call is paid for.
    counts = {name: count for name in models if (count := sum(1 for _ in due(name)))}
    if not counts:
        return
    for name in counts:
        models[name].check_ready(name)
    state.due += sum(counts.values())
    state.watch(state)

    async def ask_all() -> None:
        async with asyncio.TaskGroup() as group:
            for name in counts:
                group.create_task(models[name].ask(name, due(name), state))

    try:
        # In a thread of its own, since a notebook's thread has an event loop already.
        with start_blocking_portal() as portal:
            portal.call(ask_all)
    except ExceptionGroup as group:
        raise _first(group) from None


def _first(error: Exception) -> Exception:
    """A full disk should be reported as such, not as a group of failed tasks."""
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
