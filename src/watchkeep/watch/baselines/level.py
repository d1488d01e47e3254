"""A running level that ignores an excursion, and follows one that lasts."""

from dataclasses import dataclass, field
from statistics import fmean, median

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
