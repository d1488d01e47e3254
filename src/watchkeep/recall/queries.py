"""The tables of the search index, and of the vectors.

Every searchable record takes the next entry number. The index keeps a fixed-size entry for it, and a posting for each
of its terms. New entries are rows of the tail, which is cheap to append to. A full tail is sealed into a segment,
whose entries load as one blob and whose postings are split by term.
"""

import re
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, get_args

import numpy as np

from watchkeep.core import lookups
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import Corrupt
from watchkeep.core.index import Index
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.principals import Source
from watchkeep.core.records import Record
from watchkeep.core.words import count_terms, label
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.graph.records import FactRecord
from watchkeep.notes.records import NoteRecord, details_of, end_of, occurred_at
from watchkeep.notes.users import is_user, owner_of_item
from watchkeep.recall.arrays import Rows, distinct
from watchkeep.recall.dates import years_in
from watchkeep.recall.embedding import Space, Vectors, cosines

Kind = Literal["note", "decision", "episode", "write-back", "description"]
KINDS: tuple[str, ...] = get_args(Kind)
"""The kinds of record whose `text` part is searched. The index stores places in this list, so add only at its end."""
_WRITE_BACK = "write-back"  # declared by `missions`, which stands above this package

SKETCH_BYTES = 16
TRAITS = np.dtype(
    [
        ("thread", "<i8"),  # 0 for none
        ("length", "<u2"),
        ("first_year", "<u2"),  # of those that the text mentions; 0 for none
        ("last_year", "<u2"),
        ("asks", "?"),
        ("sketch", "u1", (SKETCH_BYTES,)),  # a min-hash of the terms, to tell how alike two texts are
    ]
)
OCCURRENCE = np.dtype(
    [
        ("entry", "<u4"),
        ("count", "u1"),
        ("role", "u1"),  # SPOKEN, or the length of the title that the term stands in, or 0
    ]
)
POSTING = np.dtype([("term", "<i8"), *OCCURRENCE.descr])
SPOKEN = 255

_pack_traits = struct.Struct(f"<qHHH?{SKETCH_BYTES}s").pack
_pack_posting = struct.Struct("<qIBB").pack
_LONGEST_TITLE = 120
_CLOSING_CHARACTERS = 160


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
        ("personal", "?"),  # it is about a user
        *TRAITS.descr,
    ]
)
# An entry is open to a reader who may see all of its guards: entities by their numbers, domains by theirs negated.
GUARD = np.dtype([("entry", "<u4"), ("number", "<i8")])

