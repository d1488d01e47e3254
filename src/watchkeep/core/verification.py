"""Checking a whole store, from one snapshot, without trusting anything derived."""

import heapq
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from watchkeep.core import log, schema
from watchkeep.core import signing as tree
from watchkeep.core.backends.database import Connection, Row, Table
from watchkeep.core.backends.sqlite import SqliteDatabase
from watchkeep.core.errors import Corrupt
from watchkeep.core.index import Index
from watchkeep.core.log import LogAudit, name_missing, name_record, read_log
from watchkeep.core.proof.signed_notes import BadProof, TreeHead, open_checkpoint
from watchkeep.core.signing import origin_of, public_keys, stored_checkpoint

_MOST_PROBLEMS = 100


class Verifier:
    """`problems` does the work. The attributes then say what it covered."""

    def __init__(self, db: Connection, indexes: Sequence[Index]) -> None:
        self._db = db
        self._indexes = indexes
        self.log = LogAudit()
        self.signed = 0
        self.unchecked: list[str] = []

    def problems(self, *, deep: bool, against: str | None = None) -> list[str]:
        with ExitStack() as stack:
            scratch = stack.enter_context(scratch_database(self._indexes)) if deep else None
            problems = self._collect(self._log_problems(scratch))
            log_is_intact = not problems
            if against is not None and self._db.tables() >= {"records", "parts"}:
                problems += self._collect(self._external_problems(against))
            if scratch and log_is_intact:
                problems += self._collect(self._derived_problems(scratch))
            elif scratch:
                self.unchecked.append("the derived tables were not checked, because the log itself is damaged")
        return problems

    def _collect(self, problems: Iterator[str]) -> list[str]:
        found: list[str] = []
        try:
            found.extend(islice(problems, _MOST_PROBLEMS))
        except Corrupt as error:
            found.append(str(error).removesuffix("; run `watchkeep ledger verify`"))
        if len(found) >= _MOST_PROBLEMS:
            self.unchecked.append(f"the check stopped after {_MOST_PROBLEMS} problems")
        return found

    def _log_problems(self, scratch: Connection | None) -> Iterator[str]:
        db = self._db
        if missing := {table.name for table in log.TABLES} - db.tables():
            yield from (f"the table {name} is missing" for name in sorted(missing))
            return
        apply = schema.applier(scratch, self._indexes) if scratch else None
        for stored in read_log(db):
            for problem in self.log.check(stored):
                apply = None
                yield problem
            if scratch and apply:
                stored.insert(scratch)
                apply(stored)
        yield from self.log.finish()
        yield from self._head_problems()

    def _head_problems(self) -> Iterator[str]:
        db, audit = self._db, self.log
        rows = db.query("SELECT identity, size, recorded_at, frontier FROM head")
        if len(rows) != 1:
            yield f"the table head has {len(rows)} rows in place of one"
            return
        identity, size, recorded_at, frontier = rows[0]
        last = size if isinstance(size, int) else audit.size
        for stray in db.column(
            "SELECT DISTINCT position FROM parts WHERE position < 1 OR position > ?", max(last, audit.size)
        ):
            yield f"the table parts has a row for position {stray!r:.40}, where the log has no record"
        if last > audit.size:
            yield f"{name_missing(audit.size + 1, last)}, or the size in the table head was changed"
        elif size != audit.size:
            yield f"the table head counts {size!r:.40} records, but the log goes on to {name_record(audit.size)}"
        elif audit.frontier is not None and (recorded_at, frontier) != (audit.recorded_at, b"".join(audit.frontier)):
            yield "the time or the tree in the table head does not match the records"
        if audit.frontier is not None:
            yield from self._signature_problems(identity)

    def _signature_problems(self, identity: str) -> Iterator[str]:
        keys = public_keys(self._db)
        if keys[-1].name != origin_of(identity):
            yield "the identity in the table head is not the one that the log's keys name"
        _, signed = stored_checkpoint(self._db, keys)
        if fault := self._mismatch(signed):
            yield f"the checkpoint in the table head {fault}"
        else:
            self.signed = signed.size

    def _external_problems(self, note: str) -> Iterator[str]:
        try:
            signed, _ = open_checkpoint(note, public_keys(self._db))
        except BadProof as error:
            yield f"the given checkpoint is not of this log, or the log's keys were replaced: {error}"
        else:
            if fault := self._mismatch(signed):
                yield f"the given checkpoint {fault}"

    def _mismatch(self, signed: TreeHead) -> str | None:
        size = self._db.value("SELECT MAX(position) FROM records") or 0
        if signed.size > size:
            return f"covers {signed.size:,} records, but the log has only {size:,}: it was rolled back or truncated"
        if tree.root_at(self._db, signed.size) != signed.root:
            return f"does not match the log's first {signed.size:,} records: history was rewritten"
        return None

    def _derived_problems(self, scratch: Connection) -> Iterator[str]:
        db, present = self._db, self._db.tables()
        yield from db.check_storage()
        for index in self._indexes:
            if missing := [table.name for table in (*index.tables, *index.caches) if table.name not in present]:
                yield from (f"the table {name} is missing" for name in missing)
                continue
            for table in index.tables:
                yield from differences(table, db, scratch)
            yield from index.audit(db)


