"""An open store: its database, its indexes, its clock and its transactions."""

import os
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from watchkeep.core import log, schema, signing
from watchkeep.core.backends.database import Connection, Database, Mode
from watchkeep.core.backends.sqlite import SqliteDatabase
from watchkeep.core.errors import InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.index import (
    CORE_INDEXES,
    Index,
)
from watchkeep.core.log import NO_MARK, Basis, Head, read_head
from watchkeep.core.records import ERASED, SHARED, Space
from watchkeep.core.schema import indexes_by_kind
from watchkeep.core.signing import KeyFile
from watchkeep.core.time import micros

T = TypeVar("T")
Clock = Callable[[], datetime]

_REMEMBERED = 100_000


class Names:
    """The numbers that stand for entities, authors, domains and origins, whoever is reading.

    A name's number is the position of the record that logs it. So a number is never reused, and erasing an entity's id
    leaves the records that point to it well formed.

    Authors, domains and origins are few and never move, so transactions share the committed ones through `settled`,
    by number and by name.
    """

    def __init__(self, db: Connection, settled: dict[Any, Any], committed: int) -> None:
        self._db, self._settled, self._committed = db, settled, committed
        self._numbers: dict[tuple[Space, str], int] = {}
        self._entries: dict[int, tuple[str, int]] = {}

    def number(self, space: Space, text: str) -> int | None:
        if (number := self._settled.get((space, text))) and number <= self._committed:
            return int(number)
        if (space, text) not in self._numbers:
            rows = self._db.query("SELECT number, domain FROM names WHERE space = ? AND text = ?", space, text)
            if not rows:
                return None
            self.learn(space, text, *rows[0])
        return self._numbers[space, text]

    def numbers(self, space: Space, texts: Iterable[str]) -> dict[str, int]:
        """Like `number` for many, in one query. Those that are not known are left out."""
        wanted = [text for text in set(texts) if "\0" not in text]
        rows = self._db.query("SELECT text, number, domain FROM names WHERE space = ? AND text IN ?", space, wanted)
        for row in rows:
            self.learn(space, *row)
        return {text: number for text, number, _ in rows}

    def text(self, number: int) -> str:
        return self._entry(number)[0]

    def domain(self, entity: int) -> int:
        return self._entry(entity)[1]

    def fetch(self, numbers: Iterable[int]) -> None:
        """Look up many numbers in one query, ahead of asking for each."""
        if missing := [number for number in set(numbers).difference(self._entries) if number not in self._settled]:
            sql = "SELECT space, text, number, domain FROM names WHERE number IN ?"
            for space, text, number, domain in self._db.query(sql, missing):
                self._entries[number] = (ERASED if text is None else text, domain)
                if text is not None:
                    self._settle(space, text, number)

    def learn(self, space: Space, text: str, number: int, domain: int = SHARED) -> None:
        if len(self._numbers) >= _REMEMBERED:
            self._numbers.clear()
            self._entries.clear()
        self._numbers[space, text] = number
        self._entries[number] = (text, domain)
        self._settle(space, text, number)

    def moved(self, entity: int, domain: int) -> None:
        self._entries[entity] = (self.text(entity), domain)

    def forget(self) -> None:
        """After a drop or an undone step, which other transactions do not see."""
        self._numbers, self._entries, self._settled = {}, {}, {}

    def _settle(self, space: Space, text: str, number: int) -> None:
        if space != "entity" and number <= self._committed and len(self._settled) < _REMEMBERED:
            self._settled |= {(space, text): number, number: text}

    def _entry(self, number: int) -> tuple[str, int]:
        if number in self._settled:
            return self._settled[number], SHARED
        if number not in self._entries:
            self.fetch((number,))
        return self._entries[number]


class Caches:
    """What a process has worked out from committed records. A drop empties it, so nothing outlives its source."""

    def __init__(self) -> None:
        self.mark = NO_MARK
        """The furthest that the log was seen to reach. Any snapshot that begins later must hold it."""
        self._basis: Basis = ("", 0)
        self._entries: dict[Hashable, Any] = {}
        self._lock = threading.Lock()

    def under(self, head: Head) -> dict[Hashable, Any]:
        basis = head.basis
        with self._lock:
            if head.rewound or basis[0] != self._basis[0] or basis > self._basis:
                self._basis, self._entries, self.mark = basis, {}, head.mark
            elif head.size > self.mark[0]:
                self.mark = head.mark
            # A snapshot from before the drop must not put back what it can still see.
            return self._entries if basis == self._basis else {}

    def clear(self) -> None:
        with self._lock:
            self._entries = {}


