"""The importers' tables."""

from watchkeep.model.records import Record
from watchkeep.store.database import Connection, Table
from watchkeep.store.index import Index


class ProfileIndex(Index):
    """The latest word of each system on an entity, and the identifiers by which other systems may know it."""

    kinds = ("profile",)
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

    kinds = ("import",)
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


INDEXES = (ProfileIndex(), ImportIndex())
