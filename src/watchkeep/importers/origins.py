"""How often each origin is imported, and which have gone quiet."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from statistics import median_low

from watchkeep.core import lookups
from watchkeep.core.ids import record_id
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.log import recorded_at
from watchkeep.core.results import Model
from watchkeep.core.time import DAY, HOUR, SECOND, moment, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.importers import queries
from watchkeep.importers.records import AttributesRecord, ImportRecord

_RECENT_IMPORTS = 11
IMPORTS_READ = 4 * _RECENT_IMPORTS
"""More than are counted, since several imports can bear one time."""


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
    unfinished: bool = False
    """An import is under way or was interrupted, so the store holds only part of its file."""
    warning: str | None


def usual_gap(times: Sequence[int], *, dated: bool) -> int | None:
    """None until there is a rhythm. A few undated imports in one sitting are somebody's edits, and make none."""
    recent = sorted(set(times))[-_RECENT_IMPORTS:]
    if len(recent) < 3 or (not dated and recent[-1] - recent[0] < DAY):
        return None
    return median_low(later - earlier for earlier, later in pairwise(recent))


def _patience(times: Sequence[int], gap: int) -> int:
    """How long a silence may last. The longest recent gap allows for weekends."""
    longest = max(later - earlier for earlier, later in pairwise(sorted(times)[-_RECENT_IMPORTS:]))
    return max(2 * gap, min(longest * 5 // 4, 4 * DAY), HOUR)


def list_origins(view: View) -> list[OriginStatus]:
    """Those whose latest import the reader may see."""
    return _statuses(view, queries.origins_and_scopes(view), only_overdue=False)


def overdue_origins(view: View, origins: Collection[int]) -> list[OriginStatus]:
    """Which are overdue or unfinished among the origins of records that the reader has seen."""
    scoped = [(origin, scope) for origin in set(origins) for scope in queries.scopes_of(view.db, origin)]
    return _statuses(view, scoped, only_overdue=True)


def unfinished_origins(view: View, entities: Collection[int]) -> list[OriginStatus]:
    """The unfinished imports that have defined or described these entities, and may not have reached their facts."""
    kinds = (EntityRecord.kind, AttributesRecord.kind)
    found = lookups.references(view.db, list(entities), kinds=kinds, through=view.position)
    origins = {record.origin for record in view.cores({position for _, position, _ in found}).values() if record.origin}
    return [status for status in overdue_origins(view, origins) if status.unfinished]


def _statuses(view: View, scoped: Iterable[tuple[int, str]], *, only_overdue: bool) -> list[OriginStatus]:
    found = []
    for origin, scope in scoped:
        if status := _unfinished(view, origin, scope, hidden_too=only_overdue):
            found.append(status)
            continue
        if not (imports := queries.recent_imports(view, origin, scope, view.at, IMPORTS_READ)):
            continue
        times, (latest, position, dated) = [row[0] for row in imports], imports[0]
        gap, silence = usual_gap(times, dated=bool(dated)), view.now - latest
        name, warning = view.names.text(origin), None
        if gap and silence > _patience(times, gap) and view.standings([position])[position].live:
            warning = (
                f"{name} is overdue: last imported {show_duration(silence)} ago, usually every {show_duration(gap)}"
            )
        if warning if only_overdue else view.records([position]):
            status = OriginStatus(
                origin=name,
                scope=scope,
                imports=queries.count_imports(view, origin, scope),
                latest=moment(latest),
                record=record_id(position),
                usual_gap_seconds=gap and gap / SECOND,
                overdue=bool(warning),
                warning=warning,
            )
            found.append(status)
    return sorted(found, key=lambda status: (status.origin, status.scope))


def _unfinished(view: View, origin: int, scope: str, *, hidden_too: bool) -> OriginStatus | None:
    span = queries.last_span(view, origin, scope)
    if not (span and span.more and view.standings([span.position])[span.position].live):
        return None
    if not hidden_too and not view.load(ImportRecord, [span.position]):
        return None
    name, written = view.names.text(origin), recorded_at(view.db, span.position)
    return OriginStatus(
        origin=name,
        scope=scope,
        imports=queries.count_imports(view, origin, scope),
        latest=moment(written),
        record=record_id(span.position),
        usual_gap_seconds=None,
        overdue=False,
        unfinished=True,
        warning=f"{name} is only partly imported, and was last written to at {show_time(written)}; "
        "unless that import is still running, run it again",
    )
