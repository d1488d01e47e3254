"""Finding the episodes that one alert has had, by the key that its sender gives it."""

from collections.abc import Iterator
from dataclasses import dataclass

from watchkeep.core.view import View
from watchkeep.episodes.chains import Thread, load_threads

_FOREVER = 2**62
_PAGE = 20


@dataclass(frozen=True)
class Occurrences:
    """Those that the reader may see. One that was retracted or erased is as if it had never been."""

    view: View
    key: str
    sender: str | None = None
    """Two named senders can have the same key for different alerts, so each keeps to its own."""

    def open(self) -> list[Thread]:
        return list(self._find("position IN (SELECT position FROM open_episodes) AND occurred_at <= ?", _FOREVER))

    def current(self) -> Thread | None:
        """The one that is open, else the last to begin."""
        return next(iter(self.open()), None) or self.last_begun_by(_FOREVER)

    def last_begun_by(self, time: int) -> Thread | None:
        return next(self._find("occurred_at <= ?", time), None)

    def first_begun_after(self, time: int) -> Thread | None:
        return next(self._find("occurred_at > ?", time, "ASC"), None)

    def _find(self, condition: str, time: int, order: str = "DESC") -> Iterator[Thread]:
        sql = (
            f"SELECT position FROM episodes WHERE external_key = ? AND {condition}"
            f" ORDER BY occurred_at {order}, position {order} LIMIT {_PAGE} OFFSET ?"
        )
        whole, passed = self.view.shifted(at=_FOREVER), 0
        while page := self.view.db.column(sql, self.key, time, passed):
            for position in page:
                thread = load_threads(whole, [position]).get(position)
                if thread and "text" in thread.opening.parts and not self._is_anothers(thread):
                    yield thread
            passed += len(page)

    def _is_anothers(self, thread: Thread) -> bool:
        """A file, or a stream with no name, may be any sender's."""
        opening = thread.opening
        if not self.sender or not opening.origin or opening.data.get("history"):
            return False
        return self.view.names.text(opening.origin) not in (self.sender, "<stream>", "<stdin>")
