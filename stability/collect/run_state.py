"""The state of one run: what it has sent and stored, and which models it has stopped asking."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

from stability.collect.adaptation import Adaptation
from stability.collect.calls import Call, Failure, Provider, Reply, Response
from stability.collect.interpret import readings_of
from stability.collect.store import Store

MOST_FAILURES_IN_A_ROW = 10

type Watch = Callable[["RunState"], None]


@dataclass
class RunState:
    store: Store
    max_calls: int | None
    watch: Watch
    wait: bool = True  # for batches to end
    due: int = 0
    sent: int = 0  # with retries
    settled: int = 0
    in_batches: Counter[str] = field(default_factory=Counter)  # by model
    interrupted: bool = False
    statuses: Counter[str] = field(default_factory=Counter)
    stopped: dict[str, str] = field(default_factory=dict)  # model -> why
    memory: asyncio.Lock = field(default_factory=asyncio.Lock)  # held by a loaded local model

    @property
    def capped(self) -> bool:
        return self.max_calls is not None and self.sent >= self.max_calls


class ModelRun:
    """One model's part of a run. Its provider asks it before each request, and reports to it."""

    def __init__(self, name: str, provider: Provider, state: RunState) -> None:
        self.name, self.provider, self.state, self.store = name, provider, state, state.store
        self._adaptation: Adaptation | None = None
        self._failures_in_a_row = 0
        self.failed: set[str] = set()  # the keys of calls that wait for the next run

    @property
    def may_ask(self) -> bool:
        return not (self.state.capped or self.state.interrupted or self.name in self.state.stopped)

    def spend(self) -> bool:
        """Count one request, if it may still be made."""
        allowed = self.may_ask
        self.state.sent += allowed
        return allowed

    def stop(self, reason: str) -> None:
        self.state.stopped.setdefault(self.name, reason)

    async def sleep_until(self, end: Callable[[], float], *, to_ask: bool = True) -> None:
        """Sleep until a monotonic time, or until there is nothing left to wait for."""
        while (self.may_ask if to_ask else not self.state.interrupted) and (
            left := end() - time.monotonic()
        ) > 0:
            await asyncio.sleep(min(left, 0.2))

    def request(self, call: Call) -> dict[str, Any]:
        return self._adaptation_for(call).request(call)

    def receive(self, call: Call, sent: dict[str, Any], response: Response) -> Reply | Failure:
        """Store a response that may have been billed, and only then read it."""
        if response.status < 300:
            self.store.add_response(call.key, sent, response)
        return self.review(call, sent, self.provider.read(response))

    def review(self, call: Call, sent: dict[str, Any], outcome: Reply | Failure) -> Reply | Failure:
        adaptation = self._adaptation_for(call)
        before = dict(vars(adaptation))
        outcome = adaptation.review(call, sent, outcome)
        if vars(adaptation) != before:
            self.store.set_adaptation(self.name, call, asdict(adaptation))
        return outcome

    def recover(self, call: Call) -> bool:
        """Record the reply in a stored response that no earlier run got to read, if any."""
        for sent, response in self.store.responses_to(call):
            if isinstance(outcome := self.provider.read(response), Reply):
                outcome = self.review(call, sent, outcome)
            if isinstance(outcome, Reply):
                self.store.add_reply(call, sent, outcome)
                return True
        return False

    def record(self, call: Call, sent: dict[str, Any], outcome: Reply | Failure) -> Call | None:
        """Settle a call. Returns the next turn, if the call is part of a conversation."""
        following = None
        if isinstance(outcome, Reply):
            self.store.add_reply(call, sent, outcome)
            self._failures_in_a_row = 0
            if call.elicitation.kind != "open":
                self.state.statuses.update(r.status for r in readings_of(call, outcome))
            following = call.next_turn and call.next_turn(outcome)
        else:
            # Calls that failed in an earlier run must not bar the way to those behind them.
            self._failures_in_a_row += self.store.failure_of(call) is None
            self.store.add_failure(call, outcome)
            self.failed.add(call.key)
            if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
                self.stop(f"{MOST_FAILURES_IN_A_ROW} calls in a row failed. {outcome.message}")
        self.state.settled += 1
        self.state.watch(self.state)
        return following

    def _adaptation_for(self, call: Call) -> Adaptation:
        if self._adaptation is None:
            self._adaptation = Adaptation(**self.store.adaptation(self.name, call))
        return self._adaptation
