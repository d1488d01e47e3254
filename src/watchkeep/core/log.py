"""The log's own tables: appending records, loading them, and checking them against their headers and the tree."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple, cast

from watchkeep.core.backends.database import Connection, Database, Row, Table
from watchkeep.core.errors import Corrupt, Unavailable
from watchkeep.core.ids import record_id
from watchkeep.core.kinds import CallRecord, DropRecord, NameRecord, UpgradeRecord
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import (
    SALT_BYTES,
    Header,
    commit,
    decode_header,
    encode_header,
    opens,
    pack_header,
    unpack_header,
)
from watchkeep.core.proof.merkle import HASH_BYTES
from watchkeep.core.records import CORE, PAYLOAD, PLACE, DropCause, Record, Space
from watchkeep.core.time import SKEW

FORMAT = 2

Basis = tuple[str, int]
Mark = tuple[int, bytes]
"""A size that the log has had, and the last hash that it then held."""
NO_MARK: Mark = (0, b"")

TABLES = (
    Table(
        "head",
        "format INTEGER, identity TEXT, size INTEGER, recorded_at INTEGER, frontier BLOB, checkpoint TEXT",
        key="format",
    ),
    # `hashes` holds the roots of the perfect subtrees that end at this leaf, from the leaf upward.
    Table(
        "records",
        "position INTEGER, kind TEXT, recorded_at INTEGER, header BLOB, hashes BLOB",
        key="position",
        indexes=("kind, position",),
    ),
    # A dropped part keeps its row, with its cause in place of its salt and body.
    Table("parts", "position INTEGER, name TEXT, salt BLOB, body BLOB, dropped TEXT", key="position, name", wide=True),
)


@dataclass(slots=True)
class Head:
    """The end of the log, as one transaction sees it."""

    identity: str
    size: int
    recorded_at: int
    frontier: list[bytes]
    last_drop: int
    last_move: int
    """The position at which an entity last changed domain."""
    rewound: bool = False
    """The log lacks a mark that it once had, as after a restore or a failover to a lagging standby."""
    clock: int | None = None
    """What the clock read when the call in hand began."""
    retry_key: str | None = None
    """That of the call in hand, until a record has taken it."""

    @property
    def mark(self) -> Mark:
        return (self.size, self.frontier[-1]) if self.frontier else NO_MARK

    def confirmed(self, time: int) -> int:
        """The time or, where only the log has reached it and the clock has not, the clock's."""
        return self.clock if self.clock is not None and self.clock + SKEW < time <= self.recorded_at else time

    @property
    def basis(self) -> Basis:
        """What was worked out under another basis may hold what a drop took, or come from a mirror's earlier log."""
        return self.identity, self.last_drop

    def copy(self) -> "Head":
        return replace(self, frontier=self.frontier.copy(), rewound=False)


def read_head(db: Connection, earlier: Mark = NO_MARK) -> Head:
    rows = db.query(
        "SELECT format, identity, size, recorded_at, frontier,"
        f" (SELECT MAX(position) FROM records WHERE kind = '{DropRecord.kind}'), (SELECT MAX(position) FROM moves),"
        " (SELECT hashes FROM records WHERE position = ?) FROM head",
        earlier[0],
    )
    if len(rows) != 1:
        raise Corrupt(f"the table head has {len(rows)} rows in place of one")
    version, identity, size, recorded_at, packed, last_drop, last_move, hashes = rows[0]
    if version != FORMAT:
        raise Unavailable(f"the store has changed to format {version} since it was opened; upgrade watchkeep")
    frontier = [packed[start : start + HASH_BYTES] for start in range(0, len(packed), HASH_BYTES)]
    rewound = (hashes or b"")[-HASH_BYTES:] != earlier[1]
    return Head(identity, size, recorded_at, frontier, last_drop or 0, last_move or 0, rewound)


def latest_mark(database: Database) -> Mark:
    ((size, frontier),) = database.glance("SELECT size, frontier FROM head")
    return size, frontier[-HASH_BYTES:]


