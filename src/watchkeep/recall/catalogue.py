"""What a process keeps in memory between searches: the index's entries, and what follows from them for each reader.

The `Catalogue` follows the log. A `Scope` is the part of it that one set of domains may see, a `Selection` the part of
that which is live at one time, and a `Layout` numbers those entries and finds their threads.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection
from watchkeep.core.records import SHARED
from watchkeep.core.verdicts import settle
from watchkeep.core.view import View
from watchkeep.recall import queries as index
from watchkeep.recall import tuning
from watchkeep.recall.arrays import Column, Numbers, Rows, Scores, below, distinct, find_sorted
from watchkeep.recall.keywords import Postings, mean_length
from watchkeep.recall.queries import KINDS, NEVER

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
        targets = sorted({row.target for row in lookups.verdicts(db, after=self._position)})
        if not targets:
            return
        positions = self._columns["position"]
        entry_of = {int(positions[entry]): int(entry) for entry in find_sorted(positions, np.array(targets))[0]}
        histories: defaultdict[int, list[Any]] = defaultdict(list)
        written_confirmed, changes = self._columns["confirmed"], {}
        for row in lookups.verdicts(db, targets=entry_of):
            histories[row.target].append(row[1:])
            if row.position > self._position:
                standing, entry = settle(histories[row.target]), entry_of[row.target]
                state = STATES[standing.status(written_confirmed[entry])] if standing.live else GONE
                changes[row.position] = (entry, state)
        self._verdicts.extend(np.array(list(changes.values()), VERDICT))
        self._verdict_positions.extend(np.fromiter(changes, np.int64))

    def _scope(self, view: View, stored: int) -> Scope:
        """It is extended no further than the view's snapshot, which cannot name the domains of later entries."""
        if view.restricted:
            self._read_moves(view)
        key = view.held_domains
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
        moved = dict(lookups.moves(view.db, after=self._last_move))
        # Most moves place a new entity, which none of the entries that scopes have considered points to.
        if considered := max((scope.considered for key, scope in self._scopes.items() if key is not None), default=0):
            last = int(self._columns["position"][considered - 1])
            if lookups.references(view.db, moved, kinds=KINDS, through=last, limit=1):
                self._scopes = {key: scope for key, scope in self._scopes.items() if key is None}
        self._destinations |= {view.names.text(domain): domain for domain in set(moved.values()) - {SHARED}}
        self._domains |= moved
        self._last_move = view.transaction.head.last_move

    def _open_entries(self, view: View, start: int, stop: int) -> Numbers:
        is_open = self._columns["kept"][start:stop].copy()
        if (names := view.held_domains) is not None:
            held = {SHARED, *(self._destinations.get(name) or view.names.number("domain", name) for name in names)}
            guards = index.read_guards(view.db, start, stop)
            numbers = distinct(guards["number"])
            domains = (-number if number < 0 else self._domains.get(number, SHARED) for number in numbers.tolist())
            closed = np.array([domain not in held for domain in domains], np.bool_)
            is_open[guards["entry"][closed[numbers.searchsorted(guards["number"])]] - start] = False
        return is_open.nonzero()[0] + start


@dataclass(frozen=True)
class Threads:
    """Arrays by note. A missing neighbour is the number of notes, one past the last."""

    number: Numbers
    """Of the note's thread. A note with no thread has 0."""
    neighbours: Numbers
    """Four rows: the note before, the one after, two before and two after."""
    trust: Scores
    """From 0, where a thread's notes are unrelated or there is no thread, to 1."""


def find_threads(column: Callable[[str], NDArray[Any]], times: Numbers) -> Threads | None:
    """The threads among these notes, each in order of occurrence; None if no note has a neighbour."""
    count, thread = len(times), column("thread")
    if not len(threaded := thread.nonzero()[0]):
        return None
    order = threaded[np.lexsort((times[threaded], thread[threaded]))]
    names = thread[order]
    continues = names[1:] == names[:-1]
    if not continues.any():
        return None
    earlier, later = order[:-1][continues], order[1:][continues]
    before, after = np.full((2, count + 1), count)
    before[later], after[earlier] = earlier, later
    number = np.zeros(count, np.intp)
    number[order] = np.cumsum(np.append(True, ~continues))
    trust = _trust(column("length"), column("sketch"), earlier, later, number)
    return Threads(number, np.stack([before, after, before[before], after[after]])[:, :count], trust)


