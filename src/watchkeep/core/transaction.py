"""What the views and writers of one database transaction share."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from watchkeep.core.backends.database import Connection
from watchkeep.core.log import NO_MARK, Basis, Head, read_head
from watchkeep.core.names import Names

T = TypeVar("T")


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
