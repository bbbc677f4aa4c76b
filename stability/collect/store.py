"""The replies of a run, in a versioned SQLite file. Each is committed as it arrives."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

from stability.collect.calls import Call, Failure, Reply
from stability.errors import InputError, setting

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"stab")

_SCHEMA = f"""
BEGIN;
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    model TEXT, idea TEXT, perturbation TEXT, profile TEXT, elicitation TEXT, repeat INTEGER,
    judges TEXT, address TEXT, request TEXT, options TEXT, labels TEXT,
    text TEXT, finish_reason TEXT, logprobs TEXT, version TEXT, response_id TEXT, response TEXT,
    received TEXT DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE failures (
    key TEXT PRIMARY KEY, message TEXT, received TEXT DEFAULT CURRENT_TIMESTAMP
);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    """Replies are only ever added. A failure counts until its call has a reply."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def __contains__(self, call: Call) -> bool:
        return bool(self._execute("SELECT 1 FROM replies WHERE key = ?", [call.key]).fetchone())

    def reply_to(self, call: Call) -> Reply | None:
        row = self._execute(
            "SELECT text, finish_reason, logprobs, version, response_id FROM replies WHERE key = ?",
            [call.key],
        ).fetchone()
        return row and Reply(row[0], row[1], json.loads(row[2]), *row[3:])

    def failure_of(self, call: Call) -> str | None:
        row = self._execute("SELECT message FROM failures WHERE key = ?", [call.key]).fetchone()
        return row and row[0]

    def add(self, call: Call, outcome: Reply | Failure) -> None:
        if isinstance(outcome, Failure):
            row = {"key": call.key, "message": outcome.message}
            self._insert("INSERT OR REPLACE INTO failures", row)
            return
        self._insert(
            "INSERT INTO replies",
            {"key": call.key, "repeat": call.repeat, "address": call.provider.address}
            | call.cell._asdict()
            | asdict(outcome)
            | {
                "judges": call.judges and call.judges.key,
                "request": json.dumps(call.request, ensure_ascii=False),
                "options": json.dumps(call.prompt.options, ensure_ascii=False),
                "labels": json.dumps(call.prompt.labels, ensure_ascii=False),
                "logprobs": json.dumps(outcome.logprobs),
            },
        )

    def _insert(self, command: str, row: dict) -> None:
        # JSON can hold half of a surrogate pair, which SQLite cannot.
        values = [
            v.encode(errors="replace").decode() if type(v) is str else v for v in row.values()
        ]
        self._execute(f"{command} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)


@contextmanager
def open_store(path: Path | None) -> Iterator[Store]:
    """Open or create the store, locked until the block or the process ends. None is a blank one."""
    try:
        with closing(
            sqlite3.connect(path or ":memory:", timeout=0, autocommit=True, check_same_thread=False)
        ) as connection:
            _prepare(connection, path)
            yield Store(connection)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(f"{path} is in use by another run or program. Let it end.") from error
        raise InputError(
            f"{path} cannot be used as a run's store ({error}). Check the file and the free "
            f"space, or change {setting('out')}."
        ) from error


def _prepare(connection: sqlite3.Connection, path: Path | None) -> None:
    # Two runs at once would pay for every reply twice.
    connection.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise InputError(f"{path} is another program's database. Change {setting('out')}.")
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer llm-stability. Upgrade to open it.")
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
    if not tables:
        connection.executescript(_SCHEMA)
