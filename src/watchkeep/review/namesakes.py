"""Messages that name one of several people with the same name. They are tied to none until a person chooses."""

from collections.abc import Callable
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.records import PLACE, Record
from watchkeep.core.registry import Registry
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import describe, resolve
from watchkeep.graph.queries import entities_called
from watchkeep.graph.records import FactRecord
from watchkeep.importers.conversations.directory import Directory
from watchkeep.importers.conversations.filing import Filing, of_every_domain
from watchkeep.notes.records import UNCLEAR, NoteRecord, details_of

_READERS = Registry[Callable[[Writer, NoteRecord, int | None, str], list[FactRecord]]]("MESSAGE_READERS")


def unclear_names(record: Record) -> list[str]:
    return [tag.removeprefix(UNCLEAR) for tag in details_of(record).get("tags", ()) if tag.startswith(UNCLEAR)]


def choices(view: View, note: Record) -> dict[str, list[int]]:
    """For each of its unclear names, the visible entities that it could mean."""
    found = {name: sorted(describe(view, entities_called(view.db, [name]))) for name in unclear_names(note)}
    return {name: entities for name, entities in found.items() if entities}


def assign(tx: Writer, note: NoteRecord, entity: str) -> dict[str, str]:
    """Replace a note by one that is also about the namesake who was meant."""
    meant, open_names = resolve(tx, entity), choices(tx, note)
    if not (name := next((name for name, entities in open_names.items() if meant in entities), None)):
        ids = ", ".join(tx.names.text(one) for entities in open_names.values() for one in entities)
        raise InvalidInput(f"{note.id} could mean {ids}, not {entity}" if ids else f"{note.id} has no unclear name")
    if note.message is not None:
        whole = of_every_domain(tx)
        # The choice holds for the whole thread, and may tell which account that is with.
        if notes := Filing(whole, Directory(whole)).settle(note, name, meant):
            proposed = [fact for one in notes for fact in _READERS["candidates"](whole, one, one.said_by, "")]
            changes = [
                (note, "replaced"),
                *((one, "assigned") for one in notes),
                *((one, "proposed") for one in proposed),
            ]
            return {record.id: change for record, change in changes if tx.sees_record(record)}
    details = note.details | {"tags": [tag for tag in note.details["tags"] if tag != UNCLEAR + name]}
    fields: dict[str, Any] = {name: getattr(note, name) for name, one in note.fields.items() if not one.decode}
    if note.origin and details.get("speaker") == name:
        fields["said_by"] = meant
    fields |= {"revises": note.position, "details": details}
    # Saying who was meant does not vouch for what was said.
    writer = tx.stamping(source=note.source, confirmed=tx.standing(note).trusted(note.confirmed))
    writer.origin, writer.place = tx.names.text(note.origin) if note.origin else None, note.json(PLACE)
    tied = writer.append(
        NoteRecord(**fields),
        parts={"text": note.parts["text"]},
        about=[*note.about, meant],
        needs=note.needs,
        domains=note.domains,
        derived_from=note.derived_from,
        quotes={part: [*note.quotes.get(part, ()), note.position] for part in ("text", "details")},
    )
    tx.annotate(note, "replaced", successor=tied.position)
    candidates = _READERS["candidates"](writer, tied, fields.get("said_by"), "")
    return {note.id: "replaced", tied.id: "assigned"} | {fact.id: "proposed" for fact in candidates}