def read_identity(db: Connection) -> tuple[str, str]:
    """The store's identity, and its latest checkpoint."""
    return cast(tuple[str, str], db.query("SELECT identity, checkpoint FROM head")[0])


def write_head(db: Connection, head: Head) -> None:
    db.query(
        "UPDATE head SET size = ?, recorded_at = ?, frontier = ?", head.size, head.recorded_at, b"".join(head.frontier)
    )


def append(db: Connection, head: Head, record: Record, parts: Mapping[str, bytes]) -> None:
    # Another call may have written since this one began, as from an import's `progress`.
    record.recorded_at = max(record.recorded_at, head.recorded_at)
    if record.recorded_at != head.clock and (clock := head.confirmed(record.recorded_at)) != record.recorded_at:
        record.clock = clock
    position, commitments = record.position, {}
    salts, used = os.urandom(SALT_BYTES * (1 + len(parts))), 0
    for name, body in (CORE, record.encode_core()), *parts.items():
        salt = salts[used : (used := used + SALT_BYTES)]
        commitments[name] = commit(salt, body)
        db.insert("parts", (position, name, salt, body, None))
    header = encode_header(position, record.kind, record.recorded_at, commitments)
    hashes = merkle.append(head.frontier, head.size, merkle.leaf_hash(header))
    db.insert("records", (position, record.kind, record.recorded_at, pack_header(commitments), b"".join(hashes)))
    head.size, head.recorded_at = record.position, record.recorded_at


def load(db: Connection, positions: Iterable[int]) -> dict[int, Record]:
    """The records at these positions, in the order asked, whoever may see them. Features read through a View."""
    if not (wanted := list(positions)):
        return {}
    rows = _reader(db, wanted)(
        f"SELECT position, kind, recorded_at, name, CASE WHEN name != '{PAYLOAD}' THEN body END, dropped"
        " FROM records JOIN parts USING (position) WHERE position IN ?",
        wanted,
    )
    found = {row[0]: _parse(row[0], row[1], row[2], row[4]) for row in rows if row[3] == CORE}
    for position, _, _, name, body, dropped in rows:
        if position not in found or not isinstance(body, bytes | None):
            raise _damaged(position)
        if dropped:
            found[position].dropped[name] = dropped
        elif name != CORE and body is not None:
            found[position].parts[name] = body
    return {position: found[position] for position in wanted if position in found}


def load_cores(db: Connection, positions: list[int]) -> dict[int, Record]:
    """Like `load`, without the parts."""
    sql = "SELECT position, kind, recorded_at, body FROM records JOIN parts USING (position)"
    rows = _reader(db, positions)(f"{sql} WHERE position IN ? AND name = ?", positions, CORE)
    return {row[0]: _parse(*row) for row in rows}


def _reader(db: Connection, positions: list[int]) -> Callable[..., list[Row]]:
    """To read earlier records, those that wait in the buffer need not be sent."""
    last = max(positions, default=0)
    firsts = (next(db.waiting(table), None) for table in ("records", "parts"))
    return db.query if any(row and row[0] <= last for row in firsts) else db.peek


def recorded_at(db: Connection, position: int) -> int:
    """When the log reached this position, which never goes back. The empty log dates from the epoch."""
    rows = db.query(
        "SELECT recorded_at, (SELECT body FROM parts WHERE name = ? AND position ="
        " (SELECT MIN(position) FROM records WHERE kind = ? AND position > ?)) FROM records WHERE position = ?",
        CORE,
        UpgradeRecord.kind,
        position,
        position,
    )
    time, upgrade = rows[0] if rows else (0, None)
    return int(max([time, *(reached for at, reached in _setbacks_in(upgrade) if at <= position)]) if upgrade else time)


def find_setbacks(db: Connection) -> list[list[int]]:
    """What an `UpgradeRecord` would list."""
    rows = db.query(
        "SELECT later.position, earlier.recorded_at FROM records later JOIN records earlier"
        " ON earlier.position = later.position - 1 WHERE later.recorded_at < earlier.recorded_at ORDER BY 1"
    )
    return [list(row) for row in rows]