class Transaction:
    """What the views and writers of one database transaction share."""

    def __init__(self, db: Connection, caches: Caches) -> None:
        self.db = db
        self.head = read_head(db, caches.mark)
        self.committed_size = self.head.size
        self.afterwards: dict[Hashable, Callable[[], object]] = {}
        """What to run once it has committed: once per key, however many calls of a batch ask."""
        self._shared = caches.under(self.head)
        self.names = Names(db, self._shared.setdefault(Names, {}), self.committed_size)
        self._private: dict[Hashable, Any] = {}

    def cache(self, key: Hashable, make: Callable[[], T]) -> T:
        # What is worked out from uncommitted records stays here, as they may yet be rolled back.
        entries = self._shared if self.head.size == self.committed_size else self._private
        found: T = entries[key] if key in entries else entries.setdefault(key, make())
        return found

    def forget_lookups(self) -> None:
        self.names.forget()
        self._private.clear()

    @contextmanager
    def step(self) -> Iterator[None]:
        """One call inside a batch: if it fails it leaves nothing, and the batch can go on."""
        before = self.head.copy(), self.afterwards.copy()
        self.db.mark()
        try:
            yield
        except BaseException:
            self.head, self.afterwards = before
            self.forget_lookups()
            self.db.undo()
            raise
        self.db.release()


class Store:
    def __init__(
        self, database: Database, indexes: Sequence[Index], *, clock: Clock | None, key: Path | None, create: bool
    ) -> None:
        self.database = database
        self.indexes = (*CORE_INDEXES, *indexes)
        self.indexes_of = indexes_by_kind(self.indexes)
        self.clock: Clock = clock or (lambda: datetime.now(UTC))
        self.caches = Caches()
        self.last_signed: str | None = None
        self._attached: dict[type, object] = {}
        self._thread = threading.local()
        self._key = key
        self._wrote = False
        identity = schema.identify(database, self.indexes)
        if not identity and not create:
            raise NotFound(f"{database.name} is empty: it holds no store")
        self.adopt(identity or schema.create(database, self.indexes, self._key_file))

    def adopt(self, identity: str) -> None:
        """Serve the log that has this identity. Only a restore changes it."""
        self.identity = identity
        self.key_file = self._key_file(identity)
        self.caches.clear()

    def attach(self, service: object) -> None:
        """Keep something that a feature needs for as long as the store is open, such as an embedder."""
        self._attached[type(service)] = service

    def attached(self, kind: type[T]) -> T | None:
        service = self._attached.get(kind)
        return service if isinstance(service, kind) else None

    def close(self) -> None:
        for service in self._attached.values():
            getattr(service, "close", lambda: None)()
        if self._wrote:
            # Nothing is lost without this signature: the next process that holds the key covers these records too.
            with suppress(WatchkeepError):
                signing.sign(self)
        self.database.close()

    def now(self, transaction: Transaction) -> int:
        head = transaction.head
        head.clock = micros(self.clock())
        return max(head.clock, head.recorded_at)

    @property
    def writing(self) -> Transaction | None:
        """The write transaction that this thread is inside, if any."""
        return getattr(self._thread, "transaction", None)

    @contextmanager
    def transaction(self, mode: Mode) -> Iterator[Transaction]:
        """A new transaction or, inside a batch, one step of the batch's."""
        if batch := self.writing:
            if mode == "read":
                yield batch
            else:
                with batch.step():
                    yield batch
            return
        with self.database.transaction(mode) as db:
            transaction = Transaction(db, self.caches)
            self._thread.transaction = None if mode == "read" else transaction
            try:
                yield transaction
            finally:
                self._thread.transaction = None
            if transaction.head.size > transaction.committed_size:
                log.write_head(db, transaction.head)
                self._wrote = True
        for work in transaction.afterwards.values():
            work()

    def _key_file(self, identity: str) -> KeyFile:
        return KeyFile(self._key or self.database.key_file(identity))


def open_store(
    target: str, indexes: Sequence[Index], *, clock: Clock | None, key: str | os.PathLike[str] | None, create: bool
) -> Store:
    named = key or os.environ.get("WATCHKEEP_KEY")
    key_path = Path(named).expanduser().resolve() if named else None
    database = open_database(target, create=create)
    try:
        return Store(database, indexes, clock=clock, key=key_path, create=create)
    except BaseException:
        database.close()
        raise


def open_database(target: str, *, create: bool) -> Database:
    if target.startswith(("postgresql://", "postgres://")):
        try:
            from watchkeep.core.backends.postgres import PostgresDatabase
        except ImportError:
            raise Unavailable("PostgreSQL needs an extra: pip install 'watchkeep[postgres]'") from None
        return PostgresDatabase(target)
    if "://" in target or target in ("", ":memory:"):
        raise InvalidInput("a store is the path of a file, a postgresql:// URL or an https:// URL")
    path = Path(target).expanduser()
    if path.is_dir():
        raise InvalidInput(f"{path} is a folder, not a store")
    if not path.parent.is_dir():
        raise NotFound(f"there is no folder {path.parent}")
    if not create and not path.exists():
        raise NotFound(f"there is no store at {path}; pass --db, or start one with `watchkeep import PATH`")
    return SqliteDatabase(path)
