"""The online detector: each point is judged against the points before it, and then learnt from."""

import math
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal, NamedTuple

from watchkeep.watch.baselines.arrivals import Arrivals
from watchkeep.watch.baselines.calendar import Monthly
from watchkeep.watch.baselines.forecast import Forecast
from watchkeep.watch.baselines.limits import Climb, Envelope, Flatline

Test = Literal["error", "range", "drift", "flat", "climb"]
Trial = tuple[float, Test, float]
"""A distance from normal over its limit, the test that measured it, and that distance over the record."""

LEARNING_POINTS = 20
_FIRST_POINTS = 12
_DRIFT_POINTS = 24
_ENVELOPE_POINTS = 48
# In standard deviations of the usual error: no limit is tighter than these.
_ERROR_FLOOR = 4.5
_RANGE_FLOOR = 2.5
_DRIFT_FLOOR = 7 / math.sqrt(2 * _DRIFT_POINTS)
# A deviation lasts until it is back to this share of its limit, so that it does not flap.
_RELEASE = 0.7
# For this many points after a record, another is news only if it is half as large again.
_ECHO_POINTS = 48
# A flat line that is the longest yet ranks like a value a tenth over the record.
_FLAT_RECORD = 1.1
_LARGEST_SIZE = 1000.0
# An error of this share of its limit is remembered, in case it comes back each month.
_SURPRISE = 0.7


class Judgement(NamedTuple):
    """`size` is the distance from normal over the limit: 1 or more deviates. `novelty` is the excess over a record."""

    score: float
    size: float
    expected: float
    low: float | None = None
    high: float | None = None
    test: Test = "error"
    novelty: float = 0.0

    @property
    def band(self) -> tuple[float, float]:
        return self.low or 0.0, self.high or 0.0


