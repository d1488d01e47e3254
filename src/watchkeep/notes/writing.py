"""Writing notes and decisions. A repeated note adds a sighting, a key replaces, and a near copy is pointed out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypedDict, Unpack

from pydantic_core import to_json

from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.masking import mask
from watchkeep.core.records import Record
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import ENTITY_ID, mention
from watchkeep.notes import queries
from watchkeep.notes.reading import holds
from watchkeep.notes.records import DecisionRecord, NoteRecord, SightingRecord

_DRAFTS_AT_ONCE = 256
_LATEST_COMPARED = 20
_NEAR_COPY_PERCENT = 80
_COMPARED_CHARACTERS = 2_000


class WrittenNote(NamedTuple):
    record: NoteRecord
    """The new note or, for a repeat, the one that was there."""
    repeated: bool
    replaced: list[NoteRecord]


class DraftNote(NamedTuple):
    """A note that has been checked and masked, and not yet looked for in the store."""

    record: NoteRecord
    text: str
    details: dict[str, Any]
    about: Sequence[int]
    needs: Sequence[int]
    domains: Sequence[int]
    derived_from: Iterable[int]
    quotes: Sequence[int]
    hashes: list[int]
    """Those of the notes that it would repeat."""


def draft_note(
    tx: Writer,
    text: str,
    *,
    about: Sequence[int] = (),
    domain: str | None = None,
    domains: Iterable[int] = (),
    occurred_at: int | None = None,
    valid_to: int | None = None,
    key: str | None = None,
    thread: str | None = None,
    speaker: str | None = None,
    tags: Iterable[str] = (),
    needs: Iterable[int] = (),
    derived_from: Iterable[int] = (),
    quotes: Iterable[int] = (),
    outcome: str | None = None,
) -> DraftNote:
    """`domains`, by number, overrides `domain`. The text is erased with the records that it `quotes`.

    `outcome` is that of the work that it was learnt in; any but "succeeded" marks it stale.
    """
    at = tx.now if occurred_at is None else occurred_at
    if valid_to is not None and valid_to <= at:
        raise InvalidInput(f"valid_to ({show_time(valid_to)}) must be after the note's own time ({show_time(at)})")
    text, details = tx.mask(text), {}
    if key or thread or speaker or tags:
        given = {"key": key, "thread": thread, "speaker": speaker, "tags": sorted(set(tags))}
        details = tx.mask({name: value for name, value in given.items() if value})
    record = NoteRecord(
        occurred_at=at,
        dated=occurred_at is not None or None,
        valid_to=valid_to,
        outcome=outcome,
        details=details or None,
    )
    asked, needs = tuple(domains), tuple(needs)
    own = asked or tx.domains_for(about, domain)
    # It may repeat a shared note too, unless the writer asked for a domain.
    homes = [own] if asked or domain or not own else [own, ()]
    hashes = [queries.content_hash(record, text, details, [*about, *needs], home) for home in homes]
    return DraftNote(record, text, details, about, needs, own, derived_from, tuple(quotes), hashes)


class _Fields(TypedDict, total=False):
    """The arguments of `draft_note`."""

    about: Sequence[int]
    domain: str | None
    domains: Iterable[int]
    occurred_at: int | None
    valid_to: int | None
    key: str | None
    thread: str | None
    speaker: str | None
    tags: Iterable[str]
    needs: Iterable[int]
    derived_from: Iterable[int]
    quotes: Iterable[int]
    outcome: str | None


def write_note(tx: Writer, text: str, **fields: Unpack[_Fields]) -> WrittenNote:
    return write_draft(tx, draft_note(tx, text, **fields))


def write_draft(tx: Writer, draft: DraftNote, *, may_repeat: bool = True) -> WrittenNote:
    if same := _live(tx, queries.unreplaced(tx.db, draft.hashes)) if may_repeat else []:
        record = same[-1]
        _add_sighting(tx, record, draft.derived_from)
    else:
        quoting = ["text", "details"] if draft.details else ["text"]
        record = tx.append(
            draft.record,
            parts={"text": draft.text.encode()},  # as bytes, which are not masked a second time
            about=draft.about,
            needs=draft.needs,
            domains=draft.domains,
            derived_from=draft.derived_from,
            quotes=dict.fromkeys(quoting, draft.quotes) if draft.quotes else None,
        )
    key = draft.details.get("key")
    return WrittenNote(record, bool(same), _replace_keyed(tx, record, key, draft.domains) if key else [])


def write_drafts(tx: Writer, drafts: Iterable[DraftNote]) -> Iterator[WrittenNote]:
    """The same as writing each in turn, but one query for a page of them tells which may be repeats."""
    remaining = iter(drafts)
    while page := list(islice(remaining, _DRAFTS_AT_ONCE)):
        seen = queries.known_hashes(tx.db, [value for draft in page for value in draft.hashes])
        for draft in page:
            yield write_draft(tx, draft, may_repeat=not seen.isdisjoint(draft.hashes))
            seen.update(draft.hashes)


def likely_note(arguments: Mapping[str, Any]) -> Record | None:
    """The words that `remember` will store, unless they hold a credential."""
    text, speaker = arguments["text"], arguments["speaker"]
    if mask(text)[1] or (speaker and mask(speaker)[1]):
        return None
    details = {"details": to_json({"speaker": speaker})} if speaker else {}
    return Record.of_kind(NoteRecord.kind, parts={"text": text.encode(), **details})


def _add_sighting(tx: Writer, note: NoteRecord, derived_from: Iterable[int]) -> None:
    """It also derives from what its writer was working from, so that review can tell an echo from a second witness."""
    entities = note.about + note.needs
    tx.append(
        SightingRecord(target=note.position),
        needs=entities,
        domains=note.domains or tx.domains_for(entities),
        derived_from=[note.position, *derived_from],
    )
    if tx.confirmed and not note.confirmed and tx.standing(note).verdict is None:
        tx.annotate(note, "confirmed")


def edit_note(tx: Writer, note: NoteRecord, text: str) -> NoteRecord:
    """A note with new text and all else the same, which replaces a live one."""
    if "text" in note.dropped:
        raise Conflict(f"{note.id} has been {note.dropped['text']}; write a new note")
    if note.is_item:
        raise InvalidInput(f"{note.id} is a value of the key-value store; change it with items.put")
    # Much of the old text may remain, so the new one is erased with whatever the old one was copied from.
    revised = tx.append(
        NoteRecord(
            text=text,
            occurred_at=note.occurred_at,
            dated=note.dated,
            valid_to=note.valid_to,
            outcome=None if tx.confirmed else note.outcome,
            revises=note.position,
        ),
        parts={"details": note.parts.get("details")},
        about=note.about,
        needs=note.needs,
        domains=note.domains,
        derived_from=[note.position],
        quotes={name: targets for name, targets in note.quotes.items() if name in note.parts},
    )
    tx.annotate(note, "replaced", successor=revised.position)
    return revised


def near_copies(view: View, note: NoteRecord) -> list[NoteRecord]:
    """The near copies of a note among the latest on the same entities, most alike first."""
    from rapidfuzz import fuzz, process, utils

    hashes = {queries.entities_hash(note.about + note.needs, home) for home in (note.domains, ())}
    latest = sorted(queries.latest_texts(view.db, hashes, note.position, _LATEST_COMPARED).items(), reverse=True)
    texts = {position: body.decode()[:_COMPARED_CHARACTERS] for position, body in latest}
    alike = process.extract(
        note.shown()[:_COMPARED_CHARACTERS],
        texts,
        scorer=fuzz.ratio,
        processor=utils.default_process,
        score_cutoff=_NEAR_COPY_PERCENT,
    )
    if not alike:
        return []
    records = view.load(NoteRecord, (position for _, _, position in alike))
    standings = view.standings(records)
    return [record for position, record in records.items() if holds(view, record, standings[position])]


def _replace_keyed(tx: Writer, note: NoteRecord, key: str, domains: Sequence[int]) -> list[NoteRecord]:
    """A key is one slot for each set of entities in each domain. An observation leaves a confirmed note standing."""
    replaced = [
        rival
        for rival in _under_key(tx, key, note.about, domains)
        if rival.position != note.position and (tx.confirmed or not tx.standing(rival).trusted(rival.confirmed))
    ]
    for rival in replaced:
        tx.annotate(rival, "replaced", successor=note.position)
    return replaced


def _under_key(view: View, key: str, about: Sequence[int], domains: Sequence[int]) -> list[NoteRecord]:
    """The live notes with this key on the same things, by whichever of their linked ids."""
    same = view.linked_sets(about)
    things = set(same.values())
    if len(things) == len(same):
        return _live(view, queries.unreplaced(view.db, [queries.key_hash(key, about, domains)]))
    on_each = [
        queries.unreplaced(view.db, [queries.key_member_hash(key, entity, domains) for entity in thing])
        for thing in things
    ]
    return [note for note in _live(view, set.intersection(*on_each)) if same.keys() >= set(note.about)]


def _live(view: View, among: set[int]) -> list[NoteRecord]:
    if not (positions := sorted(among)):
        return []
    standings = view.standings(positions)
    return list(view.load(NoteRecord, (position for position in positions if standings[position].live)).values())


def record_decision(
    tx: Writer,
    text: str,
    *,
    about: Sequence[int] = (),
    why: str | None = None,
    decided_by: str | None = None,
    approved_by: str | None = None,
    exception_to: str | None = None,
    occurred_at: int | None = None,
    evidence: Iterable[int] = (),
    bundle: int | None = None,
    domains: Iterable[int] = (),
    needs: Iterable[int] = (),
    quotes: Iterable[int] = (),
) -> DecisionRecord:
    """`quotes` is the records and entities that the words were copied from, and are erased with.

    A person is a plain name or an entity's id. `decided_by` defaults to the author.
    """
    people = {"decided_by": decided_by, "approved_by": approved_by}
    named = {part: mention(tx, name) for part, name in people.items() if name and ENTITY_ID.fullmatch(name)}
    parts = {"text": text, "why": why, "exception_to": exception_to, **people}
    quoted = tuple(quotes)
    return tx.append(
        DecisionRecord(occurred_at=tx.now if occurred_at is None else occurred_at, bundle=bundle, **parts),
        about=about,
        needs=[*needs, *named.values()],
        domains=tuple(domains) or tx.domains_for(about),
        derived_from=[*evidence, *([bundle] if bundle else [])],
        quotes={part: [*quoted, *filter(None, [named.get(part)])] for part, body in parts.items() if body},
    )
