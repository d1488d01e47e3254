"""The expected value: a level, two trends, and a daily and a weekly rhythm compete, and the most accurate speaks."""

import math
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Self

from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK
from watchkeep.watch.baselines.calendar import Doubt, clock_changes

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
_CYCLES = 3
# In mean absolute errors: four standard deviations of normal noise.
_GATE = 5.0
_UNGATED_POINTS = 6


@dataclass(slots=True)
class Level:
    """A least-squares level, or line if `trending`, over about `memory` values.

    Outliers are set aside. Once `hold` of them have come in a row, they are the new level. For three times as
    long again, that `shift` is provisional and can be taken back.
    """

    hold: int
    memory: int
    trending: bool = False
    value: float = 0.0
    slope: float = 0.0
    spread: float = 0.0
    count: int = 0
    outliers: list[float] = field(default_factory=list)
    shift: float = 0.0
    probation: int = 0

    def learn(self, observed: float, steps: float = 1.0) -> None:
        """Take a value that came `steps` usual gaps after the last one."""
        if self.probation:
            self.probation -= 1
            if not self.probation:
                self.shift = 0.0
        value, count, spread = self.value + self.slope * steps, self.count, self.spread
        error = observed - value
        distance = abs(error)
        if distance > _GATE * spread and count >= _UNGATED_POINTS:
            self.value = value
            self._set_aside(error, _GATE * spread)
            return
        if self.outliers:
            self.outliers = []
        if count < self.memory:
            self.count = count = count + 1
        if self.trending and count > 1:
            gain = error / (count * (count + 1))
            self.value = value + gain * (4 * count - 2)
            self.slope += gain * 6.0 / (steps if steps > 1.0 else 1.0)
            # Two points fix a line, and say nothing of the spread about it.
            count -= 1
        else:
            self.value = value + error / count
        if count > 1:
            self.spread = spread + (distance - spread) / (count - 1)

    def move(self, shift: float) -> None:
        self.value += shift
        self.shift, self.probation, self.outliers = self.shift + shift, 3 * self.hold, []

    def take_back(self) -> None:
        self.value -= self.shift
        self.shift, self.probation = 0.0, 0

    def _set_aside(self, error: float, gate: float) -> None:
        if not self.outliers:
            self.spread += (gate - self.spread) / self.count
        self.outliers.append(error)
        if len(self.outliers) >= self.hold:
            shift = median(self.outliers)
            self.spread = max(self.spread, fmean(abs(outlier - shift) for outlier in self.outliers))
            # Unsure of the new level, so quick to correct it.
            self.count = min(self.count, max(self.hold, _UNGATED_POINTS))
            self.move(shift)


@dataclass(slots=True)
class Rhythm:
    """Each past cycle votes with its value in this slot, plus how far the series has moved since that cycle.

    The median vote wins, so an incident in one cycle is not expected in the next, and growth needs no model.
    """

    slots: int
    width: int
    origin: int
    drifts: list[Level]
    visits: dict[int, list[float]] = field(default_factory=dict)
    slot: int | None = None
    votes: list[float] = field(default_factory=list)
    total: float = 0.0
    passing: float = 0.0
    count: int = 0

    def expect(self, time: int, fallback: float) -> float | None:
        """The value expected at `time`, if that time of the cycle has been seen. `fallback` settles a tie."""
        slot = (time - self.origin) // self.width
        if slot != self.slot:
            self._enter(slot)
        votes = self.votes
        if len(votes) == 2:
            return sorted([fallback, *votes])[1]
        return votes[len(votes) // 2] if votes else None

    def peek(self, time: int, change: int = 0) -> float | None:
        """The value that `time` would hold if the clocks had moved by `change`. Nothing is learnt or altered."""
        visits = self._visits_at((time - self.origin) // self.width + change / self.width)
        return median(past + drift.value for past, drift in zip(visits, self.drifts, strict=False)) if visits else None

    def last(self, time: int) -> float | None:
        """What this time of the cycle held when it last came round."""
        visits = self.visits.get((time - self.origin) // self.width % self.slots)
        return visits[0] if visits else None

    def above_other_days(self, time: int) -> float:
        """How far that was above the same time on the cycle's other days or, if further, on the day before."""
        days = [self.last(day) for day in range(time, time + self.slots * self.width, DAY)]
        if days[0] is None:
            return 0.0
        usual = median(past for past in days if past is not None)
        return max(days[0] - usual, 0.0 if days[-1] is None else days[0] - days[-1], key=abs)

    def turn(self, change: int) -> None:
        """The clocks have moved by `change`, so each time of the cycle takes over the past of another."""
        self._close_slot()
        moved = {slot: self._visits_at(slot + change / self.width) for slot in range(self.slots)}
        self.visits = {slot: visits for slot, visits in moved.items() if visits}

    def learn(self, value: float, passing: float = 0.0) -> None:
        """Take the value that came at the time last asked about. `passing` is the part not to expect next cycle."""
        self.passing += passing
        self.total += value
        self.count += 1

    def take_back(self) -> None:
        for drift in self.drifts:
            drift.take_back()
        self._vote(self.slot or 0)

    def move_to(self, value: float) -> None:
        """Expect this value now. The move is provisional, as it is undone once a cycle has passed at the new level."""
        for past, drift in zip(self.visits.get((self.slot or 0) % self.slots, ()), self.drifts, strict=False):
            drift.move(value - past - drift.value)
        self._vote(self.slot or 0)

    def _visits_at(self, place: float) -> list[float]:
        """The past values of a slot. Between two slots, they lie on the cubic through the four around."""
        slot = math.floor(place)
        if place == slot:
            return list(self.visits.get(slot % self.slots, ()))
        around = range(slot - 1, slot + 3)
        weights = [math.prod((place - other) / (one - other) for other in around if other != one) for one in around]
        cycles = zip(*(self.visits.get(one % self.slots, ()) for one in around), strict=False)
        return [sum(weight * past for weight, past in zip(weights, cycle, strict=True)) for cycle in cycles]

    def _enter(self, slot: int) -> None:
        self._close_slot()
        self.slot = slot
        self._vote(slot)

    def _close_slot(self) -> None:
        if self.slot is not None and self.count:
            mean = self.total / self.count
            left = self.visits.setdefault(self.slot % self.slots, [])
            for cycle, past in enumerate(left):
                self.drifts[cycle].learn(mean - past)
            left.insert(0, mean - self.passing / self.count)
            del left[_CYCLES:]
        self.slot, self.total, self.passing, self.count = None, 0.0, 0.0, 0

    def _vote(self, slot: int) -> None:
        self.votes = votes = []
        for cycle, past in enumerate(self.visits.get(slot % self.slots, ())):
            votes.append(past + self.drifts[cycle].value)
        votes.sort()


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
    return Rhythm(period // width, width, origin, [Level(slots_held, 2 * slots_held) for _ in range(_CYCLES)])
