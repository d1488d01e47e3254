"""The search index's tables.

Every searchable record takes the next entry number. New entries are rows of the tail, which is cheap to append to.
A full tail is sealed into a segment, whose entries load as one blob and whose postings are split by term.
"""

import json
import struct
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, get_args

import numpy as np

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.principals import Source
from watchkeep.core.records import Record
from watchkeep.core.words import label
from watchkeep.recall import vector_table
from watchkeep.recall.column import distinct
from watchkeep.recall.entries import POSTING, TRAITS, Rows, describe
from watchkeep.recall.filters import KINDS

SEGMENT = 4096
BUCKETS = 1024
SHELF = 8
"""This many segments keep a bucket's postings in one row, so that looking up a term reads few rows."""
SEARCHED_PARTS = ("text", "why", "exception_to")
SOURCES = get_args(Source)
NEVER = 2**63 - 1

ENTRY = np.dtype(
    [
        ("position", "<i8"),
        ("at", "<i8"),
        ("until", "<i8"),
        ("author", "<i8"),
        ("kind", "u1"),
        ("source", "u1"),
        ("confirmed", "?"),
        ("routine", "?"),  # an alert or a write-back, of which there can be thousands alike
        ("kept", "?"),  # it still has its text
        ("general", "?"),  # it points to no entity
        ("item", "?"),  # a value of the key-value store
        *TRAITS.descr,
    ]
)
# An entry is open to a reader who may see all of its guards: entities by their numbers, domains by theirs negated.
GUARD = np.dtype([("entry", "<u4"), ("number", "<i8")])

_pack_entry = struct.Struct("<qqqqBB?????").pack
_pack_guard = struct.Struct("<Iq").pack


class _Packed(NamedTuple):
    body: bytes
    guards: bytes
    postings: bytes


