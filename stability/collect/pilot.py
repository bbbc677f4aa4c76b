"""A run's first few calls to a model, which show whether the rest are worth paying for.

They are ordinary calls of the study, and their replies count like any others.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from random import Random

from stability.collect.adaptation import ran_out_thinking
from stability.collect.calls import Call, Reply, Session
from stability.collect.interpret import readings_of
from stability.collect.run_state import ModelRun
from stability.errors import listing
from stability.parsing.reply import parse_reply

CALLS_PER_ELICITATION = 8
_MOST_EMPTY_REPLIES, _MOST_FAILURES = 3, 2


def choose_pilot(calls: Iterable[Call]) -> list[Call]:
    """A random few of each elicitation's calls, from different cells if possible, in order."""
    chance = Random(0)
    chosen: defaultdict[str, list[tuple[int, float, int, Call]]] = defaultdict(list)
    for position, call in enumerate(calls):
        heap = chosen[call.cell.elicitation]
        push = heapq.heappush if len(heap) < CALLS_PER_ELICITATION else heapq.heappushpop
        push(heap, (-call.repeat, chance.random(), position, call))
    in_order = sorted(entry[2:] for heap in chosen.values() for entry in heap)
    return [replace(call, next_turn=None) for _, call in in_order]


async def run_pilot(calls: list[Call], session: Session, run: ModelRun) -> None:
    """Ask one call at a time until the requests suit the model, and then check the parse rate."""
    remaining, empty, failed = iter(calls), 0, 0
    for call in remaining:
        await session.ask(iter([call]))
        if (reply := run.store.reply_to(call)) is None:
            failed += 1
        elif ran_out_thinking(reply) and not any(_understood(call, reply)):
            empty += 1
        else:
            break
        if empty == _MOST_EMPTY_REPLIES and run.provider.least_parse_rate:
            run.stop(
                f"Its first {empty} replies hit the token limit while it was still thinking. "
                "Raise its max_tokens, or lower its reasoning effort under parameters."
            )
        if failed == _MOST_FAILURES or not run.may_ask:
            break
    await session.ask(remaining)
    _check_parse_rates(calls, run)


def _check_parse_rates(calls: list[Call], run: ModelRun) -> None:
    results: defaultdict[str, list[tuple[bool, Reply]]] = defaultdict(list)
    for call in calls:
        if call.elicitation.kind != "open" and (reply := run.store.reply_to(call)):
            results[call.cell.elicitation] += [(ok, reply) for ok in _understood(call, reply)]
    for name, own in results.items():
        unread = [reply for understood, reply in own if not understood]
        read = len(own) - len(unread)
        if len(own) >= CALLS_PER_ELICITATION and read / len(own) < run.provider.least_parse_rate:
            run.stop(
                f"Only {read} of its first {len(own)} answers under {name!r} could be read. One "
                f"reply was {listing([unread[0].text])}, with the finish reason "
                f"{unread[0].finish_reason!r}. Reword the request, raise max_tokens if replies "
                "are cut off, or set least_parse_rate = 0 for this model to go on regardless."
            )


def _understood(call: Call, reply: Reply) -> list[bool]:
    """For each item of the call. A refusal is a finding, and so is a judge's "no answer"."""
    if call.judges:
        return [parse_reply(reply.text, call.prompt.shown).answer is not None]
    return [reading.status in ("valid", "refusal") for reading in readings_of(call, reply)]
