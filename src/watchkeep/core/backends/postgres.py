"""A store in one schema of a PostgreSQL database."""

import hashlib
import itertools
import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import Int8BinaryDumper, Int8Dumper

from watchkeep.core.backends.database import (
    WAIT_FOR_WRITER_SECONDS,
    Connection,
    Database,
    Mode,
    Pool,
    Row,
    Table,
    Undecided,
)
from watchkeep.core.backends.turns import ThreadTurns
from watchkeep.core.errors import Corrupt, InvalidInput, Unavailable

Cursor = psycopg.RawCursor[Row]

_MOST_READERS = 16
_MOST_ROWS_WITHOUT_COPY = 128
_MOST_HELD = 32
_MOST_PREPARED = 400
# A longer list of rows seldom comes again in the same shape.
_MOST_PREPARED_PARAMETERS = 40
_STREAMED_ROWS = 100
# The "C" collation sorts text as SQLite and Python do.
_TYPES = {"INTEGER": "BIGINT", "REAL": "DOUBLE PRECISION", "TEXT": 'TEXT COLLATE "C"', "BLOB": "BYTEA"}
_PARAMETERS = {"?": "${}", "IN ?": "= ANY(${})", "NOT IN ?": "<> ALL(${})"}
# A peer that has vanished is noticed within a minute. The URL overrides any of these.
_DEFAULTS = {
    "application_name": "watchkeep",
    "connect_timeout": "10",
    "keepalives_idle": "20",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "50000",
}
# Every statement is a look-up by index. A plan to scan, made while a table was small, would outlast its growth.
_SETTINGS = (
    *("enable_seqscan = off", "enable_mergejoin = off", "enable_hashjoin = off", "jit = off"),
    f"lock_timeout = '{WAIT_FOR_WRITER_SECONDS}s'",
)
_KEEPALIVES = ("tcp_keepalives_idle = 20", "tcp_keepalives_interval = 10", "tcp_keepalives_count = 3")
_DURABLE = "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
# The primary can answer instead, so a standby is not waited for.
_STANDBY_OPTIONS = {"target_session_attrs": "any", "connect_timeout": "2", "tcp_user_timeout": "5000"}
_READ_ONLY_FLAGS = ("default_transaction_read_only", "in_hot_standby")
_LARGEST_REWRITTEN = 64 * 2**20


@lru_cache(maxsize=1024)
def _translate(sql: str) -> bytes:
    numbers = itertools.count(1)

    def replace(found: re.Match[str]) -> str:
        return _PARAMETERS[found[0]].format(next(numbers)) if found[0] in _PARAMETERS else found[0]

    return re.sub(r"'[^']*'|(?:(?:NOT )?IN )?\?", replace, sql).encode()


def _execute(cursor: Cursor, sql: str, parameters: Sequence[Any]) -> None:
    recurs = 0 < len(parameters) <= _MOST_PREPARED_PARAMETERS or sql.startswith("SELECT")
    cursor.execute(_translate(sql), parameters or None, prepare=None if recurs else False)


class Driver(psycopg.Connection[Row]):
    pooled = False
    """A pooler such as PgBouncer may give each transaction another session, so nothing may be left in one."""


class _NumberLoader(Loader):
    """SUM and AVG give a plain number, as in SQLite."""

    def load(self, data: Buffer) -> int | float:
        return float(data) if b"." in bytes(data) else int(data)


class _IntegerDumper(Int8Dumper):
    """Every integer has 64 bits, and a boolean is 0 or 1, as in SQLite."""

    def dump(self, obj: Any) -> bytes:
        return b"%d" % obj


