"""Writes that wait for a server, in a SQLite file of their own."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from watchkeep.client import wire
from watchkeep.core.backends.database import Table
from watchkeep.core.files import create_private
from watchkeep.core.store import open_database
from watchkeep.core.time import micros, moment
from watchkeep.upkeep.mirror import QueuedWrite

_TABLE = Table(
    "outbox",
    "number INTEGER, operation TEXT, body BLOB, headers BLOB, queued_at INTEGER, own_key INTEGER, token_id TEXT,"
    " refusal TEXT",
    key="number",
)
# So that a write which was queued under one token is sent under its successor, and never under another name.
_HOLDERS = Table("holders", "token_id TEXT, name TEXT", key="token_id")


class Entry(NamedTuple):
    number: int
    operation: str
    body: bytes
    headers: bytes
    queued_at: int
    own_key: int
    """The client chose its idempotency key, so no other call can have used that."""
    token_id: str
    refusal: str | None

    def shown(self) -> QueuedWrite:
        arguments, queued_at = wire.decode(self.body), moment(self.queued_at)
        return QueuedWrite(operation=self.operation, arguments=arguments, queued_at=queued_at, refusal=self.refusal)


class Outbox:
    def __init__(self, path: Path, token_id: str) -> None:
        create_private(path)
        self._database = open_database(str(path), create=True)
        self._token_id = token_id
        with self._database.transaction("write") as db:
            if not db.tables():
                db.create(_TABLE)
                db.create(_HOLDERS)

    def add(self, operation: str, body: bytes, headers: dict[str, str], *, own_key: bool) -> None:
        entry = (operation, body, wire.encode(headers), micros(datetime.now(UTC)), int(own_key), self._token_id, None)
        with self._database.transaction("write") as db:
            db.insert("outbox", ((db.value("SELECT MAX(number) FROM outbox") or 0) + 1, *entry))

    def entries(self) -> list[Entry]:
        with self._database.transaction("read") as db:
            return [Entry(*row) for row in db.query("SELECT * FROM outbox ORDER BY number")]

    def next(self) -> Entry | None:
        """The oldest write that waits and is this token's to send."""
        sql = (
            "SELECT * FROM outbox WHERE refusal IS NULL AND (token_id = ? OR token_id IN (SELECT other.token_id"
            " FROM holders other JOIN holders own USING (name) WHERE own.token_id = ?)) ORDER BY number LIMIT 1"
        )
        with self._database.transaction("read") as db:
            return next((Entry(*row) for row in db.query(sql, self._token_id, self._token_id)), None)

    def learn_holder(self, name: str) -> None:
        with self._database.transaction("write") as db:
            db.query("INSERT INTO holders VALUES (?, ?) ON CONFLICT DO NOTHING", self._token_id, name)

    # A number is used again once the outbox is empty, and another process may be sending the same entry.
    def remove(self, entry: Entry) -> None:
        with self._database.transaction("write") as db:
            db.query("DELETE FROM outbox WHERE number = ? AND body = ?", entry.number, entry.body)

    def refuse(self, entry: Entry, reason: str) -> None:
        with self._database.transaction("write") as db:
            db.query("UPDATE outbox SET refusal = ? WHERE number = ? AND body = ?", reason, entry.number, entry.body)

    def scrub(self) -> None:
        """What has been sent may later be erased, so no byte of it stays here."""
        with self._database.transaction("read") as db:
            done = db.value("PRAGMA user_version")
        self._database.scrub(done + 1)

    def close(self) -> None:
        self._database.close()
