"""The tables that find notes: by what they say, by their repeats, by what made them stale, and as key-value items."""

from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import SHARED, Record
from watchkeep.core.view import View
from watchkeep.core.words import hash_of
from watchkeep.feeds.records import ChangeRecord
from watchkeep.notes.records import NoteRecord, RefreshRecord, SightingRecord

UPHEAVALS = {"schema": "changed schema", "rewritten": "was rewritten", "retired": "was retired"}
"""The changes to an entity that make earlier memories of it stale, and each in words."""


class NoteIndex(Index):
    """Finds notes by hashes of what they say, of their key and of their entities."""

    kinds = (NoteRecord.kind,)
    tables = (Table("note_hashes", "hash INTEGER, position INTEGER", key="hash, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        for value in _hashes(record):
            db.insert("note_hashes", (value, record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        for value in _hashes(before):
            db.query("DELETE FROM note_hashes WHERE hash = ? AND position = ?", value, before.position)
        self.apply(db, after)


def _hashes(note: Record) -> set[int]:
    if not isinstance(note, NoteRecord) or (text := note.text) is None or note.is_item:
        return set()
    details, entities = note.details, note.about + note.needs
    found = {content_hash(note, text, details, entities, note.domains), entities_hash(entities, note.domains)}
    if key := details.get("key"):
        found.add(key_hash(key, note.about, note.domains))
        found.update(key_member_hash(key, entity, note.domains) for entity in note.about)
    return found


def content_hash(
    note: NoteRecord, text: str, details: dict[str, Any], entities: Collection[int], domains: Collection[int]
) -> int:
    """Equal for a note and its repeat. `note` may be a draft, whose parts cannot be read, so they are passed too."""
    times = (note.occurred_at if note.dated else None, note.valid_to, note.outcome)
    return _hash("content", text, sorted(details.items()), times, sorted(set(entities)), sorted(set(domains)))


@lru_cache(maxsize=1024)
def entities_hash(entities: tuple[int, ...], domains: tuple[int, ...]) -> int:
    return _hash("subject", sorted(set(entities)), sorted(set(domains)))


def key_hash(key: str, about: Collection[int], domains: Collection[int]) -> int:
    return _hash("slot", key, sorted(set(about)), sorted(set(domains)))


def key_member_hash(key: str, entity: int, domains: Collection[int]) -> int:
    """Finds a keyed note by any one of its entities."""
    return _hash("member", key, entity, sorted(set(domains)))


def _hash(*values: object) -> int:
    return hash_of(to_json(values))


def known_hashes(db: Connection, hashes: list[int]) -> set[int]:
    return set(db.column("SELECT DISTINCT hash FROM note_hashes WHERE hash IN ?", hashes))


def unreplaced(db: Connection, hashes: Iterable[int]) -> set[int]:
    """The notes with any of these hashes that no other has replaced. Some may be hidden."""
    if not (known := [value for value in hashes if db.has("note_hashes", "hash", value)]):
        return set()
    replaced = lookups.judged_sql("h.position", "replaced")
    return set(db.column(f"SELECT position FROM note_hashes AS h WHERE hash IN ? AND NOT {replaced}", known))


def latest_texts(db: Connection, hashes: Collection[int], before: int, limit: int) -> dict[int, bytes]:
    """The texts of the latest notes with each of these hashes, by position.

    It seldom sends the rows that wait, so those of all the notes in one commit can travel together.
    """
    latest = "SELECT position FROM note_hashes WHERE hash = ? AND position < ? ORDER BY position DESC LIMIT ?"
    each = f"SELECT position, {lookups.part_sql('latest.position', 'text')} FROM ({latest}) AS latest"
    values = [value for one in hashes for value in (one, before, limit)]
    texts = dict[int, bytes](db.peek(" UNION ALL ".join([each] * len(hashes)), *values))
    unsent = [position for value, position in db.waiting("note_hashes") if value in hashes and position < before]
    if wanted := {*unsent[-limit:], *(position for position, text in texts.items() if text is None)}:
        texts |= {position: text for position, _, text in lookups.part_bodies(db, wanted, ["text"])}
    return texts


class Repeats(NamedTuple):
    """How often a note was written again."""

    times: int
    confirmed: tuple[int, int] | None
    """The time and position of the latest repeat by someone who can confirm."""
    latest: tuple[int, int] = (0, 0)
    """The same, by anyone."""


class SightingIndex(Index):
    kinds = (SightingRecord.kind,)
    tables = (
        Table(
            "sightings",
            "note INTEGER, position INTEGER, recorded_at INTEGER, domain INTEGER, confirmed INTEGER",
            key="note, position",
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, SightingRecord):
            domain = record.domains[0] if record.domains else SHARED
            db.insert("sightings", (record.target, record.position, record.recorded_at, domain, int(record.confirmed)))


def repeats_of(view: View, notes: Iterable[Record]) -> dict[int, Repeats]:
    """By position, for those of these visible notes that were written again."""
    found: dict[int, Repeats] = {}
    for note, domain, confirmed, count, time, position in view.db.query(
        "SELECT note, domain, confirmed, COUNT(*), MAX(recorded_at), MAX(position) FROM sightings"
        " WHERE note IN ? AND position <= ? GROUP BY note, domain, confirmed ORDER BY MAX(position)",
        [record.position for record in notes],
        view.position,
    ):
        if view.holds(domain):
            before = found.get(note, Repeats(0, None))
            latest = (time, position)
            found[note] = Repeats(before.times + count, latest if confirmed else before.confirmed, latest)
    return found


def repeated_notes(db: Connection) -> list[int]:
    """Every note that has been written again. Some may be hidden."""
    return db.column("SELECT DISTINCT note FROM sightings")


class UpheavalIndex(Index):
    """The few records, among all events and entity updates, that can make a memory stale."""

    kinds = (ChangeRecord.kind, EntityRecord.kind)
    tables = (Table("upheavals", "entity INTEGER, position INTEGER", key="entity, position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if _is_upheaval(record):
            db.insert("upheavals", (record.about[0], record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if _is_upheaval(before) and not _is_upheaval(after):
            db.query("DELETE FROM upheavals WHERE entity = ? AND position = ?", after.about[0], after.position)


def _is_upheaval(record: Record) -> bool:
    if isinstance(record, EntityRecord):
        return record.retired_at is not None
    return isinstance(record, ChangeRecord) and record.event.get("kind") in UPHEAVALS


def any_upheaval(db: Connection) -> bool:
    return db.value("SELECT 1 FROM upheavals LIMIT 1") is not None


def upheavals_of(db: Connection, entities: Iterable[int]) -> list[int]:
    return db.column("SELECT position FROM upheavals WHERE entity IN ? ORDER BY position", list(entities))


def all_upheavals(view: View) -> list[tuple[int, int]]:
    """Pairs of a position and its entity. Some may be hidden."""
    return view.db.query("SELECT position, entity FROM upheavals WHERE position <= ?", view.position)


class ItemIndex(Index):
    kinds = (NoteRecord.kind, RefreshRecord.kind)
    tables = (
        Table("items", "namespace TEXT, name TEXT, position INTEGER", key="namespace, name, position"),
        Table("item_refreshes", "item INTEGER, position INTEGER, recorded_at INTEGER", key="item, position"),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if isinstance(record, RefreshRecord):
            for position in record.items:
                db.insert("item_refreshes", (position, record.position, record.written_at))
        elif isinstance(record, NoteRecord) and (item := record.item):
            db.insert("items", (_path(item["namespace"]), item["key"], record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if isinstance(before, NoteRecord) and (item := before.item) and "item" in after.dropped:
            sql = "DELETE FROM items WHERE namespace = ? AND name = ? AND position = ?"
            db.query(sql, _path(item["namespace"]), item["key"], before.position)


def item_versions(db: Connection, namespace: Sequence[str], key: str) -> list[int]:
    """Every value that a key has had, newest first."""
    sql = "SELECT position FROM items WHERE namespace = ? AND name = ? ORDER BY position DESC"
    return db.column(sql, _path(namespace), key)


def item_versions_under(db: Connection, prefix: Sequence[str]) -> list[int]:
    """The same for every key under a prefix, in order of namespace and key."""
    sql = "SELECT position FROM items WHERE namespace >= ? AND namespace < ? ORDER BY namespace, name, position DESC"
    return db.column(sql, _path(prefix), _path(prefix) + "\U0010ffff")


def last_refreshes(view: View, items: Iterable[int]) -> dict[int, int]:
    sql = "SELECT item, MAX(recorded_at) FROM item_refreshes WHERE item IN ? AND position <= ? GROUP BY item"
    return dict(view.db.query(sql, list(items), view.position))


def _path(namespace: Sequence[str]) -> str:
    return "".join(f"{label}." for label in namespace)


INDEXES = (NoteIndex(), SightingIndex(), UpheavalIndex(), ItemIndex())
