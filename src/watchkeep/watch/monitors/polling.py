"""Setting monitors, running those that are due, and visiting connections. Each connector registers a `Poller`."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TypeVar

from pydantic import ValidationError

from watchkeep.core.errors import Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.core.inputs import is_reference, reveal
from watchkeep.core.limits import NAME_CHARACTERS
from watchkeep.core.masking import mask
from watchkeep.core.records import Record
from watchkeep.core.registry import Registry
from watchkeep.core.results import Model
from watchkeep.core.session import Session
from watchkeep.core.text import clip, inline
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.checks import checks_with_key, end_check
from watchkeep.graph.entities import Entity, mention
from watchkeep.watch.monitors.queries import Progress, load_progress, save_progress
from watchkeep.watch.monitors.settings import CONNECTIONS, MONITORS, Connection, Monitor, has_labels

_PROBLEMS_KEPT = 5
_WITHHELD = "its last poll had a problem, which a reader of every domain can see"
_SERVICES = frozenset({"service", "component", "api", "db", "database", "queue", "cache", "host", "job"})


@dataclass(kw_only=True)
class Visit:
    """One turn of a whole connection, such as a cluster's sync. Its poller reports in the last three fields."""

    session: Session
    name: str
    connection: Connection
    now: int
    forced: bool
    """It was asked for by name, so nothing should be put off as not yet due."""
    fed_until: int | None
    """Up to when the past has been fed, for a poller that backfills. It is kept for the next turn."""
    points: int = 0
    problems: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class Poll(Visit):
    """One run of one monitor, whose name it bears."""

    monitor: Monitor
    entities: tuple[int, ...]
    """The one that it feeds, or none if labels choose them."""


V = TypeVar("V", bound=Visit)


class Poller(ABC):
    """A kind of monitor. `features.POLLERS` lists it under the driver of its connections."""

    every: timedelta
    """How often a monitor asks by default."""
    watches_services = False
    """Whether `suggest` is asked about services, and not about data."""

    @abstractmethod
    def check_connection(self, connection: Connection) -> Connection | None:
        """Raise InvalidInput if it cannot be used, or return another to store in its place. It is checked once."""

    @abstractmethod
    def check_monitor(self, monitor: Monitor) -> None:
        """Raise InvalidInput if it asks something that this system cannot answer."""

    @abstractmethod
    def poll(self, poll: Poll) -> None:
        """Ask the system with no transaction open, and store its answers. Raise Unavailable to give up."""

    def suggest(self, connection: str, entity: Entity) -> Monitor | None:
        """A monitor for an entity that nothing watches."""
        return None

    def visit_every(self, view: View, name: str) -> timedelta | None:
        """How often the connection of this name is visited, monitors or none. None is never."""
        return None

    def visit(self, visit: Visit) -> None:
        """Like `poll`, for the connection as a whole. Visits come before monitors."""
        raise NotImplementedError


POLLERS = Registry[Poller]("POLLERS")


def poller_for(connection: Connection) -> Poller:
    return POLLERS[connection.driver if connection.driver in POLLERS else "*"]


P = TypeVar("P")


def connections_of(view: View, kind: type[P]) -> dict[str, tuple[Connection, P]]:
    """The connections whose pollers are of this class. A feature declares one for what else it asks of a system."""
    paired = {name: (one, poller_for(one)) for name, one in CONNECTIONS.all(view).items()}
    return {name: (one, poller) for name, (one, poller) in paired.items() if isinstance(poller, kind)}


class Polled(Model):
    name: str
    points: int
    """How many were new."""
    problems: list[str]


def connection_named(view: View, name: str) -> Connection:
    if (connection := CONNECTIONS.get(view, name)) is None:
        raise NotFound(f"there is no connection {name!r}; add it with `watch connect`")
    return connection


def suggest_monitor(view: View, entity: Entity) -> Monitor | None:
    """A monitor for this entity, on the most used connection that suits it."""
    uses = Counter(monitor.connection for monitor in MONITORS.all(view).values())
    for name, connection in sorted(CONNECTIONS.all(view).items(), key=lambda item: -uses[item[0]]):
        poller = poller_for(connection)
        # An entity's name may be of no use in a query.
        with suppress(ValidationError):
            if poller.watches_services == (entity.type in _SERVICES) and (monitor := poller.suggest(name, entity)):
                return monitor
    return None


def put_monitor(tx: Writer, name: str, monitor: Monitor) -> Record | None:
    """Set a monitor, once its connection is known to suit it. None if it was set already."""
    poller_for(connection_named(tx, monitor.connection)).check_monitor(monitor)
    about = [] if has_labels(monitor.entity) and not monitor.table else [mention(tx, monitor.entity)]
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
    for check in checks_with_key(tx, check_key(name)):
        if check.entity not in keep:
            end_check(tx, check, tx.now)


