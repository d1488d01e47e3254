"""Notes and decisions as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, Fields, fields_of, render, row
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import show_time
from watchkeep.notes.api import StoredNote
from watchkeep.notes.reading import Decision, Note

_SHOWN_CHARACTERS = 400


def excerpt(text: str) -> str:
    """On one line, so that a text cannot pass for another result."""
    return clip(inline(text), _SHOWN_CHARACTERS)


@render.register
def written_note(note: Note) -> Iterator[Block]:
    if note.queued:
        yield "Queued. It will be sent when the server can be reached."
    elif note.sightings > 1:
        yield f"Already known as {note.id}, and now seen {plural(note.sightings, 'time')}."
    else:
        yield f"Remembered as {note.id}."
    if note.replaces:
        yield f"It replaces {', '.join(note.replaces)}."
    for other in note.similar:
        yield f"It is much like {other.id}: {excerpt(other.text)}"
    if note.similar:
        yield "If one of them is now wrong, `watchkeep annotate ID retracted` takes it out of answers."


@render.register
def stored_note(note: StoredNote) -> Iterator[Block]:
    yield fields_of(note)


@row(Note, empty='No such notes. Try fewer filters, or write one with `watchkeep remember "TEXT"`.')
def note_row(note: Note) -> Fields:
    return {
        "id": note.id,
        "occurred": note.occurred_at,
        "status": [note.status, "stale"] if note.stale else note.status,
        "author": note.author,
        "about": note.about,
        "ends": note.valid_to,
        "text": excerpt(note.text),
    }


@render.register
def decision_in_full(decision: Decision) -> Iterator[Block]:
    status = "" if decision.status == "confirmed" else f"  ({decision.status})"
    yield f"{decision.id}  {show_time(decision.occurred_at)}  {inline(decision.text)}{status}"
    shown = ("about", "decided_by", "approved_by", "why", "exception_to", "evidence", "bundle")
    yield {f"  {name.replace('_', ' ')}": getattr(decision, name) for name in shown} | {"  made": _made(decision)}


@row(Decision, empty="No such decision. Try fewer filters, or record one with `watchkeep decide`.")
def decision_row(decision: Decision) -> Fields:
    return {
        "id": decision.id,
        "when": decision.occurred_at,
        "decision": excerpt(decision.text),
        "about": decision.about,
        "status": None if decision.status == "confirmed" else decision.status,
        "by": decision.decided_by,
        "approved by": decision.approved_by,
        "why": decision.why and excerpt(decision.why),
        "exception to": decision.exception_to,
        "evidence": decision.evidence,
        "made": _made(decision),
    }


def _made(decision: Decision) -> list[str]:
    return [
        f"{fact.subject} {fact.predicate} {fact.said()}"
        f"{f' until {show_time(fact.valid_to)}' if fact.valid_to else ''} [{fact.id}]"
        for fact in decision.facts
    ]
