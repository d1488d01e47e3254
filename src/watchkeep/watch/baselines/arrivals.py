"""When a series' next point is overdue."""

from dataclasses import dataclass, field

from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK
from watchkeep.watch.baselines.clocks import clock_changes
from watchkeep.watch.baselines.loads import Loads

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
