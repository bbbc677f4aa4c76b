"""Making every call that has no stored reply: first the questions, then the judgements."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from anyio.from_thread import start_blocking_portal

from stability.collect.calls import Call, all_calls, calls_to, judgement_of
from stability.collect.providers.openai_api import key_of
from stability.collect.providers.rate_limits import ask_endpoint
from stability.collect.run_state import Ledger
from stability.collect.store import Store
from stability.collect.study_file.read import Plan
from stability.collect.study_file.schema import Endpoint, Local, Model
from stability.errors import import_extra

type Due = Callable[[str], Iterator[Call]]


def ask(plan: Plan, ledger: Ledger) -> None:
    questions = partial(questions_due, plan, ledger.store)
    judgements = partial(judgements_due, plan, ledger.store)
    models = _with_work(plan.settings.models, questions, ledger)
    judges = plan.judges if models else {}
    _check_ready(models | judges)
    _ask_each(plan, models, questions, ledger)
    judges = _with_work(plan.judges, judgements, ledger)
    _check_ready(judges)
    _ask_each(plan, judges, judgements, ledger)


def questions_due(plan: Plan, store: Store, model: str) -> Iterator[Call]:
    return (call for call in calls_to(plan, model) if call not in store)


def judgements_due(plan: Plan, store: Store, judge: str) -> Iterator[Call]:
    for call in all_calls(plan):
        if call.elicitation.judge == judge and (reply := store.reply_to(call)):
            judgement = judgement_of(plan, call, reply)
            if judgement and judgement not in store:
                yield judgement


def _with_work(models: Mapping[str, Model], due: Due, ledger: Ledger) -> dict[str, Model]:
    """Counting builds every prompt, so a fault in any shows before the first call is paid for."""
    counts = {name: sum(1 for _ in due(name)) for name in models}
    ledger.due += sum(counts.values())
    return {name: model for name, model in models.items() if counts[name]}


def _check_ready(models: Mapping[str, Model]) -> None:
    for name, model in models.items():
        if isinstance(model, Endpoint):
            key_of(name, model)
        else:
            import_extra(
                "stability.collect.providers.huggingface", "local", f"The local model {name!r}"
            )


def _ask_each(plan: Plan, models: Mapping[str, Model], due: Due, ledger: Ledger) -> None:
    """Endpoints are asked side by side. Local models take turns, since they share the memory."""
    endpoints = {name: model for name, model in models.items() if isinstance(model, Endpoint)}
    if models:
        ledger.watch(ledger)

    async def ask_endpoints() -> None:
        async with asyncio.TaskGroup() as group:
            for name, endpoint in endpoints.items():
                group.create_task(ask_endpoint(name, endpoint, due(name), ledger))

    if endpoints:
        try:
            # In a thread of its own, since a notebook's thread has an event loop already.
            with start_blocking_portal() as portal:
                portal.call(ask_endpoints)
        except ExceptionGroup as group:
            raise _first(group) from None
    for name, model in models.items():
        if isinstance(model, Local) and ledger.may_ask(name):
            from stability.collect.providers.huggingface import ask_local

            ask_local(name, model, plan.source_of(model), due(name), ledger)


def _first(error: Exception) -> Exception:
    """A full disk should be reported as such, not as a group of failed tasks."""
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
