"""A run's responses and replies, in a versioned SQLite file. Each is committed as it arrives."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from stability.collect.calls import Call, Failure, Reply, Response
from stability.errors import InputError, setting

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"stab")

# Each script takes a store to the next version. A new store goes through them all.
_VERSION_1 = f"""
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
PRAGMA user_version = 1;
COMMIT;
"""
_VERSION_2 = """
BEGIN;
ALTER TABLE replies ADD COLUMN thought INTEGER DEFAULT 0;
CREATE TABLE responses (
    key TEXT, request TEXT, status INTEGER, body TEXT, received TEXT DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX responses_by_key ON responses (key);
CREATE TABLE batches (
    tag TEXT PRIMARY KEY, id TEXT, submitted REAL, size INTEGER, name TEXT, address TEXT,
    ended INTEGER DEFAULT 0
);
CREATE TABLE batched (tag TEXT, key TEXT, request TEXT, PRIMARY KEY (key, tag));
CREATE TABLE adaptations (
    name TEXT, address TEXT, model TEXT, changes TEXT, PRIMARY KEY (name, address, model)
);
-- A model that was asked with the server's own sampling goes on that way, under any name.
INSERT INTO adaptations
SELECT DISTINCT '', address, json_extract(request, '$.model'), '{"neutral": false}' FROM replies;
UPDATE replies SET version = version || ' via ' || json_extract(response, '$.provider')
WHERE CASE WHEN json_valid(response) THEN json_type(response, '$.provider') = 'text' END;
PRAGMA user_version = 2;
COMMIT;
"""
_SETTINGS = """json_remove(
    request, '$.messages', '$.system', '$.model', '$.score', '$.choose',
    '$.response_format.json_schema', '$.output_config.format.schema'
)"""


class Batch(NamedTuple):
    tag: str  # our own name for it
    id: str | None  # the provider's, once it has confirmed the batch
    submitted: float  # in seconds since 1970
    size: int


class Store:
    """Responses and replies are only ever added. A failure counts until its call has a reply."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def __contains__(self, call: Call) -> bool:
        return bool(self._execute("SELECT 1 FROM replies WHERE key = ?", [call.key]).fetchone())

    def reply_to(self, call: Call) -> Reply | None:
        row = self._execute(
            f"SELECT text, finish_reason, logprobs, version, response_id, thought, {_SETTINGS} "
            "FROM replies WHERE key = ?",
            [call.key],
        ).fetchone()
        return row and Reply(
            row[0], row[1], json.loads(row[2]), row[3], row[4], thought=row[5], settings=row[6]
        )

    def failure_of(self, call: Call) -> str | None:
        row = self._execute("SELECT message FROM failures WHERE key = ?", [call.key]).fetchone()
        return row and row[0]

    def responses_to(self, call: Call) -> list[tuple[dict[str, Any], Response]]:
        """Each request that was sent for the call, with its response, the latest first."""
        rows = self._execute(
            "SELECT request, status, body FROM responses WHERE key = ? ORDER BY rowid DESC",
            [call.key],
        )
        return [(json.loads(request), Response(status, body)) for request, status, body in rows]

    def add_response(self, key: str, sent: dict[str, Any], response: Response) -> None:
        row = {"key": key, "request": _json(sent), "status": response.status, "body": response.body}
        self._insert("INSERT INTO responses", row)

    def add_failure(self, call: Call, failure: Failure) -> None:
        row = {"key": call.key, "message": failure.message}
        self._insert("INSERT OR REPLACE INTO failures", row)

    def add_reply(self, call: Call, sent: dict[str, Any], reply: Reply) -> None:
        kept = ("text", "finish_reason", "version", "response_id", "response", "thought")
        self._insert(
            "INSERT INTO replies",
            {"key": call.key, "repeat": call.repeat, "address": call.provider.address}
            | call.cell._asdict()
            | {name: getattr(reply, name) for name in kept}
            | {
                "judges": call.judges and call.judges.key,
                "request": _json(sent),
                "options": _json([i.prompt.options for i in call.items] or call.prompt.options),
                "labels": _json([i.prompt.labels for i in call.items] or call.prompt.labels),
                "logprobs": json.dumps(reply.logprobs),
            },
        )

    def adaptation(self, name: str, call: Call) -> dict[str, Any]:
        row = self._execute(
            "SELECT changes FROM adaptations WHERE name IN (:name, '') AND address = :address "
            "AND model = :model ORDER BY name DESC",
            _whose(name, call),
        ).fetchone()
        return json.loads(row[0]) if row else {}

    def set_adaptation(self, name: str, call: Call, changes: dict[str, Any]) -> None:
        row = _whose(name, call) | {"changes": _json(changes)}
        self._insert("INSERT OR REPLACE INTO adaptations", row)

    def add_batch(self, batch: Batch, name: str, address: str, requests: dict[str, Any]) -> None:
        with self._transaction():
            row = batch._asdict() | {"name": name, "address": address}
            self._insert("INSERT INTO batches", row)
            for key, request in requests.items():
                row = {"tag": batch.tag, "key": key, "request": _json(request)}
                self._insert("INSERT INTO batched", row)

    def set_batch_id(self, batch: Batch, batch_id: str) -> None:
        self._execute("UPDATE batches SET id = ? WHERE tag = ?", [batch_id, batch.tag])

    def batch_ids(self) -> set[str]:
        return {row[0] for row in self._execute("SELECT id FROM batches")}

    def open_batches(self, name: str, address: str) -> list[Batch]:
        rows = self._execute(
            "SELECT tag, id, submitted, size FROM batches "
            "WHERE name = ? AND address = ? AND NOT ended",
            [name, address],
        )
        return [Batch(*row) for row in rows]

    def is_in_batch(self, call: Call) -> bool:
        query = "SELECT 1 FROM batched JOIN batches USING (tag) WHERE key = ? AND NOT ended"
        return bool(self._execute(query, [call.key]).fetchone())

    def close_batch(self, batch: Batch, responses: dict[str, Response]) -> set[str]:
        """Store the responses to the batch's own calls, and return their keys."""
        query, keys = "SELECT request FROM batched WHERE key = ? AND tag = ?", set()
        with self._transaction():
            for key, response in responses.items():
                if row := self._execute(query, [key, batch.tag]).fetchone():
                    self.add_response(key, json.loads(row[0]), response)
                    keys.add(key)
            self._execute("UPDATE batches SET ended = 1 WHERE tag = ?", [batch.tag])
        return keys

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """An error ends the run, and closing the store then rolls the block back."""
        self._execute("BEGIN")
        yield
        self._execute("COMMIT")

    def _insert(self, command: str, row: dict) -> None:
        # JSON can hold half of a surrogate pair, which SQLite cannot.
        values = [
            v.encode(errors="replace").decode() if type(v) is str else v for v in row.values()
        ]
        self._execute(f"{command} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", values)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _whose(name: str, call: Call) -> dict[str, Any]:
    """A model adapts apart in its role as a judge."""
    name = f"{name} (as judge)" if call.judges else name
    return {"name": name, "address": call.provider.address, "model": call.request["model"]}


@contextmanager
def open_store(path: Path | None, *, read_only: bool = False) -> Iterator[Store]:
    """Open or create the store, locked until the block or the process ends. None is a blank one."""
    connect = partial(sqlite3.connect, timeout=0, autocommit=True, check_same_thread=False)
    try:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(connect(path or ":memory:")))
            version = _locked_version(connection, path)
            if read_only and version < FORMAT_VERSION:  # only a temporary copy is migrated
                copy = stack.enter_context(closing(connect("")))
                connection.backup(copy)
                connection = copy
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            for script in (_VERSION_1, _VERSION_2)[version:]:
                connection.executescript(script)
            yield Store(connection)
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise InputError(f"{path} is in use by another run or program. Let it end.") from error
        raise InputError(
            f"{path} cannot be used as a run's store ({error}). Check the file and the free "
            f"space, or change {setting('out')}."
        ) from error


def _locked_version(connection: sqlite3.Connection, path: Path | None) -> int:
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
    return version if tables else 0
