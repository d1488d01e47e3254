"""The tables of samples, checks, job runs and changes, and their queries. These ignore who the reader is."""

from collections.abc import Collection
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import AnnotationRecord
from watchkeep.core.records import Record
from watchkeep.feeds.records import ChangeRecord, CheckRecord, JobRunRecord, SamplesRecord

EARLIEST = -(2**62)
LATEST = 2**62

Entities = Collection[int]


class Series(NamedTuple):
    """`position` is that of its latest edit, and `last` the time of its latest point, whatever a view's clocks."""

    entity: int
    metric: str
    position: int
    last: int


class SampleIndex(Index):
    """`samples` has a row for each edit of a series: a block of points, or a verdict on such a block."""

    kinds = (SamplesRecord.kind, AnnotationRecord.kind)
    tables = (
        Table(
            "samples",
            "entity INTEGER, metric TEXT, position INTEGER, block INTEGER, earliest INTEGER, latest INTEGER",
            key="entity, metric, position",
            indexes=("entity, metric, latest", "entity, metric, earliest", "block"),
        ),
        Table("series", "entity INTEGER, metric TEXT, position INTEGER, latest INTEGER", key="entity, metric"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, AnnotationRecord):
            block = record.target
            edits = db.query("SELECT entity, metric, earliest, latest FROM samples WHERE block = ? LIMIT 1", block)
        else:
            assert isinstance(record, SamplesRecord)
            block = record.position
            edits = [] if record.dropped else [(*record.about, record.metric, *record.times)]
        for entity, metric, earliest, latest in edits:
            db.insert("samples", (entity, metric, record.position, block, earliest, latest))
            db.query(
                "INSERT INTO series VALUES (?, ?, ?, ?) ON CONFLICT (entity, metric) DO UPDATE SET"
                " position = excluded.position,"
                " latest = CASE WHEN excluded.latest > series.latest THEN excluded.latest ELSE series.latest END",
                *(entity, metric, record.position, latest),
            )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(before, SamplesRecord) and not before.dropped:
            key = (before.about[0], before.metric)
            db.query("DELETE FROM samples WHERE block = ?", before.position)
            db.query("DELETE FROM series WHERE entity = ? AND metric = ?", *key)
            position = db.value("SELECT MAX(position) FROM samples WHERE entity = ? AND metric = ?", *key)
            latest = db.value("SELECT MAX(latest) FROM samples WHERE entity = ? AND metric = ?", *key)
            if position is not None:
                db.insert("series", (*key, position, latest))


def series_of(db: Connection, entities: Entities | None) -> list[Series]:
    sql = "SELECT entity, metric, position, latest FROM series"
    rows = db.query(sql) if entities is None else db.query(f"{sql} WHERE entity IN ?", list(entities))
    return sorted(map(Series._make, rows))


def count_series(db: Connection) -> int:
    return int(db.value("SELECT COUNT(*) FROM series"))


def edits_between(db: Connection, entities: Entities, metric: str, since: int, until: int) -> list[tuple[int, int]]:
    """The position and the block of each edit that bears on a span of time."""
    # One bound goes to the database, which has an index for each.
    bound, time = ("earliest <= ?", until) if since == EARLIEST else ("latest >= ?", since)
    sql = f"SELECT position, block, earliest FROM samples WHERE entity IN ? AND metric = ? AND {bound}"
    return [(edit, block) for edit, block, earliest in db.query(sql, list(entities), metric, time) if earliest <= until]


def edits_after(db: Connection, entities: Entities, metric: str, after: int, through: int) -> dict[int, int]:
    """The positions of the edits in a span of the log, each with the earliest time that it touched."""
    sql = "SELECT position, earliest FROM samples WHERE entity IN ? AND metric = ? AND position > ? AND position <= ?"
    return dict(db.query(sql, list(entities), metric, after, through))


def block_starts(db: Connection, entities: Entities, metric: str, since: int, count: int) -> list[int]:
    """When the first few blocks from a time on begin."""
    sql = "SELECT earliest FROM samples WHERE entity IN ? AND metric = ? AND earliest >= ? ORDER BY earliest LIMIT ?"
    return db.column(sql, list(entities), metric, since, count)


class CheckIndex(Index):
    """`checks` has a row for each result, and `check_threads` for each check's latest.

    `thread` is the check's number. Dropping the latest result revives no other.
    """

    kinds = (CheckRecord.kind,)
    tables = (
        Table(
            "checks",
            "thread INTEGER, time INTEGER, position INTEGER, entity INTEGER, name TEXT, run TEXT",
            key="thread, time, position",
            indexes=("entity, name, run", "entity, time"),
        ),
        Table(
            "check_threads",
            "entity INTEGER, thread INTEGER, time INTEGER, position INTEGER, name TEXT, sender_key TEXT",
            key="entity, thread",
            indexes=("entity, name", "sender_key, entity"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, CheckRecord)
        if record.derived_from:
            return
        entity, check, result = record.about[0], record.check, (record.check_number, record.time, record.position)
        db.insert("checks", (*result, entity, check.get("name"), check.get("run")))
        # Once a clock that was set ahead has been put right, the results that it dated outrank no others.
        believable = record.written_at if record.written_at < record.recorded_at else LATEST
        db.query(
            "INSERT INTO check_threads VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (entity, thread) DO UPDATE SET"
            " time = excluded.time, position = excluded.position, name = excluded.name,"
            " sender_key = excluded.sender_key WHERE excluded.time >= check_threads.time OR check_threads.time > ?",
            *(entity, *result, check.get("name"), check.get("key"), believable),
        )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, CheckRecord) and not after.check:
            where = "WHERE entity = ? AND thread = ? AND time = ? AND position = ?"
            result = (after.about[0], after.check_number, after.time, after.position)
            db.query(f"UPDATE checks SET name = NULL, run = NULL {where}", *result)
            db.query(f"UPDATE check_threads SET name = NULL, sender_key = NULL {where}", *result)


class Latest(NamedTuple):
    """The latest result of one check."""

    check_number: int
    name: str
    time: int
    position: int


def latest_results(
    db: Connection, entities: Entities | None = None, *, name: str | None = None, key: str | None = None
) -> list[Latest]:
    conditions = {"entity IN ?": None if entities is None else list(entities), "name = ?": name, "sender_key = ?": key}
    given = {condition: value for condition, value in conditions.items() if value is not None}
    sql = f"SELECT thread, name, time, position FROM check_threads WHERE {' AND '.join(given) or 'TRUE'}"
    return list(map(Latest._make, db.query(sql, *given.values())))


def results_between(db: Connection, entities: Entities, since: int, until: int) -> list[int]:
    sql = "SELECT position FROM checks WHERE entity IN ? AND time >= ? AND time <= ? ORDER BY time, position"
    return db.column(sql, list(entities), since, until)


def results_of_check(db: Connection, check_number: int, since: int, until: int) -> list[int]:
    """The newest first."""
    sql = "SELECT position FROM checks WHERE thread = ? AND time >= ? AND time <= ? ORDER BY time DESC, position DESC"
    return db.column(sql, check_number, since, until)


def results_of_run(db: Connection, entity: int, name: str, run: str) -> list[int]:
    return db.column("SELECT position FROM checks WHERE entity = ? AND name = ? AND run = ?", entity, name, run)


class JobRunIndex(Index):
    kinds = (JobRunRecord.kind,)
    tables = (Table("job_runs", "position INTEGER, entity INTEGER, run TEXT", "position", ("entity, run",)),)

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, JobRunRecord)
        if run := record.run:
            db.insert("job_runs", (record.position, record.about[0], run["id"]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, JobRunRecord) and not after.run:
            db.query("DELETE FROM job_runs WHERE position = ?", after.position)


def job_run_versions(db: Connection, job: int, run: str) -> list[int]:
    """The newest first."""
    return db.column("SELECT position FROM job_runs WHERE entity = ? AND run = ? ORDER BY position DESC", job, run)


class ChangeIndex(Index):
    kinds = (ChangeRecord.kind,)
    tables = (
        Table(
            "events",
            "entity INTEGER, time INTEGER, position INTEGER, sender_key TEXT",
            key="entity, time, position",
            indexes=("time", "entity, sender_key"),
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        assert isinstance(record, ChangeRecord)
        if event := record.event:
            db.insert("events", (record.about[0], record.time, record.position, event["key"]))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(after, ChangeRecord) and not after.event:
            sql = "DELETE FROM events WHERE entity = ? AND time = ? AND position = ?"
            db.query(sql, after.about[0], after.time, after.position)


def changes_to(
    db: Connection, entities: Entities | None, *, after: int, until: int, through: int = LATEST
) -> list[tuple[int, int, int]]:
    """The entity, time and position of each change to these entities, or to any, oldest first."""
    where, chosen = ("", []) if entities is None else ("entity IN ? AND", [list(entities)])
    sql = f"SELECT entity, time, position FROM events WHERE {where} time > ? AND time <= ? AND position <= ?"
    return db.query(f"{sql} ORDER BY time, position", *chosen, after, until, through)


def changes_with_key(db: Connection, entity: int, key: str) -> list[int]:
    return db.column("SELECT position FROM events WHERE entity = ? AND sender_key = ?", entity, key)


INDEXES = (SampleIndex(), CheckIndex(), ChangeIndex(), JobRunIndex())
