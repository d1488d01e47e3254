"""How a table's rows are cut into loads, learnt from the hours that hold rows and from when loads were seen to come."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK

AHEAD = 15 * HOUR
"""A local time with no zone can lie this far ahead of the clock. Rows that are later still are not counted yet."""
SURVEYED = 20 * WEEK

_MONDAY = 4 * DAY
_FEWEST_PERIODS = 5
_LONGEST_IDLE = 14
"""A table with no rows for this many periods is no longer being loaded."""
_FRESH = 90 * MINUTE
_ROWS_AN_HOUR = 20
"""With fewer, an hour says too little, and the table is judged by the day."""


class Grain(NamedTuple):
    name: str
    history: int
    """How many periods a load is compared with."""
    seasons: tuple[int, ...]
    """After how many periods a pattern may repeat."""
    reread: int
    """How many periods are read again at each look, for rows that came late."""
    patience: int
    """For how many periods a bad load is read again, and a lasting change is a fault."""


GRAINS = {
    HOUR: Grain("hour", 15 * 24, (24, 168), 3, 72),
    DAY: Grain("day", 56, (7,), 2, 14),
    WEEK: Grain("week", 20, (), 1, 4),
}


class Periods(NamedTuple):
    length: int = DAY
    offset: int = 0
    """They start this long after each multiple of `length`."""

    @property
    def grain(self) -> Grain:
        return GRAINS[self.length]

    def start(self, time: int) -> int:
        return time - (time - self.offset) % self.length


class Arrival(NamedTuple):
    """A look that found newer rows than the look before."""

    seen: int
    newest: int


def cadence(arrivals: Sequence[Arrival]) -> int | None:
    """The length of period that suits how loads have lately been seen to come, if that is clear."""
    steps = [later.newest - earlier.newest for earlier, later in pairwise(arrivals[-4:])]
    if len(steps) >= 2 and min(steps[-2:]) >= 5 * DAY:
        return WEEK
    if len(steps) == 3 and median(steps) <= 3 * HOUR:
        return HOUR
    return DAY if steps and 8 * HOUR <= median(steps) < 5 * DAY else None


def choose_periods(hours: Mapping[int, int], arrivals: Sequence[Arrival], now: int) -> Periods | None:
    """`hours` are the rows in each hour that has any. None if they do not come regularly, or are too few to tell."""
    if not hours:
        return None
    newest, seen = max(hours), cadence(arrivals)
    fresh = now - newest - HOUR <= _FRESH
    if seen == HOUR or (seen is None and fresh):
        lately = [rows for hour, rows in hours.items() if hour > newest - WEEK]
        span = min(WEEK, newest - min(hours) + HOUR) // HOUR
        if span >= 48 and len(lately) >= (0.3 if seen else 0.9) * span and median(lately) >= _ROWS_AN_HOUR:
            return Periods(HOUR)
    for length, least in ((DAY, 0.25), (WEEK, 0.7)):
        lately = [hour for hour in hours if hour > newest - GRAINS[length].history * length]
        filled = len({hour // length for hour in lately})
        regular = filled >= max(_FEWEST_PERIODS, least * ((newest - min(lately)) // length + 1))
        if regular and now - newest <= _LONGEST_IDLE * length and (seen != WEEK or length == WEEK):
            ends = [] if seen == HOUR else [one.newest for one in arrivals[-3:]] or [newest]
            return Periods(length, _offset({hour: hours[hour] for hour in lately}, length, ends))
    return None


def _offset(hours: Mapping[int, int], length: int, ends: Sequence[int]) -> int:
    """Where a cut splits no load: midnight UTC, or on Monday, unless loads end elsewhere, as a local day's does."""
    unit, usual = (HOUR, 0) if length == DAY else (DAY, _MONDAY)
    count = length // unit

    def place(time: int) -> int:
        return (time - usual) % length // unit

    rows = Counter[int]()
    for hour, held in hours.items():
        rows[place(hour)] += held
    loads = len({(hour - usual) // length for hour in hours})
    if len({hour // unit for hour in hours}) <= 1.5 * loads:
        # A load's rows share one time. It may come early or late, so the cut keeps away from it.
        if not (rows[count - 1] and len(rows) > 1):
            return usual
        return (usual + (rows.most_common(1)[0][0] + count // 2) % count * unit) % length
    cut = Counter(place(end) + 1 for end in reversed(ends)).most_common(1)[0][0] if ends else count
    before = sum(held for where, held in rows.items() if where < cut) / rows.total()
    negligible = max(0.02, 4 * loads / rows.total())
    return usual if min(before, 1 - before) <= negligible else (usual + cut * unit) % length


def due_after(periods: Periods, seen: Mapping[int, int], start: int, gap: int) -> int | None:
    """From when the load of a period is late. `seen` is when each earlier one was first seen whole, by its start.

    `gap` is the time between looks. What was seen at rare looks had come well before, and so needs no allowance.
    """
    waits = sorted(seen[one] - one for one in sorted(seen)[-28:])
    if not waits:
        return None
    wait = waits[int(0.8 * (len(waits) - 1))]
    # Friday's rows may always come on Monday.
    for season in periods.grain.seasons:
        earlier = [start - times * season * periods.length for times in (1, 2)]
        if all(one in seen for one in earlier):
            wait = max(wait, min(seen[one] - one for one in earlier))
    return start + wait + max(periods.length // 8 - gap, -periods.length // 50)
