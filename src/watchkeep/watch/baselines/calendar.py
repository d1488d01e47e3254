"""The calendar: the days on which schedules fall, peaks that come back on them, and changes of clocks.

Months are counted from January 1970, and days begin in UTC.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, lru_cache
from operator import attrgetter
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from watchkeep.core.time import DAY, EPOCH, HOUR, MINUTE, micros

MONTH = 146_097 * DAY // 4800
"""The mean length of one."""
PERIODS = (1, 3)
"""In months: a schedule is monthly or quarterly."""


@lru_cache(256)
def scheduled_days(month: int) -> tuple[int, ...]:
    """The start of the day that each schedule picks in this month. A schedule has the same index in every month."""
    first, following = (np.datetime64(number, "M").astype("datetime64[D]") for number in (month, month + 1))
    last = following - 1
    dates = np.minimum(first + np.arange(31), last)
    new_year = first.astype("datetime64[Y]").astype("datetime64[D]")
    days = [
        # A fixed date, of which the 31st stands for the last day; and the same moved off a weekend, either way.
        dates,
        np.busday_offset(dates, 0, "forward"),
        np.busday_offset(dates, 0, "backward"),
        # The days and the business days just before the last, and the first five business days.
        last - np.arange(1, 3),
        np.busday_offset(last, [-1, -2], "backward"),
        np.busday_offset(first, np.arange(5), "forward"),
        np.busday_offset(first, np.arange(5), "forward", holidays=[new_year]),
    ]
    return tuple(day * DAY for day in np.concatenate(days).astype(int).tolist())


def within_day(offset: float) -> bool:
    """Whether this long after a day begins in UTC, it is that day in some zone."""
    return -14 * HOUR <= offset < DAY + 12 * HOUR


def counterparts(time: int, count: int) -> list[tuple[int, ...]]:
    """For each schedule that `time` may be on: the same moment of the next occasion, then of `count` earlier ones."""
    return sorted(
        {
            tuple(scheduled_days(month - back * period)[schedule] + time - day for back in (-1, *range(1, count + 1)))
            for month in range(time // MONTH - 1, time // MONTH + 2)
            for schedule, day in enumerate(scheduled_days(month))
            if within_day(time - day)
            for period in PERIODS
        }
    )


_OCCASIONS = 4
_SURPRISES_KEPT = 1000
# A peak is like earlier ones from half the least of them to one and a half times the largest.
_LEAST, _MOST = 0.5, 1.5
# How far the hour may wander, for a peak that keeps to its day but not to a time.
_WANDER = 20 * HOUR
# What happens on more than this share of days falls on some schedule by chance.
_MOST_DAYS = 1 / 3
_TIME = attrgetter("time")


class Surprise(NamedTuple):
    """The least and the greatest error in an hour that the forecast got wrong, and what it had expected."""

    time: int
    least: float
    most: float
    expected: float


class Awaited(NamedTuple):
    """A peak or dip of this height that should come between two times."""

    start: int
    end: int
    height: float


@dataclass(slots=True)
class Monthly:
    """Remembers where the forecast was wrong, and looks for the same error on earlier occasions of a schedule."""

    gap: int = 0
    surprises: list[Surprise] = field(default_factory=list)
    awaited: list[Awaited] = field(default_factory=list)

    def usual_errors(self, time: int, expected: float, error: float) -> tuple[float, float] | None:
        """The range of errors in this one's direction that is usual at this time of the month, if any is."""
        if not self.surprises or time - self.surprises[0].time < 1.5 * MONTH:
            return None
        heights = []
        for _, *earlier in counterparts(time, _OCCASIONS):
            for surprise in self._recurring(earlier, error):
                # A peak may add to the ordinary value, or multiply it.
                growth = expected / surprise.expected if expected * surprise.expected > 0 else 1.0
                scales = (1.0, min(max(growth, 0.1), 10.0))
                heights += [one * scale for one in (surprise.least, surprise.most) for scale in scales]
        if not heights:
            return None
        bounds = [height * share for height in heights for share in (_LEAST, _MOST)]
        low, high = min(bounds), max(bounds)
        days = {one.time // DAY for one in self.surprises if one.most >= low and one.least <= high}
        return None if len(days) * DAY > _MOST_DAYS * (time - self.surprises[0].time) else (low, high)

    def missing(self, time: int) -> float | None:
        """The height of a peak or dip that should have come by now, and has not."""
        return next((one.height for one in self.awaited if one.end <= time <= one.end + self._span), None)

    def learn(self, time: int, expected: float, error: float, *, marked: bool) -> None:
        """Take an error that was a surprise. One that is `marked` is large enough for its absence to be news."""
        surprises = self.surprises
        self.awaited = [
            one for one in self.awaited if time <= one.end + self._span and (time < one.start or one.height * error < 0)
        ]
        if surprises and (last := surprises[-1]).time // HOUR == time // HOUR:
            surprises[-1] = last._replace(least=min(last.least, error), most=max(last.most, error))
            return
        if marked and surprises and time - surprises[0].time > 1.5 * MONTH:
            self._await_next(time, error)
        surprises.append(Surprise(time, error, error, expected))
        del surprises[: max(len(surprises) - _SURPRISES_KEPT, bisect_left(surprises, time - 13 * MONTH, key=_TIME))]

    @property
    def _span(self) -> int:
        """The time that one surprise stands for."""
        return max(self.gap, HOUR)

    @property
    def _near(self) -> int:
        """Times this close are the same time of the month, whatever the clocks have done since."""
        return min(max(self.gap // 2, HOUR + 10 * MINUTE if self.gap >= HOUR else 2 * HOUR), _WANDER)

    def _around(self, time: int, reach: int, error: float) -> list[Surprise]:
        start, end = (bisect_left(self.surprises, edge, key=_TIME) for edge in (time - reach, time + reach))
        return [one for one in self.surprises[start:end] if max(one.least * error, one.most * error) > 0]

    def _recurring(self, earlier: list[int], error: float) -> list[Surprise]:
        """The surprises at these earlier times, latest first, if they are too regular to be chance."""
        found = [self._around(time, self._near, error) for time in earlier]
        if not (all(found[:2]) or sum(map(bool, found)) >= _OCCASIONS - 1):
            found = [self._around(time, _WANDER, error) for time in earlier]
            if not all(found):
                return []
            starts = [some[0].time - time for some, time in zip(found, earlier, strict=True)]
            if max(starts) - min(starts) <= 2 * self._near:
                return []
        return [surprise for some in found for surprise in some]

    def _await_next(self, time: int, error: float) -> None:
        """Several schedules may fit so far, as the last day and the last business day often do. Allow for each."""
        times = [
            following
            for following, *earlier in counterparts(time, 2)
            if all(self._around(one, self._near, error) for one in earlier)
        ]
        if times := [one for one in times if one < min(times) + MONTH // 2]:
            # Slack for a change of clocks, or for a daily point that comes a little early.
            slack = HOUR if self.gap < DAY // 2 else -self._near
            self.awaited.append(Awaited(min(times) - 4 * DAY, max(times) + slack, error))


# A series does not name its zone, so a change of clocks anywhere may be its own.
# One zone for each moment at which clocks change. Those of the European Union and Britain all change at once.
_ZONES = (
    *("Europe/Berlin", "Europe/Chisinau", "Asia/Jerusalem", "Asia/Beirut", "Asia/Gaza", "Africa/Cairo"),
    *("Africa/Casablanca", "America/St_Johns", "America/Halifax", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "America/Anchorage", "America/Adak", "America/Havana"),
    *("America/Santiago", "Australia/Sydney", "Australia/Adelaide", "Australia/Lord_Howe", "Pacific/Auckland"),
)
_STEP = 30 * MINUTE
_TICK = timedelta(microseconds=1)
_LATEST = micros("9999-01-01")
# Evidence is a log-likelihood ratio. Errors are in standard deviations, and count for no more than the first.
_LARGEST_ERROR = 4.5
_TELLING = 4.0
_ENOUGH_EVIDENCE = 5.0
_RULED_OUT = -20.0
_LARGEST_HINT = 2.0
_COST_OF_A_HINT = 0.4


@dataclass(slots=True)
class Doubt:
    """Clocks have moved by `change` somewhere. Up to `until`, a series may yet prove to follow them.

    `proof` comes from points that clearly tell the two clocks apart, and `hints` from the rest. Hints never count
    against a change, or noise would add up to rule it out before the first telling point.
    """

    change: int
    until: int
    proof: float = 0.0
    hints: float = 0.0

    @property
    def evidence(self) -> float:
        return self.proof + self.hints

    @property
    def proven(self) -> bool:
        return self.evidence > _ENOUGH_EVIDENCE

    def weigh(self, error: float, error_if_changed: float) -> None:
        """Take a point's error on the old clock and on the new."""
        old, new = (min(abs(one), _LARGEST_ERROR) ** 2 / 2 for one in (error, error_if_changed))
        if abs(error - error_if_changed) > _TELLING:
            self.proof = max(self.proof + old - new, _RULED_OUT)
        else:
            self.hints = max(self.hints + min(old - new, _LARGEST_HINT) - _COST_OF_A_HINT, 0.0)


def clock_changes(start: int, end: int) -> list[int]:
    """Each amount by which some zone's clocks moved between two times. Forward is positive."""
    before, after = _offsets(start // DAY * DAY), _offsets(end // DAY * DAY + DAY)
    if before == after:
        return []
    before, after = _offsets(start // _STEP * _STEP), _offsets(end // _STEP * _STEP)
    return sorted({new - old for old, new in zip(before, after, strict=True)} - {0})


@lru_cache(4096)
def _offsets(time: int) -> tuple[int, ...]:
    when = EPOCH + min(max(time, 0), _LATEST) * _TICK
    return tuple((when.astimezone(zone).utcoffset() or timedelta()) // _TICK for zone in _zones())


@cache
def _zones() -> list[ZoneInfo]:
    """ZoneInfo itself keeps only eight, and would read the rest from disk at each use."""
    return list(map(ZoneInfo, _ZONES))
