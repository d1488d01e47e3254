"""Whether a kind of event comes before incidents more often than chance would have it."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from watchkeep.core.time import DAY, HOUR, MINUTE

WINDOWS = (HOUR, 6 * HOUR, DAY)
FEWEST_HITS = 3
# Under the 5% that is promised, since every pass looks again.
FALSE_REPORT_RATE = 0.02

# An event at the very start of an incident is its symptom, and no warning.
_LEAST_LEAD = MINUTE


class Association(NamedTuple):
    hits: list[tuple[int, int]]
    """The time of each event that an incident followed, and of that incident."""
    times: int
    """How often the event came. One whose window is still open does not count yet."""
    window: int
    p_value: float
    """How often chance would do as well, allowing for everything that was tried."""

    @property
    def lead(self) -> int:
        return int(median(incident - event for event, incident in self.hits))


def associate(events: Sequence[int], incidents: Sequence[int], start: int, end: int, tried: int) -> Association | None:
    """The window that ties these sorted times together best, if it beats chance among `tried` patterns."""
    found = [one for window in WINDOWS if (one := _test(events, incidents, start, end, window, tried * len(WINDOWS)))]
    best = min(found, key=lambda one: one.p_value, default=None)
    return best if best and best.p_value <= FALSE_REPORT_RATE else None


def _test(
    events: Sequence[int], incidents: Sequence[int], start: int, end: int, window: int, tried: int
) -> Association | None:
    # A burst is one trial: three tickets for one outage are not three pieces of evidence.
    trials = _thinned(incidents, window)
    hits = [(event, time) for time in trials if (event := _before(events, time, window)) is not None]
    if len(hits) < FEWEST_HITS:
        return None
    chance = max(_covered(events, start, end, window), _covered_at_those_hours(events, trials, start, end, window))
    idle = [
        event
        for event in _thinned(events, window)
        if event + window <= end and bisect_left(incidents, event) == bisect_right(incidents, event + window)
    ]
    p_value = min(1.0, tried * _at_least(len(hits), len(trials), chance))
    return Association(hits, len(hits) + len(idle), window, p_value)


def _thinned(times: Sequence[int], window: int) -> list[int]:
    kept: list[int] = []
    for time in times:
        if not kept or time - kept[-1] > window:
            kept.append(time)
    return kept


def _before(events: Sequence[int], time: int, window: int) -> int | None:
    index = bisect_right(events, time - _LEAST_LEAD)
    return events[index - 1] if index and time - events[index - 1] <= window else None


def _covered(events: Sequence[int], start: int, end: int, window: int) -> float:
    """The share of all moments that have an event shortly before them."""
    return sum(min(window, later - earlier) for earlier, later in pairwise([*events, end])) / (end - start)


def _covered_at_those_hours(events: Sequence[int], trials: Sequence[int], start: int, end: int, window: int) -> float:
    """The same at the incidents' hours on other days, so that keeping office hours does not pass for a link."""
    others = [time for trial in trials for time in range(start + (trial - start) % DAY, end + 1, DAY) if time != trial]
    return sum(_before(events, time, window) is not None for time in others) / len(others) if others else 1.0


def _at_least(hits: int, trials: int, chance: float) -> float:
    """The binomial tail."""
    if chance >= 1:
        return 1.0
    return sum(
        math.exp(math.log(math.comb(trials, count)) + count * math.log(chance) + (trials - count) * math.log1p(-chance))
        for count in range(hits, trials + 1)
    )
