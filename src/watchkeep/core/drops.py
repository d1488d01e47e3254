"""Which drops took parts of which records."""

from collections.abc import Iterable

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record


class DropIndex(Index):
    kinds = ("drop",)
    tables = (Table("drops", "target INTEGER, position INTEGER, cause TEXT", "target, position", ("cause, position",)),)

    def apply(self, db: Connection, record: Record) -> None:
        for target, _ in record.data["parts"]:
            db.insert("drops", (target, record.position, record.data["cause"]))


def drops_of(db: Connection, positions: Iterable[int]) -> list[int]:
    return sorted(set(db.column("SELECT position FROM drops WHERE target IN ?", list(positions))))


def last_erasure(db: Connection) -> int:
    return int(db.value("SELECT MAX(position) FROM drops WHERE cause = 'erased'") or 0)
