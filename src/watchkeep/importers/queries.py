"""The importers' tables, and the questions asked of them."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import PLACE, Record
from watchkeep.core.view import View
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.importers.records import AttributesRecord, ImportRecord

_PAGE = 2000


class AttributesIndex(Index):
    """The latest word of each system on an entity, and the identifiers by which other systems may know it."""

    kinds = (AttributesRecord.kind,)
    tables = (
        Table("profiles", "position INTEGER, entity INTEGER, origin INTEGER, scope TEXT", "position", ("entity",)),
        Table(
            "identifiers", "position INTEGER, identifier TEXT, entity INTEGER", "position, identifier", ("identifier",)
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, AttributesRecord)
        if record.replaces:
            db.query("DELETE FROM profiles WHERE position = ?", record.replaces)
            db.query("DELETE FROM identifiers WHERE position = ?", record.replaces)
        db.insert("profiles", (record.position, record.about[0], record.origin, record.scope))
        for identifier in record.identifiers:
            db.insert("identifiers", (record.position, identifier, record.about[0]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, AttributesRecord) and not after.content:
            db.query("DELETE FROM identifiers WHERE position = ?", after.position)


class AttributesRow(NamedTuple):
    position: int
    entity: int
    origin: int
    scope: str


def latest_attributes(db: Connection, entities: Iterable[int]) -> list[AttributesRow]:
    sql = "SELECT position, entity, origin, scope FROM profiles WHERE entity IN ?"
    return sorted(map(AttributesRow._make, db.query(sql, list(entities))))


def attributes_from(db: Connection, origins: Iterable[int | None]) -> list[AttributesRow]:
    sql = "SELECT position, entity, origin, scope FROM profiles WHERE origin IN ?"
    return sorted(map(AttributesRow._make, db.query(sql, list(filter(None, origins)))))


def attributes_of(view: View, entities: Iterable[int]) -> dict[int, dict[str, Any]]:
    """For each entity that has any. Where two systems give the same attribute, the later import wins."""
    records = view.load(AttributesRecord, view.about(entities, [AttributesRecord.kind]))
    replaced = {record.replaces for record in records.values()}
    found: dict[int, dict[str, Any]] = {}
    for position, record in records.items():
        if position not in replaced:
            found.setdefault(record.about[0], {}).update(record.attributes)
    return found


def answering_to(view: View, identifier: str) -> list[int]:
    """The entities that imports have given this identifier, as of the log's end."""
    return sorted(set(view.db.column("SELECT entity FROM identifiers WHERE identifier = ?", identifier)))


def used_as_identifiers(db: Connection, texts: list[str]) -> list[str]:
    return db.column("SELECT identifier FROM identifiers WHERE identifier IN ?", texts)


class ImportIndex(Index):
    kinds = (ImportRecord.kind,)
    tables = (
        Table(
            "imports",
            "origin INTEGER, scope TEXT, position INTEGER, start INTEGER, time INTEGER, dated INTEGER",
            key="origin, scope, time, position",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, ImportRecord)
        db.insert(
            "imports", (record.origin, record.scope, record.position, record.start, record.time, int(record.dated))
        )


def origins_and_scopes(view: View) -> list[tuple[int, str]]:
    return view.db.query("SELECT DISTINCT origin, scope FROM imports WHERE position <= ?", view.position)


def scopes_of(db: Connection, origin: int) -> Iterator[str]:
    """A look-up for each, where DISTINCT would read every import that the origin ever had."""
    sql, scope = "SELECT scope FROM imports WHERE origin = ? AND scope > ? ORDER BY scope LIMIT 1", ""
    while scope := db.value(sql, origin, scope):
        yield scope


_UNTIL = "FROM imports WHERE origin = ? AND scope = ? AND time <= ? AND position <= ?"


def recent_imports(view: View, origin: int | None, scope: str, until: int, limit: int) -> list[tuple[int, int, int]]:
    """The time, position and `dated` of each, newest first."""
    sql = f"SELECT time, position, dated {_UNTIL} ORDER BY time DESC, position DESC LIMIT ?"
    return view.db.query(sql, origin, scope, until, view.position, limit)


def count_imports(view: View, origin: int, scope: str) -> int:
    return int(view.db.value(f"SELECT COUNT(*) {_UNTIL}", origin, scope, view.at, view.position))


def last_imports(view: View, origins: Iterable[int | None], scope: str | None = None) -> list[ImportRecord]:
    """The last written for each of their scopes, or for one, unless it has been retracted."""
    where, scopes = (" AND scope = ?", [scope]) if scope else ("", [])
    sql = f"SELECT MAX(position) FROM imports WHERE origin IN ?{where} GROUP BY origin, scope"
    records = view.load(ImportRecord, sorted(view.db.column(sql, list(filter(None, origins)), *scopes)))
    return [records[position] for position, standing in view.standings(records).items() if standing.live]


def imported(db: Connection, origin: int | None, scope: str, kind: str) -> Iterator[list[int]]:
    """Pages of the records of one kind that the imports of an origin and scope wrote."""
    sql = "SELECT start, position FROM imports WHERE origin = ? AND scope = ? AND position > start + 1"
    for after, last in sorted(db.query(sql, origin, scope)):
        while page := lookups.positions_of(db, [kind], after=after, through=last, limit=_PAGE):
            yield page
            after = page[-1]


class IncidentIndex(Index):
    """Imported incidents by what outlasts a correction: a report's file name, or a row's id."""

    kinds = (EpisodeRecord.kind,)
    tables = (Table("imported_incidents", "name TEXT, position INTEGER", key="name, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if name := self._name(record):
            db.insert("imported_incidents", (name, record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if (name := self._name(before)) and not self._name(after):
            db.query("DELETE FROM imported_incidents WHERE name = ? AND position = ?", name, before.position)

    def _name(self, record: Record) -> str | None:
        if not (isinstance(record, EpisodeRecord) and record.origin and record.episode_kind == "incident"):
            return None
        return file_of(record).name if record.payload_type else row_id(record.key or "")


def file_of(record: Record) -> PurePath:
    return PurePath(record.json(PLACE, {}).get("file", ""))


def row_id(key: str) -> str:
    """The key of an incident from a table is `incident/START/ID`."""
    return key.split("/", 2)[-1]


def incidents_named(db: Connection, name: str) -> list[int]:
    return db.column("SELECT position FROM imported_incidents WHERE name = ?", name)


INDEXES = (AttributesIndex(), ImportIndex(), IncidentIndex())
