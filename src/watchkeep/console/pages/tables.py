"""A covered table's loads and columns, for its own page and for a notice's."""

from typing import NamedTuple

from watchkeep.console.drawing import Chart, loads_chart
from watchkeep.console.request import PageRequest
from watchkeep.watch.tables.api import TableHistory
from watchkeep.watch.tables.wording import measure_name

_LARGE_CHARTS = 3


class DrawnTable(NamedTuple):
    history: TableHistory
    charts: list[Chart]
    """The measures that were amiss most lately or, if none was, the count of rows."""
    columns: dict[str, list[tuple[str, Chart]]]
    """Each column's measures. Those that have been amiss come first."""


def drawn_table(request: PageRequest, entity: str) -> DrawnTable | None:
    watch = request.memory.watch
    if not request.optional("the table's loads", lambda: watch.tables(entity, limit=1)):
        return None
    table = watch.table(entity)
    metrics = sorted(table.metrics, key=lambda metric: -max(metric.amiss, default=-1))
    # Most measures of most columns are always zero, and would bury the rest.
    metrics = [metric for metric in metrics if any(metric.values) or metric.measure in ("rows", "nulls")]
    drawn = [(metric, chart) for metric in metrics if (chart := loads_chart(metric, table.history))]
    columns: dict[str, list[tuple[str, Chart]]] = {}
    for metric, chart in drawn:
        columns.setdefault(metric.column or "", []).append((measure_name(metric.measure), chart))
    amiss = [chart for metric, chart in drawn if metric.amiss]
    rows = [chart for metric, chart in drawn if metric.measure == "rows"]
    return DrawnTable(table, (amiss or rows)[:_LARGE_CHARTS], columns)
