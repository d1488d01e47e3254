"""Peaks and dips that come back on the same day of each month or quarter."""

from bisect import bisect_left
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from watchkeep.core.time import DAY, HOUR, MINUTE
from watchkeep.watch.baselines.months import MONTH, counterparts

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