def _trust(length: Numbers, sketch: Numbers, earlier: Numbers, later: Numbers, number: Numbers) -> Scores:
    """Compares the words that neighbours share with those that notes far apart share, thread by thread."""
    by_length = np.argsort(length[earlier], kind="stable")
    earlier, later = earlier[by_length], later[by_length]
    sketches, others = sketch[later], sketch[earlier]
    size = int(number.max()) + 1

    def overlaps(shift: int) -> Scores:
        same = (sketches == np.roll(others, shift, axis=0)) & (sketches > 0)
        return np.bincount(number[later], same.sum(axis=1), size).astype(np.float64)

    # Overlap grows with length, so each neighbour is swapped for a stranger of about its length.
    step = len(later) // 32 + 2
    near, far = overlaps(0), (overlaps(step) + overlaps(-step)) / 2
    overall = (near.sum() + tuning.PRIOR_OVERLAPS * 2) / (far.sum() + tuning.PRIOR_OVERLAPS)
    lift = (near + 4 * tuning.PRIOR_OVERLAPS * overall) / (far + 4 * tuning.PRIOR_OVERLAPS)
    trust = np.clip((lift - tuning.PILE) / (tuning.CONVERSATION - tuning.PILE), 0, 1)
    return np.asarray(np.where(np.bincount(number[later], minlength=size) > 0, trust, 0)[number])


# Among so few entries, a binary search beats a mask as long as the store.
_FEW = 256


class Layout:
    """Some entries, which a search numbers from 0 and calls notes."""

    def __init__(self, known: Known, entries: Numbers, times: Numbers) -> None:
        self._columns, self._scope = known.columns, known.scope.entries
        self.entries, self.times = entries, times

    def column(self, name: str, notes: Numbers | None = None) -> NDArray[Any]:
        """One field of `index.ENTRY`, for these notes or for all."""
        return self._columns[name].take(self.entries if notes is None else self.entries[notes], axis=0)

    def locate(self, entries: Numbers) -> tuple[Numbers, Numbers]:
        """For those of `entries` that are here: their notes, and their places in `entries`."""
        if len(self.entries) <= _FEW:
            return find_sorted(self.entries, entries)
        found = np.unpackbits(self._members).view(np.bool_).take(entries, mode="clip").nonzero()[0]
        return self.entries.searchsorted(entries[found]), found

    @cached_property
    def _members(self) -> NDArray[np.uint8]:
        """A bit for each entry up to the last one here, and a clear one for all beyond."""
        members = np.zeros(int(self.entries[-1]) + 2 if len(self.entries) else 1, np.bool_)
        members[self.entries] = True
        return np.packbits(members)

    @cached_property
    def places(self) -> Numbers:
        """Where each note stands in its scope."""
        if self._scope.rows[len(self.entries) - 1] == self.entries[-1]:
            return np.arange(len(self.entries))
        return self._scope.rows.searchsorted(self.entries)

    @cached_property
    def newest(self) -> int:
        return int(self.times.max())

    @cached_property
    def routine(self) -> Numbers:
        return self.column("routine").nonzero()[0]

    @cached_property
    def personal(self) -> Numbers:
        return self.column("personal").nonzero()[0]

    @cached_property
    def mean_length(self) -> float:
        return mean_length(self.column("length"))

    @cached_property
    def threads(self) -> Threads | None:
        return find_threads(self.column, self.times)


class Selection(NamedTuple):
    source: object
    """All that it was made from, but for the time."""
    since: int
    until: int
    """The next time at which an entry starts or ends."""
    layout: Layout
    states: NDArray[np.uint8]


def select(
    known: Known, source: object, entries: Numbers, at: int, now: int | None, last: Selection | None
) -> Selection:
    """Those of the entries that are live and have happened by `at` and, given `now`, have not ended by then."""
    places = entries.astype(np.intp)
    states = known.columns["confirmed"].take(places).view(np.uint8) * (CONFIRMED - OBSERVED) + OBSERVED
    judged, verdicts = find_sorted(entries, known.verdicts["entry"])
    # Where an entry has several verdicts, numpy assigns the last.
    states[judged] = known.verdicts["state"][verdicts]
    times = known.columns["at"].take(places)
    chosen = times <= at
    until = int(times[~chosen].min(initial=NEVER))
    chosen &= states != GONE
    if now is not None:
        ends = known.columns["until"].take(places)
        chosen &= ends > now
        until = int(ends[chosen].min(initial=until))
    if not chosen.all():
        entries, times, states = entries[chosen], times[chosen], states[chosen]
    unchanged = last and np.array_equal(last.layout.entries, entries)
    return Selection(source, at, until, last.layout if last and unchanged else Layout(known, entries, times), states)
