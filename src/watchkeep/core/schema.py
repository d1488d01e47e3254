"""Creating a store, recognising one, and making its derived tables from the log, as for a migration."""

import fnmatch
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from watchkeep.core import log
from watchkeep.core.backends.database import Connection, Database, Table
from watchkeep.core.errors import Corrupt, InvalidInput
from watchkeep.core.index import Index
from watchkeep.core.kinds import KeyRecord, UpgradeRecord
from watchkeep.core.log import MALFORMED, LogAudit, StoredRecord, name_record, read_log
from watchkeep.core.proof.merkle import EMPTY_ROOT
from watchkeep.core.proof.signed_notes import sign_checkpoint
from watchkeep.core.records import system_record
from watchkeep.core.signing import KeyFile, origin_of

RETIRED_TABLES: tuple[str, ...] = ("vector_hnsw_*",)
"""Patterns for the derived tables that only earlier formats have. One left behind would keep erased text."""


Progress = Callable[[int, int], object]
"""Called now and then with the records done so far and their total."""

_REPORT_EVERY = 500


def identify(database: Database, indexes: Sequence[Index]) -> str | None:
    """The identity of the store in this database, which is migrated if it is older. None if there are no tables."""
    with database.transaction("read") as db:
        if not (tables := db.tables()):
            return None
        if not tables >= {"head", "records"}:
            raise InvalidInput(f"{database.name} is not a watchkeep store")
        identity, outdated = _identity(db), _is_outdated(db, database.name)
    if outdated:
        with database.transaction("write") as db:
            if _is_outdated(db, database.name):
                released = db.value("SELECT format FROM head")
                db.query("UPDATE head SET format = ?", log.FORMAT)
                if released == 1:
                    _record_setbacks(db)
                # The log never changes shape, so what a new format needs can always be derived from it.
                retired = [name for pattern in RETIRED_TABLES for name in fnmatch.filter(db.tables(), pattern)]
                for name in (*retired, *(table.name for table in derived_tables(indexes))):
                    db.query(f"DROP TABLE IF EXISTS {name}")
                rebuild(db, indexes)
    return identity


def _record_setbacks(db: Connection) -> None:
    """Say where format 1 let the time go back. The rebuild then refuses any setback that it could not have written."""
    if setbacks := log.find_setbacks(db):
        head = log.read_head(db)
        latest = max(head.recorded_at, *(time for _, time in setbacks))
        upgrade = system_record(UpgradeRecord(setbacks=setbacks), position=head.size + 1, recorded_at=latest)
        log.append(db, head, upgrade, {})
        log.write_head(db, head)


def create(database: Database, indexes: Sequence[Index], key_file: Callable[[str], KeyFile]) -> str:
    """Make the tables and the signing key, unless another process has just done so. Returns the identity."""
    with database.transaction("write") as db:
        if not db.tables():
            create_tables(db, indexes)
            identity = secrets.token_hex(8)
            key = key_file(identity).generate(origin_of(identity))
            head = log.Head(identity, size=0, recorded_at=0, frontier=[], last_drop=0, last_move=0)
            # It dates from the epoch, so that a simulation may start its clock anywhere.
            first = system_record(KeyRecord(key=str(key.public)), position=1, recorded_at=0)
            log.append(db, head, first, {})
            db.insert("head", (log.FORMAT, identity, 1, 0, head.frontier[0], sign_checkpoint(key, 0, EMPTY_ROOT)))
        return _identity(db)


def _identity(db: Connection) -> str:
    # A store whose head is damaged still opens, so that it can be verified.
    return str(db.value("SELECT identity FROM head") or "unknown")


def _is_outdated(db: Connection, name: str) -> bool:
    versions = db.column("SELECT format FROM head")
    if len(versions) != 1:
        return False
    if not isinstance(version := versions[0], int) or version < 1:
        raise Corrupt(f"{name} is damaged: the table head gives its format as {version!r:.40}")
    if version > log.FORMAT:
        raise InvalidInput(f"{name} has format {version}, but this release reads up to {log.FORMAT}; upgrade watchkeep")
    return version < log.FORMAT


def derived_tables(indexes: Sequence[Index]) -> list[Table]:
    return [table for index in indexes for table in (*index.tables, *index.caches)]


def create_tables(db: Connection, indexes: Sequence[Index]) -> None:
    for table in (*log.TABLES, *derived_tables(indexes)):
        db.create(table)


def indexes_by_kind(indexes: Sequence[Index]) -> Callable[[str], tuple[Index, ...]]:
    return cache(lambda kind: tuple(index for index in indexes if index.kinds is None or kind in index.kinds))


def applier(db: Connection, indexes: Sequence[Index]) -> Callable[[StoredRecord], None]:
    indexes_of = indexes_by_kind(indexes)

    def apply(stored: StoredRecord) -> None:
        try:
            record = stored.parse()
            for index in indexes_of(record.kind):
                index.apply(db, record)
        except MALFORMED as error:
            raise Corrupt(f"{name_record(stored.position)} is not as watchkeep writes one: {error!r:.200}") from error

    return apply


def reporting(records: Iterable[StoredRecord], total: int, progress: Progress | None) -> Iterator[StoredRecord]:
    for done, stored in enumerate(records, 1):
        yield stored
        if progress and (done % _REPORT_EVERY == 0 or done == total):
            progress(done, total)


def intact(records: Iterable[StoredRecord], audit: LogAudit) -> Iterator[StoredRecord]:
    """The same records, each checked before it is passed on, so that nothing is built on a damaged one."""
    for stored in records:
        _refuse(audit.check(stored))
        yield stored
    _refuse(audit.finish())


def rebuild(db: Connection, indexes: Sequence[Index], progress: Progress | None = None) -> None:
    """Make every derived table afresh. The caches are left empty."""
    for table in derived_tables(indexes):
        db.reset(table)
    derive(db, indexes, progress, into=db)


def derive(db: Connection, indexes: Sequence[Index], progress: Progress | None, *, into: Connection) -> None:
    """Fill empty derived tables from this log. Another database gets the log too, as an index may look back in it."""
    apply, audit, size = applier(into, indexes), LogAudit(), db.value("SELECT size FROM head")
    for stored in intact(reporting(read_log(db), size, progress), audit):
        if into is not db:
            stored.insert(into)
        apply(stored)
    if audit.size != size:
        _refuse([f"it has {audit.size} records, but the table head counts {size}"])


def _refuse(problems: Iterable[str]) -> None:
    for problem in problems:
        raise Corrupt(f"the log is damaged: {problem}")
