"""The cache of how far each monitor has got."""

from collections.abc import Iterator
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index, broken_seals, sealed
from watchkeep.core.kinds import SettingRecord
from watchkeep.core.records import Record


class Progress(NamedTuple):
    """How far a monitor has got, and the problems of its last poll, one a line."""

    polled_at: int | None = None
    fed_until: int | None = None
    problems: str = ""


class PollIndex(Index):
    """Each monitor's progress. Without it a monitor asks again for what is stored, which writes nothing."""

    kinds = (SettingRecord.kind,)
    caches = (
        Table(
            "polls", "monitor INTEGER, polled_at INTEGER, fed_until INTEGER, problems TEXT, seal INTEGER", key="monitor"
        ),
    )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        db.query("DELETE FROM polls WHERE monitor = ?", after.position)

    def audit(self, db: Connection) -> Iterator[str]:
        return broken_seals(db, self.caches[0])


def load_progress(db: Connection, monitor: Record) -> Progress:
    rows = db.query("SELECT polled_at, fed_until, problems FROM polls WHERE monitor = ?", monitor.position)
    return Progress(*rows[0]) if rows else Progress()


def save_progress(db: Connection, monitor: Record, progress: Progress) -> None:
    db.query("DELETE FROM polls WHERE monitor = ?", monitor.position)
    db.insert("polls", sealed(monitor.position, *progress))
