"""Numeric samples. A series is one metric of one entity; a later value for the same time corrects the earlier."""

import math
import struct
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from numbers import Real

from watchkeep.core.errors import InvalidInput
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds import queries
from watchkeep.feeds.queries import EARLIEST, Series
from watchkeep.feeds.records import SamplesRecord

Point = tuple[int, float]

LARGEST_VALUE = 1e150
"""Far below the largest float, so that no statistic overflows."""

_BLOCK_POINTS = 4096
_FIRST_BLOCKS = 16
_POINT = struct.Struct("<qd")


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
        packed = b"".join([_POINT.pack(*point) for point in block])
        monitor.append(SamplesRecord(metric=metric, points=packed, times=[block[0][0], block[-1][0]]), about=[entity])
    return len(fresh)


def read_samples(view: View, entities: Collection[int], metric: str, *, since: int = EARLIEST) -> list[Point]:
    """The points from `since` up to the view's time, in order. Pass a linked set to read it as one series."""
    values: dict[int, float] = {}
    for block in sample_blocks(view, entities, metric, since=since):
        values.update(_POINT.iter_unpack(block.points))
    return sorted([point for point in values.items() if since <= point[0] <= view.at])


def stream_samples(view: View, entities: Collection[int], metric: str, *, since: int = EARLIEST) -> Iterator[Point]:
    """Like `read_samples`, but a reader that stops near the start of a long series does not pay for the rest."""
    first, count = since, _FIRST_BLOCKS
    while since <= view.at:
        starts = queries.block_starts(view.db, entities, metric, since, count)
        until = min(starts[-1], view.at) if len(starts) == count else view.at
        # From the very start, reading the earlier points again is cheaper than passing over all the later ones.
        points = read_samples(view.shifted(at=until), entities, metric, since=first if first == EARLIEST else since)
        yield from (point for point in points if point[0] >= since)
        since, count = until + 1, count * 8


def sample_blocks(view: View, entities: Collection[int], metric: str, *, since: int = EARLIEST) -> list[SamplesRecord]:
    """The records that hold those points, in log order."""
    edits = queries.edits_between(view.db, entities, metric, since, view.at)
    blocks = {block for _, block in edits}
    if judged := {block for position, block in edits if position != block}:
        blocks -= {block for block, standing in view.standings(judged).items() if not standing.live}
    return list(view.load(SamplesRecord, sorted(blocks)).values())


def list_series(view: View, entities: Collection[int] | None = None) -> list[Series]:
    """The series of these entities, or of all that the reader sees. One may have no points yet at the view's times."""
    found = queries.series_of(view.db, entities)
    if not view.restricted:
        return found
    view.names.fetch(series.entity for series in found)
    return [series for series in found if view.sees([series.entity])]


def earliest_edit(view: View, entities: Collection[int], metric: str, *, after: int) -> int | None:
    """The earliest time that the records past a position added to a series, corrected or withdrew."""
    return min(queries.edits_after(view.db, entities, metric, after, view.position).values(), default=None)
