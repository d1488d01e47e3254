"""A steady climb or fall out of a series' old range, which the forecasts would follow as a trend."""

from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from watchkeep.core.time import DAY
from watchkeep.watch.baselines.envelope import Envelope

# The finest stretch, in points. Each further scale doubles it.
_STRETCH = 4
_SCALES = 14
# A climb shows in four stretches in a row, and may have begun up to eight ago.
_STEADY, _RECENT = 4, 8
_OLD_BLOCKS_NEEDED = 5
# How many times faster than the series used to grow.
_FASTER = 6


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
    gap: int = DAY
    count: int = 0
    history: Envelope = field(default_factory=Envelope)
    stretch: list[float] = field(default_factory=list)
    # For each scale, the means of the latest stretches.
    means: list[list[float]] = field(default_factory=list)
    departure: Departure | None = None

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
            self.departure = None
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
        if abs(rise) / (len(steps) * width) < _FASTER * growth:
            return None
        longest = min(3 * old_points, max(60 * DAY // self.gap, 256))
        patience = max(_STEADY * width, min(2 * DAY // self.gap, 192))
        return Departure(centre, direction, edge, distance, patience, self.count + patience, self.count + longest)


def _extreme(peaks: list[float]) -> float:
    """The highest tenth may be incidents, but the latest peak is where the series stood."""
    return max(sorted(peaks)[-1 - len(peaks) // 10], peaks[-1])


def _slope(means: list[float]) -> float:
    """The change from one block to the next, between the first third and the last."""
    third = max(len(means) // 3, 1)
    return (median(means[-third:]) - median(means[:third])) / (len(means) - third)
