"""Where vectors are kept: for each model, runs of consecutive entries from the first one on, with no gaps."""

import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import Corrupt
from watchkeep.recall.embedders.choice import Space, Vectors, cosines

BLOCK = 256
"""Runs are merged into blocks of this many entries, which load quickly."""

TABLES = (
    Table("vector_spaces", "space INTEGER, name TEXT, checksum INTEGER, probes BLOB", key="space"),
    Table(
        "vectors", "space INTEGER, start INTEGER, stop INTEGER, checksum INTEGER, body BLOB", "space, start", wide=True
    ),
)

# An endpoint's answers wobble in their last digits.
_SAME_MODEL = 0.995
_DAMAGED = "the cached vectors are damaged; `watchkeep rebuild` makes them afresh"


def find_space(db: Connection, space: Space) -> int | None:
    """The number under which this model's vectors are kept. A name is not enough: it must also answer alike."""
    for number, packed in db.query("SELECT space, probes FROM vector_spaces WHERE name = ? ORDER BY space", space.name):
        if packed == space.probes.tobytes():
            return int(number)
        if len(packed) == space.probes.nbytes:
            kept = np.frombuffer(packed, space.probes.dtype)
            if all(cosines(kept, space.probes[n : n + 1])[n] >= _SAME_MODEL for n in range(len(kept))):
                return int(number)
    return None


def count(db: Connection, space: Space) -> int:
    return _count(db, find_space(db, space))


def _count(db: Connection, number: int | None) -> int:
    return int(db.value("SELECT stop FROM vectors WHERE space = ? ORDER BY start DESC LIMIT 1", number or 0) or 0)


def read(db: Connection, space: Space, start: int, blocks: int) -> Vectors:
    """The vectors from an entry on, to the end of at most this many blocks."""
    first = start - start % BLOCK
    sql = "SELECT start, stop, body FROM vectors WHERE space = ? AND start >= ? AND start < ? AND stop > ? ORDER BY 1"
    runs = db.query(sql, find_space(db, space) or 0, first, first + blocks * BLOCK, start)
    reached = offset = min(runs[0][0], start) if runs else start
    for run_start, stop, body in runs:
        if run_start != reached or len(body) != (stop - run_start) * space.probes.itemsize:
            raise Corrupt(_DAMAGED)
        reached = stop
    return np.frombuffer(b"".join([body for _, _, body in runs]), space.probes.dtype)[start - offset :]


def append(db: Connection, space: Space, start: int, vectors: Vectors) -> bool:
    """Saves those of these entries' vectors that no other process has. False if earlier ones are missing."""
    number = find_space(db, space)
    if (saved := _count(db, number)) < start:
        return False
    start, vectors = saved, vectors[saved - start :]
    if number is None:
        number, probes = db.value("SELECT COALESCE(MAX(space), 0) + 1 FROM vector_spaces"), space.probes.tobytes()
        db.insert("vector_spaces", (number, space.name, _checksum(number, space.name, body=probes), probes))
    while len(vectors):
        room = BLOCK - start % BLOCK
        run, vectors = vectors[:room], vectors[room:]
        stop, body = start + len(run), run.tobytes()
        if stop % BLOCK == 0:
            start = stop - BLOCK
            body = read(db, space, start, 1).tobytes() + body
            db.query("DELETE FROM vectors WHERE space = ? AND start >= ?", number, start)
        db.insert("vectors", (number, start, stop, _checksum(number, start, stop, body=body), body))
        start = stop
    return True


def blank(db: Connection, entry: int) -> None:
    """Zeroes an entry's vector under every model."""
    _overwrite(db, db.column("SELECT space FROM vector_spaces"), entry, b"")


def refill(db: Connection, space: Space, vectors: Mapping[int, bytes]) -> None:
    """Saves packed vectors, by entry, in the place of blank ones."""
    spaces = [find_space(db, space) or 0]
    for entry, vector in vectors.items():
        _overwrite(db, spaces, entry, vector)


def damage(db: Connection) -> Iterator[str]:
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