class SearchIndex(Index):
    kinds = KINDS
    tables = (
        Table(
            "search_tail", "entry INTEGER, position INTEGER, body BLOB, guards BLOB, postings BLOB", "entry", wide=True
        ),
        Table(
            "search_segments", "segment INTEGER, last_position INTEGER, guards BLOB, body BLOB", "segment", wide=True
        ),
        Table("search_postings", "bucket INTEGER, shelf INTEGER, body BLOB", "bucket, shelf", wide=True),
    )
    caches = vector_table.TABLES

    def apply(self, db: Connection, record: Record) -> None:
        if is_mission(record):
            return
        entry = count_entries(db)
        if entry and entry % SEGMENT == 0:
            _seal(db, entry // SEGMENT - 1)
        db.insert("search_tail", (entry, record.position, *_pack(entry, record)))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if is_mission(before) or _pack(0, before) == _pack(0, after):
            return
        segment = db.value("SELECT MIN(segment) FROM search_segments WHERE last_position >= ?", after.position)
        if segment is None:
            entry = db.value("SELECT entry FROM search_tail WHERE position = ?", after.position)
            body, _, postings = _pack(entry, after)
            db.query("UPDATE search_tail SET body = ?, postings = ? WHERE entry = ?", body, postings, entry)
        else:
            entry = _rewrite_sealed(db, segment, before, after)
        vector_table.blank(db, entry)

    def audit(self, db: Connection) -> Iterable[str]:
        return vector_table.damage(db)


def count_entries(db: Connection) -> int:
    if last := db.last_waiting("search_tail"):
        return int(last[0]) + 1
    return int(db.value("SELECT COALESCE(MAX(entry) + 1, 0) FROM search_tail"))


def read_entries(db: Connection, start: int, stop: int) -> Rows:
    first, packed = _read(db, "body", start, stop)
    return np.frombuffer(packed, ENTRY)[start - first : stop - first]


def read_guards(db: Connection, start: int, stop: int) -> Rows:
    guards = np.frombuffer(_read(db, "guards", start, stop)[1], GUARD)
    return guards.compress((guards["entry"] >= start) & (guards["entry"] < stop))


def _read(db: Connection, column: str, start: int, stop: int) -> tuple[int, bytes]:
    """The packed rows of these entries and of the rest of their segments, and the first entry among them."""
    sql = f"SELECT {column} FROM search_tail WHERE entry >= ? AND entry < ? ORDER BY entry"
    if len(tail := db.column(sql, start, stop)) == stop - start:
        return start, b"".join(tail)
    sql = f"SELECT {column} FROM search_segments WHERE segment >= ? AND segment <= ? ORDER BY segment"
    sealed = db.column(sql, start // SEGMENT, (stop - 1) // SEGMENT)
    return start - start % SEGMENT if sealed else start, b"".join(sealed + tail)


def searched_text(parts: Mapping[str, bytes]) -> str | None:
    """A record's text and, for a decision, its reasons. Without the text, the rest is not searched."""
    found = [parts[name] for name in SEARCHED_PARTS if name in parts]
    return b" ".join(found).decode(errors="replace") if "text" in parts else None


def note_details(kind: str, parts: Mapping[str, bytes]) -> dict[str, Any]:
    """A note's key, thread, speaker and tags."""
    return json.loads(parts["details"]) if kind == "note" and "details" in parts else {}


def is_item(record: Record) -> bool:
    """Whether it is a value of the key-value store. Only such a note has a time of creation."""
    return record.kind == "note" and "created" in record.data


def is_mission(record: Record) -> bool:
    """A task that was handed out is no memory. What came back from it is."""
    return record.kind == "episode" and record.data["kind"] == "mission"


def _pack(entry: int, record: Record) -> _Packed:
    text, details = searched_text(record.parts), note_details(record.kind, record.parts)
    traits, postings = bytes(TRAITS.itemsize), b""
    if text is not None:
        labels = [label("tag", tag) for tag in details.get("tags", ())]
        labels += [label(name, details[name]) for name in ("speaker", "key") if name in details]
        traits, postings = describe(entry, text, details.get("thread"), details.get("speaker"), labels)
    body = _pack_entry(
        record.position,
        record.data.get("at", record.recorded_at),
        record.data.get("valid_to", NEVER) if record.kind == "note" else NEVER,
        record.author,
        KINDS.index(record.kind),
        SOURCES.index(record.source),
        record.confirmed,
        record.kind == "write-back" or record.data.get("kind") == "alert",
        text is not None,
        not record.about,
        is_item(record),
    )
    guards = (*record.about, *record.needs, *(-domain for domain in record.domains))
    return _Packed(body + traits, b"".join([_pack_guard(entry, number) for number in guards]), postings)


def _seal(db: Connection, segment: int) -> None:
    rows = db.query("SELECT position, body, guards, postings FROM search_tail ORDER BY entry")
    positions, bodies, guards, packed = zip(*rows, strict=True)
    db.insert("search_segments", (segment, positions[-1], b"".join(guards), b"".join(bodies)))
    postings = np.frombuffer(b"".join(packed), POSTING)
    buckets = (postings["term"] % BUCKETS).astype(np.uint16)
    postings = postings.take(np.argsort(buckets, kind="stable"))
    sql = "DELETE FROM search_postings WHERE bucket IN ? AND shelf = ? RETURNING bucket, body"
    shelved = dict[int, bytes](db.query(sql, distinct(buckets).tolist(), segment // SHELF))
    for bucket, part in enumerate(np.split(postings, np.cumsum(np.bincount(buckets))[:-1])):
        if len(part):
            db.insert("search_postings", (bucket, segment // SHELF, shelved.get(bucket, b"") + part.tobytes()))
    db.query("DELETE FROM search_tail")


def _rewrite_sealed(db: Connection, segment: int, before: Record, after: Record) -> int:
    entries = np.frombuffer(db.value("SELECT body FROM search_segments WHERE segment = ?", segment), ENTRY).copy()
    offset = int(np.searchsorted(entries["position"], after.position))
    entry = segment * SEGMENT + offset
    packed = _pack(entry, after)
    entries[offset] = np.frombuffer(packed.body, ENTRY)[0]
    db.query("UPDATE search_segments SET body = ? WHERE segment = ?", entries.tobytes(), segment)
    old, new = np.frombuffer(_pack(entry, before).postings, POSTING), np.frombuffer(packed.postings, POSTING)
    for bucket in np.union1d(old["term"] % BUCKETS, new["term"] % BUCKETS).tolist():
        sql = "DELETE FROM search_postings WHERE bucket = ? AND shelf = ? RETURNING body"
        held = np.frombuffer(db.value(sql, bucket, segment // SHELF) or b"", POSTING)
        parts = (held[held["entry"] < entry], new[new["term"] % BUCKETS == bucket], held[held["entry"] > entry])
        if body := b"".join(part.tobytes() for part in parts):
            db.insert("search_postings", (bucket, segment // SHELF, body))
    return entry
