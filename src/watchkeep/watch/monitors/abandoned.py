"""What monitors used to feed. A series or a check that stops because its monitor was removed is no fault."""

from typing import NamedTuple

from watchkeep.connectors.prometheus import could_fill, has_text
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.watch.monitors.settings import MONITORS


class _Feed(NamedTuple):
    """The entity and the name may hold a `{label}`. `start` and `end` are log positions."""

    entity: str
    name: str
    is_check: bool
    start: int
    end: int | None


class MonitorHistory:
    def __init__(self, view: View) -> None:
        self._view = view
        self._feeds: list[_Feed] = []
        ends: dict[str, int] = {}
        sql = "SELECT position FROM settings WHERE section = ? ORDER BY position DESC"
        for record in view.stream(view.db.column(sql, MONITORS.section)):
            key = record.json("setting")["key"]
            self._feeds += _feeds_of(record, ends.get(key))
            ends[key] = record.position

    @property
    def any_ended(self) -> bool:
        return any(feed.end for feed in self._feeds)

    def abandoned(self, entity: int, name: str, *, is_check: bool, last_fed: int) -> bool:
        """Whether it was last fed, at that position, under a monitor that has gone, and no other has taken over."""
        # Only a format 1 monitor's check needs this. An import's has an origin, and any later one a key.
        if is_check and any(r.origin or "key" in r.json("check", {}) for r in self._view.stream([last_fed])):
            return False
        entity_id = self._view.names.text(entity)
        feeds = [
            feed
            for feed in self._feeds
            if feed.is_check == is_check and could_fill(feed.name, name) and could_fill(feed.entity, entity_id)
        ]
        return all(feed.end for feed in feeds) and any(feed.start < last_fed < (feed.end or 0) for feed in feeds)


def _feeds_of(record: Record, end: int | None) -> list[_Feed]:
    monitor = MONITORS.value(record)
    if monitor is None:
        return []
    named = [(name, False) for name in monitor.series]
    named += [("freshness", True)] if monitor.max_age else []
    # A name of labels alone would claim every series that anyone else feeds to the entity.
    return [_Feed(monitor.entity, name, is_check, record.position, end) for name, is_check in named if has_text(name)]
