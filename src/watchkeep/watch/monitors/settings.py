"""What is stored of monitors. A connection says where a system is; a monitor, what to ask it and how often."""

import glob
import re
from collections.abc import Mapping
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name, Reference, Text, is_reference
from watchkeep.core.limits import NAME_CHARACTERS
from watchkeep.core.masking import mask
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.text import clip
from watchkeep.core.view import View
from watchkeep.feeds.records import CheckRecord

_LABEL = re.compile(r"\{([^{}]+)\}")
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
    """A system such as prometheus, kubernetes, postgresql or snowflake, or the module of any DB-API driver."""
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
        for name, value in {"target": self.target, **self.options}.items():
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
    def step(self) -> int:
        """`every`, in microseconds. Samples fall on its multiples, so that asking twice gives the same points."""
        return self.every // timedelta(microseconds=1)

    @property
    def question(self) -> str:
        return self.query or f"the row count of {self.table}"

    @property
    def series(self) -> list[str]:
        return [self.metric or "row_count", *([self.updates_metric, self.added_metric] if self.updated_column else [])]

    @property
    def added_metric(self) -> str:
        """The series of the rows that each update added. It takes the same suffix as the count."""
        suffix = (self.metric or "").removeprefix("row_count").strip(" ()")
        return clip(f"rows_added ({suffix})" if suffix else "rows_added", NAME_CHARACTERS)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.max_age and not self.updated_column:
            raise ValueError("max_age needs updated_column")
        if self.query and mask(self.query)[1]:
            raise ValueError("the query seems to hold a secret, which is never stored")
        if self.every < timedelta(seconds=1):
            raise ValueError("every must be a second or more")
        return self


class Cover(Model):
    """Which tables of a database are watched. It is kept under its connection's name."""

    include: list[Name] = []
    exclude: list[Name] = []
    time_columns: dict[Name, Name] = {}
    every: Annotated[timedelta, Field(ge=timedelta(minutes=1))] = timedelta(hours=1)
    budget: int = 1000


COVERS = Setting("cover", Cover)
CONNECTIONS = Setting("connection", Connection)
MONITORS = Setting("monitor", Monitor)


def has_labels(template: str) -> bool:
    return bool(_LABEL.search(template))


def has_text(template: str) -> bool:
    return bool(_LABEL.sub("", template))


def could_fill(template: str, text: str) -> bool:
    """Whether some labels give this text."""
    fixed = _LABEL.split(template)[::2]
    return fnmatchcase(text, "*".join(map(glob.escape, fixed)))


def fill(template: str, labels: Mapping[str, str]) -> str:
    """The template with each `{label}` replaced by that label's value."""
    if missing := [label for label in _LABEL.findall(template) if not labels.get(label)]:
        raise InvalidInput(f"a series has no label {missing[0]!r}")
    return _LABEL.sub(lambda match: labels[match[1]], template)


class _Fed(NamedTuple):
    """What one monitor fed between two log positions. The entity and the name may hold a `{label}`."""

    entity: str
    name: str
    is_check: bool
    start: int
    end: int | None


class MonitorHistory:
    """What monitors have fed. A series or a check that stops because its monitor was removed is no fault."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._fed: list[_Fed] = []
        ends: dict[str, int] = {}
        for record in MONITORS.history(view):
            key = record.setting["key"]
            if monitor := MONITORS.value(record):
                span = record.position, ends.get(key)
                # A name of labels alone would claim every series that anyone else feeds to the entity.
                self._fed += [_Fed(monitor.entity, name, False, *span) for name in monitor.series if has_text(name)]
                if monitor.max_age:
                    self._fed.append(_Fed(monitor.entity, "freshness", True, *span))
            ends[key] = record.position

    @property
    def any_ended(self) -> bool:
        return any(fed.end for fed in self._fed)

    def abandoned(self, entity: int, name: str, *, is_check: bool, last_fed: int) -> bool:
        """Whether it was last fed, at that position, under a monitor that has gone, and no other has taken over."""
        # Only a format 1 monitor's check needs this. An import's has an origin, and any later one a key.
        if any(one.origin or "key" in one.check for one in self._view.load(CheckRecord, [last_fed]).values()):
            return False
        entity_id = self._view.names.text(entity)
        matching = [
            fed
            for fed in self._fed
            if fed.is_check == is_check and could_fill(fed.name, name) and could_fill(fed.entity, entity_id)
        ]
        return all(fed.end for fed in matching) and any(fed.start < last_fed < (fed.end or 0) for fed in matching)
