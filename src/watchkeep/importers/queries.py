"""The importers' tables, and the questions asked of them."""

from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import AnnotationRecord, EntityRecord
from watchkeep.core.records import PLACE, Record
from watchkeep.core.view import View
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.graph.records import EndRecord, FactRecord
from watchkeep.importers.records import AttributesRecord, ImportRecord
from watchkeep.notes.records import DescriptionRecord, NoteRecord, SightingRecord

_PAGE = 500
_WRITTEN = (FactRecord, EntityRecord, NoteRecord, SightingRecord, DescriptionRecord)
_NEVER = 2**62
EVER = 1 - _NEVER
"""A time before all others."""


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
            "origin INTEGER, scope TEXT, position INTEGER, time INTEGER, dated INTEGER",
            key="origin, scope, time, position",
        ),
        # The stretches of the log that imports wrote, one for each step.
        Table(
            "import_spans",
            "origin INTEGER, scope TEXT, position INTEGER, start INTEGER, more INTEGER",
            key="origin, scope, position",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, ImportRecord)
        which = (record.origin, record.scope, record.position)
        db.insert("import_spans", (*which, record.start, int(bool(record.more))))
        if not record.step:
            db.insert("imports", (*which, record.time, int(record.dated)))


class Span(NamedTuple):
    position: int
    more: int


_SPANS = "FROM import_spans WHERE origin = ? AND scope = ? AND position <= ?"


def last_span(view: View, origin: int | None, scope: str) -> Span | None:
    rows = view.db.query(f"SELECT position, more {_SPANS} ORDER BY position DESC LIMIT 1", origin, scope, view.position)
    return Span(*rows[0]) if rows else None


def last_finished(view: View, origin: int | None, scope: str) -> int:
    """The position at which an import last ran to its end, or 0."""
    sql = f"SELECT position {_SPANS} AND more = 0 ORDER BY position DESC LIMIT 1"
    return int(view.db.value(sql, origin, scope, view.position) or 0)


def origins_and_scopes(view: View) -> Iterator[tuple[int, str]]:
    """Later ones included."""
    sql, origin = "SELECT MIN(origin) FROM import_spans WHERE origin > ?", 0
    while origin := view.db.value(sql, origin):
        yield from ((origin, scope) for scope in scopes_of(view.db, origin))


def scopes_of(db: Connection, origin: int) -> Iterator[str]:
    """A look-up for each, where DISTINCT would read every import that the origin ever had."""
    sql, scope = "SELECT scope FROM import_spans WHERE origin = ? AND scope > ? ORDER BY scope LIMIT 1", ""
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
    spans = (
        last_span(view, origin, one)
        for origin in filter(None, origins)
        for one in ([scope] if scope else scopes_of(view.db, origin))
    )
    records = view.load(ImportRecord, sorted(span.position for span in spans if span))
    return [records[position] for position, standing in view.standings(records).items() if standing.live]


class ImportedIndex(Index):
    """What imports have written, and until when it matters to them, so that a new import need not read its history.

    A fact or an entity matters until an import ends it. A note has its own time, until an import takes it back.
    """

    kinds = tuple(one.kind for one in (*_WRITTEN, EndRecord, AnnotationRecord))
    tables = (
        Table(
            "imported",
            "position INTEGER, origin INTEGER, kind TEXT, entity INTEGER, until INTEGER",
            key="position",
            indexes=("origin, kind, until, position", "entity, kind, until"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if not record.origin:
            return
        if isinstance(record, FactRecord):
            self._add(db, record, record.about[0], record.valid_to)
        elif isinstance(record, EntityRecord):
            if until := record.retired_at or None:
                sql = "UPDATE imported SET until = ? WHERE entity = ? AND kind = ? AND origin + 0 = ? AND until > ?"
                db.query(sql, until, record.about[0], record.kind, record.origin, until)
            self._add(db, record, record.about[0], until)
        elif isinstance(record, EndRecord):
            self._end(db, record.fact, record.valid_to)
        elif isinstance(record, AnnotationRecord):
            if record.verdict in ("retracted", "replaced"):
                self._end(db, record.target, -_NEVER)
        elif not isinstance(record, NoteRecord):
            self._add(db, record, record.about[0] if record.about else 0, None)
        elif record.message is None:  # A message is found by its own id, and never ended.
            self._add(db, record, 0, record.data.get("occurred_at"))

    def _add(self, db: Connection, record: Record, entity: int, until: int | None) -> None:
        db.insert("imported", (record.position, record.origin, record.kind, entity, _NEVER if until is None else until))

    def _end(self, db: Connection, position: int, at: int) -> None:
        db.query("UPDATE imported SET until = ? WHERE position = ? AND until > ?", at, position, at)


def imported_page(
    db: Connection, origin: int | None, scope: str, kind: str, after: tuple[int, int]
) -> list[tuple[int, int, int | None]]:
    """An origin's next records of one kind: each one's `until` and position, and whether this scope wrote it."""
    start = (
        "SELECT start FROM import_spans AS span WHERE span.origin = imported.origin AND scope = ?"
        " AND span.position > imported.position ORDER BY span.position LIMIT 1"
    )
    sql = (
        f"SELECT until, position, ({start}) < position FROM imported WHERE origin = ? AND kind = ?"
        " AND until = ? AND position > ? ORDER BY position LIMIT ?"
    )
    following = "SELECT MIN(until) FROM imported WHERE origin = ? AND kind = ? AND until > ?"
    (until, position), rows = after, list[Any]()
    # One `until` at a time, as SQLite would seek by the first of two columns alone, and most rows share theirs.
    while until is not None:
        rows += db.query(sql, scope, origin, kind, until, position, _PAGE - len(rows))
        if len(rows) == _PAGE:
            break
        until, position = db.value(following, origin, kind, until), 0
    return rows


def holds_more_than(db: Connection, origin: int | None, since: int, count: int) -> bool:
    """Whether an origin has that many records that a snapshot of it might end."""
    sql = "SELECT 1 FROM imported WHERE origin = ? AND kind IN ? AND until > ? LIMIT ?"
    lasting = db.query(sql, origin, [FactRecord.kind, EntityRecord.kind], since, count + 1)
    return len(lasting) + len(db.query(sql, origin, [NoteRecord.kind], EVER, count + 1)) > count


def imported_about(db: Connection, entities: list[int], kind: str, since: int) -> list[int]:
    """The facts or descriptions that any import gave these entities, less those that one ended before a time."""
    sql = "SELECT position FROM imported WHERE entity IN ? AND kind = ? AND until >= ?"
    return sorted(db.column(sql, entities, kind, since))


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


INDEXES = (AttributesIndex(), ImportIndex(), ImportedIndex(), IncidentIndex())
