"""Filling the vector cache: after a write, and in the background when much is missing."""

import logging
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import Unavailable, WatchkeepError
from watchkeep.core.log import Basis
from watchkeep.core.records import Record
from watchkeep.core.store import Store
from watchkeep.core.writer import WriteHook, Writer
from watchkeep.recall import queries as index
from watchkeep.recall import queries as vector_table
from watchkeep.recall.arrays import Rows
from watchkeep.recall.embedding import Encoder, Vectors
from watchkeep.recall.queries import KINDS

AT_ONCE = 256
"""How much of a backlog a call embeds before it leaves the rest to the background."""

_BACKGROUND_STEP = 32
_ORDINARY_TEXT = "A short and ordinary text."
_logger = logging.getLogger("watchkeep")


class Run(NamedTuple):
    """Vectors for consecutive entries."""

    start: int
    vectors: Vectors
    basis: Basis


class Fresh(NamedTuple):
    """The one entry that a transaction wrote, which need not be read back."""

    entry: int
    passage: str
    basis: Basis


class Backlog:
    """Attached to a store that has an embedder. Entries get their vectors in order, so one number marks progress."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self.encoder = encoder
        self._store = store
        self._filling = threading.Lock()
        self._starting = threading.Lock()
        self._closed = self._wanted = False
        self._ready: Run | None = None
        self._worker: threading.Thread | None = None

    def embed(self, db: Connection, start: int, stop: int) -> Vectors:
        """Vectors for these entries. One that has lost its text gets none."""
        entries = index.read_entries(db, start, stop)
        vectors = np.zeros(len(entries), self.encoder.space().probes.dtype)
        if passages := _passages(db, entries[entries["kept"]]):
            vectors[entries["kept"]] = self._documents(passages)
        return vectors

    def after_write(self, written: int, fresh: Fresh | None = None) -> None:
        """The write is durable by now, so nothing that goes wrong here may reach its caller."""
        if self._worker:
            self.continue_in_background()
            return
        with self._filling, _later_if_it_fails():
            if fresh and self._save(Run(fresh.entry, self._documents([fresh.passage]), fresh.basis)):
                return
            step = min(written + _BACKGROUND_STEP, AT_ONCE)
            if not any(self._fill(step) for _ in range(0, written, step)):
                self.continue_in_background()

    def continue_in_background(self, ready: Run | None = None) -> None:
        """A read hands over what it has embedded, because saving it could mean waiting for a writer."""
        with self._starting:
            self._ready = ready or self._ready
            self._wanted = True
            if not self._closed and self._worker is None:
                self._worker = threading.Thread(target=self._work, name="watchkeep-embedder")
                self._worker.start()

    def close(self) -> None:
        with self._starting:
            self._closed, worker = True, self._worker
        if worker:
            worker.join()

    def _work(self) -> None:
        while True:
            with self._starting:
                stopping = self._closed or not threading.main_thread().is_alive()
                ready, wanted = self._ready, self._wanted and not stopping
                self._ready, self._wanted = None, False
                if not ready and not wanted:
                    self._worker = None
                    return
            with self._filling, _later_if_it_fails():
                if ready:
                    self._save(ready)
                if wanted and not self._fill(_BACKGROUND_STEP):
                    self._wanted = True

    def _fill(self, most: int) -> bool:
        """Embeds and saves some of what is missing. Returns whether that was all."""
        space = self.encoder.space()
        with self._store.transaction("read") as source:
            start, total = vector_table.count(source.db, space), index.count_entries(source.db)
            if start >= total:
                return True
            stop = min(total, start + most)
            run = Run(start, self.embed(source.db, start, stop), source.head.basis)
        return self._save(run) and stop == total

    def _save(self, run: Run) -> bool:
        space = self.encoder.space()
        with self._store.transaction("cache") as target:
            return target.head.basis == run.basis and vector_table.append(target.db, space, run.start, run.vectors)

    def _documents(self, texts: list[str]) -> Vectors:
        with suppress(Unavailable):
            return self.encoder.documents(texts)
        # If it takes another text it is not down, and a text that it refuses must not hold up all that follow.
        vectors = np.zeros(len(texts), self.encoder.documents([_ORDINARY_TEXT]).dtype)
        for place, text in enumerate(texts):
            try:
                vectors[place] = self.encoder.documents([text])[0]
            except Unavailable:
                self.encoder.documents([_ORDINARY_TEXT])
        return vectors


@contextmanager
def _later_if_it_fails() -> Iterator[None]:
    try:
        yield
    except WatchkeepError as error:
        _logger.info("vectors will catch up later: %s", error)


class EmbedAfterCommit(WriteHook):
    """Has each searchable record embedded once its transaction has committed."""

    kinds = KINDS

    def on_append(self, tx: Writer, record: Record) -> None:
        if not index.is_mission(record):
            embed_afterwards(tx, record)


def embed_afterwards(tx: Writer, note: Record | None = None) -> None:
    """Have what this transaction wrote embedded once it commits. `note` is one that it has just appended."""
    if backlog := tx.store.attached(Backlog):
        transaction, fresh = tx.transaction, None
        if note and Backlog not in transaction.afterwards:
            fresh = Fresh(index.count_entries(tx.db) - 1, _passage(note.kind, note.parts), transaction.head.basis)

        def embed() -> None:
            kept = fresh if fresh and fresh.basis == transaction.head.basis else None
            backlog.after_write(transaction.head.size - transaction.committed_size, kept)

        transaction.afterwards[Backlog] = embed


def _passages(db: Connection, entries: Rows) -> list[str]:
    positions = entries["position"].tolist()
    parts: defaultdict[int, dict[str, bytes]] = defaultdict(dict)
    sql = "SELECT position, name, body FROM parts WHERE position IN ? AND name IN ? AND dropped IS NULL"
    for position, name, body in db.query(sql, positions, ["details", *index.SEARCHED_PARTS]):
        parts[position][name] = body
    kinds = entries["kind"].tolist()
    return [_passage(KINDS[kind], parts[position]) for position, kind in zip(positions, kinds, strict=True)]


def _passage(kind: str, parts: dict[str, bytes]) -> str:
    """The text to embed, led by its speaker if it has one."""
    text, speaker = index.searched_text(parts) or "", index.note_details(kind, parts).get("speaker")
    return f"{speaker}: {text}" if speaker else text
