"""Upkeep's tables: which loop may run which chore, and when retention first saw a jump of the clock.

Leases run on the machine's clock, whatever clock the store was opened with.
"""

import time
from collections.abc import Iterator

from watchkeep.core.backends.database import Connection, Table
from watchkeep.core.index import Index
from watchkeep.core.store import Store
from watchkeep.core.time import Jump
from watchkeep.upkeep import records  # noqa: F401

# No loop takes a lease this long, so one that ends later dates from before the clock jumped back.
_LONGEST_LEASE = 600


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


INDEXES: tuple[Index, ...] = (UpkeepIndex(),)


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
