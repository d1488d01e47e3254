"""A read-only connection to a SQL database. It is opened for one poll, so that no lock outlasts that."""

import hashlib
import importlib
import json
import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from watchkeep.connectors.warehouse.dialects import DIALECTS, Dialect, kind_of
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.watch.monitors.settings import Connection
from watchkeep.watch.tables.profile import Column

_TIMEOUT_SECONDS = 60
_EXTRAS = {"postgresql": "postgres", **{name: name for name in ("duckdb", "snowflake", "bigquery", "databricks")}}
# A database that cannot convert a value quotes it.
_QUOTED_VALUE = re.compile(r"""(?<!\w)'.*'|(?<=: )".*"|(?<=string )".*"|(?<=value )\S+""")


class Table(NamedTuple):
    database: str
    schema: str
    name: str
    is_view: bool
    columns: tuple[Column, ...]
    partitioned_by: str | None

    @property
    def relation(self) -> str:
        return ".".join(filter(None, (self.database, self.schema, self.name)))

    @property
    def names(self) -> list[str]:
        """In lower case, the fullest first."""
        return list(dict.fromkeys(one.casefold() for one in (self.relation, f"{self.schema}.{self.name}", self.name)))


class Database:
    def __init__(self, connection: Connection, opened: Any) -> None:
        self._connection, self._opened = connection, opened

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self._connection.driver]

    def rows(self, sql: str, *, most: int | None = None) -> list[Sequence[Any]]:
        """Raises Unavailable, with the database's reason but none of the values that it may quote."""
        try:
            with closing(self._opened.cursor()) as cursor, self._limits(cursor):
                cursor.execute(sql)
                return [tuple(row) for row in (cursor.fetchall() if most is None else cursor.fetchmany(most))]
        except Exception as error:  # each driver has errors of its own
            raise Unavailable(_QUOTED_VALUE.sub("…", str(error).strip().partition("\n")[0])) from None

    def tables(self) -> list[Table]:
        region = self.dialect.name(f"region-{str(self._connection.options.get('location', 'us')).lower()}")
        found = []
        for (*place, kind), group in groupby(
            self.rows(self.dialect.catalogue.format(region=region)), lambda row: row[:4]
        ):
            listed = [row[4:] for row in group if row[4]]
            columns = tuple(Column(name, type, kind_of(type)) for name, type, _ in listed)
            partitions = next((name for name, _, partitions in listed if partitions), None)
            found.append(Table(place[0], place[1], place[2], kind.upper() == "VIEW", columns, partitions))
        return found

    def view_columns(self, view: Table) -> tuple[Column, ...]:
        """SQLite's are asked for one view at a time, as a broken one would fail the whole catalogue."""
        rows = self.rows(f"PRAGMA table_info({self.dialect.name(view.name)})")
        return tuple(Column(name, type, kind_of(type)) for _, name, type, *_ in rows)

    @contextmanager
    def _limits(self, cursor: Any) -> Iterator[None]:
        """DuckDB is interrupted through its cursor and SQLite through its connection. Others time themselves out."""
        with ExitStack() as stack:
            if self._connection.driver in ("postgresql", "psycopg"):
                # A transaction for each query, so that one that fails spoils no other, and its locks go at once.
                stack.callback(self._opened.rollback)
                cursor.execute(f"SET LOCAL statement_timeout = '{_TIMEOUT_SECONDS}s'; SET LOCAL TIME ZONE 'UTC'")
            elif interrupt := getattr(cursor, "interrupt", getattr(self._opened, "interrupt", None)):
                if self._connection.driver == "duckdb":
                    cursor.execute("SET SESSION TimeZone = 'UTC'")
                (timer := threading.Timer(_TIMEOUT_SECONDS, interrupt)).start()
                stack.callback(timer.cancel)
            yield


@contextmanager
def connect(connection: Connection) -> Iterator[Database]:
    """Nothing is ever committed, and the drivers that can be told to refuse writes are."""
    given = {"user": connection.user, "password": connection.password, **connection.options}
    options = {name: reveal(one) if isinstance(one, str) else one for name, one in given.items() if one is not None}
    target = [reveal(connection.target)] if connection.target else []
    try:
        opener = _OPENERS.get(connection.driver)
        opened = opener(*target, **options) if opener else _any_driver(connection.driver).connect(*target, **options)
    except Exception as error:
        extra = isinstance(error, ImportError) and _EXTRAS.get(connection.driver)
        raise Unavailable(f"cannot connect: {error}" + (f"; install watchkeep[{extra}]" if extra else "")) from None
    with closing(opened):
        yield Database(connection, opened)


def _any_driver(name: str) -> Any:
    if not hasattr(driver := importlib.import_module(name), "apilevel"):
        raise InvalidInput(f"{name} is not a DB-API driver")
    return driver


def _sqlite(path: str, **options: Any) -> Any:
    opened = _any_driver("sqlite3").connect(
        f"{Path(path).expanduser().absolute().as_uri()}?mode=ro", uri=True, **options
    )
    opened.create_function("MD5", 1, _md5, deterministic=True)
    if not opened.execute("SELECT sqlite_compileoption_used('ENABLE_MATH_FUNCTIONS')").fetchone()[0]:
        opened.create_function("LN", 1, lambda value: value and math.log(value), deterministic=True)
    return opened


@lru_cache(maxsize=4096)
def _md5(text: bytes | None) -> str | None:
    return None if text is None else hashlib.md5(text, usedforsecurity=False).hexdigest()


def _duckdb(path: str, **options: Any) -> Any:
    return _any_driver("duckdb").connect(path, **options | {"read_only": True})


def _postgresql(*target: str, **options: Any) -> Any:
    opened = _any_driver("psycopg").connect(*target, **{"connect_timeout": _TIMEOUT_SECONDS} | options)
    opened.read_only = True
    return opened


def _snowflake(account: str, **options: Any) -> Any:
    session = {"TIMEZONE": "UTC", "STATEMENT_TIMEOUT_IN_SECONDS": _TIMEOUT_SECONDS, "QUERY_TAG": "watchkeep"}
    defaults = {"login_timeout": _TIMEOUT_SECONDS, "session_parameters": session}
    return _any_driver("snowflake.connector").connect(account=account, **defaults | options)


def _bigquery(project: str, password: str | None = None, location: str = "US", maximum_bytes_billed: Any = None) -> Any:
    """`password` is a service account's key. Without it, Google's default credentials are used."""
    bigquery = importlib.import_module("google.cloud.bigquery")
    limits = bigquery.QueryJobConfig(job_timeout_ms=_TIMEOUT_SECONDS * 1000)
    if maximum_bytes_billed:
        limits.maximum_bytes_billed = int(maximum_bytes_billed)
    arguments = {"project": project, "location": location, "default_query_job_config": limits}
    if password:
        client = bigquery.Client.from_service_account_info(json.loads(password), **arguments)
    else:
        client = bigquery.Client(**arguments)
    return _any_driver("google.cloud.bigquery.dbapi").connect(client, prefer_bqstorage_client=False)


def _databricks(host: str, password: str | None = None, **options: Any) -> Any:
    session = {"TIMEZONE": "UTC", "STATEMENT_TIMEOUT": str(_TIMEOUT_SECONDS)}
    return _any_driver("databricks.sql").connect(host, access_token=password, session_configuration=session, **options)


_OPENERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("sqlite", "sqlite3"), _sqlite),
    **dict.fromkeys(("postgresql", "psycopg"), _postgresql),
    "duckdb": _duckdb,
    "snowflake": _snowflake,
    "bigquery": _bigquery,
    "databricks": _databricks,
}
