"""Working out what to write without holding the write lock."""

from collections.abc import Callable, Iterable

from watchkeep.core.records import Record
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.watch.queries import MISS, NOTICE, PROPOSAL, STEP

Write = Callable[[Writer], Record | None]
Plan = Callable[[View], Iterable[Write]]


def carry_out(session: Session, plan: Plan, degraded: list[str]) -> list[Record]:
    """Plan on a snapshot, then write. If another pass or an erasure came between, plan again under the lock."""
    with session.read() as view:
        view.degraded = degraded
        writes, position = list(plan(view)), view.position
    if not writes:
        return []
    with session.write() as tx:
        tx.degraded = degraded
        sql = "SELECT position FROM records WHERE kind IN ? AND position > ? LIMIT 1"
        if tx.db.value(sql, [NOTICE, PROPOSAL, STEP, MISS, "drop"], position):
            writes = list(plan(tx))
        return [record for write in writes if (record := write(tx))]
