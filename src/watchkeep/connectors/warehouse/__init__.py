"""SQL databases: covering all of a warehouse's tables, and monitors of one table's rows or one query's number."""

from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from difflib import get_close_matches
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from watchkeep.connectors.warehouse.covering import cover_warehouse
from watchkeep.connectors.warehouse.database import connect
from watchkeep.connectors.warehouse.dialects import DIALECTS
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import is_reference
from watchkeep.core.time import DAY, HOUR, SECOND, micros, show_duration
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.checks import latest_checks, record_check
from watchkeep.feeds.records import CheckStatus
from watchkeep.feeds.samples import read_samples, record_samples
from watchkeep.graph.entities import Entity, entity_number
from watchkeep.watch.monitors.polling import POLLERS, Poll, Poller, Visit, check_key, without_secrets
from watchkeep.watch.monitors.settings import COVERS, Connection, Cover, Monitor, has_labels
from watchkeep.watch.tables.results import Survey, Warehouse, cover_check_key

_BLIND_FOR = 3 * HOUR
_FILES = ("sqlite", "duckdb")
_NEEDS = {
    **dict.fromkeys(_FILES, ("its file", ())),
    "snowflake": ("its account", ("database",)),
    "bigquery": ("its project", ()),
    "databricks": ("its host", ("http_path", "catalog")),
}
"""What the target is, and the options that must be given."""
# As seconds this is past the year 5000; as milliseconds, 1973.
_LATEST_SECONDS = 10**11
_LATEST_MILLISECONDS = 10**13
# A warehouse's date keys, such as 20260301. As seconds they would lie in 1970.
_DATE_KEYS = range(19_000_101, 30_000_000)


class SqlPoller(Poller, Warehouse):
    every = timedelta(hours=1)

    def check_connection(self, connection: Connection) -> Connection:
        driver, target = connection.driver, connection.target
        if driver not in DIALECTS and not _is_installed(driver):
            known = sorted({*DIALECTS, *POLLERS} - {"*"})
            near = get_close_matches(driver.lower(), known, 1)
            advice = f"did you mean {near[0]}?" if near else f"name one of {', '.join(known)}, or a DB-API module"
            raise InvalidInput(f"there is no driver {driver!r}; {advice}")
        what, options = _NEEDS.get(driver, (None, ()))
        if what and not target:
            raise InvalidInput(f"a {driver} connection needs a target: {what}")
        if missing := [option for option in options if option not in connection.options]:
            raise InvalidInput(f"a {driver} connection needs the option {missing[0]}")
        if driver in _FILES and target and not is_reference(target) and ":" not in target:
            # The process that polls may run in another folder.
            return connection.model_copy(update={"target": str(Path(target).expanduser().absolute())})
        return connection

    def check_monitor(self, monitor: Monitor) -> None:
        if bool(monitor.table) == bool(monitor.query):
            raise InvalidInput(f"{monitor.connection} is a database, so it takes either a table or a query")
        if monitor.query and (monitor.updated_column or has_labels(monitor.entity)):
            raise InvalidInput("a SQL query gives one number for one entity, so it takes no updated_column or {label}")
        if monitor.query:
            _check_select(monitor.query)

    def poll(self, poll: Poll) -> None:
        if poll.monitor.query:
            _ask_number(poll, poll.monitor.query)
        else:
            _probe(poll)

    def suggest(self, connection: str, entity: Entity) -> Monitor | None:
        """On the fullest of the entity's names that SQL allows."""
        for table in (*sorted(entity.aliases, key=lambda alias: -alias.count(".")), entity.id.partition(":")[2]):
            with suppress(ValidationError):
                return Monitor(connection=connection, entity=entity.id, table=table, every=self.every)
        return None

    def visit_every(self, view: View, name: str) -> timedelta | None:
        cover = COVERS.get(view, name)
        return cover.every if cover else None

    def visit(self, visit: Visit) -> None:
        with visit.session.read() as view:
            cover = COVERS.get(view, visit.name)
        if cover is None:
            return
        try:
            cover_warehouse(visit, cover)
        except Unavailable as error:
            # A writer may hold a file for a while. Past that, someone must hear that nothing is being watched.
            visit.fed_until = visit.fed_until or visit.now
            if visit.now - visit.fed_until >= _BLIND_FOR:
                _record_reach(visit, without_secrets(str(error), visit.connection))
            raise
        visit.fed_until = None
        _record_reach(visit, None)

    def survey(self, visit: Visit, cover: Cover, *, dry_run: bool) -> Survey:
        if visit.connection.driver not in DIALECTS:
            raise InvalidInput(
                f"the tables of {visit.connection.driver} are not known; cover takes {', '.join(DIALECTS)}"
            )
        return cover_warehouse(visit, cover, dry_run=dry_run, new=True)


