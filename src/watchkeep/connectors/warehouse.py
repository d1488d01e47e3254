"""A read-only look at a table: how many rows it has, and the time of its newest."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.time import SECOND, micros
from watchkeep.watch.monitors.settings import Connection

_TIMEOUT_SECONDS = 60
_MODULES = {"postgresql": "psycopg", "sqlite": "sqlite3"}
# As seconds this is past the year 5000; as milliseconds, 1973.
_LATEST_SECONDS = 10**11
_LATEST_MILLISECONDS = 10**13
# A warehouse's date keys, such as 20260301. As seconds they would lie in 1970.
_DATE_KEYS = range(19_000_101, 30_000_000)


class Probe(NamedTuple):
    rows: int
    updated: int | None


def probe(connection: Connection, table: str, updated_column: str | None) -> Probe:
    """`table` and `updated_column` must be `SqlName`s, so the statement can be nothing but this SELECT."""
    newest = f", MAX({updated_column})" if updated_column else ""
    try:
        with _connect(connection) as database, closing(database.cursor()) as cursor, _deadline(cursor, database):
            cursor.execute(f"SELECT COUNT(*){newest} FROM {table}")
            rows, *updated = cursor.fetchone()
    except Exception as error:  # each driver has errors of its own
        raise Unavailable(f"cannot read {table}: {error}") from None
    return Probe(int(rows), _time(updated[0], updated_column) if updated and updated[0] is not None else None)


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
