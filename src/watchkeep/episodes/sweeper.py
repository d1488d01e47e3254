"""Closing, as `unknown`, what has stayed open too long."""

from typing import get_args

from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.time import DAY, SECOND
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.alerts import last_heard
from watchkeep.episodes.chains import Thread, load_threads
from watchkeep.episodes.models import Kind
from watchkeep.episodes.writing import close_episode

_DEFAULT_BOUNDS: dict[Kind, int] = {"incident": 14 * DAY, "alert": 7 * DAY, "mission": DAY, "action": DAY}


class Bound(Model):
    seconds: float


BOUNDS = Setting("sweep", Bound)


def bounds(view: View) -> dict[Kind, int]:
    """How long an episode of each kind may stay open. For an alert, that counts from when it was last heard."""
    chosen = BOUNDS.all(view)
    return {k: round(chosen[k].seconds * SECOND) if k in chosen else _DEFAULT_BOUNDS[k] for k in get_args(Kind)}


def sweep(tx: Writer) -> list[str]:
    sql = "SELECT position FROM open_episodes WHERE kind = ? AND occurred_at < ?"
    cutoffs = {kind: tx.surely_ago(bound) for kind, bound in bounds(tx).items()}
    overdue = sorted(position for kind, cutoff in cutoffs.items() for position in tx.db.column(sql, kind, cutoff))
    openings = [
        thread.opening
        for thread in load_threads(tx, overdue).values()
        if (heard := last_heard(thread)) is None or heard < cutoffs["alert"]
    ]
    for opening in openings:
        close_episode(tx.stamping(source="system"), opening, "unknown")
    return [opening.id for opening in openings]


def was_swept(thread: Thread) -> bool:
    """Whether it is closed only because nothing was heard of it."""
    closings = [event for event in thread.events if event.kind == "closing"]
    return bool(closings) and all(
        event.record and event.record.source == "system" and event.data["outcome"] == "unknown" for event in closings
    )
