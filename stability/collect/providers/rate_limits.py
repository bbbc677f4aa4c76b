"""Many calls to one endpoint: concurrency, rate limits and retries."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any

from pydantic import Field

from stability.collect.adaptation import token_limit_of
from stability.collect.calls import Call, Failure, Reply, Response
from stability.collect.run_state import ModelRun
from stability.collect.study_file.tables import ModelTable, Positive

MOST_TIMEOUTS = 3  # with no reply in between; a server may bill for each

type Send = Callable[[dict[str, Any]], Awaitable[Response | Failure]]


class RateLimits(ModelTable):
    concurrency: Annotated[int, Field(ge=1, le=1000)] = 8
    requests_per_minute: Positive | None = None
    tokens_per_minute: Positive | None = None
    timeout: Positive = 120
    retries: Annotated[int, Field(ge=0, le=100)] = 5
    first_wait: Positive = 1
    longest_wait: Positive = 120


class Dispatcher:
    def __init__(self, run: ModelRun, limits: RateLimits, send: Send) -> None:
        self.run, self.limits, self.send = run, limits, send
        self._queue = asyncio.Lock()
        self._next_start = 0.0
        self._replies = self._timeouts = 0

    async def ask(self, calls: Iterator[Call]) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(self.limits.concurrency):
                workers.create_task(self._work(calls))

    async def _work(self, calls: Iterator[Call]) -> None:
        while self.run.may_ask and (call := next(calls, None)):
            while call:
                call = await self._settle(call)

    async def _settle(self, call: Call) -> Call | None:
        """Make one call, with its retries, and return its conversation's next turn."""
        limits, retries = self.limits, 0
        while await self._take_turn(call):
            sent = self.run.request(call)
            outcome = await self._attempt(call, sent)
            if isinstance(outcome, Reply):
                return self.run.record(call, sent, outcome)
            if outcome.fatal:
                self.run.stop(outcome.message)
            elif outcome.wait and outcome.wait > limits.longest_wait:
                delay = f"It asks for a wait of {outcome.wait:,.0f} s, beyond longest_wait."
                self.run.stop(f"{outcome.message} {delay}")
            elif outcome.retry or not outcome.adapted:
                self._hold_all(outcome.wait or 0)
                if not outcome.retry or retries == limits.retries:
                    return self.run.record(call, sent, outcome)
                if not outcome.wait:
                    await self._back_off(retries)
                retries += 1
        return None

    async def _attempt(self, call: Call, sent: dict[str, Any]) -> Reply | Failure:
        replies_before = self._replies
        try:
            async with asyncio.timeout(self.limits.timeout):
                response = await self.send(sent)
        except TimeoutError:
            message = f"No response in {self.limits.timeout:g} s. Raise timeout."
            self._timeouts += self._replies == replies_before
            return Failure(message, retry=True, fatal=self._timeouts >= MOST_TIMEOUTS)
        if isinstance(response, Failure):
            return response
        if response.status < 300:
            self._replies, self._timeouts = self._replies + 1, 0
        return self.run.receive(call, sent, response)

    async def _back_off(self, retries: int) -> None:
        longest = min(self.limits.first_wait * 2**retries, self.limits.longest_wait)
        end = time.monotonic() + longest * random.uniform(0.75, 1)
        await self.run.sleep_until(lambda: end)

    async def _take_turn(self, call: Call) -> bool:
        """Wait until the call may start; False if it never may. Starts are evenly spaced."""
        async with self._queue:
            await self.run.sleep_until(lambda: self._next_start)
            if self.limits.requests_per_minute:
                self._hold_all(60 / self.limits.requests_per_minute)
            if self.limits.tokens_per_minute:
                tokens = call.prompt_tokens + token_limit_of(self.run.request(call))
                self._hold_all(60 * tokens / self.limits.tokens_per_minute)
            return self.run.spend()

    def _hold_all(self, seconds: float) -> None:
        self._next_start = max(self._next_start, time.monotonic() + seconds)