@contextmanager
def scratch_database(indexes: Sequence[Index]) -> Iterator[Connection]:
    """Empty tables in a temporary file."""
    with (
        tempfile.TemporaryDirectory(prefix="watchkeep-") as folder,
        closing(SqliteDatabase(Path(folder, "scratch.db"))) as database,
        database.transaction("cache") as db,
    ):
        schema.create_tables(db, indexes)
        yield db


class Difference(NamedTuple):
    """The rows under one key."""

    expected: Row | None
    actual: list[Row]


# The order in which SQLite sorts a column that damage has left with values of several types.
_TYPE_ORDER = {type(None): 0, int: 1, float: 1, str: 2, bytes: 3}


def differing_rows(table: Table, actual: Connection, expected: Connection) -> Iterator[Difference]:
    columns = table.column_names
    key = [columns.index(name.strip()) for name in table.key.split(",")]

    def rows(db: Connection) -> Iterator[tuple[list[tuple[int, Any]], Connection, Row]]:
        for row in db.stream(f"SELECT {', '.join(columns)} FROM {table.name} ORDER BY {table.key}"):
            yield [(_TYPE_ORDER.get(type(row[place]), 4), row[place]) for place in key], db, row

    for _, group in groupby(heapq.merge(rows(expected), rows(actual), key=itemgetter(0)), itemgetter(0)):
        sides = [(side, row) for _, side, row in group]
        wanted = sides.pop(0)[1] if sides[0][0] is expected else None
        found = [row for _, row in sides]
        if wanted is None or len(found) != 1 or (wanted != found[0] and _changed(columns, wanted, found[0])):
            yield Difference(wanted, found)


def differences(table: Table, actual: Connection, expected: Connection) -> Iterator[str]:
    for wanted, found in differing_rows(table, actual, expected):
        if not found:
            fault = "is missing"
        elif len(found) > 1:
            fault = "is there more than once"
        elif wanted is None:
            fault = "was inserted: the log does not account for it"
        else:
            fault = f"was changed in {', '.join(_changed(table.column_names, wanted, found[0]))}"
        values = dict(zip(table.column_names, wanted or found[0], strict=True))
        where = ", ".join(f"{name}={values[name]!r:.60}" for name in map(str.strip, table.key.split(",")))
        record = f", of {name_record(values['position'])}," if isinstance(values.get("position"), int) else ""
        yield f"table {table.name}: the row ({where}){record} {fault}"


def _changed(columns: list[str], expected: Row, actual: Row) -> list[str]:
    # SQLite stores a NaN, the one value that differs from itself, as NULL.
    pairs = zip(columns, expected, actual, strict=True)
    return [name for name, old, new in pairs if old != (new if new == new else None)]
