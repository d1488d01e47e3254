"""`watchkeep watch`: connections to other systems, and the monitors that ask them."""

from typing import Annotated

from typer import Argument, Option

from watchkeep.cli.base import Limit, command, pairs
from watchkeep.cli.run import Run
from watchkeep.core.time import SECOND, show_duration

_NO_MONITORS = "Add one with `watchkeep watch connect` and `watchkeep watch monitor`."


@command(
    does="write",
    example="watch connect metrics prometheus http://localhost:9090 --password env:PROMETHEUS_TOKEN\n"
    "watch connect mimir prometheus https://mimir.example/prometheus --option X-Scope-OrgID=shop\n"
    "watch connect warehouse postgresql env:WAREHOUSE_URL",
)
def connect(
    run: Run,
    name: str,
    driver: Annotated[str, Argument(help="prometheus, postgresql, sqlite, duckdb, or a DB-API driver's module.")],
    target: Annotated[str | None, Argument(help="A URL, path or connection string, or env:NAME or file:PATH.")] = None,
    user: Annotated[str | None, Option(help="The name to sign in with.")] = None,
    password: Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Or a bearer token.")] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="For the driver, or an HTTP header for Prometheus. Repeat for more."),
    ] = None,
) -> None:
    """Name a Prometheus or a database for monitors to ask."""
    options = {
        key: int(value) if key.endswith(("port", "timeout")) and value.isdecimal() else value
        for key, value in pairs(option).items()
    }
    saved = run.memory.watch.connect(name, driver, target, user=user, password=password, options=options)
    run.show(saved, f"Saved the connection {name}." if saved.changed else "Nothing has changed.")


@command(does="change", example="watch disconnect warehouse")
def disconnect(run: Run, name: str) -> None:
    """Remove a connection that no monitor uses."""
    run.show(run.memory.watch.disconnect(name), f"Removed the connection {name}.")


@command(does="read", example="watch connections")
def connections(run: Run, limit: Limit = None) -> None:
    """List the connections."""
    run.show_listing(
        run.memory.watch.connections(limit=limit),
        {
            "name": lambda one: one.name,
            "driver": lambda one: one.driver,
            "target": lambda one: one.target,
            "user": lambda one: one.user,
            "password": lambda one: one.password,
        },
        empty="No connections. Add one with `watchkeep watch connect`.",
    )


@command(
    does="change",
    example="watch monitor errors metrics 'service:{job}' --query 'sum by (job) (rate(http_errors_total[5m]))'\n"
    "watch monitor orders warehouse model:orders --table shop.orders --updated-column loaded_at --max-age 26h",
)
def monitor(
    run: Run,
    name: str,
    connection: str,
    entity: Annotated[str, Argument(help="What it feeds. With a query, {label} stands for that label's value.")],
    query: Annotated[str | None, Option(help="PromQL.")] = None,
    table: Annotated[str | None, Option(help="A table whose rows to count.")] = None,
    metric: Annotated[str | None, Option(help="[default: a query's name; row_count for a table]")] = None,
    updated_column: Annotated[str | None, Option(help="The column with each row's time, for freshness.")] = None,
    max_age: Annotated[str | None, Option(metavar="DURATION", help="Fail when the newest row is older.")] = None,
    every: Annotated[str | None, Option(metavar="DURATION", help="[default: 5m for a query, 1h for a table]")] = None,
) -> None:
    """Ask a Prometheus query, or probe a SQL table, on a schedule."""
    saved = run.memory.watch.monitor(
        name,
        connection,
        entity,
        query=query,
        table=table,
        metric=metric,
        updated_column=updated_column,
        max_age=max_age,
        every=every,
    )
    done = f"Saved the monitor {name}. `watchkeep watch run` polls it; `watchkeep watch poll` tries it now."
    run.show(saved, done if saved.changed else "Nothing has changed.")
    if table and not run.json and _is_unknown(run, entity):
        run.warn(f"nothing else is known of {entity}, so it has no lineage or owner; see `watchkeep graph entities`")


def _is_unknown(run: Run, entity: str) -> bool:
    graph = run.memory.graph
    return graph.get(entity).entity.placeholder and not graph.facts(entity) and not graph.facts(object=entity)


@command(does="change", example="watch unmonitor orders")
def unmonitor(run: Run, name: str) -> None:
    """Remove a monitor. What it has fed stays."""
    run.show(run.memory.watch.unmonitor(name), f"Removed the monitor {name}.")


@command(does="read", example="watch monitors")
def monitors(run: Run, limit: Limit = None) -> None:
    """List the monitors, with how the last poll of each went."""
    run.show_listing(
        run.memory.watch.monitors(limit=limit),
        {
            "name": lambda one: one.name,
            "connection": lambda one: one.connection,
            "entity": lambda one: one.entity,
            "asks": lambda one: one.query or one.table,
            "every": lambda one: show_duration(one.every.total_seconds() * SECOND),
            "polled": lambda one: one.polled_at or "never",
            "problems": lambda one: one.problems,
        },
        empty=f"No monitors. {_NO_MONITORS}",
    )


@command(does="change", example="watch poll\nwatch poll orders")
def poll(run: Run, name: Annotated[str | None, Argument(help="Run this one now, due or not.")] = None) -> None:
    """Run the monitors that are due."""
    run.show_listing(
        run.memory.watch.poll(name),
        {"monitor": lambda one: one.name, "new points": lambda one: one.points},
        empty=f"No monitor is due. {_NO_MONITORS}",
    )
