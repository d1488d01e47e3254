"""A record's versions, what it came from, and what came from it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from watchkeep.core import limits, log
from watchkeep.core.backends.database import Connection
from watchkeep.core.ids import position_of
from watchkeep.core.lookups import drops_of
from watchkeep.core.records import ABOUT, NEEDS, Record
from watchkeep.core.view import View
from watchkeep.graph.entities import find, resolve

# What is said about a record, as opposed to what is made from it.
_REMARKS = ("annotation", "end", "closing", "alert_update", "finding", "attempt", "join", "sighting", "hold")
# Too many to read, and no version of anything.
_MEASUREMENTS = ("samples", "check", "job_run")
_LEDGER = frozenset({"bundle", "delivery", "custody"})
_ADMINISTRATION = frozenset({"setting", "hold"})


class Step(NamedTuple):
    record: Record
    hops: int
    through: int
    """The record one hop nearer to the start."""


def open_to(view: View, record: Record) -> bool:
    """Whether the reader's role lets it read a visible record of this kind outside the feature that owns it."""
    if record.kind in _ADMINISTRATION:
        # A setting that points to no entity may name any domain's.
        return view.reader.role == "admin" and not (view.restricted and record.kind == "setting" and not record.about)
    if record.kind == "drop":
        # A drop can span many domains, and its reason may be about any of them.
        return not view.restricted
    return view.reader.confirms or record.kind not in _LEDGER


def versions(view: View, positions: Iterable[int]) -> set[int]:
    """These records, with all that replaced them and all that they replaced. Some may be hidden."""
    found = set(positions)
    fresh = list(found)
    while fresh:
        sql = "SELECT target, successor FROM annotations WHERE {} IN ? AND successor > 0 AND position + 0 <= ?"
        pairs = [
            pair for end in ("target", "successor") for pair in view.db.query(sql.format(end), fresh, view.position)
        ]
        fresh = list({position for pair in pairs for position in pair} - found)
        found.update(fresh)
    return found


def descendants(db: Connection, positions: Iterable[int]) -> set[int]:
    """All that derives from or quotes these records, at any remove, whoever may see it."""
    found: set[int] = set()
    fresh = list(positions)
    while fresh := list({child for _, child in _children(db, fresh)} - found):
        found.update(fresh)
    return found


def record_history(view: View, record: Record) -> Iterator[Record]:
    return _with_remarks(view, list(view.records(versions(view, [record.position]))))


def entity_history(view: View, entity: int) -> Iterator[Record]:
    same = list(view.linked([entity]))
    sql = "SELECT position FROM refs WHERE target IN ? AND via = ? AND kind NOT IN ?"
    about = view.db.column(sql, same, ABOUT, list(_MEASUREMENTS))
    return _with_remarks(view, [record.position for record in view.stream(about)], view.derived_from(same, ["hold"]))


def trace(view: View, start: Record, *, forward: bool) -> list[Step]:
    """What came from a record, or what it came from, nearest first. The walk passes through no hidden record."""
    steps = {start.position: Step(start, 0, 0)}
    level = [start]
    while level:
        edges = _children(view.db, [record.position for record in level]) if forward else list(_parents(level))
        through = {far: near for near, far in sorted(edges, reverse=True) if far not in steps}
        level = []
        for record in view.stream(sorted(through)):
            if record.kind in ("name", "call") or not open_to(view, record):
                continue
            if len(steps) > limits.WALK_ENTITIES:
                view.degrade(f"the walk was cut at {limits.WALK_ENTITIES} records")
                return list(steps.values())[1:]
            near = through[record.position]
            steps[record.position] = Step(record, steps[near].hops + 1, near)
            level.append(record)
    return list(steps.values())[1:]


def _with_remarks(view: View, positions: list[int], more: Iterable[int] = ()) -> Iterator[Record]:
    remarks = view.derived_from(positions, _REMARKS)
    found = {*positions, *more, *remarks, *view.derived_from(remarks, _REMARKS)}
    # A drop can span many domains, so only those who see them all are shown it. Others see "[erased]".
    if view.reader.confirms and not view.restricted:
        found.update(drops_of(view.db, found))
    return (record for record in view.stream(sorted(found)) if open_to(view, record))


def _children(db: Connection, positions: list[int]) -> list[tuple[int, int]]:
    sql = "SELECT target, position FROM refs WHERE target IN ? AND via NOT IN ?"
    return [(parent, child) for parent, child in db.query(sql, positions, [ABOUT, NEEDS])]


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
    return record.kind == "name" and record.data["space"] == "entity"
