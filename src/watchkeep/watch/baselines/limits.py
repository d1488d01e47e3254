"""What a series has shown to be normal: how far it strays, how fast it grows, and how long it stands still."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from watchkeep.core.time import DAY, HOUR, WEEK

_BLOCKS = 48
_WIDEST_BLOCK = 128
_LONGEST_BLOCK = 256


@dataclass(slots=True)
class Side:
    """Distances from the centre, above or below it."""

    peaks: list[float] = field(default_factory=list)
    limit: float = 0.0
    record: float = 0.0

    def fit(self, centre: float, count: int) -> None:
        peaks = sorted([peak - centre for peak in self.peaks], reverse=True)
        typical = peaks[len(peaks) // 2]
        # The highest tenth of the blocks, and at least three, may hold incidents: they do not widen the limit.
        high = peaks[min(max(len(peaks) // 10, 3), len(peaks) // 2)]
        self.record = peaks[0]
        # However heavy the tail, clearly more than was ever seen is not normal. "Clearly" shrinks with experience.
        self.limit = min(2 * high + 3 * (high - typical), self.record * (1 + 5 / math.sqrt(count)))


@dataclass(slots=True)
class Envelope:
    """Limits drawn from the extremes of blocks of values. Blocks widen with age, up to about 6,000 values in all."""

    centred: bool = False
    centre: float = 0.0
    above: Side = field(default_factory=Side)
    below: Side = field(default_factory=Side)
    means: list[float] = field(default_factory=list)
    block: list[float] = field(default_factory=list)
    width: int = 8
    count: int = 0

    def learn(self, value: float, deviating: bool, widest: int = 0) -> None:
        """A block stays open through a deviation, so that one incident is one block however long it lasts.

        For a longer memory, blocks widen until they hold `widest` values.
        """
        distance = value - self.centre
        if distance > self.above.record:
            self.above.record = distance
        elif -distance > self.below.record:
            self.below.record = -distance
        self.block.append(value)
        if len(self.block) >= (_LONGEST_BLOCK if deviating else self.width):
            self._close_block(max(widest, _WIDEST_BLOCK))

    def disregard(self, value: float) -> None:
        """Earlier values like this one have been explained, so they say nothing of how far the quantity strays."""
        side, centre = (self.above, self.centre) if value > self.centre else (self.below, -self.centre)
        like = centre + abs(value - self.centre) / 2
        if others := [peak for peak in side.peaks if peak < like]:
            side.peaks = [peak if peak < like else median(others) for peak in side.peaks]
            side.fit(centre, self.count)

    def _close_block(self, widest: int) -> None:
        block, self.block = self.block, []
        self.count += len(block)
        self.above.peaks.append(max(block))
        self.below.peaks.append(-min(block))
        self.means.append(sum(block) / len(block))
        if len(self.means) == _BLOCKS:
            self._make_room(widest)
        self.centre = 0.0 if self.centred else median(self.means)
        self.above.fit(self.centre, self.count)
        self.below.fit(-self.centre, self.count)

    def _make_room(self, widest: int) -> None:
        if self.width >= widest:
            del self.above.peaks[0], self.below.peaks[0], self.means[0]
            return
        self.width *= 2
        for side in (self.above, self.below):
            side.peaks = list(map(max, side.peaks[::2], side.peaks[1::2]))
        self.means = [(first + second) / 2 for first, second in zip(self.means[::2], self.means[1::2], strict=True)]


# The finest stretch, in points. Each further scale doubles it.
_STRETCH = 4
_SCALES = 14
# A climb shows in four stretches in a row, and may have begun up to eight ago.
_STEADY, _RECENT = 4, 8
_OLD_BLOCKS_NEEDED = 5
# How many times faster than the series used to grow.
_FASTER = 6
# How many times further than the series used to wander in as long a time.
_FURTHER = 10


@dataclass(slots=True)
class Departure:
    """A climb under way. Distances are from `centre`, in the climb's direction; `edge` is that of the old range."""

    centre: float
    direction: int
    edge: float
    furthest: float
    patience: int
    stalls_at: int
    ends_at: int

    def distance(self, value: float) -> float:
        return (value - self.centre) * self.direction


