"""The expected value: a level, two trends, and a daily and a weekly rhythm compete, and the most accurate speaks."""

import math
from dataclasses import dataclass, field
from statistics import median
from typing import Self

from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK
from watchkeep.watch.baselines.calendar import Doubt, clock_changes
from watchkeep.watch.baselines.rhythm import CYCLES, Level, Rhythm

_SHAPES = ("level", "trend", "local trend", "daily rhythm", "weekly rhythm")
_CADENCES = [minutes * MINUTE for minutes in (1, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720, 1440)]
_FINEST_SLOT = {DAY: 10 * MINUTE, WEEK: 30 * MINUTE}
# A rival takes the lead with this share of the leader's error, and after at least this many forecasts.
_LEAD = 0.9
_LEAD_IN_AN_INCIDENT = 0.5
_TRIAL = 7
# The standard deviation of normal noise over its mean absolute error.
_SIGMAS = 1.25
# A day stands out from the rest of its week if it differs for this long.
_UNLIKE_HOURS = 6


@dataclass(slots=True)
class Rival:
    """One way of forecasting: its latest guess, and how well it has done."""

    guess: float = 0.0
    error: float = 0.0
    spread: float = 0.0
    count: int = 0


@dataclass(slots=True)
class Forecast:
    gap: int
    hold: int
    levels: list[Level]
    rhythms: list[Rhythm]
    rivals: list[Rival]
    time: int
    leader: int = 0
    # The rival whose errors have been taken for normal, and how long until the contest is next judged.
    basis: int = 0
    trial: int = _TRIAL
    # How many points in a row have deviated.
    strain: int = 0
    doubts: list[Doubt] = field(default_factory=list)

    @classmethod
    def starting(cls, time: int, value: float, gap: int) -> Self:
        """For a series that begins at `time`, near `value`, with a point about every `gap`."""
        # A shift is the new normal after a day, but no sooner than 7 points and no later than 96.
        hold = min(max(DAY // gap, 7), 96)
        rhythms = [_rhythm(period, time, gap, hold) for period in (DAY, WEEK) if period > 1.5 * gap]
        levels = [Level(hold, 2 * hold), Level(hold, 4 * hold, trending=True), Level(hold, 12, trending=True)]
        for level in levels:
            level.value = value
        rivals = [Rival(count=1) for _ in levels] + [Rival() for _ in rhythms]
        return cls(gap, hold, levels, rhythms, rivals, time)

    @property
    def shape(self) -> str:
        skipped = len(_SHAPES) - len(self.rivals) if self.rhythmic else 0
        return _SHAPES[self.leader + skipped]

    @property
    def rhythmic(self) -> bool:
        return self.leader >= len(self.levels)

    @property
    def sigma(self) -> float:
        return _SIGMAS * self.rivals[self.leader].spread

    def expect(self, time: int) -> tuple[float, float]:
        """The value expected at `time`, and the standard deviation of the usual error."""
        rivals, leader = self.rivals, self.leader
        steps = (time - self.time) / self.gap
        index = 0
        for level in self.levels:
            rivals[index].guess = level.value + level.slope * steps
            index += 1
        simpler = rivals[leader if leader < index else index - 1].guess
        for rhythm in self.rhythms:
            guess = rhythm.expect(time, simpler)
            rivals[index].guess = simpler if guess is None else guess
            if guess is not None and not rivals[index].count and not self.strain:
                self._admit(rivals[index])
            if index <= leader:
                simpler = rivals[index].guess
            index += 1
        return rivals[leader].guess, self.sigma

    def follow_clocks(self, time: int, value: float, tail: float) -> None:
        """Turn the rhythms once the values show that the series keeps a local time whose clocks have changed.

        `tail` is the standard deviation that its largest normal errors imply.
        """
        if self.gap > DAY / 2:
            return
        for change in clock_changes(self.time, time):
            self.doubts = [*(one for one in self.doubts if one.change != change), Doubt(change, time + WEEK + DAY)]
        if not self.doubts:
            return
        self.doubts = [doubt for doubt in self.doubts if time < doubt.until]
        if not self.rhythmic or (usual := (rhythm := self.rhythms[self.leader - len(self.levels)]).peek(time)) is None:
            return
        sigma = max(self.sigma, tail) + 1e-9 * abs(usual) + 1e-100
        for doubt in self.doubts:
            if (changed := rhythm.peek(time, doubt.change)) is not None:
                doubt.weigh((value - usual) / sigma, (value - changed) / sigma)
        best = max(self.doubts, key=lambda doubt: doubt.evidence, default=None)
        if best and best.proven:
            for each in self.rhythms:
                each.turn(best.change)
            # It may yet prove to have been an incident, or another of the changes.
            others = [Doubt(0, best.until), *(doubt for doubt in self.doubts if doubt is not best)]
            self.doubts = [Doubt(one.change - best.change, one.until, one.proof - best.proof) for one in others]

    def turn_to_weekly(self, time: int, value: float) -> bool:
        """Let the weekly rhythm lead at once if it foresaw this value, on a day that stood out last week.

        The contest would find that out only after a second weekend had deviated.
        """
        if self.gap > DAY / 2 or self.leader == len(self.rivals) - 1:
            return False
        weekly, rival, leader = self.rhythms[-1], self.rivals[-1], self.rivals[self.leader]
        foreseen, error = weekly.last(time), value - leader.guess
        if foreseen is None or abs(value - foreseen) > abs(error) / 2:
            return False
        apart = max(abs(error) / 2, 3 * self.sigma)
        unlike = [weekly.above_other_days(hour) for hour in range(time, time + DAY, HOUR)]
        if sum(one * math.copysign(1, error) > apart for one in unlike) < _UNLIKE_HOURS:
            return False
        if rival.count <= _TRIAL:
            rival.spread, rival.count = leader.spread, _TRIAL
        rival.error = min(one.error for one in self.rivals)
        self.leader = len(self.rivals) - 1
        return True

    def learn(self, time: int, value: float, deviating: bool = False, *, scheduled: bool = False) -> bool:
        """Take the value that came at the time last asked about. True if earlier errors are now no guide.

        A `scheduled` peak belongs to its day of the month, so the rhythms must not expect it next day or next week.
        """
        steps, self.time = (time - self.time) / self.gap, time
        for level in self.levels:
            level.learn(value, steps)
        for rhythm in self.rhythms:
            rhythm.learn(value, passing=value - self.rivals[self.leader].guess if scheduled else 0.0)
        self.strain = self.strain + 1 if deviating else 0
        # An incident must not teach that large errors are usual.
        memory, cap = 4 * self.hold, 2 if 1 < self.strain <= self.hold else 4
        for rival in self.rivals:
            if count := rival.count:
                error = abs(value - rival.guess)
                rival.error += error
                if error > cap * rival.spread > 0 and count > _TRIAL:
                    error = cap * rival.spread
                rival.spread += (error - rival.spread) / count
                if count < memory:
                    rival.count += 1
        self.trial -= 1
        return not self.trial and self._judge_contest()

    @property
    def shift(self) -> float:
        """How much of the forecast is a new level that is still provisional."""
        if not self.rhythmic:
            return self.levels[self.leader].shift
        return median(drift.shift for drift in self.rhythms[self.leader - len(self.levels)].drifts)

    def take_back(self) -> None:
        """The shift was a long incident, and it is over."""
        for level in self.levels:
            level.take_back()
        for rhythm in self.rhythms:
            rhythm.take_back()

    def start_from(self, value: float) -> None:
        """A climb has been undone. The series goes on from this value, and no longer rises."""
        for level in self.levels:
            level.value, level.slope, level.outliers = value, 0.0, []
        for rhythm in self.rhythms:
            rhythm.move_to(value)

    def _admit(self, newcomer: Rival) -> None:
        newcomer.count = 1
        self.trial = max(_TRIAL, self.hold // 2)
        for rival in self.rivals:
            rival.error = 0.0

    def _judge_contest(self) -> bool:
        self.trial = _TRIAL
        rivals, lead = self.rivals, _LEAD_IN_AN_INCIDENT if self.strain else _LEAD
        for index, rival in enumerate(rivals):
            if rival.count and rival.error < lead * rivals[self.leader].error:
                self.leader = index
        # Errors count for about two weeks, so that a weekend is still remembered on Friday.
        keep = 1 - _TRIAL * min(self.gap / (2 * WEEK), 1 / 28)
        for rival in rivals:
            rival.error *= keep
        outdated = rivals[self.leader].error < rivals[self.basis].error / 2
        if outdated:
            self.basis = self.leader
        return outdated


def _rhythm(period: int, time: int, gap: int, hold: int) -> Rhythm:
    cadence = min(_CADENCES, key=lambda cadence: abs(math.log(cadence / gap)))
    width = max(cadence, _FINEST_SLOT[period])
    # Slots begin half a gap before the usual arrival, so that jitter does not move a point to the next one.
    origin = time % cadence - cadence // 2
    slots_held = min(max(hold * gap // width, 3), hold)
    return Rhythm(period // width, width, origin, [Level(slots_held, 2 * slots_held) for _ in range(CYCLES)])
