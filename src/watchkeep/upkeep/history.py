"""`history` and `why`: how a record changed, and how it is tied to others."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from watchkeep.core import limits, log, lookups
from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import NotFound
from watchkeep.core.ids import position_of, record_id
from watchkeep.core.inputs import Name
from watchkeep.core.kinds import NameRecord
from watchkeep.core.operations import listing, read
from watchkeep.core.principals import Source
from watchkeep.core.records import ABOUT, NEEDS, PLACE, DropCause, Record, Status, kinds_where
from watchkeep.core.results import Answer, Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.graph.entities import find, resolve
from watchkeep.upkeep.records import HoldRecord


class HistoryEntry(Model):
    """A record of any kind, in brief."""

    id: str
    kind: str
    position: int
    recorded_at: datetime
    author: str | None
    source: Source
    status: Status | Literal["retracted", "replaced"] | DropCause
    text: str
    about: list[str]
    origin: str | None
    file: str | None
    line: int | None


class RelatedRecord(HistoryEntry):
    hops: int
    through: str
    """The record one hop nearer to the one asked about."""


class Why(Answer):
    record: HistoryEntry
    sources: list[RelatedRecord]
    """What it came from, nearest first."""
    derived: list[RelatedRecord]
    """What came from it, nearest first."""


@listing(command="history r7k2m9qx\nhistory service:checkout")
def history(view: View, target: Name) -> Iterator[HistoryEntry]:
    """Every version of a record, or every record about an entity, with the verdicts, ends and drops, in log order.

    Args:
        target: A record's id, or an entity's id or name.
    """
    found = _open_target(view, target)
    records = _entity_history(view, found.position) if is_entity(found) else _record_history(view, found)
    return (_entry(view, record) for record in records)


@read(command="why r7k2m9qx")
def why(view: View, record: Name) -> Why:
    """What a record came from, and what came from it."""
    view.record(record)
    found = _open_target(view, record)

    def related(forward: bool) -> list[RelatedRecord]:
        return [
            RelatedRecord(**dict(_entry(view, step.record)), hops=step.hops, through=record_id(step.through))
            for step in _trace(view, found, forward=forward)
        ]

    return Why(record=_entry(view, found), sources=related(False), derived=related(True))


def _open_target(view: View, target: str) -> Record:
    if not view.open_to(found := find_target(view, target)):
        raise NotFound(f"there is no record {target!r}")
    return found


def _entry(view: View, record: Record) -> HistoryEntry:
    standing, place = view.standing(record), record.json(PLACE, {})
    gone = None if record.parts else next(iter(record.dropped.values()), None)
    judged = standing.verdict if standing.verdict in ("retracted", "replaced") else standing.status(record.confirmed)
    return HistoryEntry(
        id=record.id,
        kind=record.kind,
        position=record.position,
        recorded_at=moment(record.recorded_at),
        author=view.names.text(record.author) if record.author else None,
        source=record.source,
        status=gone or judged,
        text=": ".join(filter(None, [record.describe(view), record.shown()])),
        about=[view.names.text(entity) for entity in record.about],
        origin=view.names.text(record.origin) if record.origin else None,
        file=place.get("file"),
        line=place.get("line"),
    )


class _Step(NamedTuple):
    record: Record
    hops: int
    through: int
    """The record one hop nearer to the start."""


def versions(view: View, positions: Iterable[int]) -> set[int]:
    """These records, with all that replaced them and all that they replaced. Some may be hidden."""
    found = set(positions)
    fresh = list(found)
    while fresh:
        verdicts = lookups.verdicts(view.db, targets=fresh, through=view.position)
        verdicts += lookups.verdicts(view.db, successors=fresh, through=view.position)
        fresh = list({end for one in verdicts if one.successor for end in (one.target, one.successor)} - found)
        found.update(fresh)
    return found


def descendants(db: Connection, positions: Iterable[int]) -> set[int]:
    """All that derives from or quotes these records, at any remove, whoever may see it."""
    found: set[int] = set()
    fresh = list(positions)
    while fresh := list({child for _, child in _children(db, fresh)} - found):
        found.update(fresh)
    return found


def _record_history(view: View, record: Record) -> Iterator[Record]:
    return _with_remarks(view, list(view.records(versions(view, [record.position]))))


def _entity_history(view: View, entity: int) -> Iterator[Record]:
    same = list(view.linked([entity]))
    about = view.about(same, kinds_where(lambda policy: not policy.measurement))
    holds = view.derived_from(same, [HoldRecord.kind])
    return _with_remarks(view, [record.position for record in view.stream(about)], holds)


def _trace(view: View, start: Record, *, forward: bool) -> list[_Step]:
    """What came from a record, or what it came from, nearest first. The walk passes through no hidden record."""
    steps = {start.position: _Step(start, 0, 0)}
    level = [start]
    while level:
        edges = _children(view.db, [record.position for record in level]) if forward else list(_parents(level))
        through = {far: near for near, far in sorted(edges, reverse=True) if far not in steps}
        level = []
        for record in view.stream(sorted(through)):
            if record.policy.readers == "store" or not view.open_to(record):
                continue
            if len(steps) > limits.WALK_ENTITIES:
                view.degrade(f"the walk was cut at {limits.WALK_ENTITIES} records")
                return list(steps.values())[1:]
            near = through[record.position]
            steps[record.position] = _Step(record, steps[near].hops + 1, near)
            level.append(record)
    return list(steps.values())[1:]


def _with_remarks(view: View, positions: list[int], more: Iterable[int] = ()) -> Iterator[Record]:
    kinds = kinds_where(lambda policy: policy.remark)
    remarks = view.derived_from(positions, kinds)
    found = {*positions, *more, *remarks, *view.derived_from(remarks, kinds)}
    # A drop can span many domains, so only those who see them all are shown it. Others see "[erased]".
    if view.reader.confirms and not view.restricted:
        found.update(lookups.drops_of(view.db, found))
    return (record for record in view.stream(sorted(found)) if view.open_to(record))


def _children(db: Connection, positions: list[int]) -> list[tuple[int, int]]:
    return [(parent, child) for parent, child, _ in lookups.references(db, positions, not_via=[ABOUT, NEEDS])]


def _parents(records: Iterable[Record]) -> Iterator[tuple[int, int]]:
    for record in records:
        for parent in set(record.derived_from).union(*record.quotes.values()):
            yield record.position, parent


def find_target(view: View, target: str) -> Record:
    """The record with this id, or the record that gave this entity its number."""
    position = position_of(target)
    if position is not None and (position <= view.position or not find(view, target)):
        return view.record(target)
    number = resolve(view, target)
    return log.load(view.db, [number])[number]


def is_entity(record: Record) -> bool:
    return isinstance(record, NameRecord) and record.space == "entity"