@dataclass(slots=True)
class Detector:
    """Plain data, so it can be stored and resumed. Times must increase from one `step` to the next."""

    sensitivity: float = 1.0
    count: int = 0
    first_points: list[tuple[int, float]] = field(default_factory=list)
    forecast: Forecast | None = None
    arrivals: Arrivals = field(default_factory=Arrivals)
    flatline: Flatline = field(default_factory=Flatline)
    monthly: Monthly = field(default_factory=Monthly)
    climb: Climb = field(default_factory=Climb)
    values: Envelope = field(default_factory=Envelope)
    errors: Envelope = field(default_factory=lambda: Envelope(centred=True))
    drifts: Envelope = field(default_factory=Envelope)
    # Running means of the error, over about 24 points and about 4.
    drift: float = 0.0
    recent: float = 0.0
    failing: Test | None = None
    echo_ends: int = 0
    echo: float = 0.0

    def step(self, time: int, value: float) -> Judgement:
        forecast = self.forecast
        if forecast:
            forecast.follow_clocks(time, value, min(self.errors.above.limit, self.errors.below.limit) / _ERROR_FLOOR)
        ordinary = self._against_forecast(time, value)
        if ordinary.size >= 1 and forecast:
            self._reconsider(forecast, time, value, ordinary)
            ordinary = self._against_forecast(time, value)
        scheduled = self._as_scheduled(time, value, ordinary)
        judgement = scheduled or self._over_months(time, value, ordinary)
        self._learn(time, value, ordinary, scheduled=scheduled is not None)
        return judgement

    def judge(self, time: int, value: float) -> Judgement:
        """Judge a value for the time of the next `step`, without learning from it."""
        ordinary = self._against_forecast(time, value)
        return self._as_scheduled(time, value, ordinary) or self._over_months(time, value, ordinary)

    def _reconsider(self, forecast: Forecast, time: int, value: float, ordinary: Judgement) -> None:
        """Mend the forecast if it is at fault: this value is a recovery, or the start of a weekend."""
        if _has_returned(value, ordinary, forecast):
            forecast.take_back()
        elif self.climb.is_undone_by(value):
            forecast.start_from(value)
            self.drift = self.recent = 0.0
        elif forecast.turn_to_weekly(time, value):
            self.drift = self.recent = 0.0

    def _as_scheduled(self, time: int, value: float, ordinary: Judgement) -> Judgement | None:
        """A normal judgement, if the forecast is wrong just as it has been at this time of earlier months."""
        expected, low, high = ordinary.expected, ordinary.low, ordinary.high
        if low is None or high is None or not self._is_surprise(value, ordinary):
            return None
        usual = self.monthly.usual_errors(time, expected, value - expected)
        if usual is None or not low + usual[0] <= value <= high + usual[1]:
            return None
        low, high = low + usual[0], high + usual[1]
        middle = (low + high) / 2
        size = min(abs(value - middle) / (high - middle + 1e-100), _RELEASE)
        return Judgement(size * size / 2, size, middle, low, high)

    def _over_months(self, time: int, value: float, ordinary: Judgement) -> Judgement:
        """What is wrong though the forecast may be right: a steady climb, or a monthly peak that has not come."""
        expected, low, high = ordinary.expected, ordinary.low, ordinary.high
        if low is None or high is None:
            return ordinary
        if (departure := self.climb.departure) and (size := self.climb.size(value)) and ordinary.size < 1:
            centre, edge = departure.centre, departure.edge
            return _deviation(size * self.sensitivity, centre, centre - edge, centre + edge, "climb") or ordinary
        if self.monthly.awaited and not self._is_surprise(value, ordinary) and (height := self.monthly.missing(time)):
            reach = max(abs(height) / 2 / self.sensitivity, (high - low) / 2)
            peak = expected + height
            return _deviation(abs(value - peak) / reach, peak, peak - reach, peak + reach, "error") or ordinary
        return ordinary

    def _is_surprise(self, value: float, ordinary: Judgement) -> bool:
        """Near its limit, or like the worst errors so far, which may have been what widened that limit."""
        if ordinary.size >= _SURPRISE or self.forecast is None:
            return ordinary.low is not None
        error = value - ordinary.expected
        record = (self.errors.above if error > 0 else self.errors.below).record
        return abs(error) > record / 2 and abs(error) > 2 * _ERROR_FLOOR * self.forecast.sigma > 0

    def _against_forecast(self, time: int, value: float) -> Judgement:
        if self.forecast is None:
            return Judgement(0.0, 0.0, median([early for _, early in self.first_points] or [value]))
        expected, sigma = self.forecast.expect(time)
        if self.count < LEARNING_POINTS:
            return Judgement(0.0, 0.0, expected)

        # A spread taken from few points may be too small, and no spread is below rounding error.
        sigma = sigma * (1 + 15 / (self.count + 10)) + 1e-9 * abs(expected) + 1e-100
        error, floor = value - expected, _ERROR_FLOOR * sigma
        above, below = self.errors.above, self.errors.below
        up = above.limit if above.limit > floor else floor
        down = below.limit if below.limit > floor else floor
        distance, limit, record = (error, up, above.record) if error > 0 else (-error, down, below.record)
        trials: list[Trial] = [(distance / limit, "error", distance / (record if record > floor else floor))]
        if distance > _RANGE_FLOOR * sigma and (value - self.values.centre) * error > 0:
            # Only a value beyond all before it counts here, or noise around a new level would.
            size, _, over_record = _trial("range", self.values, value, floor)
            if over_record > 1:
                trials.append((size, "range", over_record))
        if abs(self.drift) > _RELEASE * _DRIFT_FLOOR * sigma / 2 and self.count > 3 * _DRIFT_POINTS:
            drift = self.drift + (min(max(error, -down), up) - self.drift) / _DRIFT_POINTS
            # Recent errors must bear it out, or it would linger after the series has come back.
            if self.recent / self.drift > (0.1 if self.failing else 0.5):
                trials.append(_trial("drift", self.drifts, drift, _DRIFT_FLOOR * sigma))
        if value == self.flatline.value and not (self.forecast.rhythmic and distance <= 1e-9 * abs(value)):
            size = self.flatline.size(self.forecast.hold)
            trials.append((size, "flat", _FLAT_RECORD if self.flatline.repeats > self.flatline.longest[-1] else 0.0))
        return self._conclude(trials, expected, expected - down / self.sensitivity, expected + up / self.sensitivity)

    def _conclude(self, trials: list[Trial], expected: float, low: float, high: float) -> Judgement:
        size, test, _ = max(trials)
        size *= self.sensitivity
        if size < 1 and not (test == self.failing and size > _RELEASE):
            return Judgement(size * size / 2, size, expected, low, high, test)
        size = min(max(size, 1.0), _LARGEST_SIZE)
        novelty = min(max(ratio for excess, _, ratio in trials if excess * self.sensitivity > _RELEASE), 1e9) - 1
        # Every deviation scores 0.5 or more. The rest of the scale is for what is news.
        echoing = self.count < self.echo_ends
        if novelty > 0 and not (echoing and novelty < 1.5 * self.echo):
            news = 0.6 + 0.4 * novelty / (novelty + 0.25)
        else:
            news = 0.0 if echoing or self.failing else 0.6
        return Judgement(0.5 + (0.2 * (1 - 1 / size) + 0.8 * news) / 2, size, expected, low, high, test, novelty)

    def _learn(self, time: int, value: float, judgement: Judgement, *, scheduled: bool) -> None:
        """A `scheduled` peak widens no limit, so that the like of it on another day still deviates."""
        self.count += 1
        self.arrivals.learn(time)
        self.flatline.learn(value)
        deviating = judgement.size >= 1
        self.climb.learn(value)
        if not scheduled:
            self.values.learn(value, deviating)
        if self.forecast is None:
            self.first_points.append((time, value))
            if self.count == _FIRST_POINTS:
                self._start_forecast()
            return

        _, _, expected, _, _, test, novelty = judgement
        if novelty > 0 and not scheduled:
            self.echo = max(novelty, self.echo) if self.count <= self.echo_ends else novelty
            self.echo_ends = self.count + _ECHO_POINTS
        self.failing = test if deviating else None
        error = value - expected
        if self._is_surprise(value, judgement):
            self.monthly.learn(time, expected, error, marked=judgement.size >= 2)
        if self.failing not in ("error", "range"):
            self.drift += (error - self.drift) / _DRIFT_POINTS
            self.recent += (error - self.recent) / 4
        if scheduled:
            self.errors.disregard(error)
        else:
            self.errors.learn(error, deviating)
            self.drifts.learn(self.drift, deviating)
        if self.forecast.learn(time, value, deviating, scheduled=scheduled):
            self.errors, self.drifts, self.drift = Envelope(centred=True), Envelope(), 0.0

    def _start_forecast(self) -> None:
        """The first points are held back until they have shown the usual gap, which sizes the rhythms."""
        points, self.first_points = self.first_points, []
        gap = self.monthly.gap = self.climb.gap = self.arrivals.usual_gap or 1
        self.forecast = Forecast.starting(points[0][0], points[0][1], gap)
        for time, value in points:
            self.forecast.expect(time)
            self.forecast.learn(time, value)


