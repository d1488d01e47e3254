"""A store in one SQLite file."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from watchkeep.core.backends import rewrite
from watchkeep.core.backends.database import WAIT_FOR_WRITER_SECONDS, Connection, Database, Mode, Pool, Row, Table
from watchkeep.core.backends.turns import ProcessTurns, ThreadTurns
from watchkeep.core.errors import Corrupt, InvalidInput, Unavailable, WatchkeepError
from watchkeep.core.files import create_private

_WAIT_FOR_READERS_SECONDS = 10
_TRY_MILLISECONDS = 300
# VACUUM is several times quicker than a rewrite in steps, and holds up writers only briefly at this size.
_LARGEST_VACUUMED = 32 * 2**20
# The largest of the tables that hold only hashes and numbers, and never lose a row.
_NEVER_ERASED = ("records", "refs")
_ROWS_PER_INSERT = (64, 16, 4, 3, 2, 1)
# Erased text must reach neither a free page nor a temporary file.
_SESSION = """
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -32000; PRAGMA journal_size_limit = 67108864
"""


@lru_cache(maxsize=1024)
def _translate(sql: str) -> str:
    return sql.replace("IN ?", "IN (SELECT value FROM json_each(?))")


@lru_cache(maxsize=1024)
def _insertion(table: str, columns: int, rows: int) -> str:
    # A failed insert ends the transaction, so OR FAIL spares SQLite the journal that would undo half of one.
    values = ",".join([f"({','.join('?' * columns)})"] * rows)
    return f"INSERT OR FAIL INTO {table} VALUES {values}"


class _Driver(sqlite3.Connection):
    synchronous = ""


class SqliteConnection(Connection):
    def __init__(self, driver: sqlite3.Connection, database: "SqliteDatabase") -> None:
        super().__init__()
        self._driver = driver
        self._database = database

    def create(self, table: Table) -> None:
        clustered = " WITHOUT ROWID" if "," in table.key and not table.wide else ""
        self._run(f"CREATE TABLE {table.name} ({table.columns}, PRIMARY KEY ({table.key})){clustered}", ())
        self._create_indexes(table)

    def tables(self) -> set[str]:
        return set(self.column("SELECT name FROM sqlite_master WHERE type = 'table'"))

    def check_storage(self) -> list[str]:
        return [f"SQLite reports: {fault}" for fault in self.column("PRAGMA integrity_check") if fault != "ok"]

    def _is_open(self) -> bool:
        return self._driver.in_transaction

    def _stream(self, sql: str) -> Iterator[Row]:
        try:
            cursor = self._driver.execute(sql)
            while rows := self._fetch_leniently(cursor):
                yield from rows
        except sqlite3.Error as error:
            raise self._database.explain(error) from error

    def _fetch_leniently(self, cursor: sqlite3.Cursor) -> list[Row]:
        """Verification must get to name a row whose text is no longer UTF-8."""
        self._driver.text_factory = lambda data: data.decode(errors="backslashreplace")
        try:
            return cursor.fetchmany(16)
        finally:
            self._driver.text_factory = str

    def _run(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        values = [to_json(value).decode() if isinstance(value, list) else value for value in parameters]
        try:
            return self._driver.execute(_translate(sql), values).fetchall()
        except sqlite3.Error as error:
            raise self._database.explain(error) from error

    def _insert_rows(self, table: str, rows: list[Row]) -> None:
        """Many rows to a statement, since each statement gives up the GIL and has to wait to get it back."""
        done = 0
        try:
            for count in _ROWS_PER_INSERT:
                while len(rows) - done >= count:
                    values = [value for row in rows[done : done + count] for value in row]
                    self._driver.execute(_insertion(table, len(rows[0]), count), values)
                    done += count
        except sqlite3.Error as error:
            raise self._database.explain(error) from error


class SqliteDatabase(Database):
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < (3, 35):  # The first with RETURNING.
            raise Unavailable(
                f"watchkeep needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version};"
                " use a newer build of Python, or PostgreSQL"
            )
        self.path = path.resolve()
        create_private(self.path)
        self.name = str(path)
        self._pool = Pool(self.name, self._connect)
        self.writers, self._processes = ThreadTurns(), ProcessTurns(self.path)
        self._has_wal = False

    def key_file(self, identity: str) -> Path:
        return Path(f"{self.path}.key")

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[Connection]:
        with nullcontext() if mode == "read" else self._writing(mode), self._borrow() as driver:
            connection = SqliteConnection(driver, self)
            if mode != "read":
                if driver.synchronous != (wanted := "FULL" if mode == "write" else "NORMAL"):
                    driver.synchronous = ""
                    connection.query(f"PRAGMA synchronous = {wanted}")
                    driver.synchronous = wanted
                if not self._has_wal:
                    _turn_on_wal(connection)
                    self._has_wal = True
            with _impatient(connection) if mode == "spare" else nullcontext():
                connection.query("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            yield connection
            connection.flush()
            connection.query("COMMIT")

    def remove_if_empty(self) -> None:
        with self.transaction("read") as db:
            tables = db.tables()
        self.close()
        if not tables:
            self.path.unlink()

    def scrubbed(self, erasure: int) -> bool:
        with self.transaction("read") as db:
            return bool(db.value("PRAGMA user_version") >= erasure)

    def scrub(self, erasure: int, latest: Callable[[], int] = int) -> None:
        """Deleting zeroes a row, but not the stale copies that page splits have left, so tables are written anew."""
        if self.scrubbed(erasure):
            return
        try:
            with rewrite.sole_rewriter(self.path):
                if not self.scrubbed(erasure):
                    self._rewrite(max(erasure, latest()))
        except OSError as error:
            raise Unavailable(f"{self.name}: {error}") from error

    def _rewrite(self, erasure: int) -> None:
        rewrite.remove_leftovers(self)
        with self.transaction("read") as db:
            size = db.value("PRAGMA page_count") * db.value("PRAGMA page_size")
        if size > _LARGEST_VACUUMED and sys.platform != "win32":
            rewrite.rewrite_tables(self, but=_NEVER_ERASED)
        else:
            with self._writing("write"), closing(self._connect()) as driver:
                db = SqliteConnection(driver, self)
                # What VACUUM puts in its temporary file is only what is kept.
                db.query("PRAGMA temp_store = FILE")
                db.query("VACUUM")
        self.empty_wal()
        with self.transaction("write") as db:
            db.query(f"PRAGMA user_version = {erasure}")

    def empty_wal(self) -> None:
        """Writers must wait while this waits for readers, so it tries briefly and often."""
        deadline = time.monotonic() + _WAIT_FOR_READERS_SECONDS
        with closing(self._connect()) as driver:
            db = SqliteConnection(driver, self)
            db.query(f"PRAGMA busy_timeout = {_TRY_MILLISECONDS}")
            while True:
                db.query("PRAGMA wal_checkpoint(PASSIVE)")
                with self._writing("write"):
                    if not db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                        return
                if time.monotonic() >= deadline:
                    raise Unavailable(f"a long read is still using {self.name}")
                time.sleep(_TRY_MILLISECONDS / 1000)

    def close(self) -> None:
        self._pool.close()
        self._processes.tidy()

    def explain(self, error: sqlite3.Error) -> WatchkeepError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_NOTADB:
            return InvalidInput(f"{self.name} is not a watchkeep store")
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CONSTRAINT) or str(error).startswith("no such table"):
            return Corrupt(f"{self.name} is damaged: {error}")
        if str(error).startswith("Could not decode"):
            return Corrupt(f"{self.name} is damaged: it holds text that is not UTF-8")
        return Unavailable(f"{self.name}: {error}")

    @contextmanager
    def _writing(self, mode: Mode) -> Iterator[None]:
        with self.turn(self.writers, mode), self.turn(self._processes, mode):
            yield

    @contextmanager
    def _borrow(self) -> Iterator[_Driver]:
        driver = self._pool.take()
        try:
            yield driver
        finally:
            try:
                driver.rollback()
            except sqlite3.Error:
                driver.close()
            else:
                if isinstance(driver, _Frozen):
                    driver.close()
                else:
                    self._pool.give_back(driver)

    def _connect(self) -> _Driver:
        frozen = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()
        try:
            driver = sqlite3.connect(
                self.path.as_uri() + ("?mode=ro&immutable=1" if frozen else ""),
                uri=True,
                factory=_Frozen if frozen else _Driver,
                timeout=WAIT_FOR_WRITER_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=512,
            )
            driver.executescript(_SESSION)
        except sqlite3.Error as error:
            raise self.explain(error) from error
        return driver


class _Frozen(_Driver):
    """Reads a store in a read-only folder, where SQLite cannot make its WAL. It sees no change, so it is used once."""


@contextmanager
def _impatient(connection: Connection) -> Iterator[None]:
    connection.query("PRAGMA busy_timeout = 0")
    try:
        yield
    finally:
        connection.query(f"PRAGMA busy_timeout = {WAIT_FOR_WRITER_SECONDS * 1000}")


def _turn_on_wal(connection: Connection) -> None:
    """SQLite does not wait for this lock, which several processes want when they create one store together."""
    for pause in (0.01, 0.03, 0.1, 0.3, 1, 3, None):
        try:
            connection.query("PRAGMA journal_mode = WAL")
            return
        except Unavailable as error:
            if pause is None or getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(pause)
