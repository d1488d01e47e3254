"""Writing notes and decisions, and reading a note by its id. Lists and searches are in `recall`."""

from collections.abc import Iterator, Sequence, Sized
from typing import Annotated

from pydantic import BeforeValidator

from watchkeep.core import limits
from watchkeep.core.errors import Conflict, Forbidden, WatchkeepError
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Fraction, JsonValue, ModelOrDict, Name, Names, Text, When, listed
from watchkeep.core.operations import Calls, CallStyle, read, write
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.time import micros_or, optional_micros
from watchkeep.core.unseen_verdicts import last_verdict, require_current
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import mention, mention_all
from watchkeep.graph.facts import state_fact
from watchkeep.notes.reading import Appraised, Decision, Note, appraise, present_decisions, present_note, present_notes
from watchkeep.notes.records import NoteRecord
from watchkeep.notes.writing import (
    DraftNote,
    draft_note,
    edit_note,
    likely_note,
    near_copies,
    record_decision,
    write_draft,
    write_drafts,
)


class StoredNote(Note, Answer):
    pass


@write(
    command='remember "Vacuum locks orders for ten minutes" --about db:orders\n'
    'remember "Deploys are frozen" --key freeze --valid-to 2027-01-08',
    creates_store=True,
    likely=likely_note,
)
def remember(
    tx: Writer,
    text: Text,
    *,
    about: Names = (),
    domain: Name | None = None,
    occurred_at: When | None = None,
    valid_to: When | None = None,
    key: Name | None = None,
    thread: Name | None = None,
    speaker: Name | None = None,
    tags: Names = (),
    evidence: Names = (),
) -> Note:
    """Write a note. The same note again adds a sighting to the first, and returns that.

    Near copies are listed in the result as `similar`, and are never merged.

    Args:
        text: What to remember.
        about: An entity, by id or name.
        domain: Who may see it, besides what its entities demand.
        occurred_at: When it happened, if not now.
        valid_to: When it stops holding.
        key: A later note with this key and these entities replaces it.
        thread: The conversation or document that it belongs to.
        speaker: Who said it.
        evidence: The id of a record that it rests on. If that is disputed, the note is marked.
    """
    # Within a batch, only the first write pays for the search for near copies.
    single = tx.is_first
    draft = _draft(tx, text, about, domain, occurred_at, valid_to, key, thread, speaker, tags, evidence)
    record, repeated, replaced = write_draft(tx, draft)
    similar = near_copies(tx, record) if single and not repeated else []
    return present_note(
        tx,
        appraise(tx, [record])[0] if repeated or (single and (occurred_at or evidence)) else Appraised(record),
        replaces=replaced,
        similar=similar,
    )


class NewNote(Model):
    """The arguments of one `remember`."""

    text: Text
    about: Names = ()
    domain: Name | None = None
    occurred_at: When | None = None
    valid_to: When | None = None
    key: Name | None = None
    thread: Name | None = None
    speaker: Name | None = None
    tags: Names = ()
    evidence: Names = ()


class Remembered(Written):
    ids: list[str]
    """One for each note given, in order. A repeat has the id of the note that it repeats."""
    repeats: int


def _not_too_many(notes: object) -> object:
    if isinstance(notes, Sized) and len(notes) > limits.NOTES_PER_CALL:
        raise ValueError(f"a call takes at most {limits.NOTES_PER_CALL:,} notes; this one has {len(notes):,}")
    return notes


@write()
def remember_many(
    tx: Writer, notes: Annotated[Sequence[ModelOrDict[NewNote]], BeforeValidator(_not_too_many)]
) -> Remembered:
    """Write up to 10,000 notes, together or not at all. Use it for a bulk load, locally or through a server.

    Repeats and keys work as if each were given to `remember` in turn. Near copies are not looked for.
    """
    ids, repeats = [], 0
    for written in write_drafts(tx, _drafts(tx, notes)):
        ids.append(written.record.id)
        repeats += written.repeated
    return Remembered(ids=ids, repeats=repeats)


def _drafts(tx: Writer, notes: Sequence[ModelOrDict[NewNote]]) -> Iterator[DraftNote]:
    for place, note in enumerate(notes):
        try:
            yield _draft(tx, **vars(note))
        except WatchkeepError as error:
            raise type(error)(f"notes.{place}: {error}") from None


