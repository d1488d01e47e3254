"""Tables of `timestamp,value`, with optional `entity`, `metric` and label columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from watchkeep.connectors.tables import Cell, Table, column_key, find_table, may_be_table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural
from watchkeep.importers.items import Item, Remark, Samples
from watchkeep.importers.source import Format, Source

_TIME = ("timestamp", "time", "datetime", "date", "ts")
# These say what was measured, even in a file whose rows never share a time.
_USUAL_LABELS = (
    *("host", "hostname", "server", "instance", "node", "pod", "container", "namespace", "cluster", "region", "zone"),
    *("env", "environment", "service", "app", "job", "device", "sensor", "mountpoint", "interface", "tenant"),
)
_POINTS_HELD = 50_000


class _Columns(NamedTuple):
    time: str | None
    entity: str | None
    metric: str | None


def _table(source: Source) -> Table | None:
    return find_table(source, lambda table: bool(table.column(_TIME) and table.column(["value"])))


def _parse(source: Source) -> Iterator[Item]:
    if (table := _table(source)) is None:
        raise InvalidInput("a series needs the columns `timestamp` and `value`")
    columns = _Columns(table.column(_TIME), table.column(["entity", "service"]), table.column(["metric"]))
    table.settle([columns.time], ["value"])
    labels = _label_columns(table, columns)
    series: dict[tuple[object, ...], tuple[Samples, dict[int, float]]] = {}
    replaced = 0

    def point(cells: list[Cell]) -> list[Item]:
        at, value = table.time(cells, columns.time), table.number(cells, "value")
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


def _label_columns(table: Table, columns: _Columns) -> list[str]:
    """The usual labels, and any other column that it takes to tell apart rows with one time.

    The rest, such as a comment, a row number or a second measurement, must not cut a series into pieces.
    """
    taken = {column_key(name) for name in (*columns, "value") if name}
    others = [name for name in table.header if column_key(name) and column_key(name) not in taken]
    labels = [name for name in others if column_key(name) in _USUAL_LABELS]
    if not (others := [name for name in others if name not in labels]):
        return labels
    apart, rows = _distinct(table, [*columns, *labels]), _distinct(table, [*columns, *labels, *others])
    if apart == rows:
        return labels
    variety = {name: _distinct(table, [name]) for name in others}
    # A label keeps its value from one time to the next. In a file of one time, any column may be one.
    most = rows if _distinct(table, [columns.time]) == 1 else max(0.75 * rows, 2)
    for name in sorted(others, key=variety.__getitem__):
        if apart < rows and 1 < variety[name] <= most and (more := _distinct(table, [*columns, *labels, name])) > apart:
            labels, apart = [*labels, name], more
    return labels


def _distinct(table: Table, columns: Sequence[str | None]) -> int:
    return len({tuple(table.cell(cells, column) for column in columns) for _, cells in table.rows()})


FORMATS = [Format("series", lambda source: may_be_table(source) and _table(source) is not None, _parse, "feed")]
