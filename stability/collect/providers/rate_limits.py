"""Many calls to one endpoint: concurrency, rate limits and retries."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any

from pydantic import Field

from stability.collect.calls import Call, Failure, Reply
from stability.collect.run_state import RunState
from stability.collect.study_file.tables import ModelTable, Positive

type Send = Callable[[dict[str, Any]], Awaitable[Reply | Failure]]


class RateLimits(ModelTable):
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 8
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    timeout: Positive = 120
    retries: Annotated[int, Field(ge=0, le=100)] = 5
    first_wait: Positive = 1
    longest_wait: Positive = 120


class Dispatcher:
    def __init__(self, name: str, limits: RateLimits, send: Send, state: RunState) -> None:
        self.name, self.limits, self.send, self.state = name, limits, send, state
        self.queue = asyncio.Lock()
        self.next_start = 0.0

    async def ask(self, calls: Iterator[Call]) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(self.limits.concurrency):
                workers.create_task(self._work(calls))

    async def _work(self, calls: Iterator[Call]) -> None:
        for call in calls:
            if not self.state.may_ask(self.name):
                return
            await self._settle(call)

    async def _settle(self, call: Call) -> None:
        limits = self.limits
        for attempt in range(limits.retries + 1):
            if not await self._turn(call):
                return
            outcome = await self.send(call.request)
            if isinstance(outcome, Reply):
                break
            if outcome.fatal or (outcome.wait or 0) > limits.longest_wait:
                delay = f" It asks for a wait of {outcome.wait or 0:,.0f} s, beyond longest_wait."
                reason = outcome.message + ("" if outcome.fatal else delay)
                self.state.stopped.setdefault(self.name, reason)
                return
            if outcome.wait:
                self._hold_all(outcome.wait)
            if not outcome.retry or attempt == limits.retries:
                break
            if not outcome.wait:
                longest = min(limits.first_wait * 2**attempt, limits.longest_wait)
                await asyncio.sleep(longest * random.uniform(0.75, 1))
        self.state.record(self.name, call, outcome)

    async def _turn(self, call: Call) -> bool:
        """Wait until the call may start; False if it never may. Starts are evenly spaced."""
        async with self.queue:
            while (
                self.state.may_ask(self.name) and (wait := self.next_start - time.monotonic()) > 0
            ):
                await asyncio.sleep(min(wait, 1))
            for cost, per_minute in (
                (1, self.limits.requests_per_minute),
                (call.prompt_tokens + call.reply_tokens, self.limits.tokens_per_minute),
            ):
                if per_minute:
                    self._hold_all(60 * cost / per_minute)
            return self.state.spend(self.name)

    def _hold_all(self, seconds: float) -> None:
        self.next_start = max(self.next_start, time.monotonic() + seconds)
