"""The state of one run: what it has sent and stored, and which models it has given up on."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from stability.collect.calls import Call, Failure, Reply
from stability.collect.interpret import interpret
from stability.collect.store import Store

MOST_FAILURES_IN_A_ROW = 10

type Watch = Callable[["RunState"], None]


@dataclass
class RunState:
    """Providers ask it before each request, and report each outcome to it."""

    store: Store
    max_calls: int | None
    watch: Watch
    due: int = 0
    sent: int = 0  # with retries
    settled: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    stopped: dict[str, str] = field(default_factory=dict)  # model -> why
    memory: asyncio.Lock = field(default_factory=asyncio.Lock)  # held by a loaded local model
    _streaks: Counter[str] = field(default_factory=Counter)

    @property
    def capped(self) -> bool:
        return self.max_calls is not None and self.sent >= self.max_calls

    def may_ask(self, name: str) -> bool:
        return not self.capped and name not in self.stopped

    def spend(self, name: str) -> bool:
        """Count one call to the model, if it may still be made."""
        allowed = self.may_ask(name)
        self.sent += allowed
        return allowed

    def record(self, name: str, call: Call, outcome: Reply | Failure) -> None:
        if isinstance(outcome, Reply):
            self.store.add(call, outcome)
            self._streaks[name] = 0
            if call.elicitation.kind != "open":
                self.statuses[interpret(call, outcome).status] += 1
        else:
            # Calls that failed in an earlier run must not bar the way to those behind them.
            self._streaks[name] += self.store.failure_of(call) is None
            self.store.add(call, outcome)
            if self._streaks[name] >= MOST_FAILURES_IN_A_ROW:
                reason = f"{MOST_FAILURES_IN_A_ROW} calls in a row failed. {outcome.message}"
                self.stopped.setdefault(name, reason)
        self.settled += 1
        self.watch(self)
