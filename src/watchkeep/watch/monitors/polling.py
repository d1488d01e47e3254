"""Running the monitors that are due. No transaction is open while another system is being asked."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import count
from typing import NamedTuple

from watchkeep.connectors import prometheus, warehouse
from watchkeep.core.errors import Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.index import sealed
from watchkeep.core.inputs import check_name, is_reference, reveal
from watchkeep.core.limits import NAME_CHARACTERS
from watchkeep.core.masking import mask
from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.session import Session
from watchkeep.core.text import clip, inline
from watchkeep.core.time import WEEK, show_duration
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.checks import CheckStatus, checks_with_key, end_check, record_check
from watchkeep.feeds.samples import record_samples
from watchkeep.graph.entities import mention
from watchkeep.watch.monitors.settings import CONNECTIONS, MONITORS, PROMETHEUS, Connection, Monitor

BACKFILL = 4 * WEEK
_STEPS_PER_QUERY = 2_000
# A pass waits for its polls, so each is bounded and the next goes on from there.
_QUERIES_PER_POLL = 200
_TIMEOUTS_PER_POLL = 2
_PROBLEMS_KEPT = 5
_WITHHELD = "its last poll had a problem, which a reader of every domain can see"
_MICROSECOND = timedelta(microseconds=1)


class Polled(Model):
    name: str
    points: int
    """How many were new."""
    problems: list[str]


class Progress(NamedTuple):
    polled_at: int | None = None
    fed_until: int | None = None
    problems: str = ""


def put_monitor(tx: Writer, name: str, monitor: Monitor) -> Record | None:
    """Set a monitor, once its connection is known to suit it. None if it was set already."""
    connection = CONNECTIONS.get(tx, monitor.connection)
    if connection is None:
        raise NotFound(f"there is no connection {monitor.connection!r}; add it with `watch connect`")
    if (connection.driver == PROMETHEUS) != (monitor.query is not None):
        wanted = "a query" if connection.driver == PROMETHEUS else "a table"
        raise InvalidInput(f"{monitor.connection} is a {connection.driver} connection, so it takes {wanted}")
    about = [] if monitor.query and prometheus.has_labels(monitor.entity) else [mention(tx, monitor.entity)]
    if about:
        monitor = _with_own_series(tx, name, monitor.model_copy(update={"entity": tx.names.text(about[0])}))
    _end_freshness(tx, name, keep=about if monitor.max_age else [])
    return MONITORS.put(tx, monitor, name, about=about)


def remove_monitor(tx: Writer, name: str) -> bool:
    _end_freshness(tx, name, keep=[])
    return MONITORS.remove(tx, name)


def _with_own_series(view: View, name: str, monitor: Monitor) -> Monitor:
    """Where another monitor feeds a series of the same name from elsewhere, this one's name is added."""
    others = {key: one for key, one in MONITORS.all(view).items() if one.entity == monitor.entity}
    held = others.pop(name).series if name in others else []
    rivals = [
        one
        for one in others.values()
        if (one.connection, one.table, one.query) != (monitor.connection, monitor.table, monitor.query)
    ]
    taken = {series for one in rivals for series in one.series}
    taken |= {one.updates_metric for one in others.values() if one.updated_column not in (None, monitor.updated_column)}
    fields = dict(zip(("metric", "updates_metric"), monitor.series, strict=False))
    own = {field: clip(f"{series} ({name})", NAME_CHARACTERS) for field, series in fields.items()}
    return monitor.model_copy(update={key: own[key] for key in fields if fields[key] in taken or own[key] in held})


def _end_freshness(tx: Writer, name: str, *, keep: list[int]) -> None:
    for check in checks_with_key(tx, _check_key(name)):
        if check.entity not in keep:
            end_check(tx, check, tx.now)


def _check_key(name: str) -> str:
    return f"monitor {name}"


def visible_monitors(view: View) -> dict[str, tuple[Record, Monitor]]:
    """One whose entity has a `{label}` may feed any domain, so only a reader of them all sees it."""
    return {
        name: (record, monitor)
        for name, record in MONITORS.records(view).items()
        if (monitor := MONITORS.value(record)) and (record.about or not view.restricted)
    }


def progress(view: View, monitor: Record) -> Progress:
    rows = view.db.query("SELECT polled_at, fed_until, problems FROM polls WHERE monitor = ?", monitor.position)
    found = Progress(*rows[0]) if rows else Progress()
    # What a server says of a fault can name any host, table or series.
    return found._replace(problems=_WITHHELD) if found.problems and view.restricted else found


def status(view: View) -> dict[str, str | int]:
    """Lines for `status`: how many monitors there are, and what is wrong with each that is failing."""
    monitors = {name: record for name, (record, _) in visible_monitors(view).items()}
    problems = {f"monitor {name}": progress(view, record).problems for name, record in monitors.items()}
    failing = {label: text.replace("\n", "; ") for label, text in problems.items() if text}
    return {"monitors": len(monitors), **failing} if monitors else {}


def poll(session: Session, name: str | None = None) -> list[Polled]:
    """Run each monitor that is due, or the one named, due or not. One that fails does not stop the others."""
    with session.read() as view:
        now, connections = view.now, CONNECTIONS.all(view)
        monitors = [
            (key, record, monitor, progress(view, record))
            for key, (record, monitor) in visible_monitors(view).items()
            if name in (None, key)
        ]
    if name and not monitors:
        raise NotFound(f"there is no monitor {name!r}")
    return [
        _Poll(session, key, record, monitor, now, before).run(connections.get(monitor.connection))
        for key, record, monitor, before in monitors
        if name or _is_due(monitor, before, now)
    ]


