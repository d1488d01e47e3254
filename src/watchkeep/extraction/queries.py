"""The durable queue: a text waits from its record until the record that says what was made of it."""

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.extraction.records import ExtractionRecord, RawRecord


class QueueIndex(Index):
    kinds = (RawRecord.kind, "write-back", ExtractionRecord.kind)
    tables = (Table("extraction_queue", "position INTEGER", key="position"),)
    caches = (Table("extraction_tries", "position INTEGER, tries INTEGER, due INTEGER, fault TEXT", key="position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if record.kind == "extraction":
            db.query("DELETE FROM extraction_queue WHERE position = ?", record.data["source"])
        else:
            db.insert("extraction_queue", (record.position,))


INDEXES = (QueueIndex(),)
