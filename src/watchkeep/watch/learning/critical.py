"""The entities that are important enough to need a monitor."""

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View

CRITICAL = 0.7


class CriticalIndex(Index):
    kinds = ("entity",)
    tables = (Table("once_critical", "entity INTEGER", key="entity"),)

    def apply(self, db: Connection, record: Record) -> None:
        if record.data.get("criticality", 0) >= CRITICAL:
            db.query("INSERT INTO once_critical VALUES (?) ON CONFLICT (entity) DO NOTHING", record.about[0])


def maybe_critical(view: View) -> list[int]:
    """Those that have ever been critical, and have no series. The caller checks what they are now."""
    sql = "SELECT entity FROM once_critical WHERE entity NOT IN (SELECT entity FROM series) ORDER BY entity"
    return view.db.column(sql)
