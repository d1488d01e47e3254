"""Tables derived from the log: how a feature keeps its own, and those that the core keeps."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.kinds import AnnotationRecord, DropRecord, EntityRecord, NameRecord, SettingRecord
from watchkeep.core.records import ABOUT, DERIVED, NEEDS, SHARED, Record


class Index:
    """Tables derived from the log, in the transaction that writes it.

    Their rows must depend on the log alone, as it stands after any drops, and not on how writes were batched.
    Rebuilding and deep verification rely on that.
    """

    kinds: Collection[str] | None = ()
    """The kinds of record that it is given. None is every kind."""
    tables: Sequence[Table] = ()
    caches: Sequence[Table] = ()
    """Tables that are filled outside the log's transactions and can be emptied at any time."""

    copies_caches = True
    """Whether a copy of the store takes the caches along."""

    def apply(self, db: Connection, record: Record) -> None:
        """Take in the next record. On a rebuild, some of its parts may have been dropped."""

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        """A record has lost parts. Leave the rows that `apply` makes from `after`, and nothing of it in a cache."""

    def audit(self, db: Connection) -> Iterable[str]:
        """Name any damage to the cache tables."""
        return ()


# Cache rows cannot be checked against the log, so each ends with a checksum of the rest.


def sealed(*row: int | str | bytes | None) -> Row:
    checksum = 0
    for cell in row:
        checksum = zlib.crc32(cell if isinstance(cell, bytes) else f"{cell!r},".encode(), checksum)
    return (*row, checksum)


def broken_seals(db: Connection, table: Table) -> Iterator[str]:
    # A value of the first column at a time, as the whole table can be large.
    column = table.key.split(",")[0]
    for value in db.column(f"SELECT DISTINCT {column} FROM {table.name} ORDER BY {column}"):
        if any(row != sealed(*row[:-1]) for row in db.query(f"SELECT * FROM {table.name} WHERE {column} = ?", value)):
            yield f"table {table.name}: a row ({column}={value!r:.60}) was changed"


# The core's own indexes. Features query them through `lookups`.


class NameIndex(Index):
    kinds = (NameRecord.kind, EntityRecord.kind)
    tables = (
        Table("names", "number INTEGER, space TEXT, text TEXT, domain INTEGER", "number", ("space, text", "domain")),
        Table("moves", "position INTEGER, entity INTEGER, domain INTEGER", "position", ("entity, position",)),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, NameRecord):
            db.insert("names", (record.position, record.space, record.text, SHARED))
        elif isinstance(record, EntityRecord) and record.domain is not None:
            db.insert("moves", (record.position, record.about[0], record.domain))
            db.query("UPDATE names SET domain = ? WHERE number = ?", record.domain, record.about[0])

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, NameRecord):
            db.query("UPDATE names SET text = ? WHERE number = ?", after.text, after.position)


class RefIndex(Index):
    """What each record points to, derives from and quotes. Look-ups by entity, provenance and erasure walk this."""

    kinds = None
    tables = (Table("refs", "target INTEGER, kind TEXT, position INTEGER, via TEXT", "target, kind, position, via"),)

    def apply(self, db: Connection, record: Record) -> None:
        ways = (ABOUT, record.about), (NEEDS, record.needs), (DERIVED, record.derived_from)
        for via, targets in (*ways, *record.quotes.items()):
            for target in targets:
                db.insert("refs", (target, record.kind, record.position, via))


class AnnotationIndex(Index):
    kinds = (AnnotationRecord.kind,)
    tables = (
        Table(
            "annotations",
            "target INTEGER, position INTEGER, verdict TEXT, recorded_at INTEGER, successor INTEGER",
            key="target, position",
            indexes=("position", "successor"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, AnnotationRecord)
        db.insert("annotations", (record.target, record.position, record.verdict, record.recorded_at, record.successor))


class SettingIndex(Index):
    kinds = (SettingRecord.kind,)
    tables = (
        Table(
            "settings",
            "section TEXT, name TEXT, position INTEGER",
            key="section, name, position",
            indexes=("section, position",),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, SettingRecord) and (setting := record.setting):
            db.insert("settings", (record.section, setting["key"], record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, SettingRecord) and "setting" in after.dropped:
            db.query("DELETE FROM settings WHERE section = ? AND position = ?", after.section, after.position)


class DropIndex(Index):
    kinds = (DropRecord.kind,)
    tables = (Table("drops", "target INTEGER, position INTEGER, cause TEXT", "target, position", ("cause, position",)),)

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, DropRecord)
        for target, _ in record.taken:
            db.insert("drops", (target, record.position, record.cause))


CORE_INDEXES = (NameIndex(), RefIndex(), AnnotationIndex(), SettingIndex(), DropIndex())
