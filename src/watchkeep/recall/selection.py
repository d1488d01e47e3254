"""Which of a scope's entries are live at one time, and what follows from that alone. Searches share these."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from watchkeep.recall.catalogue import CONFIRMED, GONE, OBSERVED, Known
from watchkeep.recall.column import find_sorted
from watchkeep.recall.entries import Numbers
from watchkeep.recall.keywords import mean_length
from watchkeep.recall.queries import NEVER
from watchkeep.recall.threads import Threads, find_threads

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