class PostgresConnection(Connection):
    """Every other writer waits out this one's round trips, so a change travels with the next query, or the commit."""

    def __init__(self, driver: Driver, database: "PostgresDatabase") -> None:
        super().__init__()
        self._driver = driver
        self._database = database
        self._cursor = psycopg.RawCursor(driver)
        self._streams = itertools.count()
        self._held: list[tuple[str, Sequence[Any]]] = []
        self._holding = True

    def commit(self) -> None:
        super().flush()
        try:
            self._run("COMMIT", ())
        except Unavailable as error:
            if self._is_open() or self._driver.info.transaction_status == TransactionStatus.INERROR:
                raise
            raise Undecided(*error.args) from error

    def flush(self) -> None:
        super().flush()
        self._send_held()

    def mark(self) -> None:
        # A step that fails is undone alone, so its error cannot be left for a later one to meet.
        self._send_held()
        self._holding = False
        super().mark()

    def create(self, table: Table) -> None:
        if self.value("SELECT current_schema()") is None:
            self._run(f'CREATE SCHEMA "{self._database.schema}"', ())
        columns = re.sub(r"\b[A-Z]+\b", lambda word: _TYPES.get(word[0], word[0]), table.columns)
        self._run(f"CREATE TABLE {table.name} ({columns}, PRIMARY KEY ({table.key}))", ())
        # An index rewrites large blocks of numbers, and compressing them would take most of the time.
        for blob in re.findall(r"(\w+) BLOB", table.columns) if table.wide else ():
            self._run(f"ALTER TABLE {table.name} ALTER COLUMN {blob} SET STORAGE EXTERNAL", ())
        self._create_indexes(table)

    def reset(self, table: Table) -> None:
        # To a reader's earlier snapshot, a table that was dropped and made again would look empty.
        if table.name in self.tables():
            self.query(f"DELETE FROM {table.name}")
        else:
            self.create(table)

    def tables(self) -> set[str]:
        return set(self.column("SELECT tablename FROM pg_tables WHERE schemaname = ?", self._database.schema))

    def _is_open(self) -> bool:
        return self._driver.info.transaction_status == TransactionStatus.INTRANS

    def _stream(self, sql: str) -> Iterator[Row]:
        name = f"stream_{next(self._streams)}"
        self._run(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", ())
        while rows := self._run(f"FETCH {_STREAMED_ROWS} FROM {name}", ()):
            yield from rows
        self._run(f"CLOSE {name}", ())

    def _run(self, sql: str, parameters: Sequence[Any]) -> list[Row]:
        is_change = sql.startswith(("INSERT", "UPDATE", "DELETE")) and "RETURNING" not in sql
        if is_change and self._holding and len(self._held) < _MOST_HELD:
            self._held.append((sql, parameters))
            return []
        # A pipeline takes one statement at a time.
        if ";" in sql:
            self._send_held()
        with self._database.explained():
            with self._after_held() if self._held else nullcontext():
                _execute(self._cursor, sql, parameters)
            return self._cursor.fetchall() if self._cursor.rownumber is not None else []

    @contextmanager
    def _after_held(self) -> Iterator[None]:
        """Sends the held changes, and what is executed inside, in one round trip."""
        held, self._held = self._held, []
        try:
            with self._database.explained(), self._driver.pipeline():
                cursor = psycopg.RawCursor(self._driver)
                for sql, parameters in held:
                    _execute(cursor, sql, parameters)
                yield
        except Exception as error:
            self._lost = error
            raise

    def _send_held(self) -> None:
        if self._held:
            with self._after_held():
                pass

    def _insert_rows(self, table: str, rows: list[Row]) -> None:
        if len(rows) <= _MOST_ROWS_WITHOUT_COPY:
            values = ",".join([f"({','.join('?' * len(rows[0]))})"] * len(rows))
            self._run(f"INSERT INTO {table} VALUES {values}", [value for row in rows for value in row])
            return
        self._send_held()
        with self._database.explained(), self._cursor.copy(f"COPY {table} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(row)


class PostgresDatabase(Database):
    remains = (
        "PostgreSQL's write-ahead log, with its archives and replicas, keeps the erased text until it is recycled;"
        " dead rows may stay in the files of a table that is large or in use, until VACUUM FULL is run on it"
    )

    def __init__(self, url: str, *, standby: dict[str, str] | None = None) -> None:
        self._options, self.schema, standbys = _parse(url)
        if standby:
            self._options |= {"hostaddr": "", **standby, **_STANDBY_OPTIONS}
        else:
            self.standbys = [PostgresDatabase(url, standby=address) for address in standbys]
        hosts, ports, database = (self._options.get(name, "") for name in ("host", "port", "dbname"))
        servers = zip(hosts.split(","), itertools.cycle(ports.split(",")))
        addresses = ",".join(f"{host}:{port}" if port else host for host, port in servers)
        self.name = f"postgresql://{addresses}/{database}?schema={self.schema}"
        self._pool = Pool(self.name, self._connect)
        self._readers = threading.Semaphore(_MOST_READERS)
        self.writers = ThreadTurns()
        self._settings = (f'search_path = "{self.schema}"', *_SETTINGS)
        # Held to the end of the transaction, this lock makes commit order the same as position order.
        lock = f"SELECT pg_advisory_xact_lock({_lock_number(self.schema)})"
        self._opening: dict[Mode, list[str]] = {
            "read": [],
            "write": [_DURABLE, lock],
            "cache": ["SET LOCAL synchronous_commit = off", lock],
            "spare": ["SET LOCAL synchronous_commit = off"],
        }

    def key_file(self, identity: str) -> Path:
        return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "watchkeep" / f"{identity}.key"

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[Connection]:
        with self.turn(self._readers if mode == "read" else self.writers, mode):
            driver = self._started(mode)
            try:
                connection = PostgresConnection(driver, self)
                lock = _lock_number(self.schema)
                if mode == "spare" and not connection.value("SELECT pg_try_advisory_xact_lock(?)", lock):
                    raise Unavailable(f"{self.name} is busy")
                yield connection
                connection.commit()
            finally:
                self._give_back(driver, mode)

    def glance(self, sql: str, *parameters: Any) -> list[Row]:
        """One round trip in place of three. If anything is amiss, a transaction reconnects or gives the cause."""
        with self.turn(self._readers, "read"):
            driver = self._pool.take()
            try:
                with suppress(Unavailable):
                    if not driver.pooled:
                        rows = PostgresConnection(driver, self).query(sql, *parameters)
                        if not self._is_demoted(driver, "read"):
                            return rows
            finally:
                self._give_back(driver, "read")
        return super().glance(sql, *parameters)

    def vacuum(self) -> None:
        """Only a rewrite clears the bytes, but it locks readers out, so a large table just has its space freed."""
        with self.explained(), self._connect() as driver:
            db = PostgresConnection(driver, self)
            for table in (f'"{self.schema}".{name}' for name in sorted(db.tables())):
                if db.value("SELECT pg_relation_size(to_regclass(?))", table):
                    size = db.value("SELECT pg_total_relation_size(to_regclass(?))", table)
                    db.query(f"VACUUM (FULL {size <= _LARGEST_REWRITTEN}, ANALYZE, SKIP_LOCKED) {table}")

    def close(self) -> None:
        self._pool.close()
        for standby in self.standbys:
            standby.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except psycopg.Error as error:
            cause = " ".join(str(error).partition("\n")[0].split())
            if isinstance(error, psycopg.IntegrityError | psycopg.errors.DataCorrupted | psycopg.errors.UndefinedTable):
                raise Corrupt(f"{self.name} is damaged: {cause}") from error
            if isinstance(error, psycopg.DataError | psycopg.errors.ProgramLimitExceeded):
                raise InvalidInput(f"PostgreSQL cannot take this value: {cause}") from error
            raise Unavailable(f"{self.name}: {cause}") from error

    def _started(self, mode: Mode) -> Driver:
        """A connection in a new transaction. A fresh one replaces one that died or lost its primary while idle."""
        with suppress(_Lost):
            return self._start(self._pool.take(), mode)
        self._pool.drain()
        return self._start(self._connect(), mode)

    def _start(self, driver: Driver, mode: Mode) -> Driver:
        begin = f"BEGIN ISOLATION LEVEL {'REPEATABLE READ READ ONLY' if mode == 'read' else 'READ COMMITTED'}"
        settings = [f"SET LOCAL {setting}" for setting in self._settings] if driver.pooled else []
        try:
            with self.explained():
                driver.execute("; ".join([begin, *settings, *self._opening[mode]]).encode(), prepare=False)
        except BaseException as error:
            lost = driver.broken
            driver.close()
            if lost:
                raise _Lost(*error.args) from error
            raise
        if self._is_demoted(driver, mode):
            driver.close()
            raise _Lost(f"{self.name} is read-only")
        return driver

    def _is_demoted(self, driver: Driver, mode: Mode) -> bool:
        """A switchover can leave the old primary's connections open, and what is read through them would be stale."""
        needs_primary = mode == "write" or self._options.get("target_session_attrs") == "read-write"
        return needs_primary and "on" in map(driver.info.parameter_status, _READ_ONLY_FLAGS)

    def _give_back(self, driver: Driver, mode: Mode) -> None:
        with suppress(psycopg.Error):
            # After a rollback psycopg forgets its prepared statements, and a read has nothing to undo.
            (driver.commit if mode == "read" else driver.rollback)()
        if driver.info.transaction_status == TransactionStatus.IDLE and not driver.info.pipeline_status:
            self._pool.give_back(driver)
        else:
            driver.close()

    def _connect(self) -> Driver:
        with self.explained():
            driver = Driver.connect(autocommit=True, **self._options)
            driver.prepared_max = _MOST_PREPARED
            driver.adapters.register_loader("numeric", _NumberLoader)
            for kind in (int, bool):
                driver.adapters.register_dumper(kind, Int8BinaryDumper)
                driver.adapters.register_dumper(kind, _IntegerDumper)
            # A pooler greets its clients with a process id of its own making.
            driver.pooled = driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,)
            if driver.pooled:
                driver.prepare_threshold = None
            else:
                driver.execute("; ".join(f"SET {setting}" for setting in (*self._settings, *_KEEPALIVES)).encode())
        if (encoding := driver.info.parameter_status("server_encoding")) != "UTF8":
            driver.close()
            raise InvalidInput(f"{self.name} has the encoding {encoding}; create the database with ENCODING 'UTF8'")
        return driver


class _Lost(Unavailable):
    """The connection is gone, or no longer leads to the primary."""


def _lock_number(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"watchkeep {name}".encode()).digest()[:7])


