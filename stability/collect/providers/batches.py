"""Asking through a provider's batch interface: submit, poll and resume.

A batch is written to the store before it is submitted. If a run dies between the two, the next
finds the batch at the provider, and does not pay for it again.
"""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from stability.collect.calls import Call, Failure, Response
from stability.collect.run_state import ModelRun
from stability.collect.store import Batch

_MOST_BYTES = 100_000_000  # OpenAI takes 200 MB in a batch, and Anthropic 256 MB
_SECONDS_KEPT = 30 * 24 * 3600  # neither provider keeps results for longer


class Ended(NamedTuple):
    responses: dict[str, Response]  # by the call's key
    problem: str = ""  # why the batch as a whole failed


class BatchInterface(Protocol):
    async def submit(self, batch: Batch, requests: dict[str, dict[str, Any]]) -> str:
        """Submit the requests, each under its call's key, and return the provider's id."""

    async def find(self, batch: Batch, known: set[str]) -> str | None:
        """The provider's id for a batch whose submission was never confirmed, if it arrived.

        `known` has the ids of the store's other batches.
        """

    async def results(self, batch_id: str) -> Ended | None:
        """None while the batch is under way."""


class Batcher:
    def __init__(self, run: ModelRun, interface: BatchInterface, poll_interval: float) -> None:
        self.run, self.store, self.interface = run, run.store, interface
        self.poll_interval = poll_interval

    async def submit(self, calls: Iterator[Call], most: int) -> None:
        """Submit the calls that are in no batch yet, at most `most` to a batch."""
        requests: dict[str, dict[str, Any]] = {}
        size = 0
        for call in calls:
            if self.store.is_in_batch(call):
                continue
            if not self.run.spend():
                break
            requests[call.key] = self.run.request(call)
            size += len(json.dumps(requests[call.key]))
            if len(requests) == most or size > _MOST_BYTES:
                await self._submit(requests)
                requests, size = {}, 0
        if requests and not self.run.state.interrupted:
            await self._submit(requests)

    async def collect(self, due: Callable[[], Iterator[Call]]) -> bool:
        """Wait for the open batches, and record their outcomes. True if any batch has ended."""
        state, received, ended = self.run.state, set(), False
        while not state.interrupted:
            for batch in self._open():
                if (keys := await self._close_if_ended(batch)) is not None:
                    received |= keys
                    ended = True
            state.in_batches[self.run.name] = sum(batch.size for batch in self._open())
            state.watch(state)
            if not (state.wait and state.in_batches[self.run.name]):
                break
            await self._pause()
        for call in due() if received else ():
            if call.key in received:
                self._settle(call)
        return ended

    def _open(self) -> list[Batch]:
        return self.store.open_batches(self.run.name, self.run.provider.address)

    async def _pause(self) -> None:
        end = time.monotonic() + self.poll_interval
        await self.run.sleep_until(lambda: end, to_ask=False)

    async def _submit(self, requests: dict[str, dict[str, Any]]) -> None:
        batch = Batch(uuid.uuid4().hex, None, time.time(), len(requests))
        self.store.add_batch(batch, self.run.name, self.run.provider.address, requests)
        try:
            self.store.set_batch_id(batch, await self.interface.submit(batch, requests))
        except Exception as error:
            if getattr(error, "status_code", None) in (*range(300, 500), 501):  # surely not created
                self.store.close_batch(batch, {})
            raise

    async def _close_if_ended(self, batch: Batch) -> set[str] | None:
        """Store an ended batch's responses, and return their keys."""
        ended: Ended | None = Ended({})
        batch_id = batch.id or await self.interface.find(batch, self.store.batch_ids())
        if batch_id and not batch.id:
            self.store.set_batch_id(batch, batch_id)
        try:
            if batch_id:
                ended = await self.interface.results(batch_id)
        except Exception as error:
            # A younger batch that is not found may just belong to another key.
            expired = time.time() - batch.submitted > _SECONDS_KEPT
            if not (expired and getattr(error, "status_code", None) == 404):
                raise
        if ended is None:
            return None
        keys = self.store.close_batch(batch, ended.responses)
        if ended.problem:
            self.run.stop(f"Its batch {batch_id} {ended.problem}")
        elif batch_id and len(keys) < batch.size:
            self.run.stop(f"Its batch {batch_id} ended without a result for every call.")
        return keys

    def _settle(self, call: Call) -> None:
        sent, response = self.store.responses_to(call)[0]
        outcome = self.run.review(call, sent, self.run.provider.read(response))
        if isinstance(outcome, Failure):
            if outcome.adapted:
                return
            if outcome.fatal:
                self.run.stop(outcome.message)
        self.run.record(call, sent, outcome)
