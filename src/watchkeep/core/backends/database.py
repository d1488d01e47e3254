"""The seam between the store and a SQL database.

Statements are written once, in the SQL that SQLite and PostgreSQL share. `?` is a parameter, and `IN ?` takes a list.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, Protocol, TypeVar

from watchkeep.core.backends.turns import ThreadTurns
from watchkeep.core.errors import Unavailable

Row = tuple[Any, ...]
Buffer = dict[str, list[Row]]
Mode = Literal["read", "write", "cache", "spare"]
"""A snapshot; the one durable writer of the log; a write to cache tables, which need not survive a crash; or such a
write that is `Unavailable` rather than wait for another."""

WAIT_FOR_WRITER_SECONDS = 300

_BUFFERED_ROWS = 2_000


class Undecided(Unavailable):
    """The answer to a commit was lost, so it may have taken effect."""


class Checkpoint(NamedTuple):
    changes: int
    waiting: dict[str, int]


class Turns(Protocol):
    def acquire(self, *, timeout: float) -> bool: ...

    def release(self) -> None: ...


@dataclass(frozen=True)
class Table:
    name: str
    columns: str
    """Of the types INTEGER (64 bits), REAL, TEXT (no NUL) and BLOB."""
    key: str
    indexes: tuple[str, ...] = ()
    """Each a list of columns."""
    wide: bool = False
    """Rows can run to kilobytes, so they are kept out of the key's tree."""

    @property
    def column_names(self) -> list[str]:
        return [column.split()[0] for column in self.columns.split(",")]