def _parse(url: str) -> tuple[dict[str, Any], str, list[dict[str, str]]]:
    """libpq's options, and the parameters that are watchkeep's own: the schema, and the standbys' addresses."""
    base, _, query = url.partition("?")
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    own = {name: unquote(value) for name, _, value in pairs if name in ("schema", "standbys")}
    schema = own.get("schema", "watchkeep")
    if not re.fullmatch(r"[\w-]{1,63}", schema, re.ASCII):
        raise InvalidInput(f"a schema's name is up to 63 letters, digits, _ and -; {schema!r:.80} is not")
    try:
        options = conninfo_to_dict(f"{base}?{'&'.join(''.join(pair) for pair in pairs if pair[0] not in own)}")
    except psycopg.Error:
        # The driver's message can quote the password.
        raise InvalidInput(
            "not a PostgreSQL URL, which reads postgresql://USER@HOST:PORT/DATABASE?schema=NAME"
        ) from None
    if "," in str(options.get("host", "")) or "standbys" in own:
        options.setdefault("target_session_attrs", "read-write")
    standbys = [_address(standby) for standby in own["standbys"].split(",")] if "standbys" in own else []
    return {**_DEFAULTS, **options, "client_encoding": "UTF8"}, schema, standbys


def _address(standby: str) -> dict[str, str]:
    if not (found := re.fullmatch(r"(?:\[([\da-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?", standby.strip())):
        raise InvalidInput("standbys is a list of HOST or HOST:PORT, with commas between them")
    return {"host": found[1] or found[2], "port": found[3] or "5432"}
