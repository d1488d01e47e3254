"""The log as it is stored, salts and hashes included: what is verified, copied and exported."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from watchkeep.core.backends.database import Connection
from watchkeep.core.records import CORE, PAYLOAD, DropCause, Record

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
"""What reading a record raises when watchkeep did not write it."""


class StoredPart(NamedTuple):
    salt: bytes | None
    body: bytes | None
    dropped: DropCause | None


class StoredRecord(NamedTuple):
    position: int
    kind: str
    recorded_at: int
    header: bytes
    hashes: bytes
    parts: dict[str, StoredPart]

    def parse(self) -> Record:
        record = Record.from_core(self.position, self.kind, self.recorded_at, self.parts[CORE].body or b"")
        for name, part in self.parts.items():
            if part.dropped:
                record.dropped[name] = part.dropped
            elif name not in (CORE, PAYLOAD) and part.body is not None:
                record.parts[name] = part.body
        return record

    def insert(self, db: Connection) -> None:
        db.insert("records", self[:5])
        for name, part in self.parts.items():
            db.insert("parts", (self.position, name, *part))


def read_log(db: Connection) -> Iterator[StoredRecord]:
    """Every record, in order, in bounded memory."""
    rows = db.stream(
        "SELECT position, kind, recorded_at, header, hashes, name, salt, body, dropped"
        " FROM records LEFT JOIN parts USING (position) ORDER BY position"
    )
    for fields, parts in groupby(rows, itemgetter(slice(5))):
        yield StoredRecord._make((*fields, {row[5]: StoredPart(*row[6:]) for row in parts if row[5] is not None}))
