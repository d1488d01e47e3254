"""The tables that this package derives from the log."""

from collections.abc import Iterator

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.cache_tables import broken_seals
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.watch import records  # noqa: F401
from watchkeep.watch.learning.critical import CriticalIndex
from watchkeep.watch.steps import StepIndex


class BaselineIndex(Index):
    kinds = ("samples",)
    caches = (
        Table(
            "baseline_states",
            "entity INTEGER, metric TEXT, time INTEGER, linked INTEGER, basis TEXT, position INTEGER,"
            " points INTEGER, state BLOB, seal INTEGER",
            key="entity, metric, time",
            indexes=("linked, metric",),
            wide=True,
        ),
        Table(
            "baseline_summaries",
            "entity INTEGER, metric TEXT, linked INTEGER, basis TEXT, position INTEGER,"
            " calm_until INTEGER, summary BLOB, seal INTEGER",
            key="entity, metric",
            indexes=("linked, metric",),
        ),
    )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        for table in self.caches:
            db.query(f"DELETE FROM {table.name} WHERE entity = ? AND metric = ?", *before.about, before.part("metric"))
            db.query(f"DELETE FROM {table.name} WHERE linked = 1 AND metric = ?", before.part("metric"))

    def audit(self, db: Connection) -> Iterator[str]:
        for table in self.caches:
            yield from broken_seals(db, table)


class PollIndex(Index):
    """How far each monitor has got. Without it a monitor asks again for what is stored, which writes nothing."""

    kinds = ("setting",)
    caches = (
        Table(
            "polls", "monitor INTEGER, polled_at INTEGER, fed_until INTEGER, problems TEXT, seal INTEGER", key="monitor"
        ),
    )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        db.query("DELETE FROM polls WHERE monitor = ?", after.position)

    def audit(self, db: Connection) -> Iterator[str]:
        return broken_seals(db, self.caches[0])


INDEXES: tuple[Index, ...] = (BaselineIndex(), PollIndex(), StepIndex(), CriticalIndex())
