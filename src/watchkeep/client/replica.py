"""A mirror's copy of the log: a SQLite store in which every record has the position that it has on the server."""

import threading
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import BaseModel

from watchkeep.client.wire import Narrowing, narrowed
from watchkeep.core import log, lookups
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.index import Index
from watchkeep.core.kinds import DropRecord, NameRecord
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Principal
from watchkeep.core.proof.signed_notes import from_base64
from watchkeep.core.records import SHARED, Record, Space, system_record
from watchkeep.core.results import Model
from watchkeep.core.schema import derived_tables
from watchkeep.core.session import Session
from watchkeep.core.store import open_store
from watchkeep.core.time import micros, show_duration, show_time
from watchkeep.core.writer import Writer
from watchkeep.features import INDEXES
from watchkeep.recall.api import attach_embedder
from watchkeep.recall.vectors import Backlog
from watchkeep.upkeep.mirror import NOBODY, WITHHELD, CopiedName, CopiedRecord, Page

M = TypeVar("M", bound=BaseModel)

_COPIER = Principal("[mirror]")


class Progress(Model):
    """How far the copy has come. It is saved in the transaction of the records that it describes."""

    token_id: str | None = None
    reader: Principal | None = None
    cursor: str | None = None
    through: int = 0
    whole: bool = False
    """It has once reached the log's end."""
    synced_at: datetime | None = None
    purges: int = 0
    """How often text has been removed that must also leave the file's free space."""


class _ProgressTable(Index):
    caches = (Table("mirror", "slot INTEGER, progress TEXT", key="slot"),)


class Replica:
    def __init__(self, path: Path, embedder: Any) -> None:
        # A mirror signs nothing, so the key that comes with a new store is thrown away.
        with TemporaryDirectory() as folder:
            indexes = (*INDEXES, _ProgressTable())
            self._store = open_store(str(path), indexes, clock=None, key=Path(folder, "key"), create=True)
        self._lock = threading.Lock()
        try:
            with self._store.database.transaction("read") as db:
                if "mirror" not in db.tables():
                    raise InvalidInput(f"{path} is a store of its own; give the mirror a new file")
            attach_embedder(self._store, embedder)
        except BaseException:
            self._store.close()
            raise

    @property
    def progress(self) -> Progress:
        with self._store.database.transaction("read") as db:
            return _read_progress(db)

    def take(self, page: Page, after: str | None, token_id: str | None, reader: Principal) -> None:
        """Add the page that the cursor `after` gave, unless another process has done so meanwhile."""
        with self._lock, self._store.transaction("write") as transaction:
            db, progress = transaction.db, _read_progress(transaction.db)
            if progress.cursor != after:
                return
            if page.restart:
                progress = self._empty(db, progress)
                transaction.head = log.read_head(db)
                transaction.committed_size = 0
                transaction.forget_lookups()
            copier = _Copier(self._store, transaction, _COPIER, 0)
            copier.take(page)
            whole = progress.whole or page.through == page.position
            taken = Progress(
                token_id=token_id,
                reader=reader,
                cursor=page.cursor,
                through=page.through,
                whole=whole,
                synced_at=datetime.now(UTC) if page.through == page.position or not whole else progress.synced_at,
                purges=progress.purges + copier.erased,
            )
            _save_progress(db, taken)
        self._store.database.scrub(taken.purges)

    def clear(self) -> None:
        with self._lock, self._store.database.transaction("write") as db:
            if (progress := _read_progress(db)).cursor:
                _save_progress(db, progress := self._empty(db, progress))
        self._store.database.scrub(progress.purges)

    def embed(self, *, wait: bool) -> None:
        backlog = self._store.attached(Backlog)
        if backlog and wait:
            backlog.after_write(self.progress.through)
        elif backlog:
            backlog.continue_in_background()

    def answer(
        self, operation: Operation[..., M], request: BaseModel, token_id: str | None, steps: tuple[Narrowing, ...]
    ) -> tuple[M, str]:
        """The answer, and the words that say where it is from."""
        with self._lock:
            progress = self.progress
            if not (progress.reader and progress.synced_at and progress.token_id == token_id):
                raise Unavailable("the mirror has no copy for this token; it keeps one for an operator or an admin")
            result = operation.perform(Session(self._store, narrowed(progress.reader, steps)), request)
        age = show_duration(max(0, micros(datetime.now(UTC)) - micros(progress.synced_at)))
        partial = "" if progress.whole else ", and incomplete"
        return result, f"answered from the mirror, a copy {age} old ({show_time(progress.synced_at)} UTC){partial}"

    def close(self) -> None:
        self._store.close()

    def _empty(self, db: Connection, progress: Progress) -> Progress:
        log.clear(db, derived_tables(self._store.indexes))
        log.copy_name(db, WITHHELD, "domain", None, SHARED)
        log.copy_name(db, NOBODY, "author", _COPIER.name, SHARED)
        return Progress(purges=progress.purges + bool(progress.cursor))


