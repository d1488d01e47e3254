"""`memory.watch`: covering a warehouse, and what is known of its tables."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime

from watchkeep.core.errors import InvalidInput, NotFound, Unavailable
from watchkeep.core.inputs import Count, Duration, Name, Names, listed
from watchkeep.core.operations import Calls, CallStyle, listing, read, stamped, task, write
from watchkeep.core.principals import ADMINS
from watchkeep.core.render import Aside, Block, Fields, Table, render, row
from watchkeep.core.results import Answer, Model
from watchkeep.core.session import Session
from watchkeep.core.text import plural
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.api import chosen
from watchkeep.feeds.checks import checks_with_key, end_check
from watchkeep.graph.entities import resolve
from watchkeep.importers.documents import shaped
from watchkeep.watch.monitors import polling
from watchkeep.watch.monitors.api import Configured
from watchkeep.watch.monitors.settings import COVERS, Cover
from watchkeep.watch.tables import wording
from watchkeep.watch.tables.history import History, latest, load_history, save_history, standing_in
from watchkeep.watch.tables.results import CoveredTable, Warehouse, cover_check_key, describe_table
from watchkeep.watch.tables.trouble import stop_covering

_LOADS_SHOWN = 14


class Coverage(Answer):
    connection: str
    dry_run: bool
    tables: list[CoveredTable]
    left_out: dict[str, str]
    """Why, by the table's full name."""
    waiting: list[str]
    """The tables that are covered, and that the budget has left to a later pass."""


class TableLoad(Model):
    start: datetime
    end: datetime
    rows: int
    bad: bool
    text: str | None
    """What is amiss with it or, if it is not bad, what was accepted as normal."""
    columns: list[str]
    """Those that the text is about."""


class TableMetric(Model):
    column: str | None
    """None for the table as a whole."""
    measure: str
    """Such as rows, nulls, size or length. A share runs from 0 to 1, and size is a geometric mean."""
    values: list[float | None]
    """One for each load."""
    amiss: list[int]
    """The indexes of the loads in which it is."""


class TableHistory(CoveredTable, Answer):
    history: list[TableLoad]
    """Oldest first."""
    metrics: list[TableMetric]


@task(ADMINS, command="watch cover warehouse\nwatch cover warehouse --include 'raw.*' --exclude '*_old' --dry-run")
def cover(
    session: Session,
    connection: Name,
    *,
    include: Names = (),
    exclude: Names = (),
    time_columns: dict[Name, Name] | None = None,
    every: Duration | None = None,
    budget: Count | None = None,
    dry_run: bool = False,
) -> Coverage:
    """Watch every table of a database, those that come later included, and learn what is normal from its rows now.

    Covering it again replaces these choices.

    Args:
        connection: As named by `watch connect`.
        include: Only the tables that match, by name, schema.name or in full. A * stands for anything.
        exclude: Leave out the tables that match.
        time_columns: A table or a pattern, and the column that says which load a row belongs to.
        every: How often the tables are looked at, if not every hour.
        budget: The most tables that one pass looks at, if not 1,000.
        dry_run: Show the choices and the queries, and store nothing.
    """
    given = {"time_columns": time_columns, "every": every, "budget": budget}
    patterns = {"include": list(listed(include)), "exclude": list(listed(exclude))}
    value = shaped(Cover, patterns | {name: one for name, one in given.items() if one is not None})
    with session.read() as view:
        found, now = polling.connection_named(view, connection), view.now
    if not isinstance(warehouse := polling.poller_for(found), Warehouse):
        raise InvalidInput(f"{connection} is a {found.driver} connection, and has no tables to cover")
    visit = polling.Visit(session=session, name=connection, connection=found, now=now, forced=True, fed_until=None)
    try:
        survey = warehouse.survey(visit, value, dry_run=dry_run)
    except Unavailable as error:
        raise Unavailable(f"{connection}: {polling.without_secrets(str(error), found)}") from None
    if not dry_run:
        with session.write() as tx:
            COVERS.put(tx, value, connection)
    answer = Coverage(
        connection=connection,
        dry_run=dry_run,
        tables=sorted(survey.tables, key=lambda table: table.relation),
        left_out={name: polling.without_secrets(why, found) for name, why in sorted(survey.left_out.items())},
        waiting=survey.waiting,
        degraded=[polling.without_secrets(problem, found) for problem in visit.problems],
    )
    with session.read() as view:
        return stamped(view, answer)


