"""Search by meaning: how like a query each visible note is, by an exact scan of the vectors.

The vectors are a cache. It is filled after each write, and in the background when much is missing.
"""

import logging
import os
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import Corrupt, Unavailable, WatchkeepError
from watchkeep.core.log import Basis
from watchkeep.core.records import Record
from watchkeep.core.store import Store
from watchkeep.core.text import plural
from watchkeep.core.transaction import Transaction
from watchkeep.core.view import View, fill_cache
from watchkeep.core.writer import WriteHook, Writer
from watchkeep.recall import queries as index
from watchkeep.recall import tuning
from watchkeep.recall.arrays import Column, Numbers, Scores, below
from watchkeep.recall.corpus import VisibleCorpus
from watchkeep.recall.embedding import Encoder, Vectors, cosines
from watchkeep.recall.queries import KINDS

AT_ONCE = 256
"""How much of a backlog a call embeds before it leaves the rest to the background."""

_BACKGROUND_STEP = 32
_EMBEDDED_PARTS = (*index.SEARCHED_PARTS, "details")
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


class Embedded(NamedTuple):
    passage: str
    vector: Vectors


class Backlog:
    """Attached to a store that has an embedder. Entries get their vectors in order, so one number marks progress."""

    def __init__(self, store: Store, encoder: Encoder) -> None:
        self.encoder = encoder
        self.kept_query = cache(encoder.query)
        self._store = store
        self._filling = threading.Lock()
        self._starting = threading.Lock()
        self._ahead = threading.Semaphore(os.cpu_count() or 1)
        self._set_aside: dict[int, Vectors] = {}
        self._closed = self._wanted = self._failing = False
        self._ready: Run | None = None
        self._worker: threading.Thread | None = None

    def embed(self, db: Connection, start: int, stop: int) -> Vectors:
        """Vectors for these entries. One that has lost its text gets none."""
        entries = index.read_entries(db, start, stop)
        vectors = np.zeros(len(entries), self.encoder.space().probes.dtype)
        if positions := entries["position"][entries["kept"]].tolist():
            parts: dict[int, dict[str, bytes]] = {position: {} for position in positions}
            for position, name, body in lookups.part_bodies(db, positions, _EMBEDDED_PARTS):
                parts[position][name] = body
            vectors[entries["kept"]] = self._documents(list(map(_passage, parts.values())))
        return vectors

    def embed_ahead(self, passage: str) -> Embedded | None:
        """A vector for what is about to be written, so that one commit saves both. Not while the embedder is behind."""
        if self._worker or self._failing:
            return None
        with self._ahead, _later_if_it_fails():
            self.encoder.space()
            return Embedded(passage, self.encoder.documents([passage]))
        self._failing = True
        return None

    def set_aside(self, embedded: Embedded) -> None:
        """Keep a vector that cannot be saved until those before it are."""
        if len(self._set_aside) >= AT_ONCE:
            self._set_aside.clear()
        self._set_aside[hash(embedded.passage)] = embedded.vector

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
            start, total = index.count_vectors(source.db, space), index.count_entries(source.db)
            if start >= total:
                return True
            stop = min(total, start + most)
            run = Run(start, self.embed(source.db, start, stop), source.head.basis)
        return self._save(run) and stop == total

    def _save(self, run: Run) -> bool:
        space, self._failing = self.encoder.space(), False
        with self._store.transaction("cache") as target:
            return target.head.basis == run.basis and index.append_vectors(target.db, space, run.start, run.vectors)

    def _documents(self, texts: list[str]) -> Vectors:
        if not self._set_aside:
            return self._embedded(texts)
        ready = [self._set_aside.pop(hash(text), None) for text in texts]
        rest = [text for text, vector in zip(texts, ready, strict=True) if vector is None]
        fresh = iter(np.split(self._embedded(rest), len(rest)) if rest else ())
        return np.concatenate([next(fresh) if vector is None else vector for vector in ready])

    def _embedded(self, texts: list[str]) -> Vectors:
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
    """Has each searchable record embedded once its transaction has committed, unless that was done ahead."""

    kinds = KINDS

    def prepare(self, store: Store, likely: Record) -> Embedded | None:
        backlog = store.attached(Backlog)
        return backlog.embed_ahead(_passage(likely.parts)) if backlog else None

    def on_append(self, tx: Writer, record: Record) -> None:
        if index.is_mission(record) or not (backlog := tx.store.attached(Backlog)):
            return
        if (ahead := tx.prepared.get(type(self))) and ahead.passage == _passage(record.parts):
            if index.add_vector(tx.db, backlog.encoder.space(), index.count_entries(tx.db) - 1, ahead.vector):
                return
            backlog.set_aside(ahead)
        transaction = tx.transaction
        # A second record replaces the work of the first, so that both are read back together.
        alone = Backlog not in transaction.afterwards
        fresh = Fresh(index.count_entries(tx.db) - 1, _passage(record.parts), transaction.head.basis) if alone else None
        transaction.afterwards[Backlog] = partial(_embed_written, backlog, transaction, fresh)


def _embed_written(backlog: Backlog, transaction: Transaction, fresh: Fresh | None) -> None:
    kept = fresh if fresh and fresh.basis == transaction.head.basis else None
    backlog.after_write(transaction.head.size - transaction.committed_size, kept)


def _passage(parts: Mapping[str, bytes]) -> str:
    """The text to embed, led by its speaker if it has one."""
    text, speaker = index.searched_text(parts) or "", "details" in parts and from_json(parts["details"]).get("speaker")
    return f"{speaker}: {text}" if speaker else text


_BLOCKS_PER_QUERY = 16
# A scope with less than this share of the entries gets its own copy of their vectors, which scans faster.
_SMALL_SCOPE = 1 / 4