@dataclass(slots=True)
class Climb:
    """Finds a steady climb or fall out of the old range, which the forecasts would follow as a trend."""

    gap: int = DAY
    count: int = 0
    history: Envelope = field(default_factory=Envelope)
    stretch: list[float] = field(default_factory=list)
    # For each scale, the means of the latest stretches.
    means: list[list[float]] = field(default_factory=list)
    departure: Departure | None = None
    early_growth: float = 0.0
    """The rise per point of a climb out of a range under a week old. It may be how every working day grows."""

    def size(self, value: float) -> float:
        """0 unless the value is part of a climb. A climb is found a whole range beyond the edge, and is then 1."""
        departure = self.departure
        if departure is None or departure.distance(value) <= departure.edge:
            return 0.0
        return max(departure.distance(value) / (3 * departure.edge), 1.0)

    def is_undone_by(self, value: float) -> bool:
        """Whether a series that has been climbing is back in its old range."""
        return self.departure is not None and abs(self.departure.distance(value)) <= 1.5 * self.departure.edge

    def learn(self, value: float) -> None:
        self.count += 1
        self.history.learn(value, deviating=False, widest=2 * DAY // self.gap)
        self.stretch.append(value)
        if len(self.stretch) < _STRETCH:
            return
        mean, self.stretch = sum(self.stretch) / _STRETCH, []
        if self.departure:
            self._follow(self.departure, mean)
        for scale in range(_SCALES):
            if scale == len(self.means):
                self.means.append([])
            means, width = self.means[scale], _STRETCH << scale
            means[:] = [*means[1 - _STEADY :], mean]
            if not self.departure and len(means) == _STEADY:
                self.departure = self._find(means, width)
            if self.count % (2 * width):
                break
            mean = (means[-2] + mean) / 2

    def _follow(self, departure: Departure, mean: float) -> None:
        distance = departure.distance(mean)
        if distance > departure.furthest + departure.edge / 2:
            departure.furthest, departure.stalls_at = distance, self.count + departure.patience
        if distance <= departure.edge:
            self.departure, self.early_growth = None, 0.0
        elif self.count >= min(departure.stalls_at, departure.ends_at):
            # It has levelled off, or growth is the new normal. Either way the old range is no guide.
            self.departure, self.history = None, Envelope()

    def _find(self, means: list[float], width: int) -> Departure | None:
        rise = means[-1] - means[0]
        direction = 1 if rise > 0 else -1
        steps = [(later - earlier) * direction for earlier, later in pairwise(means)]
        if min(steps) <= max(steps) / 3:
            return None
        history = self.history
        old = len(history.means) + (len(history.block) - _RECENT * width) // history.width
        old_points = old * history.width
        if old < _OLD_BLOCKS_NEEDED or old_points < max(_STEADY * width, min(4 * DAY // self.gap, 64)):
            return None
        high, low = _extreme(history.above.peaks[:old]), -_extreme(history.below.peaks[:old])
        centre = (high + low) / 2
        edge = (high - low) / 2 + 1e-9 * abs(centre) + 1e-100
        distance = (means[-1] - centre) * direction
        if distance < 3 * edge or abs(rise) < distance / 4:
            return None
        growth = max(_slope(history.means[start:old]) * direction for start in (0, old // 2)) / history.width
        if low * high > 0:
            # What grows by a share of itself grows ever faster.
            growth *= max(means[-1] / centre, 1.0)
        # A range that has not held for a week may be only a night's or a weekend's.
        young, rate = old_points * self.gap < WEEK, abs(rise) / (len(steps) * width)
        if rate < _FASTER * growth or (young and rate < _FASTER * self.early_growth * direction):
            return None
        if abs(rise) < _FURTHER * _wander(history.means[:old]) * math.sqrt(len(steps) * width / history.width):
            return None
        longest = min(3 * old_points, max(60 * DAY // self.gap, 256))
        patience = max(_STEADY * width, min((8 * HOUR if young else 2 * DAY) // self.gap, 192))
        self.early_growth = rate * direction if young else 0.0
        return Departure(centre, direction, edge, distance, patience, self.count + patience, self.count + longest)


def _extreme(peaks: list[float]) -> float:
    """The highest tenth may be incidents, but the latest peak is where the series stood."""
    return max(sorted(peaks)[-1 - len(peaks) // 10], peaks[-1])


def _wander(means: list[float]) -> float:
    """The usual step of a random walk through these means. For noise or a rhythm, which come back, it is small."""
    return min(
        median(abs(later - earlier) for earlier, later in zip(means, means[lag:], strict=False)) / math.sqrt(lag)
        for lag in range(1, max(len(means) // 3, 1) + 1)
    )


def _slope(means: list[float]) -> float:
    """The change from one block to the next, between the first third and the last."""
    third = max(len(means) // 3, 1)
    return (median(means[-third:]) - median(means[:third])) / (len(means) - third)


_CHANGES_NEEDED = 12


@dataclass(slots=True)
class Flatline:
    """Finds a value that has stopped moving, in a series that normally moves."""

    value: float = 0.0
    repeats: int = 0
    changes: int = 0
    # Shortest first. The other two may be incidents, and so do not count as normal.
    longest: list[int] = field(default_factory=lambda: [0, 0, 0])

    def size(self, hold: int) -> float:
        """How long one more repeat would make this run, over the longest normal one. After `hold` more it is normal."""
        limit = 3 * self.longest[0] + 8
        if self.changes < _CHANGES_NEEDED or self.repeats >= limit + hold:
            return 0.0
        return (self.repeats + 1) / limit

    def learn(self, value: float) -> None:
        if value == self.value:
            self.repeats += 1
            return
        if self.repeats > self.longest[0]:
            self.longest = sorted([self.repeats, *self.longest[1:]])
        self.value, self.repeats = value, 0
        self.changes += 1
