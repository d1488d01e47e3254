"""Incidents, as the ground truth that notices are measured against."""

from collections.abc import Iterable
from typing import NamedTuple

from watchkeep.core.records import Record
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.episodes.chains import Thread, load_threads

WARNING = DAY
"""Something counts as a warning of an incident that follows within this time."""


class Incident(NamedTuple):
    record: Record
    time: int
    entities: tuple[int, ...]
    causes: tuple[int, ...]
    members: list[int]


def incidents_since(view: View, since: int, *, about: Iterable[int] | None = None) -> list[Incident]:
    """All, or those about these entities, oldest first. Each counts once, and none that is disputed or dropped."""
    sql = "SELECT occurred_at, position FROM episodes WHERE kind = 'incident' AND"
    if about is None:
        rows = view.db.query(f"{sql} occurred_at >= ? AND occurred_at <= ?", since, view.at)
    else:
        rows = view.db.query(f"{sql} position IN ?", view.about(about, ["episode"]))
    threads = load_threads(view, [position for time, position in sorted(rows) if since <= time <= view.at])
    return [
        Incident(
            thread.opening,
            thread.opening.data["at"],
            thread.opening.about,
            tuple(
                entity for _, finding in thread.visible("finding") if not finding.dropped for entity in finding.about
            ),
            thread.members,
        )
        for thread in threads.values()
        if _counts(thread)
    ]


def _counts(thread: Thread) -> bool:
    superseded = thread.closing and thread.closing.data["outcome"] == "superseded"
    standing = thread.standing
    return standing.live and not (
        standing.disputed or superseded or thread.incident or "text" in thread.opening.dropped
    )
