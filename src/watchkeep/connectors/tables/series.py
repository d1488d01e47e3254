"""Tables of `timestamp,value`, with optional `entity`, `metric` and label columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

from watchkeep.connectors.postmortems.dates import in_utc
from watchkeep.connectors.tables import ZONE_COLUMNS, Cell, Table, column_key, find_table, may_be_table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural
from watchkeep.core.time import HOUR
from watchkeep.importers.items import Item, Remark, Samples
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import number_readings

_TIME = ("timestamp", "time", "datetime", "date", "ts")
# These say what was measured, even in a file whose rows never share a time.
_USUAL_LABELS = (
    *("host", "hostname", "server", "instance", "node", "pod", "container", "namespace", "cluster", "region", "zone"),
    *("env", "environment", "service", "app", "job", "device", "sensor", "mountpoint", "interface", "tenant"),
    *("computer", "machine", "vm", "box"),
)
_POINTS_HELD = 50_000


class _Columns(NamedTuple):
    time: str | None
    entity: str | None
    metric: str | None
    clock: str | None
    """The time of day, where `time` gives only the day."""
    zone: str | None


def _table(source: Source) -> Table | None:
    return find_table(source, lambda table: bool(table.column(_TIME) and table.column(["value"])))


def _parse(source: Source) -> Iterator[Item]:
    if (table := _table(source)) is None:
        raise InvalidInput("a series needs the columns `timestamp` and `value`")
    time, clock = table.column(_TIME), None
    if table.column(["date"]) and table.holds_times_of_day(time):
        time, clock = "date", time
    columns = _Columns(
        time, table.column(["entity", "service"]), table.column(["metric"]), clock, table.column(ZONE_COLUMNS)
    )
    table.settle([columns.time], ["value"])
    labels = _label_columns(table, columns)
    series: dict[tuple[object, ...], tuple[Samples, dict[int, float]]] = {}
    replaced = 0

    def point(cells: list[Cell]) -> list[Item]:
        at, value = _time(table, cells, columns), table.number(cells, "value")
        if at is None or value is None:
            raise InvalidInput(f"the row has no {columns.time if at is None else 'value'}")
        entity = table.text(cells, columns.entity)
        metric = table.text(cells, columns.metric) or source.options.metric or "value"
        # A label that only repeats the entity's name tells nothing apart.
        named = (entity or source.options.about or "").rpartition(":")[2]
        found = {label.lower(): text for label in labels if (text := table.text(cells, label)) and text != named}
        return [Samples(entity, metric, [(at, value)], found)]

    def flush() -> Iterator[Item]:
        yield from (replace(first, points=list(points.items())) for first, points in series.values())
        series.clear()

    for count, item in enumerate(table.items(point), 1):
        if isinstance(item, Samples):
            _, points = series.setdefault((item.entity, item.metric, *item.labels.items()), (item, {}))
            at, value = item.points[0]
            replaced += points.get(at, value) != value
            points[at] = value
        else:
            yield item
        if count % _POINTS_HELD == 0:
            yield from flush()
    yield from flush()
    if replaced:
        yield Remark(f"{plural(replaced, 'row')} gave a second value for a time; the last is kept, as a correction")


def _time(table: Table, cells: Sequence[Cell], columns: _Columns) -> int | None:
    if not (columns.time and (columns.clock or columns.zone)):
        return table.time(cells, columns.time)
    time, zone = table.local_time(cells, columns.time, columns.clock, table.text(cells, columns.zone))
    if time is not None and zone and (time := in_utc(time, zone)) is None:
        raise InvalidInput(f"the zone {zone:.80} is unknown, ambiguous or out of season; name it as in Asia/Tokyo")
    return time


def _label_columns(table: Table, columns: _Columns) -> list[str]:
    """The usual labels, those whose values take turns, and those that it takes to tell apart rows with one time.

    The rest, such as a comment, a row number or a second measurement, must not cut a series into pieces.
    """
    taken = {column_key(name) for name in (*columns, "value") if name}
    others = [name for name in table.header if column_key(name) and column_key(name) not in taken]
    labels = [name for name in others if column_key(name) in _USUAL_LABELS]
    if not (others := [name for name in others if name not in labels]):
        return labels
    apart, rows = _distinct(table, [*columns, *labels]), _distinct(table, [*columns, *labels, *others])
    variety = {name: _distinct(table, [name]) for name in others}
    if apart == rows:
        repeating = (name for name in sorted(others, key=variety.__getitem__) if 1 < variety[name] <= rows / 2)
        return labels + list(islice((name for name in repeating if _takes_turns(table, columns, labels, name)), 1))
    # A label keeps its value from one time to the next. In a file of one time, any column may be one.
    most = rows if _distinct(table, [columns.time]) == 1 else max(0.75 * rows, 2)
    for name in sorted(others, key=variety.__getitem__):
        if apart < rows and 1 < variety[name] <= most and (more := _distinct(table, [*columns, *labels, name])) > apart:
            labels, apart = [*labels, name], more
    return labels


def _takes_turns(table: Table, columns: _Columns, labels: list[str], name: str) -> bool:
    """Whether nearly every point has another name in this column than the one before, as staggered hosts do."""
    points = []
    for _, cells in table.rows():
        if not (text := table.text(cells, name)) or number_readings(text):
            return False
        with suppress(InvalidInput):
            series = [table.text(cells, column) or "" for column in (columns.entity, columns.metric, *labels)]
            points.append((series, _time(table, cells, columns) or 0, text))
    steps = [(before, after) for before, after in pairwise(sorted(points)) if before[0] == after[0]]
    # Weekdays and shifts take turns too, but more slowly.
    turns = sum(before[2] != after[2] and after[1] - before[1] < HOUR for before, after in steps)
    return turns > 0.8 * len(steps)


def _distinct(table: Table, columns: Sequence[str | None]) -> int:
    return len({tuple(table.cell(cells, column) for column in columns) for _, cells in table.rows()})


FORMATS = [Format("series", lambda source: may_be_table(source) and _table(source) is not None, _parse, "feed")]
