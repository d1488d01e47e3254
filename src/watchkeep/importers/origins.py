"""How often each origin is imported, and which have gone quiet."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from watchkeep.core.ids import record_id
from watchkeep.core.results import Model
from watchkeep.core.time import DAY, HOUR, SECOND, moment, show_duration
from watchkeep.core.view import View

RECENT_IMPORTS = 11

_KNOWN = "FROM imports WHERE origin = ? AND scope = ? AND time <= ? AND position <= ?"


class OriginStatus(Model):
    origin: str
    scope: str
    """What it supplies, such as `dbt` or `compose`."""
    imports: int
    latest: datetime
    record: str
    """The latest import. Retract it to say that no more are expected."""
    usual_gap_seconds: float | None
    overdue: bool
    warning: str | None


class _Rhythm(NamedTuple):
    name: str
    scope: str
    origin: int
    latest: int
    position: int
    gap: int | None
    overdue: bool


def usual_gap(times: Sequence[int], *, dated: bool) -> int | None:
    """None until there is a rhythm. A few undated imports in one sitting are somebody's edits, and make none."""
    recent = sorted(set(times))[-RECENT_IMPORTS:]
    if len(recent) < 3 or (not dated and recent[-1] - recent[0] < DAY):
        return None
    return median_low(later - earlier for earlier, later in pairwise(recent))


def patience(times: Sequence[int], gap: int) -> int:
    """How long a silence may last. The longest recent gap allows for weekends."""
    longest = max(later - earlier for earlier, later in pairwise(sorted(times)[-RECENT_IMPORTS:]))
    return max(2 * gap, min(longest * 5 // 4, 4 * DAY), HOUR)


def list_origins(view: View) -> list[OriginStatus]:
    """Those whose latest import the reader may see."""
    sql = "SELECT DISTINCT origin, scope FROM imports WHERE position <= ?"
    rhythms = _rhythms(view, view.db.query(sql, view.position))
    visible = view.records(rhythm.position for rhythm in rhythms)
    return [_status(view, rhythm) for rhythm in rhythms if rhythm.position in visible]


def overdue_origins(view: View, origins: Collection[int]) -> list[OriginStatus]:
    """Which are overdue among the origins of records that the reader has seen (`Record.origin`, `Claim.origin`)."""
    rhythms = _rhythms(view, [(origin, scope) for origin in set(origins) for scope in _scopes(view, origin)])
    return [_status(view, rhythm) for rhythm in rhythms if rhythm.overdue]


def _scopes(view: View, origin: int) -> Iterator[str]:
    """A look-up for each, where DISTINCT would read every import that the origin ever had."""
    sql, scope = "SELECT scope FROM imports WHERE origin = ? AND scope > ? ORDER BY scope LIMIT 1", ""
    while scope := view.db.value(sql, origin, scope):
        yield scope


def _rhythms(view: View, supplies: Iterable[tuple[int, str]]) -> list[_Rhythm]:
    # Several imports can bear one time, so more are read than `usual_gap` counts.
    sql = f"SELECT time, position, dated {_KNOWN} ORDER BY time DESC, position DESC LIMIT {4 * RECENT_IMPORTS}"
    rhythms = []
    for origin, scope in supplies:
        if imports := view.db.query(sql, origin, scope, view.at, view.position):
            times, (latest, position, dated) = [row[0] for row in imports], imports[0]
            gap = usual_gap(times, dated=bool(dated))
            overdue = gap and view.now - latest > patience(times, gap) and view.standings([position])[position].live
            rhythms.append(_Rhythm(view.names.text(origin), scope, origin, latest, position, gap, bool(overdue)))
    return sorted(rhythms)


def _status(view: View, rhythm: _Rhythm) -> OriginStatus:
    warning = None
    if rhythm.overdue and rhythm.gap:
        silence, usual = show_duration(view.now - rhythm.latest), show_duration(rhythm.gap)
        warning = f"{rhythm.name} is overdue: last imported {silence} ago, usually every {usual}"
    return OriginStatus(
        origin=rhythm.name,
        scope=rhythm.scope,
        imports=view.db.value(f"SELECT COUNT(*) {_KNOWN}", rhythm.origin, rhythm.scope, view.at, view.position),
        latest=moment(rhythm.latest),
        record=record_id(rhythm.position),
        usual_gap_seconds=rhythm.gap and rhythm.gap / SECOND,
        overdue=rhythm.overdue,
        warning=warning,
    )