def _is_due(monitor: Monitor, before: Progress, now: int) -> bool:
    step = monitor.every // _MICROSECOND
    return before.polled_at is None or now // step != before.polled_at // step


class _Poll:
    def __init__(
        self, session: Session, name: str, record: Record, monitor: Monitor, now: int, before: Progress
    ) -> None:
        self._name = name
        self._session, self._record, self._monitor, self._now = session, record, monitor, now
        self._step = monitor.every // _MICROSECOND
        # A clock that was set ahead has fed nothing of the present.
        self._fed_until = before.fed_until if (before.fed_until or 0) <= now else None
        self._points = 0
        self._problems: list[str] = []

    def run(self, connection: Connection | None) -> Polled:
        try:
            if connection is None:
                raise NotFound(f"there is no connection {self._monitor.connection!r}")
            for store in self._ask(connection):
                with self._session.write() as tx:
                    self._points += store(tx)
        except (Unavailable, InvalidInput, NotFound, Forbidden) as error:
            self._problems.append(str(error))
        distinct = list(dict.fromkeys(self._problems))[:_PROBLEMS_KEPT]
        problems = [_without_secrets(problem, connection) for problem in distinct]
        with self._session.store.transaction("cache") as transaction:
            transaction.db.query("DELETE FROM polls WHERE monitor = ?", position := self._record.position)
            transaction.db.insert("polls", sealed(position, self._now, self._fed_until, "\n".join(problems)))
        if problems and self._session.principal.domains is not None:
            problems = [_WITHHELD]
        return Polled(name=self._name, points=self._points, problems=problems)

    def _ask(self, connection: Connection) -> Iterator[Callable[[Writer], int]]:
        """Ask the other system, and yield the writing of each answer."""
        if table := self._monitor.table:
            yield partial(self._store_probe, warehouse.probe(connection, table, self._monitor.updated_column))
        else:
            yield from (partial(self._store_series, found) for found in self._query(connection))

    def _query(self, connection: Connection) -> Iterator[list[prometheus.Series]]:
        """Whole answers for the steps that are not fed yet. `_fed_until` never passes one that is missing."""
        # Steps fall on multiples of the interval, so that asking twice gives the same points.
        step = self._step
        last = self._now // step * step
        start = max(last - BACKFILL // step * step, (self._fed_until or 0) + step)
        width, timeouts, gap = _STEPS_PER_QUERY, 0, False
        for asked in count(1):
            if start > last:
                return
            if asked == _QUERIES_PER_POLL and start < last:
                self._problems.append("it is still catching up with the past")
                start, gap = last, True
            end = min(start + (width - 1) * step, last)
            try:
                found, warnings = prometheus.query_range(connection, self._monitor.query or "", start, end, step)
            except (prometheus.TooLarge, prometheus.Partial) as error:
                timeouts += isinstance(error, prometheus.TooSlow)
                too_large = isinstance(error, prometheus.TooLarge)
                if too_large and end > start and timeouts < _TIMEOUTS_PER_POLL:
                    width = max((end - start) // step // (16 if isinstance(error, prometheus.TooSlow) else 2), 1)
                    continue
                self._problems.append(str(error))
                if start == last:
                    return
                # Trouble with the past must not keep the present from being watched.
                start, gap = last if too_large else min(end + step, last), True
                continue
            self._problems += warnings
            if end == last and not found:
                self._problems.append("the query matches no series")
            yield found
            start = end + step
            if not gap:
                self._fed_until = end

    def _store_series(self, found: list[prometheus.Series], tx: Writer) -> int:
        placed = []
        for series in found:
            try:
                metric = check_name(prometheus.fill(self._monitor.metric or "{__name__}", series.metric))
                entity = mention(tx, check_name(prometheus.fill(self._monitor.entity, series.metric)))
                placed.append((entity, metric, series.points))
            except (InvalidInput, NotFound, Forbidden) as error:
                self._problems.append(str(error))
        # Series that take turns, as a pod and its successor do, can share a place. Ones that overlap cannot.
        claims = Counter((entity, metric, time) for entity, metric, points in placed for time, _ in points)
        if any(claimed > 1 for claimed in claims.values()):
            self._problems.append(
                "several series map to one entity and metric; sum them, or put a {label} in the metric"
            )
        return sum(
            record_samples(tx, entity, metric, [point for point in points if claims[entity, metric, point[0]] == 1])
            for entity, metric, points in placed
        )

    def _store_probe(self, probe: warehouse.Probe, tx: Writer) -> int:
        monitor, entity = self._monitor, self._record.about[0]
        time = self._now // self._step * self._step
        points = record_samples(tx, entity, monitor.metric or "row_count", [(time, float(probe.rows))])
        if probe.updated is not None:
            # A point at each update: the baseline learns their usual gap, and a stale table is a silent series.
            points += record_samples(tx, entity, monitor.updates_metric, [(probe.updated, 1.0)])
        if monitor.max_age:
            age = None if probe.updated is None else self._now - probe.updated
            fresh = age is not None and age <= monitor.max_age // _MICROSECOND
            message = "no row has a time" if age is None else f"the newest row is {show_duration(age)} old"
            status: CheckStatus = "pass" if fresh else "fail"
            key = _check_key(self._name)
            record_check(tx, entity, "freshness", status, self._now, kind="freshness", message=message, key=key)
        return points


def _without_secrets(problem: str, connection: Connection | None) -> str:
    """Drivers and servers can quote what they were given."""
    for value in (connection.target, connection.password, *connection.options.values()) if connection else ():
        if isinstance(value, str) and is_reference(value):
            with suppress(Unavailable):
                problem = problem.replace(reveal(value), f"[{value}]")
    return clip(inline(mask(problem)[0]), 400)
