"""A connection says where a database or a Prometheus is. A monitor says what to ask it, and how often."""

import re
from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from watchkeep.core.inputs import Name, Reference, Text, is_reference
from watchkeep.core.masking import mask
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting

PROMETHEUS = "prometheus"

_PART = r"""(?:[^\W\d][\w$]*|"[^"\\\x00-\x1f]+"|`[^`"'\\;\x00-\x1f]+`)"""
_SQL_NAME = re.compile(rf"{_PART}(?:\.{_PART}){{0,2}}")
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key", re.IGNORECASE)


def _check_sql_name(name: str) -> str:
    if not _SQL_NAME.fullmatch(name):
        raise ValueError(f'{name!r:.80} is not a SQL name; write it as orders, shop.orders or shop."Order Lines"')
    return name


SqlName = Annotated[Name, AfterValidator(_check_sql_name)]


class Connection(Model):
    driver: Name
    """prometheus, postgresql, sqlite, duckdb, or the module of any DB-API driver."""
    target: Text | None = None
    """A URL, a path or a connection string; or a reference to one that holds a password."""
    user: Name | None = None
    password: Reference | None = None
    """For Prometheus with no user, a bearer token."""
    options: dict[Name, int | Text] = {}
    """HTTP headers for Prometheus, or arguments for a database driver's `connect`. A value may be a reference."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not all(map(str.isidentifier, self.driver.split("."))):
            raise ValueError(
                f"{self.driver!r:.80} is not a driver; name prometheus, postgresql, sqlite, duckdb or a module"
            )
        target = self.target or ""
        if not target and self.driver in (PROMETHEUS, "sqlite", "duckdb"):
            raise ValueError(f"a {self.driver} connection needs a target")
        if self.driver == PROMETHEUS and not (is_reference(target) or re.match("https?://", target)):
            raise ValueError("a Prometheus target starts with http:// or https://")
        for name, value in {"target": target, **self.options}.items():
            if isinstance(value, str) and not is_reference(value) and (mask(value)[1] or _SECRET_OPTION.search(name)):
                raise ValueError(f"{name} holds a secret, which is never stored; name it as env:NAME or file:PATH")
        return self


class Monitor(Model):
    connection: Name
    entity: Name
    """For a query, `{label}` in this and in `metric` stands for that label's value in each series."""
    every: timedelta
    query: Text | None = None
    metric: Name | None = None
    table: SqlName | None = None
    updated_column: SqlName | None = None
    max_age: timedelta | None = None
    updates_metric: Name = "updates"
    """The series with a point at each new time in `updated_column`."""

    @property
    def series(self) -> list[str]:
        return [self.metric or "row_count", *([self.updates_metric] if self.updated_column else [])]

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if (self.query is None) == (self.table is None):
            raise ValueError("give a query, for Prometheus, or a table, for a database")
        if self.query and (self.updated_column or self.max_age):
            raise ValueError("updated_column and max_age go with a table")
        if self.max_age and not self.updated_column:
            raise ValueError("max_age needs updated_column")
        if self.query and mask(self.query)[1]:
            raise ValueError("the query seems to hold a secret, which is never stored")
        if self.every < timedelta(seconds=1):
            raise ValueError("every must be a second or more")
        return self


CONNECTIONS = Setting("connection", Connection)
MONITORS = Setting("monitor", Monitor)
