"""Remembering and recalling notes."""

from collections.abc import Iterator, Sequence
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from watchkeep.core.errors import Conflict, Forbidden, InvalidInput
from watchkeep.core.ids import record_id
from watchkeep.core.inputs import Name, Names, Text, When, listed
from watchkeep.core.operations import Calls, CallStyle, listing, read, write
from watchkeep.core.principals import Source
from watchkeep.core.records import Status
from watchkeep.core.results import Answer
from watchkeep.core.store import Store
from watchkeep.core.time import optional_micros
from watchkeep.core.unseen_verdicts import last_verdict, require_current
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import mention_all, resolve_all
from watchkeep.notes.reading import Appraised, Note, appraise, newest_first, present_note, present_notes
from watchkeep.notes.writing import edit_note, near_copies, write_note
from watchkeep.recall.backlog import Backlog
from watchkeep.recall.embedders.choice import Encoder
from watchkeep.recall.filters import Filters, Kind
from watchkeep.recall.search import Recall, present_hits, search

T = TypeVar("T")
_one_or_more = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
OneOrMore = Annotated[Sequence[T] | T, _one_or_more]
MOST_HITS = 1_000


class StoredNote(Note, Answer):
    pass


class SearchMode(Answer):
    keywords_only: str | None
    """Why searches go by keywords alone. None when they also go by meaning."""


@write()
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

    A later note with the same `key` and entities replaces this one. After `valid_to` it is history. `similar` in the
    result lists near copies, which are never merged. `evidence` is the ids of records that the note rests on: if one
    is disputed, the note is marked.
    """
    single = tx.position == tx.transaction.committed_size
    record, repeated, replaced = write_note(
        tx,
        text,
        about=mention_all(tx, about),
        domain=domain,
        occurred_at=optional_micros(occurred_at),
        valid_to=optional_micros(valid_to),
        key=key,
        thread=thread,
        speaker=speaker,
        tags=listed(tags),
        derived_from=[tx.record(cited).position for cited in listed(evidence)],
    )
    similar = near_copies(tx, record) if single and not repeated else []
    return present_note(
        tx,
        appraise(tx, [record])[0] if repeated or (single and (occurred_at or evidence)) else Appraised(record),
        replaces=replaced,
        similar=similar,
    )


@write()
def edit(tx: Writer, note_id: Name, text: Text, *, seen: int | None = None) -> Note:
    """Replace a note's text. The result is a new note; `known_at` still shows the old one.

    An agent can edit only its own observations. It is a Conflict if the note was judged after the position `seen`.
    """
    old = tx.record(note_id, "note")
    if not tx.confirmed and tx.names.text(old.author) != tx.reader.name:
        raise Forbidden(f"{tx.reader.name} did not write {old.id} and cannot edit it; dispute it instead")
    standing = tx.standing(old)
    if not standing.live:
        advice = f"edit {record_id(standing.successor)}" if standing.successor else "write a new note"
        raise Conflict(f"{last_verdict(tx, old)}; {advice}")
    if seen is not None:
        require_current(tx, old, seen)
    return present_note(tx, appraise(tx, [edit_note(tx, old, text)])[0], replaces=[old])


@read()
def recall(
    view: View,
    query: Text,
    *,
    about: Names = (),
    limit: Annotated[int, Field(ge=1, le=MOST_HITS)] = 10,
    kind: OneOrMore[Kind] = (),
    source: OneOrMore[Source] = (),
    status: OneOrMore[Status] = (),
    author: Names = (),
    thread: Name | None = None,
    speaker: Name | None = None,
    tags: Names = (),
    since: When | None = None,
    until: When | None = None,
    ended: bool = False,
) -> Recall:
    """Search notes, decisions, episodes and write-backs. A query that matches nothing relevant has no hits.

    A hit has all of `tags` and any one of each other list. `since` and `until` bound when it occurred. `ended` also
    searches notes that are past their `valid_to`.
    """
    filters = _filters(view, about, kind, source, status, author, thread, speaker, None, tags, since, until, ended)
    return Recall(hits=present_hits(view, search(view, query, filters, limit)))


@read()
def note(view: View, note_id: Name) -> StoredNote:
    """One note by its id, even if it has been replaced, retracted or erased."""
    return StoredNote.model_construct(**dict(present_notes(view, [view.record(note_id, "note")])[0]))


@listing()
def notes(
    view: View,
    *,
    about: Names = (),
    source: OneOrMore[Source] = (),
    status: OneOrMore[Status] = (),
    author: Names = (),
    thread: Name | None = None,
    speaker: Name | None = None,
    key: Name | None = None,
    tags: Names = (),
    since: When | None = None,
    until: When | None = None,
    ended: bool = False,
) -> Iterator[Note]:
    """The notes that hold, newest first by occurrence. The filters are those of `recall`."""
    filters = _filters(view, about, "note", source, status, author, thread, speaker, key, tags, since, until, ended)
    for page in newest_first(view, filters):
        yield from present_notes(view, page)


@read()
def search_mode(view: View) -> SearchMode:
    """Whether searches go by meaning as well as by keywords and, if not, why. It loads the embedder."""
    backlog = view.store.attached(Backlog)
    return SearchMode(keywords_only=backlog.encoder.fault() if backlog else "the store was opened with no embedder")


def _filters(
    view: View,
    about: Names,
    kind: Names,
    source: Names,
    status: Names,
    author: Names,
    thread: str | None,
    speaker: str | None,
    key: str | None,
    tags: Names,
    since: When | None,
    until: When | None,
    ended: bool,
) -> Filters:
    start, end = optional_micros(since), optional_micros(until)
    if start is not None and end is not None and end < start:
        raise InvalidInput("until is before since")
    return Filters(
        about=resolve_all(view, about),
        kinds=listed(kind),
        sources=listed(source),
        statuses=listed(status),
        authors=listed(author),
        tags=listed(tags),
        thread=thread,
        speaker=speaker,
        key=key,
        since=start,
        until=end,
        ended=ended,
        items=view.reader.confirms,
    )


class NoteCalls(Calls[CallStyle]):
    remember = remember
    edit = edit
    recall = recall
    note = note
    notes = notes
    search_mode = search_mode


def attach_embedder(store: Store, embedder: object) -> None:
    """Give a newly opened store its embedder, which loads on first use."""
    if embedder is not None:
        store.attach(Backlog(store, Encoder(embedder)))
