"""Where things go in the charts, the timeline of facts and the graph. The templates turn these into SVG.

A chart's coordinates are percentages of the plot, so it fits any width while its labels keep their size.
"""

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from watchkeep.core.time import EPOCH
from watchkeep.diagnosis.results import Stage
from watchkeep.graph.facts import Fact
from watchkeep.watch.baselines.api import Reading
from watchkeep.watch.tables.api import TableLoad, TableMetric
from watchkeep.watch.tables.profile import SHARES
from watchkeep.watch.tables.wording import measure_name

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
    latest: str = ""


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


def loads_chart(metric: TableMetric, loads: Sequence[TableLoad]) -> Chart | None:
    """One measure of a table or a column over its loads, with those in which it is amiss marked."""
    if not (points := [(at, value) for at, value in enumerate(metric.values) if value is not None]):
        return None
    levels = _round_levels(min(value for _, value in points), max(value for _, value in points))
    if is_share := metric.measure.partition(" ")[0] in SHARES:
        levels = [level for level in levels if level < 1 - 1e-9] + [1.0] * (levels[-1] >= 1 - 1e-9)

    def shown(value: float, digits: int = 4) -> str:
        return f"{100 * value:.3g}%" if is_share else _short(value, digits)

    first, last = loads[0].start, loads[-1].start
    x, y = Scale(first.timestamp(), last.timestamp()), Scale(levels[-1], levels[0])
    marks = [
        Mark(
            x(loads[at].start.timestamp()),
            y(value),
            "bad" if at in metric.amiss else "quiet",
            f"{shown(value)} in the load of {loads[at].start:%Y-%m-%d %H:%M}",
        )
        for at, value in points
    ]
    title = ": ".join(filter(None, (metric.column, measure_name(metric.measure))))
    line, up = _path((mark.x, mark.y) for mark in marks), [Tick(y(level), shown(level, 6)) for level in levels]
    across = time_ticks(first, last)
    return Chart(title, f"Latest: {marks[-1].label}", [("line", line)], marks, across, up, shown(points[-1][1]))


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


# Facts as bars over time

_ROOM_AFTER = 0.06
_THINNEST = 0.8
_SHORTEST = timedelta(hours=1)


class Bar(NamedTuple):
    fact: Fact
    start: float
    width: float
    holds: bool


class Timeline(NamedTuple):
    bars: list[Bar]
    now: float
    ticks: list[Tick]


def fact_timeline(facts: Sequence[Fact], holding: Container[str], now: datetime) -> Timeline:
    """A fact can span `now` and not be among those `holding`: an exception may stand over it."""
    times = [now, *(time for fact in facts for time in (fact.valid_from, fact.valid_to) if time)]
    first, last = min(times), max(times)
    if last - first < _SHORTEST and first > EPOCH:
        first = last - _SHORTEST
    x = Scale(first.timestamp(), last.timestamp() + (last - first).total_seconds() * _ROOM_AFTER)
    bars = []
    for fact in sorted(facts, key=lambda fact: (fact.predicate, fact.valid_from)):
        start, end = x(fact.valid_from.timestamp()), x(fact.valid_to.timestamp()) if fact.valid_to else 100
        bars.append(Bar(fact, start, round(max(end - start, _THINNEST), 2), fact.id in holding))
    ticks = [Tick(round(tick.at / (1 + _ROOM_AFTER), 2), tick.label) for tick in time_ticks(first, last)]
    return Timeline(bars, x(now.timestamp()), ticks)


# An entity's neighbourhood

WIDTH, HEIGHT = 192, 42
_ACROSS, _DOWN, _MARGIN = WIDTH + 34, HEIGHT + 10, 4
_SEVERITY = {"origin": 2, "victim": 1}


class Step(NamedTuple):
    entity: str
    hops: int
    through: str
    predicate: str


class Node(NamedTuple):
    key: int
    parent: int | None
    entity: str | None
    """None where it stands for the `folded` entities that the column has no room for."""
    predicate: str
    trouble: str | None
    folded: int
    x: int
    y: int


class Edge(NamedTuple):
    key: int
    """That of the node at its outer end."""
    path: str
    troubled: bool


class Neighbourhood(NamedTuple):
    nodes: list[Node]
    edges: list[Edge]
    width: int
    height: int
    box: tuple[int, int] = (WIDTH, HEIGHT)


class _Column(NamedTuple):
    steps: list[Step]
    folded: list[Step]

    @property
    def rows(self) -> int:
        return len(self.steps) + bool(self.folded)


def lay_out(
    centre: str, upstream: Sequence[Step], downstream: Sequence[Step], trouble: Mapping[str, str], most: int
) -> Neighbourhood:
    left, right = _columns(upstream, trouble, most), _columns(downstream, trouble, most)
    rows = max((column.rows for column in left + right), default=1)

    def place(column: int, row: int, of: int) -> tuple[int, int]:
        return _MARGIN + (len(left) + column) * _ACROSS, _MARGIN + (2 * row + rows - of) * _DOWN // 2

    nodes = [Node(0, None, centre, "", trouble.get(centre), 0, *place(0, 0, 1))]
    edges = []
    for sign, columns in ((-1, left), (1, right)):
        inner = {centre: nodes[0]}
        for hops, column in enumerate(columns, 1):
            for row, step in enumerate(column.steps):
                parent, at = inner.get(step.through, nodes[0]), place(sign * hops, row, column.rows)
                node = Node(len(nodes), parent.key, step.entity, step.predicate, trouble.get(step.entity), 0, *at)
                inner[step.entity] = node
                nodes.append(node)
                edges.append(Edge(node.key, _curve(parent, node), bool(parent.trouble and node.trouble)))
            if column.folded:
                worst = "victim" if any(step.entity in trouble for step in column.folded) else None
                at = place(sign * hops, len(column.steps), column.rows)
                nodes.append(Node(len(nodes), None, None, "", worst, len(column.folded), *at))
    width = (len(left) + len(right)) * _ACROSS + WIDTH + 2 * _MARGIN
    return Neighbourhood(nodes, edges, width, (rows - 1) * _DOWN + HEIGHT + 2 * _MARGIN)


def _columns(steps: Sequence[Step], trouble: Mapping[str, str], most: int) -> list[_Column]:
    urgency = {step.entity: _SEVERITY.get(trouble.get(step.entity, ""), 0) for step in steps}
    for step in sorted(steps, key=lambda step: -step.hops):
        urgency[step.through] = max(urgency.get(step.through, 0), urgency[step.entity])
    columns: list[_Column] = []
    for hops in sorted({step.hops for step in steps}):
        own = sorted((step for step in steps if step.hops == hops), key=lambda s: (-urgency[s.entity], s.entity))
        rows = {step.entity: row for row, step in enumerate(columns[-1].steps)} if columns else {}
        shown = [step for step in own if not columns or step.through in rows][:most]
        # In their parents' order, so that no two edges cross.
        shown.sort(key=lambda step: rows.get(step.through, 0))
        kept = set(shown)
        columns.append(_Column(shown, [step for step in own if step not in kept]))
    return columns


def _curve(first: Node, second: Node) -> str:
    left, right = sorted((first, second), key=lambda node: node.x)
    start, end, bend = left.y + HEIGHT // 2, right.y + HEIGHT // 2, (left.x + WIDTH + right.x) // 2
    return f"M{left.x + WIDTH} {start}C{bend} {start} {bend} {end} {right.x} {end}"
