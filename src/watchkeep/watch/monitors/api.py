"""`memory.watch`: connections to other systems, and the monitors that ask them."""

from collections.abc import Iterable
from datetime import datetime

from watchkeep.connectors.prometheus import is_header
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from watchkeep.core.inputs import Duration, Name, Text, parse_duration
from watchkeep.core.operations import Calls, CallStyle, listing, stamped, task, write
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.core.results import Listing, Written
from watchkeep.core.session import Session
from watchkeep.core.time import optional_moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.importers.documents import shaped
from watchkeep.watch.monitors import polling
from watchkeep.watch.monitors.polling import Polled
from watchkeep.watch.monitors.settings import CONNECTIONS, MONITORS, PROMETHEUS, Connection, Monitor


class Configured(Written):
    name: str
    changed: bool


class NamedConnection(Connection):
    name: str


class NamedMonitor(Monitor):
    name: str
    polled_at: datetime | None
    problems: list[str]
    """What went wrong when it was last polled. These two fields are today's, whatever the clocks."""


@write(ADMINS)
def connect(
    tx: Writer,
    name: Name,
    driver: Name,
    target: Text | None = None,
    *,
    user: Name | None = None,
    password: Text | None = None,
    options: dict[Name, int | Text] | None = None,
) -> Configured:
    """Name a Prometheus or a database for monitors to ask. Give secrets by reference, as env:NAME or file:PATH."""
    fields = {"driver": driver, "target": target, "user": user, "password": password, "options": options or {}}
    connection = shaped(Connection, fields)
    # Checked here and not by the model, which must still read what was stored with such options.
    if driver == PROMETHEUS and (unused := [option for option in connection.options if not is_header(option)]):
        raise InvalidInput(f"the options of Prometheus are HTTP headers, such as X-Scope-OrgID; {unused[0]!r} is none")
    _require_every_domain(tx)
    return Configured(name=name, changed=CONNECTIONS.put(tx, connection, name) is not None)


@write(ADMINS)
def disconnect(tx: Writer, name: Name) -> Configured:
    """Remove a connection that no monitor uses."""
    _require_every_domain(tx)
    if users := [key for key, monitor in MONITORS.all(tx).items() if monitor.connection == name]:
        raise Conflict(f"{name} is used by the monitor {users[0]!r}; remove that first")
    if CONNECTIONS.put(tx, None, name) is None:
        raise NotFound(f"there is no connection {name!r}")
    return Configured(name=name, changed=True)


@listing(ADMINS)
def connections(view: View) -> Iterable[NamedConnection]:
    """Every connection, in order of name. A reader of some domains sees those that its monitors use."""
    used = {monitor.connection for _, monitor in polling.visible_monitors(view).values()}
    for name, connection in CONNECTIONS.all(view).items():
        if name in used or not view.restricted:
            yield NamedConnection(name=name, **dict(connection))


def _require_every_domain(tx: Writer) -> None:
    if tx.restricted:
        raise Forbidden("a connection serves every domain, so only an admin who holds them all can change one")


@write(ADMINS)
def monitor(
    tx: Writer,
    name: Name,
    connection: Name,
    entity: Name,
    *,
    query: Text | None = None,
    table: Name | None = None,
    metric: Name | None = None,
    updated_column: Name | None = None,
    max_age: Duration | None = None,
    every: Duration | None = None,
) -> Configured:
    """Ask a Prometheus `query` (by default every 5 minutes) or probe a SQL `table` (every hour).

    With a query, `{label}` in `entity` and `metric` stands for that label, so one query feeds many entities.
    """
    fields = {
        "connection": connection,
        "entity": entity,
        "query": query,
        "table": table,
        "metric": metric or (name if query else None),
        "updated_column": updated_column,
        "max_age": max_age,
        "every": parse_duration("5m" if query else "1h") if every is None else every,
    }
    value = shaped(Monitor, fields)
    return Configured(name=name, changed=polling.put_monitor(tx, name, value) is not None)


@write(ADMINS)
def unmonitor(tx: Writer, name: Name) -> Configured:
    """Remove a monitor. What it has fed stays."""
    if not polling.remove_monitor(tx, name):
        raise NotFound(f"there is no monitor {name!r}")
    return Configured(name=name, changed=True)


@listing(OPERATORS)
def monitors(view: View) -> Iterable[NamedMonitor]:
    """Every monitor, with how its last poll went."""
    for name, (record, value) in polling.visible_monitors(view).items():
        polled_at, _, problems = polling.progress(view, record)
        yield NamedMonitor(
            name=name, polled_at=optional_moment(polled_at), problems=problems.splitlines(), **dict(value)
        )


@task(ADMINS)
def poll(session: Session, name: Name | None = None) -> Listing[Polled]:
    """Run the monitors that are due, as `run` does, or the one named now."""
    polled = polling.poll(session, name)
    degraded = [f"monitor {one.name}: {problem}" for one in polled for problem in one.problems]
    with session.read() as view:
        return stamped(view, Listing[Polled](items=polled, degraded=degraded))


class MonitorCalls(Calls[CallStyle]):
    connect = connect
    disconnect = disconnect
    connections = connections
    monitor = monitor
    unmonitor = unmonitor
    monitors = monitors
    poll = poll
