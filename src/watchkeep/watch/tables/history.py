"""What is known of one covered table, and how that is kept: a record for each look that found something new."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import numpy as np

from watchkeep.core.results import Model
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.watch.tables import queries
from watchkeep.watch.tables.judge import Finding
from watchkeep.watch.tables.periods import Periods
from watchkeep.watch.tables.profile import ROWS, Column, ColumnKind, Floats, Layout, layout_of
from watchkeep.watch.tables.records import LoadsRecord

TimeForm = Literal["time", "text", "seconds", "milliseconds", "microseconds", "nanoseconds", "date key"]


class Plan(Model):
    """How a table is cut into loads. With no time column, the whole of it on each day is a load."""

    column: str | None = None
    form: TimeForm = "time"
    periods: Periods = Periods()
    stamped: bool = False
    """The column says when a row was loaded."""
    wanted: str | None = None
    """The column that a user or dbt named."""
    why: str = ""
    kept: int = 0
    """How long its rows are known to stay. 0 where they move or are deleted."""
    stamp: str | None = None
    """With no time column, one whose newest value shows when the table was rebuilt. It may yet show regular loads."""


class Trouble(Model):
    since: int
    subject: str
    text: str
    columns: list[str]
    """Empty when whole rows are missing or extra."""
    score: float
    keys: list[str]
    """Of all its findings so far."""
    starts: list[int]
    """Of all its loads so far."""


class Lost(Model):
    """A column that has gone or changed its kind. With no column, the table, or its old rows if of kind "rows"."""

    column: str | None
    kind: str = ""
    text: str
    since: int


class Standing(Model):
    connection: str
    relation: str
    plan: Plan
    covered: bool = True
    lost: list[Lost] = []
    trouble: Trouble | None = None
    ending: str | None = None
    """Why the last trouble ended, if it was not put right."""


@dataclass
class Load:
    start: int
    profile: Floats
    stored_at: int | None = None
    """None for one that was there before the table was covered."""
    seen: int | None = None
    """When it was first seen whole."""
    findings: list[Finding] = field(default_factory=list)
    flagged_at: int | None = None
    accepted: bool = False
    """Its findings were dismissed, or have become normal."""
    first: Floats | None = None
    """Its profile as first stored, before later updates to its rows."""

    @property
    def rows(self) -> int:
        return int(self.profile[ROWS])

    @property
    def bad(self) -> bool:
        return bool(self.findings) and not self.accepted


@dataclass
class History:
    standing: Standing
    layout: Layout
    loads: dict[int, Load] = field(default_factory=dict)
    """By their starts, in order."""
    changed: set[int] = field(default_factory=set)
    """The starts of those that are still to be stored."""
    stored: Standing | None = None
    """None until its first record is written."""

    @property
    def periods(self) -> Periods:
        return self.standing.plan.periods

    def put(self, load: Load) -> None:
        if load.first is None and load.stored_at is not None and load.rows:
            load.first = load.profile
        self.loads[load.start] = load
        self.changed.add(load.start)

    def update(self, **fields: Any) -> None:
        self.standing = self.standing.model_copy(update=fields)

    def readable(self) -> Floats:
        """A row for each load."""
        profiles = np.array([load.profile for load in self.loads.values()])
        return self.layout.readable(profiles.reshape(-1, len(self.layout.metrics)))

    def lay_out(self, columns: tuple[Column, ...]) -> None:
        before, self.layout = self.layout, layout_of(columns)
        for load in self.loads.values():
            load.profile = self.layout.taking(load.profile, before)
            load.first = None if load.first is None else self.layout.taking(load.first, before)


def latest(view: View, entities: Iterable[int] | None = None, *, amiss: bool = False) -> dict[int, LoadsRecord]:
    """The latest record of each table, unless that is hidden or has been dropped."""
    records = view.load(LoadsRecord, queries.latest_records(view, entities, amiss=amiss).values()).values()
    return {record.about[0]: record for record in records if not record.dropped}


def standing_in(record: LoadsRecord) -> Standing:
    return Standing.model_validate(record.table)


def columns_in(record: LoadsRecord) -> tuple[Column, ...]:
    return tuple(Column(name, type, cast(ColumnKind, kind)) for name, type, kind in zip(*record.columns, strict=True))


def load_history(view: View, last: LoadsRecord) -> History:
    """As it stood when this record was written."""
    standing, layout = standing_in(last), layout_of(columns_in(last))
    periods = standing.plan.periods
    reach = (periods.grain.history + periods.grain.patience) * periods.length
    positions = queries.records_since(view, last.about[0], last.time - reach, last.position)
    loads: dict[int, Load] = {}
    for record in view.load(LoadsRecord, positions).values():
        if record.restarts:
            loads.clear()
        if not (listed := record.loads):
            continue
        profiles: Floats = np.frombuffer(zlib.decompress(record.profiles), "<f4").reshape(len(listed), -1)
        if record.parts["columns"] != last.parts["columns"]:
            profiles = layout.taking(profiles, layout_of(columns_in(record)))
        for fields, profile in zip(listed, profiles, strict=True):
            fields["findings"] = [Finding(*one) for one in fields.get("findings", ())]
            load = Load(profile=profile, **fields)
            first = loads[load.start].first if load.start in loads else None
            load.first = profile if first is None and load.stored_at is not None and load.rows else first
            loads[load.start] = load
    recent = {start: loads[start] for start in sorted(loads) if start >= last.time - reach}
    return History(standing, layout, recent, stored=standing)


def save_history(tx: Writer, entity: int, history: History, now: int) -> LoadsRecord:
    loads, trouble = [history.loads[start] for start in sorted(history.changed)], history.standing.trouble
    fields = ("stored_at", "seen", "findings", "flagged_at", "accepted")
    draft = LoadsRecord(
        time=now,
        restarts=history.stored is None or None,
        amiss=trouble is not None or None,
        table=history.standing.model_dump(mode="json", exclude_defaults=True),
        columns=[list(each) for each in zip(*history.layout.columns, strict=True)],
        loads=[{"start": one.start} | {name: held for name in fields if (held := getattr(one, name))} for one in loads],
        profiles=zlib.compress(np.array([load.profile for load in loads], "<f4").tobytes(), 1),
        text=trouble.text if trouble else None,
    )
    return tx.stamping(source="monitor", confirmed=False).append(draft, about=[entity])
