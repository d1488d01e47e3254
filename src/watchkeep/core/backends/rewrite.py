"""Writing a SQLite file's tables onto fresh pages while others go on writing.

`secure_delete` zeroes a deleted row and a freed page, but not the stale copies that page splits leave in pages that are
still in use. VACUUM clears those, but keeps every writer out until it ends. Here each table is copied in short steps,
while triggers keep the copy up to date. The copy then takes the table's name, and all the old pages are freed.

A crash leaves the table whole, with a copy or an old table beside it. The next rewrite removes those first.
"""

import os
import secrets
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from watchkeep.core.backends.database import Connection, Database, Row

if sys.platform != "win32":
    import fcntl

_COPY, _OLD = "rewrite_copy", "rewrite_old"
_EVENTS = ("INSERT", "UPDATE", "DELETE")
_ROWS_AT_ONCE = 250
_STEP_SECONDS = 0.2


@contextmanager
def sole_rewriter(path: Path) -> Iterator[None]:
    """Waits for any other thread or process that is rewriting this store. Windows has no such lock."""
    if sys.platform == "win32":
        yield
        return
    lock = Path(f"{path}-rewrite")
    while True:
        with os.fdopen(os.open(lock, os.O_RDONLY | os.O_CREAT, path.stat().st_mode & 0o666)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # Whoever held it before has removed it, and others will lock a new one.
            if os.fstat(file.fileno()).st_nlink:
                try:
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                    fcntl.flock(file, fcntl.LOCK_UN)
                return


def rewrite_tables(database: Database, *, but: Collection[str]) -> None:
    """Only the `sole_rewriter` may call this."""
    with database.transaction("read") as db:
        tables = db.tables().difference(but, (_COPY, _OLD))
    for table in sorted(name for name in tables if not name.startswith("sqlite_")):
        copied = False
        while not copied:
            copy = _Copy(database, table)
            try:
                copied = copy.run()
            finally:
                remove_leftovers(database)


def remove_leftovers(database: Database) -> None:
    with database.transaction("read") as db:
        left = db.tables() & {_COPY, _OLD}
    if left:
        with database.transaction("cache") as db:
            _drop_triggers(db)
    for table in left:
        _in_steps(database, partial(_shrink, table=table))


class _Copy:
    def __init__(self, database: Database, table: str) -> None:
        self._database, self._table = database, table
        self._reached: Row = ()
        self._swapped = False

    def run(self) -> bool:
        """False if the table was made anew meanwhile, as by a rebuild, so that the copy is of no use."""
        with self._database.transaction("cache") as db:
            self._key = _key_of(db, self._table)
            columns = db.column("SELECT name FROM pragma_table_info(?)", self._table)
            self._columns = list(dict.fromkeys([*self._key, *columns]))
            self._create(db)
        _in_steps(self._database, self._copy_some)
        return self._swapped

    def _create(self, db: Connection) -> None:
        table = self._table
        sql = "SELECT type, sql FROM sqlite_master WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type DESC"
        for kind, definition in db.query(sql, table):
            # An index cannot be renamed, so it needs a name that the old one does not have.
            made = f"TABLE {_COPY}" if kind == "table" else f"INDEX {table}_{secrets.token_hex(4)} ON {_COPY}"
            db.query(f"CREATE {made} {definition[definition.index('(') :]}")
        insert = f"INSERT INTO {_COPY} ({_listed(self._columns)}) VALUES ({_listed(self._columns, 'NEW.')});"
        delete = f"DELETE FROM {_COPY} WHERE ({_listed(self._key)}) = ({_listed(self._key, 'OLD.')});"
        for event, body in zip(_EVENTS, (insert, delete + insert, delete), strict=True):
            db.query(f"CREATE TRIGGER rewrite_{event} AFTER {event} ON {table} BEGIN {body} END")

    def _copy_some(self, db: Connection) -> bool:
        if not db.value("SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", self._table):
            return False
        key, columns, start = _listed(self._key), _listed(self._columns), self._reached
        after = f"WHERE ({key}) > ({','.join('?' * len(start))})" if start else ""
        rest = f"FROM {self._table} {after} ORDER BY {key}"
        db.query(f"INSERT OR IGNORE INTO {_COPY} ({columns}) SELECT {columns} {rest} LIMIT {_ROWS_AT_ONCE}", *start)
        if last := db.query(f"SELECT {key} {rest} LIMIT 1 OFFSET {_ROWS_AT_ONCE - 1}", *start):
            self._reached = last[0]
            return True
        _drop_triggers(db)
        db.query(f"ALTER TABLE {self._table} RENAME TO {_OLD}")
        db.query(f"ALTER TABLE {_COPY} RENAME TO {self._table}")
        self._swapped = True
        return False


def _shrink(db: Connection, table: str) -> bool:
    """Dropping a large table at once would zero all its pages in one transaction."""
    key = _listed(_key_of(db, table))
    if last := db.query(f"SELECT {key} FROM {table} ORDER BY {key} LIMIT 1 OFFSET {_ROWS_AT_ONCE}"):
        db.query(f"DELETE FROM {table} WHERE ({key}) < ({','.join('?' * len(last[0]))})", *last[0])
    else:
        db.query(f"DROP TABLE {table}")
    return bool(last)


def _in_steps(database: Database, work: Callable[[Connection], bool]) -> None:
    """Call `work` until it says that there is no more. Other writers get their turns between the transactions."""
    more = True
    while more:
        with database.transaction("cache") as db:
            deadline = time.monotonic() + _STEP_SECONDS
            while (more := work(db)) and time.monotonic() < deadline:
                pass


def _key_of(db: Connection, table: str) -> list[str]:
    """The columns by which its rows are stored."""
    if "WITHOUT ROWID" not in db.value("SELECT sql FROM sqlite_master WHERE name = ?", table):
        return ["rowid"]
    return db.column("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", table)


def _drop_triggers(db: Connection) -> None:
    for event in _EVENTS:
        db.query(f"DROP TRIGGER IF EXISTS rewrite_{event}")


def _listed(columns: list[str], prefix: str = "") -> str:
    return ", ".join(prefix + column for column in columns)
