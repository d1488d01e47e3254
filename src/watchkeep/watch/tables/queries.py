"""The index of each table's loads, and the cache of when it was last looked at."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index, broken_seals, sealed
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.watch.tables.periods import Arrival
from watchkeep.watch.tables.records import LoadsRecord


class LoadsIndex(Index):
    """`covered` holds each table's latest record, so that a pass finds those in trouble without reading the rest."""

    kinds = (LoadsRecord.kind,)
    tables = (
        Table("loads", "entity INTEGER, time INTEGER, position INTEGER", key="entity, time, position"),
        Table("covered", "entity INTEGER, position INTEGER, amiss INTEGER", key="entity"),
    )
    caches = (
        Table(
            "table_looks",
            "entity INTEGER, looked_at INTEGER, planned_at INTEGER, arrivals TEXT, seal INTEGER",
            "entity",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, LoadsRecord)
        db.insert("loads", (record.about[0], record.time, record.position))
        db.query("DELETE FROM covered WHERE entity = ?", record.about[0])
        db.insert("covered", (record.about[0], record.position, int(bool(record.amiss))))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "erased" in after.dropped.values():
            db.query("DELETE FROM table_looks WHERE entity = ?", after.about[0])

    def audit(self, db: Connection) -> Iterator[str]:
        return broken_seals(db, self.caches[0])


def latest_records(view: View, entities: Iterable[int] | None = None, *, amiss: bool = False) -> dict[int, int]:
    """By entity, the position of its latest record as of the view's times. `amiss` goes by the log's end."""
    narrowed, chosen = ("", []) if entities is None else (" AND entity IN ?", [list(entities)])
    rows = view.db.query(f"SELECT entity, position FROM covered WHERE amiss >= ?{narrowed}", int(amiss), *chosen)
    found: dict[int, int] = dict(rows)
    times = view.cores(found.values())
    sql = "SELECT MAX(position) FROM loads WHERE entity = ? AND time <= ? AND position <= ?"
    for entity, position in found.items():
        if position not in times or times[position].data["time"] > view.at:
            found[entity] = view.db.value(sql, entity, view.at, view.position)
    return {entity: position for entity, position in sorted(found.items()) if position}


def records_since(view: View, entity: int, time: int, through: int) -> list[int]:
    sql = "SELECT position FROM loads WHERE entity = ? AND time >= ? AND position <= ? ORDER BY position"
    return view.db.column(sql, entity, time, through)


class Look(NamedTuple):
    looked_at: int | None = None
    planned_at: int = 0
    """When its time column and periods were last chosen."""
    arrivals: tuple[Arrival, ...] = ()


def load_looks(db: Connection) -> dict[int, Look]:
    rows = db.query("SELECT entity, looked_at, planned_at, arrivals FROM table_looks")
    return {
        entity: Look(looked_at, planned_at, tuple(map(Arrival._make, json.loads(arrivals))))
        for entity, looked_at, planned_at, arrivals in rows
    }


def save_looks(db: Connection, looks: Mapping[int, Look]) -> None:
    db.query("DELETE FROM table_looks WHERE entity IN ?", list(looks))
    for entity, look in looks.items():
        db.insert("table_looks", sealed(entity, look.looked_at, look.planned_at, json.dumps(look.arrivals)))