def check_key(name: str) -> str:
    """The key of a monitor's checks, by which they end when it is removed."""
    return f"monitor {name}"


def visible_monitors(view: View) -> dict[str, tuple[Record, Monitor]]:
    """One whose entity has a `{label}` may feed any domain, so only a reader of them all sees it."""
    return {
        name: (record, monitor)
        for name, record in MONITORS.records(view).items()
        if (monitor := MONITORS.value(record)) and (record.about or not view.restricted)
    }


def progress(view: View, monitor: Record) -> Progress:
    found = load_progress(view.db, monitor)
    # What a server says of a fault can name any host, table or series.
    return found._replace(problems=_WITHHELD) if found.problems and view.restricted else found


def visited(view: View) -> dict[str, tuple[Record, timedelta]]:
    """The connections that are visited, and how often. A visit may feed any domain, so it takes a reader of all."""
    if view.restricted:
        return {}
    return {
        name: (record, every)
        for name, record in CONNECTIONS.records(view).items()
        if (connection := CONNECTIONS.value(record)) and (every := poller_for(connection).visit_every(view, name))
    }


def status(view: View) -> dict[str, str | int]:
    """Lines for `status`: how many monitors there are, and what is wrong with each monitor or visit that is failing."""
    monitors = {f"monitor {name}": record for name, (record, _) in visible_monitors(view).items()}
    visits = {f"connection {name}": record for name, (record, _) in visited(view).items()}
    problems = {label: progress(view, record).problems for label, record in (visits | monitors).items()}
    failing = {label: text.replace("\n", "; ") for label, text in problems.items() if text}
    return {"monitors": len(monitors), **failing} if monitors else dict(failing)


def poll(session: Session, name: str | None = None) -> list[Polled]:
    """Run each visit and monitor that is due, or the one named, due or not. One that fails stops no other."""
    with session.read() as view:
        now, connections, monitors = view.now, CONNECTIONS.all(view), visible_monitors(view)
        scheduled = [(key, record, every, None) for key, (record, every) in visited(view).items()]
        turns = [
            (key, record, every // timedelta(microseconds=1), monitor, load_progress(view.db, record))
            for key, record, every, monitor in (
                *scheduled,
                *((key, record, monitor.every, monitor) for key, (record, monitor) in monitors.items()),
            )
            if name in (None, key)
        ]
    if name and not turns:
        raise NotFound(f"there is no monitor {name!r}")
    polled = []
    for key, record, step, monitor, (polled_at, fed_until, _) in turns:
        if not name and polled_at is not None and now // step == polled_at // step:
            continue
        # A clock that was set ahead has fed nothing of the present.
        fed_until = fed_until if (fed_until or 0) <= now else None
        if connection := connections.get(monitor.connection if monitor else key):
            done = Visit(
                session=session, name=key, connection=connection, now=now, forced=bool(name), fed_until=fed_until
            )
            if monitor:
                done = attempt(_ask, Poll(**vars(done), monitor=monitor, entities=record.about))
            else:
                attempt(poller_for(connection).visit, done)
            points, fed_until, problems = done.points, done.fed_until, done.problems
        else:
            points, problems = 0, [f"there is no connection {monitor and monitor.connection!r}"]
        with session.store.transaction("cache") as transaction:
            save_progress(transaction.db, record, Progress(now, fed_until, "\n".join(problems)))
        withheld = problems and session.principal.domains is not None
        polled.append(Polled(name=key, points=points, problems=[_WITHHELD] if withheld else problems))
    return polled


def _ask(poll: Poll) -> None:
    poller = poller_for(poll.connection)
    # The connection may have been given another driver since the monitor was set.
    poller.check_monitor(poll.monitor)
    poller.poll(poll)


def attempt(work: Callable[[V], None], visit: V) -> V:
    """Do the work, and leave what went wrong in the visit's problems, fit to be stored."""
    try:
        work(visit)
    except (Unavailable, InvalidInput, NotFound, Forbidden) as error:
        visit.problems.append(str(error))
    distinct = list(dict.fromkeys(visit.problems))
    visit.problems = [without_secrets(problem, visit.connection) for problem in distinct[:_PROBLEMS_KEPT]]
    return visit


def without_secrets(problem: str, connection: Connection) -> str:
    """Drivers and servers can quote what they were given."""
    for value in (connection.target, connection.password, *connection.options.values()):
        if isinstance(value, str) and is_reference(value):
            with suppress(Unavailable):
                problem = problem.replace(reveal(value), f"[{value}]")
    return clip(inline(mask(problem)[0]), 400)
