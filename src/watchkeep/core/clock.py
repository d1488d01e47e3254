"""Telling the time that has passed from the time that a wrong clock put in the log."""

from typing import NamedTuple

from watchkeep.core.backends.database import Connection
from watchkeep.core.time import DAY, MINUTE

SKEW = MINUTE
"""Hosts' clocks differ by this much without either being wrong."""
LONGEST_SILENCE = 548 * DAY
"""Eighteen months. A longer gap between two records is more likely a wrong clock than an idle store."""

_FIRST_DATED = 2  # The first record, the signing key, dates from the epoch.


class Jump(NamedTuple):
    """A stretch of time in which nothing was written, and which may never have passed."""

    start: int
    end: int


def find_jumps(db: Connection, size: int, now: int) -> list[Jump]:
    """The jumps up to `now` that no admin has confirmed, oldest first."""
    if size < _FIRST_DATED:
        return []
    confirmed = db.value("SELECT MAX(position) FROM records WHERE kind = 'clock' AND position <= ?", size)

    def time_of(position: int) -> int:
        return now if position > size else int(db.value("SELECT recorded_at FROM records WHERE position = ?", position))

    def between(low: int, high: int) -> list[Jump]:
        # Record times never go back, so a short stretch of the log can hold no long gap.
        start, end = time_of(low), min(now, time_of(high))
        if end - start <= LONGEST_SILENCE:
            return []
        middle = (low + high) // 2
        return [Jump(start, end)] if middle == low else between(low, middle) + between(middle, high)

    return between(confirmed or _FIRST_DATED, size + 1)


def count_back(now: int, duration: int, jumps: list[Jump]) -> int:
    """The time `duration` before `now`, when the jumps count for nothing."""
    time = now - duration
    for jump in reversed(jumps):
        if time < jump.end:
            time -= jump.end - jump.start
    return time
