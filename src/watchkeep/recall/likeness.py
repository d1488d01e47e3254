"""How like a query each visible note is, by an exact scan of the vectors."""

import threading
from collections.abc import Iterator

import numpy as np

from watchkeep.core.errors import Corrupt, Unavailable
from watchkeep.core.text import plural
from watchkeep.core.view import View, fill_cache
from watchkeep.recall import queries as vector_table
from watchkeep.recall.arrays import Column, Numbers, Scores, below
from watchkeep.recall.corpus import VisibleCorpus
from watchkeep.recall.embedding import Vectors, cosines
from watchkeep.recall.vectors import AT_ONCE, Backlog, Run

_BLOCKS_PER_QUERY = 16
# Even under a model whose vectors spread evenly, two texts score about this just for being language.
_CHANCE = 0.05
# A scope with less than this share of the entries gets its own copy of their vectors, which scans faster.
_SMALL_SCOPE = 1 / 4


def likeness(view: View, corpus: VisibleCorpus, query: str) -> Scores | None:
    """By note: 0 for an unrelated text, 1 for the same meaning, NaN with no vector. None if no embedder can tell."""
    if (backlog := view.store.attached(Backlog)) is None or not backlog.encoder.understands(query):
        return None
    try:
        probes, wanted = backlog.encoder.space().probes, backlog.encoder.query(query)
        scan = _Scan(view, backlog, corpus, wanted)
        found = scan.cosines()
        if len(lacking := np.isnan(found).nonzero()[0]):
            found[lacking] = scan.refilled(corpus.entries[lacking])
    except (Unavailable, Corrupt) as fault:
        view.degrade(f"searched by keywords only: {fault}")
        return None
    if missing := np.count_nonzero(np.isnan(found[lacking])):
        view.degrade(f"{plural(int(missing), 'record')} not embedded yet could be found by keywords only")
    unrelated = max(sorted(cosines(probes, wanted).tolist())[len(probes) // 2], _CHANCE)
    return np.asarray((found - unrelated) / max(1 - unrelated, 0.01))


class _Memory:
    """The vectors of the first entries, under the store's embedder. Its lock also guards the scopes' copies."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.lock = threading.Lock()
        self.vectors = Column(dtype)
        self.refills: dict[int, bytes] = {}
        """By entry, for those whose saved vectors were blank."""


class _Scan:
    def __init__(self, view: View, backlog: Backlog, corpus: VisibleCorpus, wanted: Vectors) -> None:
        self._view, self._backlog, self._corpus, self._wanted = view, backlog, corpus, wanted
        self._memory = view.cache(_Memory, lambda: _Memory(wanted.dtype))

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
        view, space, refills = self._view, self._backlog.encoder.space(), self._memory.refills
        blank = below(entries, vector_table.count(view.db, space)).tolist()
        waiting = [entry for entry in blank if entry not in refills][:AT_ONCE]
        if fresh := {entry: self._backlog.embed(view.db, entry, entry + 1).tobytes() for entry in waiting}:
            refills |= fresh
            fill_cache(view, lambda db: vector_table.refill(db, space, fresh))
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
        with self._memory.lock:
            held = self._memory.vectors
            for vectors in self._runs(len(held), int(self._corpus.entries[-1]) + 1):
                held.extend(vectors, expecting=self._corpus.known.stored)
            return np.asarray(held.rows)

    def _scope_vectors(self, vectors: Vectors) -> Vectors:
        scope = self._corpus.known.scope
        with self._memory.lock:
            copy: Column = scope.derived.setdefault(_Memory, Column(self._wanted.dtype))
            missing = scope.entries.rows[len(copy) : self._corpus.layout.places[-1] + 1]
            copy.extend(vectors.take(below(missing, len(vectors))))
            return np.asarray(copy.rows)

    def _runs(self, start: int, stop: int) -> Iterator[Vectors]:
        """The saved vectors from an entry on, and then those of a bounded backlog."""
        view, backlog, space = self._view, self._backlog, self._backlog.encoder.space()
        while start < stop and len(saved := vector_table.read(view.db, space, start, _BLOCKS_PER_QUERY)):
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
