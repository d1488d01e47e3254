"""Looking up a query's words in the index, and scoring them by BM25."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from watchkeep.core.backends.database import Connection
from watchkeep.core.words import Word
from watchkeep.recall import queries as index
from watchkeep.recall import tuning
from watchkeep.recall.arrays import Mask, Numbers, Rows, Scores, below, distinct
from watchkeep.recall.queries import OCCURRENCE, SPOKEN

_TITLE_SHARES = np.array([1 / role if 0 < role < SPOKEN else 0 for role in range(256)])


def mean_length(lengths: Numbers) -> float:
    return int(lengths.sum(dtype=np.int64)) / max(len(lengths), 1)


def rarity(notes_with_word: Numbers | int, notes: int) -> Scores:
    return np.asarray(np.log1p((notes - notes_with_word + 0.5) / (notes_with_word + 0.5)))


@dataclass(frozen=True)
class Matches:
    """Where some words occur: `word`, `note`, `role` and `score` have a row for each word in each note."""

    words: Sequence[Word]
    size: int
    word: Numbers
    note: Numbers
    role: Numbers
    score: Scores
    rarity: Scores
    """By word."""

    @classmethod
    def scored(
        cls,
        words: Sequence[Word],
        word: Numbers,
        note: Numbers,
        postings: Rows,
        length: Numbers,
        mean: float,
        size: int,
    ) -> "Matches":
        """`length` is by row. `mean` is the mean length of the `size` notes."""
        idf = rarity(np.bincount(word, minlength=len(words)), size)
        count = postings["count"].astype(np.float64)
        norm = tuning.K1 * (1 - tuning.B) + (length + float(tuning.LENGTH_OFFSET)) * (
            tuning.K1 * tuning.B / (mean + tuning.LENGTH_OFFSET)
        )
        score = (idf * (tuning.K1 + 1))[word] * count / (count + norm)
        return cls(words, size, word, note, postings["role"].astype(np.intp), score, idf)

    def by_note(self, values: Scores | Mask) -> Scores:
        return np.bincount(self.note, values, self.size).astype(np.float64, copy=False)

    def table(self, notes: Numbers) -> Scores:
        """Each word's score in each of `notes`, which may have any shape and may hold `size` for "none"."""
        column = np.zeros(self.size + 1, np.intp)
        column[notes.ravel()] = np.arange(1, notes.size + 1)
        table = np.zeros((len(self.words), notes.size + 1))
        table[self.word, column[self.note]] = self.score
        return table[:, column[notes]]

    def coverage(self) -> Scores:
        """By note, the share of the words that it holds, the rarer ones counting for more."""
        return self.by_note((self.rarity / self.rarity.sum())[self.word])

    def title_shares(self) -> Scores:
        """By row, how much of the note's title the word makes up."""
        return _TITLE_SHARES[self.role]


_CACHED_BYTES = 32 << 20
_BYTES_PER_TERM = 300
# Sorting the tail is put off until this many postings have arrived since the last time.
_UNSORTED = 2_000
# Entries that lie on less than this share of the shelves are looked up there alone, and nothing is kept.
_FEW_SHELVES = 1 / 4
_KEYED = np.dtype([("term", "<i8"), ("occurrence", f"V{OCCURRENCE.itemsize}")])


