"""`history` and `why`: how a record changed, and how it is tied to others."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from watchkeep.core import limits, log
from watchkeep.core.backends.database import Connection
from watchkeep.core.errors import NotFound
from watchkeep.core.ids import position_of, record_id
from watchkeep.core.inputs import Name
from watchkeep.core.lookups import drops_of
from watchkeep.core.operations import listing, read
from watchkeep.core.principals import Source
from watchkeep.core.records import ABOUT, NEEDS, PLACE, DropCause, Record, Status, encode_json
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import plural
from watchkeep.core.time import moment, show_time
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


@listing()
def history(view: View, target: Name) -> Iterator[HistoryEntry]:
    """Every version of a record, or every record about an entity, with the verdicts, ends and drops, in log order."""
    found = _open_target(view, target)
    records = entity_history(view, found.position) if is_entity(found) else record_history(view, found)
    return (_entry(view, record) for record in records)


@read()
def why(view: View, record: Name) -> Why:
    """What a record came from, and what came from it."""
    view.record(record)
    found = _open_target(view, record)

    def related(forward: bool) -> list[RelatedRecord]:
        return [
            RelatedRecord(**dict(_entry(view, step.record)), hops=step.hops, through=record_id(step.through))
            for step in trace(view, found, forward=forward)
        ]

    return Why(record=_entry(view, found), sources=related(False), derived=related(True))


def _open_target(view: View, target: str) -> Record:
    if not open_to(view, found := find_target(view, target)):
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
        text=_summary(view, record),
        about=[view.names.text(entity) for entity in record.about],
        origin=view.names.text(record.origin) if record.origin else None,
        file=place.get("file"),
        line=place.get("line"),
    )


def _summary(view: View, record: Record) -> str:
    """What happened, in words from the record's core, and then its text."""
    return ": ".join(filter(None, [_act(view, record), record.shown()]))


def _act(view: View, record: Record) -> str:
    data = record.data
    match record.kind:
        case "fact":
            said = view.names.text(data["object"]) if "object" in data else record.shown("value")
            until = f" to {show_time(data['valid_to'])}" if "valid_to" in data else ""
            subject, start = view.names.text(record.about[0]), show_time(data["valid_from"])
            return f"{subject} {data['predicate']} {said}, from {start}{until}"
        case "end":
            return f"ended {record_id(data['fact'])} at {show_time(data['valid_to'])}"
        case "annotation":
            successor = f" by {record_id(data['successor'])}" if "successor" in data else ""
            return f"{data['verdict']} {record_id(data['target'])}{successor}"
        case "entity":
            return _patch(view, record)
        case "link":
            return " is ".join(map(view.names.text, record.about))
        case "drop":
            return f"{data['cause']} parts of {plural(len(data['parts']), 'record')}"
        case "hold":
            return "placed a legal hold" if data["held"] else "released a legal hold"
        case "finding":
            parts = [part for part in ("fault", "description", "fix", "discriminator") if part in record.parts]
            cause = [f"cause: {view.names.text(entity)}" for entity in record.about]
            return "; ".join(cause + [f"{part}: {record.part(part)}" for part in parts])
        case "closing":
            return f"closed {record_id(data['episode'])} as {data['outcome']}"
        case "join":
            return f"joined {record_id(data['member'])} to {record_id(data['episode'])}"
        case "bundle":
            return f"given to {view.names.text(data['agent'])}, for: {record.shown('task')}"
        case "delivery":
            return f"{data['operation']} answered to {view.names.text(data['agent'])} by {data['way']}"
        case "profile":
            return "imported its attributes"
        case "setting":
            return f"changed the {data['section']} settings"
    return str(data.get("result", ""))


def _patch(view: View, record: Record) -> str:
    fields = {**record.json("names", {}), **record.data}
    if "domain" in fields:
        domain = fields["domain"]
        fields["domain"] = (view.names.text(domain) if view.holds(domain) else "[hidden]") if domain else "[shared]"
    if "retired_at" in fields:
        fields["retired_at"] = None if fields["retired_at"] is False else show_time(fields["retired_at"])
    changes = ", ".join(f"{name}={encode_json(value)}" for name, value in fields.items())
    return f"[{record.dropped['names']}]" if "names" in record.dropped else f"set {changes}" if changes else "defined"