def likeness(view: View, corpus: VisibleCorpus, query: str, *, keep: bool = False) -> Scores | None:
    """By note: 0 for an unrelated text, 1 for the same meaning, NaN with no vector. None if no embedder can tell.

    `keep` is for a query that is a constant of the program: it is embedded only once.
    """
    if (backlog := view.store.attached(Backlog)) is None or not backlog.encoder.understands(query):
        return None
    try:
        probes, wanted = backlog.encoder.space().probes, (backlog.kept_query if keep else backlog.encoder.query)(query)
        scan = _Scan(view, backlog, corpus, wanted)
        found = scan.cosines()
        if len(lacking := np.isnan(found).nonzero()[0]):
            found[lacking] = scan.refilled(corpus.entries[lacking])
    except (Unavailable, Corrupt) as fault:
        view.degrade(f"searched by keywords only: {fault}")
        return None
    if missing := np.count_nonzero(np.isnan(found[lacking])):
        view.degrade(f"{plural(int(missing), 'record')} not embedded yet could be found by keywords only")
    unrelated = max(sorted(cosines(probes, wanted).tolist())[len(probes) // 2], tuning.CHANCE_COSINE)
    return np.asarray((found - unrelated) / max(1 - unrelated, 0.01))


def likeness_of(view: View, query: str, positions: Collection[int]) -> dict[int, float] | None:
    """Like `likeness`, by position, for those of these records that are visible and have a vector."""
    corpus = VisibleCorpus(view, among=frozenset(positions))
    if not len(corpus):
        return {}
    if (found := likeness(view, corpus, query)) is None:
        return None
    embedded = ~np.isnan(found)
    return dict(zip(corpus.positions[embedded].tolist(), found[embedded].tolist(), strict=True))


class _Loaded:
    """The vectors of the first entries, under the store's embedder. Its lock also guards the scopes' copies."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.lock = threading.Lock()
        self.vectors = Column(dtype)
        self.refills: dict[int, bytes] = {}
        """By entry, for those whose saved vectors were blank."""


class _Scan:
    def __init__(self, view: View, backlog: Backlog, corpus: VisibleCorpus, wanted: Vectors) -> None:
        self._view, self._backlog, self._corpus, self._wanted = view, backlog, corpus, wanted
        self._loaded = view.cache(_Loaded, lambda: _Loaded(wanted.dtype))

    def cosines(self) -> Scores:
        corpus, vectors = self._corpus, self._all_vectors()
        in_scope = len(corpus.known.scope.entries)
        if corpus.narrowed and len(corpus) < _SMALL_SCOPE * in_scope:
            return self._scored(vectors.take(below(corpus.entries, len(vectors))), np.arange(len(corpus)))
        if in_scope < _SMALL_SCOPE * len(vectors):
            return self._scored(self._scope_vectors(vectors), corpus.layout.places)
        return self._scored(vectors[: corpus.entries[-1] + 1], corpus.entries)

    def refilled(self, entries: Numbers) -> Scores:
        """For entries that have no vector. A drop blanks one even where it leaves the text, which is embedded anew."""
        view, space, refills = self._view, self._backlog.encoder.space(), self._loaded.refills
        blank = below(entries, index.count_vectors(view.db, space)).tolist()
        waiting = [entry for entry in blank if entry not in refills][:AT_ONCE]
        if fresh := {entry: self._backlog.embed(view.db, entry, entry + 1).tobytes() for entry in waiting}:
            refills |= fresh
            fill_cache(view, lambda db: index.refill_vectors(db, space, fresh))
        packed = b"".join([refills.get(entry) or bytes(self._wanted.itemsize) for entry in blank])
        return self._scored(np.frombuffer(packed, self._wanted.dtype), np.arange(len(entries)))

    def _scored(self, vectors: Vectors, rows: Numbers) -> Scores:
        """The cosine of each of these rows, in ascending order; NaN for a blank one or one past the end."""
        found = np.full(len(rows), np.nan)
        rows = below(rows, len(vectors))
        found[: len(rows)] = cosines(vectors, self._wanted).take(rows)
        if len(zero := (found == 0).nonzero()[0]):
            found[zero[vectors["scale"][rows[zero]] == 0]] = np.nan
        return found

    def _all_vectors(self) -> Vectors:
        with self._loaded.lock:
            held = self._loaded.vectors
            for vectors in self._runs(len(held), int(self._corpus.entries[-1]) + 1):
                held.extend(vectors, expecting=self._corpus.known.stored)
            return np.asarray(held.rows)

    def _scope_vectors(self, vectors: Vectors) -> Vectors:
        scope = self._corpus.known.scope
        with self._loaded.lock:
            if (copy := scope.derived.get(_Loaded)) is None:
                copy = scope.derived[_Loaded] = Column(self._wanted.dtype)
            if len(missing := scope.entries.rows[len(copy) : self._corpus.layout.places[-1] + 1]):
                copy.extend(vectors.take(below(missing, len(vectors))))
            return np.asarray(copy.rows)

    def _runs(self, start: int, stop: int) -> Iterator[Vectors]:
        """The saved vectors from an entry on, and then those of a bounded backlog."""
        view, backlog, space = self._view, self._backlog, self._backlog.encoder.space()
        while start < stop and len(saved := index.read_vectors(view.db, space, start, _BLOCKS_PER_QUERY)):
            yield saved
            start += len(saved)
        if start >= stop:
            return
        try:
            vectors = backlog.embed(view.db, start, min(stop, start + AT_ONCE))
        except Unavailable as fault:
            view.degrade(str(fault))
            return
        if not view.store.writing:
            backlog.continue_in_background(Run(start, vectors, view.transaction.head.basis))
        yield vectors
