"""Numeric samples. A series is one metric of one entity; a later value for the same time corrects the earlier."""

import math
import struct
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from numbers import Real
from typing import NamedTuple

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import InvalidInput
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

Point = tuple[int, float]

LARGEST_VALUE = 1e150
"""Far below the largest float, so that no statistic overflows."""

EARLIEST = -(2**62)
_BLOCK_POINTS = 4096
_FIRST_BLOCKS = 200
_POINT = struct.Struct("<qd")


class Series(NamedTuple):
    """`position` is that of its latest edit, and `last` the time of its latest point, whatever a view's clocks."""

    entity: int
    metric: str
    position: int
    last: int


class SampleIndex(Index):
    """`samples` has a row for each edit of a series: a block of points, or a verdict on such a block."""

    kinds = ("samples", "annotation")
    tables = (
        Table(
            "samples",
            "entity INTEGER, metric TEXT, position INTEGER, block INTEGER, earliest INTEGER, latest INTEGER",
            key="entity, metric, position",
            indexes=("entity, metric, latest", "entity, metric, earliest", "block"),
        ),
        Table("series", "entity INTEGER, metric TEXT, position INTEGER, latest INTEGER", key="entity, metric"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if record.kind == "annotation":
            block = record.data["target"]
            edits = db.query("SELECT entity, metric, earliest, latest FROM samples WHERE block = ? LIMIT 1", block)
        else:
            block = record.position
            edits = [] if record.dropped else [(*record.about, record.part("metric"), *record.data["times"])]
        for entity, metric, earliest, latest in edits:
            db.insert("samples", (entity, metric, record.position, block, earliest, latest))
            db.query(
                "INSERT INTO series VALUES (?, ?, ?, ?) ON CONFLICT (entity, metric) DO UPDATE SET"
                " position = excluded.position,"
                " latest = CASE WHEN excluded.latest > series.latest THEN excluded.latest ELSE series.latest END",
                *(entity, metric, record.position, latest),
            )

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if before.kind == "samples" and not before.dropped:
            key = (before.about[0], before.part("metric"))
            db.query("DELETE FROM samples WHERE block = ?", before.position)
            db.query("DELETE FROM series WHERE entity = ? AND metric = ?", *key)
            position = db.value("SELECT MAX(position) FROM samples WHERE entity = ? AND metric = ?", *key)
            latest = db.value("SELECT MAX(latest) FROM samples WHERE entity = ? AND metric = ?", *key)
            if position is not None:
                db.insert("series", (*key, position, latest))


def check_value(value: object) -> float:
    if type(value) is not float and not isinstance(value, Real | Decimal):
        raise InvalidInput(f"{value!r:.80} is not a number")
    try:
        number = float(value)
    except (OverflowError, ValueError):
        number = math.inf
    if not abs(number) <= LARGEST_VALUE:
        raise InvalidInput(
            f"a value must be finite and within ±{LARGEST_VALUE:g}, not {number}; leave a missing one out"
        )
    return number


def record_samples(tx: Writer, entity: int, metric: str, points: Iterable[Point]) -> int:
    """Store the points that are new or corrected, in any order, and return how many those were."""
    values = {time: check_value(value) for time, value in points}
    if not values:
        return 0
    metric = tx.mask(metric)
    held = dict(read_samples(tx.shifted(at=max(values)), [entity], metric, since=min(values)))
    fresh = sorted(point for point in values.items() if held.get(point[0]) != point[1])
    monitor = tx.stamping(source="monitor", confirmed=False)
    for start in range(0, len(fresh), _BLOCK_POINTS):
        block = fresh[start : start + _BLOCK_POINTS]
        parts = {"metric": metric, "points": b"".join([_POINT.pack(*point) for point in block])}
        monitor.append_untyped("samples", parts, data={"times": [block[0][0], block[-1][0]]}, about=[entity])
    return len(fresh)


def read_samples(view: View, entities: Collection[int], metric: str, *, since: int = EARLIEST) -> list[Point]:
    """The points from `since` up to the view's time, in order. Pass a linked set to read it as one series."""
    values: dict[int, float] = {}
    for block in sample_blocks(view, entities, metric, since=since):
        values.update(_POINT.iter_unpack(block.parts["points"]))
    return sorted([point for point in values.items() if since <= point[0] <= view.at])


def stream_samples(view: View, entities: Collection[int], metric: str, *, since: int = EARLIEST) -> Iterator[Point]:
    """Like `read_samples`, but a reader that stops near the start of a long series does not pay for the rest."""
    if since == EARLIEST:
        sql = "SELECT earliest FROM samples WHERE entity IN ? AND metric = ? ORDER BY earliest LIMIT ?"
        until = min(max(view.db.column(sql, list(entities), metric, _FIRST_BLOCKS), default=EARLIEST), view.at)
        yield from read_samples(view.shifted(at=until), entities, metric)
        since = until + 1
    yield from read_samples(view, entities, metric, since=since)


def sample_blocks(view: View, entities: Collection[int], metric: str, *, since: int = EARLIEST) -> list[Record]:
    """The records that hold those points, in log order."""
    # One bound goes to the database, which has an index for each.
    bound, time = ("earliest <= ?", view.at) if since == EARLIEST else ("latest >= ?", since)
    sql = f"SELECT position, block, earliest FROM samples WHERE entity IN ? AND metric = ? AND {bound}"
    rows = view.db.query(sql, list(entities), metric, time)
    blocks = {block for _, block, earliest in rows if earliest <= view.at}
    if judged := {block for position, block, _ in rows if position != block}:
        blocks -= {block for block, standing in view.standings(judged).items() if not standing.live}
    return list(view.stream(sorted(blocks)))


def list_series(view: View, entities: Collection[int] | None = None) -> list[Series]:
    """The series of these entities, or of all that the reader sees. One may have no points yet at the view's times."""
    sql = "SELECT entity, metric, position, latest FROM series"
    rows = view.db.query(sql) if entities is None else view.db.query(f"{sql} WHERE entity IN ?", list(entities))
    if view.restricted:
        view.names.fetch(row[0] for row in rows)
        rows = [row for row in rows if view.sees(row[:1])]
    return sorted(map(Series._make, rows))


def earliest_edit(view: View, entities: Collection[int], metric: str, *, after: int) -> int | None:
    """The earliest time that the records past a position added to a series, corrected or withdrew."""
    sql = "SELECT earliest FROM samples WHERE entity IN ? AND metric = ? AND position > ? AND position <= ?"
    return min(view.db.column(sql, list(entities), metric, after, view.position), default=None)


def edits_after(view: View, entity: int, metric: str, position: int) -> list[int]:
    """The positions of the records past a position that changed a series."""
    sql = "SELECT position FROM samples WHERE entity = ? AND metric = ? AND position > ? AND position <= ?"
    return sorted(view.db.column(sql, entity, metric, position, view.position))
