"""The commands of `watchkeep watch` that are more than one call."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import Reason, command, pairs
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput, NotFound, Unavailable

_DRIVERS = "prometheus, kubernetes, postgresql, sqlite, duckdb, snowflake, bigquery, databricks or a DB-API module."

Owner = Annotated[str | None, Argument(help="A team or a person. [default: the fallback]")]
Url = Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where the webhook's URL is kept.")]
Secret = Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where the key that signs it is kept.")]


@command("run", does="change", example="watch run\nwatch run --every 1m")
def run_(
    run: Run,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Keep running, with the sweeper and retention.")
    ] = None,
) -> None:
    """Record what departs from normal, propose actions, and take those that are allowed."""
    if every is None:
        run.show(run.memory.watch.run())
    else:
        _loop(run, every)


@command(
    does="change",
    example="watch route team:payments --url env:PAYMENTS_HOOK\nwatch route --dry-run alert.json",
)
def route(
    run: Run,
    owner: Owner = None,
    url: Url = None,
    secret: Secret = None,
    format: Annotated[str | None, Option(help="slack or signed. [default: signed if it has a secret]")] = None,
    domain: Annotated[list[str] | None, Option(help="A further domain that its messages may draw on.")] = None,
    dry_run: Annotated[Path | None, Option(metavar="FILE", help="Show what these alerts would do; - is stdin.")] = None,
) -> None:
    """Send an owner's notices to a webhook, or try an alert against the rules and routes."""
    if dry_run and not (owner or url or secret or format or domain):
        body = sys.stdin.buffer.read() if str(dry_run) == "-" else dry_run.read_bytes()
        run.show(run.memory.watch.dry_run(body.decode("utf-8-sig", "replace")))
    elif url and not dry_run:
        done = run.memory.watch.route(owner, url=url, format=format, secret=secret, domains=domain or ())
        run.show(done, f"Saved the route for {done.name}." if owner else "Saved the fallback route.")
    else:
        raise InvalidInput("give --url to set a route, or --dry-run FILE alone to try one")


@command(does="change", example="watch approve r4m7x2kq")
def approve(run: Run, proposal: Annotated[str, Argument(help="A proposal's id.")], reason: Reason = None) -> None:
    """Approve a proposal, and carry it out. If that fails, so does the command."""
    done = run.memory.watch.approve(proposal, reason=reason)
    if done.state == "failed":
        raise Unavailable(f"{done.id} was approved, and failed: {done.detail}")
    run.show(done)


def _loop(run: Run, every: str) -> None:
    import logging
    import signal

    from watchkeep.core.inputs import parse_duration
    from watchkeep.core.session import Session
    from watchkeep.upkeep.loop import CHORES, Chore, Loop
    from watchkeep.watch.passes import run_pass
    from watchkeep.watch.render import PassInLoop

    if (seconds := parse_duration(every).total_seconds()) < 1:
        raise InvalidInput("--every must be a second or more")
    said: list[str] = []

    def one_pass(session: Session) -> None:
        done = run_pass(session)
        changed = done.raised or done.resolved or done.proposals or done.missed or done.degraded != said
        said[:] = done.degraded
        if changed and run.json:
            print(done.model_dump_json(), flush=True)
        elif changed:
            run.show(PassInLoop(**dict(done)))

    logging.basicConfig(format="note: %(message)s")
    loop = Loop(run.session, [Chore("watch", seconds, one_pass), *(one for one in CHORES if one.name != "watch")])
    signal.signal(signal.SIGTERM, lambda *_: loop.stop())
    run.warn(f"watching every {every}; Ctrl-C stops it")
    with suppress(KeyboardInterrupt):
        loop.run()


OccurredAt = Annotated[str | None, Option(metavar="TIME", help="When it happened. [default: now]")]
Named = Annotated[str, Argument(help="An entity, by id or name.")]