_pack_entry = struct.Struct("<qqqqBB??????").pack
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
    caches = (
        Table("vector_spaces", "space INTEGER, name TEXT, checksum INTEGER, probes BLOB", key="space"),
        Table(
            "vectors",
            "space INTEGER, start INTEGER, stop INTEGER, checksum INTEGER, body BLOB",
            "space, start",
            wide=True,
        ),
    )

    def apply(self, db: Connection, record: Record) -> None:
        if is_mission(record):
            return
        entry = count_entries(db)
        if entry and entry % SEGMENT == 0:
            _seal(db, entry // SEGMENT - 1)
        db.insert("search_tail", (entry, record.position, *_pack(db, entry, record)))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if is_mission(before) or _pack(db, 0, before) == _pack(db, 0, after):
            return
        segment = db.value("SELECT MIN(segment) FROM search_segments WHERE last_position >= ?", after.position)
        if segment is None:
            entry = db.value("SELECT entry FROM search_tail WHERE position = ?", after.position)
            body, _, postings = _pack(db, entry, after)
            db.query("UPDATE search_tail SET body = ?, postings = ? WHERE entry = ?", body, postings, entry)
        else:
            entry = _rewrite_sealed(db, segment, before, after)
        _blank_vector(db, entry)

    def audit(self, db: Connection) -> Iterable[str]:
        return _vector_damage(db)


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


def tail_postings(db: Connection, start: int, stop: int) -> bytes:
    sql = "SELECT postings FROM search_tail WHERE entry >= ? AND entry < ? ORDER BY entry"
    return b"".join(db.column(sql, start, stop))


def sealed_postings(db: Connection, buckets: list[int], shelves: list[int]) -> list[tuple[int, bytes]]:
    sql = "SELECT bucket, body FROM search_postings WHERE bucket IN ? AND shelf IN ? ORDER BY bucket, shelf"
    return db.query(sql, buckets, shelves)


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


def is_mission(record: Record) -> bool:
    """A task that was handed out is no memory. What came back from it is."""
    return isinstance(record, EpisodeRecord) and record.episode_kind == "mission"


def _pack(db: Connection, entry: int, record: Record) -> _Packed:
    text, details = searched_text(record.parts), details_of(record)
    traits, postings = bytes(TRAITS.itemsize), b""
    if text is not None:
        labels = [label("tag", tag) for tag in details.get("tags", ())]
        labels += [label(name, details[name]) for name in ("speaker", "key") if name in details]
        if isinstance(record, NoteRecord) and record.item:
            owner = owner_of_item(record.item["namespace"], record.item["key"])
            labels += [label("owner", owner)] if owner else []
        traits, postings = _pack_text(entry, text, details.get("thread"), details.get("speaker"), labels)
    body = _pack_entry(
        record.position,
        occurred_at(record),
        NEVER if (end := end_of(record)) is None else end,
        record.author,
        KINDS.index(record.kind),
        SOURCES.index(record.source),
        record.confirmed,
        record.kind == _WRITE_BACK or (isinstance(record, EpisodeRecord) and record.episode_kind == "alert"),
        text is not None,
        not record.about,
        isinstance(record, NoteRecord) and record.is_item,
        text is not None and _is_personal(db, record),
    )
    guards = (*record.about, *record.needs, *(-domain for domain in record.domains))
    return _Packed(body + traits, b"".join([_pack_guard(entry, number) for number in guards]), postings)


def _is_personal(db: Connection, record: Record) -> bool:
    return bool(record.about) and any(map(is_user, lookups.name_texts(db, record.about)))


def _pack_text(
    entry: int, text: str, thread: str | None, speaker: str | None, labels: Collection[int] = ()
) -> tuple[bytes, bytes]:
    """A text's packed TRAITS and POSTINGs."""
    counts, length = count_terms(text)
    sketch = bytearray(SKETCH_BYTES)
    for term in sorted(counts):
        sketch[term % SKETCH_BYTES] = term // SKETCH_BYTES % 255 + 1
    roles: dict[int, int] = {}
    title, _, body = text.strip().partition("\n")
    if body and len(title) <= _LONGEST_TITLE:
        title_terms, title_length = count_terms(title)
        roles = dict.fromkeys(title_terms, min(title_length, SPOKEN - 1))
    if speaker:
        name, _ = count_terms(speaker)
        counts.update(name)
        roles.update(dict.fromkeys(name, SPOKEN))
    if labels:
        counts.update(labels)
    years = years_in(text) or [0]
    asks = "?" in text[-_CLOSING_CHARACTERS:]
    traits = _pack_traits(
        label("thread", thread) if thread else 0, min(length, 65_535), min(years), max(years), asks, sketch
    )
    postings = [_pack_posting(term, entry, n if n < 255 else 255, roles.get(term, 0)) for term, n in counts.items()]
    return traits, b"".join(postings)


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
    packed = _pack(db, entry, after)
    entries[offset] = np.frombuffer(packed.body, ENTRY)[0]
    db.query("UPDATE search_segments SET body = ? WHERE segment = ?", entries.tobytes(), segment)
    old, new = np.frombuffer(_pack(db, entry, before).postings, POSTING), np.frombuffer(packed.postings, POSTING)
    for bucket in np.union1d(old["term"] % BUCKETS, new["term"] % BUCKETS).tolist():
        sql = "DELETE FROM search_postings WHERE bucket = ? AND shelf = ? RETURNING body"
        held = np.frombuffer(db.value(sql, bucket, segment // SHELF) or b"", POSTING)
        parts = (held[held["entry"] < entry], new[new["term"] % BUCKETS == bucket], held[held["entry"] > entry])
        if body := b"".join(part.tobytes() for part in parts):
            db.insert("search_postings", (bucket, segment // SHELF, body))
    return entry


# The names and texts of imported rows. Each costs an import one small insert.

ROW_TERM = np.dtype("<i4")
"""Half of a term. What it finds is checked against the text."""
ROW_NUMBER = r"(?:[A-Za-z]{1,10}-?)?\d+(?:-\d+)*"
_NUMBER_COLUMN = re.compile(r"(?:(?:case|ticket|issue|order|invoice|contract|quote)_)?(?:number|no|key|id|reference)")


class RowIndex(Index):
    kinds = (EntityRecord.kind, FactRecord.kind)
    tables = (Table("row_terms", "position INTEGER, entity INTEGER, is_name INTEGER, terms BLOB", "position"),)

    def apply(self, db: Connection, record: Record) -> None:
        if record.origin and (text := _row_text(record)):
            if isinstance(record, EntityRecord):
                text += " " + number_in_id(*lookups.name_texts(db, record.about[:1]))
            terms = sorted({term & 0xFFFFFFFF for term in count_terms(text)[0]})
            packed = struct.pack(f"<{len(terms)}I", *terms)
            is_name = not isinstance(record, FactRecord) or bool(number_in_cell(record))
            db.insert("row_terms", (record.position, record.about[0], int(is_name), packed))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        if not _row_text(after):
            db.query("DELETE FROM row_terms WHERE position = ?", after.position)


def is_searched_cell(fact: FactRecord) -> bool:
    """An imported text of three words or more. Shorter ones are codes and states, such as "Closed Won"."""
    body = fact.parts.get("value", b"")
    return bool(fact.origin) and body.startswith(b'"') and body.count(b" ") >= 2


def number_in_cell(fact: FactRecord) -> str:
    """What a column such as `case_number` calls its row."""
    return _number(str(fact.value)) if fact.origin and _NUMBER_COLUMN.fullmatch(fact.predicate) else ""


def number_in_id(entity_id: str) -> str:
    return _number(re.split("[:/]", entity_id)[-1])


def _number(text: str) -> str:
    """With and without its leading zeros. Empty unless it is one, as 00071 and OPS-71 are."""
    return f"{text} {text.lstrip('0')}" if re.fullmatch(ROW_NUMBER, text) else ""


def _row_text(record: Record) -> str | None:
    if isinstance(record, FactRecord):
        return str(record.value) if is_searched_cell(record) else number_in_cell(record)
    name: str | None = record.json("names", {}).get("name")
    return name


def row_terms(db: Connection, after: int, through: int) -> list[tuple[int, int, int, bytes]]:
    return db.query("SELECT * FROM row_terms WHERE position > ? AND position <= ? ORDER BY position", after, through)


# Vectors. For each model, they are kept in runs of consecutive entries from the first one on, with no gaps.

BLOCK = 256
"""Runs are merged into blocks of this many entries, which load quickly."""


# An endpoint's answers wobble in their last digits.
_SAME_MODEL = 0.995
_DAMAGED = "the cached vectors are damaged; `watchkeep rebuild` makes them afresh"


class _Saved(NamedTuple):
    number: int
    """Under which a model's vectors are kept; 0 if none are."""
    entries: int


def _find_space(db: Connection, space: Space) -> _Saved:
    """What is saved for this model. A name is not enough: it must also answer alike."""
    reach = "SELECT stop FROM vectors WHERE space = s.space ORDER BY start DESC LIMIT 1"
    sql = f"SELECT space, ({reach}), probes FROM vector_spaces AS s WHERE name = ? ORDER BY space"
    for number, stop, packed in db.query(sql, space.name):
        if packed == space.probes.tobytes() or _answers_alike(packed, space.probes):
            return _Saved(number, stop or 0)
    return _Saved(0, 0)


def _answers_alike(packed: bytes, probes: Vectors) -> bool:
    if len(packed) != probes.nbytes:
        return False
    kept = np.frombuffer(packed, probes.dtype)
    return all(cosines(kept, probes[n : n + 1])[n] >= _SAME_MODEL for n in range(len(kept)))


def count_vectors(db: Connection, space: Space) -> int:
    return _find_space(db, space).entries


def read_vectors(db: Connection, space: Space, start: int, blocks: int) -> Vectors:
    """The vectors from an entry on, to the end of at most this many blocks."""
    first = start - start % BLOCK
    sql = "SELECT start, stop, body FROM vectors WHERE space = ? AND start >= ? AND start < ? AND stop > ? ORDER BY 1"
    runs = db.query(sql, _find_space(db, space).number, first, first + blocks * BLOCK, start)
    reached = offset = min(runs[0][0], start) if runs else start
    for run_start, stop, body in runs:
        if run_start != reached or len(body) != (stop - run_start) * space.probes.itemsize:
            raise Corrupt(_DAMAGED)
        reached = stop
    return np.frombuffer(b"".join([body for _, _, body in runs]), space.probes.dtype)[start - offset :]


def append_vectors(db: Connection, space: Space, start: int, vectors: Vectors) -> bool:
    """Saves those of these entries' vectors that no other process has. False if earlier ones are missing."""
    number, saved = _find_space(db, space)
    if saved < start:
        return False
    start, vectors = saved, vectors[saved - start :]
    if not number:
        number, probes = db.value("SELECT COALESCE(MAX(space), 0) + 1 FROM vector_spaces"), space.probes.tobytes()
        db.insert("vector_spaces", (number, space.name, _checksum(number, space.name, body=probes), probes))
    while len(vectors):
        room = BLOCK - start % BLOCK
        run, vectors = vectors[:room], vectors[room:]
        stop, body = start + len(run), run.tobytes()
        if stop % BLOCK == 0 and room < BLOCK:
            start = stop - BLOCK
            body = read_vectors(db, space, start, 1).tobytes() + body
            db.query("DELETE FROM vectors WHERE space = ? AND start >= ?", number, start)
        db.insert("vectors", (number, start, stop, _checksum(number, start, stop, body=body), body))
        start = stop
    return True


def add_vector(db: Connection, space: Space, entry: int, vector: Vectors) -> bool:
    """Like `append_vectors`, in the entry's own transaction. After the first of a commit it needs no query."""
    last, stop, body = db.last_waiting("vectors"), entry + 1, vector.tobytes()
    if last and last[2] == entry and stop % BLOCK:
        db.insert("vectors", (last[0], entry, stop, _checksum(last[0], entry, stop, body=body), body))
        return True
    try:
        return append_vectors(db, space, entry, vector)
    except Corrupt:
        return False  # A damaged cache must not refuse a write.


def _blank_vector(db: Connection, entry: int) -> None:
    """Zeroes an entry's vector under every model."""
    _overwrite(db, db.column("SELECT space FROM vector_spaces"), entry, b"")


def refill_vectors(db: Connection, space: Space, vectors: Mapping[int, bytes]) -> None:
    """Saves packed vectors, by entry, in the place of blank ones."""
    spaces = [_find_space(db, space).number]
    for entry, vector in vectors.items():
        _overwrite(db, spaces, entry, vector)


def _vector_damage(db: Connection) -> Iterator[str]:
    for space, name, checksum, probes in db.query("SELECT * FROM vector_spaces ORDER BY space"):
        if checksum != _checksum(space, name, body=probes):
            yield f"the table vector_spaces has a damaged row for model {space!r:.40}"
    reached: dict[int, int] = {}
    for space, start, stop, checksum in db.query("SELECT space, start, stop, checksum FROM vectors ORDER BY 1, 2"):
        body = db.value("SELECT body FROM vectors WHERE space = ? AND start = ?", space, start)
        if start != reached.get(space, 0) or checksum != _checksum(space, start, stop, body=body):
            yield f"the table vectors has a damaged or missing row at entry {start!r:.40}"
        reached[space] = stop


def _overwrite(db: Connection, spaces: list[int], entry: int, vector: bytes) -> None:
    sql = "SELECT space, start, stop, body FROM vectors WHERE space IN ? AND start > ? AND start <= ? AND stop > ?"
    for space, start, stop, body in db.query(sql, spaces, entry - BLOCK, entry, entry):
        width = len(body) // (stop - start)
        offset = (entry - start) * width
        body = body[:offset] + vector.ljust(width, b"\0") + body[offset + width :]
        sql = "UPDATE vectors SET checksum = ?, body = ? WHERE space = ? AND start = ?"
        db.query(sql, _checksum(space, start, stop, body=body), body, space, start)


def _checksum(*key: object, body: object) -> int:
    return zlib.crc32(body, zlib.crc32(repr(key).encode())) if isinstance(body, bytes) else -1
