"""`history` and `why`: how a record changed, and how it is tied to others."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from watchkeep.core.errors import NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Name
from watchkeep.core.operations import listing, read
from watchkeep.core.principals import Source
from watchkeep.core.records import PLACE, DropCause, Record, Status, encode_json
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import plural
from watchkeep.core.time import moment, show_time
from watchkeep.core.view import View
from watchkeep.upkeep import provenance
from watchkeep.upkeep.provenance import find_target, is_entity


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
    records = (
        provenance.entity_history(view, found.position) if is_entity(found) else provenance.record_history(view, found)
    )
    return (_entry(view, record) for record in records)


@read()
def why(view: View, record: Name) -> Why:
    """What a record came from, and what came from it."""
    view.record(record)
    found = _open_target(view, record)

    def related(forward: bool) -> list[RelatedRecord]:
        return [
            RelatedRecord(**dict(_entry(view, step.record)), hops=step.hops, through=record_id(step.through))
            for step in provenance.trace(view, found, forward=forward)
        ]

    return Why(record=_entry(view, found), sources=related(False), derived=related(True))


def _open_target(view: View, target: str) -> Record:
    if not provenance.open_to(view, found := find_target(view, target)):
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
