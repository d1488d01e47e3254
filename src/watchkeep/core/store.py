"""An open store: its database, its indexes, its clock and its transactions."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from watchkeep.core import log, schema, signing
from watchkeep.core.backends.database import Connection, Database, Mode
from watchkeep.core.backends.sqlite import SqliteDatabase
from watchkeep.core.calls import CallIndex
from watchkeep.core.commits import Commits
from watchkeep.core.errors import InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.index import (
    CORE_INDEXES,
    Index,
)
from watchkeep.core.schema import indexes_by_kind
from watchkeep.core.signing import KeyFile
from watchkeep.core.standbys import Standbys
from watchkeep.core.time import micros
from watchkeep.core.transaction import Caches, Transaction

T = TypeVar("T")
Clock = Callable[[], datetime]


class Store:
    def __init__(
        self, database: Database, indexes: Sequence[Index], *, clock: Clock | None, key: Path | None, create: bool
    ) -> None:
        self.database = database
        self.indexes = (*CORE_INDEXES, CallIndex(), *indexes)
        self.indexes_of = indexes_by_kind(self.indexes)
        self.clock: Clock = clock or (lambda: datetime.now(UTC))
        self.caches = Caches()
        self.last_signed: str | None = None
        self._attached: dict[type, object] = {}
        self._thread = threading.local()
        self._commits = Commits(lambda: self._begin("write"))
        self._standbys = Standbys(database)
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
        with self._begin(mode) as transaction:
            yield transaction
        _finish(transaction.afterwards.values())

    def write(self, work: Callable[[Transaction], T]) -> T:
        """Do a short piece of writing, in a transaction that other callers may share. It returns once that is durable.

        The work may be run in another thread, and again after a rollback, so it must change nothing but the store.
        """
        if batch := self.writing:
            with batch.step():
                return work(batch)
        result, afterwards = self._commits.run(work, busy=self.database.writers.taken)
        _finish(afterwards)
        return result

    def read(self, work: Callable[[Transaction], T]) -> T:
        """Do some reading on a standby that has all that is committed or, failing that, on the primary."""

        def on_standby(db: Connection, head: log.Head) -> tuple[T, Transaction]:
            transaction = Transaction(db, self.caches, head)
            return work(transaction), transaction

        if self.database.standbys and not self.writing and (done := self._standbys.read(on_standby)):
            _finish(done[1].afterwards.values())
            return done[0]
        with self.transaction("read") as transaction:
            return work(transaction)

    @contextmanager
    def _begin(self, mode: Mode) -> Iterator[Transaction]:
        with self.database.transaction(mode) as db:
            transaction = Transaction(db, self.caches, log.read_head(db, self.caches.mark))
            self._thread.transaction = None if mode == "read" else transaction
            db.name_texts = transaction.names.texts
            try:
                yield transaction
            finally:
                self._thread.transaction = db.name_texts = None
            if transaction.head.size > transaction.committed_size:
                log.write_head(db, transaction.head)
                self._wrote = True

    def _key_file(self, identity: str) -> KeyFile:
        return KeyFile(self._key or self.database.key_file(identity))


def _finish(afterwards: Iterable[Callable[[], object]]) -> None:
    for work in afterwards:
        work()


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
