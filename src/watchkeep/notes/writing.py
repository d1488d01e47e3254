"""Writing notes: a repeat becomes a sighting, a key replaces, and a near copy is pointed out."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.index import Index
from watchkeep.core.records import Record
from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.core.words import hash_of
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import ENTITY_ID, mention
from watchkeep.notes.reading import holds
from watchkeep.notes.repeats import add_sighting
from watchkeep.recall.queries import is_item

_LATEST_COMPARED = 20
_NEAR_COPY_PERCENT = 80
_COMPARED_CHARACTERS = 2_000


class WrittenNote(NamedTuple):
    record: Record
    """The new note or, for a repeat, the one that was there."""
    repeated: bool
    replaced: list[Record]


class NoteIndex(Index):
    """Finds notes by hashes of what they say, of their key and of their subject."""

    kinds = ("note",)
    tables = (Table("note_hashes", "hash INTEGER, position INTEGER", key="hash, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        for value in _hashes(record):
            db.insert("note_hashes", (value, record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        for value in _hashes(before):
            db.query("DELETE FROM note_hashes WHERE hash = ? AND position = ?", value, before.position)
        self.apply(db, after)


def write_note(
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
) -> WrittenNote:
    """`domains`, by number, overrides `domain`. The text is erased with the records that it `quotes`.

    `outcome` is that of the work that it was learnt in; any but "succeeded" marks it stale.
    """
    at = tx.now if occurred_at is None else occurred_at
    if valid_to is not None and valid_to <= at:
        raise InvalidInput(f"valid_to ({show_time(valid_to)}) must be after the note's own time ({show_time(at)})")
    given: dict[str, Any] = {"key": key, "thread": thread, "speaker": speaker, "tags": sorted(set(tags))}
    text, details = tx.mask(text), {name: value for name, value in given.items() if value}
    details = details and tx.mask(details)
    data = {"at": at, "dated": occurred_at is not None or None, "valid_to": valid_to, "outcome": outcome}
    asked, needs, quoted = tuple(domains), tuple(needs), tuple(quotes)
    own = asked or tx.domains_for(about, domain)
    # A shared note is open to this writer too, unless it asked for a domain.
    homes = [own] if asked or domain or not own else [own, ()]
    same = _live(tx, _unreplaced(tx, [_content_hash(text, details, data, [*about, *needs], home) for home in homes]))
    if same:
        record = same[-1]
        add_sighting(tx, record, derived_from)
        if tx.confirmed and not record.confirmed and tx.standing(record).verdict is None:
            tx.annotate(record, "confirmed")
    else:
        parts = {"text": text.encode(), "details": details or None}
        record = tx.append_untyped(
            "note",
            parts,
            data=data,
            about=about,
            needs=needs,
            domains=own,
            derived_from=derived_from,
            quotes={name: quoted for name, part in parts.items() if part},
        )
    return WrittenNote(record, bool(same), _replace_keyed(tx, record, details["key"], own) if key else [])


def edit_note(tx: Writer, note: Record, text: str) -> Record:
    """A note with new text and all else the same, which replaces a live one."""
    if "text" in note.dropped:
        raise Conflict(f"{note.id} has been {note.dropped['text']}; write a new note")
    if is_item(note):
        raise InvalidInput(f"{note.id} is a value of the key-value store; change it with items.put")
    # Much of the old text may remain, so the new one is erased with whatever the old one was copied from.
    revised = tx.append_untyped(
        "note",
        {"text": text, "details": note.parts.get("details")},
        data={**note.data, "revises": note.position, "outcome": None if tx.confirmed else note.data.get("outcome")},
        about=note.about,
        needs=note.needs,
        domains=note.domains,
        derived_from=[note.position],
        quotes={name: targets for name, targets in note.quotes.items() if name in note.parts},
    )
    tx.annotate(note, "replaced", successor=revised.position)
    return revised


def near_copies(view: View, note: Record) -> list[Record]:
    """The near copies of a note among the latest on the same entities, most alike first."""
    from rapidfuzz import fuzz, process, utils

    sql = (
        "SELECT position, body FROM note_hashes JOIN parts USING (position)"
        f" WHERE hash = ? AND position < ? AND name = 'text' ORDER BY position DESC LIMIT {_LATEST_COMPARED}"
    )
    texts = {
        position: body.decode()[:_COMPARED_CHARACTERS]
        for home in dict.fromkeys([note.domains, ()])
        for position, body in view.db.query(sql, _subject_hash(note.about + note.needs, home), note.position)
    }
    alike = process.extract(
        note.shown()[:_COMPARED_CHARACTERS],
        texts,
        scorer=fuzz.ratio,
        processor=utils.default_process,
        score_cutoff=_NEAR_COPY_PERCENT,
    )
    if not alike:
        return []
    records = view.records(position for _, _, position in alike)
    standings = view.standings(records)
    return [record for position, record in records.items() if holds(view, record, standings[position])]


def _replace_keyed(tx: Writer, note: Record, key: str, domains: Sequence[int]) -> list[Record]:
    """A key is one slot for each set of entities in each domain. An observation leaves a confirmed note standing."""
    replaced = [
        rival
        for rival in _under_key(tx, key, note.about, domains)
        if rival.position != note.position and (tx.confirmed or not tx.standing(rival).trusted(rival.confirmed))
    ]
    for rival in replaced:
        tx.annotate(rival, "replaced", successor=note.position)
    return replaced


def _under_key(view: View, key: str, about: Sequence[int], domains: Sequence[int]) -> list[Record]:
    """The live notes with this key on the same things, by whichever of their linked ids."""
    same = view.linked_sets(about)
    things = set(same.values())
    if len(things) == len(same):
        return _live(view, _unreplaced(view, [_key_hash(key, about, domains)]))
    on_each = [_unreplaced(view, [_member_hash(key, entity, domains) for entity in thing]) for thing in things]
    return [note for note in _live(view, set.intersection(*on_each)) if same.keys() >= set(note.about)]


def _unreplaced(view: View, hashes: list[int]) -> set[int]:
    if not (hashes := [value for value in hashes if view.db.has("note_hashes", "hash", value)]):
        return set()
    sql = (
        "SELECT position FROM note_hashes AS h WHERE hash IN ? AND NOT EXISTS"
        " (SELECT 1 FROM annotations WHERE target = h.position AND verdict = 'replaced')"
    )
    return set(view.db.column(sql, hashes))


def _live(view: View, among: set[int]) -> list[Record]:
    if not (positions := sorted(among)):
        return []
    standings = view.standings(positions)
    return list(view.records(position for position in positions if standings[position].live).values())


def _hashes(note: Record) -> set[int]:
    if (text := note.text) is None or is_item(note):
        return set()
    details, entities = note.json("details", {}), note.about + note.needs
    found = {_content_hash(text, details, note.data, entities, note.domains), _subject_hash(entities, note.domains)}
    if key := details.get("key"):
        found |= {_key_hash(key, note.about, note.domains), *(_member_hash(key, e, note.domains) for e in note.about)}
    return found


def _content_hash(
    text: str, details: dict[str, Any], data: Mapping[str, Any], entities: Collection[int], domains: Collection[int]
) -> int:
    times = (data["at"] if data.get("dated") else None, data.get("valid_to"), data.get("outcome"))
    return hash_of(
        to_json(["content", text, sorted(details.items()), times, sorted(set(entities)), sorted(set(domains))])
    )


@lru_cache(maxsize=1024)
def _subject_hash(entities: tuple[int, ...], domains: tuple[int, ...]) -> int:
    return hash_of(to_json(["subject", sorted(set(entities)), sorted(set(domains))]))


def _key_hash(key: str, about: Collection[int], domains: Collection[int]) -> int:
    return hash_of(to_json(["slot", key, sorted(set(about)), sorted(set(domains))]))


def _member_hash(key: str, entity: int, domains: Collection[int]) -> int:
    return hash_of(to_json(["member", key, entity, sorted(set(domains))]))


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
) -> Record:
    """`quotes` is the records and entities that the words were copied from, and are erased with.

    A person is a plain name or an entity's id. `decided_by` defaults to the author.
    """
    people = {"decided_by": decided_by, "approved_by": approved_by}
    named = {part: mention(tx, name) for part, name in people.items() if name and ENTITY_ID.fullmatch(name)}
    parts = {"text": text, "why": why, "exception_to": exception_to, **people}
    quoted = tuple(quotes)
    return tx.append_untyped(
        "decision",
        parts,
        data={"at": tx.now if occurred_at is None else occurred_at, "bundle": bundle},
        about=about,
        needs=[*needs, *named.values()],
        domains=tuple(domains) or tx.domains_for(about),
        derived_from=[*evidence, *([bundle] if bundle else [])],
        quotes={part: [*quoted, *filter(None, [named.get(part)])] for part, body in parts.items() if body},
    )
