"""The tables behind idempotency keys.

A digest of the key stands in the first record that its call wrote, for good: however late a repeat comes, as from a
mirror's outbox, it writes nothing. The result is bulky and of use only to a prompt repeat, so it is kept for a week.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index, sealed
from watchkeep.core.kinds import CallRecord
from watchkeep.core.records import Record
from watchkeep.core.time import DAY

DIGEST_BYTES = 12
RESULTS_KEPT = 7 * DAY


class CallIndex(Index):
    kinds = None
    tables = (Table("calls", "digest BLOB, author INTEGER, position INTEGER", key="digest, author, position"),)
    caches = (
        # The call wrote the records from `position` to `last`.
        Table("call_results", "position INTEGER, last INTEGER, request BLOB, result BLOB, seal INTEGER", "position"),
        # The earlier records and entities that a result names.
        Table("call_sources", "position INTEGER, source INTEGER", "position, source", ("source",)),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if record.retry_key:
            db.insert("calls", (bytes.fromhex(record.retry_key), record.author, record.position))
        elif isinstance(record, CallRecord) and record.key:
            db.insert("calls", (record.key[:DIGEST_BYTES], record.author, record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(before, CallRecord) and before.key and "key" in after.dropped:
            db.query("DELETE FROM calls WHERE digest = ? AND position = ?", before.key[:DIGEST_BYTES], before.position)

    def audit(self, db: Connection) -> Iterator[str]:
        for row in db.stream("SELECT * FROM call_results"):
            if row != sealed(*row[:-1]):
                yield f"table call_results: a row (position={row[0]!r:.60}) was changed"


class Kept(NamedTuple):
    request: bytes
    """A digest of the operation and its arguments."""
    result: bytes


def find(db: Connection, digest: bytes, author: int | None) -> int | None:
    """The record that bears this author's key."""
    if author is None or not db.has("calls", "digest", digest):
        return None
    position: int | None = db.value("SELECT position FROM calls WHERE digest = ? AND author = ?", digest, author)
    return position


def keep(db: Connection, first: int, last: int, kept: Kept, sources: Iterable[int]) -> None:
    db.insert("call_results", sealed(first, last, *kept))
    for source in set(sources):
        if source < first:
            db.insert("call_sources", (first, source))


def kept_for(db: Connection, position: int) -> Kept | None:
    """What is kept of the call that wrote this record."""
    sql = "SELECT last, request, result FROM call_results WHERE position <= ? ORDER BY position DESC LIMIT 1"
    return next((Kept(*kept) for last, *kept in db.query(sql, position) if last >= position), None)


def forget_results(db: Connection, dropped: Collection[int]) -> None:
    """A result may copy from what its call wrote and from what it names, so it goes when any of those loses a part."""
    nearest = "SELECT MAX(position) FROM call_results WHERE position <= records.position"
    writers = f"SELECT ({nearest}), position FROM records WHERE position IN ?"
    reach = {first: position for first, position in db.query(f"{writers} ORDER BY 2 DESC", list(dropped)) if first}
    spans = db.query("SELECT position, last FROM call_results WHERE position IN ?", list(reach))
    naming = db.column("SELECT position FROM call_sources WHERE source IN ?", list(dropped))
    remove_results(db, [*naming, *(first for first, last in spans if reach[first] <= last)])


def results_through(db: Connection, position: int, limit: int) -> list[int]:
    return db.column("SELECT position FROM call_results WHERE position <= ? ORDER BY position LIMIT ?", position, limit)


def remove_results(db: Connection, calls: list[int]) -> None:
    for table in ("call_results", "call_sources") if calls else ():
        db.query(f"DELETE FROM {table} WHERE position IN ?", calls)
