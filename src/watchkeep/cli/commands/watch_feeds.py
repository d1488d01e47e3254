"""`watchkeep watch`: feeding it check results and changes."""

from typing import Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, command, pairs
from watchkeep.cli.commands.watch_baselines import Named, Since
from watchkeep.cli.run import Run

OccurredAt = Annotated[str | None, Option(metavar="TIME", help="When it happened. [default: now]")]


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
    fed = run.memory.watch.check(entity, name, status, kind=kind, message=message, run=run_id, occurred_at=occurred_at)
    run.show(fed, _stored(fed.id))


@command(does="read", example="watch checks\nwatch checks --about model:orders --since 2026-03-01")
def checks(run: Run, about: About = None, since: Since = None, limit: Limit = None) -> None:
    """List the latest result of each check or, with --since, every result from then on."""
    run.show_listing(
        run.memory.watch.checks(about or (), since=since, limit=limit),
        {
            "id": lambda result: result.id,
            "when": lambda result: result.occurred_at,
            "entity": lambda result: result.entity,
            "check": lambda result: result.name,
            "status": lambda result: result.status,
            "message": lambda result: result.message,
        },
        empty="No check results. Import a dbt run, or record one with `watchkeep watch check`.",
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
    fed = run.memory.watch.change(entity, kind, summary, details=pairs(detail), key=key, occurred_at=occurred_at)
    run.show(fed, _stored(fed.id))


@command(does="read", example="watch changes --about service:checkout --since 2026-03-01")
def changes(run: Run, about: About = None, since: Since = None, limit: Limit = None) -> None:
    """List change events, oldest first."""
    run.show_listing(
        run.memory.watch.changes(about or (), since=since, limit=limit),
        {
            "id": lambda event: event.id,
            "when": lambda event: event.occurred_at,
            "entity": lambda event: event.entity,
            "kind": lambda event: event.kind,
            "summary": lambda event: event.summary,
        },
        empty="No changes. Record one with `watchkeep watch change ENTITY deploy`.",
    )


def _stored(record_id: str | None) -> str:
    return f"Recorded {record_id}." if record_id else "That is already stored."
