"""How far a quantity normally strays, whatever the shape of its noise."""

import math
from dataclasses import dataclass, field
from statistics import median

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
