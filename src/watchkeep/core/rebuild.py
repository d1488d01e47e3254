"""Making the derived tables from the log: for a rebuild, a migration, a copy and deep verification."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from watchkeep.core import log
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import Corrupt
from watchkeep.core.index import Index
from watchkeep.core.log_check import LogAudit, name_record
from watchkeep.core.raw_log import MALFORMED, StoredRecord, read_log

Progress = Callable[[int, int], object]
"""Called now and then with the records done so far and their total."""

_REPORT_EVERY = 500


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
    apply, audit, size = applier(db, indexes), LogAudit(), db.value("SELECT size FROM head")
    for stored in intact(reporting(read_log(db), size, progress), audit):
        apply(stored)
    if audit.size != size:
        _refuse([f"it has {audit.size} records, but the table head counts {size}"])


def _refuse(problems: Iterable[str]) -> None:
    for problem in problems:
        raise Corrupt(f"the log is damaged: {problem}")
