"""The records that make up each episode, gathered under one view."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from watchkeep.core.records import Record, Standing
from watchkeep.core.view import View

UPDATE = "alert_update"
"""The kind of record which says that an alert still fires and, if it has a text, what has changed."""


class Event(NamedTuple):
    """A live record that follows an opening."""

    position: int
    kind: str
    data: dict[str, Any]
    trusted: bool
    standing: Standing
    record: Record | None
    """None when it is hidden from the reader, or is bulky signals."""

    def yields_to(self, outcome: str, *, trusted: bool) -> bool:
        """Whether a later closing overrides this one: a real outcome does `unknown`, a confirmed an observed one."""
        return (self.data["outcome"] == "unknown" and outcome != "unknown") or (trusted and not self.trusted)


@dataclass
class Thread:
    opening: Record
    standing: Standing
    events: list[Event] = field(default_factory=list)

    def visible(self, kind: str) -> list[tuple[Event, Record]]:
        return [(event, event.record) for event in self.events if event.kind == kind and event.record]

    @property
    def latest(self) -> Record:
        """The record that describes it now: the opening, or an alert's last change."""
        return next((record for _, record in reversed(self.visible(UPDATE)) if "text" in record.parts), self.opening)

    @property
    def updates(self) -> list[dict[str, Any]]:
        return [event.data for event in self.events if event.kind == UPDATE]

    @property
    def closing(self) -> Event | None:
        """The one that holds. A recovery says nothing of the outcome, so it overrides none."""
        held = None
        for event in (event for event in self.events if event.kind == "closing"):
            trusted = event.trusted and "recovered" not in event.data
            if held is None or held.yields_to(event.data["outcome"], trusted=trusted):
                held = event
        return held

    @property
    def recovered_at(self) -> int | None:
        return next((event.data["at"] for event in self.events if event.data.get("recovered")), None)

    @property
    def members(self) -> list[int]:
        joins = [event.data for event, _ in self.visible("join")]
        return [join["member"] for join in joins if join["episode"] == self.opening.position]

    @property
    def incident(self) -> int | None:
        joins = [event.data for event, _ in self.visible("join")]
        return next((join["episode"] for join in joins if join["member"] == self.opening.position), None)


def load_threads(view: View, positions: Iterable[int]) -> dict[int, Thread]:
    """The visible episodes among these that have not been retracted, in the order asked."""
    openings = {position: record for position, record in view.records(positions).items() if record.kind == "episode"}
    if not openings:
        return {}
    rows = view.db.query("SELECT * FROM episode_events WHERE episode IN ? ORDER BY episode, position", list(openings))
    rows = [row for row in rows if row[1] <= view.position and (row[5] is None or row[5] <= view.at)]
    standings = view.standings([*openings, *(row[1] for row in rows)])
    records = view.records(row[1] for row in rows if row[2] != "signals")
    events: defaultdict[int, list[Event]] = defaultdict(list)
    for episode, position, kind, confirmed, data, _ in rows:
        if (standing := standings[position]).live:
            trusted = standing.trusted(bool(confirmed))
            events[episode].append(Event(position, kind, json.loads(data), trusted, standing, records.get(position)))
    return {
        position: Thread(opening, standings[position], events[position])
        for position, opening in openings.items()
        if standings[position].verdict != "retracted"
    }


def changed_since(view: View, position: int) -> set[int]:
    """The episodes that were opened, added to or judged after a position, hidden ones included.

    An earlier `at`, renamed faults, links and moved entities change how episodes read too, and are not counted.
    """
    span = (position, view.position)
    judged = view.db.column("SELECT target FROM annotations WHERE position > ? AND position <= ?", *span)
    changed: set[int] = set()
    for select in ("SELECT position FROM episodes", "SELECT episode FROM episode_events"):
        changed.update(view.db.column(f"{select} WHERE position > ? AND position <= ?", *span))
        changed.update(view.db.column(f"{select} WHERE position IN ?", judged))
    # An incident reads differently when one of its members does.
    joins = view.db.column("SELECT data FROM episode_events WHERE episode IN ? AND kind = 'join'", list(changed))
    return changed | {json.loads(join)["episode"] for join in joins}