def _draft(
    tx: Writer,
    text: str,
    about: Names,
    domain: str | None,
    occurred_at: When | None,
    valid_to: When | None,
    key: str | None,
    thread: str | None,
    speaker: str | None,
    tags: Names,
    evidence: Names,
) -> DraftNote:
    return draft_note(
        tx,
        text,
        about=mention_all(tx, about) if about else (),
        domain=domain,
        occurred_at=optional_micros(occurred_at),
        valid_to=optional_micros(valid_to),
        key=key,
        thread=thread,
        speaker=speaker,
        tags=listed(tags),
        derived_from=[tx.record(cited).position for cited in listed(evidence)],
    )


@write(command='edit r7k2m9qx "The pool limit is 80"')
def edit(tx: Writer, note_id: Name, text: Text, *, seen: int | None = None) -> Note:
    """Replace a note's text. The result is a new note; `known_at` still shows the old one.

    An agent can edit only its own observations. The same text again changes nothing.

    Args:
        seen: The log position at which you read the note. A verdict since then is a Conflict.
    """
    old = tx.get(NoteRecord, note_id)
    if not tx.confirmed and tx.names.text(old.author) != tx.reader.name:
        raise Forbidden(f"{tx.reader.name} did not write {old.id} and cannot edit it; dispute it instead")
    standing = tx.standing(old)
    if not standing.live:
        advice = f"edit {record_id(standing.successor)}" if standing.successor else "write a new note"
        raise Conflict(f"{last_verdict(tx, old)}; {advice}")
    if seen is not None:
        require_current(tx, old, seen)
    # A new version would shed a dispute, though nothing has been corrected.
    if text == old.text:
        return present_notes(tx, [old])[0]
    return present_note(tx, appraise(tx, [edit_note(tx, old, text)])[0], replaces=[old])


@read(command="note r7k2m9qx")
def note(view: View, note_id: Name) -> StoredNote:
    """One note by its id, even if it has been replaced, retracted or erased."""
    return StoredNote.model_construct(**dict(present_notes(view, [view.get(NoteRecord, note_id)])[0]))


class NewFact(Model):
    """A fact that a decision makes. It starts when the decision was taken, unless it says otherwise."""

    subject: Name
    predicate: Name
    object: Name | None = None
    value: JsonValue = None
    valid_from: When | None = None
    valid_to: When | None = None
    confidence: Fraction | None = None


@write()
def decide(
    tx: Writer,
    text: Text,
    *,
    about: Names = (),
    why: Text | None = None,
    decided_by: Name | None = None,
    approved_by: Name | None = None,
    exception_to: Text | None = None,
    facts: Sequence[ModelOrDict[NewFact]] = (),
    evidence: Names = (),
    bundle: Name | None = None,
    domain: Name | None = None,
    occurred_at: When | None = None,
) -> Decision:
    """Record a decision and the facts that it makes, together or not at all.

    It is about `about` and the subjects of its facts. `evidence` is ids of the records that it rests on, and `bundle`
    the one that its maker was given. A person is a name or an entity's id.
    """
    stated = [NewFact.model_validate(fact) for fact in facts]
    entities = mention_all(tx, [*listed(about), *(fact.subject for fact in stated)])
    at = micros_or(occurred_at, tx.at)
    decision = record_decision(
        tx,
        text,
        about=entities,
        why=why,
        decided_by=decided_by,
        approved_by=approved_by,
        exception_to=exception_to,
        occurred_at=at,
        evidence=[tx.record(supporting).position for supporting in listed(evidence)],
        bundle=tx.record(bundle, "bundle").position if bundle else None,
        domains=tx.domains_for(entities, domain),
    )
    for fact in stated:
        state_fact(
            tx,
            mention(tx, fact.subject),
            fact.predicate,
            None if fact.object is None else mention(tx, fact.object),
            value=fact.value,
            valid_from=micros_or(fact.valid_from, at),
            valid_to=optional_micros(fact.valid_to),
            confidence=fact.confidence,
            evidence=[decision.position],
            domains=decision.domains if domain else (),
        )
    return present_decisions(tx, [decision])[0]


class NoteCalls(Calls[CallStyle]):
    remember = remember
    remember_many = remember_many
    edit = edit
    note = note
    decide = decide