def _deviation(size: float, expected: float, low: float, high: float, test: Test) -> Judgement | None:
    if size < 1:
        return None
    size = min(size, _LARGEST_SIZE)
    return Judgement(0.5 + 0.1 * (1 - 1 / size), size, expected, low, high, test)


def _has_returned(value: float, judgement: Judgement, forecast: Forecast) -> bool:
    """Whether the value would be normal but for a provisional shift. Recovery from a long incident is no new one."""
    shift, (low, high) = forecast.shift, judgement.band
    return bool(shift) and low <= value + shift <= high


def _trial(test: Test, envelope: Envelope, value: float, floor: float) -> Trial:
    if envelope.count < _ENVELOPE_POINTS:
        return 0.0, test, 0.0
    distance = value - envelope.centre
    side = envelope.above if distance > 0 else envelope.below
    return abs(distance) / max(side.limit, floor), test, abs(distance) / max(side.record, floor)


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
    recovered: bool = True
    """False if it ended only because the detector came to take its values for normal."""
    normal: tuple[float, float] = (0.0, 0.0)
    """The normal band when it began."""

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
    """A detector together with what it last saw: all that is known about one series up to one point."""

    detector: Detector = field(default_factory=Detector)
    latest: tuple[int, float, Judgement] | None = None
    excursion: Excursion | None = None

    def step(self, time: int, value: float) -> Judgement:
        judgement = self.detector.step(time, value)
        previous, self.latest = self.latest[1] if self.latest else value, (time, value, judgement)
        excursion = self.excursion
        if judgement.size >= 1:
            if excursion is None or excursion.until is not None:
                excursion = self.excursion = Excursion("spike", time, 0.0, value, judgement.expected, value, value)
                excursion.normal = judgement.band
            excursion.extend(value, judgement)
        elif excursion and excursion.until is None:
            excursion.until = time
            excursion.recovered = value != previous and self._is_back(excursion, value, previous, judgement)
        return judgement

    def _is_back(self, excursion: Excursion, value: float, previous: float, judgement: Judgement) -> bool:
        """Whether the series has come back to its forecast, and not the forecast over to the series."""
        forecast = self.detector.forecast
        if excursion.kind != "shift" or forecast is None:
            return True
        if forecast.rhythmic and not excursion.steady:
            low, high = judgement.band
            return low <= value + forecast.shift <= high
        low, high = excursion.normal
        away = excursion.value - excursion.expected
        # A series with a trend comes back to a level outside its old band, so a step back counts too.
        stepped_back = (previous - value) / (away or 1.0) > 0.5
        return stepped_back or (value <= high if away > 0 else value >= low)

    def summary(self) -> Summary | None:
        if self.latest is None:
            return None
        detector, arrivals = self.detector, self.detector.arrivals
        shape = detector.forecast.shape if detector.forecast else None
        due = arrivals.due(detector.sensitivity)
        excursion = replace(self.excursion) if self.excursion else None
        return Summary(detector.count, *self.latest, shape, arrivals.pace, due, excursion)
