"""Series that come in loads, days or months apart: when the next load is expected."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import fmean, median, median_low
from typing import NamedTuple

from watchkeep.core.time import DAY, HOUR, WEEK
from watchkeep.watch.baselines.months import MONTH, PERIODS, scheduled_days, within_day

# Longer than a long weekend.
_BREAK = 9 * DAY // 2
_LOADS_NEEDED = 3
_LOADS_KEPT = 25
_OCCASIONS = 12
# A load further than this from its day belongs to another schedule, or to none.
_REACH = 4 * DAY
_LOOSEST_FIT = 1.5 * DAY
_LEAST_SLACK = 13 * HOUR


class NextLoad(NamedTuple):
    time: int
    slack: int
    on_calendar: bool


class _Fit(NamedTuple):
    """How far past loads were from a schedule's days, on average, and what that schedule says of the next."""

    error: float
    next: NextLoad


@dataclass(slots=True)
class Loads:
    """The first and the last time of each run of points between long breaks."""

    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)

    def learn(self, time: int) -> None:
        if self.ends and time - self.ends[-1] <= _BREAK:
            self.ends[-1] = time
        else:
            self.starts = [*self.starts[1 - _LOADS_KEPT :], time]
            self.ends = [*self.ends[1 - _LOADS_KEPT :], time]

    @property
    def period(self) -> int:
        return median_low(later - earlier for earlier, later in pairwise(self.starts))

    def next(self) -> NextLoad | None:
        """None if the series does not come in loads, or if the latest load should still be going on."""
        if len(self.starts) < _LOADS_NEEDED:
            return None
        *earlier, latest = (end - start for start, end in zip(self.starts, self.ends, strict=True))
        usual = median_low(earlier)
        if usual > self.period / 2 or not usual - DAY <= latest <= 2 * usual + _BREAK:
            return None
        return _next_load(tuple(self.starts))


@lru_cache(256)
def _next_load(starts: tuple[int, ...]) -> NextLoad:
    """By the calendar, unless a steady pace such as a fortnight explains the loads better."""
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    usual = median_low(gaps)
    unsteadiness = fmean(min(abs(gap - usual), _REACH) for gap in gaps)
    for period in PERIODS if usual > 1.5 * WEEK else ():
        if fits := _fits(starts, period):
            soonest = min(fit.next.time for fit in fits)
            fits = [fit for fit in fits if fit.next.time < soonest + 2 * _REACH]
            best = min(fit.error for fit in fits)
            if best <= unsteadiness + HOUR:
                # Of the schedules that fit about equally well, wait for the latest.
                return max(fit.next for fit in fits if fit.error <= 1.25 * best + HOUR)
    return NextLoad(starts[-1] + usual, max(_LEAST_SLACK, usual // 6, round(3 * unsteadiness)), on_calendar=False)


def _fits(starts: tuple[int, ...], period: int) -> list[_Fit]:
    fits = []
    for month in range(starts[-1] // MONTH - 1, starts[-1] // MONTH + period + 2):
        months = [scheduled_days(month - back * period) for back in range(_OCCASIONS + 1)]
        for following, *earlier in sorted(set(zip(*months, strict=True))):
            if earlier[0] <= starts[-1] + _BREAK < following:
                days = [day for day in earlier if day > starts[0] - _REACH]
                if len(days) >= _LOADS_NEEDED and (fit := _fit(starts, days, following)):
                    fits.append(fit)
    return fits


def _fit(starts: tuple[int, ...], days: list[int], following: int) -> _Fit | None:
    delays = sorted(min((start - day for start in starts), key=abs) for day in days)
    usual = median(delays)
    error = fmean(min(abs(delay - usual), _REACH) for delay in delays)
    kept = [delay for delay in delays if abs(delay - usual) < _REACH]
    if not within_day(usual) or error > _LOOSEST_FIT or len(kept) < _LOADS_NEEDED:
        return None
    # Among many loads, the earliest and the latest may have been incidents.
    earliest, *_, latest = kept[1:-1] if len(kept) >= 6 else kept
    return _Fit(error, NextLoad(following + latest, max(_LEAST_SLACK, latest - earliest), on_calendar=True))
