"""What forecasts are made of: a level that ignores brief excursions, and a daily or weekly rhythm."""

import math
from dataclasses import dataclass, field
from statistics import fmean, median

from watchkeep.core.time import DAY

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


CYCLES = 3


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
            del left[CYCLES:]
        self.slot, self.total, self.passing, self.count = None, 0.0, 0.0, 0

    def _vote(self, slot: int) -> None:
        self.votes = votes = []
        for cycle, past in enumerate(self.visits.get(slot % self.slots, ())):
            votes.append(past + self.drifts[cycle].value)
        votes.sort()