class _Copier(Writer):
    """Appends a page's records, with a placeholder for each position that the reader may not see."""

    erased = False

    def take(self, page: Page) -> None:
        known = {row.number for row in lookups.names_at(self.db, [name.number for name in page.names])}
        for name in page.names:
            if name.number not in known:
                self._learn(name)
        for copied in page.records:
            self._skip_to(copied.position - 1)
            self._add(copied)
        self._skip_to(page.through)

    def _skip_to(self, position: int) -> None:
        while self.position < position:
            header = {"author": NOBODY, "source": "system", "confirmed": True, "domains": (WITHHELD,)}
            time = self.transaction.head.recorded_at
            self._log(Record.of_kind("withheld", position=self.position + 1, recorded_at=time, **header), {})

    def _learn(self, name: CopiedName) -> None:
        """A name is given only once a visible record needs it, so it goes into the tables and not into the log."""
        for index in self.store.indexes_of(NameRecord.kind):
            index.apply(self.db, _name_record(name.number, name.space, name.text))
        log.copy_name(self.db, name.number, name.space, name.text, name.domain)

    def _add(self, copied: CopiedRecord) -> None:
        record = Record.from_core(copied.position, copied.kind, copied.recorded_at, copied.core.encode())
        if isinstance(record, DropRecord):
            self._repeat_drop(record)
            return
        record.dropped = copied.dropped
        for name, cause in copied.dropped.items():
            log.mark_dropped(self.db, record.position, name, cause)
        self._log(record, {name: from_base64(body, "a part") for name, body in copied.parts.items()})

    def _repeat_drop(self, drop: DropRecord) -> None:
        listed = dict(drop.taken)
        for number, space, text, _ in lookups.names_at(self.db, listed):
            for index in self.store.indexes_of(NameRecord.kind):
                index.forget(self.db, _name_record(number, space, text), _name_record(number, space, None))
        held = log.load(self.db, listed)
        parts = {position: kept for position, names in listed.items() if (kept := held[position].parts.keys() & names)}
        self.at, self.erased = drop.recorded_at, self.erased or drop.cause == "erased"
        self.drop(parts, drop.cause)


def _name_record(number: int, space: Space, text: str | None) -> Record:
    record = system_record(NameRecord(space=space), position=number, recorded_at=0)
    if text is None:
        record.dropped["text"] = "erased"
    else:
        record.parts["text"] = text.encode()
    return record


def _read_progress(db: Connection) -> Progress:
    progress = Progress.model_validate_json(db.value("SELECT progress FROM mirror") or "{}")
    # Someone has written to the file as if it were a store, so its positions are no longer the server's.
    intact = not progress.cursor or progress.through == log.read_head(db).size
    return progress if intact else Progress(cursor="altered", purges=progress.purges)


def _save_progress(db: Connection, progress: Progress) -> None:
    db.query("DELETE FROM mirror")
    db.insert("mirror", (0, progress.model_dump_json()))
