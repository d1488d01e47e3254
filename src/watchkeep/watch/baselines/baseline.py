"""A detector together with what it last saw: all that is known about one series up to one point."""

from dataclasses import dataclass, field, replace
from typing import Literal

from watchkeep.watch.baselines.detector import LEARNING_POINTS, Detector, Judgement

Kind = Literal["spike", "shift", "flat", "silence"]

_SPIKE_POINTS = 2


@dataclass(slots=True)
class Excursion:
    """A run of deviating points, with the value and size at its furthest. `until` is the first normal point after."""

    kind: Kind
    since: int
    size: float
    value: float
    expected: float
    lowest: float
    highest: float
    points: int = 0
    until: int | None = None
    steady: bool = False

    def extend(self, value: float, judgement: Judgement) -> None:
        self.points += 1
        self.lowest, self.highest = min(self.lowest, value), max(self.highest, value)
        if judgement.size > self.size or judgement.test == "climb":
            self.size, self.value, self.expected = max(self.size, judgement.size), value, judgement.expected
        self.steady = self.steady or judgement.test == "climb"
        if judgement.test == "flat":
            self.kind = "flat"
        elif self.kind == "spike" and (self.points > _SPIKE_POINTS or judgement.test in ("drift", "climb")):
            self.kind = "shift"


@dataclass(frozen=True, slots=True)
class Summary:
    """Where a series stands after its latest point. `excursion` is the latest, which may have ended."""

    count: int
    time: int
    value: float
    judgement: Judgement
    shape: str | None
    usual_gap: int | None
    due: int | None
    excursion: Excursion | None

    @property
    def learning(self) -> bool:
        return self.count < LEARNING_POINTS


@dataclass(slots=True)
class Baseline:
    detector: Detector = field(default_factory=Detector)
    latest: tuple[int, float, Judgement] | None = None
    excursion: Excursion | None = None

    def step(self, time: int, value: float) -> Judgement:
        judgement = self.detector.step(time, value)
        self.latest = (time, value, judgement)
        excursion = self.excursion
        if judgement.size >= 1:
            if excursion is None or excursion.until is not None:
                excursion = self.excursion = Excursion("spike", time, 0.0, value, judgement.expected, value, value)
            excursion.extend(value, judgement)
        elif excursion and excursion.until is None:
            excursion.until = time
        return judgement

    def summary(self) -> Summary | None:
        if self.latest is None:
            return None
        detector, arrivals = self.detector, self.detector.arrivals
        shape = detector.forecast.shape if detector.forecast else None
        due = arrivals.due(detector.sensitivity)
        excursion = replace(self.excursion) if self.excursion else None
        return Summary(detector.count, *self.latest, shape, arrivals.pace, due, excursion)
