"""The cache of baselines, which saves learning a series again from its start. Any row of it may be missing."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index, broken_seals, sealed
from watchkeep.core.records import Record
from watchkeep.core.view import R, View, fill_cache
from watchkeep.feeds.records import SamplesRecord
from watchkeep.feeds.samples import earliest_edit
from watchkeep.watch.baselines import records  # noqa: F401

MILESTONE = 1024
"""Besides the newest two snapshots, two are kept at multiples of this many points, for late points to start from."""

# Raise it with any change to the detector's state or arithmetic.
_VERSION = 3


class Subject(NamedTuple):
    """What a baseline is learnt from: one metric of an entity and those linked to it, at one sensitivity."""

    entities: tuple[int, ...]
    metric: str
    sensitivity: float

    @property
    def key(self) -> tuple[int, str]:
        return self.entities[0], self.metric

    @property
    def basis(self) -> str:
        return f"{_VERSION} {self.entities} {self.sensitivity}"


class Snapshot(NamedTuple):
    time: int
    points: int
    state: bytes


class BaselineIndex(Index):
    kinds = (SamplesRecord.kind,)
    caches = (
        Table(
            "baseline_states",
            "entity INTEGER, metric TEXT, time INTEGER, linked INTEGER, basis TEXT, position INTEGER,"
            " points INTEGER, state BLOB, seal INTEGER",
            key="entity, metric, time",
            indexes=("linked, metric",),
            wide=True,
        ),
        Table(
            "baseline_summaries",
            "entity INTEGER, metric TEXT, linked INTEGER, basis TEXT, position INTEGER,"
            " calm_until INTEGER, summary BLOB, seal INTEGER",
            key="entity, metric",
            indexes=("linked, metric",),
        ),
    )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        assert isinstance(before, SamplesRecord)
        for table in self.caches:
            db.query(f"DELETE FROM {table.name} WHERE entity = ? AND metric = ?", *before.about, before.metric)
            db.query(f"DELETE FROM {table.name} WHERE linked = 1 AND metric = ?", before.metric)

    def audit(self, db: Connection) -> Iterator[str]:
        for table in self.caches:
            yield from broken_seals(db, table)


def usable_states(view: View, subject: Subject, until: int) -> Iterator[bytes]:
    """The snapshots that end by `until`, and whose points are still just those that the view sees. Latest first."""
    sql = "SELECT time, position FROM baseline_states WHERE entity = ? AND metric = ? AND basis = ? ORDER BY time DESC"
    for time, position in view.db.query(sql, *subject.key, subject.basis):
        if time <= until and position <= view.position:
            edited = earliest_edit(view, subject.entities, subject.metric, after=position)
            if edited is None or edited > time:
                sql = "SELECT state FROM baseline_states WHERE entity = ? AND metric = ? AND time = ?"
                yield view.db.value(sql, *subject.key, time)


def cached_summary(view: View, subject: Subject, edited: int) -> bytes:
    """The summary of the whole series, if one was saved since its edit at this position."""
    sql = "SELECT summary FROM baseline_summaries WHERE entity = ? AND metric = ? AND basis = ? AND position >= ?"
    return view.db.value(sql, *subject.key, subject.basis, edited) or b""


def calm_series(view: View, entities: Collection[int] | None) -> dict[tuple[int, str], tuple[str, int]]:
    """The basis and position of each cached summary that shows nothing amiss at the view's time."""
    sql = "SELECT entity, metric, basis, position FROM baseline_summaries WHERE calm_until >= ?"
    narrowed, chosen = ("", []) if entities is None else (" AND entity IN ?", [list(entities)])
    rows = view.db.query(sql + narrowed, view.at, *chosen)
    return {(entity, metric): (basis, position) for entity, metric, basis, position in rows}


def save(view: View, subject: Subject, snapshots: list[Snapshot], summary: bytes, calm_until: int | None) -> None:
    """Cache what was worked out from the whole of a series. Up to `calm_until`, nothing is amiss with it."""
    key, linked, basis, position = subject.key, int(len(subject.entities) > 1), subject.basis, view.position

    def write(db: Connection) -> None:
        sql = "SELECT time, points FROM baseline_states WHERE entity = ? AND metric = ? AND basis = ? AND time < ?"
        older = db.query(sql, *key, basis, snapshots[0].time)
        ordered = sorted([*older, *(snapshot[:2] for snapshot in snapshots)])
        wanted = {time for time, _ in ordered[-2:] + [row for row in ordered if row[1] % MILESTONE == 0][-2:]}
        spared = wanted.intersection(time for time, _ in older)
        times = db.column("SELECT time FROM baseline_states WHERE entity = ? AND metric = ?", *key)
        db.query(
            "DELETE FROM baseline_states WHERE entity = ? AND metric = ? AND time IN ?", *key, [*{*times} - spared]
        )
        for time, points, state in snapshots:
            db.insert("baseline_states", sealed(*key, time, linked, basis, position, points, state))
        db.query("DELETE FROM baseline_summaries WHERE entity = ? AND metric = ?", *key)
        db.insert("baseline_summaries", sealed(*key, linked, basis, position, calm_until, summary))

    fill_cache(view, write)


def live_records(view: View, kind: type[R], entities: Collection[int] | None) -> list[R]:
    """The records of a kind about these entities, or about any, that have not been withdrawn. Oldest first."""
    found = list(view.each(kind) if entities is None else view.load(kind, view.about(entities, [kind.kind])).values())
    standings = view.standings(record.position for record in found)
    return [record for record in found if standings[record.position].live]
