"""What monitors used to feed."""

from typing import NamedTuple

from watchkeep.core.view import View
from watchkeep.feeds.records import CheckRecord
from watchkeep.watch.monitors.settings import MONITORS, could_fill, has_text


class _Fed(NamedTuple):
    """What one monitor fed between two log positions. The entity and the name may hold a `{label}`."""

    entity: str
    name: str
    is_check: bool
    start: int
    end: int | None


class MonitorHistory:
    """What monitors have fed. A series or a check that stops because its monitor was removed is no fault."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._fed: list[_Fed] = []
        ends: dict[str, int] = {}
        for record in MONITORS.history(view):
            key = record.setting["key"]
            if monitor := MONITORS.value(record):
                span = record.position, ends.get(key)
                # A name of labels alone would claim every series that anyone else feeds to the entity.
                self._fed += [_Fed(monitor.entity, name, False, *span) for name in monitor.series if has_text(name)]
                if monitor.max_age:
                    self._fed.append(_Fed(monitor.entity, "freshness", True, *span))
            ends[key] = record.position

    @property
    def any_ended(self) -> bool:
        return any(fed.end for fed in self._fed)

    def abandoned(self, entity: int, name: str, *, is_check: bool, last_fed: int) -> bool:
        """Whether it was last fed, at that position, under a monitor that has gone, and no other has taken over."""
        # Only a format 1 monitor's check needs this. An import's has an origin, and any later one a key.
        if any(one.origin or "key" in one.check for one in self._view.load(CheckRecord, [last_fed]).values()):
            return False
        entity_id = self._view.names.text(entity)
        matching = [
            fed
            for fed in self._fed
            if fed.is_check == is_check and could_fill(fed.name, name) and could_fill(fed.entity, entity_id)
        ]
        return all(fed.end for fed in matching) and any(fed.start < last_fed < (fed.end or 0) for fed in matching)
