"""When a series' next point is overdue: by its usual gaps or, for loads that come weeks apart, by their schedule."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import fmean, median, median_low
from typing import NamedTuple

from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK
from watchkeep.watch.baselines.calendar import MONTH, PERIODS, clock_changes, scheduled_days, within_day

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


_GAPS_NEEDED = 5
_GAPS_KEPT = 32
_PAUSES_KEPT = 24
_LEAST_PATIENCE = 5 * MINUTE


@dataclass(slots=True)
class Arrivals:
    """The latest gaps between points, and the long pauses (start, length) that may be nights or weekends."""

    last: int | None = None
    gaps: list[int] = field(default_factory=list)
    pauses: list[tuple[int, int]] = field(default_factory=list)
    loads: Loads = field(default_factory=Loads)

    def learn(self, time: int) -> None:
        self.loads.learn(time)
        if self.last is not None:
            gap, gaps = time - self.last, self.gaps
            if len(gaps) >= _GAPS_NEEDED and gap > 1.5 * gaps[-1] and gap > self._patience():
                self.pauses = [*self.pauses[1 - _PAUSES_KEPT :], (self.last, gap)]
            gaps.append(gap)
            if len(gaps) > _GAPS_KEPT:
                del gaps[0]
        self.last = time

    @property
    def usual_gap(self) -> int | None:
        return sorted(self.gaps)[len(self.gaps) // 2] if len(self.gaps) >= _GAPS_NEEDED else None

    @property
    def pace(self) -> int | None:
        """The usual gap between points or, after a load, between loads."""
        return self.loads.period if self.loads.next() else self.usual_gap

    def due(self, sensitivity: float = 1.0) -> int | None:
        """The time after which the series is silent; None until its pace is known."""
        by_gaps, load = self._due_by_gaps(sensitivity), self.loads.next()
        if load is None:
            return by_gaps
        by_loads = load.time + round(load.slack / sensitivity)
        return by_loads if load.on_calendar else by_gaps and max(by_gaps, by_loads)

    def _due_by_gaps(self, sensitivity: float) -> int | None:
        usual = self.usual_gap
        if self.last is None or usual is None:
            return None
        slack = (self._patience() - usual) / sensitivity
        habit = max(usual, self._habit(self.last, usual, WEEK, seen=1), self._habit(self.last, usual, DAY, seen=3))
        if habit > usual:
            # A night or a weekend is longer when the clocks go back.
            habit -= min([0, *clock_changes(self.last, self.last + habit + HOUR)])
        return self.last + habit + round(slack)

    def _patience(self) -> float:
        gaps = sorted(self.gaps)
        usual, long = gaps[len(gaps) // 2], gaps[3 * len(gaps) // 4]
        # The last term is wide enough for arrivals that come wholly at random.
        return max(1.5 * usual + min(usual, HOUR), _LEAST_PATIENCE, long + 10 * (long - usual))

    def _habit(self, start: int, usual: int, period: int, seen: int) -> int:
        """The length of the pause that has begun at this time of the period at least `seen` times."""
        near = max(HOUR, usual // 2)
        if 2 * near >= period:
            return 0
        lengths = [
            length
            for began, length in self.pauses
            if start - began > period / 2
            and any(
                (start + change - began + near) % period <= 2 * near for change in (0, *clock_changes(began, start))
            )
        ]
        return sorted(lengths)[-seen] if len(lengths) >= seen else 0
