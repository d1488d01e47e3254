"""Line charts. Coordinates are percentages of the plot, so it fits any width while its labels keep their size."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from watchkeep.core.time import EPOCH
from watchkeep.diagnosis.results import Stage
from watchkeep.watch.baselines.api import Reading

_MOST_POINTS = 400
_CALENDAR = (
    (timedelta(days=90), "%b %Y"),
    (timedelta(days=1), "%d %b"),
    (timedelta(hours=1), "%a %H:%M"),
    (timedelta(minutes=1), "%H:%M"),
)
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))


class Tick(NamedTuple):
    at: float
    label: str


class Mark(NamedTuple):
    x: float
    y: float
    style: str
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    description: str
    shapes: list[tuple[str, str]]
    """The style and the SVG path of each line or area."""
    marks: list[Mark]
    across: list[Tick]
    up: list[Tick]


class Scale(NamedTuple):
    start: float
    end: float

    def __call__(self, value: float) -> float:
        # Halved, so that the distance between two huge values is still a number.
        span = self.end / 2 - self.start / 2
        return round((value / 2 - self.start / 2) / span * 100, 2) if span else 50.0


def series_chart(metric: str, readings: Sequence[Reading], *, until: datetime | None = None) -> Chart:
    """A series against its normal band. `until` extends it, to show a silence."""
    latest, readings = readings[-1], _thinned(readings)
    first, last = readings[0].time, max(until or latest.time, latest.time)
    values = [value for one in readings for value in (one.value, one.low, one.high) if value is not None]
    levels = _round_levels(min(values), max(values))
    x, y = Scale(first.timestamp(), last.timestamp()), Scale(levels[-1], levels[0])
    shapes = []
    for known, run in groupby(readings, key=lambda one: one.low is not None and one.high is not None):
        if known:
            band = [(x(one.time.timestamp()), y(one.low or 0), y(one.high or 0)) for one in run]
            outline = [*((at, high) for at, _, high in band), *((at, low) for at, low, _ in reversed(band))]
            shapes.append(("band", _path(outline) + "Z"))
    shapes.append(("line", _path((x(one.time.timestamp()), y(one.value)) for one in readings)))
    marks = [
        Mark(x(one.time.timestamp()), y(one.value), "bad" if one.deviates else "quiet", _told(one)) for one in readings
    ]
    # Levels that lie close together need more digits to be told apart.
    digits = next((count for count in range(4, 17) if len({_short(one, count) for one in levels}) == len(levels)), 17)
    up = [Tick(y(level), _short(level, digits)) for level in levels]
    return Chart(metric, f"Latest: {_told(latest)}", shapes, marks, time_ticks(first, last), up)


def accuracy_chart(stages: Sequence[Stage]) -> Chart | None:
    """The share of incidents diagnosed right as history grows, beside that of a search by words."""
    if not (graded := [(stage, total) for stage in stages if (total := stage.right + stage.wrong + stage.abstained)]):
        return None
    x, y = Scale(-0.5, len(graded) - 0.5), Scale(1, 0)
    shapes, marks = [], []
    for style, name, field in (("rival", "Nearest text", "nearest_text_right"), ("line", "watchkeep", "right")):
        counts = [(getattr(stage, field), total) for stage, total in graded]
        own = [
            Mark(x(index), y(right / total), style, f"{name}: {right} of {total} right")
            for index, (right, total) in enumerate(counts)
        ]
        shapes.append((style, _path((mark.x, mark.y) for mark in own)))
        marks += own
    across = [Tick(x(index), f"{stage.history_from}–{stage.history_to}") for index, (stage, _) in enumerate(graded)]
    up = [Tick(y(share), f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)]
    return Chart("Accuracy against history", "The table below has the same figures.", shapes, marks, across, up)


def time_ticks(first: datetime, last: datetime) -> list[Tick]:
    """At most four, on whole minutes, hours or days."""
    span, x = last - first, Scale(first.timestamp(), last.timestamp())
    unit, pattern = next(pair for pair in _CALENDAR if span >= 2 * pair[0] or pair is _CALENDAR[-1])
    step = unit * (span // (4 * unit) + 1)
    start = first + (EPOCH - first) % unit
    times = [start + step * index for index in range((last - start) // step + 1)] or [first]
    return [Tick(x(time.timestamp()), time.strftime(pattern)) for time in times]


def _thinned(readings: Sequence[Reading]) -> list[Reading]:
    """From each stretch, the point furthest from normal, so that no spike is lost."""
    size = math.ceil(len(readings) / _MOST_POINTS)
    stretches = (readings[start : start + size] for start in range(0, len(readings), size))
    return [max(stretch, key=lambda one: (one.deviates, abs(one.value - one.expected))) for stretch in stretches]


def _round_levels(low: float, high: float) -> list[float]:
    """A few round numbers that span these two."""
    rough = high / 4 - low / 4 or abs(high) / 10 or 1
    if not 1e-300 < rough < 1e300:
        return [low, high]
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= rough)
    return [index * step for index in range(math.floor(low / step), math.floor(high / step) + 2)]


def _short(value: float, digits: int = 4) -> str:
    unit, suffix = next((pair for pair in _UNITS if abs(value) >= pair[0]), (1, ""))
    return f"{value / unit:.{digits}g}{suffix}"


def _told(reading: Reading) -> str:
    band = (
        ""
        if reading.low is None or reading.high is None
        else f"; normal is {_short(reading.low)} to {_short(reading.high)}"
    )
    return f"{_short(reading.value)} at {reading.time:%Y-%m-%d %H:%M}{band}"


def _path(points: Iterable[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x} {y}" for x, y in points)
