"""Check results and changes as text."""

from collections.abc import Iterator

from watchkeep.core.render import Block, Fields, render, row
from watchkeep.feeds.api import ChangeEvent, CheckResult, Fed


@render.register
def recorded(fed: Fed) -> Iterator[Block]:
    yield f"Recorded {fed.id}." if fed.id else "That is already stored."


@row(CheckResult, empty="No check results. Import a dbt run, or record one with `watchkeep watch check`.")
def check_row(result: CheckResult) -> Fields:
    return {
        "id": result.id,
        "when": result.occurred_at,
        "entity": result.entity,
        "check": result.name,
        "status": result.status,
        "message": result.message,
    }


@row(ChangeEvent, empty="No changes. Record one with `watchkeep watch change ENTITY deploy`.")
def change_row(one: ChangeEvent) -> Fields:
    return {"id": one.id, "when": one.occurred_at, "entity": one.entity, "kind": one.kind, "summary": one.summary}