class Postings:
    """Shared by all readers, so it knows nothing of visibility."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sealed: dict[int, tuple[int, bytes]] = {}
        self._cached_bytes = 0
        self._tail = _Tail(0)

    def find(
        self, db: Connection, terms: Collection[int], entries: int, among: Numbers | None = None
    ) -> dict[int, bytes]:
        """Each term's packed occurrences. `entries` is how many `db` holds; later ones may be included.

        With `among`, those in other entries may be left out.
        """
        segments = max(entries - 1, 0) // index.SEGMENT
        with self._lock:
            if segments < self._tail.segment:  # a snapshot from before the latest sealing
                return Postings().find(db, terms, entries, among)
            if segments > self._tail.segment:
                self._tail = _Tail(segments)
            self._tail.catch_up(db, entries)
            tails = dict(zip(terms, self._tail.find(terms), strict=True))
            if (shelves := _few_shelves(among, segments)) is None:
                self._fetch(db, terms, segments)
                return {term: self._sealed[term][1] + tail for term, tail in tails.items()}
        return {term: found + tails[term] for term, found in _read(db, terms, shelves)}

    def _fetch(self, db: Connection, terms: Collection[int], segments: int) -> None:
        if self._cached_bytes > _CACHED_BYTES:
            self._sealed, self._cached_bytes = {}, 0
        behind = defaultdict(list)
        for term in terms:
            if term not in self._sealed:
                self._sealed[term] = (0, b"")
                self._cached_bytes += _BYTES_PER_TERM
            if self._sealed[term][0] < segments:
                behind[self._sealed[term][0]].append(term)
        for start, wanted in behind.items():
            for term, found in _read(db, wanted, list(range(start // index.SHELF, segments // index.SHELF + 1))):
                fresh = _from_entry(found, start * index.SEGMENT) if start else found
                self._sealed[term] = (segments, self._sealed[term][1] + fresh)
                self._cached_bytes += len(fresh)


def _from_entry(packed: bytes, first: int) -> bytes:
    occurrences = np.frombuffer(packed, OCCURRENCE)
    return occurrences[occurrences["entry"] >= first].tobytes()


def _few_shelves(among: Numbers | None, segments: int) -> list[int] | None:
    if among is None:
        return None
    shelves = distinct(below(among, segments * index.SEGMENT) // (index.SEGMENT * index.SHELF))
    return shelves.tolist() if len(shelves) * index.SHELF < _FEW_SHELVES * segments else None


def _read(db: Connection, terms: Collection[int], shelves: list[int]) -> Iterator[tuple[int, bytes]]:
    """Each term with its packed occurrences on these shelves."""
    bodies = defaultdict(list)
    for bucket, body in index.sealed_postings(db, [term % index.BUCKETS for term in terms], shelves):
        bodies[bucket].append(body)
    for term in terms:
        postings = np.frombuffer(b"".join(bodies[term % index.BUCKETS]), _KEYED)
        yield term, postings["occurrence"][postings["term"] == term].tobytes()


class _Tail:
    def __init__(self, segment: int) -> None:
        self.segment = segment
        self._entries = segment * index.SEGMENT
        self._terms, self._sorted = np.zeros(0, np.int64), b""
        self._unsorted = b""
        self._recent: defaultdict[int, bytes] = defaultdict(bytes)
        """The unsorted postings, by term."""

    def catch_up(self, db: Connection, entries: int) -> None:
        if entries <= self._entries:
            return
        packed = index.tail_postings(db, self._entries, entries)
        self._unsorted, self._entries = self._unsorted + packed, entries
        if len(self._unsorted) > _UNSORTED * _KEYED.itemsize:
            self._sort()
        else:
            for term, occurrence in np.frombuffer(packed, _KEYED).tolist():
                self._recent[term] += occurrence

    def find(self, terms: Collection[int]) -> list[bytes]:
        wanted, size = np.fromiter(terms, np.int64), OCCURRENCE.itemsize
        starts, stops = self._terms.searchsorted(wanted).tolist(), self._terms.searchsorted(wanted, "right").tolist()
        return [
            self._sorted[start * size : stop * size] + self._recent.get(term, b"")
            for term, start, stop in zip(terms, starts, stops, strict=True)
        ]

    def _sort(self) -> None:
        postings = np.frombuffer(self._unsorted, _KEYED)
        terms = np.concatenate([self._terms, postings["term"]])
        occurrences = np.frombuffer(self._sorted + postings["occurrence"].tobytes(), _KEYED["occurrence"])
        order = terms.argsort(kind="stable")
        self._terms, self._sorted, self._unsorted = terms[order], occurrences[order].tobytes(), b""
        self._recent.clear()
