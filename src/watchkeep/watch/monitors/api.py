"""`memory.watch`: connections to other systems, the monitors that ask them, and how both are shown."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.inputs import Duration, Name, Text
from watchkeep.core.operations import Calls, CallStyle, listing, stamped, task, write
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.core.render import Block, Fields, render, row
from watchkeep.core.results import Listing, Written
from watchkeep.core.session import Session
from watchkeep.core.time import optional_moment, show_duration
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.importers.documents import shaped
from watchkeep.watch.monitors import polling
from watchkeep.watch.monitors.polling import Polled
from watchkeep.watch.monitors.settings import CONNECTIONS, COVERS, MONITORS, Connection, Monitor


class Configured(Written):
    name: str
    changed: bool
    removed: bool = False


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
    replace: bool = True,
) -> Configured:
    """Name a Prometheus, a cluster or a database to watch. Give secrets by reference, as env:NAME or file:PATH.

    With `replace=False`, a name that is in use is a Conflict.
    """
    if not replace and CONNECTIONS.get(tx, name):
        raise Conflict(f"there is already a connection {name!r}")
    fields = {"driver": driver, "target": target, "user": user, "password": password, "options": options or {}}
    connection = shaped(Connection, fields)
    connection = polling.poller_for(connection).check_connection(connection) or connection
    return Configured(name=name, changed=CONNECTIONS.put(tx, connection, name) is not None)


@write(ADMINS, command="watch disconnect warehouse")
def disconnect(tx: Writer, name: Name) -> Configured:
    """Remove a connection that no monitor uses."""
    if users := [key for key, monitor in MONITORS.all(tx).items() if monitor.connection == name]:
        raise Conflict(f"{name} is used by the monitor {users[0]!r}; remove that first")
    if COVERS.get(tx, name):
        raise Conflict(f"{name} is covered; `watch uncover` it first")
    if CONNECTIONS.put(tx, None, name) is None:
        raise NotFound(f"there is no connection {name!r}")
    return Configured(name=name, changed=True, removed=True)


@listing(ADMINS, command="watch connections")
def connections(view: View) -> Iterable[NamedConnection]:
    """Every connection, in order of name."""
    return (NamedConnection(name=name, **dict(connection)) for name, connection in CONNECTIONS.all(view).items())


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
    replace: bool = True,
) -> Configured:
    """Ask Prometheus a `query` (by default every 5 minutes), or a database a `query` or a `table`'s size (every hour).

    A SQL query gives one number. With Prometheus, `{label}` in `entity` and `metric` stands for that label.
    With `replace=False`, a name that is in use is a Conflict.
    """
    if not replace and MONITORS.get(tx, name):
        raise Conflict(f"there is already a monitor {name!r}")
    poller = polling.poller_for(polling.connection_named(tx, connection))
    fields = {
        "connection": connection,
        "entity": entity,
        "query": query,
        "table": table,
        "metric": metric or (name if query else None),
        "updated_column": updated_column,
        "max_age": max_age,
        "every": poller.every if every is None else every,
    }
    value = shaped(Monitor, fields)
    return Configured(name=name, changed=polling.put_monitor(tx, name, value) is not None)


@write(ADMINS, command="watch unmonitor orders")
def unmonitor(tx: Writer, name: Name) -> Configured:
    """Remove a monitor. What it has fed stays."""
    if not polling.remove_monitor(tx, name):
        raise NotFound(f"there is no monitor {name!r}")
    return Configured(name=name, changed=True, removed=True)


@listing(OPERATORS, command="watch monitors")
def monitors(view: View) -> Iterable[NamedMonitor]:
    """Every monitor, with how its last poll went."""
    for name, (record, value) in polling.visible_monitors(view).items():
        polled_at, _, problems = polling.progress(view, record)
        yield NamedMonitor(
            name=name, polled_at=optional_moment(polled_at), problems=problems.splitlines(), **dict(value)
        )


@task(ADMINS, command="watch poll\nwatch poll orders")
def poll(session: Session, name: Name | None = None) -> Listing[Polled]:
    """Run the monitors that are due, as `run` does, or the one named now."""
    polled = polling.poll(session, name)
    degraded = [f"monitor {one.name}: {problem}" for one in polled for problem in one.problems]
    with session.read() as view:
        return stamped(view, Listing[Polled](items=polled, degraded=degraded))


class MonitorCalls(Calls[CallStyle]):
    """Connections and monitors."""

    connect = connect
    disconnect = disconnect
    connections = connections
    monitor = monitor
    unmonitor = unmonitor
    monitors = monitors
    poll = poll


_ADD_ONE = "Add one with `watchkeep watch connect` and `watchkeep watch monitor`."


@render.register
def configured(result: Configured) -> Iterator[Block]:
    verb = "Removed" if result.removed else "Saved"
    yield f"{verb} {result.name}." if result.changed else "Nothing has changed."


@row(NamedConnection, empty="No connections. Add one with `watchkeep watch connect`.")
def connection_row(one: NamedConnection) -> Fields:
    return {"name": one.name, "driver": one.driver, "target": one.target, "user": one.user, "password": one.password}


@row(NamedMonitor, empty=f"No monitors. {_ADD_ONE}")
def monitor_row(one: NamedMonitor) -> Fields:
    return {
        "name": one.name,
        "connection": one.connection,
        "entity": one.entity,
        "asks": one.query or one.table,
        "every": show_duration(one.step),
        "polled": one.polled_at or "never",
        "problems": one.problems,
    }


@row(Polled, empty=f"No monitor is due. {_ADD_ONE}")
def poll_row(one: Polled) -> Fields:
    return {"monitor": one.name, "new points": one.points}
