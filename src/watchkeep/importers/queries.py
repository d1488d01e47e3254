"""The importers' tables."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.records import PLACE, Record
from watchkeep.core.view import View
from watchkeep.importers.records import AttributesRecord, ImportRecord


class ProfileIndex(Index):
    """The latest word of each system on an entity, and the identifiers by which other systems may know it."""

    kinds = (AttributesRecord.kind,)
    tables = (
        Table("profiles", "position INTEGER, entity INTEGER, origin INTEGER, scope TEXT", "position", ("entity",)),
        Table(
            "identifiers", "position INTEGER, identifier TEXT, entity INTEGER", "position, identifier", ("identifier",)
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if earlier := record.data.get("replaces"):
            db.query("DELETE FROM profiles WHERE position = ?", earlier)
            db.query("DELETE FROM identifiers WHERE position = ?", earlier)
        db.insert("profiles", (record.position, record.about[0], record.origin, record.data["scope"]))
        for identifier in record.json("profile", {}).get("identifiers", ()):
            db.insert("identifiers", (record.position, identifier, record.about[0]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if "profile" in after.dropped:
            db.query("DELETE FROM identifiers WHERE position = ?", after.position)


class ImportIndex(Index):
    """One row for each import of structure. What it wrote lies between `start` and its own position."""

    kinds = (ImportRecord.kind,)
    tables = (
        Table(
            "imports",
            "origin INTEGER, scope TEXT, position INTEGER, start INTEGER, time INTEGER, dated INTEGER",
            key="origin, scope, time, position",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        data = record.data
        db.insert(
            "imports", (record.origin, data["scope"], record.position, data["start"], data["time"], int(data["dated"]))
        )


class ReportIndex(Index):
    """The incidents that were read from a report, by its file, so that a retitled report finds its own."""

    kinds = ("episode",)
    tables = (Table("incident_reports", "origin INTEGER, file TEXT, position INTEGER", key="origin, file, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if file := self._file(record):
            db.insert("incident_reports", (record.origin, file, record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if (file := self._file(before)) and not self._file(after):
            sql = "DELETE FROM incident_reports WHERE origin = ? AND file = ? AND position = ?"
            db.query(sql, before.origin, file, before.position)

    def _file(self, record: Record) -> str | None:
        is_report = record.origin and record.data["kind"] == "incident" and record.data.get("payload")
        return PurePath(record.json(PLACE, {}).get("file", "")).name if is_report else None


INDEXES = (ProfileIndex(), ImportIndex(), ReportIndex())


def attributes_of(view: View, entities: Iterable[int]) -> dict[int, dict[str, Any]]:
    """For each entity that has any. Where two systems give the same attribute, the later import wins."""
    records = view.records(view.about(entities, ["profile"]))
    replaced = {record.data.get("replaces") for record in records.values()}
    found: dict[int, dict[str, Any]] = {}
    for position, record in records.items():
        if position not in replaced:
            found.setdefault(record.about[0], {}).update(record.json("profile", {}).get("attributes", {}))
    return found


def answering_to(view: View, identifier: str) -> list[int]:
    """The entities that imports have given this identifier, as of the log's end."""
    return sorted(set(view.db.column("SELECT entity FROM identifiers WHERE identifier = ?", identifier)))
