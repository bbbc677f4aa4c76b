"""Throughput and memory of a fresh run, against a loopback server in a process of its own."""

import asyncio
import itertools
import json
import multiprocessing
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.markdown import header, heading, row
from benchmarks.processes import in_own_process, peak_gigabytes
from stability.collect.run_state import RunState
from stability.collect.runner import ask
from stability.collect.store import open_store
from stability.collect.study_file.read import read_study_file
from stability.collect.to_study import tabulate

CONCURRENCY, LATENCY, REPEATS, ITEMS = 64, 0.2, 5, 100


def serve(listener: socket.socket, latency: float) -> None:
    ids = itertools.count()
    numbered = "\n".join(f"{n}. 4" for n in range(1, ITEMS + 1))

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while await reader.readline():
            head = await reader.readuntil(b"\r\n\r\n")
            sent = await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
            text = numbered if b"numbered item" in sent else "4"
            choice = {"message": {"content": text}, "finish_reason": "stop"}
            await asyncio.sleep(latency)
            body = json.dumps({"id": str(next(ids)), "model": "toy", "choices": [choice]}).encode()
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))

    async def forever() -> None:
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(forever())


@contextmanager
def study_file(calls: int, latency: float, kind: str = "closed") -> Iterator[Path]:
    with socket.create_server(("127.0.0.1", 0)) as listener, TemporaryDirectory() as folder:
        server = multiprocessing.Process(target=serve, args=(listener, latency), daemon=True)
        server.start()
        path = Path(folder, "study.toml")
        path.write_text(f"""
            repeats = {REPEATS}
            [models.toy]
            url = "http://127.0.0.1:{listener.getsockname()[1]}/v1"
            model = "toy"
            concurrency = {CONCURRENCY}
            [questionnaires.q]
            options = [1, 2, 3, 4, 5]
            texts = {[f"Statement {n} describes me well. " * 5 for n in range(ITEMS)]}
            [elicitations.{kind}]
            [demographics]
            template = "You are person {{number}}."
            levels.number = {list(range(max(calls // (ITEMS * REPEATS), 1)))}
        """)
        try:
            yield path
        finally:
            server.kill()


def peak() -> str:
    return f"{peak_gigabytes() * 1000:.0f} MB"


def throughput(calls: int) -> None:
    """All of `run` is timed: the SDK's import, planning, asking, parsing and writing answers."""
    from stability.api.runs import run

    with study_file(calls, LATENCY) as path:
        start, cpu = time.perf_counter(), time.process_time()
        result = run(path)
        rate = result.sent / (time.perf_counter() - start)
    ideal, seconds = CONCURRENCY / LATENCY, (time.process_time() - cpu) / result.sent
    row(
        f"{result.sent:,} calls, {CONCURRENCY} at once, {LATENCY * 1000:.0f} ms each",
        f"{rate:.0f} a second, {rate / ideal:.0%} of the ideal",
    )
    row("Processor time for a call", f"{seconds * 1000:.2f} ms")


def cost(kind: str, answers: int) -> None:
    from stability.api.runs import run

    with study_file(answers, 0, kind) as path:
        cpu = time.process_time()
        rows = len(run(path, progress=False).study.answers)
    row(
        f"Processor time for an answer, {kind}",
        f"{(time.process_time() - cpu) / rows * 1000:.2f} ms",
    )


def memory(calls: int) -> None:
    def watch(state: RunState) -> None:
        if state.settled and state.settled in (state.due // 10, state.due):
            row(f"Peak memory after {state.settled:,} calls", peak())

    with study_file(calls, 0) as path, open_store(path.with_suffix(".sqlite")) as store:
        file = read_study_file(path)
        ask(file, RunState(store, None, watch))
        study, _ = tabulate(file, store)
        row(f"Peak memory once {len(study.answers):,} answers are a table", peak())


def main(calls: int) -> None:
    heading("Collecting")
    header("What", "Result")
    in_own_process(throughput, calls // 5)
    for kind in ("json", "conversation", "questionnaire"):
        in_own_process(cost, kind, calls // 20)
    in_own_process(memory, calls)
