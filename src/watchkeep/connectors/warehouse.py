"""SQL databases: polling a table, read-only, for its number of rows and the time of its newest."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.time import SECOND, micros, show_duration
from watchkeep.feeds.checks import record_check
from watchkeep.feeds.records import CheckStatus
from watchkeep.feeds.samples import record_samples
from watchkeep.graph.entities import Entity
from watchkeep.watch.monitors.polling import Poll, Poller, check_key
from watchkeep.watch.monitors.settings import Connection, Monitor

_TIMEOUT_SECONDS = 60
_MODULES = {"postgresql": "psycopg", "sqlite": "sqlite3"}
# As seconds this is past the year 5000; as milliseconds, 1973.
_LATEST_SECONDS = 10**11
_LATEST_MILLISECONDS = 10**13
# A warehouse's date keys, such as 20260301. As seconds they would lie in 1970.
_DATE_KEYS = range(19_000_101, 30_000_000)


class TablePoller(Poller):
    every = timedelta(hours=1)

    def check_connection(self, connection: Connection) -> None:
        if not connection.target and connection.driver in ("sqlite", "duckdb"):
            raise InvalidInput(f"a {connection.driver} connection needs a target")

    def check_monitor(self, monitor: Monitor) -> None:
        if not monitor.table or monitor.query:
            raise InvalidInput(f"{monitor.connection} is a database, so it takes a table and no query")

    def poll(self, poll: Poll) -> None:
        monitor, now = poll.monitor, poll.now
        (entity,) = poll.entities
        rows, updated = _probe(poll.connection, str(monitor.table), monitor.updated_column)
        with poll.session.write() as tx:
            poll.points += record_samples(tx, entity, monitor.series[0], [(now - now % monitor.step, rows)])
            if updated is not None:
                # A point at each update: the baseline learns their usual gap, and a stale table is a silent series.
                poll.points += record_samples(tx, entity, monitor.updates_metric, [(updated, 1.0)])
            if monitor.max_age:
                age = None if updated is None else now - updated
                fresh = age is not None and timedelta(microseconds=age) <= monitor.max_age
                message = "no row has a time" if age is None else f"the newest row is {show_duration(age)} old"
                status: CheckStatus = "pass" if fresh else "fail"
                key = check_key(poll.name)
                record_check(tx, entity, "freshness", status, now, kind="freshness", message=message, key=key)

    def suggest(self, connection: str, entity: Entity) -> Monitor | None:
        """On the fullest of the entity's names that SQL allows."""
        for table in (*sorted(entity.aliases, key=lambda alias: -alias.count(".")), entity.id.partition(":")[2]):
            with suppress(ValidationError):
                return Monitor(connection=connection, entity=entity.id, table=table, every=self.every)
        return None


POLLER = TablePoller()


def _probe(connection: Connection, table: str, updated_column: str | None) -> tuple[int, int | None]:
    """`table` and `updated_column` must be `SqlName`s, so the statement can be nothing but this SELECT."""
    newest = f", MAX({updated_column})" if updated_column else ""
    try:
        with _connect(connection) as database, closing(database.cursor()) as cursor, _deadline(cursor, database):
            cursor.execute(f"SELECT COUNT(*){newest} FROM {table}")
            rows, *updated = cursor.fetchone()
    except Exception as error:  # each driver has errors of its own
        raise Unavailable(f"cannot read {table}: {error}") from None
    return int(rows), _time(updated[0], updated_column) if updated and updated[0] is not None else None


@contextmanager
def _connect(connection: Connection) -> Iterator[Any]:
    """Nothing is ever committed, and the drivers that are known here are told to refuse writes."""
    name = _MODULES.get(connection.driver, connection.driver)
    driver = importlib.import_module(name)
    if not hasattr(driver, "apilevel"):
        raise InvalidInput(f"{name} is not a DB-API driver")
    given = {"user": connection.user, "password": connection.password, **connection.options}
    options = {
        key: reveal(value) if isinstance(value, str) else value for key, value in given.items() if value is not None
    }
    target = [reveal(connection.target)] if connection.target else []
    if name == "sqlite3":
        target, options["uri"] = [f"{Path(target[0]).expanduser().absolute().as_uri()}?mode=ro"], True
    elif name == "duckdb":
        options["read_only"] = True
    elif name == "psycopg":
        options.setdefault("connect_timeout", _TIMEOUT_SECONDS)
    with closing(driver.connect(*target, **options)) as database:
        if name == "psycopg":
            database.read_only = True
            database.execute(f"SET LOCAL statement_timeout = '{_TIMEOUT_SECONDS}s'")
        yield database


@contextmanager
def _deadline(cursor: Any, database: Any) -> Iterator[None]:
    """DuckDB is interrupted through its cursor and SQLite through its connection. Other drivers time themselves out."""
    timer = threading.Timer(
        _TIMEOUT_SECONDS, getattr(cursor, "interrupt", getattr(database, "interrupt", lambda: None))
    )
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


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