@command(does="write", example="watch observe table:orders rows 10412\nwatch observe account:main balance -- -250")
def observe(run: Run, entity: Named, metric: str, value: float, occurred_at: OccurredAt = None) -> None:
    """Store one point, and judge it. For a file of points, use `watchkeep import`."""
    time = run.memory.whoami().now if occurred_at is None else occurred_at
    run.show(run.memory.watch.observe(entity, metric, [(time, value)]))


@command(does="write", example='watch check job:backup restore_test fail --message "checksum differs"')
def check(
    run: Run,
    entity: Named,
    name: Annotated[str, Argument(help="The check's name.")],
    status: Literal["pass", "warn", "fail", "error", "skipped", "unchecked"],
    kind: Annotated[Literal["run", "test", "freshness"], Option(help="What was checked.")] = "test",
    message: Annotated[str | None, Option(help="What the check said.")] = None,
    run_id: Annotated[str | None, Option("--run", help="The run's id, so that a repeat is stored once.")] = None,
    occurred_at: OccurredAt = None,
) -> None:
    """Record the result of a run, a test or a freshness check."""
    run.show(
        run.memory.watch.check(entity, name, status, kind=kind, message=message, run=run_id, occurred_at=occurred_at)
    )


@command(does="write", example='watch change service:checkout deploy "Release 1.4" --detail commit=9f2c1e')
def change(
    run: Run,
    entity: Named,
    kind: Annotated[str, Argument(help="Such as deploy, config or schema.")],
    summary: Annotated[str | None, Argument(help="What changed.")] = None,
    detail: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Repeat for more.")] = None,
    key: Annotated[str | None, Option(help="The sender's id for it, so that a repeat is stored once.")] = None,
    occurred_at: OccurredAt = None,
) -> None:
    """Record a change to an entity."""
    run.show(run.memory.watch.change(entity, kind, summary, details=pairs(detail), key=key, occurred_at=occurred_at))


@command(
    does="write",
    example="watch connect metrics prometheus http://localhost:9090 --password env:PROMETHEUS_TOKEN\n"
    "watch connect mimir prometheus https://mimir.example/prometheus --option X-Scope-OrgID=shop\n"
    "watch connect warehouse postgresql env:WAREHOUSE_URL",
)
def connect(
    run: Run,
    name: str,
    driver: Annotated[str, Argument(help=_DRIVERS)],
    target: Annotated[str | None, Argument(help="A URL, path or connection string, or env:NAME or file:PATH.")] = None,
    user: Annotated[str | None, Option(help="The name to sign in with.")] = None,
    password: Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Or a bearer token.")] = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="NAME=VALUE", help="For the driver, or an HTTP header for Prometheus. Repeat for more."),
    ] = None,
) -> None:
    """Name a Prometheus, a cluster or a database to watch."""
    options = {
        key: int(value) if key.endswith(("port", "timeout")) and value.isdecimal() else value
        for key, value in pairs(option).items()
    }
    saved = run.memory.watch.connect(name, driver, target, user=user, password=password, options=options)
    run.show(saved, f"Saved the connection {name}." if saved.changed else "Nothing has changed.")
    with suppress(NotFound):  # Only some connections are visited with no monitor.
        for problem in run.memory.watch.poll(name).degraded:
            run.warn(problem)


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
    query: Annotated[str | None, Option(help="PromQL, or a SELECT that gives one number.")] = None,
    table: Annotated[str | None, Option(help="A table whose rows to count.")] = None,
    metric: Annotated[str | None, Option(help="[default: a query's name; row_count for a table]")] = None,
    updated_column: Annotated[str | None, Option(help="The column with each row's time, for freshness.")] = None,
    max_age: Annotated[str | None, Option(metavar="DURATION", help="Fail when the newest row is older.")] = None,
    every: Annotated[str | None, Option(metavar="DURATION", help="[default: 5m for Prometheus, 1h for SQL]")] = None,
) -> None:
    """Ask Prometheus or a database for a number, or probe a table, on a schedule."""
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
