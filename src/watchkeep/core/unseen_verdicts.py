"""Refusing a decision that was made without knowing what a colleague has done since."""

import threading
from collections.abc import Iterable

from watchkeep.core import log
from watchkeep.core.errors import Conflict
from watchkeep.core.ids import record_id
from watchkeep.core.records import Record
from watchkeep.core.text import clip
from watchkeep.core.time import HOUR, show_time
from watchkeep.core.view import View

_RECENT = HOUR
_MOST_SHOWN = 50_000


class Shown:
    """The log position at which this process last showed each reader each record of the review queue."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._positions: dict[tuple[str, str], int] = {}

    @classmethod
    def of(cls, view: View) -> "Shown":
        if (shown := view.store.attached(cls)) is None:
            view.store.attach(shown := cls())
        return shown

    def add(self, view: View, records: Iterable[str]) -> None:
        with self._lock:
            if len(self._positions) > _MOST_SHOWN:
                self._positions.clear()
            self._positions |= {(view.reader.name, record): view.position for record in records}

    def position(self, view: View, record: Record) -> int | None:
        return self._positions.get((view.reader.name, record.id))


def require_current(view: View, record: Record, seen: int | None, verdict: str | None = None) -> None:
    """Raise a Conflict if the caller cannot have known the verdict that now holds on a record.

    `seen` is the position at which the caller read it. Giving the same `verdict` again undoes nothing.
    """
    standing = view.standing(record)
    if standing.annotation is None or standing.verdict == verdict:
        return
    last = log.load_cores(view.db, [standing.annotation])[standing.annotation]
    if seen is not None:
        unknown = last.position > seen
    elif view.names.text(last.author) == view.reader.name:
        unknown = False
    elif (shown := Shown.of(view).position(view, record)) is not None:
        unknown = last.position > shown
    else:
        # An agent's dispute asks for a person's verdict. A colleague's fresh verdict does not.
        unknown = not standing.live or (last.confirmed and not view.waited(last.written_at, _RECENT))
    if standing.successor and (unknown or seen is not None):
        raise Conflict(f"{last_verdict(view, record)}; decide on {record_id(standing.successor)} instead")
    if unknown:
        raise Conflict(f"{last_verdict(view, record)}; {_advice(view)}")


def require_known(view: View, others: Iterable[Record], decided: Record, seen: int | None) -> None:
    """The same for the other records that a decision changes, which may also have been written since."""
    if (known := Shown.of(view).position(view, decided) if seen is None else seen) is None:
        return
    for other in others:
        if other.position > known and view.names.text(other.author) != view.reader.name:
            raise Conflict(f"this would change {other.id}, which was written {_by(view, other)}; {_advice(view)}")
        if (view.standing(other).annotation or 0) > known:
            require_current(view, other, seen)


def last_verdict(view: View, record: Record) -> str:
    """As in "r7k2m9qx was retracted by dana at 2026-03-04 09:12 UTC (it is 80 now)"."""
    standing = view.standing(record)
    return deed(view, record, str(standing.verdict), standing.annotation or 0)


def deed(view: View, record: Record, what: str, position: int) -> str:
    """What the record at this position did to another. Of one that is hidden, neither author nor reason is given."""
    if (done := view.records([position]).get(position)) is None:
        return f"{record.id} was {what} by someone else"
    reason = done.text
    return f"{record.id} was {what} {_by(view, done)}" + (f" ({clip(reason, 200)})" if reason else "")


def _by(view: View, record: Record) -> str:
    return f"by {view.names.text(record.author)} at {show_time(record.recorded_at)}"


def _advice(view: View) -> str:
    return f"look again, or overrule that with seen={view.position} (--seen {view.position})"