POLLER = SqlPoller()


def _record_reach(visit: Visit, problem: str | None) -> None:
    """As a check, from the first time that it fails."""
    key = cover_check_key(visit.name)
    with visit.session.read() as view:
        number = view.names.number("entity", entity := f"warehouse:{visit.name}")
        failing = any(one.key == key and one.status != "pass" for one in latest_checks(view, [number or 0]))
    if failing != bool(problem):
        status: CheckStatus = "error" if problem else "pass"
        with visit.session.write() as tx:
            record_check(tx, entity_number(tx, entity), "cover", status, visit.now, message=problem, key=key)


def _is_installed(module: str) -> bool:
    with suppress(ValueError):
        return find_spec(module.partition(".")[0]) is not None
    return False


def _check_select(query: str) -> None:
    """By its words, which every dialect shares. A parser would refuse much that a warehouse accepts."""
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    writes = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "CREATE", "DROP", "ALTER", "COPY"}
    try:
        kinds = [token.token_type for token in tokenize(query.strip().removesuffix(";"))]
    except TokenError:
        raise InvalidInput("the query has a quote or a comment that does not end") from None
    selects = bool(kinds) and kinds[0] in (TokenType.SELECT, TokenType.WITH, TokenType.L_PAREN, TokenType.FROM)
    if not selects or TokenType.SEMICOLON in kinds or writes & {kind.name for kind in kinds}:
        raise InvalidInput("the query must be one SELECT, which writes nothing")


def _ask_number(poll: Poll, query: str) -> None:
    with connect(poll.connection) as database:
        rows = database.rows(query, most=2)
    if len(rows) != 1 or len(rows[0]) != 1 or not isinstance(value := rows[0][0], int | float | Decimal):
        given = "no row" if not rows else "NULL" if rows == [(None,)] else "something else"
        raise Unavailable(f"the query must give one row with one number, and gave {given}")
    with poll.session.write() as tx:
        time = poll.now - poll.now % poll.monitor.step
        poll.points += record_samples(tx, poll.entities[0], poll.monitor.series[0], [(time, float(value))])


def _probe(poll: Poll) -> None:
    """The table and the column are `SqlName`s, so the statement can be nothing but this SELECT."""
    monitor, now, (entity,) = poll.monitor, poll.now, poll.entities
    newest = f", MAX({monitor.updated_column})" if monitor.updated_column else ""
    try:
        with connect(poll.connection) as database:
            ((rows, *times),) = database.rows(f"SELECT COUNT(*){newest} FROM {monitor.table}")
    except Unavailable as error:
        raise Unavailable(f"cannot read {monitor.table}: {error}") from None
    updated = _time(times[0], monitor.updated_column) if times and times[0] is not None else None
    with poll.session.write() as tx:
        poll.points += record_samples(tx, entity, monitor.series[0], [(now - now % monitor.step, int(rows))])
        if updated is not None:
            poll.points += _record_update(tx, entity, monitor, updated, int(rows))
        if monitor.max_age:
            age = None if updated is None else now - updated
            fresh = age is not None and timedelta(microseconds=age) <= monitor.max_age
            message = "no row has a time" if age is None else f"the newest row is {show_duration(age)} old"
            status: CheckStatus = "pass" if fresh else "fail"
            key = check_key(poll.name)
            record_check(tx, entity, "freshness", status, now, kind="freshness", message=message, key=key)


def _record_update(tx: Writer, entity: int, monitor: Monitor, updated: int, rows: int) -> int:
    """A point at each update, so that a stale table is a silent series; and the rows that it added.

    Half a load hardly moves the total of a table that grows.
    """
    if not record_samples(tx, entity, monitor.updates_metric, [(updated, 1.0)]):
        return 0
    counts = read_samples(tx, [entity], monitor.series[0], since=tx.now - monitor.step - 2 * DAY)
    if len(counts) < 2:
        return 1
    return 1 + record_samples(tx, entity, monitor.added_metric, [(counts[-1][0], rows - counts[-2][1])])


def _time(value: Any, column: str | None) -> int:
    if isinstance(value, int | float | Decimal) and 0 <= value < _LATEST_MILLISECONDS:
        if int(value) not in _DATE_KEYS:
            return round(value * (SECOND if value < _LATEST_SECONDS else 1000))
        value = str(int(value))
    try:
        return micros(value)
    except InvalidInput:
        forms = "dates, ISO text, date keys such as 20260301, or Unix seconds or milliseconds"
        raise Unavailable(f"{column} does not hold times, as {forms}") from None
