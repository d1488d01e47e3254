"""Upkeep's tables: which loop may run which chore, when a jump of the clock was first seen, and word filters.

Leases run on the machine's clock, whatever clock the store was opened with.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress

from watchkeep.core import log, lookups
from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.errors import WatchkeepError
from watchkeep.core.index import Index, sealed
from watchkeep.core.records import Record
from watchkeep.core.store import Store
from watchkeep.core.time import Jump
from watchkeep.core.writer import WriteHook, Writer
from watchkeep.upkeep import (
    bloom,
    records,  # noqa: F401
)

# No loop takes a lease this long, so one that ends later dates from before the clock jumped back.
_LONGEST_LEASE = 600

BLOCK = 256
"""Block n is the records after position n * BLOCK, through (n + 1) * BLOCK."""
_BLOCKS_PER_SAVE = 64
_MOST_BYTES_FOR_A_WRITER = 1000 * BLOCK


class UpkeepIndex(Index):
    caches = (
        Table("leases", "chore TEXT, holder TEXT, expires REAL", key="chore"),
        Table("jumps_seen", "start INTEGER, seen INTEGER", key="start"),
    )
    copies_caches = False

    def audit(self, db: Connection) -> Iterator[str]:
        for chore, holder, expires in db.query("SELECT chore, holder, expires FROM leases"):
            if not (isinstance(holder, str) and isinstance(expires, float)):
                yield f"table leases: the row (chore={chore!r:.60}) was changed"


def take_lease(store: Store, chore: str, holder: str, seconds: float) -> bool:
    """Whether this holder has the lease now. Most calls only read."""
    with store.database.transaction("read") as db:
        current, left = _lease(db, chore)
    if current not in (None, holder):
        return False
    if left > seconds / 2:
        return True
    with store.database.transaction("cache") as db:
        if _lease(db, chore)[0] not in (None, holder):
            return False
        db.query("DELETE FROM leases WHERE chore = ?", chore)
        db.insert("leases", (chore, holder, time.time() + seconds))
    return True


def renew_leases(store: Store, holder: str, seconds: float) -> None:
    with store.database.transaction("cache") as db:
        db.query("UPDATE leases SET expires = ? WHERE holder = ?", time.time() + seconds, holder)


def release_leases(store: Store, holder: str, chores: list[str]) -> None:
    with store.database.transaction("cache") as db:
        db.query("DELETE FROM leases WHERE holder = ? AND chore IN ?", holder, chores)


def leased_chores(db: Connection) -> list[str]:
    """The chores that some loop holds."""
    return [chore for chore in db.column("SELECT chore FROM leases ORDER BY chore") if _lease(db, chore)[0]]


def _lease(db: Connection, chore: str) -> tuple[str | None, float]:
    """The holder, and the seconds left."""
    now = time.time()
    sql = "SELECT holder, expires FROM leases WHERE chore = ? AND expires > ? AND expires < ?"
    rows = db.query(sql, chore, now, now + _LONGEST_LEASE)
    return (rows[0][0], rows[0][1] - now) if rows else (None, 0)


def first_seen(db: Connection, jump: Jump) -> int:
    """When the jump ended or, if nothing has been written since, when a run of retention first found it."""
    seen = db.value("SELECT seen FROM jumps_seen WHERE start = ?", jump.start)
    return jump.end if seen is None else min(int(seen), jump.end)


def note_jumps(db: Connection, jumps: list[Jump]) -> None:
    """Keep when each of these was first seen, and forget any other: the clock has been put right."""
    rows = [(jump.start, first_seen(db, jump)) for jump in jumps]
    db.query("DELETE FROM jumps_seen")
    for row in rows:
        db.insert("jumps_seen", row)


class WordFilters(WriteHook):
    """For each block of the log, a Bloom filter of the words in its parts, so that an erasure need read few blocks.

    A block that has none is read whole. A filter would confirm a guess, so a drop removes that of its block.
    """

    kinds = None
    caches = (Table("word_filters", "block INTEGER, bits BLOB, seal INTEGER", key="block", wide=True),)

    def on_append(self, tx: Writer, record: Record) -> None:
        if record.position % BLOCK == 0:
            tx.after_commit(_Completed, lambda: _Completed(tx.store)).append(_block_of(record.position))

    def forget(self, db: Connection, before: Record, after: Record) -> None:
        db.query("DELETE FROM word_filters WHERE block = ?", _block_of(before.position))

    def audit(self, db: Connection) -> Iterator[str]:
        for row in db.stream("SELECT * FROM word_filters"):
            if row != sealed(*row[:-1]):
                yield f"table word_filters: a row (block={row[0]!r:.60}) was changed"


class _Completed(list[int]):
    """The blocks that a write has completed. It filters the light ones, and leaves the rest to `fill_filters`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def __call__(self) -> None:
        # The write itself has committed, so it must not seem to fail.
        with suppress(WatchkeepError):
            _fill(self._store, self, _MOST_BYTES_FOR_A_WRITER)


def fill_filters(store: Store) -> None:
    """Give a filter to each complete block that lacks one."""
    with store.database.transaction("read") as db:
        complete = range(log.read_head(db).size // BLOCK)
        lacking = sorted(set(complete).difference(db.column("SELECT block FROM word_filters")))
    _fill(store, lacking, None)


def likely_spans(
    db: Connection, wanted: Collection[Collection[bytes]], *, after: int, through: int
) -> Iterator[tuple[int, int]]:
    """The stretches that may hold all the words of any of these sets, each as its `after` and its `through`."""
    blocks = range(after // BLOCK, _block_of(through) + 1)
    hashed = [bloom.hashes_of(words).tolist() for words in wanted]
    for first in blocks[::1000]:
        rows = db.query("SELECT * FROM word_filters WHERE block >= ? AND block < ?", first, first + 1000)
        filters = {row[0]: row[1] for row in rows if row == sealed(*row[:-1])}
        for block in range(first, min(first + 1000, blocks.stop)):
            bits = filters.get(block)
            if bits is None or any(bloom.may_hold(bits, words) for words in hashed):
                yield max(after, block * BLOCK), min(through, (block + 1) * BLOCK)


def _fill(store: Store, blocks: list[int], most_bytes: int | None) -> None:
    from watchkeep.upkeep.mentions import words_in  # Its patterns would slow every start.

    for start in range(0, len(blocks), _BLOCKS_PER_SAVE):
        made = {}
        with store.database.transaction("read") as db:
            head = log.read_head(db)
            for block in blocks[start : start + _BLOCKS_PER_SAVE]:
                after, through = block * BLOCK, (block + 1) * BLOCK
                if through <= head.size and (not most_bytes or lookups.part_bytes(db, after, through) <= most_bytes):
                    made[block] = bloom.filter_of(words_in(lookups.parts_between(db, after, through)))
        if made:
            _save(store, made, head)


def _save(store: Store, made: dict[int, bytes], read_at: log.Head) -> None:
    with store.database.transaction("cache") as db:
        if log.read_head(db, read_at.mark).rewound:
            return
        dropped_from = set(map(_block_of, lookups.dropped_after(db, read_at.size)))
        db.query("DELETE FROM word_filters WHERE block IN ?", list(made))
        for block in made.keys() - dropped_from:
            db.insert("word_filters", sealed(block, made[block]))


def _block_of(position: int) -> int:
    return (position - 1) // BLOCK


INDEXES: tuple[Index, ...] = (UpkeepIndex(), WordFilters())
