"""The log's own tables: appending records to them and loading records back."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.clock import SKEW
from watchkeep.core.errors import Corrupt, Unavailable
from watchkeep.core.ids import record_id
from watchkeep.core.proof import merkle
from watchkeep.core.proof.header import SALT_BYTES, commit, encode_header
from watchkeep.core.proof.merkle import HASH_BYTES
from watchkeep.core.records import CORE, PAYLOAD, Record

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
        " (SELECT MAX(position) FROM records WHERE kind = 'drop'), (SELECT MAX(position) FROM moves),"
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


def write_head(db: Connection, head: Head) -> None:
    db.query(
        "UPDATE head SET size = ?, recorded_at = ?, frontier = ?", head.size, head.recorded_at, b"".join(head.frontier)
    )


def append(db: Connection, head: Head, record: Record, parts: Mapping[str, bytes]) -> None:
    if (clock := head.confirmed(record.recorded_at)) != record.recorded_at:
        record.clock = clock
    commitments, salts = {}, os.urandom(SALT_BYTES * (1 + len(parts)))
    for name, body in {CORE: record.encode_core(), **parts}.items():
        salt, salts = salts[:SALT_BYTES], salts[SALT_BYTES:]
        commitments[name] = commit(salt, body)
        db.insert("parts", (record.position, name, salt, body, None))
    header = encode_header(record.position, record.kind, record.recorded_at, commitments)
    hashes = merkle.append(head.frontier, head.size, merkle.leaf_hash(header))
    db.insert("records", (record.position, record.kind, record.recorded_at, header, b"".join(hashes)))
    head.size, head.recorded_at = record.position, record.recorded_at


def load(db: Connection, positions: Iterable[int]) -> dict[int, Record]:
    """The records at these positions, in the order asked, whoever may see them. Features read through a View."""
    if not (wanted := list(positions)):
        return {}
    rows = db.query(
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
    return {row[0]: _parse(*row) for row in db.query(f"{sql} WHERE position IN ? AND name = ?", positions, CORE)}


def recorded_at(db: Connection, position: int) -> int:
    """When the record at this position was written. The empty log dates from the epoch."""
    return int(db.value("SELECT recorded_at FROM records WHERE position = ?", position) or 0)


def _parse(position: int, kind: str, time: int, core: bytes) -> Record:
    try:
        return Record.from_core(position, kind, time, core)
    except (ValueError, TypeError, AttributeError):
        raise _damaged(position) from None


def _damaged(position: int) -> Corrupt:
    return Corrupt(f"record {record_id(position)} is damaged; run `watchkeep ledger verify --deep`")