@lru_cache(maxsize=8)
def _setbacks_in(core: bytes) -> list[list[int]]:
    return cast(UpgradeRecord, Record.from_core(0, UpgradeRecord.kind, 0, core)).setbacks


def _parse(position: int, kind: str, time: int, core: bytes) -> Record:
    try:
        return Record.from_core(position, kind, time, core)
    except (ValueError, TypeError, AttributeError):
        raise _damaged(position) from None


def _damaged(position: int) -> Corrupt:
    return Corrupt(f"record {record_id(position)} is damaged; run `watchkeep ledger verify --deep`")


# The log as it is stored, salts and hashes included: what is verified, copied and exported.

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
"""What reading a record raises when watchkeep did not write it."""


class StoredPart(NamedTuple):
    salt: bytes | None
    body: bytes | None
    dropped: DropCause | None


class StoredRecord(NamedTuple):
    position: int
    kind: str
    recorded_at: int
    header: bytes
    hashes: bytes
    parts: dict[str, StoredPart]

    def parse(self) -> Record:
        record = Record.from_core(self.position, self.kind, self.recorded_at, self.parts[CORE].body or b"")
        for name, part in self.parts.items():
            if part.dropped:
                record.dropped[name] = part.dropped
            elif name not in (CORE, PAYLOAD) and part.body is not None:
                record.parts[name] = part.body
        return record

    def insert(self, db: Connection) -> None:
        packed = pack_header(decode_header(self.header).commitments)
        header = packed if unpack_header(*self[:3], packed) == self.header else self.header
        db.insert("records", (*self[:3], header, self.hashes))
        for name, part in self.parts.items():
            db.insert("parts", (self.position, name, *part))


def read_log(db: Connection) -> Iterator[StoredRecord]:
    """Every record, in order, in bounded memory."""
    rows = db.stream(
        "SELECT position, kind, recorded_at, header, hashes, name, salt, body, dropped"
        " FROM records LEFT JOIN parts USING (position) ORDER BY position"
    )
    for fields, parts in groupby(rows, itemgetter(slice(5))):
        kept = {row[5]: StoredPart(*row[6:]) for row in parts if row[5] is not None}
        yield StoredRecord._make((*fields[:3], unpack_header(*fields[:4]), fields[4], kept))


def name_record(position: int) -> str:
    return f"record {record_id(position)} (position {position})"


def name_missing(first: int, last: int) -> str:
    if first == last:
        return f"{name_record(first)} is missing from the table records"
    return f"{name_record(first)} to {name_record(last)} are missing from the table records"


_GOES_BACK = "its time is before that of an earlier record"


def _format_1_could_set_back(header: Header) -> bool:
    """Format 1 dated a record by when its call began, even if a call inside that one had written since.

    That befell a keyed import's result, what an import wrote after its `progress` had written, and their new names.
    """
    is_result = header.kind == CallRecord.kind and "outcome" in header.commitments
    return is_result or PLACE in header.commitments or header.kind == NameRecord.kind


