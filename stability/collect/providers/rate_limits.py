"""Many calls to one endpoint: concurrency, rate limits and retries."""

import asyncio
import random
import time
from collections.abc import Iterator

from stability.collect.calls import Call, Reply
from stability.collect.providers.openai_api import Send, connect
from stability.collect.run_state import Ledger
from stability.collect.study_file.schema import Endpoint


async def ask_endpoint(
    name: str, endpoint: Endpoint, calls: Iterator[Call], ledger: Ledger
) -> None:
    async with connect(name, endpoint) as send:
        dispatcher = _Dispatcher(name, endpoint, send, ledger)
        async with asyncio.TaskGroup() as workers:
            for _ in range(endpoint.concurrency):
                workers.create_task(dispatcher.work(calls))


class _Dispatcher:
    def __init__(self, name: str, endpoint: Endpoint, send: Send, ledger: Ledger) -> None:
        self.name, self.endpoint, self.send, self.ledger = name, endpoint, send, ledger
        self.queue = asyncio.Lock()
        self.next_start = 0.0

    async def work(self, calls: Iterator[Call]) -> None:
        for call in calls:
            if not self.ledger.may_ask(self.name):
                return
            await self._settle(call)

    async def _settle(self, call: Call) -> None:
        endpoint = self.endpoint
        for attempt in range(endpoint.retries + 1):
            if not await self._turn(call):
                return
            outcome = await self.send(call.request)
            if isinstance(outcome, Reply):
                break
            if outcome.fatal or (outcome.wait or 0) > endpoint.longest_wait:
                delay = f" It asks for a wait of {outcome.wait or 0:,.0f} s, beyond longest_wait."
                reason = outcome.message + ("" if outcome.fatal else delay)
                self.ledger.stopped.setdefault(self.name, reason)
                return
            if outcome.wait:
                self._hold_all(outcome.wait)
            if not outcome.retry or attempt == endpoint.retries:
                break
            if not outcome.wait:
                longest = min(endpoint.first_wait * 2**attempt, endpoint.longest_wait)
                await asyncio.sleep(longest * random.uniform(0.75, 1))
        self.ledger.record(self.name, call, outcome)

    async def _turn(self, call: Call) -> bool:
        """Wait until the call may start; False if it never may. Starts are evenly spaced."""
        async with self.queue:
            while (
                self.ledger.may_ask(self.name) and (wait := self.next_start - time.monotonic()) > 0
            ):
                await asyncio.sleep(min(wait, 1))
            for cost, per_minute in (
                (1, self.endpoint.requests_per_minute),
                (call.prompt_tokens + call.reply_tokens, self.endpoint.tokens_per_minute),
            ):
                if per_minute:
                    self._hold_all(60 * cost / per_minute)
            return self.ledger.spend(self.name)

    def _hold_all(self, seconds: float) -> None:
        self.next_start = max(self.next_start, time.monotonic() + seconds)