@lru_cache(maxsize=1024)
def _words(sql: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", sql))


class Connection(ABC):
    """One open transaction. Inserts wait in a buffer until a statement names their table, so they travel in bulk.

    Marks wait too: a step that only reads and inserts is undone by forgetting its rows, and needs no savepoint.
    """

    def __init__(self) -> None:
        self._waiting: Buffer = {}
        self._steps: list[Buffer] = []
        """The rows since each mark that the database has not yet been told of."""
        self._leading: dict[str, set[Any]] = {}
        """For the tables that `has` has been asked about, at least the first values of their waiting rows."""
        self._lost: Exception | None = None
        self.name_texts: Callable[[Collection[int]], list[str]] | None = None
        """Set by a store's transaction, which knows most names without a query. See `lookups.name_texts`."""
        self._changes = 0
        """Grows whenever the database is sent something that may change it."""

    def insert(self, table: str, row: Row) -> None:
        rows = (self._steps[-1] if self._steps else self._waiting).setdefault(table, [])
        rows.append(row)
        if table in self._leading:
            self._leading[table].add(row[0])
        if len(rows) >= _BUFFERED_ROWS:
            self.flush()

    def has(self, table: str, column: str, value: Any) -> bool:
        """Whether a row may have this value in the table's first column. Unlike a query, it leaves rows waiting."""
        if table not in self._leading:
            self._leading[table] = {row[0] for row in self.waiting(table)}
        sql = f"SELECT 1 FROM {table} WHERE {column} = ? LIMIT 1"
        return value in self._leading[table] or bool(self._run(sql, (value,)))

    def last_waiting(self, table: str) -> Row | None:
        """The row that was last inserted in this table, if it is still in the buffer."""
        for buffer in (*reversed(self._steps), self._waiting):
            if table in buffer:
                return buffer[table][-1]
        return None

    def waiting(self, table: str) -> Iterator[Row]:
        """The table's rows that are still in the buffer, in the order of their insertion."""
        for buffer in (self._waiting, *self._steps):
            yield from buffer.get(table, ())

    def peek(self, sql: str, *parameters: Any) -> list[Row]:
        """A query that leaves the waiting rows in the buffer, and so may not see them."""
        return self._run(sql, parameters)

    def query(self, sql: str, *parameters: Any) -> list[Row]:
        """Run any statement, and return its rows if it has any."""
        words, only_reads = _words(sql), sql.startswith("SELECT")
        self._changes += not only_reads
        if self._steps and not (only_reads and all(map(words.isdisjoint, self._steps))):
            self._place_marks()
        if self._waiting:
            self._send(words.intersection(self._waiting))
        return self._run(sql, parameters)

    def stream(self, sql: str) -> Iterator[Row]:
        """The rows of a query that may be too many to hold."""
        self.flush()
        return self._stream(sql)

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.query(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.query(sql, *parameters)]

    def flush(self) -> None:
        if self._lost:
            raise self._lost
        self._place_marks()
        self._send(list(self._waiting))

    def mark(self) -> None:
        self._steps.append({})

    def release(self) -> None:
        if not self._steps:
            self._run("RELEASE SAVEPOINT step", ())
            return
        step = self._steps.pop()
        outer = self._steps[-1] if self._steps else self._waiting
        longest = 0
        for table, rows in step.items():
            (held := outer.setdefault(table, [])).extend(rows)
            longest = max(longest, len(held))
        if longest >= _BUFFERED_ROWS:
            self.flush()

    def undo(self) -> None:
        """Go back to the latest mark, and release it."""
        if self._steps:
            self._steps.pop()
            return
        self._waiting.clear()
        self._run("ROLLBACK TO SAVEPOINT step", ())
        self.release()

    def checkpoint(self) -> Checkpoint:
        """Like `mark`, but it never costs a statement, and so cannot always be gone back to."""
        return Checkpoint(self._changes, {table: len(rows) for table, rows in self._waiting.items()})

    def take_back(self, checkpoint: Checkpoint) -> bool:
        """Forget the rows since a checkpoint. False if it is too late: the whole transaction must be rolled back."""
        if self._changes != checkpoint.changes or self._lost or not self._is_open():
            return False
        self._waiting = {table: self._waiting[table][:kept] for table, kept in checkpoint.waiting.items()}
        return True

    def reset(self, table: Table) -> None:
        """Leave this table there and empty, without disturbing any reader."""
        self.query(f"DROP TABLE IF EXISTS {table.name}")
        self.create(table)

    def check_storage(self) -> Iterable[str]:
        """Name any damage below the level of rows."""
        return ()

    def _place_marks(self) -> None:
        while self._steps:
            self._send(list(self._waiting))
            self._changes += 1
            self._run("SAVEPOINT step", ())
            self._waiting = self._steps.pop(0)

    def _send(self, tables: Iterable[str]) -> None:
        for table in tables:
            self._leading.pop(table, None)
            self._changes += 1
            try:
                self._insert_rows(table, self._waiting.pop(table))
            except Exception as error:
                # The rows may be those of steps that have succeeded, so nothing may commit without them.
                self._lost = error
                raise

    def _create_indexes(self, table: Table) -> None:
        for number, columns in enumerate(table.indexes):
            self._run(f"CREATE INDEX {table.name}_{number} ON {table.name} ({columns})", ())

    @abstractmethod
    def create(self, table: Table) -> None: ...

    @abstractmethod
    def tables(self) -> set[str]: ...

    @abstractmethod
    def _is_open(self) -> bool:
        """Whether no error has ended the transaction."""

    @abstractmethod
    def _stream(self, sql: str) -> Iterator[Row]: ...

    @abstractmethod
    def _run(self, sql: str, parameters: Sequence[Any]) -> list[Row]: ...

    @abstractmethod
    def _insert_rows(self, table: str, rows: list[Row]) -> None: ...


class Database(ABC):
    name: str
    """For messages: it holds no password."""
    writers: ThreadTurns
    """The threads of this process that write, or wait to. They queue here, where they hold no connection."""
    remains: str | None = None
    """Where erased text may outlast all that a client can do about it."""
    standbys: Sequence["Database"] = ()
    """Copies that follow this one, and may answer reads."""

    @abstractmethod
    def transaction(self, mode: Mode) -> AbstractContextManager[Connection]:
        """Commits on a clean exit and rolls back otherwise. The driver's errors come out as watchkeep's."""

    @abstractmethod
    def key_file(self, identity: str) -> Path:
        """Where the private key of the store with this identity is kept, unless the user says otherwise."""

    @abstractmethod
    def close(self) -> None: ...

    def glance(self, sql: str, *parameters: Any) -> list[Row]:
        """One query on what is committed now, by the cheapest way."""
        with self.transaction("read") as db:
            return db.query(sql, *parameters)

    def remove_if_empty(self) -> None:  # noqa: B027
        """Close the database and remove any file that a failed first transaction left."""

    def scrubbed(self, erasure: int) -> bool:
        """Whether `scrub` has nothing left to do for the erasures up to this position."""
        return True

    def scrub(self, erasure: int, latest: Callable[[], int] = int) -> None:  # noqa: B027
        """Clear the database's files of what the erasures up to this position deleted, where a client can.

        `latest` gives the last erasure so far, so that one clearing can serve all who have waited for it.
        """

    def empty_wal(self) -> None:  # noqa: B027
        """Clear the write-ahead log of what has been deleted, where a client can."""

    def vacuum(self) -> None:  # noqa: B027
        """Remove the old versions of rows, where the database keeps them."""

    @contextmanager
    def turn(self, queue: Turns, mode: Mode) -> Iterator[None]:
        seconds = 0 if mode == "spare" else WAIT_FOR_WRITER_SECONDS
        if not queue.acquire(timeout=seconds):
            raise Unavailable(f"{self.name} has been busy for {seconds} seconds")
        try:
            yield
        finally:
            queue.release()


class Closable(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=Closable)


class Pool(Generic[C]):
    """Connects in the caller's thread, so a failure comes at once with its cause and the next call tries afresh."""

    def __init__(self, name: str, connect: Callable[[], C]) -> None:
        self._name = name
        self._connect = connect
        self._idle: list[C] = []
        self._closed = False

    def take(self) -> C:
        if self._closed:
            raise Unavailable(f"{self._name} has been closed")
        return self._take_idle() or self._connect()

    def give_back(self, connection: C) -> None:
        self._idle.append(connection)
        if self._closed:
            self.drain()

    def drain(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def close(self) -> None:
        self._closed = True
        self.drain()

    def _take_idle(self) -> C | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None