class LogAudit:
    """Give it every record in order, then call `finish`. Each fault is named once, at the record that has it."""

    def __init__(self) -> None:
        self.size = 0
        self.recorded_at = 0
        self.frontier: list[bytes] | None = []
        """Worked out from the headers alone. None once a fault has broken the tree."""
        self.dropped = {"erased": 0, "expired": 0}
        self._unexplained: dict[tuple[int, str], str] = {}
        self._setbacks: list[list[int]] = []
        """Those that an `UpgradeRecord` may yet account for."""
        self._upgraded = False

    def check(self, stored: StoredRecord) -> Iterator[str]:
        if stored.position <= self.size:
            yield f"the table records has a row out of place, at position {stored.position}"
            return
        if stored.position > self.size + 1:
            self.frontier = None
            yield name_missing(self.size + 1, stored.position - 1)
        faults = list(self._faults(stored))
        self.size = stored.position
        yield from (f"{name_record(stored.position)}: {fault}" for fault in faults)
        if stored.kind == DropRecord.kind and not faults:
            yield from self._explain_drops(stored)
        elif stored.kind == UpgradeRecord.kind and not faults:
            yield from self._explain_setbacks(stored)

    def finish(self) -> Iterator[str]:
        for position, _ in self._setbacks:
            yield f"{name_record(position)}: {_GOES_BACK}"
        for (position, name), cause in self._unexplained.items():
            yield f"{name_record(position)}: its part {name!r} is marked {cause}, but no drop in the log says so"

    def _faults(self, stored: StoredRecord) -> Iterator[str]:
        if not (header := self._header(stored)):
            self.frontier = None
            yield "its kind, time, header or hash in the table records was changed"
            return
        if header[:3] != stored[:3]:
            yield "its position, kind or time in the table records is not what its header says"
        if header.recorded_at < self.recorded_at:
            if self._upgraded or not _format_1_could_set_back(header):
                yield _GOES_BACK
            else:
                self._setbacks.append([stored.position, self.recorded_at])
        self.recorded_at = header.recorded_at
        if self.frontier is not None:
            hashes = merkle.append(self.frontier, self.size, stored.hashes[:HASH_BYTES])
            if b"".join(hashes) != stored.hashes:
                self.frontier = None
                yield "its hashes in the table records do not match the records up to it"
        yield from self._part_faults(stored, header)

    def _header(self, stored: StoredRecord) -> Header | None:
        try:
            intact = merkle.leaf_hash(stored.header) == stored.hashes[:HASH_BYTES]
            return decode_header(stored.header) if intact else None
        except (ValueError, TypeError):
            return None

    def _part_faults(self, stored: StoredRecord, header: Header) -> Iterator[str]:
        for name in sorted(header.commitments.keys() - stored.parts.keys()):
            yield f"its part {name!r} is missing from the table parts"
        for name, (salt, body, cause) in stored.parts.items():
            if name not in header.commitments:
                yield f"its header has no part {name!r:.40}, which was inserted in the table parts"
            elif cause in self.dropped and name != CORE and salt is None and body is None:
                self.dropped[cause] += 1
                self._unexplained[stored.position, name] = cause
            elif not (
                cause is None
                and isinstance(salt, bytes)
                and isinstance(body, bytes)
                and opens(header.commitments[name], salt, body)
            ):
                yield f"its part {name!r} in the table parts was changed"

    def _explain_setbacks(self, upgrade: StoredRecord) -> Iterator[str]:
        try:
            accounted = cast(UpgradeRecord, upgrade.parse()).setbacks == self._setbacks
        except MALFORMED:
            accounted = False
        if accounted:
            self._setbacks = []
        else:
            yield f"{name_record(upgrade.position)} is an upgrade that does not list where the time goes back"
        self._upgraded = True

    def _explain_drops(self, drop: StoredRecord) -> Iterator[str]:
        try:
            record = cast(DropRecord, drop.parse())
            cause, parts = record.cause, [(int(target), str(name)) for target, names in record.taken for name in names]
        except MALFORMED:
            yield f"{name_record(drop.position)} is a drop that does not say what it dropped"
            return
        for position, name in parts:
            if self._unexplained.pop((position, name), None) != cause:
                act = f"{cause} by {record_id(drop.position)}"
                yield f"{name_record(position)}: its part {name!r} was {act}, but is not marked so"


# A mirror's copy of a log, which has gaps where its reader may not see.


def clear(db: Connection, derived: Iterable[Table]) -> None:
    """Empty the log and these tables, and give it a new identity."""
    for name in ("records", "parts", *(table.name for table in derived)):
        db.query(f"DELETE FROM {name}")
    db.query("UPDATE head SET identity = ?, size = 0, recorded_at = 0, frontier = ?", os.urandom(8).hex(), b"")


def mark_dropped(db: Connection, position: int, name: str, cause: DropCause) -> None:
    """Add a part that had been dropped before it was copied."""
    db.insert("parts", (position, name, None, None, cause))


def copy_name(db: Connection, number: int, space: Space, text: str | None, domain: int) -> None:
    """Know a name, or know it anew, without the record that logs it."""
    db.query("DELETE FROM names WHERE number = ?", number)
    db.insert("names", (number, space, text, domain))
