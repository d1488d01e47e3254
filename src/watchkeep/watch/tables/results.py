"""Covered tables as callers get them, and what a connector provides for them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from watchkeep.core.results import Model
from watchkeep.core.time import moment
from watchkeep.watch.monitors.polling import Visit
from watchkeep.watch.monitors.settings import Cover
from watchkeep.watch.tables import wording
from watchkeep.watch.tables.history import History


class CoveredTable(Model):
    entity: str
    connection: str
    relation: str
    time_column: str | None
    """None for a table that is profiled whole."""
    why: str
    """How that column was chosen, or why there is none."""
    period: timedelta
    schedule: str
    """The period in words, with the time from which it runs."""
    columns: list[str]
    loads: int
    """How many it has to learn from."""
    last_load: datetime | None
    """The start of the latest period with rows."""
    trouble: str | None
    queries: list[str] = []
    """In a dry run, those that would learn its history."""


@dataclass
class Survey:
    """What one visit found."""

    tables: list[CoveredTable] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    waiting: list[str] = field(default_factory=list)


class Warehouse(ABC):
    """A poller whose connections can be covered."""

    @abstractmethod
    def survey(self, visit: Visit, cover: Cover, *, dry_run: bool) -> Survey:
        """Look at the tables and store what is new. A dry run only chooses."""


def cover_check_key(connection: str) -> str:
    """The key of the check that fails while a covered warehouse is out of reach."""
    return f"cover {connection}"


def describe_table(entity: str, history: History, queries: Sequence[str] = ()) -> CoveredTable:
    standing, starts = history.standing, [start for start, load in history.loads.items() if load.rows]
    return CoveredTable(
        entity=entity,
        connection=standing.connection,
        relation=standing.relation,
        time_column=standing.plan.column,
        why=standing.plan.why,
        period=timedelta(microseconds=history.periods.length),
        schedule=wording.schedule(history.periods),
        columns=[column.name for column in history.layout.columns],
        loads=len(starts),
        last_load=moment(max(starts)) if starts else None,
        trouble=standing.trouble.text if standing.trouble else None,
        queries=list(queries),
    )
