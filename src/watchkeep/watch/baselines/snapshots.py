"""Baselines kept so that a series is not learnt again from its start. They are a cache: any may be missing."""

import zlib
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter

from watchkeep.core.backends.database import Connection
from watchkeep.core.index import sealed
from watchkeep.core.view import View, fill_cache
from watchkeep.feeds.samples import earliest_edit
from watchkeep.watch.baselines.baseline import Baseline, Summary

MILESTONE = 1024
"""Besides the newest two snapshots, two are kept at multiples of this many points, for late points to start from."""

# Raise it with any change to the detector's state or arithmetic.
_RELEASE = 2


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
        return f"{_RELEASE} {self.entities} {self.sensitivity}"


class Snapshot(NamedTuple):
    time: int
    points: int
    state: bytes


@cache
def _states() -> TypeAdapter[Baseline]:
    return TypeAdapter(Baseline)


@cache
def _summaries() -> TypeAdapter[Summary]:
    return TypeAdapter(Summary)


def take(baseline: Baseline, time: int) -> Snapshot:
    return Snapshot(time, baseline.detector.count, zlib.compress(_states().dump_json(baseline), 1))


def resume(view: View, subject: Subject, until: int) -> Baseline | None:
    """The latest kept baseline that ends by `until`, and whose points are still just those that the view sees."""
    sql = "SELECT time, position FROM baseline_states WHERE entity = ? AND metric = ? AND basis = ? ORDER BY time DESC"
    for time, position in view.db.query(sql, *subject.key, subject.basis):
        if time <= until and position <= view.position:
            edited = earliest_edit(view, subject.entities, subject.metric, after=position)
            if edited is None or edited > time:
                sql = "SELECT state FROM baseline_states WHERE entity = ? AND metric = ? AND time = ?"
                # A damaged snapshot is as good as a missing one.
                with suppress(zlib.error, ValueError):
                    return _states().validate_json(zlib.decompress(view.db.value(sql, *subject.key, time)))
    return None


def kept_summary(view: View, subject: Subject, edited: int) -> Summary | None:
    """The summary of the whole series, if one was kept since its edit at this position."""
    sql = "SELECT summary FROM baseline_summaries WHERE entity = ? AND metric = ? AND basis = ? AND position >= ?"
    with suppress(ValueError):
        return _summaries().validate_json(view.db.value(sql, *subject.key, subject.basis, edited) or b"")
    return None


def calm_series(view: View, entities: Collection[int] | None) -> dict[tuple[int, str], tuple[str, int]]:
    """The basis and position of each kept summary that shows nothing amiss at the view's time."""
    sql = "SELECT entity, metric, basis, position FROM baseline_summaries WHERE calm_until >= ?"
    narrowed, chosen = ("", []) if entities is None else (" AND entity IN ?", [list(entities)])
    rows = view.db.query(sql + narrowed, view.at, *chosen)
    return {(entity, metric): (basis, position) for entity, metric, basis, position in rows}


def keep(view: View, subject: Subject, snapshots: list[Snapshot], summary: Summary) -> None:
    """Keep what was worked out from the whole of a series."""
    key, linked, basis, position = subject.key, int(len(subject.entities) > 1), subject.basis, view.position
    deviating = summary.judgement.size >= 1
    calm_until = None if deviating else 2**62 if summary.due is None else summary.due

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
        db.insert(
            "baseline_summaries", sealed(*key, linked, basis, position, calm_until, _summaries().dump_json(summary))
        )

    fill_cache(view, write)
