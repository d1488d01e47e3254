"""A process's copy of the index's entries, with the verdicts on them and who may see them. It follows the log."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from watchkeep.core.backends.database import Connection
from watchkeep.core.records import SHARED, settle
from watchkeep.core.view import View
from watchkeep.recall import queries as index
from watchkeep.recall.column import Column, below, distinct, find_sorted
from watchkeep.recall.entries import Numbers, Rows
from watchkeep.recall.filters import KINDS
from watchkeep.recall.postings import Postings

GONE, OBSERVED, CONFIRMED, DISPUTED = range(4)
STATES = {"observed": OBSERVED, "confirmed": CONFIRMED, "disputed": DISPUTED}
VERDICT = np.dtype([("entry", "<u4"), ("state", "u1")])

_READERS_KEPT = 64
_READ_AT_ONCE = 1 << 15


@dataclass
class Scope:
    """The entries that are open to one set of domains, so that a search never touches the others."""

    considered: int = 0
    entries: Column = field(default_factory=lambda: Column(np.uint32))
    general: Column = field(default_factory=lambda: Column(np.uint32))
    """Those of them that point to no entity."""
    derived: dict[Hashable, Any] = field(default_factory=dict)
    """What searches have worked out for this scope."""


class Known(NamedTuple):
    """The catalogue up to one log position, for one reader."""

    columns: Mapping[str, NDArray[Any]]
    """By field of `index.ENTRY`. They may go on past what is known."""
    verdicts: Rows
    scope: Scope
    open: Numbers
    """The scope's known entries."""
    size: int
    """How many entries are known, open or not."""
    stored: int
    """How many entries the reader's snapshot holds, known or not."""


class Catalogue:
    def __init__(self) -> None:
        self.postings = Postings()
        self._lock = threading.Lock()
        self._position = 0
        self._growing = {name: Column(index.ENTRY[name]) for name in index.ENTRY.names or ()}
        self._columns = {name: column.rows for name, column in self._growing.items()}
        self._verdicts, self._verdict_positions = Column(VERDICT), Column(np.int64)
        self._domains: dict[int, int] = {}
        self._destinations: dict[str, int] = {}
        """The domains that entities have moved to. An earlier snapshot may not know them all by name."""
        self._last_move = 0
        self._scopes: dict[frozenset[str] | None, Scope] = {}

    def known(self, view: View) -> Known:
        with self._lock:
            if (end := view.transaction.head.size) > self._position:
                self._read_entries(view.db)
                self._read_verdicts(view.db)
                self._position = end
            size, stored = self._columns["position"].searchsorted([view.position, end], "right").tolist()
            verdicts = self._verdicts.rows[: self._verdict_positions.rows.searchsorted(view.position, "right")]
            scope = self._scope(view, stored)
            return Known(self._columns, verdicts, scope, below(scope.entries.rows, size), size, stored)

    def _read_entries(self, db: Connection) -> None:
        stop = index.count_entries(db)
        for start in range(len(self._columns["position"]), stop, _READ_AT_ONCE):
            entries = index.read_entries(db, start, min(stop, start + _READ_AT_ONCE))
            for name, column in self._growing.items():
                column.extend(entries[name], expecting=stop)
                self._columns[name] = column.rows

    def _read_verdicts(self, db: Connection) -> None:
        """Keeps each entry's state after every verdict on it, so that any past position can be replayed."""
        targets = sorted(set(db.column("SELECT target FROM annotations WHERE position > ?", self._position)))
        if not targets:
            return
        positions = self._columns["position"]
        entry_of = {int(positions[entry]): int(entry) for entry in find_sorted(positions, np.array(targets))[0]}
        sql = "SELECT target, position, verdict, recorded_at, successor FROM annotations WHERE target IN ?"
        histories: defaultdict[int, list[Any]] = defaultdict(list)
        written_confirmed, changes = self._columns["confirmed"], {}
        for target, *verdict in db.query(f"{sql} ORDER BY position", list(entry_of)):
            histories[target].append(verdict)
            if verdict[0] > self._position:
                standing, entry = settle(histories[target]), entry_of[target]
                state = STATES[standing.status(written_confirmed[entry])] if standing.live else GONE
                changes[verdict[0]] = (entry, state)
        self._verdicts.extend(np.array(list(changes.values()), VERDICT))
        self._verdict_positions.extend(np.fromiter(changes, np.int64))

    def _scope(self, view: View, stored: int) -> Scope:
        """It is extended no further than the view's snapshot, which cannot name the domains of later entries."""
        if view.restricted:
            self._read_moves(view)
        key = None if view.reader.domains is None else frozenset(view.reader.domains)
        scope = self._scopes[key] = self._scopes.pop(key) if key in self._scopes else Scope()
        if len(self._scopes) > _READERS_KEPT:
            del self._scopes[next(iter(self._scopes))]
        if scope.considered < stored:
            entries = self._open_entries(view, scope.considered, stored)
            scope.entries.extend(entries)
            scope.general.extend(entries[self._columns["general"][entries]])
            scope.considered = stored
        return scope

    def _read_moves(self, view: View) -> None:
        if view.transaction.head.last_move <= self._last_move:
            return
        sql = "SELECT entity, domain FROM moves WHERE position > ? ORDER BY position"
        moved = dict[int, int](view.db.query(sql, self._last_move))
        # Most moves place a new entity, which none of the entries that scopes have considered points to.
        if considered := max((scope.considered for key, scope in self._scopes.items() if key is not None), default=0):
            sql = "SELECT 1 FROM refs WHERE target IN ? AND kind IN ? AND position <= ? LIMIT 1"
            if view.db.value(sql, list(moved), list(KINDS), int(self._columns["position"][considered - 1])):
                self._scopes = {key: scope for key, scope in self._scopes.items() if key is None}
        self._destinations |= {view.names.text(domain): domain for domain in set(moved.values()) - {SHARED}}
        self._domains |= moved
        self._last_move = view.transaction.head.last_move

    def _open_entries(self, view: View, start: int, stop: int) -> Numbers:
        is_open = self._columns["kept"][start:stop].copy()
        if (names := view.reader.domains) is not None:
            held = {SHARED, *(self._destinations.get(name) or view.names.number("domain", name) for name in names)}
            guards = index.read_guards(view.db, start, stop)
            numbers = distinct(guards["number"])
            domains = (-number if number < 0 else self._domains.get(number, SHARED) for number in numbers.tolist())
            closed = np.array([domain not in held for domain in domains], np.bool_)
            is_open[guards["entry"][closed[numbers.searchsorted(guards["number"])]] - start] = False
        return is_open.nonzero()[0] + start
