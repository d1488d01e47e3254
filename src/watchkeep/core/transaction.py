"""One transaction on a store, and what it may keep from earlier ones."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar, cast

from watchkeep.core.backends.database import Checkpoint, Connection
from watchkeep.core.log import NO_MARK, Basis, Head
from watchkeep.core.records import ERASED, SHARED, Space

T = TypeVar("T")

_REMEMBERED = 100_000


class Names:
    """The numbers that stand for entities, authors, domains and origins, whoever is reading.

    A name's number is the position of the record that logs it. So a number is never reused, and erasing an entity's id
    leaves the records that point to it well formed.

    Transactions share the committed ones through `settled`, by number and by name, until an entity changes domain.
    """

    def __init__(self, db: Connection, settled: dict[Any, Any], committed: int) -> None:
        self._db, self._settled, self._committed = db, settled, committed
        self._numbers: dict[tuple[Space, str], int] = {}
        self._entries: dict[int, tuple[str, int]] = {}

    def number(self, space: Space, text: str) -> int | None:
        if number := self.known(space, text):
            return number
        if rows := self._db.query("SELECT number, domain FROM names WHERE space = ? AND text = ?", space, text):
            self.learn(space, text, *rows[0])
        return self._numbers.get((space, text))

    def numbers(self, space: Space, texts: Iterable[str]) -> dict[str, int]:
        """Like `number` for many, in one query. Those that are not known are left out."""
        asked = {text: self.known(space, text) for text in texts if "\0" not in text}
        found = {text: number for text, number in asked.items() if number}
        if missing := [text for text in asked if text not in found]:
            sql = "SELECT text, number, domain FROM names WHERE space = ? AND text IN ?"
            for text, number, domain in self._db.query(sql, space, missing):
                self.learn(space, text, number, domain)
                found[text] = number
        return found

    def text(self, number: int) -> str:
        return self._entry(number)[0]

    def texts(self, numbers: Collection[int]) -> list[str]:
        """Like `text` for many. Those that are not known are left out."""
        self.fetch(numbers)
        return [self.text(number) for number in numbers if number in self._entries or number in self._settled]

    def domain(self, entity: int) -> int:
        return self._entry(entity)[1]

    def fetch(self, numbers: Iterable[int]) -> None:
        """Look up many numbers in one query, ahead of asking for each."""
        if missing := [number for number in set(numbers).difference(self._entries) if number not in self._settled]:
            sql = "SELECT space, text, number, domain FROM names WHERE number IN ?"
            for space, text, number, domain in self._db.query(sql, missing):
                self._entries[number] = (ERASED if text is None else text, domain)
                if text is not None:
                    self._settle(space, text, number, domain)

    def learn(self, space: Space, text: str, number: int, domain: int = SHARED) -> None:
        if len(self._numbers) >= _REMEMBERED:
            # The newer half stays, as `Writer.number` counts on finding what was just logged.
            self._numbers = dict(islice(self._numbers.items(), _REMEMBERED // 2, None))
            self._entries.clear()
        self._numbers[space, text] = number
        self._entries[number] = (text, domain)
        if number <= self._committed:
            self._settle(space, text, number, domain)

    def moved(self, entity: int, domain: int) -> None:
        self._entries[entity] = (self.text(entity), domain)
        self._settled = {}

    def forget(self) -> None:
        """After a drop or an undone step, which other transactions do not see."""
        self._numbers, self._entries, self._settled = {}, {}, {}

    def known(self, space: Space, text: str) -> int | None:
        """Like `number`, among those already looked up or logged."""
        number: int | None = self._settled.get((space, text))
        return number if number and number <= self._committed else self._numbers.get((space, text))

    def _settle(self, space: Space, text: str, number: int, domain: int) -> None:
        if number <= self._committed and len(self._settled) < _REMEMBERED:
            self._settled |= {(space, text): number, number: (text, domain)}

    def _entry(self, number: int) -> tuple[str, int]:
        if number not in self._entries and number in self._settled:
            return cast(tuple[str, int], self._settled[number])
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

    @property
    def last_drop(self) -> int:
        """The latest drop that this process has seen. Any snapshot that begins later holds it."""
        return self._basis[1]

    def under(self, head: Head) -> dict[Hashable, Any]:
        basis = head.basis
        with self._lock:
            if head.rewound or basis[0] != self._basis[0] or basis > self._basis:
                self._basis, self._entries, self.mark = basis, {}, head.mark
            elif head.size > self.mark[0]:
                self.mark = head.mark
            # A snapshot from before the drop must not put back what it can still see.
            return self._entries if basis == self._basis else {}

    def while_same(self, key: Hashable, version: Hashable) -> dict[Any, Any]:
        """A dict for use outside any transaction. It is emptied when the version differs, which must cover drops."""
        return _while_same(self._entries, key, version)

    def clear(self) -> None:
        with self._lock:
            self._entries = {}


def _while_same(entries: dict[Hashable, Any], key: Hashable, version: Hashable) -> dict[Any, Any]:
    held: tuple[Hashable, dict[Any, Any]] | None = entries.get(key)
    if held is None or held[0] != version:
        held = entries[key] = (version, {})
    return held[1]


class Before(NamedTuple):
    """Where a transaction stood before one of its callers began."""

    head: Head
    afterwards: dict[Hashable, Callable[[], object]]
    rows: Checkpoint


class Transaction:
    """What the views and writers of one database transaction share."""

    def __init__(self, db: Connection, caches: Caches, head: Head) -> None:
        self.db = db
        self.head = head
        self.committed_size = head.size
        self.caller_began = head.size
        """The log's size when the call or the batch in hand began. Other callers may have written before it."""
        self.afterwards: dict[Hashable, Callable[[], object]] = {}
        """What to run once it has committed: once per key, however many calls of a batch ask."""
        self._shared = caches.under(self.head)
        self.names = Names(db, _while_same(self._shared, Names, head.last_move), self.committed_size)
        self._private: dict[Hashable, Any] = {}

    def cache(self, key: Hashable, make: Callable[[], T]) -> T:
        # What is worked out from uncommitted records stays here, as they may yet be rolled back.
        entries = self._shared if self.head.size == self.committed_size else self._private
        found: T = entries[key] if key in entries else entries.setdefault(key, make())
        return found

    def next_caller(self) -> Before:
        self.caller_began = self.head.size
        return Before(self.head.copy(), self.afterwards.copy(), self.db.checkpoint())

    def take_back(self, before: Before) -> bool:
        """Undo the latest caller's work. False if only a rollback of the whole transaction can do that."""
        if self.head.size > before.head.size:
            self.forget_lookups()
        self.head, self.afterwards = before.head, before.afterwards
        return self.db.take_back(before.rows)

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
