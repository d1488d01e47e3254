"""Rebuilding a live store: the derived tables are made afresh in a scratch file, and rows that differ are mended."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from watchkeep.core import log, schema
from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.schema import Progress
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.core.verification import Difference, differing_rows, scratch_database
from watchkeep.core.writer import Writer

_MOST_REPAIRS = 100_000
_ROUNDS = 3


def rebuild_store(session: Session, progress: Progress | None) -> None:
    """What is written during a round may derive from a wrong row, so only a round that finds none is the last."""
    store = session.store
    for _ in range(_ROUNDS):
        with store.database.transaction("read") as db:
            wrong = _wrong_rows(db, store, progress)
            last_drop = log.read_head(db).last_drop if wrong else 0
        if wrong is None:
            break
        if not wrong:
            _empty_caches(store)
            return
        session.in_steps(wrong, partial(_repair, last_drop=last_drop))
    with store.database.transaction("write") as db:
        schema.rebuild(db, store.indexes, progress)


def _wrong_rows(db: Connection, store: Store, progress: Progress | None) -> list[tuple[Table, Difference]] | None:
    """None if the damage is too great to mend row by row."""
    if not db.tables() >= {table.name for table in schema.derived_tables(store.indexes)} or db.check_storage():
        return None
    with scratch_database(store.indexes) as scratch:
        schema.derive(db, store.indexes, progress, into=scratch)
        tables = [table for index in store.indexes for table in index.tables]
        found = ((table, one) for table in tables for one in differing_rows(table, db, scratch))
        wrong = list(islice(found, _MOST_REPAIRS))
    return wrong if len(wrong) < _MOST_REPAIRS else None


def _repair(tx: Writer, wrong: Iterator[tuple[Table, Difference]], *, last_drop: int) -> None:
    """What has changed since it was compared is left to the next round. After a drop, a row may hold erased text."""
    for table, (expected, actual) in wrong:
        key = [name.strip() for name in table.key.split(",")]
        row: Row = expected or actual[0]
        where = f"FROM {table.name} WHERE {' AND '.join(f'{name} = ?' for name in key)}"
        values = [row[table.column_names.index(name)] for name in key]
        if tx.transaction.head.last_drop == last_drop and tx.db.query(f"SELECT * {where}", *values) == actual:
            tx.db.query(f"DELETE {where}", *values)
            if expected:
                tx.db.insert(table.name, expected)


def _empty_caches(store: Store) -> None:
    # One index's caches refer to each other, so they go together.
    for index in store.indexes:
        if index.caches:
            with store.database.transaction("cache") as db:
                for table in index.caches:
                    db.reset(table)
