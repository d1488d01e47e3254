"""The durable queue: a text waits from its record until the record that says what was made of it."""

from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.extraction.records import ExtractionRecord, RawRecord
from watchkeep.missions.records import WriteBackRecord

MOST_TRIES = 8


class QueueIndex(Index):
    kinds = (RawRecord.kind, WriteBackRecord.kind, ExtractionRecord.kind)
    tables = (Table("extraction_queue", "position INTEGER", key="position"),)
    caches = (Table("extraction_tries", "position INTEGER, tries INTEGER, due INTEGER, fault TEXT", key="position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, ExtractionRecord):
            db.query("DELETE FROM extraction_queue WHERE position = ?", record.original)
        else:
            db.insert("extraction_queue", (record.position,))


class Waiting(NamedTuple):
    position: int
    tries: int
    due: int
    fault: str | None

    @property
    def failed(self) -> bool:
        return self.tries >= MOST_TRIES


def waiting(view: View, only: int | None = None) -> list[Waiting]:
    """All, or the one at a position. The oldest come first, and hidden ones are included."""
    rows = view.db.query(
        "SELECT position, COALESCE(tries, 0), COALESCE(due, 0), fault FROM extraction_queue"
        " LEFT JOIN extraction_tries USING (position) WHERE position >= ? AND position <= ? ORDER BY position",
        only or 0,
        only or view.position,
    )
    return [Waiting(*row) for row in rows]


def save_tries(db: Connection, text: Waiting) -> None:
    clear_tries(db, text.position)
    db.insert("extraction_tries", tuple(text))


def clear_tries(db: Connection, position: int) -> None:
    db.query("DELETE FROM extraction_tries WHERE position = ?", position)


INDEXES = (QueueIndex(),)
