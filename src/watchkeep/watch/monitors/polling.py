"""Running the monitors that are due. No transaction is open while another system is being asked."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from watchkeep.feeds.checks import record_check
from watchkeep.feeds.samples import record_samples
from watchkeep.graph.resolution import mention
from watchkeep.model.errors import Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.model.inputs import check_name
from watchkeep.model.records import Record
from watchkeep.model.results import Model
from watchkeep.model.secrets import mask
from watchkeep.model.text import clip, inline
from watchkeep.model.time import WEEK, show_duration
from watchkeep.store.caching import sealed
from watchkeep.store.session import Session
from watchkeep.store.view import View
from watchkeep.store.writer import Writer
from watchkeep.watch.monitors import prometheus, sql
from watchkeep.watch.monitors.references import is_reference, reveal
from watchkeep.watch.monitors.settings import CONNECTIONS, MONITORS, PROMETHEUS, Connection, Monitor

BACKFILL = 4 * WEEK
_STEPS_PER_QUERY = 2_000
_PROBLEMS_KEPT = 5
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
    if monitor.query and prometheus.has_labels(monitor.entity):
        return MONITORS.put(tx, monitor, name)
    entity = mention(tx, monitor.entity)
    return MONITORS.put(tx, monitor.model_copy(update={"entity": tx.names.text(entity)}), name, about=[entity])


def progress(view: View, monitor: Record) -> Progress:
    rows = view.db.query("SELECT polled_at, fed_until, problems FROM polls WHERE monitor = ?", monitor.position)
    return Progress(*rows[0]) if rows else Progress()


def status(view: View) -> dict[str, str | int]:
    """Lines for `status`: how many monitors there are, and what is wrong with each that is failing."""
    monitors = {name: record for name, record in MONITORS.records(view).items() if MONITORS.value(record)}
    problems = {f"monitor {name}": progress(view, record).problems for name, record in monitors.items()}
    failing = {label: text.replace("\n", "; ") for label, text in problems.items() if text}
    return {"monitors": len(monitors), **failing} if monitors else {}


def poll(session: Session, name: str | None = None) -> list[Polled]:
    """Run each monitor that is due, or the one named, due or not. One that fails does not stop the others."""
    with session.read() as view:
        now, connections = view.at, CONNECTIONS.all(view)
        records = {name: MONITORS.record(view, name)} if name else dict(MONITORS.records(view))
        monitors = [
            (key, record, monitor, progress(view, record))
            for key, record in records.items()
            if record and (monitor := MONITORS.value(record))
        ]
    if name and not monitors:
        raise NotFound(f"there is no monitor {name!r}")
    return [
        _Poll(session, record, monitor, now, before).run(key, connections.get(monitor.connection))
        for key, record, monitor, before in monitors
        if name or _is_due(monitor, before, now)
    ]


def _is_due(monitor: Monitor, before: Progress, now: int) -> bool:
    step = monitor.every // _MICROSECOND
    return before.polled_at is None or now // step > before.polled_at // step


class _Poll:
    def __init__(self, session: Session, record: Record, monitor: Monitor, now: int, before: Progress) -> None:
        self._session, self._record, self._monitor, self._now = session, record, monitor, now
        self._step = monitor.every // _MICROSECOND
        self._fed_until = before.fed_until
        self._points = 0
        self._problems: list[str] = []

    def run(self, name: str, connection: Connection | None) -> Polled:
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
        return Polled(name=name, points=self._points, problems=problems)

    def _ask(self, connection: Connection) -> Iterator[Callable[[Writer], int]]:
        """Ask the other system, and yield the writing of each answer."""
        monitor, step = self._monitor, self._step
        if monitor.table:
            yield partial(self._store_probe, sql.probe(connection, monitor.table, monitor.updated_column))
            return
        # Steps fall on multiples of the interval, so that asking twice gives the same points.
        last = self._now // step * step
        first = max(last - BACKFILL // step * step, (self._fed_until or 0) + step)
        for start in range(first, last + 1, _STEPS_PER_QUERY * step):
            end = min(start + (_STEPS_PER_QUERY - 1) * step, last)
            found, warnings = prometheus.query_range(connection, monitor.query or "", start, end, step)
            self._problems += warnings
            yield partial(self._store_series, found)
            self._fed_until = end
        if first <= last and not found:
            self._problems.append("the query matches no series")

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
        if any(count > 1 for count in claims.values()):
            self._problems.append(
                "several series map to one entity and metric; sum them, or put a {label} in the metric"
            )
        return sum(
            record_samples(tx, entity, metric, [point for point in points if claims[entity, metric, point[0]] == 1])
            for entity, metric, points in placed
        )

    def _store_probe(self, probe: sql.Probe, tx: Writer) -> int:
        monitor, entity = self._monitor, self._record.about[0]
        time = self._now // self._step * self._step
        points = record_samples(tx, entity, monitor.metric or "row_count", [(time, float(probe.rows))])
        if probe.updated is not None:
            # A point at each update: the baseline learns their usual gap, and a stale table is a silent series.
            points += record_samples(tx, entity, "updates", [(probe.updated, 1.0)])
        if monitor.max_age:
            age = None if probe.updated is None else self._now - probe.updated
            fresh = age is not None and age <= monitor.max_age // _MICROSECOND
            message = "no row has a time" if age is None else f"the newest row is {show_duration(age)} old"
            record_check(
                tx, entity, "freshness", "pass" if fresh else "fail", self._now, kind="freshness", message=message
            )
        return points


def _without_secrets(problem: str, connection: Connection | None) -> str:
    """Drivers and servers can quote what they were given."""
    for value in (connection.target, connection.password, *connection.options.values()) if connection else ():
        if isinstance(value, str) and is_reference(value):
            with suppress(Unavailable):
                problem = problem.replace(reveal(value), f"[{value}]")
    return clip(inline(mask(problem)[0]), 400)