@write(ADMINS, command="watch uncover warehouse")
def uncover(tx: Writer, connection: Name) -> Configured:
    """Stop watching a database's tables. Their notices resolve at the next pass."""
    if not COVERS.remove(tx, connection):
        raise NotFound(f"{connection!r} is not covered")
    for check in checks_with_key(tx, cover_check_key(connection)):
        end_check(tx, check, tx.now)
    for entity, record in latest(tx).items():
        if (standing := standing_in(record)).covered and standing.connection == connection:
            stop_covering(history := load_history(tx, record), "the table is no longer covered")
            save_history(tx, entity, history, tx.now)
    return Configured(name=connection, changed=True, removed=True)


@listing(command="watch tables", flags=["about"])
def tables(view: View, about: Names = ()) -> Iterable[CoveredTable]:
    """The covered tables, in order of entity."""
    records = {view.names.text(entity): record for entity, record in latest(view, chosen(view, about)).items()}
    for entity, record in sorted(records.items()):
        if standing_in(record).covered:
            yield describe_table(entity, load_history(view, record))


@read(command="watch table orders")
def table(view: View, entity: Name) -> TableHistory:
    """A covered table's recent loads, with the bad ones marked, and each column's measures over them."""
    records = list(latest(view, view.linked([resolve(view, entity)])).values())
    if not records:
        raise NotFound(f"{entity} is not a covered table; `watch tables` lists those")
    record = max(records, key=lambda one: (standing_in(one).covered, one.position))
    history = load_history(view, record)
    loads = [
        TableLoad(
            start=moment(start),
            end=moment(start + history.periods.length),
            rows=load.rows,
            bad=load.bad,
            text=wording.describe(load.findings) or None,
            columns=list(dict.fromkeys(one.column for one in load.findings if one.column)),
        )
        for start, load in history.loads.items()
    ]
    summary = describe_table(view.names.text(record.about[0]), history)
    return TableHistory(**dict(summary), history=loads, metrics=list(_metrics(history)))


def _metrics(history: History) -> Iterator[TableMetric]:
    """Of a column's mix, only the parts that were amiss."""
    loads = list(history.loads.values())
    # A load that never came is amiss in its count of rows.
    faulty = [
        {(one.column, "rows" if one.measure == "missing" else one.measure) for one in load.findings if load.bad}
        for load in loads
    ]
    for metric, values in zip(history.layout.metrics, history.readable().T.tolist(), strict=True):
        amiss = [at for at, metrics in enumerate(faulty) if metric in metrics]
        if amiss or not (metric.measure.startswith("mix") or metric.measure == "last" or all(map(math.isnan, values))):
            shown = [None if math.isnan(value) else float(f"{value:.7g}") for value in values]
            yield TableMetric(column=metric.column, measure=metric.measure, values=shown, amiss=amiss)


class TableCalls(Calls[CallStyle]):
    """Covered warehouses."""

    cover = cover
    uncover = uncover
    tables = tables
    table = table


@row(CoveredTable, empty="No table is covered. Name a database with `watchkeep watch connect`, then `watch cover` it.")
def table_row(one: CoveredTable) -> Fields:
    return {
        "table": one.relation,
        "entity": one.entity,
        "loads": f"each {one.schedule}, by {one.time_column} ({one.why})" if one.time_column else f"whole: {one.why}",
        "learnt": one.loads or None,
        "trouble": one.trouble,
    }


@render.register
def coverage(result: Coverage) -> Iterator[Block]:
    count = plural(len(result.tables) + len(result.waiting), "table")
    yield f"{'Would cover' if result.dry_run else 'Covering'} {count} of {result.connection}."
    yield Table(map(table_row, result.tables))
    if result.waiting:
        yield f"{plural(len(result.waiting), 'table')} will be learnt in later passes."
    yield Table({"left out": name, "because": why} for name, why in result.left_out.items())
    yield from (f"{query};" for one in result.tables for query in one.queries)
    if not result.dry_run:
        yield Aside("Each `watchkeep watch run` now judges the new loads.")


@render.register
def table_history(result: TableHistory) -> Iterator[Block]:
    yield table_row(result)
    yield Table({"from": one.start, "rows": one.rows, "amiss": one.text} for one in result.history[-_LOADS_SHOWN:])
